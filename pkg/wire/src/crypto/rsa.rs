use std::ops::RangeInclusive;
use std::str::FromStr;

use openssl::encrypt::{Decrypter, Encrypter};
use openssl::error::ErrorStack;
use openssl::hash::MessageDigest;
use openssl::pkey::{PKey, Private, Public};
use openssl::rsa::{Padding, Rsa};
use openssl::sign::{Signer, Verifier};
use zeroize::Zeroizing;

use crate::{Error, Fields, Result};

/// OpenSSL's `RSA_X931_PADDING`. Only the older interface takes it without a digest.
const X931: i32 = 5;
/// A stranger chooses the key it signs in with, so the cost of using it is bounded.
const BITS: RangeInclusive<i32> = 2048..=8192;
const MAX_EXPONENT_BITS: i32 = 64;

macro_rules! algorithm {
    ($name:ident, $what:literal, $prefix:literal) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub enum $name {
            #[default]
            Sha1,
            Sha224,
        }

        impl $name {
            pub fn name(self) -> &'static str {
                match self {
                    Self::Sha1 => concat!($prefix, "-SHA1"),
                    Self::Sha224 => concat!($prefix, "-SHA224"),
                }
            }

            fn digest(self) -> MessageDigest {
                match self {
                    Self::Sha1 => MessageDigest::sha1(),
                    Self::Sha224 => MessageDigest::sha224(),
                }
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self> {
                let known = [Self::Sha1, Self::Sha224].into_iter().find(|known| known.name() == text);
                known.ok_or_else(|| Error::Name { what: $what, text: text.chars().take(80).collect() })
            }
        }
    };
}

algorithm!(Encryption, "encryption algorithm", "OAEP");
algorithm!(Signing, "signing algorithm", "PKCS1v15");

impl Signing {
    /// The default policy of RHEL 9 and later refuses SHA-1 as soon as a signature is begun.
    fn unusable(self, cause: ErrorStack) -> Error {
        let reason = cause.errors().first().and_then(|error| error.reason()).unwrap_or("no reason given");
        if self == Self::Sha1 { Error::Sha1Banned(reason.into()) } else { cause.into() }
    }
}

/// The minion chooses these in each request.
#[derive(Clone, Copy, Debug, Default)]
pub struct Algorithms {
    pub encryption: Encryption,
    pub signing: Signing,
}

impl Algorithms {
    pub(crate) fn from_fields(fields: &Fields) -> Result<Self> {
        Ok(Self { encryption: fields.parse_or_default("enc_algo")?, signing: fields.parse_or_default("sig_algo")? })
    }
}

#[derive(Clone)]
pub struct PublicKey {
    key: PKey<Public>,
    rsa: Rsa<Public>,
}

impl PublicKey {
    fn new(rsa: Rsa<Public>) -> Result<Self> {
        if !BITS.contains(&rsa.n().num_bits()) || !(2..=MAX_EXPONENT_BITS).contains(&rsa.e().num_bits()) {
            return Err(Error::Protocol("the key is not an RSA key of 2048 to 8192 bits with a usual exponent".into()));
        }
        Ok(Self { key: PKey::from_rsa(rsa.clone())?, rsa })
    }

    pub fn from_pem(pem: &str) -> Result<Self> {
        // Given the header of an encrypted PEM file, OpenSSL would ask the terminal for a passphrase.
        let mut lines = pem.lines().map(str::trim).filter(|line| !line.is_empty());
        let is_pkcs1 = lines.next().is_some_and(|line| line.contains("BEGIN RSA PUBLIC KEY"));
        let body: String = lines.take_while(|line| !line.starts_with("-----")).collect();
        let parse = if is_pkcs1 { Rsa::public_key_from_der_pkcs1 } else { Rsa::public_key_from_der };
        let rsa = openssl::base64::decode_block(&body).and_then(|der| parse(&der));
        Self::new(rsa.map_err(|_| Error::Protocol("the key is not an RSA public key in PEM form".into()))?)
    }

    /// With a final newline, as in a key file.
    pub fn to_pem(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.rsa.public_key_to_pem()?).into_owned())
    }

    pub fn encrypt(&self, data: &[u8], algorithm: Encryption) -> Result<Vec<u8>> {
        let mut encrypter = Encrypter::new(&self.key)?;
        encrypter.set_rsa_padding(Padding::PKCS1_OAEP)?;
        encrypter.set_rsa_oaep_md(algorithm.digest())?;
        encrypter.set_rsa_mgf1_md(algorithm.digest())?;
        let mut encrypted = vec![0; self.key.size()];
        let length = encrypter.encrypt(data, &mut encrypted)?;
        encrypted.truncate(length);
        Ok(encrypted)
    }

    /// An error means that no signature of this kind can be checked here.
    pub fn verifies(&self, data: &[u8], signature: &[u8], algorithm: Signing) -> Result<bool> {
        let mut verifier = Verifier::new(algorithm.digest(), &self.key).map_err(|cause| algorithm.unusable(cause))?;
        Ok(verifier.verify_oneshot(signature, data).unwrap_or(false))
    }

    /// Whether `signature` is [`PrivateKey::vouch_for`] of `pem`.
    pub fn has_vouched_for(&self, pem: &str, signature: &str, algorithm: Signing) -> Result<bool> {
        let signature = openssl::base64::decode_block(&signature.split_whitespace().collect::<String>());
        self.verifies(pem.as_bytes(), &signature.unwrap_or_default(), algorithm)
    }

    /// Whether `seal` is [`PrivateKey::seal`] of `data`.
    pub fn has_sealed(&self, data: &[u8], seal: &[u8]) -> bool {
        let mut opened = vec![0; self.key.size()];
        seal.len() == opened.len()
            && (self.rsa.public_decrypt(seal, &mut opened, Padding::from_raw(X931)))
                .is_ok_and(|length| opened.get(..length) == Some(data))
    }
}

impl PartialEq for PublicKey {
    fn eq(&self, other: &Self) -> bool {
        self.rsa.n() == other.rsa.n() && self.rsa.e() == other.rsa.e()
    }
}

#[derive(Clone)]
pub struct PrivateKey {
    key: PKey<Private>,
    rsa: Rsa<Private>,
}

impl PrivateKey {
    fn new(rsa: Rsa<Private>) -> Result<Self> {
        Ok(Self { key: PKey::from_rsa(rsa.clone())?, rsa })
    }

    pub fn generate(bits: u32) -> Result<Self> {
        if !i32::try_from(bits).is_ok_and(|bits| BITS.contains(&bits)) {
            return Err(Error::Protocol(format!("the key size is {bits}, and must be from 2048 to 8192")));
        }
        Self::new(Rsa::generate(bits)?)
    }

    pub fn from_pem(pem: &[u8]) -> Result<Self> {
        let rsa = Rsa::private_key_from_pem_passphrase(pem, b"");
        Self::new(rsa.map_err(|_| Error::Protocol("it is not an RSA private key without a passphrase".into()))?)
    }

    pub fn to_pem(&self) -> Result<Zeroizing<Vec<u8>>> {
        Ok(self.rsa.private_key_to_pem()?.into())
    }

    pub fn public(&self) -> Result<PublicKey> {
        PublicKey::new(Rsa::from_public_components(self.rsa.n().to_owned()?, self.rsa.e().to_owned()?)?)
    }

    pub fn decrypt(&self, data: &[u8], algorithm: Encryption) -> Result<Zeroizing<Vec<u8>>> {
        let mut decrypter = Decrypter::new(&self.key)?;
        decrypter.set_rsa_padding(Padding::PKCS1_OAEP)?;
        decrypter.set_rsa_oaep_md(algorithm.digest())?;
        decrypter.set_rsa_mgf1_md(algorithm.digest())?;
        let mut plain = Zeroizing::new(vec![0; self.key.size()]);
        let length = decrypter.decrypt(data, &mut plain).map_err(|_| Error::WrongKey)?;
        plain.truncate(length);
        Ok(plain)
    }

    /// Signs another key, in base64.
    pub fn vouch_for(&self, pem: &str, algorithm: Signing) -> Result<String> {
        Ok(openssl::base64::encode_block(&self.sign(pem.as_bytes(), algorithm)?))
    }

    pub fn sign(&self, data: &[u8], algorithm: Signing) -> Result<Vec<u8>> {
        let mut signer = Signer::new(algorithm.digest(), &self.key).map_err(|cause| algorithm.unusable(cause))?;
        Ok(signer.sign_oneshot_to_vec(data)?)
    }

    /// Salt's X9.31 signature of a short text, with no digest.
    pub fn seal(&self, data: &[u8]) -> Result<Vec<u8>> {
        let mut seal = vec![0; self.key.size()];
        let length = self.rsa.private_encrypt(data, &mut seal, Padding::from_raw(X931))?;
        seal.truncate(length);
        Ok(seal)
    }
}
