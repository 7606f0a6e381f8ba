//! The three account modes, as data. The states have one implementation, which reads this table.

use zester_config::AccountMode;
use zester_state::Context;

/// What happens when an existing account has another id than the declared one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Renumbering {
    /// It is changed, unless `allow_*_change` is false.
    ByDefault,
    /// It is changed if `allow_*_change` is true.
    OnRequest,
    Never,
}

pub struct Policy {
    pub uid: Renumbering,
    pub primary_group: Renumbering,
    pub group_gid: Renumbering,
    /// An id of 0, or an empty full name, counts as not declared.
    pub blank_is_unmanaged: bool,
    /// The default of `remove_groups`.
    pub removes_groups: bool,
    /// `optional_groups` joins the groups that exist, and does not merely keep memberships.
    pub joins_optional_groups: bool,
    /// A user whose primary group changes stays in the former one, unless `groups` is exact.
    pub keeps_former_group: bool,
    /// The default of `createhome`.
    pub creates_home: bool,
    /// `createhome` also makes the missing home of an existing user.
    pub repairs_home: bool,
    /// Accounts from other identity sources are refused.
    pub local_only: bool,
    /// Few arguments, and narrow rules for names, paths and ids.
    pub narrow_arguments: bool,
    /// Root and the accounts behind this run are never removed.
    pub protects_accounts: bool,
    /// A preview fails, and does not merely warn, where applying would fail.
    pub preview_refuses: bool,
    /// A preview fills `changes`, and not only the comment.
    pub preview_has_changes: bool,
}

const ZESTER: Policy = Policy {
    uid: Renumbering::ByDefault,
    primary_group: Renumbering::ByDefault,
    group_gid: Renumbering::ByDefault,
    blank_is_unmanaged: true,
    removes_groups: false,
    joins_optional_groups: false,
    keeps_former_group: false,
    creates_home: false,
    repairs_home: true,
    local_only: false,
    narrow_arguments: false,
    protects_accounts: false,
    preview_refuses: false,
    preview_has_changes: true,
};

pub const SALT: Policy = Policy {
    uid: Renumbering::OnRequest,
    primary_group: Renumbering::OnRequest,
    blank_is_unmanaged: false,
    removes_groups: true,
    joins_optional_groups: true,
    keeps_former_group: true,
    creates_home: true,
    preview_has_changes: false,
    ..ZESTER
};

const STRICT: Policy = Policy {
    uid: Renumbering::Never,
    group_gid: Renumbering::Never,
    blank_is_unmanaged: false,
    repairs_home: false,
    local_only: true,
    narrow_arguments: true,
    protects_accounts: true,
    preview_refuses: true,
    ..ZESTER
};

impl Policy {
    pub fn of(cx: &Context) -> &'static Self {
        match cx.account_mode() {
            AccountMode::Zester => &ZESTER,
            AccountMode::Salt => &SALT,
            AccountMode::Strict => &STRICT,
        }
    }

    /// Whether nobody has chosen a mode, so that the operator may expect Salt's.
    pub fn is_unchosen(cx: &Context) -> bool {
        cx.settings.account_mode.is_none() && !cx.strict_requested()
    }
}

impl Renumbering {
    pub fn permits(self, allowed: Option<bool>) -> bool {
        self != Self::Never && allowed.unwrap_or(self == Self::ByDefault)
    }
}
