//! Accounts that do not exist yet, but that a preview should not treat as missing.

use zester_config::AccountMode;
use zester_state::forecast::Account;
use zester_state::{Context, Mode};

/// Whether a missing user, given by name or uid, is a change to come and not an error.
/// It never is while applying, and it always is in an audit.
pub fn user(cx: &Context, name_or_uid: &str) -> bool {
    is_pending(cx, Account::User(name_or_uid.to_owned()))
}

/// As [`user`], for a group.
pub fn group(cx: &Context, name_or_gid: &str) -> bool {
    is_pending(cx, Account::Group(name_or_gid.to_owned()))
}

/// How much the forecast has to promise depends on the account mode.
pub fn is_pending(cx: &Context, account: Account) -> bool {
    let Some(frame) = cx.frame().filter(|_| cx.mode() != Mode::Apply) else { return false };
    match cx.account_mode() {
        _ if cx.mode() == Mode::Audit => true,
        AccountMode::Salt => true,
        AccountMode::Zester => cx.forecast().may_bring(&account),
        AccountMode::Strict => {
            let mut required = frame.step.requisites.iter().filter_map(|it| frame.run.plan.steps.get(it.target));
            required.any(|step| cx.forecast().is_brought_by(&account, step))
        }
    }
}
