//! The tracer's process. Its standard input talks with the job, and its standard output is the command's gate.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use nix::sys::ptrace::{self, Options};
use nix::unistd::Pid;

use crate::calls::Table;
use crate::paths::{Thread, is_moot};
use crate::protocol::Channel;
use crate::registers::{self, Registers};
use crate::watch::{AtExit, Halt, Watch};
use crate::{Event, raw, status};

/// As a program's only argument, it asks for [`serve`].
pub const FLAG: &str = "--tracer";

/// How long the command is held once the job has gone, since whoever killed that may be about to kill the command.
const LAST_HOLD: Duration = Duration::from_secs(1);
const SYSTEM_CALL: i32 = libc::SIGTRAP | 0x80;

struct Tracer {
    watch: Watch,
    table: Table,
    /// With what is left to do, for a thread that is inside a call.
    threads: BTreeMap<u32, Option<AtExit>>,
}

fn locked(tracer: &Mutex<Tracer>) -> MutexGuard<'_, Tracer> {
    tracer.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Traces one command, and ends the process. It returns only if it cannot begin.
pub fn serve() -> io::Result<Infallible> {
    nix::sys::prctl::set_name(c"zester-tracer")?;
    let mut gate = UnixStream::from(io::stdout().as_fd().try_clone_to_owned()?);
    let watch = Watch::new(Channel::new(io::stdin().as_fd().try_clone_to_owned()?.into()))?;
    let mut tracer = Tracer { watch, table: Table::new(), threads: BTreeMap::new() };
    let mut pid = [0; 4];
    let begun = match gate.read_exact(&mut pid) {
        Ok(()) => tracer.attach(u32::from_ne_bytes(pid)),
        Err(_) => tracer.end(),
    };
    if begun.is_err() {
        std::process::exit(0);
    }
    gate.write_all(&[1])?;

    let tracer = Arc::new(Mutex::new(tracer));
    let shared = tracer.clone();
    std::thread::Builder::new().spawn(move || {
        // However the read ends, the job has finished with the command or has gone.
        let _ = gate.read_to_end(&mut Vec::new());
        let mut tracer = locked(&shared);
        let ended = tracer.end();
        tracer.exit_after(ended);
    })?;
    loop {
        match raw::wait() {
            Ok((thread, status)) => {
                let mut tracer = locked(&tracer);
                let handled = tracer.handle(thread, status);
                tracer.exit_after(handled);
            }
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            // Nothing is left to trace.
            Err(_) => std::thread::park(),
        }
    }
}

impl Tracer {
    fn attach(&mut self, pid: u32) -> Result<(), Halt> {
        let options = Options::PTRACE_O_TRACESYSGOOD
            | Options::PTRACE_O_TRACEFORK
            | Options::PTRACE_O_TRACEVFORK
            | Options::PTRACE_O_TRACECLONE
            | Options::PTRACE_O_TRACEEXEC;
        let child = Pid::from_raw(pid.cast_signed());
        let event = match ptrace::seize(child, options).and_then(|()| ptrace::interrupt(child)) {
            Ok(()) => Event::Attached { pid },
            Err(cause) => Event::NotAttached(format!("the kernel refused to trace it: {}", cause.desc())),
        };
        self.watch.tell(&event).map(drop)
    }

    fn living(&self) -> BTreeSet<String> {
        self.threads.keys().filter_map(|thread| Some(status::living(*thread)?.0)).collect()
    }

    fn end(&mut self) -> Result<(), Halt> {
        if let Some(name) = self.living().first() {
            self.watch
                .tell(&Event::Beyond(format!("what `{name}`, which the command left running, did afterwards")))?;
        }
        self.watch.tell(&Event::End).and(Err(Halt::LetGo))
    }

    /// Ending the process is how the tracer lets go.
    fn exit_after(&self, outcome: Result<(), Halt>) {
        let Err(halt) = outcome else { return };
        if let (Halt::JobGone, Some(marker)) = (halt, &self.watch.marker) {
            std::thread::sleep(LAST_HOLD);
            if !self.living().is_empty() {
                // Nobody is left to tell of a failure.
                let _ = File::create(marker).and_then(|marker| marker.sync_all());
            }
        }
        std::process::exit(0);
    }

    fn handle(&mut self, thread: u32, status: i32) -> Result<(), Halt> {
        if !libc::WIFSTOPPED(status) {
            self.threads.remove(&thread);
            return Ok(());
        }
        let within = self.threads.entry(thread).or_default();
        let (signal, event) = (libc::WSTOPSIG(status), status >> 16);
        let resumed = match event {
            0 if signal == SYSTEM_CALL => {
                let within = within.take();
                match self.at_call(thread, within) {
                    Err(Halt::Unreadable(error)) if is_moot(&error) => {}
                    Err(Halt::Unreadable(error)) => {
                        self.watch.tell_once(Event::Gap, &format!("a system call could not be followed: {error}"))?;
                    }
                    followed => followed?,
                }
                raw::resume(thread, 0)
            }
            0 => raw::resume(thread, signal),
            libc::PTRACE_EVENT_STOP if signal != libc::SIGTRAP => raw::listen(thread),
            libc::PTRACE_EVENT_EXEC => {
                // A thread that was not its process's first takes that one's id, and its own ends unannounced.
                let former = ptrace::getevent(Pid::from_raw(thread.cast_signed())).ok();
                former.and_then(|former| self.threads.remove(&u32::try_from(former).ok()?));
                self.threads.insert(thread, None);
                raw::resume(thread, 0)
            }
            libc::PTRACE_EVENT_FORK | libc::PTRACE_EVENT_VFORK | libc::PTRACE_EVENT_CLONE => {
                // The command may end before its child first stops.
                let child = ptrace::getevent(Pid::from_raw(thread.cast_signed())).ok();
                child.and_then(|child| u32::try_from(child).ok()).map(|child| self.threads.entry(child).or_default());
                raw::resume(thread, 0)
            }
            _ => raw::resume(thread, 0),
        };
        match resumed {
            Err(error) if !is_moot(&error) => self.watch.let_go(&format!("tracing failed: {error}")),
            _ => Ok(()),
        }
    }

    /// The stop after a call's entry is its exit, which mostly needs no look.
    fn at_call(&mut self, thread: u32, within: Option<AtExit>) -> Result<(), Halt> {
        let succeeded = || Registers::of(thread).map(|registers| registers.result() >= 0);
        match within {
            None => {
                let Some(call) = registers::entered(thread)? else { return Ok(()) };
                let at_exit = self.watch.enter(Thread(thread), self.table.meaning_of(&call), &call.args);
                self.threads.insert(thread, Some(*at_exit.as_ref().unwrap_or(&AtExit::Nothing)));
                at_exit.map(drop)
            }
            Some(AtExit::Gap(why)) if succeeded()? => self.watch.tell_once(Event::Gap, why),
            Some(AtExit::LetGo(why)) if succeeded()? => self.watch.let_go(why),
            Some(AtExit::Beyond(what)) if succeeded()? => self.watch.tell_once(Event::Beyond, what),
            Some(AtExit::Restart) => Ok(hide_ignored_signal(thread)?),
            Some(_) => Ok(()),
        }
    }
}

/// The kernel drops an ignored signal at once, unless its target is traced: then the signal ends a wait.
fn hide_ignored_signal(thread: u32) -> io::Result<()> {
    let registers = Registers::of(thread)?;
    if registers.result() == -i64::from(libc::EINTR) && status::ignores_pending_signals(thread) == Some(true) {
        registers.restart(thread)?;
    }
    Ok(())
}
