use zester_state::prelude::*;
use zester_value::{json, merge, yaml};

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

choices!(
    enum Format {
        Yaml = "yaml",
        Json = "json",
    }
);

/// Data as YAML or JSON.
#[function("slsutil.serialize")]
fn serialize(
    _: &Context,
    serializer: Format,
    obj: Value,
    indent: Option<u16>,
    sort_keys: Option<bool>,
    default_flow_style: Option<bool>,
) -> Result<String> {
    if serializer == Format::Json {
        let options = json::DumpOptions {
            indent: indent.map(Into::into),
            sort_keys: sort_keys == Some(true),
            ..Default::default()
        };
        return Ok(json::dump(&obj, &options)?);
    }
    let options = yaml::DumpOptions {
        flow: default_flow_style
            .map_or(yaml::Flow::Leaves, |flow| if flow { yaml::Flow::Always } else { yaml::Flow::Never }),
        sort_keys: if sort_keys == Some(false) { yaml::SortKeys::Never } else { yaml::SortKeys::Always },
        indent: indent.map_or(2, Into::into),
        allow_unicode: false,
        ..Default::default()
    };
    let text = yaml::dump(&obj, &options)?;
    Ok(text.strip_suffix("\n...\n").or_else(|| text.strip_suffix('\n')).unwrap_or(&text).to_owned())
}

/// YAML or JSON as data.
#[function("slsutil.deserialize")]
fn deserialize(_: &Context, serializer: Format, stream_or_string: String) -> Result<Value> {
    Ok(if serializer == Format::Json { json::load(&stream_or_string)? } else { yaml::load(&stream_or_string)? })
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
