//! The runs that a host has, and those that it had.

use zester_host::undo::{Gone, Run};
use zester_state::Sender;
use zester_state::prelude::*;

/// Newest first.
pub fn runs(cx: &Context) -> Result<Vec<Run>> {
    Ok(cx.host.journal().map(|journal| journal.runs()).transpose()?.unwrap_or_default())
}

pub fn gone(cx: &Context) -> Vec<Gone> {
    cx.host.journal().map(|journal| journal.gone()).unwrap_or_default()
}

/// Why there is nothing to act on.
pub struct Absence {
    pub text: String,
    /// Across a fleet it is usual for a job to have missed a host. The `zester` command fails if it missed them all.
    pub is_usual: bool,
}

impl Absence {
    /// The `zester` command knows these by their first words.
    pub fn of(cx: &Context, what: impl std::fmt::Display) -> Self {
        Self {
            text: format!("This host has no {what}."),
            is_usual: cx.ticket().sender == Sender::Master { is_shared: true },
        }
    }

    pub fn of_run(cx: &Context, id: &str) -> Self {
        match gone(cx).into_iter().rfind(|run| run.id == id) {
            Some(Gone { fate, held_undo: true, .. }) => {
                Self { text: format!("Run {id} was {}, and can no longer be undone.", fate.word()), is_usual: false }
            }
            Some(Gone { fate, .. }) => {
                Self::of(cx, format_args!("run {id} any more: it was {}, with nothing left to undo", fate.word()))
            }
            None => Self::of(cx, format_args!("run {id}: the id is mistyped, or that job changed nothing here")),
        }
    }

    pub fn into_value(self) -> Result<Value> {
        if self.is_usual { Ok(self.text.into()) } else { Err(Error::new(self.text)) }
    }
}
