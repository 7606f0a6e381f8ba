//! A state tree's own Python. It runs in one worker process for a job, started at the first need, whose `__salt__` and
//! `__states__` call back into the engine.

mod callbacks;
mod calls;
mod extensions;
mod fault;
mod folders;
mod interpreter;
mod lookup;
mod session;
mod states;
mod sync;
mod values;
mod worker;

pub use calls::{ImportError, call_plugin, import_errors};
pub use extensions::{Python, grains_fault};
pub use fault::Fault;
pub use folders::Kind;
pub use lookup::{DECLINED, find_plugin, has_file, has_plugin, plugin_files};
pub use session::reload;
pub use sync::{Synced, sync, sync_on_master, use_environments, use_newest};
