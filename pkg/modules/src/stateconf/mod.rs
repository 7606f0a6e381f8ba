//! The state that the `stateconf` renderer reads and writes.

use std::convert::Infallible;

use zester_state::prelude::*;

pub const FAMILY: Family = Family {
    states: &[state::<Set>("stateconf.context"), state::<Set>("stateconf.set")],
    rehearsed: Rehearsed::Yes,
    ..Family::EMPTY
};

/// Holds the parameters of a `#!stateconf` file, and does nothing.
#[derive(Params)]
struct Set {
    /// Any arguments.
    #[param(name = "kwargs", rest)]
    _parameters: Dict,
}

impl State for Set {
    type Change = Infallible;

    fn check(&self, _: &Context) -> Result<Check<Infallible>> {
        Ok(Check::holds(""))
    }

    fn apply(&self, change: Infallible, _: &Context, _: Writer) -> Result<Report> {
        match change {}
    }
}
