//! Following roll-outs from elsewhere.

use zester_state::Function;
use zester_state::prelude::*;
use zester_wire::operator::Stage;

use crate::Seat;
use crate::seat::{master, master_to_change};

pub const RUNNERS: &[Function] = &[ABORT, LIST, STATUS];

/// The roll-outs by id, oldest first. One that is over is kept for as long as jobs are.
#[function("rollout.list")]
fn list(cx: &Context) -> Result<Dict> {
    Ok(master(cx)?.rollouts()?.iter().map(|rollout| (&rollout.id, rollout.summary())).collect())
}

/// One roll-out, with its waves and its steps so far. `wait=True` waits until it is rolled out or back.
#[function("rollout.status")]
fn status(cx: &Context, #[param(alias = "jid")] id: String, #[param(default)] wait: bool) -> Result<Dict> {
    let (id, mut follower) = (id.parse()?, Seat::of(cx)?.follower(None)?);
    let rollout = if wait { follower.watch_rollout(&id, &mut ())? } else { follower.operator.rollout(&id)? };
    cx.set_retcode((wait && rollout.stage != Stage::RolledOut).into());
    Ok(rollout.in_full())
}

/// Stops a roll-out, and waits until it has reverted the hosts that it changed.
#[function("rollout.abort")]
fn abort(cx: &Scope, #[param(alias = "jid")] id: String) -> Result<Dict> {
    let id = id.parse()?;
    master_to_change(cx)?.abort_rollout(&id)?;
    let rollout = Seat::of(cx)?.follower(None)?.watch_rollout(&id, &mut ())?;
    if rollout.stage == Stage::RolledOut {
        fail!("{} It is over, so `zester-run state.revert {id}` undoes it.", rollout.verdict());
    }
    cx.set_retcode((!rollout.changed.is_empty() || !rollout.left.is_empty()).into());
    Ok(rollout.in_full())
}
