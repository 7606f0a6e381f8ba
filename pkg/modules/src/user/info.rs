//! The execution functions that read users.

use std::collections::{BTreeSet, HashMap};

use zester_host::accounts::User;
use zester_state::prelude::*;

use super::declaration::GECOS;

/// Commas past the fourth belong to the last part.
pub fn gecos_parts(gecos: &str) -> [&str; 5] {
    let mut parts = gecos.splitn(GECOS.len(), ',');
    GECOS.map(|_| parts.next().unwrap_or_default())
}

/// Sorted, with the primary group.
pub fn group_names(cx: &Context, user: &User) -> Result<Vec<String>> {
    let mut names: Vec<_> = cx.host.local_groups()?.with_member(&user.name).map(|group| group.name.clone()).collect();
    for gid in cx.host.gids_of(user) {
        names.extend(cx.host.group_with_gid(gid)?.map(|group| group.name));
    }
    names.sort_unstable();
    names.dedup();
    Ok(names)
}

pub fn describe(cx: &Context, user: &User) -> Result<Dict> {
    Ok(describe_with(user, group_names(cx, user)?))
}

fn describe_with(user: &User, groups: Vec<String>) -> Dict {
    let info = dict! {
        "gid" => user.gid,
        "groups" => groups,
        "home" => &user.home,
        "name" => &user.name,
        // Whatever the field holds, since it may be a hash.
        "passwd" => "x",
        "shell" => &user.shell,
        "uid" => user.uid,
    };
    info.extend(GECOS.into_iter().zip(gecos_parts(&user.gecos)).map(|(name, part)| (name.into(), part.into())));
    info
}

pub fn existing(cx: &Context, name: &str) -> Result<User> {
    cx.host.user_named(name)?.ok_or_else(|| Error::new(format_args!("User '{name}' does not exist")))
}

/// A user's attributes, or an empty mapping if there is no such user.
#[function("user.info", unsupported = "root")]
fn info(cx: &Context, name: Option<String>) -> Result<Dict> {
    cx.host.user_named(&name.unwrap_or_default())?.map_or_else(|| Ok(Dict::new()), |user| describe(cx, &user))
}

/// The attributes of every user.
#[function("user.getent", unsupported = "root", no_effect = "refresh")]
fn getent(cx: &Context) -> Result<Vec<Dict>> {
    // The name service would read every group again for each user.
    let (groups, mut memberships) = (cx.host.all_groups(), HashMap::<&str, BTreeSet<String>>::new());
    for group in &groups {
        group.members.iter().for_each(|member| _ = memberships.entry(member).or_default().insert(group.name.clone()));
    }
    let described = |user: &User| {
        let mut names = memberships.get(user.name.as_str()).cloned().unwrap_or_default();
        names.extend(cx.host.group_with_gid(user.gid)?.map(|group| group.name));
        Ok(describe_with(user, names.into_iter().collect()))
    };
    cx.host.all_users().iter().map(described).collect()
}

/// The names of all users, sorted.
#[function("user.list_users", unsupported = "root")]
fn list_users(cx: &Context) -> Result<Vec<String>> {
    let mut names: Vec<_> = cx.host.all_users().into_iter().map(|user| user.name).collect();
    names.sort_unstable();
    Ok(names)
}

/// The names of a user's groups, the primary one included.
#[function("user.list_groups")]
fn list_groups(cx: &Context, name: String) -> Result<Vec<String>> {
    cx.host.user_named(&name)?.map_or_else(|| Ok(Vec::new()), |user| group_names(cx, &user))
}

/// The name of a user's primary group.
#[function("user.primary_group")]
fn primary_group(cx: &Context, name: String) -> Result<String> {
    let gid = existing(cx, &name)?.gid;
    Ok(cx.host.group_with_gid(gid)?.map_or_else(|| gid.to_string(), |group| group.name))
}
