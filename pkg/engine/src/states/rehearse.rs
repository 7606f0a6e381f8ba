//! The functions that run states on a throwaway view of the host.
//!
//! They are functions of their own because a minion that does not know an argument might apply for real.

use zester_state::prelude::*;
use zester_state::{Mode, Turn};

use super::execute::DOES_NOT_COMPILE;
use super::request::Inputs;
use super::tree::Names;
use crate::Call;

pub const FAMILY: Family = Family { functions: &[REHEARSE, REHEARSE_SINGLE], ..Family::EMPTY };

#[derive(Params)]
struct Request {
    #[param(flatten)]
    inputs: Inputs,
    /// Wait for a run that is in progress.
    queue: Option<Value>,
    /// Apply the strict account rules.
    #[param(default)]
    strict: bool,
}

impl Request {
    fn rehearse(self, outer: &Scope, function: &str, args: Vec<Value>, kwargs: Dict) -> Result<Value> {
        outer.refuse_as_stand_in("A rehearsal")?;
        if kwargs.contains("revert_unless_confirmed") {
            fail!("A rehearsal changes nothing, so it has nothing to confirm: drop revert_unless_confirmed");
        }
        let cx = &self.inputs.enter(outer, Mode::Test, self.strict);
        cx.opts.insert("test", true);
        let _turn = match Turn::take(cx, self.queue.as_ref()) {
            Ok(turn) => turn,
            Err(refusal) => {
                cx.set_retcode(DOES_NOT_COMPILE);
                return Ok(vec![refusal.message].into());
            }
        };
        let Inputs { pillar, saltenv, pillarenv, sync_mods, pillar_enc } = self.inputs;
        let given = dict! {
            "pillar" => pillar, "pillar_enc" => pillar_enc, "saltenv" => saltenv, "pillarenv" => pillarenv,
            "sync_mods" => sync_mods, "strict" => self.strict,
        };
        kwargs.extend(given.iter().filter(|(_, value)| value.is_true()));
        // Nothing has to be saved for a view that is thrown away, unless the run is to undo itself there.
        if !kwargs.get("revert_on_fail").is_some_and(|flag| flag.is_true()) {
            kwargs.insert("journal", false);
        }
        crate::rehearsal::run(cx, Call { function: function.to_owned(), args, kwargs })
    }
}

/// Really runs the named SLS files, or the top file's, on a throwaway view of this host. The host stays as it is.
#[function("state.rehearse", out = "highstate")]
fn rehearse(
    cx: &Scope,
    #[param(default)] mods: Names,
    #[param(flatten)] request: Request,
    /// The other arguments of `state.apply`.
    #[param(rest)]
    kwargs: Dict,
) -> Result<Value> {
    request.rehearse(cx, "state.apply", vec![mods.0.into()], kwargs)
}

/// Rehearses one state function. `zester-call user.present deploy --rehearse` is short for this.
#[function("state.rehearse_single", out = "highstate")]
fn rehearse_single(
    cx: &Scope,
    /// The state function.
    fun: String,
    /// The state's name.
    name: Value,
    #[param(flatten)] request: Request,
    /// The other arguments of `state.single`.
    #[param(rest)]
    kwargs: Dict,
) -> Result<Value> {
    request.rehearse(cx, "state.single", vec![fun.into(), name], kwargs)
}
