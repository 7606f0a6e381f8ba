//! One line of an `authorized_keys` file.

use std::fmt;

use zester_state::prelude::*;

const TYPE_PREFIXES: [&str; 5] = ["ssh-", "ecdsa-", "sk-", "rsa-sha2-", "webauthn-"];
const INVALID: &str = "Invalid public ssh key, most likely has spaces or invalid syntax";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Key {
    /// Separated by commas.
    pub options: String,
    pub kind: String,
    /// The key itself, in base64. It is what tells two keys apart.
    pub blob: String,
    pub comment: String,
}

fn is_kind(word: &str) -> bool {
    TYPE_PREFIXES.iter().any(|prefix| word.starts_with(prefix))
        && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-@.".contains(&byte))
}

/// The first word, in which quotes protect spaces, and the rest.
pub fn split_word(text: &str) -> (&str, &str) {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let ends_word = |letter: char| {
        is_quoted ^= letter == '"' && !is_escaped;
        is_escaped = letter == '\\';
        letter.is_whitespace() && !is_quoted
    };
    text.split_once(ends_word).map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}

impl Key {
    /// `None` for a comment, and for anything else that has no key type followed by a key.
    pub fn parse(line: &str) -> Option<Self> {
        let line = line.trim_start_matches('\u{feff}').trim();
        let mut rest = line;
        while !rest.is_empty() && !line.starts_with('#') {
            let (word, after) = split_word(rest);
            if is_kind(word) && !after.is_empty() {
                let (blob, comment) = split_word(after);
                let options = line.strip_suffix(rest)?.trim_end().to_owned();
                return Some(Self { options, kind: word.into(), blob: blob.into(), comment: comment.into() });
            }
            rest = after;
        }
        None
    }

    /// Spells out a short type such as `rsa`, and refuses what would not be one valid line.
    pub fn checked(self) -> Result<Self> {
        let kind = match self.kind.as_str() {
            "r" | "rsa" => "ssh-rsa",
            "d" | "dsa" | "dss" => "ssh-dss",
            "e" | "ecdsa" => "ecdsa-sha2-nistp256",
            "ed25519" => "ssh-ed25519",
            kind if is_kind(kind) => kind,
            kind => fail!("Incorrect encryption key type '{kind}'."),
        };
        let key = Self { kind: kind.to_owned(), comment: self.comment.trim().to_owned(), ..self };
        let line = key.to_string();
        let reads_back = !line.contains(['\n', '\r', '\0']) && Self::parse(&line).as_ref() == Some(&key);
        if key.has_valid_blob() && reads_back { Ok(key) } else { Err(Error::public(INVALID)) }
    }

    pub fn has_valid_blob(&self) -> bool {
        let digits = self.blob.trim_end_matches('=');
        let is_digit = |byte: u8| byte.is_ascii_alphanumeric() || b"+/".contains(&byte);
        let padding = self.blob.len() - digits.len();
        !digits.is_empty() && digits.bytes().all(is_digit) && self.blob.len().is_multiple_of(4) && padding <= 2
    }
}

/// As Salt writes it, with a space even before an empty comment.
impl fmt::Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let gap = if self.options.is_empty() { "" } else { " " };
        write!(out, "{}{gap}{} {} {}", self.options, self.kind, self.blob, self.comment)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_type_inside_quoted_options_is_not_the_key() {
        let key = Key::parse(r#"command="echo \" ssh-rsa AAAA x",no-pty ssh-ed25519 BBBB two words"#).unwrap();
        assert_eq!(key.options, r#"command="echo \" ssh-rsa AAAA x",no-pty"#);
        assert_eq!((&*key.kind, &*key.blob, &*key.comment), ("ssh-ed25519", "BBBB", "two words"));
        assert_eq!(Key::parse("# ssh-rsa AAAA"), None);
    }
}
