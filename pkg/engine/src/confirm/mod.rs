//! `revert_unless_confirmed`: a run that takes itself back.
//!
//! Whoever has the [`Duty`] watches the deadline: the job first, then a timer process that was started before the first
//! change, and after a reboot whichever program finds the duty free.

mod functions;
mod preview;
mod verdict;

use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, Instant};

pub use functions::FAMILY;
pub(crate) use functions::guard_revert;
pub(crate) use preview::warn_of_lasting_steps;
use verdict::Verdict;
use zester_host::undo::{Duty, History, Journal, Moment, RevertOptions, Status, Unconfirmed};
use zester_state::prelude::*;
use zester_state::run::{self, Rollback, notice};
use zester_state::{Job, Mode, Ticket, Turn};

use crate::{Call, Engine, Return};

pub const ARGUMENT: &str = "revert_unless_confirmed";
const LONGEST: u32 = 86_400;
const POLL: Duration = Duration::from_millis(100);
const SIGN_IN_SPACING: Duration = Duration::from_millis(500);

/// What a confirmed run needs of the program around the engine.
pub trait Watchdog {
    /// Starts a process that outlives this one and calls [`Engine::keep_deadline`].
    fn start_timer(&self, run: &str) -> std::io::Result<()>;

    /// Whether a run is confirmed by reaching the master, and not by an operator.
    fn has_master(&self) -> bool;

    /// Whether a new connection and sign-in succeed in time.
    fn reaches_master(&self, within: Duration) -> bool;
}

#[derive(Clone, Copy)]
pub(crate) struct Seconds(u32);

impl FromArg for Seconds {
    fn expected() -> String {
        format!("a whole number of seconds from 1 to {LONGEST}")
    }

    fn from_arg(value: &Value) -> Option<Self> {
        u32::from_arg(value).filter(|seconds| (1..=LONGEST).contains(seconds)).map(Self)
    }
}

/// A job's part.
#[derive(Default)]
pub(crate) struct Arming {
    watchdog: RefCell<Option<Rc<dyn Watchdog>>>,
    armed: RefCell<Option<(Unconfirmed, Duty)>>,
}

/// Call it before the run's first change. A preview needs no confirmation.
pub(crate) fn arm(turn: &Turn, Seconds(seconds): Seconds) -> Result<()> {
    let cx = turn.scope();
    let arming = cx.job_memory::<Arming>();
    let Some(watchdog) = arming.watchdog.borrow().clone().filter(|_| turn.is_outermost()) else {
        fail!("{ARGUMENT} has to be a named argument of a job on a minion, and not of a call inside a run")
    };
    if cx.mode() != Mode::Apply || arming.armed.borrow().is_some() {
        return Ok(());
    }
    let (id, by_master) = (cx.ticket().id.clone(), watchdog.has_master());
    let run = Unconfirmed { run: id, seconds, by_master, ended: None, has_lapsed: false };
    let duty = cx.writer()?.await_confirmation(&run)?;
    let started = watchdog.start_timer(&run.run);
    arming.armed.replace(Some((run, duty)));
    started.map_err(|cause| {
        Error::new(format_args!("Nothing was run, since the timer for {ARGUMENT} cannot start: {cause}"))
    })
}

impl Call {
    pub(crate) fn asks_confirmation(&self) -> bool {
        self.kwargs.get(ARGUMENT).is_some_and(|seconds| !seconds.is_none())
    }

    /// An execution function knows nothing of the argument, so it is taken here.
    pub(crate) fn arm_unless_state_run(&self, job: &Rc<Job>) -> Result<()> {
        let name = &self.function;
        if !self.asks_confirmation() || name.starts_with("state.") || name.starts_with("recipe.") {
            return Ok(());
        }
        if name.starts_with("cmd.") || crate::registry().function(name).is_none_or(|function| function.only_reads) {
            fail!(
                "{name} was not called: it records nothing that {ARGUMENT} could undo. Use a state, and give a command its `revert`."
            );
        }
        let seconds = zester_state::convert(ARGUMENT, &self.kwargs.remove(ARGUMENT).unwrap_or_default())?;
        arm(&Turn::take(&job.scope(), None)?, seconds)
    }
}

/// The runs of this id that have changes in place.
fn in_place(journal: &Journal, id: &str) -> Result<Vec<History>> {
    let all = journal
        .runs()?
        .iter()
        .filter(|run| run.id == id)
        .map(History::read)
        .collect::<zester_host::Result<Vec<_>>>()?;
    Ok(all.into_iter().filter(|history| history.has_changes() && history.status() != Status::Reverted).collect())
}

impl Engine {
    pub(crate) fn prepare_arming(&self, job: &Rc<Job>) -> Rc<Arming> {
        let arming = job.scope().job_memory::<Arming>();
        arming.watchdog.replace(self.watchdog.clone());
        arming
    }

    /// Once the job has ended and given up the journal's lock. With a master, this waits for the verdict.
    pub(crate) fn conclude(&self, arming: &Arming, returned: &mut Return) {
        let Some((run, duty)) = arming.armed.take() else { return };
        let verdict = self.start_clock(run, &duty).and_then(|run| match run {
            Some(run) if run.by_master => self.see_through(&run).map(Some),
            run => Ok(run.map(Verdict::Awaited)),
        });
        verdict
            .unwrap_or_else(|error| Some(Verdict::Unknown(error)))
            .into_iter()
            .for_each(|verdict| verdict.add_to(returned));
    }

    /// `None` if the run left nothing to undo.
    fn start_clock(&self, mut run: Unconfirmed, duty: &Duty) -> Result<Option<Unconfirmed>> {
        let (journal, confirmation) = (self.journal(), self.journal().confirmation());
        if in_place(&journal, &run.run).is_ok_and(|runs| runs.is_empty()) {
            return Ok(confirmation.close().map(|()| None)?);
        }
        if run.ended.is_none() {
            run.ended = Some(Moment::now());
            // On a full disk the deadline still holds, and only `state.confirm` does not work.
            _ = confirmation.note(&run, duty).inspect_err(|error| tracing::error!("{error}"));
        }
        Ok(Some(run))
    }

    /// Takes over from whoever watches the deadline of run `id`, and ends when the run is confirmed or undone.
    pub fn keep_deadline(&self, id: &str) -> Result<()> {
        let confirmation = self.journal().confirmation();
        let duty = confirmation.wait_for_duty()?;
        self.resume(confirmation.awaited()?.filter(|run| run.run == id), &duty)
    }

    fn resume(&self, run: Option<Unconfirmed>, duty: &Duty) -> Result<()> {
        let run = run.map(|run| self.start_clock(run, duty)).transpose()?.flatten();
        run.map_or(Ok(()), |run| self.see_through(&run).map(drop))
    }

    /// For a deadline that nobody watches, as after a reboot: undoes the run if it is past, or starts a timer again.
    pub fn look_after_deadline(&self) -> Result<()> {
        let confirmation = self.journal().confirmation();
        let Some(duty) = confirmation.awaited()?.map(|_| confirmation.take_duty()).transpose()?.flatten() else {
            return Ok(());
        };
        match (confirmation.awaited()?, &self.watchdog) {
            (Some(run), Some(watchdog)) if !run.time_left().is_zero() => match self.start_clock(run, &duty)? {
                Some(run) => Ok(watchdog.start_timer(&run.run)?),
                None => Ok(()),
            },
            (run, _) => self.resume(run, &duty),
        }
    }

    fn is_awaited(&self, run: &Unconfirmed) -> Result<bool> {
        Ok(self.journal().confirmation().awaited()?.is_some_and(|awaited| awaited.run == run.run))
    }

    fn see_through(&self, run: &Unconfirmed) -> Result<Verdict> {
        let (started, allowed, confirmation) = (Instant::now(), run.time_left(), self.journal().confirmation());
        let master = self.watchdog.as_ref().filter(|_| run.by_master);
        while let Some(left) = allowed.checked_sub(started.elapsed()).filter(|left| !left.is_zero()) {
            if !self.is_awaited(run)? {
                return self.settled_by_hand(run);
            } else if master.is_some_and(|master| master.reaches_master(left)) && confirmation.confirm()? {
                return Ok(Verdict::Confirmed(run.clone(), "a new sign-in to the master"));
            }
            let pause = if master.is_some() { SIGN_IN_SPACING } else { POLL };
            std::thread::sleep(pause.min(allowed.saturating_sub(started.elapsed())));
        }
        if self.is_awaited(run)? && confirmation.lapse()? { self.take_back(run) } else { self.settled_by_hand(run) }
    }

    fn settled_by_hand(&self, run: &Unconfirmed) -> Result<Verdict> {
        Ok(match in_place(&self.journal(), &run.run)?.is_empty() {
            true => Verdict::Withdrawn(run.clone()),
            false => Verdict::Confirmed(run.clone(), "an operator"),
        })
    }

    /// It asks the master nothing, since that may be out of reach.
    fn take_back(&self, run: &Unconfirmed) -> Result<Verdict> {
        let (id, journal) = (&run.run, self.journal());
        tracing::warn!("run {id} was not confirmed within {} s, and is being undone", run.seconds);
        let ticket = Ticket {
            id: id.clone(),
            calls: vec![format!("state.revert {id}")],
            by: ARGUMENT.into(),
            ..Ticket::default()
        };
        let cx = Self::new(self.settings.clone(), None).job(ticket, Some(journal.clone())).scope();
        let turn = loop {
            match Turn::between_runs(&cx, Some(&false.into()), "state.revert") {
                _ if !self.is_awaited(run)? => return Ok(Verdict::Withdrawn(run.clone())),
                Ok(turn) => break turn,
                Err(_) => std::thread::sleep(POLL),
            }
        };
        let results = match in_place(&journal, id) {
            Ok(runs) => run::revert(&turn, runs, RevertOptions::default()),
            Err(error) => vec![notice(id, false, error.message)],
        };
        journal.confirmation().close()?;
        let rollback = Rollback::after(id, &results);
        tracing::warn!("{}", rollback.comment);
        Ok(Verdict::Lapsed(run.clone(), results, rollback))
    }

    /// What became of a run that had to be confirmed, for a job that was killed first. `None` while it waits.
    pub fn fate_of(&self, id: &str) -> Option<String> {
        let journal = self.journal();
        if journal.confirmation().awaited().is_ok_and(|run| run.is_some_and(|run| run.run == id)) {
            return None;
        }
        Some(match functions::fate(&journal, id) {
            Ok(fate) => fate.map_or_else(|| "It recorded no change.".to_owned(), |(_, text)| text),
            Err(error) => error.message,
        })
    }
}
