//! Letters hold jobs' secrets, so they are encrypted with keys that are never stored. Once two masters have ended, nobody
//! can read what passed between them.

use std::io;

use openssl::derive::Deriver;
use openssl::error::ErrorStack;
use openssl::pkey::{Id, PKey, Private};
use zester_value::Value;
use zester_wire::crypto::SymmetricKey;

use crate::{Error, Result};

/// In bytes, of a [`SymmetricKey`].
const KEY_LENGTH: usize = 56;

pub struct Seals {
    private: PKey<Private>,
    pub public: Vec<u8>,
}

impl Seals {
    pub fn new() -> Result<Self> {
        let private = PKey::generate_x25519().map_err(io::Error::other)?;
        Ok(Self { public: private.raw_public_key().map_err(io::Error::other)?, private })
    }

    fn shared_with(&self, other: &[u8]) -> Result<SymmetricKey> {
        let agree = || -> Result<_, ErrorStack> {
            let (other, mut deriver) =
                (PKey::public_key_from_raw_bytes(other, Id::X25519)?, Deriver::new(&self.private)?);
            deriver.set_peer(&other)?;
            deriver.derive_to_vec()
        };
        let key = openssl::sha::sha512(&agree().map_err(io::Error::other)?);
        Ok(SymmetricKey::from_text(openssl::base64::encode_block(&key[..KEY_LENGTH]).as_bytes())?)
    }

    pub fn seal(&self, recipient: &[u8], letters: Vec<u8>) -> Result<Vec<u8>> {
        Ok(self.shared_with(recipient)?.seal(&Value::bytes(letters), None)?)
    }

    pub fn open(&self, sender: &[u8], sealed: &[u8]) -> Result<Vec<u8>> {
        let letters = self.shared_with(sender)?.open(sealed, None)?;
        letters.as_bytes().map(<[u8]>::to_vec).ok_or_else(|| Error::Refused("it holds no letters".into()))
    }
}
