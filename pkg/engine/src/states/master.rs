//! What the master has to say about a state run, besides its files and pillar.

use zester_sls::{Selection, Tree};
use zester_state::prelude::*;

/// How a tree is compiled is the master's to say, as in Salt.
const SET_BY_THE_MASTER: &str = "renderer failhard state_top state_top_saltenv top_file_merging_strategy env_order \
    default_top nodegroups state_auto_order jinja_env jinja_sls_env jinja_trim_blocks jinja_lstrip_blocks \
    state_events";
/// The rest of what Salt's minion obeys.
const UNSUPPORTED: [&str; 1] = ["state_aggregate"];

pub fn adopt_settings(cx: &Scope) -> Result<()> {
    let Some(master) = &cx.sources.master else { return Ok(()) };
    let theirs = master.request("_master_opts", Dict::new())?;
    for (name, value) in SET_BY_THE_MASTER.split_whitespace().filter_map(|name| Some((name, theirs.get(name)?))) {
        match (name, value.as_str()) {
            ("state_top", Some(path)) => {
                cx.opts.insert(name, path.trim_start_matches("salt://").trim_start_matches('/'))
            }
            // A minion that asks for one of these keeps it.
            ("failhard" | "state_events", _) if !value.is_true() => None,
            _ => cx.opts.insert(name, value),
        };
    }
    for name in UNSUPPORTED.into_iter().filter(|name| theirs.get(name).is_some_and(|value| value.is_true())) {
        cx.warn(format!("the master's setting `{name}` is not supported and has no effect"));
    }
    Ok(())
}

/// Adds the states that `master_tops` assign, such as those of an external node classifier.
pub fn add_tops(cx: &Scope, tree: Tree, selection: &mut Selection) -> Result<()> {
    let assigned = match &cx.sources.master {
        None => crate::external::tops(cx)?,
        Some(master) => {
            let opts = cx.opts.shallow_copy();
            opts.extend(dict! { "id" => tree.id, "grains" => tree.grains.clone() }.iter());
            match master.request("_master_tops", dict! { "opts" => opts })? {
                Value::Dict(assigned) => assigned,
                Value::Str(fault) if !fault.is_empty() => fail!("{fault}"),
                _ => fail!("The master's answer about master_tops is not a mapping"),
            }
        }
    };
    let go_first = cx.opts.get("master_tops_first").is_some_and(|value| value.is_true());
    for (saltenv, names) in assigned.iter() {
        let Some(names) = Vec::<String>::from_arg(&names) else {
            fail!("The master's master_tops give the environment '{saltenv}' something other than a list of SLS names")
        };
        selection.merge(&saltenv.to_string(), &names, go_first);
    }
    Ok(())
}
