//! Who is at the other end of the operator's socket.

use serde::{Deserialize, Serialize};
use zester_value::{Dict, Value, dict};

use crate::Jid;
use crate::fields::packed;

#[derive(Clone, Serialize, Deserialize)]
pub enum Credentials {
    Password(Password),
    Token(String),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Password {
    /// The key of `external_auth` that checks it.
    pub eauth: String,
    pub username: String,
    pub password: String,
    pub wants_token: bool,
    /// In seconds. It counts only with `token_expire_user_override`.
    pub token_expire: Option<u64>,
    /// The address that the API took it from, for the limit on failed logins.
    pub source: Option<String>,
}

impl std::fmt::Debug for Credentials {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("Credentials")
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Login {
    pub name: String,
    pub eauth: String,
    pub token: Option<String>,
    /// Unix seconds.
    pub start: f64,
    pub expire: f64,
    /// The user's rights, as the settings have them.
    #[serde(with = "packed")]
    pub perms: Vec<Value>,
}

impl Login {
    /// As Salt describes a token.
    pub fn as_token(&self) -> Dict {
        dict! {
            "token" => self.token.clone(), "name" => &self.name, "eauth" => &self.eauth,
            "start" => self.start, "expire" => self.expire,
        }
    }
}

/// What a runner's own requests are part of.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Behalf {
    pub user: String,
    pub job: Option<Jid>,
}
