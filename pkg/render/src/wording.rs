//! An error's message in two forms: in full, and with nothing from the template's text or its values, for pillar.

#[derive(Clone, Debug)]
pub(crate) struct Wording {
    pub full: String,
    pub discreet: String,
}

/// What cannot come from a template: our own words, such as a type's name, and counts.
pub(crate) trait Harmless: ToString {}

impl Harmless for &'static str {}
impl Harmless for usize {}
impl Harmless for u32 {}
impl Harmless for u64 {}

/// As `format!`. The discreet form keeps the arguments of `{}`, which must be [`Harmless`], and drops each `{name}`.
macro_rules! words {
    ($format:literal $(, $harmless:expr)* $(,)?) => {
        $crate::wording::Wording::outlined(format!($format $(, $harmless)*), $format, &[$(&$harmless),*])
    };
}
pub(crate) use words;

impl Wording {
    pub fn outlined(full: String, format: &'static str, harmless: &[&dyn Harmless]) -> Self {
        let (mut pieces, mut harmless) = (format.split('{'), harmless.iter());
        let mut discreet = pieces.next().unwrap_or_default().to_owned();
        for (name, after) in pieces.filter_map(|piece| piece.split_once('}')) {
            let kept = name.is_empty().then(|| harmless.next()).flatten();
            discreet += &kept.map_or_else(|| "...".to_owned(), |kept| kept.to_string());
            discreet += after;
        }
        Self { full, discreet }
    }

    /// A message that names only code, such as a filter, a renderer or a file.
    pub fn public(message: impl Into<String>) -> Self {
        let full = message.into();
        Self { discreet: full.clone(), full }
    }

    /// A message from elsewhere, which may quote anything.
    pub fn private(message: impl ToString, discreet: impl Into<String>) -> Self {
        Self { full: message.to_string(), discreet: discreet.into() }
    }

    /// Puts both forms inside the same public words.
    pub fn framed(&self, frame: impl Fn(&str) -> String) -> Self {
        Self { full: frame(&self.full), discreet: frame(&self.discreet) }
    }
}

impl From<&'static str> for Wording {
    fn from(message: &'static str) -> Self {
        Self::public(message)
    }
}
