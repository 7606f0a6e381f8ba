//! Execution functions that do what a state does.

use zester_state::Arguments;
use zester_state::prelude::*;

/// A state, or a part of one, with these arguments. A null one counts as left out.
pub fn declared<S: Params>(cx: &Context, function: &'static str, arguments: &Dict) -> Result<S> {
    let mut arguments = Arguments::new(function, Vec::new(), arguments.iter().filter(|(_, value)| !value.is_none()));
    let state = S::parse(&mut arguments)?;
    arguments.finish(S::signature, cx).map(|()| state)
}

/// Makes the state hold, and gives its report. `None` if it held already.
pub fn enforce(cx: &Scope, state: &impl State) -> Result<Option<Report>> {
    let Check::Differs(change, _) = state.check(cx)? else { return Ok(None) };
    state.apply(change, cx, cx.writer()?).map(Some)
}

/// [`enforce`], for the state that is [`declared`].
pub fn run<S: State>(cx: &Scope, function: &'static str, arguments: &Dict) -> Result<Option<Report>> {
    enforce(cx, &declared::<S>(cx, function, arguments)?)
}
