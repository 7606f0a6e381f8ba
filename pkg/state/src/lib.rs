//! What a state function and an execution function are, and the runner that takes a plan through them.

extern crate self as zester_state;

mod context;
mod decryption;
mod error;
mod extensions;
pub mod forecast;
mod job;
mod link;
mod params;
mod registry;
pub mod run;
mod scope;
mod scratch;
mod stand_in;
mod state;
mod templating;
#[cfg(any(test, doctest))]
mod write_boundary;

pub use context::{Context, Mode};
pub use decryption::Decryptions;
pub use error::{Error, Result};
pub use extensions::{Callable, Caller, Extensions, Loading, Provider, StateCall};
pub use forecast::{Effect, Forecast};
pub use job::{Job, Sender, Setup, Sources, Ticket, Turn};
pub use link::MasterLink;
pub use params::{Arguments, FromArg, Parameter, Params, Signature, convert, did_you_mean};
pub use registry::{Family, Function, Need, Registry, Rehearsed, StateFunction, state};
pub use scope::{Nesting, Returned, Scope};
pub use stand_in::STAND_IN_REFUSAL;
pub use state::{Check, Report, State};
pub use zester_derive::{Params, function};

/// The Salt release whose behaviour zester matches.
pub const SALT_VERSION: &str = "3008.4";

/// What nearly every state and execution function needs.
pub mod prelude {
    pub use zester_host::Writer;
    pub use zester_value::{Dict, List, Value, dict};

    pub use crate::{
        Check, Context, Effect, Error, Family, FromArg, Need, Params, Rehearsed, Report, Result, Scope, State, choices,
        fail, function, state,
    };
}
