//! One plan's part in its job's run: the lock, the count of its results, and undoing the run if it fails.

use std::rc::Rc;

use zester_host::undo::{History, Tally, refuse_while_awaited};
use zester_plan::Plan;
use zester_value::Value;

use super::Job;
use super::interrupt::DeferredSignals;
use crate::run::{self, Finished, Rollback, StepResult};
use crate::{Mode, Result, Scope, fail};

const CONFIRMATION_POLL: std::time::Duration = std::time::Duration::from_millis(100);

fn waits(scope: &Scope, queue: Option<&Value>) -> bool {
    queue.cloned().or_else(|| scope.opts.get("state_queue")).is_some_and(|queue| queue.is_true())
}

/// The right to run states. A plan that a state or a template starts is part of the plan around it.
pub struct Turn<'a> {
    scope: &'a Scope,
    job: &'a Job,
    is_outermost: bool,
    was_recording: bool,
    signals: Option<DeferredSignals>,
    _announcement: Option<std::fs::File>,
}

impl<'a> Turn<'a> {
    /// Fails if another job's run is in progress, unless `queue` or the setting `state_queue` says to wait.
    pub fn take(scope: &'a Scope, queue: Option<&Value>) -> Result<Self> {
        if scope.mode() == Mode::Apply {
            scope.writer()?;
            Self::give_way(scope, queue)?;
        }
        let turn = Self::locking(scope, queue)?;
        turn.refuse_if_held().map(|()| turn)
    }

    /// To a run that waits to be confirmed. Its revert needs the lock, so that is not kept meanwhile.
    fn give_way(scope: &Scope, queue: Option<&Value>) -> Result<()> {
        let Some(journal) = scope.host.journal().filter(|_| !scope.job.run.in_turn.get()) else { return Ok(()) };
        let (session, waits) = (&scope.job.session, waits(scope, queue));
        loop {
            match refuse_while_awaited(&journal, &scope.ticket().id) {
                Err(zester_host::Error::Refused(_)) if waits => std::thread::sleep(CONFIRMATION_POLL),
                refusal => refusal.and_then(|()| session.lock(waits))?,
            }
            match refuse_while_awaited(&journal, &scope.ticket().id) {
                Ok(()) => return Ok(()),
                Err(_) => session.unlock(),
            }
        }
    }

    /// For a function that acts on the journal's runs. What the job has done so far becomes one of them first.
    pub fn between_runs(scope: &'a Scope, queue: Option<&Value>, function: &str) -> Result<Self> {
        let turn = Self::locking(scope, queue)?;
        if !turn.is_outermost {
            fail!("{function} cannot be called from within a run");
        }
        if turn.job.has_run() {
            turn.job.end_run("an earlier function of this job acted on its run");
        }
        Ok(turn)
    }

    fn locking(scope: &'a Scope, queue: Option<&Value>) -> Result<Self> {
        let job = &*scope.job;
        let is_outermost = !job.run.in_turn.get();
        if is_outermost {
            job.session.lock(waits(scope, queue))?;
            job.run.in_turn.set(true);
        }
        let _announcement = is_outermost.then(|| zester_jobs::state_run::announce(&scope.settings.state_dir)).flatten();
        Ok(Self { scope, job, is_outermost, was_recording: false, signals: None, _announcement })
    }

    pub fn is_outermost(&self) -> bool {
        self.is_outermost
    }

    /// From here on, a signal lets the current step finish.
    pub fn defer_signals(&mut self) {
        self.signals = self.is_outermost.then(DeferredSignals::begin);
    }

    /// `journal=False`, until this turn ends.
    pub fn record_nothing(&mut self) {
        self.job.session.describe_run(|request| self.was_recording = !std::mem::replace(&mut request.unrecorded, true));
    }

    /// Warns if the run before this one was cut short.
    pub fn look_back(&self) {
        let runs = self.scope.host.journal().filter(|_| self.is_outermost).and_then(|journal| journal.runs().ok());
        if let Some(run) = runs.as_deref().and_then(<[_]>::first).filter(|run| History::was_interrupted(run)) {
            let id = &run.id;
            self.scope.notify(format!(
                "Run {id} was interrupted, and its changes are still in place. `state.revert {id}` undoes them."
            ));
        }
    }

    /// Adds an ad hoc state's name to what the run is listed as.
    pub fn name_after(&self, plan: &Plan) {
        if let ([step], [_], true) = (&plan.steps[..], &self.job.ticket.calls[..], self.is_outermost)
            && step.sls.is_none()
            && !run::is_sensitive(step, self.scope.registry)
            && !step.module.starts_with("cmd")
        {
            self.job.session.describe_run(|request| request.description += &format!(" {}", step.name));
        }
    }

    /// Counts as a failure, whose marker stops a bare `state.revert` from reaching an earlier, good run.
    /// What its templates changed is undone if it `must_revert`.
    pub fn end_uncompiled(self, must_revert: bool) -> Option<Rollback> {
        self.count(Tally { failed: 1, ..Tally::default() });
        must_revert.then(|| self.roll_back().1)
    }

    /// If the run is to be undone, the results of that follow its own.
    pub fn end(self, finished: Finished) -> Vec<StepResult> {
        let Finished { mut results, interrupted, must_revert, revert_on_fail } = finished;
        let count = |test: fn(&StepResult) -> bool| results.iter().filter(|result| test(result)).count();
        let (changed, failed) = (count(|result| result.outcome.changed()), count(|result| result.outcome.failed()));
        self.count(Tally { changed, failed, interrupted });
        if !self.is_outermost {
            return results;
        }
        let rollback = if must_revert {
            let (undone, verdict) = self.roll_back();
            results.extend(undone);
            Some(verdict)
        } else if interrupted {
            self.job.end_run("a signal interrupted the job");
            Some(Rollback::skipped("a signal interrupted the run"))
        } else {
            (failed > 0).then(|| Rollback::skipped("an onfail state handled each failure"))
        };
        if let Some(last) = results.last_mut().filter(|_| revert_on_fail) {
            last.rollback = rollback.map(Box::new);
        }
        if let Some(first) = results.first_mut().filter(|_| !self.job.notices.borrow().is_empty()) {
            Rc::make_mut(&mut first.outcome).warnings.extend(self.scope.take_notices());
        }
        results
    }

    fn count(&self, tally: Tally) {
        if self.is_outermost && self.scope.mode() == Mode::Apply {
            self.job.run.add(tally);
            self.job.run.is_call_counted.set(true);
        }
    }

    /// The scope that took the turn.
    pub fn scope(&self) -> &'a Scope {
        self.scope
    }

    /// Drops a run's undo data.
    pub fn forget(&self, run: &zester_host::undo::Run) -> Result<()> {
        self.scope.refuse_in_preview()?;
        Ok(self.job.session.writer().forget_run(run)?)
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        if self.was_recording {
            self.job.session.describe_run(|request| request.unrecorded = false);
        }
        if self.is_outermost {
            self.job.run.in_turn.set(false);
        }
    }
}
