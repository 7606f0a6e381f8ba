//! An archive is unpacked into a private directory inside the target, and moved into place only once it is whole.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use rustix::fs::{self, AtFlags, FileType, Gid, Mode, OFlags, Timespec, Timestamps, Uid};
use rustix::io::Errno;

use super::payload::Payload;
use super::{Archive, Contents, Member, MemberKind, Placement};
use crate::files::{Attributes, Links, Room};
use crate::{Error, Host, IoContext, Result, Writer};

const PRIVATE: Attributes = Attributes { uid: None, gid: None, mode: Some(0o700) };

impl Contents {
    /// Fails unless the members fit on the disk that `target` is or would be on, once `freed` bytes have gone from it.
    pub fn check_room(&self, target: &Path, freed: u64) -> Result<()> {
        let open = |folder| fs::open(folder, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok();
        let nearest = target.ancestors().find_map(open).ok_or(Errno::NOENT).on("reach", target)?;
        let room = Room::of(nearest).on("measure", target)?;
        let bytes = self.members.values().map(|member| room.taken_by(member.stored)).fold(0, u64::saturating_add);
        let entries = self.members.values().filter(|member| !matches!(member.kind, MemberKind::HardLink(_))).count();
        room.check_with_reserve(bytes.saturating_sub(freed), bytes).on("unpack into", target)?;
        if freed == 0 { room.check_entries(entries as u64).on("unpack into", target) } else { Ok(()) }
    }

    /// How the members fit into what is at `target` now.
    pub fn placement(&self, host: &Host, target: &Path) -> Result<Placement> {
        let mut placement = Placement::default();
        for (path, member) in &self.members {
            if placement.moved.last().is_some_and(|top| path.starts_with(top)) {
                continue;
            }
            let merges = member.is_directory() && member.finds_its_directory(host, target, path)?;
            if merges { &mut placement.merged } else { &mut placement.moved }.push(path.clone());
        }
        Ok(placement)
    }
}

impl Member {
    /// A link does for a directory that the archive only implies, if it stays within the target.
    pub fn finds_its_directory(&self, host: &Host, target: &Path, path: &Path) -> Result<bool> {
        let place = target.join(path);
        Ok(match host.lstat(&place)? {
            Some(found) if found.is_link() && self.kind == MemberKind::Implied && place.is_dir() => {
                host.real_path(&place)?.starts_with(host.real_path(target)?)
            }
            found => found.is_some_and(|found| found.is_dir()),
        })
    }

    fn attributes_under(&self, owner: Attributes) -> Attributes {
        Attributes { uid: owner.uid.or(self.attributes.uid), gid: owner.gid.or(self.attributes.gid), ..self.attributes }
    }
}

impl Writer<'_> {
    /// Unpacks into a directory that exists. `listed` is what the archive was seen to hold, and `owner` overrides the
    /// owners that it records. `placed` gets the top of each tree that is put in place, even if a later one fails.
    pub fn unpack(
        &self,
        archive: &Archive,
        listed: &Contents,
        target: &Path,
        owner: Attributes,
        placed: &mut Vec<PathBuf>,
    ) -> Result<()> {
        listed.check_room(target, 0)?;
        let placement = listed.placement(self, target)?;
        let staging = target.join(format!(".zester-{:016x}", fastrand::u64(..)));
        let touched: Vec<_> = placement.moved.iter().map(|path| target.join(path)).chain([staging.clone()]).collect();
        let unpack = |unrecorded: Writer| {
            unrecorded.make_directory(&staging, PRIVATE)?;
            let unpacked =
                Staging::open(self, &staging).and_then(|it| it.fill(self, archive, listed, owner)).and_then(|()| {
                    placement.moved.iter().try_for_each(|path| {
                        unrecorded.rename(staging.join(path), target.join(path)).map(|()| placed.push(path.clone()))
                    })
                });
            unpacked.and(unrecorded.remove(&staging))
        };
        self.guarding(&touched, || self.unrecorded(unpack))?;
        for (path, member) in placement.merged.iter().filter_map(|path| listed.members.get_key_value(path)) {
            if member.kind == MemberKind::Directory {
                let links = if path.as_os_str().is_empty() { Links::Follow } else { Links::NoFollow };
                self.set_attributes(target.join(path), links, member.attributes_under(owner))?;
            }
        }
        Ok(())
    }
}

/// Only we can enter it, and no member is below a link, so paths relative to it can be trusted.
struct Staging(OwnedFd);

impl Staging {
    fn open(host: &Host, path: &Path) -> Result<Self> {
        let directory = OwnedFd::from(host.open_anything(path)?);
        let found = fs::fstat(&directory).on("inspect", path)?;
        let is_empty = fs::Dir::read_from(&directory).on("list", path)?.count() == 2;
        if found.st_uid != rustix::process::geteuid().as_raw() || found.st_mode & 0o077 != 0 || !is_empty {
            return Err(Error::Refused(format!("{} was replaced while it was being made", path.display())));
        }
        Ok(Self(directory))
    }

    fn fill(&self, host: &Host, archive: &Archive, listed: &Contents, owner: Attributes) -> Result<()> {
        let mut contents = Contents::default();
        archive.visit(host, &mut |member, payload| match contents.admit(archive, member, payload.size)? {
            Some((path, member)) => self.create(&path, &member, payload).on("unpack", &path),
            None => Ok(()),
        })?;
        // The deepest first: a directory's mode may shut us out, and filling it changes its time.
        let is_wanted = |path: &Path| !path.as_os_str().is_empty() && listed.members.contains_key(path);
        let mut members = contents.members.iter().rev().filter(|(path, _)| is_wanted(path));
        members.try_for_each(|(path, member)| self.finish(path, member, owner).on("set the attributes of", path))?;
        fs::syncfs(&self.0).on("sync what was unpacked from", archive.path)
    }

    fn make_directories(&self, path: &Path) -> io::Result<()> {
        if path.as_os_str().is_empty() || fs::statat(&self.0, path, AtFlags::SYMLINK_NOFOLLOW).is_ok() {
            return Ok(());
        }
        path.parent().map_or(Ok(()), |parent| self.make_directories(parent))?;
        Ok(fs::mkdirat(&self.0, path, Mode::from_raw_mode(0o777))?)
    }

    fn create(&self, path: &Path, member: &Member, payload: Payload) -> io::Result<()> {
        if member.is_directory() {
            return self.make_directories(path);
        }
        path.parent().map_or(Ok(()), |parent| self.make_directories(parent))?;
        // Of two members with one name, the later wins.
        fs::unlinkat(&self.0, path, AtFlags::empty())
            .or_else(|it| if it == Errno::NOENT { Ok(()) } else { Err(it) })?;
        let mode = Mode::from_raw_mode(0o666);
        match &member.kind {
            MemberKind::Link(target) => fs::symlinkat(target, &self.0, path)?,
            MemberKind::HardLink(original) => fs::linkat(&self.0, original, &self.0, path, AtFlags::empty())?,
            MemberKind::Fifo => fs::mknodat(&self.0, path, FileType::Fifo, mode, 0)?,
            _ => {
                let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
                payload.write_to(File::from(fs::openat(&self.0, path, flags, mode)?))?;
            }
        }
        Ok(())
    }

    fn finish(&self, path: &Path, member: &Member, owner: Attributes) -> rustix::io::Result<()> {
        let Attributes { uid, gid, mode } = member.attributes_under(owner);
        if uid.or(gid).is_some() {
            fs::chownat(&self.0, path, uid.map(Uid::from_raw), gid.map(Gid::from_raw), AtFlags::SYMLINK_NOFOLLOW)?;
        }
        if let Some(mode) = mode.filter(|_| !matches!(member.kind, MemberKind::Link(_))) {
            fs::chmodat(&self.0, path, Mode::from_raw_mode(mode), AtFlags::empty())?;
        }
        let Some(time) = member.modified.map(|tv_sec| Timespec { tv_sec, tv_nsec: 0 }) else { return Ok(()) };
        fs::utimensat(
            &self.0,
            path,
            &Timestamps { last_access: time, last_modification: time },
            AtFlags::SYMLINK_NOFOLLOW,
        )
    }
}
