//! Bytes from a file as text, and help for messages about text.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the file is UTF-16: save it as UTF-8")]
    Utf16,
    #[error("the byte 0x{byte:02x} on line {line} is not UTF-8: save the file as UTF-8")]
    NotUtf8 { byte: u8, line: u32 },
}

impl Error {
    /// The message without the byte, for a file that holds secrets.
    pub fn discreet(&self) -> String {
        match self {
            Self::Utf16 => self.to_string(),
            Self::NotUtf8 { line, .. } => format!("line {line} is not UTF-8: save the file as UTF-8"),
        }
    }

    pub fn line(&self) -> u32 {
        match self {
            Self::Utf16 => 1,
            Self::NotUtf8 { line, .. } => *line,
        }
    }
}

/// UTF-8 text without its byte order mark. Line endings stay as they are.
pub fn decode(bytes: &[u8]) -> Result<&str, Error> {
    if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") {
        return Err(Error::Utf16);
    }
    let bytes = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes);
    str::from_utf8(bytes).map_err(|error| {
        let offset = error.valid_up_to();
        Error::NotUtf8 { byte: bytes.get(offset).copied().unwrap_or(0), line: line_at(bytes, offset) }
    })
}

/// The line, counted from 1, that holds the byte at `offset`.
pub fn line_at(bytes: &[u8], offset: usize) -> u32 {
    u32::try_from(bytes.iter().take(offset).filter(|byte| **byte == b'\n').count() + 1).unwrap_or(u32::MAX)
}

/// The candidate that `wanted` is most likely a misspelling of. A difference of case costs nothing.
pub fn nearest<T: AsRef<str>>(wanted: &str, candidates: impl IntoIterator<Item = T>) -> Option<T> {
    const MAX_LENGTH: usize = 300;
    if wanted.len() > MAX_LENGTH {
        return None;
    }
    let (limit, lower) = ((wanted.len() / 3).clamp(1, 3), wanted.to_lowercase());
    candidates
        .into_iter()
        .filter(|name| name.as_ref() != wanted && name.as_ref().len().abs_diff(wanted.len()) <= limit)
        .map(|name| (strsim::osa_distance(&lower, &name.as_ref().to_lowercase()), name))
        .filter(|(distance, _)| *distance <= limit && *distance < wanted.len())
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, name)| name)
}

/// Whether one letter added, dropped, changed or swapped with the next makes one name of the other.
pub fn is_one_slip_apart(one: &str, other: &str) -> bool {
    let shares_an_end =
        one.bytes().next() == other.bytes().next() || one.bytes().next_back() == other.bytes().next_back();
    one.len().abs_diff(other.len()) <= 1 && shares_an_end && strsim::osa_distance(one, other) == 1
}
