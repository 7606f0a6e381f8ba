use std::borrow::Cow;

use zester_state::prelude::*;

use super::encoding::{Charset, Encoding, Unencodable};
use super::strays::Strays;

/// How a file's text is stored, apart from what it says.
#[derive(Clone, Copy, Debug, Default)]
pub struct Layout {
    encoding: Encoding,
    crlf: bool,
    strays: Strays,
}

impl Layout {
    /// The text has no byte order mark, and has `\n` for `\r\n` if all its lines end so. `None` for a binary file.
    pub fn decode(bytes: Vec<u8>, encoding: Option<Encoding>) -> Option<(String, Self)> {
        let Encoding { charset, marked } = encoding.unwrap_or_default();
        let may_be_utf16 = encoding.is_none() || matches!(charset, Charset::Utf16 { .. });
        let may_be_utf32 = encoding.is_none() || matches!(charset, Charset::Utf32 { .. });
        let charset = match bytes[..] {
            [0xff, 0xfe, 0, 0, ..] if may_be_utf32 => Charset::Utf32 { big_endian: false },
            [0, 0, 0xfe, 0xff, ..] if may_be_utf32 => Charset::Utf32 { big_endian: true },
            [0xff, 0xfe, ..] if may_be_utf16 => Charset::Utf16 { big_endian: false },
            [0xfe, 0xff, ..] if may_be_utf16 => Charset::Utf16 { big_endian: true },
            _ => charset,
        };
        let (mut text, strays) = charset.decode(bytes).filter(|(text, _)| !super::diff::is_binary(text.as_bytes()))?;
        let has_mark = text.starts_with('\u{feff}');
        let encoding = Encoding { charset, marked: has_mark || (marked && text.is_empty()) };
        if has_mark {
            text.remove(0);
        }
        let crlf = text.contains("\r\n")
            && !text.contains("\r\r\n")
            && text.matches("\r\n").count() == text.matches('\n').count();
        Some((if crlf { text.replace("\r\n", "\n") } else { text }, Self { encoding, crlf, strays }))
    }

    /// New text as it would be read back.
    pub fn as_read(self, text: &str) -> Cow<'_, str> {
        if self.crlf && text.contains("\r\n") { text.replace("\r\n", "\n").into() } else { text.into() }
    }

    /// The text with its own line endings, and the layout that stores it unchanged.
    pub fn with_line_endings(self, text: &str) -> (Cow<'_, str>, Self) {
        let text = if self.crlf { self.as_read(text).replace('\n', "\r\n").into() } else { text.into() };
        (text, Self { crlf: false, ..self })
    }

    /// The text as a person may be shown it.
    pub fn shown(self, text: &str) -> Cow<'_, str> {
        if self.strays.is_empty() {
            text.into()
        } else {
            text.replace(|it| self.strays.byte_for(it).is_some(), "\u{fffd}").into()
        }
    }

    pub fn encode(self, text: &str) -> Result<Vec<u8>> {
        match self.with_line_endings(text).0 {
            Cow::Owned(text) if self.encoding == Encoding::default() && self.strays.is_empty() => Ok(text.into_bytes()),
            text => self.encoding.encode_with(&text, self.strays, Unencodable::Strict),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_file_comes_back_byte_for_byte() {
        let pieces: [&[u8]; 9] = [
            b"a",
            b"\n",
            b"\r\n",
            b"\r",
            b"\xe9",
            "é".as_bytes(),
            "\u{feff}".as_bytes(),
            "\u{10ffe9}".as_bytes(),
            b"\xf4",
        ];
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..5000 {
            let bytes: Vec<u8> = (0..random.usize(..8)).flat_map(|_| pieces[random.usize(..9)]).copied().collect();
            for encoding in [None, Encoding::from_arg(&"cp1252".into()), Encoding::from_arg(&"ascii".into())] {
                let (text, layout) = Layout::decode(bytes.clone(), encoding).unwrap();
                assert_eq!(layout.encode(&text).unwrap(), bytes);
            }
        }
    }
}
