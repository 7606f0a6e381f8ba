//! The functions that read, and verify.

use std::path::PathBuf;

use openssl::hash::{MessageDigest, hash};
use x509_cert::name::Name;
use zester_state::prelude::*;

use super::asn1::{Moment, items, show_hex, show_serial, show_time};
use super::containers::{Bundle, Certificate, Unreadable};
use super::keys::{self, Algorithm, Found, PublicKey};
use super::material::{Material, Phrase};
use super::requests::Request;
use super::revocations::List;
use super::{extensions, names, pem, signing};

fn public_key_in(bytes: &[u8], passphrase: &Phrase) -> Result<PublicKey> {
    if let Ok(key) = keys::parse_public(bytes).or_else(|_| Request::parse(bytes)?.public_key()) {
        Ok(key)
    } else if !matches!(Bundle::parse(bytes, passphrase), Err(Unreadable::NoCertificate)) {
        Certificate::parse(bytes, passphrase)?.public_key()
    } else if !matches!(Found::parse(bytes, passphrase), Err(keys::Unreadable::NoKey)) {
        keys::public_half(&keys::parse_private(bytes, passphrase)?)
    } else {
        fail!("Could not load key as certificate, public key, private key or CSR")
    }
}

pub fn any_public_key(bytes: &[u8]) -> Result<PublicKey> {
    public_key_in(bytes, &Phrase::default())
}

fn public_pem(key: &PublicKey) -> Result<String> {
    Ok(pem::armour("PUBLIC KEY", &key.public_key_to_der()?))
}

/// The public key of a key, a certificate or a signing request, in PEM.
#[function("x509.get_public_key", no_effect = "asObj")]
fn get_public_key(cx: &Context, key: Material, #[param(secret)] passphrase: Phrase) -> Result<String> {
    public_pem(&key.load(cx, "key", |bytes| public_key_in(bytes, &passphrase))?)
}

fn key_facts(key: &PublicKey) -> Dict {
    dict! { "key_size" => keys::size(key), "key_type" => Algorithm::of(key).map(|it| it.to_string()) }
}

fn name_facts(role: &str, name: &Name) -> Result<Dict> {
    Ok(dict! {
        role => names::attributes(name),
        format!("{role}_hash") => names::hash(name)?,
        format!("{role}_str") => names::show(name),
    })
}

fn joined<const N: usize>(parts: [Dict; N]) -> Dict {
    parts.iter().flat_map(Dict::iter).collect()
}

/// What a certificate says.
#[function("x509.read_certificate")]
fn read_certificate(cx: &Context, certificate: Material) -> Result<Dict> {
    let found = Certificate::load(cx, "certificate", &certificate)?;
    let (body, key) = (&found.body, found.public_key()?);
    let digests = [("sha1", MessageDigest::sha1()), ("sha256", MessageDigest::sha256()), ("md5", MessageDigest::md5())];
    // In FIPS mode there is no MD5.
    let fingerprint = |(name, digest)| Some((name, show_hex(&hash(digest, &found.der).ok()?)));
    let own = dict! {
        "version" => u32::from(body.version) + 1,
        "serial_number" => show_serial(body.serial.as_bytes()),
        "fingerprints" => digests.into_iter().filter_map(fingerprint).collect::<Dict>(),
        "not_before" => show_time(body.validity.not_before),
        "not_after" => show_time(body.validity.not_after),
        "public_key" => public_pem(&key)?,
        "extensions" => extensions::describe(items(&body.extensions)),
        "signature_algorithm" => signing::algorithm_name(found.algorithm),
    };
    Ok(joined([name_facts("subject", &body.subject)?, name_facts("issuer", &body.issuer)?, key_facts(&key), own]))
}

/// What each certificate that a glob names says, by its path.
#[function("x509.read_certificates")]
fn read_certificates(cx: &Context, glob_path: PathBuf) -> Result<Dict> {
    Ok(pem::of_each_file(cx, &glob_path, |file| read_certificate(cx, file)))
}

/// What a certificate signing request says.
#[function("x509.read_csr")]
fn read_csr(cx: &Context, csr: Material) -> Result<Dict> {
    let found = csr.load(cx, "csr", Request::parse)?;
    let own = dict! {
        "public_key_hash" => show_hex(&keys::identifier(&found.body.public_key)),
        "extensions" => extensions::describe(&found.extensions),
    };
    Ok(joined([key_facts(&found.public_key()?), name_facts("subject", &found.body.subject)?, own]))
}

/// What a certificate revocation list says.
#[function("x509.read_crl")]
fn read_crl(cx: &Context, crl: Material) -> Result<Dict> {
    let List { body, algorithm, .. } = crl.load(cx, "crl", List::parse)?;
    let revoked = items(&body.revoked).iter().map(|entry| {
        let extensions = extensions::describe(items(&entry.extensions));
        let facts = dict! { "revocation_date" => show_time(entry.date), "extensions" => extensions };
        (show_serial(entry.serial.as_bytes()).replace(':', ""), facts)
    });
    Ok(dict! {
        "issuer" => names::attributes(&body.issuer),
        "last_update" => show_time(body.this_update),
        "next_update" => body.next_update.map(show_time),
        "revoked_certificates" => revoked.collect::<Dict>(),
        "extensions" => extensions::describe(items(&body.extensions)),
        "signature_algorithm" => signing::algorithm_name(algorithm),
    })
}

fn ends_within(found: &Certificate, days: i64) -> bool {
    Moment::from(found.body.validity.not_after) <= Moment::in_days(days)
}

/// Whether a certificate will have ended in so many days.
#[function("x509.expires")]
fn expires(cx: &Context, certificate: Material, #[param(default = 0)] days: i64) -> Result<bool> {
    Ok(ends_within(&Certificate::load(cx, "certificate", &certificate)?, days))
}

fn expiry(cx: &Context, certificate: &Material, days: i64, key: &str) -> Result<Dict> {
    let found = Certificate::load(cx, "certificate", certificate)?;
    let facts = dict! {
        "path" => certificate.path(cx),
        "cn" => names::common_name(&found.body.subject),
        key => ends_within(&found, days),
    };
    Ok(facts.iter().filter(|(_, value)| !value.is_none()).collect())
}

/// Whether a certificate has ended, with its `cn` and `path`.
#[function("x509.expired")]
fn expired(cx: &Context, certificate: Material) -> Result<Dict> {
    expiry(cx, &certificate, 0, "expired")
}

/// Whether a certificate will have ended in so many days, with its `cn` and `path`.
#[function("x509.will_expire")]
fn will_expire(cx: &Context, certificate: Material, days: i64) -> Result<Dict> {
    Ok(joined([dict! { "check_days" => days }, expiry(cx, &certificate, days, "will_expire")?]))
}

/// Whether a revocation list is signed by the key of `cert`.
#[function("x509.verify_crl")]
fn verify_crl(cx: &Context, crl: Material, cert: Material) -> Result<bool> {
    crl.load(cx, "crl", List::parse)?.is_signed_by(&*cert.load(cx, "cert", any_public_key)?)
}

/// Whether a private key belongs to a public key, a certificate or a signing request.
#[function("x509.verify_private_key")]
fn verify_private_key(
    cx: &Context,
    private_key: Material,
    public_key: Material,
    #[param(secret)] passphrase: Phrase,
) -> Result<bool> {
    let key = keys::load_private(cx, "private_key", &private_key, &passphrase)?;
    Ok(public_key.load(cx, "public_key", any_public_key)?.public_eq(&key))
}

/// Whether a certificate is signed by a key, which by default is its own.
#[function("x509.verify_signature")]
fn verify_signature(
    cx: &Context,
    certificate: Material,
    signing_pub_key: Option<Material>,
    #[param(secret)] signing_pub_key_passphrase: Phrase,
) -> Result<bool> {
    let signer = signing_pub_key.as_ref().unwrap_or(&certificate);
    let key = signer.load(cx, "signing_pub_key", |bytes| public_key_in(bytes, &signing_pub_key_passphrase))?;
    Certificate::load(cx, "certificate", &certificate)?.is_signed_by(&key)
}
