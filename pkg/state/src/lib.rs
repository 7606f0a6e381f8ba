//! What a state function and an execution function are, and the runner that takes a plan through them.

extern crate self as zester_state;

mod context;
mod error;
mod link;
mod params;
mod registry;
pub mod run;
mod state;
mod templating;

pub use context::{Context, Mode, Sources};
pub use error::{Error, Result};
pub use link::MasterLink;
pub use params::{Arguments, FromArg, Parameter, Params, Signature, convert, did_you_mean};
pub use registry::{Family, Function, Need, Registry, StateFunction, state};
pub use state::{Check, Report, State};
pub use zester_derive::{Params, function};

/// The Salt release whose behaviour zester matches.
pub const SALT_VERSION: &str = "3008.4";

/// What nearly every state and execution function needs.
pub mod prelude {
    pub use zester_host::Writer;
    pub use zester_value::{Dict, List, Value, dict};

    pub use crate::{
        Check, Context, Error, Family, FromArg, Params, Report, Result, State, choices, fail, function, state,
    };
}
