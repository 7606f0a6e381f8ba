//! Mounted file systems.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::process::Command;
use crate::undo::{Reverted, Reverting, Sort, Touched, Undo};
use crate::{Host, IoContext, Result, Writer};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mount {
    pub point: PathBuf,
    /// For a bind mount, the folder that it shows.
    pub device: String,
    pub fstype: String,
    pub options: Vec<String>,
}

impl Mount {
    pub fn is_bind(&self) -> bool {
        self.options.iter().any(|option| option == "bind" || option == "rbind")
    }
}

pub struct Usage {
    pub total_bytes: u64,
    pub free_bytes: u64,
    /// To an unprivileged user.
    pub available_bytes: u64,
}

/// Spaces and the like are written in octal, in the kernel's tables and in fstab.
pub fn unescaped(field: &str) -> String {
    field.replace("\\040", " ").replace("\\011", "\t").replace("\\012", "\n").replace("\\134", "\\")
}

impl Host {
    /// In the order they were mounted.
    pub fn mounts(&self) -> Result<Vec<Mount>> {
        const TABLE: &str = "/proc/self/mountinfo";
        let table = String::from_utf8_lossy(&std::fs::read(TABLE).on("read", TABLE)?).into_owned();
        let (mut mounts, mut origins) = (Vec::new(), Vec::<((&str, &str), PathBuf, PathBuf)>::new());
        for (own, shared) in table.lines().filter_map(|line| line.split_once(" - ")) {
            let (own, shared): (Vec<_>, Vec<_>) = (own.split(' ').collect(), shared.split(' ').collect());
            let ([_, _, number, root, point, options, ..], [fstype, device, more]) = (&own[..], &shared[..]) else {
                continue;
            };
            let (root, point) = (PathBuf::from(unescaped(root)), PathBuf::from(unescaped(point)));
            let more = more.split(',').filter(|option| !matches!(*option, "ro" | "rw"));
            let mut options: Vec<_> = options.split(',').chain(more).map(unescaped).collect();
            // A file system's second mount is a bind of a folder in its first. Exports of one NFS server may share a
            // number, and a btrfs subvolume is a first mount of its own.
            let source = (*number, *device);
            let is_subvolume =
                options.iter().any(|it| it.strip_prefix("subvol=").is_some_and(|it| root == Path::new(it)));
            let shown = origins
                .iter()
                .filter(|(it, top, _)| *it == source && (!is_subvolume || *top == root))
                .find_map(|(_, top, at)| Some(at.join(root.strip_prefix(top).ok()?)));
            if shown.is_some() {
                options =
                    options.into_iter().filter(|option| !option.contains('=')).chain(["bind".to_owned()]).collect();
            }
            let device = shown.map_or_else(|| unescaped(device), |folder| folder.to_string_lossy().into_owned());
            origins.push((source, root, point.clone()));
            mounts.push(Mount { point, device, fstype: (*fstype).to_owned(), options });
        }
        Ok(mounts)
    }

    /// The topmost mount at a path.
    pub fn mount_at(&self, point: &Path) -> Result<Option<Mount>> {
        let point = point.canonicalize().unwrap_or_else(|_| point.to_owned());
        Ok(self.mounts()?.into_iter().rfind(|mount| mount.point == point))
    }

    pub fn usage(&self, path: &Path) -> Result<Usage> {
        let space = rustix::fs::statvfs(path).on("measure", path)?;
        let [total_bytes, free_bytes, available_bytes] =
            [space.f_blocks, space.f_bfree, space.f_bavail].map(|blocks| blocks.saturating_mul(space.f_frsize));
        Ok(Usage { total_bytes, free_bytes, available_bytes })
    }

    /// Goes from `now` to `wanted`. With both, only the options change.
    fn move_mount(&self, point: &Path, now: Option<&Mount>, wanted: Option<&Mount>) -> Result<()> {
        let command = match (now, wanted) {
            (None, None) => return Ok(()),
            (Some(_), None) => Command::new("umount").arg("--"),
            (Some(_), Some(wanted)) => {
                // The defaults come first, so that an option which is no longer listed goes.
                let options = format!("remount,rw,suid,dev,exec,{}", wanted.options.join(","));
                Command::new("mount").args(["-o", &options, "--"])
            }
            (None, Some(wanted)) => Command::new("mount").args([
                "-t",
                &wanted.fstype,
                "-o",
                &wanted.options.join(","),
                "--",
                &wanted.device,
            ]),
        };
        self.writer().run(&command.arg(point))?.checked().map(drop)
    }
}

/// What [`Writer::set_mount`] records.
#[derive(Serialize, Deserialize)]
pub struct MountChange {
    point: PathBuf,
    before: Option<Mount>,
    after: Option<Mount>,
}

impl Writer<'_> {
    /// Mounts, remounts with other options, or with `None` unmounts.
    pub fn set_mount(&self, point: &Path, wanted: Option<&Mount>) -> Result<()> {
        self.changing_mount(point, |now| self.move_mount(point, now, wanted))
    }

    /// Unmounts even what is in use. Those who use it keep it until they are done.
    pub fn detach_mount(&self, point: &Path) -> Result<()> {
        let command = Command::new("umount").args(["--lazy", "--"]).arg(point);
        self.changing_mount(point, |_| self.run(&command)?.checked().map(drop))
    }

    fn changing_mount(&self, point: &Path, tool: impl FnOnce(Option<&Mount>) -> Result<()>) -> Result<()> {
        let change = MountChange { point: point.to_owned(), before: self.mount_at(point)?, after: None };
        self.journalled(change, |change| {
            tool(change.before.as_ref())?;
            change.after = self.mount_at(point)?;
            Ok(())
        })
    }
}

impl Undo for MountChange {
    const KIND: &'static str = "mount";

    fn subject(&self) -> String {
        format!("the mount at {}", self.point.display())
    }

    fn touched(&self) -> Vec<Touched> {
        let point = self.point.display();
        vec![match (&self.before, &self.after) {
            (Some(_), Some(_)) => Sort::Path.aspect(point, "mount options", "remounted"),
            (Some(_), None) => Sort::Path.whole(point, "unmounted"),
            (None, _) => Sort::Path.whole(point, "mounted"),
        }]
    }

    fn revert(&self, reverting: &Reverting) -> Result<Reverted> {
        let now = reverting.mount_at(&self.point)?;
        if now == self.before {
            return Ok(Reverted::Already);
        }
        if reverting.finished && now != self.after && !reverting.force {
            return Ok(Reverted::Conflict(format!("{} has changed since", self.subject())));
        }
        let is_memory = |mount: &Mount| matches!(mount.fstype.as_str(), "tmpfs" | "ramfs") && !mount.is_bind();
        if self.before.is_none()
            && now.as_ref().is_some_and(is_memory)
            && !reverting.test
            && !reverting.force
            && !reverting.list(&self.point)?.is_empty()
        {
            return Ok(Reverted::Conflict(format!(
                "{} holds files that unmounting would destroy",
                self.point.display()
            )));
        }
        if !reverting.test {
            reverting.move_mount(&self.point, now.as_ref(), self.before.as_ref())?;
        }
        reverting
            .pretended
            .borrow_mut()
            .remounted
            .push(self.point.canonicalize().unwrap_or_else(|_| self.point.clone()));
        let point = self.point.display();
        Ok(match &self.before {
            None => Reverted::restored(format!("Unmounted {point}")),
            Some(before) if now.is_none() && is_memory(before) => {
                Reverted::NotRevertible(format!("{point} is mounted again, but the files it held in memory are gone"))
            }
            Some(_) => Reverted::restored(format!("Mounted {point} as it was")),
        })
    }
}
