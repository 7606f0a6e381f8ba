//! The execution functions that change users. Each runs a state, so it obeys the mode and is journalled.

use zester_kit::arguments::split_at_commas;
use zester_state::prelude::*;

use super::absent::Absent;
use super::declaration::Present;
use super::info::existing;
use crate::accounts::Policy;
use crate::accounts::findings::{converge, converge_with};

/// Gives an existing user these arguments of `user.present`.
pub fn change(cx: &Scope, name: &str, arguments: Dict) -> Result<bool> {
    existing(cx, name)?;
    arguments.insert("name", name);
    if !Policy::of(cx).narrow_arguments {
        arguments
            .extend(dict! { "createhome" => false, "allow_uid_change" => true, "allow_gid_change" => true }.iter());
    }
    converge_with::<Present>(cx, "user.present", &arguments)
}

/// Creates a user. It also takes the other arguments of `user.present`.
#[function("user.add", unsupported = "root")]
fn add(
    cx: &Scope,
    name: String,
    uid: Option<Value>,
    gid: Option<Value>,
    groups: Option<Vec<String>>,
    home: Option<Value>,
    shell: Option<Value>,
    #[param(rest)] arguments: Dict,
) -> Result<bool> {
    let is_local = arguments.get("local").is_some_and(|local| local.is_true());
    if cx.host.user_named(&name)?.is_some_and(|user| user.is_local || !is_local) {
        fail!("User '{name}' already exists");
    }
    let groups = groups.map(|groups| split_at_commas(&groups));
    arguments.extend(
        dict! { "name" => name, "uid" => uid, "gid" => gid, "groups" => groups, "home" => home, "shell" => shell }
            .iter(),
    );
    converge_with::<Present>(cx, "user.add", &arguments)
}

/// Removes a user; with `remove`, its home and mail too.
#[function("user.delete", unsupported = "root")]
fn delete(
    cx: &Scope,
    name: String,
    #[param(default)] remove: bool,
    #[param(default)] force: bool,
    #[param(default)] local: bool,
) -> Result<bool> {
    existing(cx, &name)?;
    converge(&Absent { name, purge: remove, force, local, ..Absent::default() }, cx)
}

/// Sets a user's supplementary groups; with `append`, adds to them.
#[function("user.chgroups", unsupported = "root")]
fn chgroups(cx: &Scope, name: String, groups: Vec<String>, #[param(default)] append: bool) -> Result<bool> {
    change(cx, &name, dict! { "groups" => split_at_commas(&groups), "remove_groups" => !append })
}

/// Changes a user's home; with `persist`, moves its content.
#[function("user.chhome", unsupported = "root")]
fn chhome(cx: &Scope, name: String, home: String, #[param(default)] persist: bool) -> Result<bool> {
    change(cx, &name, dict! { "home" => home, "persist_home" => persist.then_some(true) })
}

/// Changes a user's id.
#[function("user.chuid", unsupported = "root")]
fn chuid(cx: &Scope, name: String, uid: u32) -> Result<bool> {
    if uid == 0 && existing(cx, &name)?.uid != 0 {
        fail!("an existing user is never renumbered to 0");
    }
    change(cx, &name, dict! { "uid" => uid })
}

/// Changes a user's primary group.
#[function("user.chgid", unsupported = "root")]
fn chgid(cx: &Scope, name: String, gid: String) -> Result<bool> {
    // To the state, 0 may mean "leave it", and a name never does.
    let root_group = if gid == "0" { cx.host.group_with_gid(0)? } else { None };
    let arguments = dict! { "gid" => root_group.map_or(gid, |group| group.name) };
    // Salt's function, unlike its state, does not keep the user in the former group.
    if Policy::of(cx).keeps_former_group {
        let groups: Value = cx.host.local_groups()?.with_member(&name).map(|group| &group.name).collect();
        arguments.insert("groups", groups);
    }
    change(cx, &name, arguments)
}

/// Declares a function that sets one argument of `user.present`.
macro_rules! setter {
    ($doc:literal, $name:literal, $function:ident, $parameter:ident: $type:ty, $argument:literal) => {
        #[doc = $doc]
        #[function($name, unsupported = "root")]
        fn $function(cx: &Scope, name: String, $parameter: $type) -> Result<bool> {
            crate::user::functions::change(cx, &name, dict! { $argument => $parameter })
        }
    };
}
pub(super) use setter;

setter!("Changes a user's login shell.", "user.chshell", chshell, shell: String, "shell");
setter!("Changes a user's full name.", "user.chfullname", chfullname, fullname: String, "fullname");
setter!("Changes a user's room number.", "user.chroomnumber", chroomnumber, roomnumber: String, "roomnumber");
setter!("Changes a user's work phone.", "user.chworkphone", chworkphone, workphone: String, "workphone");
setter!("Changes a user's home phone.", "user.chhomephone", chhomephone, homephone: String, "homephone");
setter!("Changes the rest of a user's comment field.", "user.chother", chother, other: String, "other");
