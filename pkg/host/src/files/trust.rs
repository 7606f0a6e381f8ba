//! How far a link is trusted.
//!
//! A link that belongs to an unprivileged user, or lies in a directory of theirs, is theirs to point anywhere. It is
//! followed only to what they could have read or changed themselves.

use std::path::{Path, PathBuf};

use super::Stat;
use super::place::Place;
use crate::{Error, Result};

/// What is about to be done at a place.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Inspect,
    Read,
    /// Create it, or change its content or attributes.
    Write,
    Remove,
}

const READ: u32 = 4;
const WRITE: u32 = 2;
const SEARCH: u32 = 1;
const STICKY: u32 = 0o1000;

/// Someone who could have chosen where a link leads.
pub(super) struct Planter {
    pub uid: u32,
    groups: Vec<u32>,
    link: PathBuf,
}

fn is_trusted(uid: u32) -> bool {
    uid == 0 || uid == rustix::process::geteuid().as_raw()
}

impl Planter {
    pub(super) fn all_of(link: &Stat, directory: &Stat, path: &Path) -> Vec<Self> {
        let owners = [Some(link.uid), (directory.uid != link.uid).then_some(directory.uid)];
        let untrusted = owners.into_iter().flatten().filter(|&uid| !is_trusted(uid));
        untrusted.map(|uid| Self { uid, groups: groups_of(uid), link: path.to_owned() }).collect()
    }

    /// An owner can give themselves any permission.
    fn may(&self, wanted: u32, found: &Stat) -> bool {
        let granted = if self.groups.contains(&found.gid) { found.mode >> 3 } else { found.mode };
        found.uid == self.uid || granted & wanted == wanted
    }

    pub(super) fn check_search(&self, directory: &Stat, path: &Path) -> Result<()> {
        if self.may(SEARCH, directory) { Ok(()) } else { Err(self.refusal("enter", path)) }
    }

    pub(super) fn check(&self, access: Access, place: &Place) -> Result<()> {
        let (directory, entry) = (place.directory_stat()?, place.stat()?);
        let owns_entry = entry.is_some_and(|entry| entry.uid == self.uid);
        let protected = directory.mode & STICKY != 0 && directory.uid != self.uid && entry.is_some() && !owns_entry;
        let controls_name = self.may(WRITE | SEARCH, &directory) && !protected;
        let (allowed, verb) = match access {
            Access::Inspect => (true, "inspect"),
            Access::Read => (entry.is_none_or(|entry| self.may(READ, &entry)), "read"),
            Access::Write => (controls_name || owns_entry, "change"),
            Access::Remove => (controls_name, "remove"),
        };
        if allowed { Ok(()) } else { Err(self.refusal(verb, &place.path)) }
    }

    fn refusal(&self, verb: &str, target: &Path) -> Error {
        let (link, target, uid) = (self.link.display(), target.display(), self.uid);
        Error::Refused(format!(
            "refusing to follow the link {link}: uid {uid} controls it and could not {verb} {target}; \
             name the real path if that is intended"
        ))
    }
}

fn groups_of(uid: u32) -> Vec<u32> {
    let groups = uzers::get_user_by_uid(uid).and_then(|user| {
        let name = std::ffi::CString::new(user.name().as_encoded_bytes()).ok()?;
        nix::unistd::getgrouplist(&name, user.primary_group_id().into()).ok()
    });
    groups.unwrap_or_default().into_iter().map(u32::from).collect()
}

/// Refuses to change a file's attributes through a hard link that a user could have made to it.
pub(super) fn check_hard_links(place: &Place, entry: &Stat) -> Result<()> {
    if entry.is_dir() || entry.links < 2 {
        return Ok(());
    }
    let directory = place.directory_stat()?;
    let exposed = directory.mode & WRITE != 0 || !(is_trusted(directory.uid) || directory.uid == entry.uid);
    if exposed && !std::fs::read("/proc/sys/fs/protected_hardlinks").is_ok_and(|setting| setting.starts_with(b"1")) {
        return Err(Error::Refused(format!(
            "refusing to change {}: it has other hard links, and with fs.protected_hardlinks off a user could have \
             made this one",
            place.path.display()
        )));
    }
    Ok(())
}
