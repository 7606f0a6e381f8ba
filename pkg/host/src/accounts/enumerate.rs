//! Listing the accounts of every identity source.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::sync::{Mutex, PoisonError};

use super::{Group, User, lookup};
use crate::Host;

/// The C library keeps one cursor for the whole process.
static CURSOR: Mutex<()> = Mutex::new(());

impl Host {
    /// They come from the name service, so none is marked as local.
    pub fn all_users(&self) -> Vec<User> {
        let _only_user = CURSOR.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: nothing else in this program uses getpwent, and the lock keeps other threads out.
        unsafe { uzers::all_users() }.map(lookup::user).collect()
    }

    /// They come from the name service, so none is marked as local.
    pub fn all_groups(&self) -> Vec<Group> {
        let _only_user = CURSOR.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: nothing else in this program uses getgrent, and the lock keeps other threads out.
        unsafe { uzers::all_groups() }.map(lookup::group).collect()
    }

    /// The groups that a login would get, the primary one included.
    pub fn gids_of(&self, user: &User) -> Vec<u32> {
        let name = CString::new(user.name.as_str()).ok();
        let gids = name.and_then(|name| nix::unistd::getgrouplist(&name, user.gid.into()).ok());
        gids.map_or_else(|| vec![user.gid], |gids| gids.into_iter().map(u32::from).collect())
    }
}
