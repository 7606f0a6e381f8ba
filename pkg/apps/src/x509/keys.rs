//! Private and public keys: making, reading and encoding them.

use der::asn1::OctetString;
use der::{Decode, Sequence};
use openssl::ec::{EcGroup, EcKey};
use openssl::nid::Nid;
use openssl::pkcs12::Pkcs12;
use openssl::pkey::{HasPublic, Id, PKey, PKeyRef, Private, Public};
use openssl::rsa::Rsa;
use openssl::symm::Cipher;
use x509_cert::spki::{AlgorithmIdentifierOwned, SubjectPublicKeyInfoOwned};
use zester_state::prelude::*;

use super::containers;
use super::material::{self, Material, Phrase};
use super::pem::{self, Delivery};

pub type PrivateKey = PKey<Private>;
pub type PublicKey = PKey<Public>;

choices!(
    pub enum Algorithm {
        Rsa = "rsa",
        Ec = "ec",
        Ed25519 = "ed25519",
        Ed448 = "ed448",
    }
);

choices!(
    pub enum Encoding {
        Pem = "pem",
        Der = "der",
        Pkcs12 = "pkcs12",
    }
);

impl Algorithm {
    pub fn of<T>(key: &PKeyRef<T>) -> Option<Self> {
        let known = [(Id::RSA, Self::Rsa), (Id::EC, Self::Ec), (Id::ED25519, Self::Ed25519), (Id::ED448, Self::Ed448)];
        known.into_iter().find(|(id, _)| *id == key.id()).map(|(_, algorithm)| algorithm)
    }
}

/// The Edwards curves have none to choose.
pub fn size<T: HasPublic>(key: &PKeyRef<T>) -> Option<u32> {
    (![Id::ED25519, Id::ED448].contains(&key.id())).then(|| key.bits())
}

pub fn info<T: HasPublic>(key: &PKeyRef<T>) -> Result<SubjectPublicKeyInfoOwned> {
    Ok(SubjectPublicKeyInfoOwned::from_der(&key.public_key_to_der()?)?)
}

/// The usual identifier, of RFC 5280's first method.
pub fn identifier(key: &SubjectPublicKeyInfoOwned) -> [u8; 20] {
    openssl::sha::sha1(key.subject_public_key.raw_bytes())
}

pub fn public_half(key: &PrivateKey) -> Result<PublicKey> {
    Ok(PKey::public_key_from_der(&key.public_key_to_der()?)?)
}

pub fn parse_public(bytes: &[u8]) -> Result<PublicKey> {
    let key = pem::unwrapped(bytes, "PUBLIC KEY").and_then(|(der, _)| {
        PKey::public_key_from_der(&der).or_else(|_| PKey::from_rsa(Rsa::public_key_from_der_pkcs1(&der)?)).ok()
    });
    key.ok_or_else(|| Error::new("Could not load the public key, neither as PEM nor as DER."))
}

#[derive(Sequence)]
struct Encrypted {
    algorithm: AlgorithmIdentifierOwned,
    data: OctetString,
}

pub struct Found {
    pub key: PrivateKey,
    pub encoding: Encoding,
    pub is_encrypted: bool,
}

pub enum Unreadable {
    NeedsPassphrase,
    WrongPassphrase,
    NoKey,
}

impl Found {
    pub fn parse(bytes: &[u8], passphrase: &Phrase) -> std::result::Result<Self, Unreadable> {
        let phrase = passphrase.text();
        let (key, encoding, is_encrypted) = if material::is_pem(bytes) {
            let text = zeroize::Zeroizing::new(pem::tidied(bytes, "PRIVATE KEY").ok_or(Unreadable::NoKey)?);
            let key = PKey::private_key_from_pem_passphrase(text.as_bytes(), phrase.as_bytes());
            (key.ok(), Encoding::Pem, text.contains("BEGIN ENCRYPTED") || text.contains(",ENCRYPTED"))
        } else if let Ok(container) = Pkcs12::from_der(bytes) {
            let plain = container.parse2("");
            let is_encrypted = plain.is_err();
            let opened = plain.or_else(|_| container.parse2(phrase)).ok();
            (opened.map(|it| it.pkey.ok_or(Unreadable::NoKey)).transpose()?, Encoding::Pkcs12, is_encrypted)
        } else if Encrypted::from_der(bytes).is_ok() {
            (PKey::private_key_from_pkcs8_passphrase(bytes, phrase.as_bytes()).ok(), Encoding::Der, true)
        } else {
            (PKey::private_key_from_der(bytes).ok(), Encoding::Der, false)
        };
        match key {
            Some(key) => Ok(Self { key, encoding, is_encrypted }),
            None if !is_encrypted => Err(Unreadable::NoKey),
            None if phrase.is_empty() => Err(Unreadable::NeedsPassphrase),
            None => Err(Unreadable::WrongPassphrase),
        }
    }
}

pub fn parse_private(bytes: &[u8], passphrase: &Phrase) -> Result<PrivateKey> {
    match Found::parse(bytes, passphrase) {
        Ok(found) if found.is_encrypted || passphrase.given().is_none() => Ok(found.key),
        Ok(_) => fail!("Password was given but private key is not encrypted"),
        Err(Unreadable::NeedsPassphrase) => fail!("Password was not given but private key is encrypted"),
        Err(Unreadable::WrongPassphrase) => fail!("Bad decrypt - is the password correct?"),
        Err(Unreadable::NoKey) => fail!("Could not load the private key, neither as PEM, DER nor PKCS#12."),
    }
}

pub fn load_private(cx: &Context, argument: &str, key: &Material, passphrase: &Phrase) -> Result<PrivateKey> {
    // Not the parameter's `secret`, which would hide a key's path in the history too.
    if let (Material::Text(text), None) = (key, key.path(cx)) {
        zester_value::secret::note_declared(&text.into());
    }
    key.load(cx, argument, |bytes| parse_private(bytes, passphrase))
}

/// What a new key is like.
#[derive(Params)]
pub struct Shape {
    /// The kind of key.
    #[param(default = "rsa")]
    pub algo: Algorithm,
    /// For `rsa` 2048, 3072 or 4096, and for `ec` 256, 384 or 521. The first is the default.
    #[param(alias = "bits")]
    keysize: Option<u32>,
    /// Encrypts the key.
    #[param(secret)]
    pub passphrase: Phrase,
    /// How it is stored.
    #[param(default = "pem")]
    pub encoding: Encoding,
    /// Encrypt `pkcs12` with 3DES and SHA-1, which old programs need.
    #[param(default)]
    pkcs12_encryption_compat: bool,
}

impl Shape {
    pub fn size(&self) -> Result<Option<u32>> {
        match (self.algo, self.keysize.filter(|size| *size != 0)) {
            (Algorithm::Rsa, size) => Ok(size.or(Some(2048))),
            (Algorithm::Ec, size) => Ok(size.or(Some(256))),
            (_, None) => Ok(None),
            (algorithm, Some(_)) => fail!("keysize is an invalid parameter for {algorithm}"),
        }
    }

    /// Refuses a size at once, and leaves the slow work to the caller.
    pub fn generator(&self) -> Result<Box<dyn FnOnce() -> Result<PrivateKey>>> {
        let curve = match (self.algo, self.size()?) {
            (Algorithm::Ed25519, _) => return Ok(Box::new(|| Ok(PKey::generate_ed25519()?))),
            (Algorithm::Ed448, _) => return Ok(Box::new(|| Ok(PKey::generate_ed448()?))),
            (Algorithm::Rsa, Some(bits @ (2048 | 3072 | 4096))) => {
                return Ok(Box::new(move || Ok(PKey::from_rsa(Rsa::generate(bits)?)?)));
            }
            (Algorithm::Rsa, _) => fail!("RSA key size must be either 2048, 3072 or 4096 bits."),
            (Algorithm::Ec, Some(256)) => Nid::X9_62_PRIME256V1,
            (Algorithm::Ec, Some(384)) => Nid::SECP384R1,
            (Algorithm::Ec, Some(521)) => Nid::SECP521R1,
            (Algorithm::Ec, _) => fail!("EC key size must be either 256, 384, 521 bits."),
        };
        Ok(Box::new(move || Ok(PKey::from_ec_key(EcKey::generate(&*EcGroup::from_curve_name(curve)?)?)?)))
    }

    pub fn encode(&self, key: &PrivateKey) -> Result<Vec<u8>> {
        encode(key, self.encoding, &self.passphrase, self.pkcs12_encryption_compat)
    }

    pub fn make(&self) -> Result<Vec<u8>> {
        self.encode(&self.generator()?()?)
    }
}

fn encode(key: &PrivateKey, encoding: Encoding, passphrase: &Phrase, is_for_old_programs: bool) -> Result<Vec<u8>> {
    let cipher = Cipher::aes_256_cbc();
    Ok(match (encoding, passphrase.given().map(str::as_bytes)) {
        (Encoding::Pem, None) => key.private_key_to_pem_pkcs8()?,
        (Encoding::Pem, Some(phrase)) => key.private_key_to_pem_pkcs8_passphrase(cipher, phrase)?,
        (Encoding::Der, None) => key.private_key_to_pkcs8()?,
        (Encoding::Der, Some(phrase)) => key.private_key_to_pkcs8_passphrase(cipher, phrase)?,
        (Encoding::Pkcs12, _) => containers::seal(Pkcs12::builder().pkey(key), passphrase, is_for_old_programs)?,
    })
}

/// Makes a private key.
#[function("x509.create_private_key", no_effect = "cipher verbose text")]
fn create_private_key(
    cx: &Scope,
    #[param(flatten)] shape: Shape,
    #[param(flatten)] delivery: Delivery,
) -> Result<Value> {
    delivery.deliver(cx, "Private key", &zeroize::Zeroizing::new(shape.make()?), true)
}

/// A private key in another encoding, or with another passphrase.
#[function("x509.encode_private_key")]
fn encode_private_key(
    cx: &Context,
    private_key: Material,
    #[param(default = "pem")] encoding: Encoding,
    /// Encrypts the result.
    #[param(secret)]
    passphrase: Phrase,
    /// Decrypts `private_key`.
    #[param(secret)]
    private_key_passphrase: Phrase,
    #[param(default)] pkcs12_encryption_compat: bool,
    #[param(default)] raw: bool,
) -> Result<Value> {
    let key = load_private(cx, "private_key", &private_key, &private_key_passphrase)?;
    Ok(pem::returned(&encode(&key, encoding, &passphrase, pkcs12_encryption_compat)?, raw))
}

/// A private key's size in bits. The Edwards curves have none.
#[function("x509.get_private_key_size")]
fn get_private_key_size(
    cx: &Context,
    private_key: Material,
    #[param(secret)] passphrase: Phrase,
) -> Result<Option<u32>> {
    Ok(size(&*load_private(cx, "private_key", &private_key, &passphrase)?))
}
