//! What to do about one entry, given how it was found, how it was left and how it is now.

use super::Kind;
use super::change::{Change, Extent, alike};
use super::name::Name;
use super::node::{CAPABILITY, Node, SET_ID};

pub(super) enum Action {
    Nothing,
    /// Give the entry these attributes.
    Adjust(Box<Node>),
    /// Put back what was there before, or remove the entry if nothing was.
    Replace,
    /// Even `force` has nothing to restore from.
    Impossible,
}

pub(super) struct Verdict {
    pub action: Action,
    /// How the entry differs from what the run left. The action then overwrites someone's work.
    pub drift: Option<&'static str>,
}

impl Action {
    fn clean(self) -> Verdict {
        Verdict { action: self, drift: None }
    }

    fn despite(self, drift: &'static str) -> Verdict {
        Verdict { action: self, drift: Some(drift) }
    }
}

impl Change {
    /// Both sides, if they differ in attributes alone.
    pub(super) fn attribute_sides(&self, extent: Extent) -> Option<(&Node, &Node)> {
        let sides = self.before.as_ref().zip(self.after.as_ref());
        sides.filter(|(before, after)| before.has_body_of(after) && extent != Extent::Replacement)
    }

    /// Unless the change `finished`, the attributes of a new entry were only planned and may have turned out otherwise.
    pub(super) fn judge(&self, now: Option<&Node>, extent: Extent, finished: bool) -> Verdict {
        if let Some((before, after)) = self.attribute_sides(extent) {
            return judge_attributes(before, after, now, extent);
        }
        let (before, after) = (self.before.as_ref(), self.after.as_ref());
        match (now, after) {
            _ if alike(now, after) && (extent == Extent::Replacement || !alike(now, before)) => Action::Replace.clean(),
            _ if alike(now, before) => Action::Nothing.clean(),
            (Some(now), Some(after)) if now.has_body_of(after) && !finished => Action::Replace.clean(),
            (Some(now), Some(after)) if now.has_body_of(after) => Action::Replace.despite("has another owner or mode"),
            (Some(_), Some(_)) => Action::Replace.despite("has been changed"),
            (Some(_), None) => Action::Replace.despite("has been created"),
            (None, _) => Action::Replace.despite("has been removed"),
        }
    }
}

/// Only the attributes that the run changed are compared and put back.
fn judge_attributes(before: &Node, after: &Node, now: Option<&Node>, extent: Extent) -> Verdict {
    let is_same_thing = |now: &&Node| now.kind == before.kind && now.represents == before.represents;
    let Some(now) = now.filter(is_same_thing) else {
        return match now {
            _ if extent == Extent::Ownership || (extent == Extent::Entries && before.is_like(after)) => {
                Action::Nothing.clean()
            }
            None => Action::Impossible.despite("has been removed"),
            Some(_) => Action::Impossible.despite("has been replaced"),
        };
    };
    let (wanted, drifted) = merge(before, after, now, extent);
    if wanted == *now {
        Action::Nothing.clean()
    } else if wanted.is_privileged() && before.is_privileged() && !now.has_body_of(before) {
        Action::Impossible.despite("has other content, which must not get the old privileges")
    } else if drifted {
        Action::Adjust(wanted.into()).despite(if extent == Extent::Times {
            "has other times"
        } else {
            "has another owner or mode"
        })
    } else {
        Action::Adjust(wanted.into()).clean()
    }
}

/// Takes a value back to `before` if the run changed it, and notes if someone else has since.
fn take_back<T: PartialEq>(before: T, after: T, now: T, drifted: &mut bool) -> T {
    if before == after {
        return now;
    }
    *drifted |= now != before && now != after;
    before
}

fn merge(before: &Node, after: &Node, now: &Node, extent: Extent) -> (Node, bool) {
    let (mut wanted, mut drifted) = (now.clone(), false);
    if extent == Extent::Times {
        wanted.modified = take_back(before.modified, after.modified, now.modified, &mut drifted);
        // Reading a file is no edit.
        wanted.accessed = take_back(before.accessed, after.accessed, now.accessed, &mut false);
        return (wanted, drifted);
    }
    wanted.uid = take_back(before.uid, after.uid, now.uid, &mut drifted);
    wanted.gid = take_back(before.gid, after.gid, now.gid, &mut drifted);
    // The kernel strips privileges at each change of owner, and the old owner gets just the old ones.
    let changed_hands = before.kind == Kind::File && (before.uid, before.gid) != (after.uid, after.gid);
    let stripped = if changed_hands { SET_ID } else { 0 };
    let [old, new, current] = [before, after, now].map(|node| node.mode & !stripped);
    wanted.mode = take_back(old, new, current, &mut drifted) | before.mode & stripped;
    for (name, _) in before.xattrs.iter().chain(&after.xattrs) {
        wanted.set_xattr(name, take_back(before.xattr(name), after.xattr(name), now.xattr(name), &mut drifted));
    }
    if changed_hands {
        let capability = Name::new(CAPABILITY);
        wanted.set_xattr(&capability, before.xattr(&capability));
    }
    (wanted, drifted)
}
