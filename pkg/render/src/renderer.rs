use std::borrow::Cow;
use std::cell::Cell;

use zester_value::{Dict, Value, json, yaml};

use crate::cache::{Cache, check_size};
use crate::data::Mistake;
use crate::error::{Error, Place};
use crate::eval::{self, Setting};
use crate::fault::Fault;
use crate::library::RegexCache;
use crate::limits::MAX_REENTRY;
use crate::options::{Options, Syntax};
use crate::output::Output;
use crate::pipe::{self, Stage};
use crate::wording::{Wording, words};
use crate::{Document, Environment, Source, Undecrypted, foreign, sealed};

/// Renders sources, and parses each only once. A function that a template calls may use it again.
#[derive(Default)]
pub struct Renderer {
    pub(crate) options: Options,
    pub(crate) cache: Cache,
    pub(crate) regexes: RegexCache,
}

thread_local! {
    static RENDERS_UNDER_WAY: Cell<usize> = const { Cell::new(0) };
}

/// Text on its way through a pipe.
enum Text {
    /// The source, whose lines are the file's.
    Source,
    /// From one run of Jinja, which knows where each line came from.
    Traced(Output),
    Untraced(String),
}

impl Renderer {
    pub fn new(options: Options) -> Self {
        Self { options, ..Self::default() }
    }

    /// Renders a file's contents. `language` is the `template` argument of a state.
    pub fn template(
        &self,
        language: &str,
        source: Source,
        variables: &Dict,
        env: &dyn Environment,
    ) -> Result<String, Error> {
        let source = prepared(source)?;
        if foreign::is_foreign(language, env) {
            return foreign::template(language, source, variables, env);
        }
        let place = || Place::new(source.name, "", None);
        match pipe::stage(language, place)? {
            Stage::Jinja => Ok(self.jinja(source, variables, env, false)?.text),
            Stage::Tera => crate::tera::render(source, variables, self.options.max_steps),
            Stage::Text => Ok(source.text.to_owned()),
            Stage::Yaml | Stage::Json | Stage::Decrypt(_) => Err(not_a_language(language, place())),
        }
    }

    /// Parses what [`template`](Self::template) would render, and runs nothing.
    pub fn check(&self, language: &str, source: Source) -> Result<(), Error> {
        let source = prepared(source)?;
        let place = || Place::new(source.name, "", None);
        match pipe::stage(language, place)? {
            Stage::Jinja => {
                let mut syntax = Cow::Borrowed(&self.options.jinja_env);
                let without_header = take_header(source, &mut syntax)?;
                self.cache.parsed(source.name, source.text, without_header.as_deref(), &syntax).map(drop)
            }
            Stage::Tera => crate::tera::check(source),
            Stage::Text => Ok(()),
            Stage::Yaml | Stage::Json | Stage::Decrypt(_) => Err(not_a_language(language, place())),
        }
    }

    /// Runs the pipe on the source's first line, or else `default_pipe`. A pipe that ends in text gives a string.
    pub fn document(
        &self,
        source: Source,
        default_pipe: &str,
        variables: &Dict,
        env: &dyn Environment,
    ) -> Result<Document, Error> {
        let source = prepared(source)?;
        let pipe = pipe::shebang(source.text).unwrap_or(default_pipe);
        if pipe.split('|').any(|part| foreign::is_foreign(part, env)) {
            return self.with_foreign_stages(source, pipe, variables, env);
        }
        self.through(source, pipe::stages(source, default_pipe)?, variables, env)
    }

    pub(crate) fn through(
        &self,
        source: Source,
        stages: Vec<Stage>,
        variables: &Dict,
        env: &dyn Environment,
    ) -> Result<Document, Error> {
        let (mut text, mut secrets) = (Text::Source, Vec::new());
        for (index, stage) in stages.iter().enumerate() {
            let finish = |mut document: Document, secrets: &[String]| {
                sealed::note_parts(&document.value, secrets, env);
                document.value = decrypted(document.value, &stages[index + 1..], source, env)?;
                Ok(document)
            };
            let input = Source { text: text.as_str(source), ..source };
            let is_source = matches!(text, Text::Source);
            let unquoted = |error: Error| if is_source { error } else { without_quote(error, source) };
            text = match stage {
                Stage::Text => continue,
                Stage::Decrypt(cipher) if !cipher.is_in(input.text) => continue,
                Stage::Decrypt(cipher) => {
                    let plain = cipher.decrypt_text(input.text, env, &mut secrets);
                    match plain.map_err(|fault| undecrypted(&fault, source))? {
                        Value::Str(plain) => Text::Untraced(plain.to_string()),
                        binary if index + 1 == stages.len() => return Ok(Document::unmarked(binary)),
                        _ => {
                            let why = Wording::public("what gpg decrypted is not UTF-8 text".to_owned());
                            return Err(Error::new(Place::new(source.name, "", None), why));
                        }
                    }
                }
                Stage::Jinja if is_source => Text::Traced(self.jinja(input, variables, env, true)?),
                Stage::Jinja => Text::Untraced(self.jinja(input, variables, env, false).map_err(unquoted)?.text),
                Stage::Tera => {
                    Text::Untraced(crate::tera::render(input, variables, self.options.max_steps).map_err(unquoted)?)
                }
                Stage::Yaml => return finish(text.into_yaml(source)?, &secrets),
                Stage::Json => return finish(text.into_json(source)?, &secrets),
            };
        }
        Ok(Document::unmarked(text.as_str(source).into()))
    }

    fn jinja(&self, source: Source, variables: &Dict, env: &dyn Environment, traced: bool) -> Result<Output, Error> {
        let is_sls = variables.get("sls").is_some_and(|sls| sls != "");
        let mut syntax = Cow::Borrowed(if is_sls { &self.options.jinja_sls_env } else { &self.options.jinja_env });
        let without_header = take_header(source, &mut syntax)?;
        let template = self.cache.parsed(source.name, source.text, without_header.as_deref(), &syntax)?;
        let setting = Setting { renderer: self, env, saltenv: source.saltenv, syntax: &syntax, variables };
        let mut out = if traced { Output::traced(&template) } else { Output::default() };
        out.text.reserve(source.text.len());

        let outer = RENDERS_UNDER_WAY.replace(RENDERS_UNDER_WAY.get() + 1);
        let rendered = if outer < MAX_REENTRY {
            eval::render(setting, &template, out)
        } else {
            Err(Fault::new(words!("templates render each other more than {} deep", MAX_REENTRY)))
        };
        RENDERS_UNDER_WAY.set(outer);

        let mut out = rendered.map_err(|fault| fault.into_error(source.name))?;
        // Jinja drops a template's final newline, and Salt puts it back for the outermost one.
        if source.text.ends_with('\n') {
            out.text.push('\n');
        }
        Ok(out)
    }
}

/// Data after those of `stages` that decrypt.
pub(crate) fn decrypted(data: Value, stages: &[Stage], source: Source, env: &dyn Environment) -> Result<Value, Error> {
    stages.iter().try_fold(data, |data, stage| match stage {
        Stage::Decrypt(cipher) => cipher.decrypt_within(&data, env).map_err(|fault| undecrypted(&fault, source)),
        _ => Ok(data),
    })
}

fn undecrypted(fault: &Undecrypted, source: Source) -> Error {
    Error::new(Place::new(source.name, source.text, None), Wording::public(fault.to_string()))
}

fn not_a_language(language: &str, place: Box<Place>) -> Error {
    Error::new(place, Wording::public(format!("'{language}' is not a template language")))
}

fn prepared(source: Source) -> Result<Source, Error> {
    check_size(source.name, source.text.len())?;
    Ok(Source { text: source.text.strip_prefix('\u{feff}').unwrap_or(source.text), ..source })
}

/// An error in text that an earlier stage rendered must not quote it.
pub(crate) fn without_quote(mut error: Error, source: Source) -> Error {
    if error.place.file == source.name {
        error.place.quote = None;
    }
    error
}

/// Applies a `#jinja2: {...}` line, which comes first or after the renderer line, and gives the text without it.
fn take_header(source: Source, syntax: &mut Cow<Syntax>) -> Result<Option<String>, Error> {
    let has_shebang = pipe::shebang(source.text).is_some();
    let mut lines = source.text.split_inclusive('\n');
    let before = if has_shebang { lines.next().unwrap_or_default() } else { "" };
    let Some(header) = lines.next() else { return Ok(None) };
    let Some(Ok(Value::Dict(settings))) = header.strip_prefix("#jinja2:").map(json::load) else { return Ok(None) };
    let place = || Place::new(source.name, source.text, Some(1 + u32::from(has_shebang)));
    syntax.to_mut().apply(&settings).map_err(|problem| Error::new(place(), Wording::public(problem)))?;
    Ok(Some([before, &source.text[before.len() + header.len()..]].concat()))
}

impl Text {
    fn as_str<'a>(&'a self, source: Source<'a>) -> &'a str {
        match self {
            Self::Source => source.text,
            Self::Traced(out) => &out.text,
            Self::Untraced(text) => text,
        }
    }

    fn error(&self, mistake: Mistake, source: Source) -> Error {
        let traced = match self {
            Self::Source => {
                return Error::new(Place::new(source.name, source.text, Some(mistake.line)), mistake.message);
            }
            Self::Traced(out) => mistake.traced(out),
            Self::Untraced(_) => None,
        };
        traced.unwrap_or_else(|| Error::new(Place::new(source.name, "", None), mistake.untraced()))
    }

    fn into_yaml(self, source: Source) -> Result<Document, Error> {
        let marked = yaml::load_marked(self.as_str(source), true).map_err(|error| self.error(error.into(), source))?;
        Ok(match self {
            _ if !marked.value.is_true() => Document::unmarked(Dict::new().into()),
            Self::Source => Document::marked(marked, None),
            Self::Traced(out) => Document::marked(marked, Some(out)),
            Self::Untraced(_) => Document::unmarked(marked.value),
        })
    }

    fn into_json(self, source: Source) -> Result<Document, Error> {
        let mut text = self.as_str(source);
        if text.starts_with("#!") {
            text = &text[text.find('\n').unwrap_or(text.len())..];
        }
        if text.trim().is_empty() {
            return Ok(Document::unmarked(Dict::new().into()));
        }
        json::load(text).map(Document::unmarked).map_err(|error| self.error(error.into(), source))
    }
}
