//! The formats of `file.serialize` and `slsutil.serialize`.

use std::fmt::Write;

use zester_kit::edit::require_one_line;
use zester_state::prelude::*;
use zester_state::{Arguments, convert};
use zester_value::yaml::{Flow, SortKeys, Verbatim};
use zester_value::{MAX_DEPTH, json, yaml};

choices!(
    pub enum Format {
        Yaml = "yaml",
        Json = "json",
        Toml = "toml",
        Ini = "configparser",
    }
);

#[derive(Params)]
struct YamlOptions {
    #[param(default = Some(false))]
    default_flow_style: Option<bool>,
    #[param(default = true)]
    sort_keys: bool,
    indent: Option<i32>,
    width: Option<i32>,
    allow_unicode: Option<bool>,
    #[param(default)]
    explicit_start: bool,
    #[param(default)]
    explicit_end: bool,
}

#[derive(Params)]
struct JsonOptions {
    #[param(default = Some(2))]
    indent: Option<usize>,
    #[param(default = true)]
    sort_keys: bool,
    #[param(default)]
    ensure_ascii: bool,
    #[param(default = vec![",".to_owned(), ": ".to_owned()])]
    separators: Vec<String>,
}

#[derive(Params)]
struct NoOptions {}

fn parsed<T: Params>(cx: &Context, options: &Dict) -> Result<T> {
    let mut arguments = Arguments::new("the serializer", Vec::new(), options.iter());
    let parsed = T::parse(&mut arguments)?;
    arguments.finish(T::signature, cx).map(|()| parsed)
}

impl Format {
    pub fn load(self, text: &str) -> Result<(Value, Verbatim)> {
        let data = match self {
            _ if text.trim().is_empty() => Value::None,
            Self::Yaml => return Ok(yaml::load_foreign(text)?),
            Self::Json => json::load(text)?,
            Self::Toml | Self::Ini => fail!("merge_if_exists is not supported for the {self} serializer"),
        };
        Ok((data, Verbatim::default()))
    }

    /// With an encoding given, YAML keeps the characters outside ASCII. `verbatim` is from [`Self::load`].
    pub fn dump(
        self,
        cx: &Context,
        data: &Value,
        options: &Dict,
        has_encoding: bool,
        verbatim: Verbatim,
    ) -> Result<String> {
        match self {
            Self::Yaml => to_yaml(data, &parsed(cx, options)?, has_encoding, verbatim),
            Self::Json => {
                let JsonOptions { indent, sort_keys, ensure_ascii, separators } = parsed(cx, options)?;
                let Ok([item, key]) = <[String; 2]>::try_from(separators) else { fail!("'separators' must be a pair") };
                let separators = Some((item, key));
                let options = json::DumpOptions { indent, sort_keys, ensure_ascii, separators, repr_fallback: false };
                Ok(json::dump(data, &options)? + "\n")
            }
            Self::Toml | Self::Ini => {
                let (NoOptions {}, data, mut text) = (parsed(cx, options)?, convert("dataset", data)?, String::new());
                if self == Self::Toml { toml_table(&data, "", &mut text, 0) } else { ini_sections(&data, &mut text) }?;
                Ok(text.trim_start_matches('\n').to_owned() + "\n")
            }
        }
    }
}

/// As [`Format::dump`], with the defaults of Python's libraries in place of those of `file.serialize`.
pub fn dump_plainly(cx: &Context, format: Format, data: &Value, given: &Dict) -> Result<String> {
    let is_indented = given.get("indent").is_some_and(|indent| !indent.is_none());
    let options = match format {
        Format::Yaml => dict! { "default_flow_style" => Value::None },
        Format::Json => {
            let separators = vec![if is_indented { "," } else { ", " }, ": "];
            dict! { "indent" => Value::None, "sort_keys" => false, "separators" => separators }
        }
        Format::Toml | Format::Ini => Dict::new(),
    };
    options.extend(given.iter());
    let text = format.dump(cx, data, &options, false, Verbatim::default())?;
    Ok(text.strip_suffix('\n').unwrap_or(&text).to_owned())
}

fn to_yaml(data: &Value, given: &YamlOptions, has_encoding: bool, verbatim: Verbatim) -> Result<String> {
    let usual = yaml::DumpOptions::default();
    let options = yaml::DumpOptions {
        flow: given.default_flow_style.map_or(Flow::Leaves, |flow| if flow { Flow::Always } else { Flow::Never }),
        sort_keys: if given.sort_keys { SortKeys::Always } else { SortKeys::Never },
        indent: given.indent.unwrap_or(usual.indent),
        width: given.width.unwrap_or(usual.width),
        allow_unicode: given.allow_unicode.unwrap_or(has_encoding),
        explicit_start: given.explicit_start,
        explicit_end: given.explicit_end,
        verbatim,
        ..usual
    };
    let text = yaml::dump(data, &options)?;
    Ok(text.strip_suffix("\n...\n").map(|bare| format!("{bare}\n")).unwrap_or(text))
}

fn ini_sections(data: &Dict, out: &mut String) -> Result<()> {
    let (defaults, others): (Vec<_>, Vec<_>) = data.iter().partition(|(name, _)| name == "DEFAULT");
    for (name, options) in defaults.into_iter().chain(others) {
        require_one_line("A section's name", &name.to_string())?;
        writeln!(out, "[{name}]")?;
        for (key, value) in convert::<Dict>(&name.to_string(), &options)?.iter() {
            let (key, value) = (key.to_string().to_lowercase(), value.to_string());
            require_one_line("A key", &key)?;
            if key.contains('=') || key.starts_with([' ', '\t', '[']) {
                fail!("'{key}' cannot be a key of an INI file");
            }
            // A reader takes a lone carriage return for a line's end too.
            writeln!(out, "{key} = {}", value.replace("\r\n", "\n").replace(['\n', '\r'], "\n\t"))?;
        }
        out.push('\n');
    }
    Ok(())
}

fn toml_string(text: &str) -> Result<String> {
    Ok(json::dump(&text.into(), &json::DumpOptions::default())?.replace('\x7f', "\\u007f"))
}

fn toml_key(key: &Value) -> Result<String> {
    let key = key.to_string();
    let is_bare = !key.is_empty() && key.chars().all(|it| it.is_ascii_alphanumeric() || "-_".contains(it));
    if is_bare { Ok(key) } else { toml_string(&key) }
}

fn toml_value(value: &Value, depth: usize) -> Result<String> {
    let pair = |(key, value): (Value, Value)| Ok(format!("{} = {}", toml_key(&key)?, toml_value(&value, depth + 1)?));
    Ok(match (value, value.to_vec()) {
        _ if depth > MAX_DEPTH => fail!("the dataset is nested too deeply"),
        (Value::Bool(flag), _) => flag.to_string(),
        (Value::Int(_) | Value::Float(_), _) => value.to_string(),
        (Value::Str(text) | Value::Markup(text), _) => toml_string(text)?,
        (Value::Dict(table), _) => format!("{{ {} }}", table.iter().map(pair).collect::<Result<Vec<_>>>()?.join(", ")),
        (_, Some(items)) => {
            let items = items.iter().map(|item| Ok(format!(" {},", toml_value(item, depth + 1)?)));
            format!("[{}]", items.collect::<Result<String>>()?)
        }
        _ => fail!("TOML cannot hold {}", value.kind()),
    })
}

/// TOML has no null, so a key that holds one is left out.
fn toml_table(table: &Dict, prefix: &str, out: &mut String, depth: usize) -> Result<()> {
    let mut inner = Vec::new();
    for (key, value) in table.iter().filter(|(_, value)| !value.is_none()) {
        let (key, items) = (toml_key(&key)?, value.to_vec().filter(|items| !items.is_empty()));
        let tables = items.and_then(|items| items.iter().map(Dict::from_arg).collect::<Option<Vec<_>>>());
        match (value, tables) {
            (Value::Dict(table), _) if depth < MAX_DEPTH => inner.push((format!("[{prefix}{key}]"), key, table)),
            (_, Some(tables)) if depth < MAX_DEPTH => {
                inner.extend(tables.into_iter().map(|table| (format!("[[{prefix}{key}]]"), key.clone(), table)));
            }
            (value, _) => writeln!(out, "{key} = {}", toml_value(&value, depth)?)?,
        }
    }
    inner.into_iter().try_for_each(|(heading, key, table)| {
        writeln!(out, "\n{heading}")?;
        toml_table(&table, &format!("{prefix}{key}."), out, depth + 1)
    })
}
