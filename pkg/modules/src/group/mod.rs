//! Groups and their members.

mod absent;
mod functions;
mod present;

use zester_host::accounts::Group;
use zester_state::prelude::*;

use crate::accounts::rules;

pub const FAMILY: Family = Family {
    states: &[state::<absent::Absent>("group.absent"), state::<present::Present>("group.present")],
    functions: &[
        functions::ADD,
        functions::ADDUSER,
        functions::CHGID,
        functions::DELETE,
        functions::DELUSER,
        functions::GETENT,
        functions::INFO,
        functions::MEMBERS,
    ],
    undo: zester_host::accounts::UNDO,
    rehearsed: Rehearsed::Yes,
    ..Family::EMPTY
};

/// The group that a state is about, under the mode's rule for other identity sources.
fn find(cx: &Context, name: &str, local: bool) -> Result<Option<Group>> {
    rules::well_formed(cx.host.local_groups()?.malformed_line(name))?;
    let found = cx.host.group_named(name)?.filter(|group| group.is_local || !local);
    found.iter().try_for_each(|group| rules::local(cx, "group", name, group.is_local))?;
    Ok(found)
}

fn describe(group: &Group) -> Dict {
    dict! { "name" => &group.name, "passwd" => "x", "gid" => group.gid, "members" => group.members.to_vec() }
}

fn details(action: &str, name: &str) -> Dict {
    dict! { "action" => action, "group" => name }
}
