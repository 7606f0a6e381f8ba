//! Which minions answer.

use std::time::Duration;

use zester_master::keys::{KeyState, KeyStore};
use zester_value::{Value, dict};
use zester_wire::{MinionId, Targeting};

use super::{Function, Runner};
use crate::common::Failure;

pub const FUNCTIONS: &[Function] = &[
    Function {
        name: "manage.down",
        parameters: &["removekeys", "tgt", "tgt_type", "timeout"],
        about: "The minions that do not answer a ping. removekeys=True deletes their keys.",
        run: down,
    },
    Function {
        name: "manage.present",
        parameters: &[],
        about: "The minions that appear to be connected, without asking them.",
        run: |runner| {
            runner.master.presence().map_err(Failure::from).and_then(|presence| runner.print(list(&presence.connected)))
        },
    },
    Function {
        name: "manage.status",
        parameters: &["tgt", "tgt_type", "timeout"],
        about: "The minions that answer a ping, and those that do not.",
        run: |runner| ping(runner).and_then(|(up, down)| runner.print(dict! { "up" => up, "down" => list(&down) })),
    },
    Function {
        name: "manage.up",
        parameters: &["tgt", "tgt_type", "timeout"],
        about: "The minions that answer a ping.",
        run: |runner| ping(runner).and_then(|(up, _)| runner.print(up)),
    },
];

fn list(minions: &[MinionId]) -> Value {
    minions.iter().collect()
}

fn ping(runner: &mut Runner) -> Result<(Value, Vec<MinionId>), Failure> {
    if let Some(seconds) = runner.number::<u32>("timeout")? {
        runner.timeout = Duration::from_secs(seconds.into());
    }
    let target = Targeting::new(runner.text("tgt").unwrap_or("*"), runner.text("tgt_type").unwrap_or("glob"));
    let (answers, mut silent) = runner.poll(target.clone(), "test.ping")?;
    // A minion whose grains the master lacks may be silent only because the target is not for it.
    let known = runner.master.preview(&target)?;
    silent.retain(|minion| known.binary_search(minion).is_ok());
    Ok((answers.keys().collect(), silent))
}

fn down(runner: &mut Runner) -> Result<(), Failure> {
    let removes_keys = runner.flag("removekeys", false)?;
    let (_, down) = ping(runner)?;
    if removes_keys {
        let keys = KeyStore::new(&runner.settings.pki_dir);
        down.iter().try_for_each(|minion| keys.remove(KeyState::Accepted, minion))?;
        keys.sync()?;
        runner.master.keys_changed(true)?;
    }
    runner.print(list(&down))
}
