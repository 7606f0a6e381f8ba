//! An error on its way out of the evaluator, which gathers its place and its chain as it goes.

use crate::error::{Error, Link, Place};
use crate::wording::Wording;

pub(crate) type Result<T> = std::result::Result<T, Fault>;

#[derive(Debug)]
pub(crate) struct Fault(Box<Details>);

#[derive(Debug)]
struct Details {
    message: Wording,
    hint: Option<String>,
    place: Option<Box<Place>>,
    chain: Vec<Link>,
}

/// Returns a [`Fault`] with a message made by [`words`](crate::wording::words).
macro_rules! fail {
    ($($message:tt)+) => {
        return Err($crate::fault::Fault::new($crate::wording::words!($($message)+)))
    };
}
pub(crate) use fail;

impl Fault {
    pub fn new(message: impl Into<Wording>) -> Self {
        Self(Box::new(Details { message: message.into(), hint: None, place: None, chain: Vec::new() }))
    }

    pub fn message(&self) -> &str {
        &self.0.message.full
    }

    pub fn is_placed(&self) -> bool {
        self.0.place.is_some()
    }

    pub fn with_hint(mut self, hint: Option<String>) -> Self {
        self.0.hint = self.0.hint.take().or(hint);
        self
    }

    /// Names the filter or method that failed, unless the fault comes from a template further in.
    pub fn within(mut self, what: impl FnOnce() -> String) -> Self {
        if !self.is_placed() {
            let what = what();
            self.0.message = self.0.message.framed(|message| format!("{what}: {message}"));
        }
        self
    }

    /// The first place given is the one that stays.
    pub fn at(mut self, file: &str, text: &str, line: u32) -> Self {
        self.0.place.get_or_insert_with(|| Place::new(file, text, Some(line)));
        self
    }

    /// Records how a fault that already has a place was reached.
    pub fn via(mut self, how: &'static str, file: &str, line: u32) -> Self {
        if self.is_placed() {
            self.0.chain.push(Link { how, file: file.to_owned(), line });
        }
        self
    }

    pub fn into_error(self, file: &str) -> Error {
        let Details { message, hint, place, chain } = *self.0;
        Error { hint, chain, ..Error::new(place.unwrap_or_else(|| Place::new(file, "", None)), message) }
    }
}

impl From<Error> for Fault {
    fn from(Error { message, discreet, hint, place, chain }: Error) -> Self {
        let message = Wording { full: message, discreet };
        Self(Box::new(Details { message, hint, place: Some(place), chain }))
    }
}
