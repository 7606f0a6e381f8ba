//! Salt's cryptography, all of it on OpenSSL.

mod files;
mod rsa;
mod symmetric;

pub use files::{
    fingerprint, load_or_create_keys, read_pem, read_private_key, read_public_key, write_atomically,
    write_unless_present,
};
pub use rsa::{Algorithms, Encryption, PrivateKey, PublicKey, Signing};
pub use symmetric::{Nonce, SymmetricKey};

use crate::Result;

pub fn hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}

fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    openssl::rand::rand_bytes(&mut bytes)?;
    Ok(bytes)
}

/// Takes the same time wherever two secrets of one length differ.
pub fn same_secret(left: &[u8], right: &[u8]) -> bool {
    left.len() == right.len() && openssl::memcmp::eq(left, right)
}
