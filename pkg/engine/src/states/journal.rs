//! A run's life in the journal: the lock, its name, its end, and undoing it if it fails.

use std::cell::Cell;
use std::rc::Rc;

use zester_config::MinionSettings;
use zester_host::Host;
use zester_host::undo::{History, Journal, Retention, RevertOptions, RunRequest, Tally};
use zester_plan::Plan;
use zester_state::prelude::*;
use zester_state::run::{self, DeferredSignals, Finished, StepResult, notice};

use crate::Call;

const LONGEST_DESCRIBED: usize = 200;

/// A host whose first change opens the run of this call.
pub fn host_for(settings: &MinionSettings, call: &Call, jid: &str) -> Host {
    let limits = &settings.journal;
    let retention = Retention { runs: limits.max_runs, age: limits.max_age, bytes: limits.max_bytes };
    let host = Host::with_journal(Journal::new(&settings.journal_dir, retention));
    let (id, function, description) = (Some(jid.to_owned()), call.function.clone(), describe(call));
    host.describe_run(|request| *request = RunRequest { id, function, description, unrecorded: false });
    host
}

/// The function and what it acts on. Further arguments, and states given as text, may hold secrets.
fn describe(call: &Call) -> String {
    let named = || ["mods", "fun", "name", "path"].into_iter().find_map(|name| call.kwargs.get(name));
    let first = call.args.first().cloned().or_else(named).filter(|_| call.function != "state.template_str");
    match first.as_ref().and_then(Value::as_str) {
        Some(first) if first.len() <= LONGEST_DESCRIBED && !first.contains('\n') => {
            format!("{} {first}", call.function)
        }
        _ => call.function.clone(),
    }
}

/// Ends the run that an execution function opened by changing something.
pub fn end_call(cx: &Context, failed: bool) {
    if cx.host.has_recorded() {
        end(cx, Tally { changed: 1, failed: failed.into(), interrupted: false });
    }
}

fn end(cx: &Context, tally: Tally) {
    if let Err(error) = cx.host.end_run(tally) {
        tracing::warn!("the end of the run is missing from the journal: {error}");
    }
}

/// What the job knows of its runs.
#[derive(Default)]
pub struct Job {
    /// A master sent it, to this minion among others.
    pub published: Cell<bool>,
    in_run: Cell<bool>,
}

/// The right to run states. A run started by a state or a template is part of the run around it.
pub struct Turn<'a> {
    cx: &'a Context,
    is_outermost: bool,
    was_recording: bool,
    signals: Option<DeferredSignals>,
    warning: Option<String>,
}

impl<'a> Turn<'a> {
    /// Fails if another run is in progress, unless `queue` or the setting `state_queue` says to wait.
    pub fn take(cx: &'a Context, queue: Option<&Value>) -> Result<Self> {
        let is_outermost = !cx.scratch::<Job>().in_run.get();
        if is_outermost {
            cx.host.lock(queue.cloned().or_else(|| cx.opts.get("state_queue")).is_some_and(|queue| queue.is_true()))?;
            cx.scratch::<Job>().in_run.set(true);
        }
        Ok(Self { cx, is_outermost, was_recording: false, signals: None, warning: None })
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
        self.cx.host.describe_run(|request| self.was_recording = !std::mem::replace(&mut request.unrecorded, true));
    }

    /// Warns if the run before this one was cut short.
    pub fn look_back(&mut self) {
        let runs = self.cx.host.journal().filter(|_| self.is_outermost).and_then(|journal| journal.runs().ok());
        let latest = runs.as_deref().and_then(<[_]>::first).filter(|run| History::was_interrupted(run));
        self.warning = latest.map(|run| {
            let id = &run.id;
            format!("Run {id} was interrupted, and its changes are still in place. `state.revert {id}` undoes them.")
        });
        self.warning.iter().for_each(|warning| tracing::warn!("{warning}"));
    }

    /// Adds an ad hoc state's name to what the run is listed as.
    pub fn name_after(&self, plan: &Plan) {
        if let ([step], true) = (&plan.steps[..], self.is_outermost)
            && step.sls.is_none()
            && !run::is_sensitive(step, self.cx.registry)
            && !step.module.starts_with("cmd")
        {
            self.cx.host.describe_run(|request| request.description += &format!(" {}", step.name));
        }
    }

    /// Leaves the marker that stops a bare `state.revert` from reaching an earlier, good run.
    pub fn end_uncompiled(self) {
        if self.is_outermost {
            end(self.cx, Tally { changed: self.cx.host.has_recorded().into(), failed: 1, interrupted: false });
        }
    }

    /// The results of a preview, which leaves nothing in the journal.
    pub fn end_preview(mut self, finished: Finished) -> Vec<StepResult> {
        self.with_warning(finished.results)
    }

    /// Closes the run. If it is to be undone, the results of that follow its own.
    pub fn end(mut self, finished: Finished) -> Vec<StepResult> {
        let Finished { mut results, interrupted, must_revert } = finished;
        if self.is_outermost {
            let count = |test: fn(&StepResult) -> bool| results.iter().filter(|result| test(result)).count();
            let (changed, failed) = (count(|result| result.outcome.changed()), count(|result| result.outcome.failed()));
            let id = self.cx.host.run_id();
            let has_recorded = self.cx.host.has_recorded();
            end(self.cx, Tally { changed, failed, interrupted });
            if let Some(id) = id.filter(|_| must_revert) {
                results.extend(if has_recorded { self.undo(&id) } else { vec![nothing_to_undo(&id)] });
            }
        }
        self.with_warning(results)
    }

    fn undo(&self, id: &str) -> Vec<StepResult> {
        match super::revert::find(self.cx, id).and_then(|run| Ok(run.as_ref().map(History::read).transpose()?)) {
            Ok(Some(history)) => run::revert(self.cx, history, RevertOptions::default()),
            Ok(None) => vec![notice(id, false, format!("Run {id} is missing from the journal."))],
            Err(error) => vec![notice(id, false, error.message)],
        }
    }

    /// The log of a minion is not where its operator looks.
    fn with_warning(&mut self, mut results: Vec<StepResult>) -> Vec<StepResult> {
        if let Some(first) = results.first_mut().filter(|_| self.warning.is_some()) {
            Rc::make_mut(&mut first.outcome).warnings.extend(self.warning.take());
        }
        results
    }
}

fn nothing_to_undo(id: &str) -> StepResult {
    notice(id, true, format!("Run {id} changed nothing, so there is nothing to undo."))
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        if self.was_recording {
            self.cx.host.describe_run(|request| request.unrecorded = false);
        }
        if self.is_outermost {
            // A template of a preview may have changed something all the same.
            end_call(self.cx, false);
            self.cx.host.unlock();
            self.cx.scratch::<Job>().in_run.set(false);
        }
    }
}
