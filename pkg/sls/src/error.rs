use std::fmt;

use crate::limits::MAX_SUGGESTIONS;
use crate::place::Place;

/// What comes before each note.
const NOTE: &str = "\n    ";

/// A fault's text without its notes. That of a file that does not render is whole, since Salt's quotes the file too.
pub fn without_notes(fault: &str) -> &str {
    fault.split_once(NOTE).filter(|_| !fault.starts_with("Rendering SLS")).map_or(fault, |(message, _)| message)
}

/// One fault in a tree. The message is worded as Salt words it, and the notes say where it is and what to do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub message: String,
    pub notes: Vec<String>,
    /// The message for a file that holds secrets, if the usual one quotes its text or values.
    discreet: Option<String>,
}

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), notes: Vec::new(), discreet: None }
    }

    /// For an `extend`, and for an `_in` requisite, which Salt turns into one.
    pub(crate) fn cannot_extend(id: &str, place: &Place) -> Self {
        let (saltenv, sls) = (&place.file.saltenv, place.sls());
        Self::new(format!(
            "Cannot extend ID '{id}' in '{saltenv}:{sls}'. It is not part of the high state.\n\
             This is likely due to a missing include statement or an incorrectly typed ID.\n\
             Ensure that a state with an ID of '{id}' is available\nin environment '{saltenv}' and to SLS '{sls}'"
        ))
        .at(place)
    }

    pub(crate) fn or_discreetly(self, message: String) -> Self {
        Self { discreet: Some(message), ..self }
    }

    pub(crate) fn discreet(self) -> Self {
        Self { message: self.discreet.unwrap_or(self.message), notes: self.notes, discreet: None }
    }

    pub(crate) fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    pub(crate) fn at(self, place: &Place) -> Self {
        self.note(format!("at {}", place.origin())).included_at(place.file.included_at.as_ref())
    }

    /// Adds the chain of includes that ends at `place`.
    pub(crate) fn included_at(self, place: Option<&Place>) -> Self {
        std::iter::successors(place, |place| place.file.included_at.as_ref())
            .fold(self, |error, place| error.note(format!("included from {}", place.origin())))
    }

    /// Names the candidate that `wanted` is most likely a misspelling of.
    pub(crate) fn suggest<T: AsRef<str>>(self, wanted: &str, candidates: impl IntoIterator<Item = T>) -> Self {
        match zester_value::text::nearest(wanted, candidates) {
            Some(name) => self.note(format!("did you mean '{}'?", name.as_ref())),
            None => self,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)?;
        self.notes.iter().try_for_each(|note| write!(out, "{NOTE}{note}"))
    }
}

impl std::error::Error for Error {}

impl From<zester_fileserver::Error> for Error {
    fn from(error: zester_fileserver::Error) -> Self {
        Self::new(error.to_string())
    }
}

/// Every fault that was found. There is at least one.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", self.messages().join("\n"))]
pub struct Errors(pub Vec<Error>);

impl Errors {
    /// The list of strings that a state function returns in place of results.
    pub fn messages(&self) -> Vec<String> {
        self.0.iter().map(Error::to_string).collect()
    }
}

impl From<Error> for Errors {
    fn from(error: Error) -> Self {
        Self(vec![error])
    }
}

/// What a compilation has to say. It carries on after an error, so that one attempt shows them all.
#[derive(Clone, Debug, Default)]
pub(crate) struct Findings {
    errors: indexmap::IndexMap<String, Error>,
    warnings: indexmap::IndexSet<String>,
    suggestions: usize,
}

impl Findings {
    /// Each entry of a `names` list finds the same fault, which is kept once.
    pub fn error(&mut self, error: Error) {
        self.errors.insert(error.to_string(), error);
    }

    pub fn warn(&mut self, warning: Error) {
        self.warnings.insert(warning.to_string());
    }

    pub fn error_count(&self) -> usize {
        self.errors.len()
    }

    /// Whether few enough faults have asked so far for this one to get a search for what was meant.
    pub fn wants_suggestion(&mut self) -> bool {
        self.suggestions += 1;
        self.suggestions <= MAX_SUGGESTIONS
    }

    pub fn errors(&self) -> Vec<Error> {
        self.errors.values().cloned().collect()
    }

    pub fn warnings(&self) -> Vec<String> {
        self.warnings.iter().cloned().collect()
    }

    pub fn check(&self) -> Result<(), Errors> {
        if self.errors.is_empty() { Ok(()) } else { Err(Errors(self.errors())) }
    }
}
