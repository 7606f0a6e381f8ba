//! The character encodings that a state can name.

use zester_state::prelude::*;

/// What the bytes 0x80 to 0x9F stand for in Windows-1252, which is otherwise Latin-1.
const WINDOWS_1252: &str = "€\u{81}‚ƒ„…†‡ˆ‰Š‹Œ\u{8d}Ž\u{8f}\u{90}‘’“”•–—˜™š›œ\u{9d}žŸ";

/// A byte that is not text in its encoding becomes the private-use character this far above it, and back again.
const STRAY_BYTES: u32 = 0x10_FF00;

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
        "one of utf-8, utf-8-sig, ascii, latin-1, cp1252, utf-16, utf-16-le, utf-16-be".to_owned()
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
            _ => return None,
        };
        Some(Self { charset, marked })
    }
}

impl Encoding {
    pub fn encode(self, text: &str, unencodable: Unencodable) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(text.len());
        for letter in self.marked.then_some('\u{feff}').into_iter().chain(text.chars()) {
            match (self.charset.push(letter, &mut bytes), unencodable) {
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

fn stray(byte: &u8) -> char {
    char::from_u32(STRAY_BYTES + u32::from(*byte)).unwrap_or(char::REPLACEMENT_CHARACTER)
}

pub(super) fn stray_byte(letter: char) -> Option<u8> {
    u32::from(letter).checked_sub(STRAY_BYTES)?.try_into().ok()
}

impl Charset {
    fn push(self, letter: char, bytes: &mut Vec<u8>) -> Option<()> {
        match (self, stray_byte(letter)) {
            (Self::Utf16 { big_endian }, _) => {
                for unit in letter.encode_utf16(&mut [0; 2]) {
                    bytes.extend(if big_endian { unit.to_be_bytes() } else { unit.to_le_bytes() });
                }
            }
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

    /// Loses nothing: encoding the text gives the same bytes. `None` for broken UTF-16.
    pub(super) fn decode(self, bytes: &[u8]) -> Option<String> {
        let windows = |byte: &u8| byte.checked_sub(0x80).and_then(|index| WINDOWS_1252.chars().nth(index.into()));
        Some(match self {
            Self::Utf8 => decode_utf8(bytes),
            Self::Ascii => {
                bytes.iter().map(|byte| if byte.is_ascii() { char::from(*byte) } else { stray(byte) }).collect()
            }
            Self::Latin1 => bytes.iter().copied().map(char::from).collect(),
            Self::Windows1252 => bytes.iter().map(|byte| windows(byte).unwrap_or(char::from(*byte))).collect(),
            Self::Utf16 { big_endian } => {
                let (pairs, []) = bytes.as_chunks() else { return None };
                let unit = if big_endian { u16::from_be_bytes } else { u16::from_le_bytes };
                char::decode_utf16(pairs.iter().copied().map(unit)).collect::<std::result::Result<_, _>>().ok()?
            }
        })
    }
}

fn decode_utf8(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for letter in chunk.valid().chars() {
            match stray_byte(letter) {
                Some(_) => text.extend(letter.to_string().as_bytes().iter().map(stray)),
                None => text.push(letter),
            }
        }
        text.extend(chunk.invalid().iter().map(stray));
    }
    text
}
