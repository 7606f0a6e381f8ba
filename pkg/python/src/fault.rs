use zester_value::Value;

/// Why Python gave no answer.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Fault {
    #[error("{kind}{}{message}{}", if message.is_empty() { "" } else { ": " }, place(file, *line))]
    Raised { kind: String, message: String, file: Option<String>, line: Option<u32> },
    /// It called this function, which changes the host, in a preview.
    #[error("it would call {0}, which changes the host, so a preview does not run it")]
    Withheld(String),
    /// It could not start, died or ran out of time. The text holds nothing that a tree printed.
    #[error("{0}")]
    NoWorker(String),
    #[error("{0}")]
    Other(String),
}

fn place(file: &Option<String>, line: Option<u32>) -> String {
    file.as_ref().map(|file| format!(" ({file}:{})", line.unwrap_or(1))).unwrap_or_default()
}

impl Fault {
    pub(crate) fn described(description: &Value) -> Self {
        let text = |key| description.get(key).and_then(|value| value.as_str().map(str::to_owned));
        let message = text("message").unwrap_or_default();
        let line = description.get("line").and_then(|line| line.as_i64()?.try_into().ok());
        match text("type") {
            Some(kind) => Self::Raised { kind, message, file: text("file"), line },
            None => Self::Other(message),
        }
    }

    /// Without an exception's message, which may quote a secret.
    pub fn discreet(&self) -> Self {
        match self.clone() {
            Self::Raised { kind, file, line, .. } => Self::Raised { kind, message: String::new(), file, line },
            other => other,
        }
    }
}
