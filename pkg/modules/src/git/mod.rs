//! Git checkouts and settings.

mod cloned;
mod config;
mod latest;
mod remote;
mod tool;

use zester_state::prelude::*;

use tool::Git;

pub const FAMILY: Family = Family {
    states: &[
        state::<cloned::Cloned>("git.cloned"),
        state::<config::Set>("git.config_set"),
        state::<config::Unset>("git.config_unset"),
        state::<latest::Latest>("git.latest"),
    ],
    functions: &[CURRENT_BRANCH, REVISION],
    needs: &[Need { module: "git", is_met: |_| zester_host::process::which("git").is_some() }],
    rehearsed: Rehearsed::Yes,
    ..Family::EMPTY
};

/// The branch that a checkout is on, or `HEAD` if it is on none.
#[function("git.current_branch")]
fn current_branch(cx: &Context, cwd: std::path::PathBuf, user: Option<String>) -> Result<String> {
    Git::new(cx, user.as_deref()).inside(&cwd).ask(&["rev-parse", "--abbrev-ref", "HEAD"])
}

/// The commit that a revision names.
#[function("git.revision")]
fn revision(
    cx: &Context,
    cwd: std::path::PathBuf,
    #[param(default = "HEAD")] rev: String,
    #[param(default)] short: bool,
    user: Option<String>,
) -> Result<String> {
    let form = if short { "--short" } else { "--verify" };
    Git::new(cx, user.as_deref()).inside(&cwd).ask(&["rev-parse", form, "--end-of-options", &rev])
}
