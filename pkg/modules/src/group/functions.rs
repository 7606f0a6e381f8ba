//! The `group` execution functions. Those that write run a state, so they obey the mode and are journalled.

use zester_state::prelude::*;

use super::absent::Absent;
use super::describe;
use super::present::Present;
use crate::accounts::findings::converge_with;
use zester_kit::arguments::split_at_commas;

/// Gives an existing group these arguments of a state.
fn change<S: State>(cx: &Scope, name: &str, arguments: Dict) -> Result<bool> {
    if cx.host.group_named(name)?.is_none() {
        fail!("Group '{name}' does not exist");
    }
    arguments.insert("name", name);
    converge_with::<S>(cx, "a group function", &arguments)
}

/// A group's id and members, or an empty mapping if there is no such group.
#[function("group.info", unsupported = "root")]
fn info(cx: &Scope, name: String) -> Result<Dict> {
    Ok(cx.host.group_named(&name)?.as_ref().map(describe).unwrap_or_default())
}

/// The ids and members of all groups.
#[function("group.getent", unsupported = "root", no_effect = "refresh")]
fn getent(cx: &Scope) -> Result<Vec<Dict>> {
    Ok(cx.host.all_groups().iter().map(describe).collect())
}

/// Creates a group.
#[function("group.add", unsupported = "root")]
fn add(
    cx: &Scope,
    name: String,
    gid: Option<Value>,
    system: Option<bool>,
    non_unique: Option<bool>,
    local: Option<bool>,
) -> Result<bool> {
    if cx.host.group_named(&name)?.is_some_and(|group| group.is_local || local != Some(true)) {
        fail!("Group '{name}' already exists");
    }
    let arguments =
        dict! { "name" => name, "gid" => gid, "system" => system, "non_unique" => non_unique, "local" => local };
    converge_with::<Present>(cx, "group.add", &arguments)
}

/// Removes a group.
#[function("group.delete", unsupported = "root")]
fn delete(cx: &Scope, name: String, local: Option<bool>) -> Result<bool> {
    change::<Absent>(cx, &name, dict! { "local" => local })
}

/// Changes a group's id.
#[function("group.chgid", unsupported = "root")]
fn chgid(cx: &Scope, name: String, gid: u32, non_unique: Option<bool>) -> Result<bool> {
    if gid == 0 && cx.host.group_named(&name)?.is_some_and(|group| group.gid != 0) {
        fail!("an existing group is never renumbered to 0");
    }
    change::<Present>(cx, &name, dict! { "gid" => gid, "non_unique" => non_unique })
}

/// Adds a user to a group.
#[function("group.adduser", unsupported = "root")]
fn adduser(cx: &Scope, name: String, username: String) -> Result<bool> {
    change::<Present>(cx, &name, dict! { "addusers" => username })
}

/// Takes a user out of a group.
#[function("group.deluser", unsupported = "root")]
fn deluser(cx: &Scope, name: String, username: String) -> Result<bool> {
    change::<Present>(cx, &name, dict! { "delusers" => username })
}

/// Replaces a group's members, given as a list or separated by commas.
#[function("group.members", unsupported = "root")]
fn members(cx: &Scope, name: String, members_list: Vec<String>) -> Result<bool> {
    change::<Present>(cx, &name, dict! { "members" => split_at_commas(&members_list) })
}
