//! Decrypting age files with this host's keys.
// The crate prefers post-quantum keys, which the `age` program of current distributions cannot use.
#![allow(deprecated)]

pub mod gpg;
pub mod identity;

use std::io::Read;
use std::path::Path;

use age::armor::ArmoredReader;
use age::{DecryptError, Decryptor};
use zeroize::Zeroizing;

/// The most plain text that a secret holds.
pub const MAX_SIZE: u64 = 16 << 20;

/// `sealed` is armoured or not. The error is a reason that quotes nothing of it.
pub fn decrypt(sealed: &[u8], identity: &Path) -> Result<Zeroizing<Vec<u8>>, String> {
    let decryptor = Decryptor::new_buffered(ArmoredReader::new(sealed)).map_err(|_| "it is not an age file")?;
    if decryptor.is_scrypt() {
        return Err("it is sealed with a passphrase, which is not supported; encrypt it to a key".into());
    }
    let keys = identity::load(identity)?;
    let reader = decryptor.decrypt(keys.iter().map(|key| key as &dyn age::Identity)).map_err(|error| match error {
        DecryptError::NoMatchingKeys => format!("it is not encrypted to the identity {}", identity.display()),
        _ => "it is damaged".to_owned(),
    })?;
    // The text is shorter than the file, so the buffer never moves and leaves no copy.
    let mut text = Zeroizing::new(Vec::with_capacity(sealed.len()));
    reader.take(MAX_SIZE + 1).read_to_end(&mut text).map_err(|_| "it is damaged")?;
    if text.len() as u64 > MAX_SIZE { Err("it is larger than 16 MiB".into()) } else { Ok(text) }
}
