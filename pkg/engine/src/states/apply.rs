//! The functions that run states.

use zester_plan::{Plan, Step};
use zester_state::prelude::*;

use super::execute::execute;
use super::request::Manner;

/// Runs one state function. `zester-call user.present deploy` is short for `state.single user.present deploy`.
#[function("state.single", out = "highstate")]
fn single(
    cx: &Context,
    /// The state function.
    fun: String,
    /// The state's name.
    name: Value,
    #[param(flatten)] manner: Manner,
    /// The state's other arguments.
    #[param(rest)]
    kwargs: Dict,
) -> Result<Value> {
    execute(cx, &manner, || {
        let step = Step { saltenv: cx.saltenv(), ..Step::new(&fun, name, kwargs) };
        Ok(Plan { steps: vec![step], warnings: Vec::new() })
    })
}
