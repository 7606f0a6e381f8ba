//! One look-up across the settings, the grains and the pillar.

use zester_pattern::glob;
use zester_state::prelude::*;
use zester_value::merge::{self, Strategy};

pub const FAMILY: Family = Family {
    functions: &[BACKUP_MODE, DOT_VALS, GET, ITEMS, MANAGE_MODE, MERGE, OPTION, VALID_FILEPROTO],
    rehearsed: Rehearsed::Yes,
    ..Family::EMPTY
};

/// The places to leave out.
#[derive(Default, Params)]
struct Omitted {
    /// Leave out the settings.
    #[param(default)]
    omit_opts: bool,
    /// Leave out the pillar.
    #[param(default)]
    omit_pillar: bool,
    /// Leave out the pillar's `master` key.
    #[param(default)]
    omit_master: bool,
    /// Leave out the grains.
    #[param(default)]
    omit_grains: bool,
}

impl Omitted {
    /// The strongest first. The pillar is compiled only if the search gets that far.
    fn places<'a>(&self, cx: &'a Context) -> impl Iterator<Item = Result<Dict>> + use<'a> {
        type Place = fn(&Context) -> Result<Dict>;
        let places: [(bool, Place); 5] = [
            (self.omit_opts, |cx| Ok(cx.opts.clone())),
            (self.omit_grains, |cx| Ok(cx.grains())),
            (self.omit_pillar, Context::pillar),
            (self.omit_master, |cx| {
                Ok(cx.pillar()?.get("master").and_then(|it| it.as_dict().cloned()).unwrap_or_default())
            }),
            (false, |_| Ok(dict! { "hosts.file" => "/etc/hosts", "aliases.file" => "/etc/aliases" })),
        ];
        places.into_iter().filter(|(is_omitted, _)| !is_omitted).map(move |(_, place)| place(cx))
    }

    fn first(&self, cx: &Context, find: impl Fn(Dict) -> Option<Value>) -> Result<Option<Value>> {
        self.places(cx).find_map(|place| place.map(&find).transpose()).transpose()
    }
}

/// The value at a path in the settings, else the grains, else the pillar.
#[function("config.get")]
fn get(
    cx: &Context,
    key: String,
    #[param(default = "")] default: Value,
    #[param(default = ":")] delimiter: String,
    /// `recurse` or `overwrite`: merge what all the places have.
    merge: Option<String>,
    #[param(flatten)] omitted: Omitted,
) -> Result<Value> {
    let found = match merge {
        None => omitted.first(cx, |place| Value::from(place).traverse(&key, &delimiter))?,
        Some(strategy) => {
            let strategy = if strategy == "overwrite" { Strategy::Overwrite } else { Strategy::Recurse };
            let top = key.split(&delimiter).next().unwrap_or_default();
            let places = Omitted::default().places(cx).collect::<Result<Vec<_>>>()?;
            let parts = places.iter().rev().filter_map(|place| Some(dict! { top => place.get(top)? }));
            Value::from(parts.fold(Dict::new(), |all, part| merge::merge(&all, &part, strategy, false)))
                .traverse(&key, &delimiter)
        }
    };
    if found.as_ref().and_then(Value::as_str).is_some_and(|text| text.starts_with("sdb://")) {
        fail!("'{key}' is an sdb:// reference, which zester does not support");
    }
    Ok(found.unwrap_or(default))
}

/// The value of a top-level key in the settings, else the grains, else the pillar.
#[function("config.option")]
fn option(
    cx: &Context,
    value: String,
    default: Option<Value>,
    #[param(flatten)] omitted: Omitted,
    /// Leave out all of them.
    #[param(default)]
    omit_all: bool,
    /// Take the key as a glob, and return every match.
    #[param(default)]
    wildcard: bool,
) -> Result<Value> {
    let omitted = if omit_all {
        Omitted { omit_opts: true, omit_pillar: true, omit_master: true, omit_grains: true }
    } else {
        omitted
    };
    if !wildcard {
        return Ok(omitted.first(cx, |place| place.get(&value))?.or(default).unwrap_or_else(|| "".into()));
    }
    let places = omitted.places(cx).collect::<Result<Vec<_>>>()?;
    let matches: Dict =
        places.iter().rev().flat_map(Dict::iter).filter(|(key, _)| glob::matches(&value, &key.to_string())).collect();
    Ok(default.filter(|_| matches.is_empty()).unwrap_or(matches.into()))
}

/// A top-level key, with the lists or mappings of the settings and the pillar joined.
#[function("config.merge")]
fn merge(
    cx: &Context,
    value: String,
    #[param(default = "")] default: Value,
    #[param(flatten)] omitted: Omitted,
) -> Result<Value> {
    let places = Omitted { omit_grains: true, ..omitted }.places(cx).collect::<Result<Vec<_>>>()?;
    let joined =
        places.iter().filter_map(|place| place.get(&value)).reduce(|stronger, weaker| match (&stronger, weaker) {
            (Value::Dict(stronger), Value::Dict(weaker)) => {
                weaker.iter().chain(stronger.iter()).collect::<Dict>().into()
            }
            (Value::List(stronger), Value::List(weaker)) => stronger.iter().chain(weaker.iter()).collect(),
            _ => stronger,
        });
    Ok(joined.unwrap_or(default))
}

/// The settings whose names start with this word and a dot.
#[function("config.dot_vals")]
fn dot_vals(cx: &Context, value: String) -> Result<Value> {
    let omitted = Omitted { omit_grains: true, omit_pillar: true, ..Omitted::default() };
    option(cx, format!("{value}.*"), None, omitted, false, true)
}

/// All the settings.
#[function("config.items")]
fn items(cx: &Context) -> Result<Dict> {
    Ok(cx.opts.clone())
}

/// The given backup mode, or else the setting.
#[function("config.backup_mode")]
fn backup_mode(cx: &Context, #[param(default = "")] backup: Value) -> Result<Value> {
    if backup.is_true() {
        Ok(backup)
    } else {
        option(cx, "backup_mode".to_owned(), None, Omitted::default(), false, false)
    }
}

/// A file mode as four digits.
#[function("config.manage_mode")]
fn manage_mode(_: &Context, mode: Option<String>) -> Result<Option<String>> {
    Ok(mode.map(|mode| format!("{:0>4}", mode.trim_matches(['"', '\'']).trim_start_matches(['0', 'o']))))
}

/// Whether Salt would take this as a file's source.
#[function("config.valid_fileproto")]
fn valid_fileproto(_: &Context, uri: String) -> Result<bool> {
    Ok(matches!(uri.split_once("://"), Some(("salt" | "file" | "http" | "https" | "ftp" | "swift" | "s3", _))))
}
