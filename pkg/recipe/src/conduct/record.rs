//! What became of a step, in Sinter's four dimensions.

use zester_state::run::Outcome;
use zester_state::{Effect, choices};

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
}

impl Record {
    pub const NOT_RUN: Self = Self {
        execution: Execution::NotRun,
        change: Change::None,
        verification: Verification::NotPerformed,
        disposition: Disposition::Normal,
        is_unknown: false,
    };

    pub fn not_run(disposition: Disposition, reason: &str) -> (Self, Outcome) {
        (Self { disposition, ..Self::NOT_RUN }, Outcome::skipped(true, reason))
    }

    pub fn unknown(reason: &str) -> (Self, Outcome) {
        let mut outcome = Outcome { result: None, ..Outcome::skipped(true, reason) };
        outcome.report.effects.push(Effect::AnyPath);
        (Self { is_unknown: true, ..Self::NOT_RUN }, outcome)
    }

    pub fn of(outcome: &Outcome) -> Self {
        let timed_out = outcome.failed() && outcome.report.changes.contains("timed_out");
        let change = match outcome.result {
            None => Change::Changed,
            _ if outcome.changed() && !timed_out => Change::Changed,
            _ if outcome.possibly_changed => Change::Possible,
            _ => Change::None,
        };
        let (execution, verification) = match outcome.result {
            None => (Execution::Succeeded, Verification::NotPerformed),
            Some(true) => (Execution::Succeeded, Verification::Verified),
            _ if timed_out => (Execution::Indeterminate, Verification::Unknown),
            _ if outcome.failed_verification => (Execution::Failed, Verification::Failed),
            _ if change == Change::None => (Execution::Failed, Verification::NotPerformed),
            _ => (Execution::Failed, Verification::Unknown),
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
