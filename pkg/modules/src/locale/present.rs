use zester_host::files::Attributes;
use zester_host::process::Command;
use zester_state::prelude::*;

use zester_kit::edit::{TextFile, close_last_line, require_one_line};

const ARCHIVE: &str = "/usr/lib/locale/locale-archive";
const SUPPORTED: &str = "/usr/share/i18n/SUPPORTED";
/// Debian builds the archive afresh from this list at every upgrade.
const WANTED: &str = "/etc/locale.gen";

/// `de_DE.UTF-8 UTF-8` and `de_DE.utf8` are one locale.
fn normalised(locale: &str) -> String {
    let name = locale.split_whitespace().next().unwrap_or_default();
    name.split_once('.')
        .map_or(name.to_owned(), |(place, codeset)| format!("{place}.{}", codeset.to_lowercase().replace('-', "")))
}

/// The locales that can be used.
#[function("locale.list_avail")]
fn list_avail(cx: &Context) -> Result<Vec<String>> {
    Ok(cx
        .host
        .ask(&Command::new("locale").arg("-a").only_reading())?
        .checked()?
        .stdout
        .text()
        .lines()
        .map(str::to_owned)
        .collect())
}

/// Whether a locale can be used.
#[function("locale.avail")]
fn avail(cx: &Context, locale: String) -> Result<bool> {
    Ok(list_avail(cx)?.iter().any(|known| normalised(known) == normalised(&locale)))
}

/// Builds a locale, so that it can be used.
#[derive(Params)]
pub struct Present {
    /// The locale, such as `de_DE.UTF-8`.
    name: String,
}

impl State for Present {
    /// The locale's own name and its character map.
    type Change = (String, String);

    fn check(&self, cx: &Context) -> Result<Check<Self::Change>> {
        let name = &self.name;
        require_one_line("A locale's name", name.trim())?;
        if !cx.differs("available", avail(cx, name.clone())?, true) {
            return Ok(Check::holds(format!("Locale {name} is already present")));
        }
        let supported = TextFile::read(&cx.host, SUPPORTED)?;
        let listed = supported
            .text
            .lines()
            .find(|line| normalised(line) == normalised(name))
            .and_then(|line| line.split_once(' '));
        let named = || {
            name.split(' ')
                .next()
                .zip(name.rsplit([' ', '.']).next())
                .filter(|_| supported.stat.is_none() && name.contains('.'))
        };
        let Some((locale, charmap)) = listed.or_else(named).filter(|(locale, _)| !locale.contains('/')) else {
            fail!("Failed to generate locale {name}: {SUPPORTED} does not list it");
        };
        Ok(Check::differs(
            (locale.to_owned(), charmap.to_owned()),
            format!("Locale {name} needs to be generated"),
            dict! { "locale" => name },
        ))
    }

    fn apply(&self, (locale, charmap): Self::Change, _: &Context, host: Writer) -> Result<Report> {
        let (list, entry) = (TextFile::read(&host, WANTED)?, format!("{locale} {charmap}\n"));
        let is_entry = |line: &str| line.trim_start_matches(['#', ' ']).trim_end() == entry.trim_end();
        let mut text: String =
            list.text.split_inclusive('\n').map(|line| if is_entry(line) { &entry } else { line }).collect();
        if !text.lines().any(is_entry) {
            close_last_line(&mut text);
            text.push_str(&entry);
        }
        list.edit(&text)?
            .filter(|_| list.stat.is_some())
            .iter()
            .try_for_each(|edit| edit.write(host, Attributes::default()))?;
        // The definition is named without the codeset: de_DE@euro for de_DE.UTF-8@euro.
        let modifier = locale.split_once('@').map(|(_, modifier)| format!("@{modifier}")).unwrap_or_default();
        let definition = format!("{}{modifier}", locale.split(['.', '@']).next().unwrap_or_default());
        let command = Command::new("localedef").args(["-i", &definition, "-f", &charmap, "--", &locale]);
        host.guarding(&[ARCHIVE], || host.run(&command)?.checked())?;
        Ok(Report::new(format!("Generated locale {}", self.name), dict! { "locale" => &self.name }))
    }
}
