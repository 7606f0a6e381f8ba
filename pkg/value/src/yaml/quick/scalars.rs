//! The scalars that the quick reader knows. `None` leaves a scalar to libyaml.

use std::borrow::Cow;

use super::Style;

/// libyaml allows a key 1,024 characters.
const MAX_KEY: usize = 1000;

pub struct Scalar<'text> {
    pub text: Cow<'text, str>,
    pub style: Style,
}

#[inline]
pub fn skip_spaces(text: &str) -> &str {
    text.get(text.bytes().take_while(|byte| *byte == b' ').count()..).unwrap_or_default()
}

/// Whether the rest of a line holds at most a comment.
#[inline]
pub fn is_blank(rest: &str) -> bool {
    let text = skip_spaces(rest);
    text.is_empty() || (text.starts_with('#') && text.len() < rest.len())
}

/// What follows the colon, if the scalar that `text` starts with, and that left `rest`, is a key.
#[inline]
pub fn after_key<'text>(text: &str, rest: &'text str) -> Option<&'text str> {
    let value = skip_spaces(rest).strip_prefix(':')?;
    ((value.is_empty() || value.starts_with(' ')) && text.len() - value.len() < MAX_KEY).then_some(value)
}

/// The scalar at the start of part of a line, and what follows it.
#[inline]
pub fn read(text: &str, in_flow: bool) -> Option<(Scalar<'_>, &str)> {
    match text.as_bytes() {
        [b'\'', ..] => single_quoted(text.get(1..)?),
        [b'"', ..] => {
            let (inside, rest) = text.get(1..)?.split_once('"').filter(|(inside, _)| !inside.contains('\\'))?;
            Some((Scalar { text: inside.into(), style: Style::DoubleQuoted }, rest))
        }
        [] | [b'-'] | [b'-', b' ' | b',' | b'[' | b']' | b'{' | b'}', ..] => None,
        [b'?' | b':' | b',' | b'[' | b']' | b'{' | b'}' | b'#' | b'&' | b'*' | b'!' | b'|' | b'>', ..] => None,
        [b'%' | b'@' | b'`', ..] => None,
        _ => plain(text, in_flow),
    }
}

#[inline]
fn plain(text: &str, in_flow: bool) -> Option<(Scalar<'_>, &str)> {
    let (bytes, mut end) = (text.as_bytes(), 0);
    for (at, byte) in bytes.iter().enumerate() {
        match byte {
            b' ' => continue,
            b'#' if end < at => break,
            b':' if bytes.get(at + 1).is_none_or(|next| *next == b' ') => break,
            b',' | b']' | b'}' if in_flow => break,
            b'[' | b'{' | b'?' if in_flow => return None,
            b':' if in_flow && matches!(bytes.get(at + 1), Some(b',' | b']' | b'}')) => return None,
            _ => end = at + 1,
        }
    }
    let (text, rest) = text.split_at_checked(end)?;
    Some((Scalar { text: text.into(), style: Style::Plain }, rest))
}

/// `text` starts after the opening quote.
fn single_quoted(text: &str) -> Option<(Scalar<'_>, &str)> {
    let first = text.find('\'')?;
    let mut end = first;
    while let Some(rest) = text.get(end..)?.strip_prefix("''") {
        end += 2 + rest.find('\'')?;
    }
    let inside = text.get(..end)?;
    let inside = if end == first { inside.into() } else { inside.replace("''", "'").into() };
    Some((Scalar { text: inside, style: Style::SingleQuoted }, text.get(end + 1..)?))
}

/// The `|` block at the start of `unread`, what follows it, and how many lines it has. `outer` is the indentation of
/// the collection that holds it.
pub fn literal(unread: &str, outer: usize, keeps_newline: bool) -> Option<(Scalar<'static>, &str, u32)> {
    let indent = unread.len() - skip_spaces(unread).len();
    if indent <= outer || skip_spaces(unread).bytes().next()? == b'\n' {
        return None;
    }
    let (mut text, mut length, mut lines) = (String::new(), 0, 0);
    for line in unread.split_inclusive('\n') {
        match skip_spaces(line) {
            content if line.len() - content.len() >= indent => text.push_str(line.get(indent..)?),
            "\n" => text.push('\n'),
            _ => break,
        }
        (length, lines) = (length + line.len(), lines + 1);
    }
    let content = text.trim_end_matches('\n').len();
    text.truncate(content + usize::from(keeps_newline));
    Some((Scalar { text: text.into(), style: Style::Literal }, unread.get(length..)?, lines))
}
