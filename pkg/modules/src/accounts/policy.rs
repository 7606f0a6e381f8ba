use zester_config::AccountMode;
use zester_state::Context;

use super::pending::Expectation;

/// The rules of one account mode.
pub struct Policy {
    pub pending: Expectation,
}

impl Policy {
    /// A job or a state can tighten the host's mode to strict. Nothing loosens it.
    pub fn of(cx: &Context) -> &'static Self {
        match if cx.strict_requested() { AccountMode::Strict } else { cx.settings.account_mode.unwrap_or_default() } {
            AccountMode::Zester => &Self { pending: Expectation::FromEarlierState },
            AccountMode::Salt => &Self { pending: Expectation::Always },
            AccountMode::Strict => &Self { pending: Expectation::FromRequisite },
        }
    }
}
