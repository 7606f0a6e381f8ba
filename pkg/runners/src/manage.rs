//! Which minions answer.

use std::time::Duration;

use zester_state::prelude::*;
use zester_state::{Function, SALT_VERSION};
use zester_wire::operator::{KeyChange, Publish};
use zester_wire::{Call, MinionId, Targeting};

use crate::Seat;
use crate::calling::AnyTarget;
use crate::seat::{master, master_to_change};

pub const RUNNERS: &[Function] = &[
    ALIVED,
    ALLOWED,
    DOWN,
    JOINED,
    LIST_NOT_STATE,
    LIST_STATE,
    NOT_ALIVED,
    NOT_ALLOWED,
    NOT_JOINED,
    NOT_PRESENT,
    PRESENT,
    STATUS,
    UP,
    VERSIONS,
];

/// Calls `function` on the minions. Gives the answers by minion, and who gave none.
pub fn poll(
    cx: &Context,
    target: Targeting,
    function: &str,
    timeout: Option<Duration>,
) -> Result<(Dict, Vec<MinionId>)> {
    let order = Publish::new(target, vec![Call::new(function, Vec::new())]).into();
    let (values, mut silent) = (Dict::new(), Vec::new());
    for (minion, answer) in Seat::of(cx)?.follower_with(timeout, Duration::ZERO)?.gather(order)?.by_minion {
        match answer.returned() {
            Some(returned) => _ = values.insert(&minion, &returned.value),
            None => silent.push(minion),
        }
    }
    Ok((values, silent))
}

#[derive(Params)]
#[params(no_effect = "output gather_job_timeout")]
struct Ping {
    #[param(flatten)]
    target: AnyTarget,
    timeout: Option<Duration>,
}

impl Ping {
    fn send(&self, cx: &Context) -> Result<(Value, Vec<MinionId>)> {
        let (answers, mut silent) = poll(cx, self.target.targeting(), "test.ping", self.timeout)?;
        // A minion whose grains the master lacks may be silent only because the target is not for it.
        let known = master(cx)?.preview(&self.target.targeting())?;
        silent.retain(|minion| known.binary_search(minion).is_ok());
        Ok((answers.keys().collect(), silent))
    }
}

/// The minions that answer a ping, and those that do not.
#[function("manage.status")]
fn status(cx: &Context, #[param(flatten)] ping: Ping) -> Result<Dict> {
    ping.send(cx).map(|(up, down)| dict! { "up" => up, "down" => down.iter().collect::<Value>() })
}

/// The minions that answer a ping.
#[function("manage.up")]
fn up(cx: &Context, #[param(flatten)] ping: Ping) -> Result<Value> {
    Ok(ping.send(cx)?.0)
}

/// The minions that do not answer a ping. `removekeys=True` deletes their keys.
#[function("manage.down")]
fn down(cx: &Scope, #[param(default)] removekeys: bool, #[param(flatten)] ping: Ping) -> Result<Value> {
    let (_, down) = ping.send(cx)?;
    if removekeys {
        let mut master = master_to_change(cx)?;
        let keys =
            master.keys()?.into_iter().filter(|key| key.folder == "minions" && down.binary_search(&key.id).is_ok());
        master.change_keys(keys.map(KeyChange::Delete).collect())?;
    }
    Ok(down.iter().collect())
}

/// The minions by how their release of Salt compares with the one that the master matches.
#[function("manage.versions")]
fn versions(cx: &Context) -> Result<Dict> {
    let numbers = |text: &str| {
        text.split(|c: char| !c.is_ascii_digit()).take(2).map(|it| it.parse::<u32>().ok()).collect::<Vec<_>>()
    };
    let (answers, silent) = poll(cx, Targeting::new("*", "glob"), "test.version", None)?;
    let those =
        |order| answers.iter().filter(move |(_, it)| numbers(&it.to_string()).cmp(&numbers(SALT_VERSION)) == order);
    let groups: [(&str, Dict); 4] = [
        ("Minion offline", silent.iter().map(|minion| (minion, false)).collect()),
        ("Minion requires update", those(std::cmp::Ordering::Less).collect()),
        ("Up to date", those(std::cmp::Ordering::Equal).collect()),
        ("Minion newer than master", those(std::cmp::Ordering::Greater).collect()),
    ];
    let versions: Dict = groups.into_iter().filter(|(_, minions)| !minions.is_empty()).collect();
    versions.insert("Master", SALT_VERSION);
    Ok(versions)
}

#[derive(Params)]
struct Roll {
    /// Only among these ids.
    subset: Option<Vec<String>>,
    /// Give the address of each that is connected.
    #[param(default)]
    show_ip: bool,
}

impl Roll {
    fn call(&self, cx: &Context, connected: bool) -> Result<Value> {
        let presence = master(cx)?.presence()?;
        let counts = |id: &&MinionId| self.subset.as_ref().is_none_or(|ids| ids.iter().any(|it| it == id.as_str()));
        if connected && self.show_ip {
            let known = presence.addresses.iter().filter(|(id, _)| counts(&id));
            return Ok(known.map(|(id, address)| (id, address.to_string())).collect::<Dict>().into());
        }
        Ok(if connected { presence.connected } else { presence.absent }.iter().filter(counts).collect())
    }
}

macro_rules! rolls {
    ($(#[doc = $doc:literal] $connected:literal: $($function:ident $name:literal),+;)+) => {$($(
        #[doc = $doc]
        #[function($name)]
        fn $function(cx: &Context, #[param(flatten)] roll: Roll) -> Result<Value> {
            roll.call(cx, $connected)
        }
    )+)+};
}

rolls! {
    /// The minions that appear to be connected, without asking them.
    true: present "manage.present", alived "manage.alived", allowed "manage.allowed", joined "manage.joined",
        list_state "manage.list_state";
    /// The accepted minions that appear not to be connected.
    false: not_present "manage.not_present", not_alived "manage.not_alived", not_allowed "manage.not_allowed",
        not_joined "manage.not_joined", list_not_state "manage.list_not_state";
}
