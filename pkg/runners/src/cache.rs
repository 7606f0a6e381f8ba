//! What the master has of each minion: its grains, its pillar and its mine.

use zester_fleet::Order;
use zester_state::Function;
use zester_state::prelude::*;
use zester_value::argument;
use zester_wire::operator::{MinionData, Publish};
use zester_wire::{Call, Targeting};

use crate::Seat;
use crate::calling::AnyTarget;
use crate::seat::{master, master_to_change};

pub const RUNNERS: &[Function] = &[
    CLEAR_ALL,
    CLEAR_GRAINS,
    CLEAR_MINE,
    CLEAR_MINE_FUNC,
    CLEAR_PILLAR,
    COMPOUND_MATCHES,
    GRAINS,
    MINE,
    MINE_GET,
    MINE_UPDATE,
    PILLAR,
];

fn cached(cx: &Context, data: MinionData, target: &AnyTarget) -> Result<Dict> {
    Ok(master(cx)?.cached(data, &target.targeting())?.iter().filter(|(_, found)| !found.is_none()).collect())
}

/// The grains that each minion last sent.
#[function("cache.grains")]
fn grains(cx: &Context, #[param(flatten)] target: AnyTarget) -> Result<Dict> {
    cached(cx, MinionData::Grains, &target)
}

/// The pillar that each minion last got, without what was decrypted for it.
#[function("cache.pillar")]
fn pillar(cx: &Context, #[param(flatten)] target: AnyTarget) -> Result<Dict> {
    cached(cx, MinionData::Pillar, &target)
}

/// Each minion's whole mine.
#[function("cache.mine")]
fn mine(cx: &Context, #[param(flatten)] target: AnyTarget) -> Result<Dict> {
    cached(cx, MinionData::Mine, &target)
}

#[derive(Params)]
struct Clearing {
    /// Which minions. Without it, nothing is cleared.
    tgt: Option<Value>,
    #[param(default = "glob")]
    tgt_type: String,
}

impl Clearing {
    fn clear(&self, cx: &Scope, kinds: &[MinionData], key: Option<String>) -> Result<bool> {
        let Some(target) = self.tgt.as_ref().map(|tgt| Targeting::new(tgt, &self.tgt_type)) else { return Ok(false) };
        let mut master = master_to_change(cx)?;
        kinds.iter().try_for_each(|data| master.uncache(*data, &target, key.clone()))?;
        Ok(true)
    }
}

/// Drops the minions' cached grains, pillar and mine.
#[function("cache.clear_all")]
fn clear_all(cx: &Scope, #[param(flatten)] clearing: Clearing) -> Result<bool> {
    clearing.clear(cx, &[MinionData::Grains, MinionData::Pillar, MinionData::Mine], None)
}

/// Drops the minions' cached grains.
#[function("cache.clear_grains")]
fn clear_grains(cx: &Scope, #[param(flatten)] clearing: Clearing) -> Result<bool> {
    clearing.clear(cx, &[MinionData::Grains], None)
}

/// Drops the minions' cached pillar.
#[function("cache.clear_pillar")]
fn clear_pillar(cx: &Scope, #[param(flatten)] clearing: Clearing) -> Result<bool> {
    clearing.clear(cx, &[MinionData::Pillar], None)
}

/// Empties the minions' mines.
#[function("cache.clear_mine")]
fn clear_mine(cx: &Scope, #[param(flatten)] clearing: Clearing) -> Result<bool> {
    clearing.clear(cx, &[MinionData::Mine], None)
}

/// Drops one function from the minions' mines.
#[function("cache.clear_mine_func")]
fn clear_mine_func(cx: &Scope, #[param(flatten)] clearing: Clearing, clear_mine_func_flag: String) -> Result<bool> {
    clearing.clear(cx, &[MinionData::Mine], Some(clear_mine_func_flag))
}

/// By minion for one function, and by function and then minion for several.
#[function("mine.get")]
fn mine_get(cx: &Context, tgt: Value, fun: Value, #[param(default = "glob")] tgt_type: String) -> Result<Value> {
    let listed = fun.to_vec().unwrap_or_else(|| fun.to_string().split(',').map(Value::from).collect());
    let found = master(cx)?.mine(&Targeting::new(tgt, &tgt_type), listed.iter().map(Value::to_string).collect())?;
    let is_single = fun.as_str().is_some() && listed.len() == 1;
    Ok(found.values().next().filter(|_| is_single).unwrap_or(found.into()))
}

/// Has the minions send their mines again.
#[function("mine.update")]
fn mine_update(
    cx: &Scope,
    tgt: Value,
    #[param(default = "glob")] tgt_type: String,
    #[param(default)] clear: bool,
    mine_functions: Option<Dict>,
) -> Result<Dict> {
    cx.writer()?;
    let keywords = dict! { "clear" => clear };
    keywords.extend(mine_functions.map(|functions| ("mine_functions".into(), functions.into())));
    let call = Call::new("mine.update", argument::join(Vec::new(), &keywords));
    let answers =
        Seat::of(cx)?.follower(None)?.gather(Order::from(Publish::new(Targeting::new(tgt, &tgt_type), vec![call])))?;
    Ok(answers.values())
}

/// The minion's id under `res` if it matches, and else False. Pillar is compared exactly.
#[function("match.compound_matches")]
fn compound_matches(cx: &Context, expr: String, minion_id: String) -> Result<Dict> {
    let matching = master(cx)?.preview(&Targeting::new(expr, "compound_pillar_exact"))?;
    let found = matching.iter().find(|id| id.as_str() == minion_id);
    Ok(dict! { "res" => found.map_or(false.into(), Value::from) })
}
