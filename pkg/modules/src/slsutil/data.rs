use zester_state::prelude::*;
use zester_value::{json, merge, yaml};

use crate::file::serialize::formats::{Format, dump_plainly};

/// Merges `upd` into `dest`, in place.
#[function("slsutil.update")]
fn update(
    _: &Context,
    dest: Dict,
    upd: Dict,
    #[param(default = true)] recursive_update: bool,
    #[param(default)] merge_lists: bool,
) -> Result<Dict> {
    if recursive_update {
        merge::update(&dest, &upd, merge_lists);
    } else {
        dest.extend(upd.iter());
    }
    Ok(dest)
}

#[derive(Params)]
struct Merging {
    /// smart, recurse, overwrite, aggregate, list or none.
    #[param(default = "smart")]
    strategy: String,
    /// Matters to Salt only for `yamlex`.
    #[param(name = "renderer")]
    _renderer: Option<String>,
    /// Join lists, where otherwise the later one wins.
    #[param(default)]
    merge_lists: bool,
}

/// A new mapping, with `obj_b` merged over `obj_a`.
#[function("slsutil.merge")]
fn merge(_: &Context, obj_a: Dict, obj_b: Dict, #[param(flatten)] merging: Merging) -> Result<Dict> {
    Ok(merge::merge(&obj_a, &obj_b, merging.strategy.parse()?, merging.merge_lists))
}

/// A new mapping, with each of a list merged over those before it.
#[function("slsutil.merge_all")]
fn merge_all(_: &Context, lst: Vec<Dict>, #[param(flatten)] merging: Merging) -> Result<Dict> {
    let strategy = merging.strategy.parse()?;
    Ok(lst.iter().fold(Dict::new(), |all, next| merge::merge(&all, next, strategy, merging.merge_lists)))
}

/// Data as YAML, JSON, TOML or INI. Other named arguments are the serializer's options.
#[function("slsutil.serialize")]
fn serialize(cx: &Context, serializer: Format, obj: Value, #[param(rest)] options: Dict) -> Result<String> {
    dump_plainly(cx, serializer, &obj, &options)
}

/// YAML or JSON as data.
#[function("slsutil.deserialize")]
fn deserialize(_: &Context, serializer: Format, stream_or_string: String) -> Result<Value> {
    match serializer {
        Format::Yaml => Ok(yaml::load(&stream_or_string)?),
        Format::Json => Ok(json::load(&stream_or_string)?),
        Format::Toml | Format::Ini => fail!("slsutil.deserialize does not support {serializer}"),
    }
}

/// One of two words, by whether a value is true.
#[function("slsutil.boolstr")]
fn boolstr(
    _: &Context,
    value: Value,
    #[param(default = "true")] r#true: Value,
    #[param(default = "false")] r#false: Value,
) -> Result<Value> {
    Ok(if value.is_true() { r#true } else { r#false })
}
