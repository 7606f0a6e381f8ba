//! Whose the ids on saved files were, so that a revert gives nothing to an id's next holder.

use serde::{Deserialize, Serialize};

use super::node::Node;
use crate::accounts::Id;
use crate::undo::Reverting;
use crate::{Result, Writer};

/// Each id but root's, with its holder's name. That is empty if it had none.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Owners(pub(super) Vec<(Id, String)>);

fn ids(node: &Node) -> [Id; 2] {
    [Id::Uid(node.uid), Id::Gid(node.gid)]
}

impl Owners {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn name_of(&self, id: Id) -> Option<&str> {
        self.0.iter().find(|(known, _)| *known == id).map(|(_, name)| name.as_str())
    }

    /// Why the entry at `path` must not get the owner of `wanted` back. With no name to go by, `force` may.
    pub(super) fn objection(&self, reverting: &Reverting, wanted: &Node, now: Option<&Node>) -> Result<Option<String>> {
        for id in ids(wanted).into_iter().filter(|id| !now.is_some_and(|now| ids(now).contains(id))) {
            let Some(name) = self.name_of(id).filter(|name| !name.is_empty() || !reverting.force) else { continue };
            let holders = reverting.holders_of(id)?;
            if let Some(holder) = holders.first().filter(|_| holders.iter().all(|holder| holder != name)) {
                let former = if name.is_empty() { "nobody" } else { name };
                return Ok(Some(format!(
                    "would go to {holder}, who now has the {id} that {former} had; give {holder} another, then revert again"
                )));
            }
        }
        Ok(None)
    }

    /// The node with the ids that its owners' names have now, since a package's accounts may have been made anew.
    pub(super) fn renumbered(&self, reverting: &Reverting, mut node: Node) -> Result<Node> {
        let [user, group] = ids(&node).map(|id| self.name_of(id).filter(|name| !name.is_empty()));
        node.uid = user.map(|name| reverting.user_named(name)).transpose()?.flatten().map_or(node.uid, |it| it.uid);
        node.gid = group.map(|name| reverting.group_named(name)).transpose()?.flatten().map_or(node.gid, |it| it.gid);
        Ok(node)
    }
}

impl Writer<'_> {
    pub(super) fn owners_of<'a>(&self, nodes: impl Iterator<Item = &'a Node>) -> Result<Owners> {
        let all: std::collections::BTreeSet<_> = nodes.flat_map(ids).filter(|id| id.number() != 0).collect();
        let named = |id| {
            let former = || self.memory().former_owners.name_of(id).map(str::to_owned);
            Ok((id, self.holder_of(id)?.or_else(former).unwrap_or_default()))
        };
        all.into_iter().map(named).collect::<Result<_>>().map(Owners)
    }

    /// For an id that the run may be about to take from its holder.
    pub(crate) fn remember_holder(&self, id: Id, name: &str) {
        let former = &mut self.memory().former_owners.0;
        former.retain(|(known, _)| *known != id);
        former.push((id, name.to_owned()));
    }
}
