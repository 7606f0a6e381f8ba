//! Follows a command with `ptrace`, and holds it before each change to a file until the job has saved that file.
//!
//! The tracer is a process of its own. It sets no seccomp filter and no `EXITKILL`, so when it ends, however that
//! happens, the kernel detaches the command and all goes on as if it had never been there.

#![expect(clippy::disallowed_methods, reason = "it starts the tracer, which leaves a marker in the journal")]

mod calls;
mod gate;
mod paths;
mod protocol;
mod raw;
mod registers;
mod session;
mod status;
mod tracer;
mod watch;

pub use gate::Gate;
pub use protocol::{Answer, Event, Reach, Touch};
pub use session::{Tracing, obstacle};
pub use status::start_time;
pub use tracer::{FLAG, serve};
