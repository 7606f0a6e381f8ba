use zester_host::files::{Attributes, Content};
use zester_state::prelude::*;

use zester_kit::edit::{TextFile, close_last_line};

fn settings(cx: &Context) -> Result<TextFile> {
    let is_debian = cx.grains().get("os_family").is_some_and(|family| family == "Debian");
    TextFile::read(&cx.host, if is_debian { "/etc/default/locale" } else { "/etc/locale.conf" })
}

/// The system's `LANG`.
#[function("locale.get_locale")]
fn get_locale(cx: &Context) -> Result<String> {
    let text = settings(cx)?.text;
    Ok(text
        .lines()
        .rev()
        .find_map(|line| line.strip_prefix("LANG="))
        .unwrap_or_default()
        .trim_matches(['"', '\''])
        .to_owned())
}

/// Sets the system's `LANG`.
#[derive(Params)]
pub struct System {
    /// The locale, such as `de_DE.UTF-8`.
    name: String,
}

impl State for System {
    type Change = ();

    fn check(&self, cx: &Context) -> Result<Check<()>> {
        let name = &self.name;
        if !name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.@".contains(c)) {
            fail!("'{name}' is not the name of a locale");
        }
        if !cx.differs("locale", &get_locale(cx)?, name) {
            return Ok(Check::holds(format!("System locale {name} already set")));
        }
        Ok(Check::differs((), format!("System locale {name} needs to be set"), dict! { "locale" => name }))
    }

    fn apply(&self, (): (), cx: &Context, host: Writer) -> Result<Report> {
        let (file, entry) = (settings(cx)?, format!("LANG=\"{}\"\n", self.name));
        let mut text: String =
            file.text.split_inclusive('\n').map(|line| if line.starts_with("LANG=") { &entry } else { line }).collect();
        if !text.lines().any(|line| line.starts_with("LANG=")) {
            close_last_line(&mut text);
            text.push_str(&entry);
        }
        // Salt leaves this copy too.
        if let Some(found) = file.stat.filter(|_| file.path.starts_with("/etc/default")) {
            let (copy, mode) = (file.path.with_added_extension("bak"), Some(found.mode));
            host.write(copy, Content::File(&file.path), Attributes { mode, ..Attributes::default() })?;
        }
        file.edit(&text)?.iter().try_for_each(|edit| edit.write(host, Attributes::default()))?;
        Ok(Report::new(format!("Set system locale {}", self.name), dict! { "locale" => &self.name }))
    }
}
