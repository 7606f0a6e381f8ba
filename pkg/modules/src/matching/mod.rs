//! Whether a target matches this minion.

use zester_state::prelude::*;
use zester_target::{Kind, Subject, Target};

use crate::lookup::merged_over;

pub const FAMILY: Family = Family {
    functions: &[
        COMPOUND,
        FILTER_BY,
        GLOB,
        GRAIN,
        GRAIN_PCRE,
        IFELSE,
        IPCIDR,
        LIST,
        PCRE,
        PILLAR,
        PILLAR_PCRE,
        SEARCH_BY,
    ],
    rehearsed: Rehearsed::Yes,
    ..Family::EMPTY
};

fn is_match(cx: &Context, kind: Kind, expression: &Value, id: Option<&str>, delimiter: &str) -> Result<bool> {
    // A target that a template reads from a missing pillar key.
    if expression.is_none() || *expression == "" {
        return Ok(false);
    }
    let target = Target::from_value(expression, kind, &cx.settings.nodegroups, delimiter)?;
    let pillar = if target.reads_pillar() { cx.pillar()? } else { Dict::new() };
    Ok(target.matches(&Subject { id: id.unwrap_or(&cx.settings.id), grains: &cx.grains(), pillar: &pillar }))
}

macro_rules! matchers {
    ($($function:ident, $name:literal, $kind:ident, $doc:literal;)+) => {$(
        #[doc = $doc]
        #[function($name)]
        fn $function(cx: &Context, tgt: Value, minion_id: Option<String>, #[param(default = ":")] delimiter: String) -> Result<bool> {
            is_match(cx, Kind::$kind, &tgt, minion_id.as_deref(), &delimiter)
        }
    )+};
}

matchers! {
    compound, "match.compound", Compound, "Whether a compound target matches.";
    glob, "match.glob", Glob, "Whether a glob matches the id.";
    grain, "match.grain", Grain, "Whether `grain:glob` matches.";
    grain_pcre, "match.grain_pcre", GrainPcre, "Whether `grain:regex` matches.";
    ipcidr, "match.ipcidr", Ipcidr, "Whether one of the addresses is in a network.";
    list, "match.list", List, "Whether the id is in a list.";
    pcre, "match.pcre", Pcre, "Whether a regular expression matches the id.";
    pillar, "match.pillar", Pillar, "Whether `key:glob` matches the pillar.";
    pillar_pcre, "match.pillar_pcre", PillarPcre, "Whether `key:regex` matches the pillar.";
}

#[derive(Params)]
struct Matcher {
    /// The kind of the targets.
    #[param(default = "compound")]
    tgt_type: String,
    /// An id to match in place of this minion's.
    minion_id: Option<String>,
}

impl Matcher {
    fn matches(&self, cx: &Context, target: &Value) -> Result<bool> {
        is_match(cx, self.tgt_type.parse()?, target, self.minion_id.as_deref(), ":")
    }
}

/// The first entry of a table whose key, a target, matches.
#[function("match.filter_by")]
fn filter_by(
    cx: &Context,
    lookup: Dict,
    #[param(flatten)] matcher: Matcher,
    #[param(default)] merge: Value,
    #[param(default)] merge_lists: bool,
    #[param(default = "default")] default: Value,
) -> Result<Value> {
    for (target, entry) in lookup.iter() {
        if matcher.matches(cx, &target)? {
            return merged_over(entry, &merge, merge_lists);
        }
    }
    Ok(lookup.lookup(&default).unwrap_or_default())
}

/// The keys of a table whose lists of targets have a match.
#[function("match.search_by")]
fn search_by(cx: &Context, lookup: Dict, #[param(flatten)] matcher: Matcher) -> Result<Option<Vec<Value>>> {
    let mut keys = Vec::new();
    for (key, targets) in lookup.iter() {
        for target in zester_state::convert::<Vec<Value>>("lookup", &targets)? {
            keys.extend(matcher.matches(cx, &target)?.then(|| key.clone()));
        }
    }
    Ok(Some(keys).filter(|keys| !keys.is_empty()))
}

/// Given targets and values in turn, and a last value: the value after the first target that matches, else the last.
#[function("match.ifelse")]
fn ifelse(cx: &Context, #[param(variadic)] args: Vec<Value>, #[param(flatten)] matcher: Matcher) -> Result<Value> {
    let (pairs, [otherwise]) = args.as_chunks::<2>() else { fail!("match.ifelse takes an odd number of arguments") };
    for [target, value] in pairs {
        if matcher.matches(cx, target)? {
            return Ok(value.clone());
        }
    }
    Ok(otherwise.clone())
}
