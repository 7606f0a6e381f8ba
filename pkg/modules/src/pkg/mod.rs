//! Packages, through apt, dnf or zypper.

mod details;
mod functions;
mod held;
pub(crate) mod installed;
mod latest;
mod packages;
mod queries;
pub(crate) mod removed;
mod request;
mod wanted;

use zester_state::prelude::*;

pub use packages::{Packages, Tuning};

pub const FAMILY: Family = Family {
    states: &[
        state::<held::Held>("pkg.held"),
        state::<installed::Installed>("pkg.installed"),
        state::<latest::Latest>("pkg.latest"),
        state::<removed::Purged>("pkg.purged"),
        state::<removed::Removed>("pkg.removed"),
        state::<held::Unheld>("pkg.unheld"),
        state::<latest::UpToDate>("pkg.uptodate"),
    ],
    functions: &[
        details::FILE_DICT,
        details::FILE_LIST,
        details::GET_SELECTIONS,
        details::INFO_INSTALLED,
        details::SHOW,
        details::WHICH,
        queries::AVAILABLE_VERSION,
        functions::AUTOREMOVE,
        functions::HOLD,
        functions::INSTALL,
        queries::LATEST_VERSION,
        queries::LIST_HOLDS,
        queries::LIST_PKGS,
        queries::LIST_REPO_PKGS,
        queries::LIST_UPGRADES,
        queries::NORMALIZE_NAME,
        queries::OWNER,
        functions::PURGE,
        functions::REFRESH_DB,
        functions::REMOVE,
        functions::UNHOLD,
        functions::UPGRADE,
        queries::UPGRADE_AVAILABLE,
        queries::VERSION,
        queries::VERSION_CMP,
    ],
    undo: zester_host::packages::UNDO,
    rehearsed: Rehearsed::Yes,
    ..Family::EMPTY
};
