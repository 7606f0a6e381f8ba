//! Signature algorithms, and signing with them.

use der::asn1::{Any, BitString, ObjectIdentifier};
use der::{Decode, Encode};
use openssl::hash::MessageDigest;
use openssl::pkey::{HasPublic, PKeyRef};
use openssl::sign::Signer;
use x509_cert::spki::AlgorithmIdentifierOwned;
use zester_state::prelude::*;

use super::asn1::{Signed, oid};
use super::keys::{Algorithm, PrivateKey};

choices!(
    pub enum Digest {
        Sha1 = "sha1",
        Sha224 = "sha224",
        Sha256 = "sha256",
        Sha384 = "sha384",
        Sha512 = "sha512",
        Sha512_224 = "sha512_224",
        Sha512_256 = "sha512_256",
        Sha3_224 = "sha3_224",
        Sha3_256 = "sha3_256",
        Sha3_384 = "sha3_384",
        Sha3_512 = "sha3_512",
    }
);

const RSA_WITH_MD5: ObjectIdentifier = oid("1.2.840.113549.1.1.4");

const SCHEMES: &[(Algorithm, Option<Digest>, ObjectIdentifier)] = &[
    (Algorithm::Rsa, Some(Digest::Sha1), oid("1.2.840.113549.1.1.5")),
    (Algorithm::Rsa, Some(Digest::Sha224), oid("1.2.840.113549.1.1.14")),
    (Algorithm::Rsa, Some(Digest::Sha256), oid("1.2.840.113549.1.1.11")),
    (Algorithm::Rsa, Some(Digest::Sha384), oid("1.2.840.113549.1.1.12")),
    (Algorithm::Rsa, Some(Digest::Sha512), oid("1.2.840.113549.1.1.13")),
    (Algorithm::Rsa, Some(Digest::Sha512_224), oid("1.2.840.113549.1.1.15")),
    (Algorithm::Rsa, Some(Digest::Sha512_256), oid("1.2.840.113549.1.1.16")),
    (Algorithm::Rsa, Some(Digest::Sha3_224), oid("2.16.840.1.101.3.4.3.13")),
    (Algorithm::Rsa, Some(Digest::Sha3_256), oid("2.16.840.1.101.3.4.3.14")),
    (Algorithm::Rsa, Some(Digest::Sha3_384), oid("2.16.840.1.101.3.4.3.15")),
    (Algorithm::Rsa, Some(Digest::Sha3_512), oid("2.16.840.1.101.3.4.3.16")),
    (Algorithm::Ec, Some(Digest::Sha1), oid("1.2.840.10045.4.1")),
    (Algorithm::Ec, Some(Digest::Sha224), oid("1.2.840.10045.4.3.1")),
    (Algorithm::Ec, Some(Digest::Sha256), oid("1.2.840.10045.4.3.2")),
    (Algorithm::Ec, Some(Digest::Sha384), oid("1.2.840.10045.4.3.3")),
    (Algorithm::Ec, Some(Digest::Sha512), oid("1.2.840.10045.4.3.4")),
    (Algorithm::Ec, Some(Digest::Sha3_224), oid("2.16.840.1.101.3.4.3.9")),
    (Algorithm::Ec, Some(Digest::Sha3_256), oid("2.16.840.1.101.3.4.3.10")),
    (Algorithm::Ec, Some(Digest::Sha3_384), oid("2.16.840.1.101.3.4.3.11")),
    (Algorithm::Ec, Some(Digest::Sha3_512), oid("2.16.840.1.101.3.4.3.12")),
    (Algorithm::Ed25519, None, oid("1.3.101.112")),
    (Algorithm::Ed448, None, oid("1.3.101.113")),
];

fn scheme(algorithm: ObjectIdentifier) -> Option<(Algorithm, Option<Digest>)> {
    SCHEMES.iter().find(|(.., known)| *known == algorithm).map(|(key, digest, _)| (*key, *digest))
}

/// As Python's `cryptography` calls it.
pub fn algorithm_name(algorithm: ObjectIdentifier) -> String {
    match scheme(algorithm) {
        Some((Algorithm::Rsa, Some(digest))) => format!("{digest}WithRSAEncryption"),
        Some((_, Some(digest))) => format!("ecdsa-with-{}", digest.to_string().to_uppercase()),
        Some((key, None)) => key.to_string(),
        None if algorithm == RSA_WITH_MD5 => "md5WithRSAEncryption".to_owned(),
        None if algorithm == oid("1.2.840.113549.1.1.10") => "rsassaPss".to_owned(),
        None => algorithm.to_string(),
    }
}

impl Digest {
    /// Adds `digest` to the changes if a signature was made with another one.
    pub fn compare(self, algorithm: ObjectIdentifier, changes: &Dict) {
        if algorithm == RSA_WITH_MD5 || scheme(algorithm).and_then(|(_, used)| used).is_some_and(|used| used != self) {
            changes.insert("digest", self.to_string());
        }
    }

    /// What says, in a signed thing, that this key has signed it.
    pub fn algorithm<T: HasPublic>(self, key: &PKeyRef<T>) -> Result<AlgorithmIdentifierOwned> {
        let Some(kind) = Algorithm::of(key) else { fail!("Only rsa, ec, ed25519 and ed448 keys can sign") };
        match SCHEMES.iter().find(|(key, digest, _)| *key == kind && digest.is_none_or(|digest| digest == self)) {
            None => fail!("An {kind} key cannot sign with {self}"),
            Some((.., oid)) => {
                Ok(AlgorithmIdentifierOwned { oid: *oid, parameters: (kind == Algorithm::Rsa).then(Any::null) })
            }
        }
    }

    pub fn sign(self, body: &impl Encode, key: &PrivateKey) -> Result<Vec<u8>> {
        let (algorithm, body) = (self.algorithm(key)?, body.to_der()?);
        let mut signer = match scheme(algorithm.oid) {
            Some((_, None)) => Signer::new_without_digest(key)?,
            _ => match MessageDigest::from_name(&self.to_string().to_uppercase().replace('_', "-")) {
                Some(digest) => Signer::new(digest, key)?,
                None => fail!("This system's OpenSSL lacks {self}"),
            },
        };
        let signature = BitString::from_bytes(&signer.sign_oneshot_to_vec(&body)?)?;
        Ok(Signed { body: Any::from_der(&body)?, algorithm, signature }.to_der()?)
    }
}
