//! Keyed digests, as web hooks use them.

use openssl::base64::decode_block;
use openssl::pkey::PKey;
use openssl::sign::Signer;
use zester_kit::source::{Algorithm, hex};
use zester_state::prelude::*;

fn hmac(algorithm: Algorithm, secret: &str, text: &str) -> Result<Vec<u8>> {
    // OpenSSL takes no empty key, and HMAC pads a key with zeros.
    let key = PKey::hmac(if secret.is_empty() { &[0] } else { secret.as_bytes() })?;
    Ok(Signer::new(algorithm.digest(), &key)?.sign_oneshot_to_vec(text.as_bytes())?)
}

/// It takes the same time wherever they differ.
fn is_same(expected: &[u8], given: &[u8]) -> bool {
    expected.len() == given.len() && openssl::memcmp::eq(expected, given)
}

/// A text's HMAC-SHA256, in hexadecimal.
#[function("hashutil.hmac_compute")]
fn hmac_compute(_: &Context, string: String, #[param(secret)] shared_secret: String) -> Result<String> {
    Ok(hex(&hmac(Algorithm::Sha256, &shared_secret, &string)?))
}

/// Whether a text's HMAC-SHA256 is the one given in base64.
#[function("hashutil.hmac_signature")]
fn hmac_signature(
    _: &Context,
    string: String,
    #[param(secret)] shared_secret: String,
    challenge_hmac: String,
) -> Result<bool> {
    let expected = hmac(Algorithm::Sha256, &shared_secret, &string)?;
    Ok(decode_block(&challenge_hmac).is_ok_and(|given| is_same(&expected, &given)))
}

/// Whether a text's HMAC is the one given as `sha256=HEX`.
#[function("hashutil.github_signature")]
fn github_signature(
    _: &Context,
    string: String,
    #[param(secret)] shared_secret: String,
    challenge_hmac: String,
) -> Result<bool> {
    let Some((name, given)) = challenge_hmac.split_once('=') else { fail!("'challenge_hmac' must be as sha256=HEX") };
    let expected = hmac(zester_state::convert("the hash of challenge_hmac", &name.into())?, &shared_secret, &string)?;
    Ok(is_same(hex(&expected).as_bytes(), given.as_bytes()))
}
