use std::{io, panic, thread};

pub use zester_render::STACK_SIZE;

/// Runs `work`, which may render templates, on a thread with stack enough. Only the pages in use cost memory.
pub fn on_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> io::Result<T> {
    thread::scope(|scope| {
        let worker = thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, work)?;
        Ok(worker.join().unwrap_or_else(|cause| panic::resume_unwind(cause)))
    })
}
