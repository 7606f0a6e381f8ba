//! Parses rendered text, and traces a mistake in it back to the template.

use zester_value::{Value, json, yaml};

use crate::error::Error;
use crate::output::Output;
use crate::wording::Wording;

pub struct Mistake {
    /// In the text that was parsed.
    pub line: u32,
    pub message: Wording,
}

impl From<yaml::Error> for Mistake {
    fn from(error: yaml::Error) -> Self {
        let message = Wording::private(&error.message, error.discreet());
        Self { line: error.line, message: message.framed(|message| format!("YAML error: {message}")) }
    }
}

impl From<json::Error> for Mistake {
    fn from(error: json::Error) -> Self {
        Self { line: error.line, message: Wording::public(format!("JSON error: {}", error.message)) }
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

    pub fn untraced(&self) -> Wording {
        self.message.framed(|message| format!("{message} (line {} of the text)", self.line))
    }
}

pub fn yaml(text: &str) -> Result<Value, Mistake> {
    Ok(yaml::load(text)?)
}

pub fn json(text: &str) -> Result<Value, Mistake> {
    Ok(json::load(text)?)
}
