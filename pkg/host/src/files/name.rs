use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use serde::{Deserialize, Serialize};

/// A path or an extended attribute in the journal: a string if it is UTF-8, and a list of bytes if not.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "Encoded", into = "Encoded")]
pub(crate) struct Name(pub OsString);

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Encoded {
    Text(String),
    Bytes(Vec<u8>),
}

impl Name {
    pub(super) fn new(name: impl AsRef<OsStr>) -> Self {
        Self(name.as_ref().to_owned())
    }

    pub(crate) fn from_bytes(bytes: &[u8]) -> Self {
        Self::new(OsStr::from_bytes(bytes))
    }

    pub(super) fn path(&self) -> &Path {
        Path::new(&self.0)
    }

    pub(super) fn bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }
}

impl From<Encoded> for Name {
    fn from(encoded: Encoded) -> Self {
        match encoded {
            Encoded::Text(text) => Self(text.into()),
            Encoded::Bytes(bytes) => Self(OsString::from_vec(bytes)),
        }
    }
}

impl From<Name> for Encoded {
    fn from(name: Name) -> Self {
        name.0.into_string().map_or_else(|bytes| Self::Bytes(bytes.into_vec()), Self::Text)
    }
}
