use zester_kit::edit::{Rewrite, TextFile, require_one_line};
use zester_kit::files::path;
use zester_state::prelude::*;
use zester_value::MAX_DEPTH;

/// Keeps a file of Apache's configuration.
#[derive(Params)]
pub struct ConfigFile {
    /// The absolute path.
    name: String,
    /// A list of directives and sections. A section is a mapping whose key `this` is its argument.
    config: Vec<Dict>,
}

/// Laid out as Salt does, so that a file which it wrote stays as it is.
fn directive(name: &str, value: &Value, depth: usize) -> Result<String> {
    let line = |text: String| require_one_line(name, &text).map(|()| text);
    let entries: Vec<_> = match (value.as_dict(), value.to_vec()) {
        _ if depth > MAX_DEPTH => fail!("'config' is nested too deeply"),
        (Some(section), _) => section.iter().collect(),
        (_, Some(items)) if items.iter().any(|item| item.get("this").is_some()) => {
            items.iter().filter_map(Value::as_dict).flat_map(Dict::iter).collect()
        }
        (_, Some(items)) => return items.iter().map(|item| Ok(directive(name, item, depth + 1)? + "\n")).collect(),
        // Salt leaves these out without a word, and YAML reads On and Off as them.
        _ if value.as_bool().is_some() || value.is_none() => {
            fail!("The value of {name} must be text. Put it in quotes.")
        }
        _ => return line(format!("{name} {value}")),
    };
    let Some((_, argument)) = entries.iter().find(|(key, _)| key == "this") else {
        fail!("Apache section container \"<{name}>\" expects attribute. Specify it using key \"this\".")
    };
    let inner = entries.iter().filter(|(key, _)| key != "this");
    let inner: Result<String> =
        inner.map(|(key, value)| Ok(directive(&key.to_string(), value, depth + 1)? + "\n")).collect();
    Ok(format!("{}\n{}</{name}>\n", line(format!("<{name} {argument}>"))?, inner?))
}

impl State for ConfigFile {
    type Change = Rewrite;

    fn check(&self, cx: &Context) -> Result<Check<Rewrite>> {
        let parts =
            self.config.iter().flat_map(Dict::iter).map(|(name, value)| directive(&name.to_string(), &value, 0));
        let (text, file) =
            (parts.collect::<Result<Vec<_>>>()?.join("\n"), TextFile::read(&cx.host, path::absolute(cx, &self.name)?)?);
        if !cx.differs("as declared", file.text.trim() == text.trim(), true) {
            return Ok(Check::holds("Configuration is up to date."));
        }
        let done = Report::new("Successfully created configuration.", dict! { "old" => &file.text, "new" => &text });
        Ok(Rewrite::proposed(file.edit(&(text + "\n"))?, "Configuration will update.", done))
    }

    fn apply(&self, rewrite: Rewrite, _: &Context, host: Writer) -> Result<Report> {
        rewrite.perform(host)
    }
}
