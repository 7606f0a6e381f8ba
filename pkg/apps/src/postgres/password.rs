//! A role's password is hashed here, so that the server's log never has it.

use openssl::base64::{decode_block, encode_block};
use openssl::hash::{MessageDigest, hash};
use openssl::pkey::PKey;
use openssl::sign::Signer;
use zester_state::prelude::*;

const SCRAM_ROUNDS: usize = 4096;

#[derive(Clone, Copy)]
pub enum Hashing {
    Md5,
    Scram,
    /// Salt leaves it to the server.
    Any,
}

impl FromArg for Hashing {
    fn expected() -> String {
        "md5, scram-sha-256 or false".to_owned()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        match value.as_str() {
            Some("scram-sha-256") => Some(Self::Scram),
            None if value.as_bool() == Some(false) => Some(Self::Any),
            name => (name == Some("md5") || value.as_bool() == Some(true)).then_some(Self::Md5),
        }
    }
}

fn is_hashed(password: &str) -> bool {
    let is_digest = |digits: &str| digits.len() == 32 && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
    password.starts_with("SCRAM-SHA-256$") || password.strip_prefix("md5").is_some_and(is_digest)
}

impl Hashing {
    /// What the server stores. A password that is a hash already stays as it is.
    pub fn verifier(self, role: &str, password: &str) -> Result<String> {
        match self {
            _ if is_hashed(password) => Ok(password.to_owned()),
            Self::Md5 => {
                let digest = hash(MessageDigest::md5(), [password, role].concat().as_bytes())?;
                Ok(digest.iter().fold("md5".to_owned(), |text, byte| format!("{text}{byte:02x}")))
            }
            Self::Scram | Self::Any => {
                let mut salt = [0; 16];
                openssl::rand::rand_bytes(&mut salt)?;
                scram(password, &salt, SCRAM_ROUNDS)
            }
        }
    }

    /// Whether what the server stores is this password, hashed in this way.
    pub fn matches(self, role: &str, password: &str, stored: &str) -> Result<bool> {
        let salted = stored.strip_prefix("SCRAM-SHA-256$").and_then(|rest| rest.split('$').next()?.split_once(':'));
        let salted = salted.and_then(|(rounds, salt)| Some((rounds.parse().ok()?, decode_block(salt).ok()?)));
        Ok(match (self, salted) {
            _ if is_hashed(password) => password == stored,
            (Self::Scram | Self::Any, Some((rounds, salt))) => scram(password, &salt, rounds)? == stored,
            (Self::Md5 | Self::Any, None) => Self::Md5.verifier(role, password)? == stored,
            _ => false,
        })
    }
}

/// RFC 5803's form.
fn scram(password: &str, salt: &[u8], rounds: usize) -> Result<String> {
    let (sha256, mut salted) = (MessageDigest::sha256(), [0; 32]);
    openssl::pkcs5::pbkdf2_hmac(password.as_bytes(), salt, rounds.min(i32::MAX as usize), sha256, &mut salted)?;
    let key = PKey::hmac(&salted)?;
    let keyed = |text: &[u8]| Signer::new(sha256, &key)?.sign_oneshot_to_vec(text);
    let [salt, stored, server] =
        [salt, &hash(sha256, &keyed(b"Client Key")?)?, &keyed(b"Server Key")?].map(encode_block);
    Ok(format!("SCRAM-SHA-256${rounds}:{salt}${stored}:{server}"))
}
