//! The character encodings that a state can name.

use zester_state::prelude::*;

use super::strays::Strays;

/// What the bytes 0x80 to 0x9F stand for in Windows-1252, which is otherwise Latin-1.
const WINDOWS_1252: &str = "€\u{81}‚ƒ„…†‡ˆ‰Š‹Œ\u{8d}Ž\u{8f}\u{90}‘’“”•–—˜™š›œ\u{9d}žŸ";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Encoding {
    pub(super) charset: Charset,
    /// Whether a new file starts with a byte order mark.
    pub(super) marked: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Charset {
    #[default]
    Utf8,
    Ascii,
    Latin1,
    Windows1252,
    Utf16 {
        big_endian: bool,
    },
    Utf32 {
        big_endian: bool,
    },
}

choices!(
    /// What to do with a character that the encoding lacks.
    pub enum Unencodable {
        Strict = "strict",
        Ignore = "ignore",
        Replace = "replace",
        XmlReference = "xmlcharrefreplace",
    }
);

impl FromArg for Encoding {
    fn expected() -> String {
        "one of utf-8, utf-8-sig, ascii, latin-1, cp1252, utf-16 and utf-32, the last two also with -le or -be"
            .to_owned()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        let (charset, marked) = match value.as_str()?.to_lowercase().replace(['-', '_'], "").as_str() {
            "utf8" => (Charset::Utf8, false),
            "utf8sig" => (Charset::Utf8, true),
            "ascii" | "usascii" => (Charset::Ascii, false),
            "latin1" | "latin" | "iso88591" => (Charset::Latin1, false),
            "cp1252" | "windows1252" => (Charset::Windows1252, false),
            "utf16" => (Charset::Utf16 { big_endian: false }, true),
            "utf16le" => (Charset::Utf16 { big_endian: false }, false),
            "utf16be" => (Charset::Utf16 { big_endian: true }, false),
            "utf32" => (Charset::Utf32 { big_endian: false }, true),
            "utf32le" => (Charset::Utf32 { big_endian: false }, false),
            "utf32be" => (Charset::Utf32 { big_endian: true }, false),
            _ => return None,
        };
        Some(Self { charset, marked })
    }
}

impl Encoding {
    pub fn encode(self, text: &str, unencodable: Unencodable) -> Result<Vec<u8>> {
        self.encode_with(text, Strays::default(), unencodable)
    }

    pub(super) fn encode_with(self, text: &str, strays: Strays, unencodable: Unencodable) -> Result<Vec<u8>> {
        let mark = if self.marked { "\u{feff}" } else { "" };
        if self.charset == Charset::Utf8 && strays.is_empty() {
            return Ok([mark, text].concat().into_bytes());
        }
        let mut bytes = Vec::with_capacity(text.len());
        for letter in mark.chars().chain(text.chars()) {
            match (self.charset.push(letter, strays, &mut bytes), unencodable) {
                (Some(()), _) | (None, Unencodable::Ignore) => {}
                (None, Unencodable::Replace) => bytes.push(b'?'),
                (None, Unencodable::XmlReference) => bytes.extend(format!("&#{};", u32::from(letter)).bytes()),
                (None, Unencodable::Strict) => {
                    fail!("the encoding has no character U+{:04X}", u32::from(letter))
                }
            }
        }
        Ok(bytes)
    }
}

impl Charset {
    fn push(self, letter: char, strays: Strays, bytes: &mut Vec<u8>) -> Option<()> {
        match (self, strays.byte_for(letter)) {
            (Self::Utf16 { big_endian }, _) => {
                for unit in letter.encode_utf16(&mut [0; 2]) {
                    bytes.extend(if big_endian { unit.to_be_bytes() } else { unit.to_le_bytes() });
                }
            }
            (Self::Utf32 { big_endian: true }, _) => bytes.extend(u32::from(letter).to_be_bytes()),
            (Self::Utf32 { big_endian: false }, _) => bytes.extend(u32::from(letter).to_le_bytes()),
            (_, Some(byte)) => bytes.push(byte),
            (Self::Utf8, _) => bytes.extend(letter.encode_utf8(&mut [0; 4]).bytes()),
            (Self::Ascii, _) => bytes.push(u8::try_from(letter).ok().filter(u8::is_ascii)?),
            (Self::Latin1, _) => bytes.push(letter.try_into().ok()?),
            (Self::Windows1252, _) => {
                let special = WINDOWS_1252.chars().zip(0x80..=0x9f).find(|(it, _)| *it == letter);
                bytes.push(special.map(|(_, byte)| byte).or_else(|| letter.try_into().ok())?);
            }
        }
        Some(())
    }

    /// Loses nothing: encoding the text gives the same bytes. `None` for broken UTF-16 or UTF-32.
    pub(super) fn decode(self, bytes: Vec<u8>) -> Option<(String, Strays)> {
        let mut strays = Strays::default();
        let windows = |byte: &u8| byte.checked_sub(0x80).and_then(|index| WINDOWS_1252.chars().nth(index.into()));
        let text = match self {
            Self::Utf8 => match String::from_utf8(bytes) {
                Ok(text) => text,
                Err(error) => return decode_with_strays(error.as_bytes()),
            },
            Self::Ascii => {
                strays = Strays::avoiding([].into_iter())?;
                bytes
                    .iter()
                    .map(|byte| if byte.is_ascii() { char::from(*byte) } else { strays.stand_in(*byte) })
                    .collect()
            }
            Self::Latin1 => bytes.iter().copied().map(char::from).collect(),
            Self::Windows1252 => bytes.iter().map(|byte| windows(byte).unwrap_or(char::from(*byte))).collect(),
            Self::Utf16 { big_endian } => {
                let (pairs, []) = bytes.as_chunks() else { return None };
                let unit = if big_endian { u16::from_be_bytes } else { u16::from_le_bytes };
                char::decode_utf16(pairs.iter().copied().map(unit)).collect::<std::result::Result<_, _>>().ok()?
            }
            Self::Utf32 { big_endian } => {
                let (words, []) = bytes.as_chunks() else { return None };
                let unit = if big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
                words.iter().copied().map(unit).map(char::from_u32).collect::<Option<_>>()?
            }
        };
        Some((text, strays))
    }
}

fn decode_with_strays(bytes: &[u8]) -> Option<(String, Strays)> {
    let mut strays = Strays::avoiding(bytes.utf8_chunks().flat_map(|chunk| chunk.valid().chars()))?;
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|byte| strays.stand_in(*byte)));
    }
    Some((text, strays))
}
