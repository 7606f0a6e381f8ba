use std::fmt;

use crate::wording::Wording;

const MAX_QUOTED_CHARS: usize = 200;
/// Of a longer chain, only this many links at each end are shown.
const CHAIN_ENDS: usize = 5;

/// Why a source did not render. It quotes the source, never the rendered text, which may hold secrets.
#[derive(Clone, Debug)]
pub struct Error {
    pub message: String,
    pub(crate) discreet: String,
    pub hint: Option<String>,
    pub place: Box<Place>,
    /// How the render got there, innermost first.
    pub chain: Vec<Link>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub file: String,
    pub line: Option<u32>,
    /// That line of the source.
    pub quote: Option<String>,
}

/// An include, an import or a macro call on the way to an error.
#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    /// `included`, `imported`, `extended` or `called`.
    pub how: &'static str,
    pub file: String,
    pub line: u32,
}

impl Place {
    pub(crate) fn new(file: &str, text: &str, line: Option<u32>) -> Box<Self> {
        let quote = line.and_then(|line| text.lines().nth((line as usize).checked_sub(1)?));
        let quote = quote.filter(|quote| !may_be_secret(text, quote)).map(|quote| {
            let visible = quote.trim().chars().map(|c| if c.is_control() { ' ' } else { c });
            visible.take(MAX_QUOTED_CHARS).collect()
        });
        Box::new(Self { file: file.to_owned(), line, quote })
    }
}

/// A source that does not render has no states yet, so any sensitive one in it keeps all its lines from being quoted.
fn may_be_secret(source: &str, line: &str) -> bool {
    let hashes = ["$1$", "$2a$", "$2b$", "$2y$", "$5$", "$6$", "$7$", "$y$", "$gy$"];
    hashes.iter().any(|prefix| line.contains(prefix))
        || ["sensitive:", "no_log:"].iter().any(|flag| source.contains(flag))
}

impl Error {
    pub(crate) fn new(place: Box<Place>, message: impl Into<Wording>) -> Self {
        let Wording { full: message, discreet } = message.into();
        Self { message, discreet, hint: None, place, chain: Vec::new() }
    }

    /// The place and the kind of the fault, with none of the source's text or values. It is for pillar.
    pub fn discreet(&self) -> Self {
        let place = Box::new(Place { quote: None, ..*self.place.clone() });
        Self { message: self.discreet.clone(), hint: None, place, ..self.clone() }
    }

    pub(crate) fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Place { file, line, quote } = &*self.place;
        match line {
            Some(line) => write!(out, "{file}:{line}: {}", self.message)?,
            None => write!(out, "{file}: {}", self.message)?,
        }
        if let (Some(line), Some(quote)) = (line, quote) {
            write!(out, "\n  {line} | {quote}")?;
        }
        let hidden = CHAIN_ENDS..self.chain.len().saturating_sub(CHAIN_ENDS);
        for (index, Link { how, file, line }) in self.chain.iter().enumerate() {
            if !hidden.contains(&index) {
                write!(out, "\n  {how} from {file}:{line}")?;
            } else if index == hidden.start {
                write!(out, "\n  ... {} more", hidden.len())?;
            }
        }
        self.hint.as_ref().map_or(Ok(()), |hint| write!(out, "\n  hint: {hint}"))
    }
}

impl std::error::Error for Error {}

/// "did you mean ...?", if one of `known` is close to `wanted`.
pub(crate) fn did_you_mean<S: AsRef<str>>(wanted: &str, known: impl IntoIterator<Item = S>) -> Option<String> {
    zester_value::text::nearest(wanted, known).map(|name| format!("did you mean '{}'?", name.as_ref()))
}
