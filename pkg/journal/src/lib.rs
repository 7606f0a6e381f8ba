//! Durable undo records, kept by run. What a record means is its writer's business.
//!
//! ```text
//! JOURNAL/                 mode 0700; holding its flock is the right to change the host
//!   000042-RUN_ID/
//!     log                  one checksummed JSON record a line
//!     data                 the contents that records refer to, end to end
//!     kept/                what a revert moved out of the way
//!   gone                   the runs that were pruned or forgotten
//!   hold                   why the host applies no states unasked
//!   unconfirmed            the run that is undone unless it is confirmed in time
//!   secret-places          where decrypted values are in the files that runs wrote
//! ```

#![expect(clippy::disallowed_methods, reason = "it writes only its own folder")]

mod confirmation;
mod error;
mod gone;
mod hold;
mod log;
mod prune;
mod run;
mod secrets;
mod sparse;
mod store;

pub use confirmation::{Confirmation, Duty, Moment, Unconfirmed};
pub use error::{Error, Result};
pub use gone::{Fate, Gone};
pub use prune::Retention;
pub use run::{OpenRun, Piece, Run};
pub use secrets::SecretPlaces;
pub use sparse::copy_sparse;
pub use store::{Journal, Lock};
