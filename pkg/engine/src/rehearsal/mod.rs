//! A rehearsal is two jobs. The one inside the sandbox runs the states. The one outside holds the lock, and answers
//! what the other cannot find out: files, grains, pillar, services, predictions, and what each state wrote.

mod channel;
mod files;
mod inside;
mod limits;
mod network;
mod outside;
mod sight;

pub use inside::perform;
pub(crate) use outside::run;
pub use zester_sandbox::{FLAG, enter};
