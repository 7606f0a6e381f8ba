//! Password hashing by the system's own libcrypt, so that every method that logins accept can be verified.
//!
//! The library is loaded on first use, since few runs need it.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_void};

use nix::libc;
use zeroize::Zeroizing;

use crate::{Error, Result};

type CryptR = unsafe extern "C" fn(*const c_char, *const c_char, *mut c_void) -> *const c_char;

const LIBRARIES: [&CStr; 2] = [c"libcrypt.so.1", c"libcrypt.so.2"];
/// In words. It is twice the largest `struct crypt_data`, which is old glibc's.
const WORK_AREA: usize = 32 << 10;
const SALT_ALPHABET: &[u8; 64] = b"./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

/// `method` is crypt's id, such as "6" for SHA-512. The salt is random by default.
pub fn hash(password: &str, method: &str, salt: Option<&str>) -> Result<Zeroizing<String>> {
    let mut random = [0; 16];
    openssl::rand::rand_bytes(&mut random).map_err(|error| Error::Refused(format!("cannot make a salt: {error}")))?;
    let random: String = random.iter().map(|byte| char::from(SALT_ALPHABET[usize::from(byte % 64)])).collect();
    crypt(password, &format!("${method}${}", salt.unwrap_or(&random)))
        .ok_or_else(|| Error::Refused("libcrypt is missing, or does not take this password or salt".into()))
}

pub fn verifies(password: &str, hash: &str) -> bool {
    hash.starts_with('$') && crypt(password, hash).is_some_and(|again| *again == hash)
}

fn load() -> Option<CryptR> {
    LIBRARIES.into_iter().find_map(|name| {
        // SAFETY: the name is a C string, and libcrypt has no initialiser with preconditions. It is never unloaded.
        let library = unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_NOW) };
        // SAFETY: the handle is one that dlopen returned.
        let symbol = (!library.is_null()).then(|| unsafe { libc::dlsym(library, c"crypt_r".as_ptr()) })?;
        // SAFETY: this is the signature of crypt_r, and null becomes `None`.
        unsafe { std::mem::transmute::<*mut c_void, Option<CryptR>>(symbol) }
    })
}

fn crypt(password: &str, setting: &str) -> Option<Zeroizing<String>> {
    let terminated = |text: &str| (!text.contains('\0')).then(|| Zeroizing::new([text.as_bytes(), &[0]].concat()));
    let (crypt_r, password, setting) = (load()?, terminated(password)?, terminated(setting)?);
    let mut area = Zeroizing::new(vec![0u64; WORK_AREA]);
    // SAFETY: both strings end in NUL, and the area is zeroed, aligned and larger than crypt_r needs.
    let hash = unsafe { crypt_r(password.as_ptr().cast(), setting.as_ptr().cast(), area.as_mut_ptr().cast()) };
    // SAFETY: a result that is not null is a C string inside the area, which is still alive.
    let hash = (!hash.is_null()).then(|| unsafe { CStr::from_ptr(hash) })?;
    hash.to_str().ok().filter(|hash| hash.starts_with('$')).map(|hash| hash.to_owned().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hash_verifies_its_own_password_only() {
        let made = hash("pässword", "6", None).unwrap();
        assert!(verifies("pässword", &made) && !verifies("password", &made) && !verifies("", "!"));
        assert_ne!(made, hash("pässword", "6", None).unwrap());
    }
}
