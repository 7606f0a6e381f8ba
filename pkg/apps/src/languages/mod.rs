//! The packages of Node.js and Ruby.
//!
//! The files of what is replaced or removed are saved, so a revert needs no registry. What is new is
//! [uninstalled](added) again.

mod added;
mod gem;
mod gem_states;
mod npm;
mod npm_states;
mod tool;

use zester_host::process::which;
use zester_host::undo::kind;
use zester_state::prelude::*;

pub const FAMILY: Family = Family {
    states: &[
        state::<gem_states::Installed>("gem.installed"),
        state::<gem_states::Removed>("gem.removed"),
        state::<gem_states::SourceAdded>("gem.sources_add"),
        state::<gem_states::SourceRemoved>("gem.sources_remove"),
        state::<npm_states::Bootstrap>("npm.bootstrap"),
        state::<npm_states::CacheCleaned>("npm.cache_cleaned"),
        state::<npm_states::Installed>("npm.installed"),
        state::<npm_states::Removed>("npm.removed"),
    ],
    functions: &[
        gem::INSTALL,
        gem::LIST,
        gem::LIST_UPGRADES,
        gem::SOURCES_ADD,
        gem::SOURCES_LIST,
        gem::SOURCES_REMOVE,
        gem::UNINSTALL,
        gem::UPDATE,
        gem::UPDATE_SYSTEM,
        gem::VERSION,
        npm::CACHE_CLEAN,
        npm::CACHE_LIST,
        npm::CACHE_PATH,
        npm::INSTALL,
        npm::LIST,
        npm::UNINSTALL,
    ],
    undo: &[kind::<added::Added>()],
    needs: &[Need { module: "npm", is_met: |_| which("npm").is_some() }],
    rehearsed: Rehearsed::Yes,
};
