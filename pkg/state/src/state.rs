use zester_host::Writer;
use zester_host::undo::{Revert, StepChanges, Undone};
use zester_value::Dict;

use crate::{Context, Effect, Params, Result};

/// A state function. The type holds its arguments.
pub trait State: Params {
    /// What `check` found to do. The preview, the audit and `apply` all come from it, so they cannot disagree.
    type Change;

    /// False where only running it would tell, as for a command.
    const AUDITABLE: bool = true;

    /// Whether the state takes `check_cmd` itself, in place of the runner's check afterwards.
    const TAKES_CHECK_CMD: bool = false;

    /// Whether its `name` is the one file or directory that it writes. That lets the runner [prepare](crate::run) for it.
    const WRITES_ITS_NAME: bool = false;

    /// Only reads, which is all that a [`Context`] can do. It reports each declared dimension through [`Context::differs`].
    fn check(&self, cx: &Context) -> Result<Check<Self::Change>>;

    /// The faults of its arguments that parsing leaves to `check`, for `state.validate`. It looks at no host.
    fn review(&self, _cx: &Context) -> Result<()> {
        Ok(())
    }

    /// Makes the change through `host`, which journals it.
    fn apply(&self, change: Self::Change, cx: &Context, host: Writer) -> Result<Report>;

    /// Undoes what `apply` did. It runs later, from the journal alone, so it has neither the arguments nor the change.
    fn revert(revert: &mut Revert, changes: &StepChanges) -> Vec<Undone> {
        revert.replay(changes)
    }

    /// Brings a tool up to date after `check` [found it stale](Context::found_stale). Only a real run calls it.
    fn refresh(&self, _host: Writer) -> Result<()> {
        Ok(())
    }

    /// Salt's `mod_watch`: what to do when a watched state changed and this one did not. `None` is no reaction.
    fn react(&self, _cx: &Context) -> Result<Option<Check<Self::Change>>> {
        Ok(None)
    }

    /// Whether these arguments make the state sensitive, whatever it declares.
    fn is_sensitive(_args: &Dict) -> bool {
        false
    }
}

pub enum Check<C> {
    Holds(Report),
    /// The report is the preview: what `test=True` shows.
    Differs(C, Report),
}

impl<C> Check<C> {
    pub fn holds(comment: impl Into<String>) -> Self {
        Self::Holds(Report::unchanged(comment))
    }

    pub fn differs(change: C, comment: impl Into<String>, changes: Dict) -> Self {
        Self::Differs(change, Report::new(comment, changes))
    }

    /// Tells the later states of a preview what the change would do.
    pub fn foreseeing(mut self, effects: impl IntoIterator<Item = Effect>) -> Self {
        if let Self::Differs(_, preview) = &mut self {
            preview.effects.extend(effects);
        }
        self
    }
}

/// What a state says of itself.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub comment: String,
    /// In Salt's shape. Requisites take an empty one as no change.
    pub changes: Dict,
    /// Shown beside `changes`, as `details`.
    pub details: Option<Dict>,
    /// Shown as `sub_state_run`, where Salt's state runs another one: that one's `result`, `changes` and `comment`.
    pub sub_state: Option<Dict>,
    /// The changes are of a kind that the state was told to ignore, so `watch`, `onchanges` and `prereq` do not react.
    pub is_cosmetic: bool,
    /// In a preview: what the change adds to the [forecast](crate::Forecast).
    pub effects: Vec<Effect>,
}

impl Report {
    pub fn new(comment: impl Into<String>, changes: Dict) -> Self {
        Self { comment: comment.into(), changes, details: None, sub_state: None, is_cosmetic: false, effects: vec![] }
    }

    pub fn unchanged(comment: impl Into<String>) -> Self {
        Self::new(comment, Dict::new())
    }

    pub fn with_details(self, details: Dict) -> Self {
        Self { details: Some(details), ..self }
    }
}
