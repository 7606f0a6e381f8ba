//! Bare signatures, as `openssl dgst -sign` and `cosign sign-blob` make them. RSA and ECDSA are over SHA-256.

use std::path::Path;

use openssl::base64::decode_block;
use openssl::hash::MessageDigest;
use openssl::pkey::{Id, PKey, Public};
use openssl::rsa::Padding;
use openssl::sign::{RsaPssSaltlen, Verifier};
use openssl::x509::X509;
use zester_host::IoContext;
use zester_host::files::LARGEST_READ;
use zester_state::prelude::*;

use super::signature::REFUSAL;
use super::{Fetching, Source};

/// One file with its signatures.
pub struct Check<'a> {
    cx: &'a Context,
    how: &'a Fetching,
    file: &'a Path,
    signatures: Vec<Vec<u8>>,
}

/// A key or a signature, given as a URL, a path or itself, and in base64 or not.
fn bytes_of(cx: &Context, how: &Fetching, given: &str) -> Result<Vec<u8>> {
    let decoded = |bytes: &[u8]| decode_block(&str::from_utf8(bytes).ok()?.split_whitespace().collect::<String>()).ok();
    // Base64 can start with a slash too.
    let is_path = given.starts_with('/') && (Path::new(given).exists() || decoded(given.as_bytes()).is_none());
    let bytes =
        if is_path || given.contains("://") { Source::new(given).fetch_whole(cx, how, None)? } else { given.into() };
    Ok(decoded(&bytes).unwrap_or(bytes))
}

impl<'a> Check<'a> {
    pub fn new(cx: &'a Context, how: &'a Fetching, file: &'a Path, signatures: &[String]) -> Result<Self> {
        let signatures = signatures.iter().map(|given| bytes_of(cx, how, given)).collect::<Result<_>>();
        Ok(Self { cx, how, file, signatures: signatures.map_err(|error| error.context(REFUSAL))? })
    }

    fn key(&self, given: &str) -> Result<PKey<Public>> {
        let bytes = bytes_of(self.cx, self.how, given)?;
        let key = PKey::public_key_from_pem(&bytes).or_else(|_| PKey::public_key_from_der(&bytes));
        key.or_else(|_| X509::from_pem(&bytes)?.public_key())
            .map_err(|_| Error::new(format_args!("{REFUSAL}: a signer is neither a public key nor a certificate")))
    }

    /// OpenSSL reports a signature of the wrong form as an error, and that one is not this key's either.
    fn is_by(&self, key: &PKey<Public>, signature: &[u8]) -> Result<bool> {
        if matches!(key.id(), Id::ED25519 | Id::ED448) {
            let content = zester_value::file::read(self.file, LARGEST_READ).on("read", self.file)?;
            return Ok(Verifier::new_without_digest(key)?.verify_oneshot(signature, &content).unwrap_or(false));
        }
        let mut verifier = Verifier::new(MessageDigest::sha256(), key)?;
        if key.id() == Id::RSA {
            verifier.set_rsa_padding(Padding::PKCS1_PSS)?;
            // In verifying, this takes the length from the signature.
            verifier.set_rsa_pss_saltlen(RsaPssSaltlen::MAXIMUM_LENGTH)?;
        }
        let copied = zester_value::file::open(self.file).and_then(|mut file| std::io::copy(&mut file, &mut verifier));
        copied.on("read", self.file)?;
        Ok(verifier.verify(signature).unwrap_or(false))
    }

    fn signers_among(&self, keys: &[String]) -> Result<usize> {
        let mut count = 0;
        for given in keys {
            let key = self.key(given)?;
            let verdicts = self.signatures.iter().map(|signature| self.is_by(&key, signature));
            count += usize::from(verdicts.collect::<Result<Vec<_>>>()?.contains(&true));
        }
        Ok(count)
    }

    pub fn require(&self, any: Option<&[String]>, all: Option<&[String]>) -> Result<()> {
        let (any, all) = (any.unwrap_or_default(), all.unwrap_or_default());
        if self.signers_among(all)? < all.len() {
            fail!("{REFUSAL}: not every key in signed_by_all has signed it");
        } else if (all.is_empty() || !any.is_empty()) && self.signers_among(any)? == 0 {
            fail!("{REFUSAL}: no key in signed_by_any has signed it");
        }
        Ok(())
    }
}
