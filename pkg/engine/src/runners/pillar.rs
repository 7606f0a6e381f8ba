//! A minion's pillar, as the master has it.

use zester_runners::Seat;
use zester_state::Function;
use zester_state::prelude::*;
use zester_value::secret;
use zester_wire::Targeting;

use crate::pillar::top_on_master;
use crate::{PillarRequest, compile_pillar};

pub const RUNNERS: &[Function] = &[CLEAR_PILLAR_CACHE, SHOW_PILLAR, SHOW_PILLAR_CACHE, SHOW_TOP];

/// Those that it last sent. As in Salt, one that has sent none has its id as its `fqdn`.
fn grains_of(seat: &Seat, minion: &str) -> Result<Dict> {
    let known = seat.operator()?.grains(&Targeting::new(vec![minion], "list"))?;
    Ok(known.get(minion).and_then(|grains| grains.as_dict().cloned()).unwrap_or_else(|| dict! { "fqdn" => minion }))
}

/// Compiles one minion's pillar now, with the grains that it last sent.
#[function("pillar.show_pillar")]
fn show_pillar(
    cx: &Context,
    /// An id, and not a target.
    #[param(default = "*")]
    minion: String,
    #[param(default = "base")] saltenv: String,
    pillarenv: Option<String>,
    /// Grains to use in place of its own. `unmask=True` shows what was decrypted.
    #[param(rest)]
    kwargs: Dict,
) -> Result<Dict> {
    let seat = Seat::of(cx)?;
    let grains = &grains_of(&seat, &minion)?;
    grains.extend(kwargs.iter().filter(|(name, _)| *name != "unmask"));
    let (saltenv, pillarenv) = (Some(&*saltenv), pillarenv.as_deref());
    let pillar = compile_pillar(
        &seat.settings,
        &PillarRequest { id: &minion, grains, saltenv, pillarenv, overrides: &Dict::new() },
    );
    pillar.remove(secret::PILLAR_KEY);
    cx.set_retcode(pillar.contains("_errors").into());
    Ok(pillar)
}

/// The top files of `pillar_roots`, merged, as they render for one minion.
#[function("pillar.show_top")]
fn show_top(
    cx: &Context,
    #[param(default = "*")] minion: String,
    #[param(default = "base")] saltenv: String,
) -> Result<Dict> {
    let (seat, saltenv) = (Seat::of(cx)?, Some(&*saltenv));
    let (grains, overrides) = (&grains_of(&seat, &minion)?, &Dict::new());
    top_on_master(&seat.settings, &PillarRequest { id: &minion, grains, saltenv, pillarenv: None, overrides })
}

#[derive(Params)]
#[params(no_effect = "saltenv")]
struct Cached {
    /// A glob.
    #[param(default = "*")]
    minion: String,
    pillarenv: Option<String>,
}

/// What `pillar_cache` holds for each minion. False if that is off.
#[function("pillar.show_pillar_cache")]
fn show_pillar_cache(cx: &Context, #[param(flatten)] cached: Cached) -> Result<Value> {
    let (seat, target) = (Seat::of(cx)?, Targeting::new(cached.minion, "glob"));
    if seat.settings.sources.pillar_cache.is_none() {
        return Ok(false.into());
    }
    Ok(seat.operator()?.pillar_cache(&target, cached.pillarenv)?.into())
}

/// Has the minions' next requests compile their pillars: of one `pillarenv`, or of all. False if `pillar_cache` is off.
#[function("pillar.clear_pillar_cache")]
fn clear_pillar_cache(cx: &Scope, #[param(flatten)] cached: Cached) -> Result<bool> {
    cx.writer()?;
    let (seat, target) = (Seat::of(cx)?, Targeting::new(cached.minion, "glob"));
    if seat.settings.sources.pillar_cache.is_none() {
        return Ok(false);
    }
    seat.operator()?.clear_pillar_cache(&target, cached.pillarenv)?;
    Ok(true)
}
