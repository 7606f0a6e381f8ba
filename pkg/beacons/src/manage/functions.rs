use zester_config::Table;
use zester_kit::table::{Edit, Intent, Listing, answer, said};
use zester_python::{Kind, plugin_files};
use zester_state::prelude::*;

use super::{Beacons, check_python};

#[derive(Params)]
#[params(no_effect = "timeout")]
struct Manner {
    /// Only say what would change.
    #[param(default)]
    test: bool,
}

/// The beacons that are configured, from the settings and the pillar.
#[function("beacons.list", no_effect = "timeout")]
fn list(
    cx: &Context,
    #[param(default = true)] return_yaml: bool,
    #[param(default = true)] include_pillar: bool,
    #[param(default = true)] include_opts: bool,
) -> Result<Value> {
    let listed = Beacons::read(cx)?.0.merged(include_opts, include_pillar);
    if return_yaml { Listing::as_yaml(Table::Beacons, listed) } else { Ok(listed.into()) }
}

/// The kinds of beacon that there are, with the files of the tree's `_beacons`.
#[function("beacons.list_available", no_effect = "timeout")]
fn list_available(cx: &Context, #[param(default = true)] return_yaml: bool) -> Result<Value> {
    let files = plugin_files(cx, Kind::Beacons).into_iter().map(|(name, _)| name);
    let mut names: Vec<_> = crate::built_in_names(cx).into_iter().map(str::to_owned).chain(files).collect();
    names.sort();
    if return_yaml { Listing::as_yaml(Table::Beacons, names) } else { Ok(names.into()) }
}

fn define(cx: &Scope, beacons: &Beacons, name: &str, data: &Value, manner: &Manner) -> Result<Dict> {
    let intent = beacons.define(cx, name, data, false)?;
    check_python(cx, name, data)?;
    intent.carry_out(cx, manner.test)
}

/// Adds a beacon, given its list of options.
#[function("beacons.add")]
fn add(cx: &Scope, name: String, beacon_data: Value, #[param(flatten)] manner: Manner) -> Result<Dict> {
    let beacons = Beacons::read(cx)?;
    answer(|| match beacons.get(&name) {
        Some(_) => Ok(said(true, format!("Beacon {name} is already configured."))),
        None => define(cx, &beacons, &name, &beacon_data, &manner),
    })
}

/// Replaces a beacon's list of options.
#[function("beacons.modify")]
fn modify(cx: &Scope, name: String, beacon_data: Value, #[param(flatten)] manner: Manner) -> Result<Dict> {
    let beacons = Beacons::read(cx)?;
    answer(|| match beacons.get(&name) {
        None => fail!("Beacon {name} is not configured."),
        Some(old) if old == beacon_data => Ok(said(true, format!("Job {name} in correct state"))),
        Some(_) => define(cx, &beacons, &name, &beacon_data, &manner),
    })
}

/// Deletes a beacon.
#[function("beacons.delete")]
fn delete(cx: &Scope, name: String, #[param(flatten)] manner: Manner) -> Result<Dict> {
    let beacons = Beacons::read(cx)?;
    answer(|| match beacons.get(&name) {
        None => Ok(said(true, format!("Beacon item {name} not found."))),
        Some(_) => beacons.delete(&name, false)?.carry_out(cx, manner.test),
    })
}

/// Deletes every beacon but the pillar's.
#[function("beacons.reset")]
fn reset(cx: &Scope, #[param(flatten)] manner: Manner) -> Result<Dict> {
    let (listing, preview, done) =
        (Beacons::read(cx)?.0, "Beacons would be reset.".into(), "Beacon configuration reset.".into());
    let changes = listing.own.keys().map(|name| (name, "removed")).collect();
    Intent { edit: listing.delete(listing.own.keys(), false), preview, done, changes }.carry_out(cx, manner.test)
}

/// Writes the changes so far into `minion.d/beacons.conf`, where Salt would find them too.
#[function("beacons.save")]
fn save(cx: &Scope, #[param(flatten)] manner: Manner) -> Result<Dict> {
    let path = Table::Beacons.saved_path(&cx.settings);
    let [preview, done] = ["would be saved", "saved"].map(|verb| format!("Beacons {verb} to {}.", path.display()));
    Intent { edit: Edit::saving_all(cx, Table::Beacons)?, preview, done, changes: Dict::new() }
        .carry_out(cx, manner.test)
}

fn switch_all(cx: &Scope, enables: bool, manner: &Manner) -> Result<Dict> {
    let word = if enables { "Enabled" } else { "Disabled" };
    let intent = Intent {
        edit: Beacons::read(cx)?.0.edit("enabled", Some(enables.into()), false)?,
        preview: format!("Beacons would be {}.", word.to_lowercase()),
        done: format!("{word} beacons on minion."),
        changes: dict! { "beacons" => word.to_lowercase() },
    };
    intent.carry_out(cx, manner.test)
}

/// Takes back `beacons.disable`.
#[function("beacons.enable")]
fn enable(cx: &Scope, #[param(flatten)] manner: Manner) -> Result<Dict> {
    switch_all(cx, true, &manner)
}

/// Stops every beacon.
#[function("beacons.disable")]
fn disable(cx: &Scope, #[param(flatten)] manner: Manner) -> Result<Dict> {
    switch_all(cx, false, &manner)
}

fn switch(cx: &Scope, name: &str, enables: bool, manner: &Manner) -> Result<Dict> {
    answer(|| match Beacons::read(cx)?.switch(name, enables)? {
        Some(intent) => intent.carry_out(cx, manner.test),
        None => Ok(said(true, format!("Job {name} in correct state"))),
    })
}

/// Starts a beacon again.
#[function("beacons.enable_beacon")]
fn enable_beacon(cx: &Scope, name: String, #[param(flatten)] manner: Manner) -> Result<Dict> {
    switch(cx, &name, true, &manner)
}

/// Stops a beacon.
#[function("beacons.disable_beacon")]
fn disable_beacon(cx: &Scope, name: String, #[param(flatten)] manner: Manner) -> Result<Dict> {
    switch(cx, &name, false, &manner)
}
