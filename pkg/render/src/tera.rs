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
        Error::new(Place::new(source.name, source.text, line), format!("Tera error: {message}"))
    })
}
