//! Running as the setting `user`, and letting other users reach what they need.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, lchown};
use std::path::Path;

use nix::unistd::{User, geteuid, initgroups, setgid, setuid};
use zester_config::MasterSettings;

use crate::keys::create_private_folder;
use crate::{Error, Result};

/// The account that the settings ask this process to change to.
fn wanted(settings: &MasterSettings) -> Result<Option<User>> {
    let Some(name) = settings.user.as_ref().filter(|_| geteuid().is_root()) else { return Ok(None) };
    let user = User::from_name(name).map_err(io::Error::from)?;
    let user =
        user.ok_or_else(|| Error::Refused(format!("the setting `user` names {name}, and there is no such account")))?;
    Ok(Some(user).filter(|user| !user.uid.is_root()))
}

/// Gives up root for good, if the settings say so. The master's folders become that user's first. Call it before
/// starting any thread.
pub fn become_user(settings: &MasterSettings) -> Result<()> {
    let Some(user) = wanted(settings)? else { return Ok(()) };
    for folder in [&settings.pki_dir, &settings.cache_dir, &settings.sock_dir, &settings.state_dir.join("master")] {
        open_way_to(folder)?;
        create_private_folder(folder)?;
        hand_over(folder, &user).map_err(Error::file(folder))?;
    }
    // The master's children open it for themselves.
    if let Some(log) = settings.log.file.as_ref().filter(|log| log.is_file()) {
        hand_over(log, &user).map_err(Error::file(log))?;
    }
    // SAFETY: no other thread exists yet, so none reads the environment.
    unsafe { std::env::set_var("HOME", &user.dir) };
    let name = CString::new(user.name.as_str()).map_err(io::Error::from)?;
    Ok(initgroups(&name, user.gid)
        .and_then(|()| setgid(user.gid))
        .and_then(|()| setuid(user.uid))
        .map_err(io::Error::from)?)
}

/// Enters only what is still root's, and gives a folder away last: in one that is theirs, the user could plant a link.
fn hand_over(path: &Path, user: &User) -> io::Result<()> {
    let found = path.symlink_metadata()?;
    if found.uid() != 0 {
        return Ok(());
    }
    if found.is_dir() {
        fs::read_dir(path)?.try_for_each(|entry| hand_over(&entry?.path(), user))?;
    }
    lchown(path, Some(user.uid.as_raw()), Some(user.gid.as_raw()))
}

/// Lets any user pass through the folders of ours that lie above `folder`.
pub(crate) fn open_way_to(folder: &Path) -> Result<()> {
    let Some(parent) = folder.parent() else { return Ok(()) };
    DirBuilder::new().recursive(true).mode(0o755).create(parent).map_err(Error::file(parent))?;
    parent
        .ancestors()
        .filter(|path| path.ends_with("zester") || path.ends_with("zester/pki"))
        .try_for_each(open_for_passing)
}

pub(crate) fn open_for_passing(folder: &Path) -> Result<()> {
    let mode = folder.metadata().map_err(Error::file(folder))?.mode();
    if mode & 0o011 == 0o011 {
        return Ok(());
    }
    fs::set_permissions(folder, Permissions::from_mode(mode | 0o011)).map_err(Error::file(folder))
}
