//! What became of a step, in Sinter's four dimensions.

use zester_state::choices;
use zester_state::run::Outcome;

choices!(
    pub enum Execution {
        NotRun = "not_run",
        Succeeded = "succeeded",
        Failed = "failed",
        Indeterminate = "indeterminate",
    }
);
choices!(
    pub enum Change {
        None = "none",
        Changed = "changed",
        Possible = "possible",
    }
);
choices!(
    pub enum Verification {
        NotApplicable = "not_applicable",
        NotPerformed = "not_performed",
        Verified = "verified",
        Failed = "failed",
        Unknown = "unknown",
    }
);
choices!(
    pub enum Disposition {
        Normal = "normal",
        SkippedByCondition = "skipped_by_condition",
        GuardSatisfied = "guard_satisfied",
        BlockedByDependency = "blocked_by_dependency",
        BlockedByFailFast = "blocked_by_fail_fast",
    }
);

#[derive(Clone, Copy)]
pub struct Record {
    pub execution: Execution,
    pub change: Change,
    pub verification: Verification,
    pub disposition: Disposition,
    /// Only an apply can tell.
    pub is_unknown: bool,
    /// It is unknown because an account is yet to be made, and so are its dependents.
    pub is_deferred: bool,
}

impl Record {
    pub const NOT_RUN: Self = Self {
        execution: Execution::NotRun,
        change: Change::None,
        verification: Verification::NotPerformed,
        disposition: Disposition::Normal,
        is_unknown: false,
        is_deferred: false,
    };

    pub fn not_run(disposition: Disposition, reason: &str) -> (Self, Outcome) {
        (Self { disposition, ..Self::NOT_RUN }, Outcome::skipped(true, reason))
    }

    pub fn unknown(reason: &str, is_deferred: bool) -> (Self, Outcome) {
        let record = Self {
            change: Change::Possible,
            verification: Verification::Unknown,
            is_unknown: true,
            is_deferred,
            ..Self::NOT_RUN
        };
        (record, Outcome { result: None, ..Outcome::skipped(true, reason) })
    }

    pub fn of(outcome: &Outcome) -> Self {
        let (execution, change, verification) = match outcome.result {
            None => (Execution::NotRun, Change::Changed, Verification::NotPerformed),
            Some(true) => (
                Execution::Succeeded,
                if outcome.changed() { Change::Changed } else { Change::None },
                Verification::Verified,
            ),
            Some(false) if outcome.changed() && !outcome.report.changes.contains("timed_out") => {
                (Execution::Failed, Change::Changed, Verification::Unknown)
            }
            Some(false) if outcome.changed() => (Execution::Indeterminate, Change::Possible, Verification::Unknown),
            Some(false) if outcome.possibly_changed => (Execution::Failed, Change::Possible, Verification::Unknown),
            Some(false) => (Execution::Failed, Change::None, Verification::NotPerformed),
        };
        Self { execution, change, verification, ..Self::NOT_RUN }
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.execution, Execution::Failed | Execution::Indeterminate)
    }

    pub fn meets_dependents(&self) -> bool {
        !self.has_failed() && matches!(self.disposition, Disposition::Normal | Disposition::GuardSatisfied)
    }

    pub fn notifies(&self) -> bool {
        self.change == Change::Changed && !self.has_failed()
    }
}
