//! Who besides root may command the minions. The master reads the rules; here they are only data.

use std::time::Duration;

use zester_value::{Dict, Value};

use crate::reader::Reader;

const BACKENDS: [&str; 4] = ["auto", "file", "pam", "sharedsecret"];

#[derive(Clone)]
pub struct AccessSettings {
    /// By local user.
    pub publisher_acl: Dict,
    /// Its `users` and `modules`.
    pub blacklist: Dict,
    /// Whether `publisher_acl` also holds for one who became root through sudo.
    pub sudo_acl: bool,
    /// By backend, and then by user or group.
    pub external_auth: Dict,
    /// Whether the rights under `*` also go to users who are named.
    pub permissive_acl: bool,
    pub token_expire: Duration,
    /// True, or by backend the users who may choose their token's life.
    pub token_expire_user_override: Value,
    /// By minion: what it may publish, and which runners it may call.
    pub peer: Dict,
    pub peer_run: Dict,
}

impl AccessSettings {
    pub(crate) fn read(reader: &mut Reader) -> Self {
        let external_auth: Dict = reader.get("external_auth", Dict::new());
        for backend in external_auth.keys().filter(|backend| !BACKENDS.iter().any(|known| backend == known)) {
            let known = BACKENDS.join(", ");
            reader.warn("external_auth", &format!("supports only {known}: nobody can log in through {backend}"));
        }
        Self {
            publisher_acl: reader.get("publisher_acl", Dict::new()),
            blacklist: reader.get("publisher_acl_blacklist", Dict::new()),
            sudo_acl: reader.get("sudo_acl", false),
            external_auth,
            permissive_acl: reader.get("permissive_acl", false),
            token_expire: reader.get("token_expire", 43_200),
            token_expire_user_override: reader.raw().get("token_expire_user_override").unwrap_or_default(),
            peer: reader.get("peer", Dict::new()),
            peer_run: reader.get("peer_run", Dict::new()),
        }
    }

    /// Whether any local user has a reason to open the operator's socket.
    pub fn admits_other_users(&self) -> bool {
        !(self.publisher_acl.is_empty() && self.external_auth.is_empty())
    }
}
