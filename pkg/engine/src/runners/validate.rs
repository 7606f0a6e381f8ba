//! `state.validate` for minions, here on the master.

use zester_runners::{Seat, ShownAs};
use zester_state::Function;
use zester_state::prelude::*;
use zester_wire::Targeting;

use crate::on_master::validate_as;

pub const RUNNERS: &[Function] = &[VALIDATE];

/// Validates the states here on the master, with the grains and the pillar of each minion that matches.
#[function("state.validate")]
fn validate(
    cx: &Context,
    tgt: Value,
    #[param(variadic)] mods: Vec<Value>,
    #[param(default = "glob")] tgt_type: String,
    /// As for the execution function, such as `saltenv`, `pillarenv` and `exclude`.
    #[param(rest)]
    kwargs: Dict,
) -> Result<Dict> {
    let seat = Seat::of(cx)?;
    let minions = seat.operator()?.grains(&Targeting::new(tgt, &tgt_type))?;
    if minions.is_empty() {
        fail!("No minions matched the target.");
    }
    let report = |(id, grains): (Value, Value)| {
        let report = match grains.as_dict() {
            Some(grains) => validate_as(&seat.settings, &id.to_string(), grains, mods.clone(), &kwargs)
                .unwrap_or_else(|error| error.message.into()),
            None => "The master does not know its grains. `saltutil.refresh_pillar` on the minion sends them.".into(),
        };
        (id, report)
    };
    let reports: Dict = minions.iter().map(report).collect();
    cx.set_retcode(reports.values().any(|report| report.get("result") != Some(true.into())).into());
    cx.job_memory::<ShownAs>().0.replace(Some("state.validate".into()));
    Ok(reports)
}
