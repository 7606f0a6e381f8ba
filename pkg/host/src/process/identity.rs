//! The account, groups and umask that a child takes on between fork and exec.
#![allow(unsafe_code)]

use std::os::unix::process::CommandExt;

use nix::sys::stat::{Mode, umask};
use nix::unistd::{Gid, Uid, setgid, setgroups, setuid};
use uzers::User;
use uzers::os::unix::UserExt;

use super::Command;
use crate::{Error, Result};

pub(super) struct Identity {
    user: Option<User>,
    gid: Option<Gid>,
    umask: Option<Mode>,
}

impl Identity {
    pub(super) fn look_up(command: &Command) -> Result<Self> {
        let missing = |what: &str, name: &str| Error::Refused(format!("{what} '{name}' is not available"));
        let user = command.user.as_ref().map(|name| uzers::get_user_by_name(name).ok_or_else(|| missing("User", name)));
        let group =
            command.group.as_ref().map(|name| uzers::get_group_by_name(name).ok_or_else(|| missing("Group", name)));
        let (user, group) = (user.transpose()?, group.transpose()?);
        let gid = group.map(|group| group.gid()).or(user.as_ref().map(User::primary_group_id));
        Ok(Self { user, gid: gid.map(Gid::from_raw), umask: command.umask.map(Mode::from_bits_truncate) })
    }

    pub(super) fn apply_to(self, command: &mut std::process::Command) {
        if let Some(user) = &self.user {
            command.env("HOME", user.home_dir()).env("SHELL", user.shell());
            command.env("USER", user.name()).env("LOGNAME", user.name());
        }
        let Self { user, gid, umask: mask } = self;
        if gid.is_none() && mask.is_none() {
            return;
        }
        let uid = user.as_ref().map(|user| Uid::from_raw(user.uid()));
        // Only root may set groups. Anyone else can still "run as" themselves.
        let groups: Option<Vec<Gid>> = user.filter(|_| Uid::effective().is_root()).map(|user| {
            let groups = uzers::get_user_groups(user.name(), user.primary_group_id()).unwrap_or_default();
            groups.iter().map(|group| Gid::from_raw(group.gid())).collect()
        });
        let take_on = move || {
            mask.map(umask);
            groups.as_deref().map(setgroups).transpose()?;
            gid.map(setgid).transpose()?;
            uid.map(setuid).transpose()?;
            Ok(())
        };
        // SAFETY: the closure only makes system calls on values computed before the fork; it neither allocates nor locks.
        unsafe { command.pre_exec(take_on) };
    }
}
