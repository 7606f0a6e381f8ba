//! Apache's configuration, written from data.

use std::path::PathBuf;

use zester_host::files::{Attributes, Content};
use zester_kit::edit::{Rewrite, TextFile, require_one_line};
use zester_kit::files::path;
use zester_state::prelude::*;
use zester_value::MAX_DEPTH;

/// Holds a section's argument.
const THIS: &str = "this";

/// In Salt's layout, empty lines and all, so that a file that Salt wrote is up to date.
fn render(name: &str, value: &Value, depth: usize) -> Result<String> {
    let line = |text: String| require_one_line(name, &text).map(|()| text);
    let parts = match value {
        _ if depth > MAX_DEPTH => fail!("{name} is nested too deeply"),
        Value::Dict(section) if section.contains(THIS) => vec![section.clone()],
        Value::Dict(_) => {
            fail!("Apache section container \"<{name}>\" expects attribute. Specify it using key \"this\".")
        }
        Value::List(items)
            if items.iter().all(|item| item.as_dict().is_some_and(|it| it.len() == 1))
                && items.iter().filter(|item| item.get(THIS).is_some()).count() == 1 =>
        {
            items.iter().filter_map(|item| item.as_dict().cloned()).collect()
        }
        Value::List(items) => return items.iter().map(|item| Ok(render(name, &item, depth + 1)? + "\n")).collect(),
        Value::None => fail!("{name} has no value"),
        // YAML reads `On` and `Off` so.
        Value::Bool(is_on) => return line(format!("{name} {}", if *is_on { "On" } else { "Off" })),
        _ => return line(format!("{name} {value}")),
    };
    let argument = parts.iter().find_map(|part| part.get(THIS)).unwrap_or_default();
    let entries = parts.iter().flat_map(Dict::iter).filter(|(key, _)| *key != THIS);
    let body = entries.map(|(key, value)| Ok(render(&key.to_string(), &value, depth + 1)? + "\n"));
    Ok(format!("{}\n{}</{name}>\n", line(format!("<{name} {argument}>"))?, body.collect::<Result<String>>()?))
}

fn text(config: &[Dict]) -> Result<String> {
    let parts = config.iter().flat_map(Dict::iter).map(|(name, value)| render(&name.to_string(), &value, 0));
    Ok(parts.collect::<Result<Vec<_>>>()?.join("\n"))
}

/// The text of a configuration that is given as data, as for `apache.configfile`.
#[function("apache.config")]
fn config(
    cx: &Scope,
    name: PathBuf,
    config: Vec<Dict>,
    /// Also write it to the file `name`.
    #[param(default = true)]
    edit: bool,
) -> Result<String> {
    let text = text(&config)?;
    if edit {
        let whole = format!("# This file is managed by Salt.\n{text}");
        cx.writer()?.write(name, Content::Bytes(whole.as_bytes()), Attributes::default())?;
    }
    Ok(text)
}

/// Keeps a file of Apache's configuration, given as data.
#[derive(Params)]
pub struct File {
    /// The file's absolute path.
    name: String,
    /// Directives by name. A list repeats one, and a mapping is a section whose argument is under `this`.
    config: Vec<Dict>,
}

impl State for File {
    type Change = Rewrite;

    fn review(&self, _: &Context) -> Result<()> {
        text(&self.config).map(drop)
    }

    fn check(&self, cx: &Context) -> Result<Check<Rewrite>> {
        let (file, text) = (TextFile::foreseen(cx, path::absolute(cx, &self.name)?, None)?, text(&self.config)?);
        if !cx.differs("content", file.text.trim(), text.trim()) {
            return Ok(Check::holds("Configuration is up to date."));
        }
        let done = Report::new("Successfully created configuration.", dict! { "old" => &file.text, "new" => &text });
        Ok(Rewrite::proposed(file.edit(&(text + "\n"))?, "Configuration will update.", done))
    }

    fn apply(&self, rewrite: Rewrite, _: &Context, host: Writer) -> Result<Report> {
        rewrite.perform(host)
    }
}
