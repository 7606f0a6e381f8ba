//! A host on hold applies no states unasked, so that its schedule cannot put back what was just reverted.

use zester_host::undo::now;

use super::{Sender, Turn};
use crate::{Context, Mode, Result, fail};

impl Context {
    /// Who put the host on hold and when, if it is.
    pub fn hold(&self) -> Result<Option<String>> {
        Ok(self.host.journal().map(|journal| journal.hold()).transpose()?.flatten())
    }
}

impl Turn<'_> {
    fn is_unasked(&self) -> bool {
        self.scope().ticket().sender == Sender::Minion
    }

    pub(super) fn refuse_if_held(&self) -> Result<()> {
        let cx = self.scope();
        if self.is_unasked()
            && cx.mode() == Mode::Apply
            && let Some(hold) = cx.hold()?
        {
            let by = &cx.ticket().by;
            tracing::warn!("{by} applies no states, since this host is on hold: {hold}");
            fail!(
                "This host is on hold ({hold}), so {by} applied nothing. `state.release` or your own `state.apply` ends the hold."
            );
        }
        Ok(())
    }

    /// A preview only pretends to.
    pub fn set_hold(&self, is_held: bool) -> Result<()> {
        let cx = self.scope();
        let reason = is_held.then(|| format!("set by {} at {}", cx.ticket().by, now()));
        if cx.mode() == Mode::Apply {
            cx.job.session.writer().set_hold(reason.as_deref())?;
        }
        Ok(())
    }

    /// For a tree that an operator has applied, and that stays applied.
    pub fn end_hold(&self) {
        let cx = self.scope();
        let may_end = self.is_outermost() && !self.is_unasked() && cx.mode() == Mode::Apply && !cx.host.is_rehearsal();
        if let Some(hold) = may_end.then(|| cx.hold().ok()).flatten().flatten() {
            cx.notify(match self.set_hold(false) {
                Ok(()) => format!("This run ended the hold on this host ({hold}). Its schedule applies states again."),
                Err(error) => format!("This host stays on hold: {error}"),
            });
        }
    }
}
