//! SIGINT and SIGTERM let the current state finish. A second signal ends the process at once.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

struct Flags {
    received: Arc<AtomicBool>,
    /// The next signal has its usual effect. A handler cannot be taken back, so this is also how deferring ends.
    fatal: Arc<AtomicBool>,
}

static FLAGS: OnceLock<Flags> = OnceLock::new();

fn install() -> Flags {
    let flags = Flags { received: Arc::default(), fatal: Arc::default() };
    for signal in [SIGINT, SIGTERM] {
        let installed = flag::register_conditional_default(signal, flags.fatal.clone())
            .and_then(|_| flag::register(signal, flags.fatal.clone()))
            .and_then(|_| flag::register(signal, flags.received.clone()));
        if let Err(error) = installed {
            tracing::warn!("signal {signal} will end a run at once: {error}");
        }
    }
    flags
}

/// While this lives, a signal only asks the run to stop.
pub struct DeferredSignals(&'static Flags);

impl DeferredSignals {
    pub fn begin() -> Self {
        let flags = FLAGS.get_or_init(install);
        flags.fatal.store(false, Ordering::SeqCst);
        Self(flags)
    }
}

impl Drop for DeferredSignals {
    fn drop(&mut self) {
        self.0.fatal.store(true, Ordering::SeqCst);
        self.0.received.store(false, Ordering::SeqCst);
    }
}

pub(crate) fn is_requested() -> bool {
    FLAGS.get().is_some_and(|flags| flags.received.load(Ordering::SeqCst))
}

/// Waits between attempts, and returns false if the run was asked to stop.
pub(crate) fn pause(duration: Duration) -> bool {
    let started = Instant::now();
    while let Some(left) = duration.checked_sub(started.elapsed()).filter(|_| !is_requested()) {
        std::thread::sleep(left.min(Duration::from_millis(100)));
    }
    !is_requested()
}
