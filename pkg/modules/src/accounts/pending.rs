//! Accounts that do not exist yet, but that a preview should not treat as missing.

use std::cell::RefCell;
use std::collections::HashMap;

use zester_state::run::Frame;
use zester_state::{Context, Mode};

use super::Policy;

/// State modules that may create accounts without saying which.
const OPAQUE_MODULES: [&str; 3] = ["cmd", "module", "pkg"];

/// When a preview expects a missing account to be there by the time it is needed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Expectation {
    Always,
    FromEarlierState,
    /// Only if a direct requisite would create it.
    FromRequisite,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Account {
    User(String),
    Group(String),
    /// A user that would be removed or renumbered, and so stop being in the way.
    ChangedUser(String),
    ChangedGroup(String),
}

/// Each account, by name and by id, with the tags of the steps that would create it.
#[derive(Default)]
struct Creators(RefCell<HashMap<Account, Vec<String>>>);

/// Whether a missing user, given by name or uid, is a change to come and not an error.
/// It never is while applying, and it always is in an audit.
pub fn user(cx: &Context, name_or_uid: &str) -> bool {
    is_pending(cx, Account::User(name_or_uid.to_owned()))
}

/// As [`user`], for a group.
pub fn group(cx: &Context, name_or_gid: &str) -> bool {
    is_pending(cx, Account::Group(name_or_gid.to_owned()))
}

/// Notes that the state being previewed would create or change this account.
pub(crate) fn announce(cx: &Context, account: Account) {
    if let Some(frame) = cx.frame().filter(|frame| frame.mode == Mode::Test) {
        cx.scratch::<Creators>().0.borrow_mut().entry(account).or_default().push(frame.step.tag());
    }
}

/// Whether an earlier state of this preview has announced the account.
pub(crate) fn is_announced(cx: &Context, account: &Account) -> bool {
    cx.mode() == Mode::Test && cx.scratch::<Creators>().0.borrow().contains_key(account)
}

pub(crate) fn is_pending(cx: &Context, account: Account) -> bool {
    let Some(frame) = cx.frame().filter(|frame| frame.mode != Mode::Apply) else { return false };
    let creators = cx.scratch::<Creators>().0.borrow().get(&account).cloned().unwrap_or_default();
    match Policy::of(cx).pending {
        _ if frame.mode == Mode::Audit => true,
        Expectation::Always => true,
        Expectation::FromEarlierState => !creators.is_empty() || follows_opaque_change(&frame),
        Expectation::FromRequisite => {
            let mut required = frame.step.requisites.iter().filter_map(|it| frame.run.plan.steps.get(it.target));
            required.any(|step| creators.contains(&step.tag()))
        }
    }
}

fn follows_opaque_change(frame: &Frame) -> bool {
    let would_change = |index| frame.run.outcome(index).is_some_and(|outcome| outcome.result.is_none());
    let mut steps = frame.run.plan.steps.iter().enumerate();
    steps.any(|(index, step)| OPAQUE_MODULES.contains(&&*step.module) && would_change(index))
}
