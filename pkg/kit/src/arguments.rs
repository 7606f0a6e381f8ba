//! Types of argument that many families take.

use zester_state::prelude::*;

/// Environment variables.
#[derive(Clone, Default)]
pub struct Variables(pub Vec<(String, String)>);

impl FromArg for Variables {
    fn expected() -> String {
        "a mapping of names to values, or a list of such mappings".to_owned()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        let entries = Vec::<Dict>::from_arg(value)?.into_iter().flat_map(|mapping| mapping.iter());
        let text = |value: Value| if value.is_none() { String::new() } else { value.to_string() };
        Some(Self(entries.map(|(name, value)| (name.to_string(), text(value))).collect()))
    }
}

/// A list, or one string with commas between the items.
#[derive(Clone)]
pub struct Several<T>(pub Vec<T>);

impl<T: FromArg> FromArg for Several<T> {
    fn expected() -> String {
        Vec::<T>::expected()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        let split = value.as_str().map(|text| text.split(',').map(str::trim).collect());
        Vec::from_arg(split.as_ref().unwrap_or(value)).map(Self)
    }
}

pub fn split_at_commas(names: &[String]) -> Vec<String> {
    names.iter().flat_map(|names| names.split(',')).filter(|name| !name.is_empty()).map(str::to_owned).collect()
}
