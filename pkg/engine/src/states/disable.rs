//! Keeps the highstate, SLS files or state functions from running on this host, through a grain.

use zester_state::prelude::*;
use zester_state::run::{DISABLED_GRAIN, Disabled};

use super::tree::{Faults, Names};

pub const FAMILY: Family =
    Family { functions: &[DISABLE, ENABLE, LIST_DISABLED], rehearsed: Rehearsed::Yes, ..Family::EMPTY };

/// Refuses a run of these SLS files, or with no names the highstate, if that is disabled.
pub fn refuse(cx: &Context, Names(names): &Names) -> std::result::Result<(), Faults> {
    let disabled = Disabled::of(cx);
    let names = names.iter().map(String::as_str).chain(names.is_empty().then_some("highstate"));
    let faults: Faults = names.filter_map(|name| disabled.refusal("file", name)).collect();
    if faults.is_empty() { Ok(()) } else { Err(faults) }
}

/// Keeps `highstate`, SLS files or state functions from running. Each name may be a glob.
#[function("state.disable")]
fn disable(cx: &Scope, states: Names) -> Result<Dict> {
    switch(cx, states, true)
}

/// Takes back `state.disable`.
#[function("state.enable")]
fn enable(cx: &Scope, states: Names) -> Result<Dict> {
    switch(cx, states, false)
}

/// The names given to `state.disable`.
#[function("state.list_disabled")]
fn list_disabled(cx: &Context) -> Result<Vec<String>> {
    Ok(Disabled::of(cx).0)
}

fn switch(cx: &Scope, Names(names): Names, disables: bool) -> Result<Dict> {
    let Disabled(before) = Disabled::of(cx);
    let (mut after, mut lines) = (before.clone(), Vec::new());
    for name in names {
        let already = if after.contains(&name) == disables { "already " } else { "" };
        lines.push(format!("Info: {name} state {already}{}.", if disables { "disabled" } else { "enabled" }));
        if !disables {
            after.retain(|other| *other != name);
        } else if already.is_empty() {
            after.push(name);
        }
    }
    if after != before {
        cx.call_as_module("grains.setval", vec![DISABLED_GRAIN.into(), after.into()], &Dict::new())?;
    }
    Ok(dict! { "res" => true, "msg" => lines.join("\n") })
}
