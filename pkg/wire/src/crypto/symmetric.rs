//! Salt's envelope: AES-192-CBC, then HMAC-SHA256.

use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use openssl::sha::Sha256;
use openssl::symm::{self, Cipher};
use zeroize::Zeroizing;
use zester_value::{Value, msgpack};

use super::{hex, random, same_secret};
use crate::{Error, Result};

const AES_KEY: usize = 24;
const KEY: usize = AES_KEY + 32;
const PREFIX: &[u8] = b"pickle::";

/// Ties a reply to its request.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Nonce(String);

impl Nonce {
    pub fn random() -> Result<Self> {
        Ok(Self(hex(&random::<16>()?)))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Nonce {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let is_valid = text.len() == 32 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        if is_valid { Ok(Self(text.into())) } else { Err(Error::Field("nonce")) }
    }
}

#[derive(Clone, PartialEq, Eq)]
pub struct SymmetricKey(Zeroizing<[u8; KEY]>);

impl SymmetricKey {
    pub fn random() -> Result<Self> {
        Ok(Self(random()?.into()))
    }

    pub fn from_text(text: &[u8]) -> Result<Self> {
        let bytes = STANDARD.decode(text.trim_ascii()).ok().and_then(|bytes| <[u8; KEY]>::try_from(bytes).ok());
        bytes.map(|bytes| Self(bytes.into())).ok_or_else(|| Error::Protocol("a symmetric key is malformed".into()))
    }

    /// The form that travels, is hashed and is stored.
    pub fn to_text(&self) -> Zeroizing<String> {
        STANDARD.encode(*self.0).into()
    }

    /// A key of its own for each `purpose`, which tells nothing about this one.
    pub fn derive(&self, purpose: &[u8]) -> Self {
        let halves = [self.authenticate(&[&[1], purpose].concat()), self.authenticate(&[&[2], purpose].concat())];
        let mut key = Zeroizing::new([0; KEY]);
        key.copy_from_slice(&halves.concat()[..KEY]);
        Self(key)
    }

    /// What the master seals to vouch for a publish key.
    pub(crate) fn digest(&self) -> String {
        let mut hash = Sha256::new();
        hash.update(self.to_text().as_bytes());
        hex(&hash.finish())
    }

    /// HMAC-SHA256. Setting up OpenSSL's own takes many times as long as hashing a message.
    fn authenticate(&self, data: &[u8]) -> [u8; 32] {
        let keyed = |pad: u8, data: &[u8]| {
            let mut block = Zeroizing::new([pad; 64]);
            block.iter_mut().zip(&self.0[AES_KEY..]).for_each(|(byte, key)| *byte ^= key);
            let mut hash = Sha256::new();
            hash.update(&*block);
            hash.update(data);
            hash.finish()
        };
        keyed(0x5c, &keyed(0x36, data))
    }

    pub fn seal(&self, value: &Value, nonce: Option<&Nonce>) -> Result<Vec<u8>> {
        let plain = [PREFIX, nonce.map_or("", Nonce::as_str).as_bytes(), &msgpack::pack(value)].concat();
        let iv = random::<16>()?;
        let mut sealed = iv.to_vec();
        sealed.extend(symm::encrypt(Cipher::aes_192_cbc(), &self.0[..AES_KEY], Some(&iv), &plain)?);
        sealed.extend(self.authenticate(&sealed));
        Ok(sealed)
    }

    pub fn open(&self, sealed: &[u8], nonce: Option<&Nonce>) -> Result<Value> {
        let (body, code) = sealed.split_last_chunk::<32>().ok_or(Error::WrongKey)?;
        if !same_secret(&self.authenticate(body), code) {
            return Err(Error::WrongKey);
        }
        let (iv, encrypted) = body.split_first_chunk::<16>().ok_or(Error::WrongKey)?;
        let plain = symm::decrypt(Cipher::aes_192_cbc(), &self.0[..AES_KEY], Some(iv), encrypted)?;
        let content = plain.strip_prefix(PREFIX).ok_or(Error::WrongKey)?;
        let packed = content.strip_prefix(nonce.map_or("", Nonce::as_str).as_bytes());
        Ok(msgpack::unpack(packed.ok_or(Error::Forged("the reply's nonce"))?)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hmac_is_openssls() {
        let key = SymmetricKey::random().unwrap();
        let theirs = openssl::pkey::PKey::hmac(&key.0[AES_KEY..]).unwrap();
        for data in [0, 1, 64, 1000].map(|length| vec![7; length]) {
            let mut signer = openssl::sign::Signer::new(openssl::hash::MessageDigest::sha256(), &theirs).unwrap();
            assert_eq!(key.authenticate(&data)[..], signer.sign_oneshot_to_vec(&data).unwrap());
        }
    }

    #[test]
    fn an_envelope_opens_only_whole_with_its_key_and_nonce() {
        let (key, nonce) = (SymmetricKey::random().unwrap(), Nonce::random().unwrap());
        let sealed = key.seal(&"secret".into(), Some(&nonce)).unwrap();
        assert_eq!(key.open(&sealed, Some(&nonce)).unwrap(), "secret");
        assert!(matches!(key.open(&sealed, Some(&Nonce::random().unwrap())), Err(Error::Forged(_))));
        assert!(matches!(SymmetricKey::random().unwrap().open(&sealed, Some(&nonce)), Err(Error::WrongKey)));
        for at in 0..sealed.len() {
            let mut changed = sealed.clone();
            changed[at] ^= 1;
            assert!(key.open(&changed, Some(&nonce)).is_err() && key.open(&sealed[..at], Some(&nonce)).is_err());
        }
    }
}
