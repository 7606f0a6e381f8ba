//! Salt's `xml` filter. In a dict, a scalar is an attribute, a dict a child, and a list one child for each item.

use zester_value::Value;

use super::Table;
use super::serialize::unless_undefined;
use crate::fault::{Result, fail};
use crate::limits::check_text;
use crate::python::{Arguments, mapping, string, text};

pub const FILTERS: Table = &[("xml", |run, value, arguments| unless_undefined(run, value, arguments, document))];

fn document(value: &Value, arguments: Arguments) -> Result<Value> {
    arguments.none()?;
    let Some((tag, root)) = mapping(value)?.iter().next_back().filter(|(_, root)| root.as_list().is_none()) else {
        fail!("it takes a mapping whose one key names the root element");
    };
    let mut out = String::from("<?xml version=\"1.0\" ?>\n");
    element(&mut out, name(&tag)?, &root, 0)?;
    Ok(Value::Markup(out.into()))
}

fn name(key: &Value) -> Result<&str> {
    let name = string(key)?;
    if !name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        || name.contains(|c: char| !c.is_alphanumeric() && !"_-.:".contains(c))
    {
        fail!("a key is not a valid XML name");
    }
    Ok(name)
}

fn escaped(value: &Value) -> Result<String> {
    Ok(text(value)?.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;"))
}

fn element(out: &mut String, tag: &str, content: &Value, depth: usize) -> Result<()> {
    if let Value::List(items) = content {
        return items.iter().try_for_each(|item| element(out, tag, &item, depth));
    }
    let margin = " ".repeat(depth);
    out.extend([&margin, "<", tag]);
    let mut inner = String::new();
    match content {
        Value::None => fail!("Value is not a dict or list. Cannot render as XML"),
        Value::Dict(entries) => {
            for (key, value) in entries.iter() {
                match value {
                    Value::Dict(_) | Value::List(_) => element(&mut inner, name(&key)?, &value, depth + 1)?,
                    _ => out.extend([" ", name(&key)?, "=\"", &escaped(&value)?, "\""]),
                }
            }
            if !inner.is_empty() {
                inner = format!("\n{inner}{margin}");
            }
        }
        _ => inner = escaped(content)?,
    }
    if inner.is_empty() {
        out.push_str("/>\n")
    } else {
        out.extend([">", &inner, "</", tag, ">\n"])
    }
    check_text(out.len())
}
