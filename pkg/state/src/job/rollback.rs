//! `revert_on_fail`: a run that undoes itself, and the line that says how that went.

use zester_host::undo::{History, RevertOptions};

use super::Turn;
use crate::run::{self, Rollback, StepResult, notice};
use crate::{Result, fail};

impl Rollback {
    fn whole(why: impl std::fmt::Display) -> Self {
        Self { is_whole: true, comment: format!("The host was rolled back whole: {why}.") }
    }

    pub(super) fn skipped(why: &str) -> Self {
        Self { is_whole: false, comment: format!("The host was NOT rolled back: {why}.") }
    }

    /// What the results of undoing run `id` add up to.
    pub fn after(id: &str, results: &[StepResult]) -> Self {
        let count = |test: fn(&StepResult) -> bool| results.iter().filter(|result| test(result)).count();
        let counts = [
            (count(|it| it.outcome.failed()), "could not be undone"),
            (count(|it| it.outcome.not_revertible), "not revertible"),
        ];
        let left: Vec<_> = counts.iter().filter(|it| it.0 > 0).map(|(count, what)| format!("{count} {what}")).collect();
        if left.is_empty() {
            return Self::whole(format_args!("run {id} is undone"));
        }
        let comment = format!("The host was NOT rolled back whole. Steps of run {id} that stay: {}.", left.join(", "));
        Self { is_whole: false, comment }
    }
}

impl Turn<'_> {
    /// Ends the job's run and undoes it.
    pub(super) fn roll_back(&self) -> (Vec<StepResult>, Rollback) {
        let cx = self.scope();
        let (id, has_recorded) = (&cx.ticket().id, cx.host.has_recorded());
        cx.job.end_run("an earlier function of this job failed, and its run was undone");
        if !has_recorded {
            let said = notice(id, true, format!("Run {id} changed nothing, so there is nothing to undo."));
            return (vec![said], Rollback::whole(format_args!("run {id} changed nothing")));
        }
        let results = match self.own_history() {
            Ok(history) => run::revert(self, vec![history], RevertOptions::default()),
            Err(error) => vec![notice(id, false, error.message)],
        };
        let verdict = Rollback::after(id, &results);
        (results, verdict)
    }

    fn own_history(&self) -> Result<History> {
        let cx = self.scope();
        let runs = cx.host.journal().map(|journal| journal.runs()).transpose()?.unwrap_or_default();
        match runs.iter().find(|run| run.id == cx.ticket().id) {
            Some(run) => Ok(History::read(run)?),
            None => fail!("Run {} is missing from the journal.", cx.ticket().id),
        }
    }
}
