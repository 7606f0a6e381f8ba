//! Finding out what the daemon needs to know, so that it never has to load the engine itself.

use zester_config::{MinionSettings, Table};
use zester_engine::Engine;
use zester_state::{Error, Result};
use zester_value::{Dict, Value, dict, msgpack};

use crate::Link;
use crate::order::MINE_UPDATE;

const DEFAULT_MINE_MINUTES: i32 = 60;

/// There is no `pillar` in the report if it could not be compiled.
pub fn take(settings: &MinionSettings, engine: &Engine, link: Option<&Link>) -> Dict {
    let packed = |data: &Dict| Value::bytes(msgpack::pack(&data.clone().into()));
    let scope = engine.observer();
    let (grains, pillar) = (scope.grains(), scope.pillar());
    let pillar =
        pillar.and_then(without_errors).inspect_err(|error| tracing::error!("cannot read the pillar: {error}")).ok();
    let report = dict! { "grains" => packed(&grains), "nodegroups" => nodegroups(settings, link) };
    report.extend(pillar.as_ref().map(|pillar| ("pillar".into(), packed(pillar))));
    let pillar = pillar.unwrap_or_default();
    let blackout = [&pillar, &grains].into_iter().find(|data| is_set(data, "minion_blackout"));
    let allowed =
        |data: &Dict| data.get("minion_blackout_whitelist").and_then(|names| names.to_vec()).unwrap_or_default();
    report.insert("blackout", blackout.map(allowed));
    let whens = [grains.get("whens"), pillar.get("whens")];
    let tables = dict! {
        "schedule" => schedule(&settings.raw, &pillar),
        "whens" => whens.iter().flatten().filter_map(Value::as_dict).flat_map(Dict::iter).collect::<Dict>(),
        "beacons" => entries(Table::Beacons, &pillar),
        "built_in_beacons" => zester_beacons::built_in_names(&scope),
        "python_stamp" => zester_beacons::python_stamp(&scope, &pillar),
    };
    report.insert("tables", packed(&tables));
    report
}

fn is_set(data: &Dict, name: &str) -> bool {
    data.get(name).is_some_and(|value| value.is_true())
}

fn without_errors(pillar: Dict) -> Result<Dict> {
    pillar.get("_errors").map_or(Ok(pillar), |errors| Err(Error::new(errors)))
}

/// Salt's master leaves `N@name` in a compound target for the minion to expand.
fn nodegroups(settings: &MinionSettings, link: Option<&Link>) -> Dict {
    let theirs = link.and_then(|link| link.send("_master_opts", &Dict::new()).ok()?.get("nodegroups"));
    let nodegroups = settings.nodegroups.shallow_copy();
    nodegroups.extend(theirs.iter().filter_map(Value::as_dict).flat_map(Dict::iter));
    nodegroups
}

fn entries(table: Table, pillar: &Dict) -> Dict {
    table
        .within(pillar, "the pillar")
        .inspect_err(|error| tracing::error!("{error}"))
        .unwrap_or_default()
        .shallow_copy()
}

/// The pillar's entries and the mine's. The daemon reads the others itself.
fn schedule(settings: &Dict, pillar: &Dict) -> Dict {
    let schedule = entries(Table::Schedule, pillar);
    let has_mine = [settings, pillar].iter().any(|source| is_set(source, "mine_functions"));
    if has_mine && settings.get("mine_enabled").is_none_or(|enabled| enabled.is_true()) {
        let minutes = settings.get("mine_interval").unwrap_or(DEFAULT_MINE_MINUTES.into());
        schedule
            .insert(MINE_UPDATE, dict! { "function" => "mine.update", "minutes" => minutes, "return_job" => false });
    }
    schedule
}
