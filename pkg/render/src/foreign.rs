//! Pipes with stages that the environment runs: `#!py`, and a tree's own renderers.

use zester_value::{Dict, Value};

use crate::error::{Error, Place};
use crate::pipe::Stage;
use crate::renderer::{decrypted, without_quote};
use crate::wording::Wording;
use crate::{Document, Environment, Renderer, Source, pipe};

/// One stage, for [`Environment::render`].
pub struct Foreign<'a> {
    pub renderer: &'a str,
    /// What follows its name in the pipe.
    pub options: &'a str,
    /// Text, or the data that an earlier stage gave.
    pub content: Value,
    pub source: Source<'a>,
    pub variables: &'a Dict,
}

/// Why a [`Foreign`] stage failed.
pub struct ForeignFault {
    /// Free of the source's values.
    pub kind: String,
    pub message: String,
    /// In the source.
    pub line: Option<u32>,
}

fn name_and_options(part: &str) -> (&str, &str) {
    part.trim().split_once(' ').unwrap_or((part.trim(), ""))
}

pub(crate) fn is_foreign(part: &str, env: &dyn Environment) -> bool {
    let (name, _) = name_and_options(part);
    !pipe::is_built_in(name) && env.has_renderer(name)
}

fn run(part: &str, content: Value, source: Source, variables: &Dict, env: &dyn Environment) -> Result<Value, Error> {
    let (renderer, options) = name_and_options(part);
    let is_source = content == source.text;
    env.render(Foreign { renderer, options, content, source, variables }).map_err(|fault| {
        let place = Place::new(source.name, source.text, fault.line.filter(|_| is_source));
        Error::new(place, Wording::private(fault.message, &fault.kind))
    })
}

pub(crate) fn template(
    language: &str,
    source: Source,
    variables: &Dict,
    env: &dyn Environment,
) -> Result<String, Error> {
    let rendered = run(language, source.text.into(), source, variables, env)?;
    rendered.as_str().map(str::to_owned).ok_or_else(|| {
        let problem = format!("a template must give text, and this one gives {}", rendered.kind());
        Error::new(Place::new(source.name, "", None), Wording::public(problem))
    })
}

impl Renderer {
    pub(crate) fn with_foreign_stages(
        &self,
        source: Source,
        pipe: &str,
        variables: &Dict,
        env: &dyn Environment,
    ) -> Result<Document, Error> {
        let parts: Vec<_> = pipe.split('|').collect();
        let (mut value, nowhere) = (Value::from(source.text), || Place::new(source.name, "", None));
        for (index, group) in parts.chunk_by(|a, b| !is_foreign(a, env) && !is_foreign(b, env)).enumerate() {
            value = match (group, value.as_str()) {
                ([part], _) if is_foreign(part, env) => run(part, value, source, variables, env)?,
                (_, Some(text)) => {
                    let stages = pipe::stages(Source { text: "", ..source }, &group.join("|"))?;
                    let rendered = self.through(Source { text, ..source }, stages, variables, env);
                    rendered.map_err(|error| if index == 0 { error } else { without_quote(error, source) })?.value
                }
                ([part], None) if let Ok(stage @ Stage::Decrypt(_)) = pipe::stage(part.trim(), nowhere) => {
                    decrypted(value, &[stage], source, env)?
                }
                (_, None) => {
                    let problem =
                        format!("in the renderer pipe '{pipe}', {} gets data and needs text", group.join("|"));
                    return Err(Error::new(nowhere(), Wording::public(problem)));
                }
            };
        }
        Ok(Document::unmarked(value))
    }
}

/// A Python set, as templates know it.
pub fn set_of(members: impl IntoIterator<Item = Value>) -> Value {
    crate::python::boxed(crate::python::Set(members.into_iter().map(|member| (member, Value::None)).collect()))
}

/// The members of a template's set.
pub fn members_of(value: &Value) -> Option<Vec<Value>> {
    value.as_object().map(crate::python::Set::members)
}
