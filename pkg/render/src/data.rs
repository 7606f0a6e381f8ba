//! Parses rendered text, and traces a mistake in it back to the template.

use zester_value::{Value, json, yaml};

use crate::error::Error;
use crate::output::Output;

pub struct Mistake {
    /// In the text that was parsed.
    pub line: u32,
    pub message: String,
}

impl From<yaml::Error> for Mistake {
    fn from(error: yaml::Error) -> Self {
        Self { line: error.line, message: format!("YAML error: {}", error.message) }
    }
}

impl From<json::Error> for Mistake {
    fn from(error: json::Error) -> Self {
        Self { line: error.line, message: format!("JSON error: {}", error.message) }
    }
}

impl Mistake {
    pub fn traced(&self, out: &Output) -> Option<Error> {
        let origin = out.origin(self.line)?;
        let error = origin.error(self.message.clone());
        let prints = !origin.is_literal || error.place.quote.as_ref().is_some_and(|quote| quote.contains("{{"));
        let hint = "a value that Jinja prints here may need quoting or indenting: try the 'json' filter on it";
        Some(if prints { error.with_hint(hint) } else { error })
    }

    pub fn untraced(&self) -> String {
        format!("{} (line {} of the text)", self.message, self.line)
    }
}

pub fn yaml(text: &str) -> Result<Value, Mistake> {
    Ok(yaml::load(text)?)
}

pub fn json(text: &str) -> Result<Value, Mistake> {
    Ok(json::load(text)?)
}
