//! Salt's filters for digests, Base64 and random text.

use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, GeneralPurposeConfig, STANDARD};
use openssl::error::ErrorStack;
use openssl::hash::{MessageDigest, hash};
use zester_value::Value;

use super::Table;
use crate::eval::Run;
use crate::fault::{Fault, Result, fail};
use crate::python::strings::hex;
use crate::python::{Arguments, integer, string};
use crate::wording::words;

/// The namespace of Salt's `uuid` filter.
const UUID_NAMESPACE: u128 = 0x91633ebf_1c86_5e33_935a_28061f4b480e;

pub const FILTERS: Table = &[
    ("base64_encode", |_, value, arguments| arguments.none().and_then(|()| Ok(STANDARD.encode(bytes(&value)?).into()))),
    ("base64_decode", base64_decode),
    ("md5", |_, value, arguments| digest(&value, arguments, MessageDigest::md5())),
    ("sha1", |_, value, arguments| digest(&value, arguments, MessageDigest::sha1())),
    ("sha256", |_, value, arguments| digest(&value, arguments, MessageDigest::sha256())),
    ("sha512", |_, value, arguments| digest(&value, arguments, MessageDigest::sha512())),
    ("hmac_compute", |_, value, arguments| {
        Ok(hex(&signature(&value, &arguments.one("shared_secret")?.required()?)?).into())
    }),
    ("hmac", verify),
    ("uuid", uuid),
    ("random_hash", random_hash),
    ("rand_str", random_hash),
    ("random_str", random_text),
];

impl From<ErrorStack> for Fault {
    fn from(error: ErrorStack) -> Self {
        Self::new(words!("OpenSSL failed: {error}"))
    }
}

pub fn bytes(value: &Value) -> Result<&[u8]> {
    value.as_bytes().map_or_else(|| string(value).map(str::as_bytes), Ok)
}

/// A digest by the name that Python's `hashlib` has for it.
pub fn algorithm(name: &str) -> Result<MessageDigest> {
    let known = match name {
        "blake2b" => "blake2b512".into(),
        "blake2s" => "blake2s256".into(),
        _ => name.replace('_', "-"),
    };
    MessageDigest::from_name(&known).ok_or_else(|| Fault::new(words!("Invalid hash type: {name}")))
}

fn digest(value: &Value, arguments: Arguments, algorithm: MessageDigest) -> Result<Value> {
    arguments.none()?;
    Ok(hex(&hash(algorithm, bytes(value)?)?).into())
}

/// Like Python's, it skips what is not Base64, such as line breaks.
fn base64_decode(_: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    arguments.none()?;
    let mut encoded = bytes(&value)?.to_vec();
    encoded.retain(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(byte));
    let needed = encoded.iter().take_while(|byte| **byte != b'=').count().next_multiple_of(4);
    encoded.truncate(needed);
    let engine = GeneralPurpose::new(
        &base64::alphabet::STANDARD,
        GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
    );
    let Ok(decoded) = engine.decode(encoded) else { fail!("the text is not valid Base64") };
    Ok(String::from_utf8(decoded).map_or_else(|error| Value::bytes(error.into_bytes()), Value::from))
}

fn signature(message: &Value, secret: &Value) -> Result<Vec<u8>> {
    // HMAC pads a key with zeros, and OpenSSL refuses an empty one.
    let secret = Some(bytes(secret)?).filter(|secret| !secret.is_empty()).unwrap_or(&[0]);
    let key = openssl::pkey::PKey::hmac(secret)?;
    Ok(openssl::sign::Signer::new(MessageDigest::sha256(), &key)?.sign_oneshot_to_vec(bytes(message)?)?)
}

fn verify(_: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    let [secret, claimed] = arguments.bind(["shared_secret", "challenge_hmac"])?;
    let (expected, claimed) = (STANDARD.encode(signature(&value, &secret.required()?)?), claimed.required()?);
    let claimed = bytes(&claimed)?;
    Ok((claimed.len() == expected.len() && openssl::memcmp::eq(claimed, expected.as_bytes())).into())
}

/// Version 5, as in RFC 4122.
fn uuid(_: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    arguments.none()?;
    let mut digest = openssl::sha::sha1(&[&UUID_NAMESPACE.to_be_bytes(), bytes(&value)?].concat());
    digest[6] = digest[6] & 0x0f | 0x50;
    digest[8] = digest[8] & 0x3f | 0x80;
    Ok([0..4, 4..6, 6..8, 8..10, 10..16].map(|part| hex(&digest[part])).join("-").into())
}

fn random_hash(_: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    let algorithm = algorithm(&arguments.one("hash_type")?.text_or("md5")?)?;
    let Ok(highest) = u128::try_from(integer(&value)?) else { fail!("the size must not be negative") };
    let mut random = [0; 16];
    openssl::rand::rand_bytes(&mut random)?;
    digest(&(u128::from_be_bytes(random) % (highest + 1)).to_string().into(), Arguments::default(), algorithm)
}

fn random_text(run: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    arguments.none()?;
    let Ok(length) = usize::try_from(integer(&value)?) else { fail!("the size must not be negative") };
    run.spend_on_text(length)?;
    let mut random = vec![0; length];
    openssl::rand::rand_bytes(&mut random)?;
    Ok(STANDARD.encode(random)[..length].into())
}
