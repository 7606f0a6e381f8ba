//! Which of several programs a shared name leads to.

mod group;
mod install;
mod select;

use zester_state::prelude::*;

use group::Group;

pub const FAMILY: Family = Family {
    states: &[
        state::<select::Auto>("alternatives.auto"),
        state::<install::Install>("alternatives.install"),
        state::<install::Remove>("alternatives.remove"),
        state::<select::Set>("alternatives.set"),
    ],
    functions: &[CHECK_EXISTS, CHECK_INSTALLED, SHOW_CURRENT, SHOW_LINK],
    rehearsed: Rehearsed::Yes,
    ..Family::EMPTY
};

/// The path that a name leads to now, or `False`.
#[function("alternatives.show_current")]
fn show_current(cx: &Context, name: String) -> Result<Value> {
    Ok(Group::read(cx, &name)?.current.map_or(false.into(), Into::into))
}

/// The shared link of a name, or `False`.
#[function("alternatives.show_link")]
fn show_link(cx: &Context, name: String) -> Result<Value> {
    Ok(Group::read(cx, &name)?.link.map_or(false.into(), Into::into))
}

/// Whether a path is one of a name's alternatives.
#[function("alternatives.check_exists")]
fn check_exists(cx: &Context, name: String, path: String) -> Result<bool> {
    Ok(Group::read(cx, &name)?.priority_of(&path).is_some())
}

/// Whether a name leads to this path now.
#[function("alternatives.check_installed")]
fn check_installed(cx: &Context, name: String, path: String) -> Result<bool> {
    Ok(Group::read(cx, &name)?.current == Some(path))
}
