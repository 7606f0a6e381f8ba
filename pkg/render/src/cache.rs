//! Parsed templates, kept for as long as their text and syntax stay the same.

use std::sync::{Arc, Mutex};

use zester_value::text;

use crate::error::{Error, Place};
use crate::limits::MAX_SOURCE_BYTES;
use crate::options::Syntax;
use crate::python::lock;
use crate::syntax::{self, ast::Template};
use crate::wording::{Wording, words};

/// A long-lived renderer starts again when it holds this much source.
const MAX_CACHED_BYTES: usize = 64 << 20;

#[derive(Default)]
pub struct Cache(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    by_name: foldhash::HashMap<Arc<str>, Entry>,
    bytes: usize,
}

struct Entry {
    template: Arc<Template>,
    syntax: Syntax,
    has_header: bool,
}

pub fn check_size(name: &str, bytes: usize) -> Result<(), Error> {
    if bytes <= MAX_SOURCE_BYTES {
        return Ok(());
    }
    Err(Error::new(Place::new(name, "", None), words!("the file is larger than {} MiB", MAX_SOURCE_BYTES >> 20)))
}

impl Cache {
    pub fn imported(&self, name: &str, bytes: &[u8], syntax: &Syntax) -> Result<Arc<Template>, Error> {
        check_size(name, bytes.len())?;
        let text = text::decode(bytes).map_err(|error| {
            Error::new(Place::new(name, "", Some(error.line())), Wording::private(&error, error.discreet()))
        })?;
        self.parsed(name, text, None, syntax)
    }

    /// `without_header` is what is left of `text` if it had a `#jinja2:` line.
    pub fn parsed(
        &self,
        name: &str,
        text: &str,
        without_header: Option<&str>,
        syntax: &Syntax,
    ) -> Result<Arc<Template>, Error> {
        let has_header = without_header.is_some();
        if let Some(entry) = lock(&self.0).by_name.get(name)
            && (&*entry.template.text, &entry.syntax, entry.has_header) == (text, syntax, has_header)
        {
            return Ok(entry.template.clone());
        }
        let template = Arc::new(syntax::parse(name, text, without_header.unwrap_or(text), has_header.into(), syntax)?);
        let mut entries = lock(&self.0);
        if entries.bytes > MAX_CACHED_BYTES {
            *entries = Entries::default();
        }
        entries.bytes += text.len();
        entries
            .by_name
            .insert(template.name.clone(), Entry { template: template.clone(), syntax: syntax.clone(), has_header });
        Ok(template)
    }
}
