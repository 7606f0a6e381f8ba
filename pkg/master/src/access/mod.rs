//! Who may ask the master for what. The socket, the API and minions' peer requests all come through here.

mod decisions;
mod logins;
mod rights;
mod throttle;

use std::sync::Arc;

use rights::{Rights, Table};
use zester_config::AccessSettings;
use zester_pattern::{Flags, Regex, glob};
use zester_value::Value;
use zester_wire::MinionId;

use crate::reactor::Cause;

/// The settings' rules, parsed once.
pub struct Access {
    local_users: Table,
    /// By backend.
    logins: Vec<(String, Table)>,
    peers: Table,
    barred_users: Vec<Name>,
    barred_functions: Vec<Name>,
    throttle: throttle::Throttle,
}

#[derive(Clone)]
pub struct Caller {
    /// Whom its jobs are recorded under. Without one, the owner says that with each job.
    pub name: Option<String>,
    /// The reaction that its jobs and events stem from.
    pub cause: Option<Cause>,
    standing: Standing,
}

#[derive(Clone)]
enum Standing {
    /// Root, the master's user, or the master itself.
    Owner,
    User {
        rights: Arc<Rights>,
        token: Option<String>,
    },
    Peer {
        id: MinionId,
        rights: Arc<Rights>,
    },
}

/// As Salt matches a name: as it is, as a glob, or as a whole regular expression.
struct Name {
    text: String,
    regex: Option<Regex>,
}

impl Name {
    fn new(text: &str) -> Self {
        Self { text: text.into(), regex: Regex::new(&format!(r"(?:{text})\Z"), Flags::default()).ok() }
    }

    fn matches(&self, name: &str) -> bool {
        glob::matches(&self.text, name) || self.regex.as_ref().is_some_and(|regex| rights::starts(regex, name))
    }
}

fn items(value: &Value) -> Vec<Value> {
    value.to_vec().unwrap_or_else(|| if value.is_none() { Vec::new() } else { vec![value.clone()] })
}

impl Access {
    /// A rule that cannot be read is logged, and allows nothing.
    pub fn new(settings: &AccessSettings) -> Self {
        let barred = |key| {
            let names = items(&settings.blacklist.get(key).unwrap_or_default());
            names.iter().map(|name| Name::new(&name.to_string())).collect()
        };
        let logins = settings.external_auth.iter().map(|(backend, users)| {
            (backend.to_string(), Table::read("external_auth", &users.as_dict().cloned().unwrap_or_default()))
        });
        let mut peers = Table::read("peer", &settings.peer);
        peers.add_runners("peer_run", &settings.peer_run);
        Self {
            local_users: Table::read("publisher_acl", &settings.publisher_acl),
            logins: logins.collect(),
            peers,
            barred_users: barred("users"),
            barred_functions: barred("modules"),
            throttle: throttle::Throttle::default(),
        }
    }

    fn rights_of_local(&self, user: &str) -> Rights {
        self.local_users.rights(|key| Name::new(key).matches(user))
    }

    /// Whoever has this user id, as the kernel reports it.
    pub fn local(&self, uid: u32) -> Caller {
        if uid == 0 || uid == nix::unistd::geteuid().as_raw() {
            return Caller { name: None, cause: None, standing: Standing::Owner };
        }
        let name = nix::unistd::User::from_uid(uid.into()).ok().flatten().map(|user| user.name);
        let rights = name.as_ref().map(|name| self.rights_of_local(name)).unwrap_or_default();
        Caller::user(name.unwrap_or_else(|| format!("uid {uid}")), rights, None)
    }

    pub fn peer(&self, id: &MinionId) -> Caller {
        let is_for_it = |key: &str| Regex::new(key, Flags::default()).is_ok_and(|it| rights::starts(&it, id.as_str()));
        let standing = Standing::Peer { id: id.clone(), rights: self.peers.rights(is_for_it).into() };
        Caller { name: Some(format!("peer_{id}")), cause: None, standing }
    }
}

impl Caller {
    /// A part of the master, such as `Reactor`.
    pub fn master(name: &str) -> Self {
        Self { name: Some(name.into()), cause: None, standing: Standing::Owner }
    }

    fn user(name: String, rights: Rights, token: Option<String>) -> Self {
        Self { name: Some(name), cause: None, standing: Standing::User { rights: rights.into(), token } }
    }

    pub fn is_owner(&self) -> bool {
        matches!(self.standing, Standing::Owner)
    }

    /// Whether there is anything that it may do besides logging in.
    pub fn has_rights(&self) -> bool {
        self.rights().is_none_or(|rights| !rights.is_empty())
    }

    /// `None` for the owner, who needs none.
    fn rights(&self) -> Option<&Arc<Rights>> {
        match &self.standing {
            Standing::Owner => None,
            Standing::User { rights, .. } | Standing::Peer { rights, .. } => Some(rights),
        }
    }
}
