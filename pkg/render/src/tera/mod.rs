//! Tera, a second template language. It gets the variables as data, and cannot call `salt[...]`.

mod meter;

use tera::{Context, ErrorKind, Tera};
use zester_value::Dict;

use crate::Source;
use crate::error::{Error, Place};
use crate::wording::Wording;

pub fn render(source: Source, variables: &Dict, max_steps: u64) -> Result<String, Error> {
    check(source)?;
    let mut context = Context::new();
    for (name, value) in variables.iter() {
        // Passing the grains computes all of them, so only a template that names a variable gets it.
        if let Some(name) = name.as_str().filter(|name| source.text.contains(name)) {
            context.insert(name.to_owned(), &value);
        }
    }
    let (mut tera, mut out) = (Tera::default(), meter::Bounded::default());
    meter::install(&mut tera, max_steps);
    tera.render_str_to(&meter::metered(source.text), &context, false, &mut out)
        .map_err(|error| placed(&error, source))?;
    Ok(String::from_utf8_lossy(&out.0).into_owned())
}

pub fn check(source: Source) -> Result<(), Error> {
    Tera::default().add_raw_template(source.name, source.text).map_err(|error| placed(&error, source))
}

fn placed(error: &tera::Error, source: Source) -> Error {
    let (line, message) = match error.kind() {
        ErrorKind::SyntaxError(report) | ErrorKind::RenderingError(report) => {
            (u32::try_from(report.span().start_line).ok(), report.message().to_owned())
        }
        _ => (None, error.to_string()),
    };
    let message = format!("Tera error: {}", without_values(&message, source.text));
    Error::new(Place::new(source.name, source.text, line), Wording::private(message, "Tera error"))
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
