//! `wheel`: the minions' keys.

use zester_pattern::glob;
use zester_state::Function;
use zester_state::prelude::*;
use zester_wire::crypto::{self, PrivateKey};
use zester_wire::operator::{Key, KeyChange};

use crate::Seat;
use crate::seat::{master, master_to_change};

pub const FUNCTIONS: &[Function] = &[
    ACCEPT,
    ACCEPT_DICT,
    CONNECTED,
    DELETE,
    DELETE_DICT,
    FINGER,
    FINGER_MASTER,
    GEN_ACCEPT,
    GENERATE,
    GLOB_MATCH,
    LIST,
    LIST_ALL,
    MASTER_KEY_STR,
    NAME_MATCH,
    PRINT,
    REJECT,
    REJECT_DICT,
];

const ACCEPTED: &str = "minions";
const PENDING: &str = "minions_pre";
const REJECTED: &str = "minions_rejected";
const DENIED: &str = "minions_denied";

/// Which keys.
enum Choice {
    /// In a list, or separated by commas.
    Globs(Vec<String>),
    /// Ids by state.
    Named(Dict),
}

impl FromArg for Choice {
    fn expected() -> String {
        "globs, or lists of ids by state".into()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        Dict::from_arg(value).map(Self::Named).or_else(|| Vec::from_arg(value).map(Self::Globs))
    }
}

impl Choice {
    fn takes(&self, key: &Key) -> bool {
        match self {
            Self::Globs(globs) => {
                globs.iter().flat_map(|it| it.split(',')).any(|it| glob::matches(it, key.id.as_str()))
            }
            Self::Named(named) => {
                let ids = named.get(&key.folder).as_ref().and_then(Vec::<String>::from_arg).unwrap_or_default();
                ids.iter().any(|id| id == key.id.as_str())
            }
        }
    }

    fn keys(&self, cx: &Context) -> Result<Vec<Key>> {
        Ok(master(cx)?.keys()?.into_iter().filter(|key| self.takes(key)).collect())
    }

    /// Gives where the chosen keys are afterwards.
    fn change(&self, cx: &Scope, from: &[(&str, bool)], change: fn(Key) -> KeyChange) -> Result<Dict> {
        let (mut master, mut keys) = (master_to_change(cx)?, self.keys(cx)?);
        let ids: std::collections::BTreeSet<_> = keys.iter().map(|key| key.id.clone()).collect();
        keys.retain(|key| from.contains(&(&key.folder, true)));
        // A denied key replaces the id's other key, so it goes last.
        keys.sort_by_key(|key| key.folder == DENIED);
        master.change_keys(keys.into_iter().map(change).collect())?;
        Ok(ids_by_state(master.keys()?.into_iter().filter(|key| ids.contains(&key.id))))
    }
}

fn ids_by_state(keys: impl IntoIterator<Item = Key>) -> Dict {
    let states = Dict::new();
    for key in keys {
        let ids = states.get(&key.folder).and_then(|ids| ids.as_list().cloned()).unwrap_or_default();
        ids.push(&key.id);
        states.insert(key.folder, ids);
    }
    states
}

fn described(keys: Vec<Key>, describe: impl Fn(&str) -> Result<String>) -> Result<Dict> {
    let states = Dict::new();
    for key in keys {
        let by_id = states.get(&key.folder).and_then(|ids| ids.as_dict().cloned()).unwrap_or_default();
        by_id.insert(&key.id, describe(&key.pem)?);
        states.insert(key.folder, by_id);
    }
    Ok(states)
}

/// The ids in each state.
#[function("key.list_all")]
fn list_all(cx: &Context) -> Result<Dict> {
    let all: Dict = [ACCEPTED, PENDING, REJECTED, DENIED].into_iter().map(|state| (state, List::new())).collect();
    all.extend(ids_by_state(master(cx)?.keys()?).iter());
    let folder = &Seat::of(cx)?.settings.pki_dir;
    all.insert(
        "local",
        ["master.pem", "master.pub"].into_iter().filter(|name| folder.join(name).exists()).collect::<Value>(),
    );
    Ok(all)
}

/// The ids in one state: `accepted`, `pre` or `unaccepted`, `rejected`, `denied`, or `all`.
#[function("key.list")]
fn list(cx: &Context, #[param(name = "match")] state: String) -> Result<Dict> {
    let names = [("acc", ACCEPTED), ("pre", PENDING), ("un", PENDING), ("rej", REJECTED), ("den", DENIED)];
    match names.into_iter().find(|(start, _)| state.starts_with(start)) {
        Some((_, folder)) => Ok(dict! { folder => list_all(cx)?.get(folder) }),
        None if state == "all" => list_all(cx),
        None => fail!("'match' must be accepted, unaccepted, rejected, denied or all"),
    }
}

/// The ids that match, by state.
#[function("key.glob_match")]
fn glob_match(cx: &Context, #[param(name = "match")] choice: Choice) -> Result<Dict> {
    choice.keys(cx).map(ids_by_state)
}

/// The same as `key.glob_match`.
#[function("key.name_match")]
fn name_match(cx: &Context, #[param(name = "match")] choice: Choice) -> Result<Dict> {
    glob_match(cx, choice)
}

/// The public keys that match.
#[function("key.print")]
fn print(cx: &Context, #[param(name = "match")] choice: Choice) -> Result<Dict> {
    described(choice.keys(cx)?, |pem| Ok(pem.into()))
}

/// The fingerprints of the keys that match.
#[function("key.finger")]
fn finger(cx: &Context, #[param(name = "match")] choice: Choice, hash_type: Option<String>) -> Result<Dict> {
    let hash_type = hash_type.unwrap_or(Seat::of(cx)?.settings.hash_type.clone());
    described(choice.keys(cx)?, |pem| Ok(crypto::fingerprint(pem, &hash_type)?))
}

fn master_key(cx: &Context) -> Result<String> {
    let path = Seat::of(cx)?.settings.pki_dir.join("master.pub");
    crypto::read_pem(&path)?.ok_or_else(|| Error::new(format_args!("{} is missing", path.display())))
}

/// The master's public key.
#[function("key.master_key_str")]
fn master_key_str(cx: &Context) -> Result<Dict> {
    Ok(dict! { "local" => dict! { "master.pub" => master_key(cx)? } })
}

/// The fingerprint of the master's key.
#[function("key.finger_master")]
fn finger_master(cx: &Context, hash_type: Option<String>) -> Result<Dict> {
    let hash_type = hash_type.unwrap_or(Seat::of(cx)?.settings.hash_type.clone());
    Ok(dict! { "local" => dict! { "master.pub" => crypto::fingerprint(&master_key(cx)?, &hash_type)? } })
}

macro_rules! changes {
    ($(#[doc = $doc:literal] $($function:ident $name:literal),+: $change:ident $flags:tt;)+) => {
        $($(changes!(@one $doc $function $name $change $flags);)+)+
    };
    (@one $doc:literal $function:ident $name:literal $change:ident { $($state:ident),+; $($flag:ident $extra:ident),* }) => {
        #[doc = $doc]
        #[function($name)]
        fn $function(cx: &Scope, #[param(name = "match")] choice: Choice, $(#[param(default)] $flag: bool),*) -> Result<Dict> {
            choice.change(cx, &[$(($state, true),)+ $(($extra, $flag)),*], KeyChange::$change)
        }
    };
}

changes! {
    /// Accepts the pending keys that match.
    accept "key.accept", accept_dict "key.accept_dict": Accept { PENDING; include_rejected REJECTED, include_denied DENIED };
    /// Rejects the pending keys that match.
    reject "key.reject", reject_dict "key.reject_dict": Reject { PENDING; include_accepted ACCEPTED, include_denied DENIED };
    /// Deletes the keys that match.
    delete "key.delete", delete_dict "key.delete_dict": Delete { ACCEPTED, PENDING, REJECTED, DENIED; };
}

/// Makes a key pair, and keeps neither half.
#[function("key.gen")]
fn generate(
    _: &Context,
    #[param(name = "id_")] _id: Option<String>,
    #[param(default = 2048)] keysize: u32,
) -> Result<Dict> {
    let key = PrivateKey::generate(keysize.max(2048))?;
    Ok(dict! { "priv" => String::from_utf8_lossy(&key.to_pem()?).into_owned(), "pub" => key.public()?.to_pem()? })
}

/// Makes a key pair and accepts it for an id. It gives nothing if the id has a key, unless `force` is set.
#[function("key.gen_accept")]
fn gen_accept(
    cx: &Scope,
    #[param(name = "id_")] id: String,
    #[param(default = 2048)] keysize: u32,
    #[param(default)] force: bool,
) -> Result<Dict> {
    let (id, mut master) = (id.parse()?, master_to_change(cx)?);
    if !force && master.keys()?.iter().any(|key| key.id == id && key.folder != DENIED) {
        return Ok(Dict::new());
    }
    let pair = generate(cx, None, keysize)?;
    master.change_keys(vec![KeyChange::Install { id, pem: pair.get("pub").unwrap_or_default().to_string() }])?;
    Ok(pair)
}

/// The minions that appear to be connected.
#[function("minions.connected")]
fn connected(cx: &Context) -> Result<Value> {
    Ok(master(cx)?.presence()?.connected.iter().collect())
}
