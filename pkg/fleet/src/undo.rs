//! Taking one job back on the minions that ran it.

use std::collections::BTreeMap;

use zester_value::{Value, argument, dict};
use zester_wire::operator::Publish;
use zester_wire::{Call, Jid, MinionId, Targeting};

use crate::{Answer, Follower, Result};

#[derive(Clone, Copy, Default)]
pub struct Manner {
    pub test: bool,
    pub force: bool,
}

/// What came of it on one minion.
#[derive(Clone, Debug, PartialEq)]
pub enum Undone {
    /// The IDs of the steps that were undone, and of those that can never be.
    Done {
        restored: Vec<String>,
        stays: Vec<String>,
    },
    /// Its journal has no such run.
    NoRun,
    /// The steps that are not as they were, each with the reason.
    Failed(Vec<String>),
    /// It has no journal, as Salt's minion has none.
    Unable,
    Unreachable,
}

impl Undone {
    fn of(answer: &Answer) -> Self {
        answer.returned().map_or(Self::Unreachable, |returned| Self::of_results(&returned.value))
    }

    /// From what `state.revert` returned.
    pub fn of_results(returned: &Value) -> Self {
        let Some(results) = returned.as_dict() else {
            let said = returned.to_string();
            return if said.contains("is not available") { Self::Unable } else { Self::Failed(vec![said]) };
        };
        let text = |result: &Value, key| result.get(key).unwrap_or_default().to_string();
        let having = |key| results.values().filter(move |result| result.get(key).is_some_and(|it| it.is_true()));
        if results.values().any(|result| text(&result, "comment").starts_with("This host has no ")) {
            return Self::NoRun;
        }
        let failed = results.values().filter(|result| result.get("result") == Some(false.into()));
        let failed: Vec<_> = failed.map(|it| format!("{}: {}", text(&it, "__id__"), text(&it, "comment"))).collect();
        let ids = |key| having(key).map(|result| text(&result, "__id__")).collect();
        if failed.is_empty() {
            Self::Done { restored: ids("changes"), stays: ids("not_revertible") }
        } else {
            Self::Failed(failed)
        }
    }
}

impl Follower {
    /// A minion that is still running the job ends it first.
    pub fn undo(&mut self, jid: &Jid, minions: &[MinionId], manner: Manner) -> Result<BTreeMap<MinionId, Undone>> {
        if minions.is_empty() {
            return Ok(BTreeMap::new());
        }
        let keywords = dict! { "queue" => true, "test" => manner.test, "force" => manner.force };
        let revert = Call::new("state.revert", argument::join(vec![jid.into()], &keywords));
        let answers = self.gather(Publish::new(Targeting::list(minions), vec![revert]).into())?.by_minion;
        let outcome = |minion: &MinionId| answers.get(minion).map_or(Undone::Unreachable, Undone::of);
        Ok(minions.iter().map(|minion| (minion.clone(), outcome(minion))).collect())
    }
}

/// Whether a state run's return leaves room for a change on its host.
pub fn may_have_changed(answer: &Answer) -> bool {
    let Some(returned) = answer.returned() else { return answer.may_have_run() };
    let is_untouched = |state: Value| !state.get("changes").is_some_and(|changes| changes.is_true());
    returned.retcode != 0 || returned.value.as_dict().is_none_or(|states| !states.values().all(is_untouched))
}
