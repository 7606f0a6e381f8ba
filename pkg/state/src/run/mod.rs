//! Takes a plan's steps, one at a time, through requisites, guards, check and apply.

mod ahead;
mod audit;
mod call;
mod capture;
mod director;
mod disabled;
mod extended;
mod frame;
mod globals;
mod guards;
mod outcome;
mod redaction;
pub mod rehearsal;
mod requisites;
mod revert;
mod runner;
mod slots;
#[cfg(test)]
mod tests;

pub use audit::audit;
pub(crate) use call::Prepared;
pub use call::validate;
pub use capture::{Capture, capture_faults};
pub use director::Director;
pub use disabled::{DISABLED_GRAIN, Disabled};
pub use extended::call_state;
pub use frame::{Dimension, Frame, Run};
pub(crate) use globals::known_everywhere;
pub use globals::{FOR_GUARDS, Globals, Umask};
pub use outcome::{Outcome, Rollback, StepResult, results_value};
pub use redaction::{REDACTED, is_sensitive};
pub use revert::{notice, revert};
pub use runner::{Finished, Options, Progress, Runner};
