use std::{io, panic, thread};

use nix::sys::signal::{SigSet, SigmaskHow, Signal};
pub use zester_render::STACK_SIZE;

/// Runs `work`, which may render templates, on a thread with stack enough. Only the pages in use cost memory.
pub fn on_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> io::Result<T> {
    thread::scope(|scope| {
        let worker = thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, work)?;
        // Only the worker takes these, so that it has seen one before it starts another state.
        let outer = SigSet::from_iter([Signal::SIGINT, Signal::SIGTERM]).thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        let outcome = worker.join().unwrap_or_else(|cause| panic::resume_unwind(cause));
        outer.thread_set_mask()?;
        Ok(outcome)
    })
}
