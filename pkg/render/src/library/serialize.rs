//! Salt's filters that write and read YAML and JSON.

use zester_value::{Value, dict, float_repr, json, yaml};

use super::Table;
use crate::eval::{Module, Run};
use crate::fault::{Fault, Result, fail};
use crate::python::{self, Arguments, Group, Parameter, Set, double_quoted, mapping, string, text};
use crate::syntax::ast::Format;
use crate::wording::Wording;

pub const FILTERS: Table = &[
    ("json", |run, value, arguments| unless_undefined(run, value, arguments, to_json)),
    ("tojson", |run, value, arguments| unless_undefined(run, value, arguments, to_html_safe_json)),
    ("yaml", |run, value, arguments| {
        unless_undefined(run, value, arguments, |value, arguments| to_yaml(value, arguments, yaml::Flow::Always))
    }),
    ("dict_to_sls_yaml_params", |run, value, arguments| unless_undefined(run, value, arguments, to_state_arguments)),
    ("load_yaml", |run, value, arguments| load(run, value, arguments, Format::Yaml)),
    ("load_json", |run, value, arguments| load(run, value, arguments, Format::Json)),
    ("load_text", |run, value, arguments| load(run, value, arguments, Format::Text)),
    ("yaml_encode", yaml_scalar),
    ("yaml_dquote", |_, value, arguments| {
        arguments.none().and_then(|()| Ok(double_quoted(&text(&value)?, false).into()))
    }),
    ("yaml_squote", |_, value, arguments| arguments.none().and_then(|()| Ok(single_quoted(&text(&value)?).into()))),
];

fn first_undefined(value: &Value) -> Option<Value> {
    match value {
        Value::List(list) => list.items().iter().find_map(first_undefined),
        Value::Tuple(items) => items.iter().find_map(first_undefined),
        Value::Dict(dict) => dict.entries().values().find_map(first_undefined),
        _ => python::defined(value).is_err().then(|| value.clone()),
    }
}

/// Data that holds an undefined value serialises to an undefined value, so a later `default` still works.
pub fn unless_undefined(
    run: &mut Run,
    value: Value,
    arguments: Arguments,
    write: fn(&Value, Arguments) -> Result<Value>,
) -> Result<Value> {
    let value = match &value {
        Value::List(list) if list.get(0).is_some_and(|first| first.as_object::<Group>().is_some()) => {
            list.iter().map(|group| run.items(&group).map(Value::from)).collect::<Result<_>>()?
        }
        _ => value.as_object::<Set>().map(|set| set.members().into()).unwrap_or(value),
    };
    run.weigh_with_grains(&value)?;
    first_undefined(&value).map_or_else(|| write(&value, arguments), Ok)
}

fn dump_json(value: &Value, indent: &Parameter, options: json::DumpOptions) -> Result<String> {
    let margin = indent.given().and_then(Value::as_str);
    let width = if margin.is_some() { Some(1) } else { indent.given().map(|_| indent.size_or(0)).transpose()? };
    if width.max(margin.map(str::len)).is_some_and(|width| width > 32) {
        fail!("the indent may be at most 32");
    }
    let text = json::dump(value, &json::DumpOptions { indent: width, ..options })
        .map_err(|error| Fault::new(Wording::private(error.message, "the data cannot be written in this format")))?;
    let Some(margin) = margin else { return Ok(text) };
    let indented =
        |line: &str| margin.repeat(line.len() - line.trim_start_matches(' ').len()) + line.trim_start_matches(' ');
    Ok(text.split_inclusive('\n').map(indented).collect())
}

fn to_json(value: &Value, arguments: Arguments) -> Result<Value> {
    let [sort_keys, indent] = arguments.bind(["sort_keys", "indent"])?;
    let options = json::DumpOptions { sort_keys: sort_keys.flag_or(true)?, ..Default::default() };
    Ok(Value::Markup(dump_json(value, &indent, options)?.into()))
}

fn to_html_safe_json(value: &Value, arguments: Arguments) -> Result<Value> {
    let [indent, sort_keys, ensure_ascii, separators] =
        arguments.bind(["indent", "sort_keys", "ensure_ascii", "separators"])?;
    let separators = match &separators.given().map(Value::to_vec) {
        None => None,
        Some(Some(pair))
            if let [item, key] = &pair[..]
                && string(item)?.len().max(string(key)?.len()) <= 32 =>
        {
            Some((item.to_string(), key.to_string()))
        }
        Some(_) => fail!("separators must be two short strings"),
    };
    let options = json::DumpOptions {
        sort_keys: sort_keys.flag()?,
        ensure_ascii: ensure_ascii.flag_or(true)?,
        separators,
        ..Default::default()
    };
    let text = dump_json(value, &indent, options)?;
    Ok(text.replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026").replace('\'', "\\u0027").into())
}

fn to_yaml(value: &Value, arguments: Arguments, default: yaml::Flow) -> Result<Value> {
    let flow = match arguments.one("flow_style")?.value {
        None => default,
        Some(Value::None) => yaml::Flow::Leaves,
        Some(flag) if python::truth(&flag)? => yaml::Flow::Always,
        Some(_) => yaml::Flow::Never,
    };
    let text = yaml::dump(value, &yaml::DumpOptions { flow, ..Default::default() })
        .map_err(|error| Fault::new(Wording::private(error.message, "the data cannot be written in this format")))?;
    Ok(Value::Markup(text.trim().strip_suffix("\n...").unwrap_or(text.trim()).into()))
}

fn to_state_arguments(value: &Value, arguments: Arguments) -> Result<Value> {
    let entries = mapping(value)?.iter().map(|(key, value)| dict! { key => value });
    to_yaml(&entries.collect(), arguments, yaml::Flow::Never)
}

fn load(run: &mut Run, value: Value, arguments: Arguments, format: Format) -> Result<Value> {
    arguments.none()?;
    match (&value, format) {
        _ if let Some(module) = value.as_object::<Module>() => run.load_data(format, &module.out),
        (Value::Undefined(_), _) | (_, Format::Text) => Ok(value),
        (Value::Bytes(bytes), _) => run.load_data(format, &String::from_utf8_lossy(bytes).into_owned().into()),
        _ => run.load_data(format, &string(&value)?.to_owned().into()),
    }
}

/// A line break is doubled, because YAML folds a single one into a space.
fn single_quoted(text: &str) -> String {
    let mut out = String::from('\'');
    let mut previous = ' ';
    for c in text.chars() {
        if c == '\'' || c == '\n' && previous != '\n' {
            out.push(c);
        }
        out.push(c);
        previous = c;
    }
    out + "'"
}

fn yaml_scalar(_: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    arguments.none()?;
    Ok(match python::usable(&value)? {
        Value::Str(text) | Value::Markup(text) => double_quoted(text, false).into(),
        Value::None => "null".into(),
        Value::Bool(flag) => flag.to_string().into(),
        Value::Int(number) => number.to_string().into(),
        Value::Float(number) if !number.is_finite() => {
            float_repr(*number).replace("inf", ".inf").replace("nan", ".nan").into()
        }
        Value::Float(number) => {
            let digits = float_repr(*number);
            if digits.contains('.') { digits.into() } else { digits.replacen('e', ".0e", 1).into() }
        }
        _ => fail!("it takes a single value, not {}: use 'yaml' or 'json'", value.kind()),
    })
}
