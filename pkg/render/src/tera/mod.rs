//! Tera, a second template language. It gets the variables as data, and cannot call `salt[...]`.

use tera::{Context, ErrorKind, Tera};
use zester_value::Dict;

use crate::Source;
use crate::error::{Error, Place};

pub fn render(source: Source, variables: &Dict) -> Result<String, Error> {
    let mut context = Context::new();
    for (name, value) in variables.iter() {
        // Passing the grains computes all of them, so only a template that names a variable gets it.
        if let Some(name) = name.as_str().filter(|name| source.text.contains(name)) {
            context.insert(name.to_owned(), &value);
        }
    }
    Tera::one_off(source.text, &context, false).map_err(|error| {
        let (line, message) = match error.kind() {
            ErrorKind::SyntaxError(report) | ErrorKind::RenderingError(report) => {
                (u32::try_from(report.span().start_line).ok(), report.message().to_owned())
            }
            _ => (None, error.to_string()),
        };
        Error::new(
            Place::new(source.name, source.text, line),
            format!("Tera error: {}", without_values(&message, source.text)),
        )
    })
}

/// Tera quotes names and values alike in backticks. What is not in the template may be a secret.
fn without_values(message: &str, template: &str) -> String {
    let quoted = message.split_once('`').and_then(|(before, rest)| Some((before, rest.rsplit_once('`')?)));
    let Some((before, (inside, after))) = quoted else { return message.to_owned() };
    let mut parts = inside.split('`');
    let first = parts.next().filter(|first| template.contains(first));
    match first {
        Some(_) if parts.skip(1).step_by(2).all(|part| template.contains(part)) => message.to_owned(),
        Some(name) => format!("{before}`{name}` ...{after}"),
        None => format!("{before}...{after}"),
    }
}
