//! An argument that holds a key, a certificate or their kin, or names a file that does.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use zeroize::Zeroizing;
use zester_state::Mode;
use zester_state::forecast::Foreseen;
use zester_state::prelude::*;

use super::asn1::parse_hex;

/// Large enough for the revocation lists of public authorities.
const LARGEST: u64 = 64 << 20;

/// What a preview foresees in a file whose content only a real run makes.
pub const YET_TO_BE_MADE: &[u8] = b"(yet to be made)\n";

#[derive(Clone)]
pub enum Material {
    /// A path, PEM, base64 or hexadecimal digits.
    Text(String),
    Bytes(Vec<u8>),
}

impl FromArg for Material {
    fn expected() -> String {
        "a path, or text in PEM, base64 or hexadecimal".to_owned()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        let text = value.as_str().map(|text| Self::Text(text.to_owned()));
        text.or_else(|| value.as_bytes().map(|bytes| Self::Bytes(bytes.to_vec())))
    }
}

pub fn holds(bytes: &[u8], mark: &str) -> bool {
    bytes.windows(mark.len()).any(|window| window == mark.as_bytes())
}

pub fn is_pem(bytes: &[u8]) -> bool {
    holds(bytes, "-----BEGIN")
}

pub fn is_file(cx: &Context, path: &Path) -> bool {
    cx.host.stat(path).ok().flatten().is_some_and(|found| found.is_file())
}

/// In a preview, as the earlier states would have left it.
pub fn read_file(cx: &Context, path: &Path) -> Result<Zeroizing<Vec<u8>>> {
    Ok(Zeroizing::new(match cx.forecast().content(path) {
        Some(Foreseen::Bytes(bytes)) => bytes.to_vec(),
        Some(Foreseen::CopyOf(source)) => cx.host.read_up_to(source, LARGEST)?,
        Some(Foreseen::Nothing) => fail!("An earlier state would remove {}", path.display()),
        None => cx.host.read_up_to(path, LARGEST)?,
    }))
}

impl Material {
    /// No encoding of DER starts with a slash, so what does is safe to show.
    pub fn path(&self, cx: &Context) -> Option<&Path> {
        let Self::Text(text) = self else { return None };
        let is_path = !text.contains('\n') && (text.starts_with('/') || is_file(cx, text.as_ref()));
        is_path.then_some(text.as_ref())
    }

    /// The file, if a preview cannot know what it will hold.
    pub fn awaited(&self, cx: &Context) -> Option<&Path> {
        self.path(cx).filter(|path| match cx.forecast().content(path) {
            Some(Foreseen::Bytes(bytes)) => *bytes == YET_TO_BE_MADE,
            Some(_) => false,
            None => cx.mode() == Mode::Test && !is_file(cx, path),
        })
    }

    fn bytes(&self, cx: &Context) -> Result<Zeroizing<Vec<u8>>> {
        let text = match (self, self.path(cx)) {
            (_, Some(path)) => return read_file(cx, path),
            (Self::Bytes(bytes), _) => return Ok(bytes.clone().into()),
            (Self::Text(text), _) if is_pem(text.as_bytes()) => return Ok(text.as_bytes().to_vec().into()),
            (Self::Text(text), _) => Zeroizing::new(text.split_whitespace().collect::<String>()),
        };
        let decoded = parse_hex(&text).or_else(|| BASE64_STANDARD.decode(text.trim_start_matches("b64:")).ok());
        decoded.map(Zeroizing::new).ok_or_else(|| {
            Error::public(
                "Could not load provided source. You need to pass an existing file, (PEM|hex|base64)-encoded string \
                 or raw bytes.",
            )
        })
    }

    /// An error names the file, or else the `argument`.
    pub fn load<T>(&self, cx: &Context, argument: &str, parse: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
        let bytes = self.bytes(cx).map_err(|error| error.context(argument))?;
        parse(&bytes).map_err(|error| match self.path(cx) {
            Some(path) => error.context(path.display()),
            None => error.context(argument),
        })
    }
}

/// It has no NUL, at which OpenSSL would stop.
#[derive(Clone, Default)]
pub struct Phrase(Zeroizing<String>);

impl FromArg for Phrase {
    fn expected() -> String {
        "a string with no NUL character".to_owned()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        String::from_arg(value).filter(|text| !text.contains('\0')).map(|text| Self(text.into()))
    }

    fn absent() -> Option<Self> {
        Some(Self::default())
    }
}

impl Phrase {
    /// Empty if there is none.
    pub fn text(&self) -> &str {
        &self.0
    }

    pub fn given(&self) -> Option<&str> {
        Some(self.text()).filter(|text| !text.is_empty())
    }
}
