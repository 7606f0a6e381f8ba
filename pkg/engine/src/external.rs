//! `ext_pillar` and `master_tops`. Only Python can provide one, and one that is missing fails what depends on it.

use zester_python::{Kind, call_plugin, has_plugin};
use zester_sls::Pillar;
use zester_state::Provider;
use zester_state::prelude::*;
use zester_value::merge::Merger;

fn copy(data: &Dict) -> Value {
    Value::from(data.clone()).deep_copy()
}

/// The mapping that `source` gives. An error quotes no value.
fn consult(cx: &Scope, kind: Kind, source: &str, args: Vec<Value>, kwargs: &Dict) -> Result<Dict> {
    let (setting, function) = if kind == Kind::Pillar { ("ext_pillar", "ext_pillar") } else { ("master_tops", "top") };
    let (function, named) = (format!("{source}.{function}"), format!("The {setting} '{source}'"));
    match has_plugin(cx, kind, &function) {
        Provider::Nobody(Some(reason)) => fail!("{named} is not available. {reason}"),
        Provider::Nobody(None) => fail!("{named} is not supported: it is not built in, and _{} lacks it", kind.name()),
        _ => {}
    }
    match call_plugin(cx, kind, &function, args, kwargs).map(|(value, _)| value) {
        Ok(Value::Dict(data)) => Ok(data),
        Ok(nothing) if !nothing.is_true() => Ok(Dict::new()),
        Ok(other) => fail!("{named} gave {}, and not a mapping", other.kind()),
        Err(fault) => fail!("{named} failed: {}", fault.discreet()),
    }
}

/// Runs `compile`, which gets the pillar so far, with the external pillars before or after it.
pub fn with_external_pillars(cx: &Scope, id: &str, overrides: &Dict, compile: impl FnOnce(&Dict) -> Pillar) -> Pillar {
    let flag = |name| cx.opts.get(name).is_some_and(|flag| flag.is_true());
    if !(flag("ext_pillar") || flag("decrypt_pillar")) {
        return compile(&Dict::new());
    }
    let sources = cx.opts.get("ext_pillar").filter(Value::is_true).unwrap_or_else(|| List::new().into());
    let strategy = cx.opts.get("pillar_source_merging_strategy").and_then(|name| name.to_string().parse().ok());
    let merge = |target: &Dict, more: &Dict| {
        Merger::new(target.clone(), strategy.unwrap_or_default(), flag("pillar_merge_lists")).add(more);
    };
    let mut faults =
        Vec::from_iter(flag("decrypt_pillar").then(|| "The setting decrypt_pillar is not supported".into()));
    let mut add_external = |data: &Dict| {
        for entry in sources.to_vec().unwrap_or_else(|| vec![sources.clone()]) {
            let Value::Dict(entry) = entry else {
                faults.push("Each entry of ext_pillar must be a mapping of a name to its options".to_owned());
                continue;
            };
            for (source, options) in entry.iter() {
                let (mut args, mut kwargs) = (vec![id.into(), copy(data)], Dict::new());
                match options.deep_copy() {
                    Value::Dict(named) => kwargs = named,
                    other => args.extend(other.to_vec().unwrap_or_else(|| vec![other])),
                }
                match consult(cx, Kind::Pillar, &source.to_string(), args, &kwargs) {
                    Ok(more) => merge(data, &more),
                    Err(error) => faults.push(error.message),
                }
            }
        }
    };
    let mut pillar = if flag("ext_pillar_first") {
        let data = Dict::new();
        add_external(&data);
        let own = compile(&data);
        merge(&data, &own.data);
        Pillar { data, ..own }
    } else {
        let pillar = compile(&Dict::new());
        add_external(&pillar.data);
        zester_value::merge::update(&pillar.data, overrides, false);
        pillar
    };
    pillar.errors.extend(faults.iter().map(zester_sls::Error::new));
    pillar.safe_errors.extend(faults);
    pillar
}

/// The SLS names that `master_tops` assign, by environment.
pub fn tops(cx: &Scope) -> Result<Dict> {
    let (assigned, Some(sources)) = (Dict::new(), cx.opts.get("master_tops").filter(Value::is_true)) else {
        return Ok(Dict::new());
    };
    let Value::Dict(sources) = sources else { fail!("master_tops must be a mapping of names to their options") };
    for source in sources.keys() {
        let opts = cx.opts.shallow_copy();
        opts.insert("grains", cx.grains());
        let kwargs = dict! { "opts" => opts, "grains" => cx.grains() };
        zester_value::merge::update(
            &assigned,
            &consult(cx, Kind::Tops, &source.to_string(), Vec::new(), &kwargs)?,
            true,
        );
    }
    Ok(assigned)
}
