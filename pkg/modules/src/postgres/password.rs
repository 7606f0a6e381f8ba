//! A role's password is hashed here, so that the server's log never has it.

use openssl::base64::encode_block;
use openssl::hash::{MessageDigest, hash};
use openssl::pkey::PKey;
use openssl::sign::Signer;
use zester_state::prelude::*;

const SCRAM_ROUNDS: usize = 4096;

#[derive(Clone, Copy)]
pub enum Hashing {
    Md5,
    Scram,
}

impl FromArg for Hashing {
    fn expected() -> String {
        "md5 or scram-sha-256".to_owned()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        match value.as_str() {
            Some("scram-sha-256") => Some(Self::Scram),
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
            Self::Scram => scram(password),
        }
    }
}

/// RFC 5803's form.
fn scram(password: &str) -> Result<String> {
    let (sha256, mut salt, mut salted) = (MessageDigest::sha256(), [0; 16], [0; 32]);
    openssl::rand::rand_bytes(&mut salt)?;
    openssl::pkcs5::pbkdf2_hmac(password.as_bytes(), &salt, SCRAM_ROUNDS, sha256, &mut salted)?;
    let key = PKey::hmac(&salted)?;
    let keyed = |text: &[u8]| Signer::new(sha256, &key)?.sign_oneshot_to_vec(text);
    let [salt, stored, server] =
        [&salt[..], &hash(sha256, &keyed(b"Client Key")?)?, &keyed(b"Server Key")?].map(encode_block);
    Ok(format!("SCRAM-SHA-256${SCRAM_ROUNDS}:{salt}${stored}:{server}"))
}
