//! From a path to a [`Place`], one part at a time.

use std::ffi::{OsStr, OsString};
use std::os::fd::OwnedFd;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use rustix::fs::{self, Mode, OFlags};
use rustix::io::Errno;

use super::place::{NEVER_FOLLOW, Place};
use super::trust::{Access, Planter};
use super::{Kind, Links, Stat};
use crate::{Error, IoContext, Result};

const MOST_LINKS: u32 = 40;

/// Finds the place that a path names. The entry need not exist, but its directory must.
pub(super) fn resolve(path: &Path, links: Links, access: Access) -> Result<Place> {
    let mut walk = Walk::new(path, access, MOST_LINKS)?;
    let name = walk.descend(&std::path::absolute(path).on("resolve", path)?, links)?;
    let place = walk.place(name)?;
    walk.planters.iter().try_for_each(|planter| planter.check(access, &place))?;
    Ok(place)
}

/// Finds a path that was resolved before, and fails with `ELOOP` if a link has come into it.
pub(super) fn resolve_again(path: &Path) -> Result<Place> {
    let mut walk = Walk::new(path, Access::Inspect, 0)?;
    let name = walk.descend(path, Links::NoFollow)?;
    walk.place(name)
}

struct Walk<'a> {
    asked: &'a Path,
    access: Access,
    links_left: u32,
    dir: Rc<OwnedFd>,
    path: PathBuf,
    planters: Vec<Planter>,
}

fn open_directory(from: impl std::os::fd::AsFd, name: &OsStr) -> rustix::io::Result<Rc<OwnedFd>> {
    fs::openat(from, name, OFlags::PATH | OFlags::DIRECTORY | NEVER_FOLLOW, Mode::empty()).map(Rc::new)
}

impl<'a> Walk<'a> {
    fn new(asked: &'a Path, access: Access, links_left: u32) -> Result<Self> {
        let dir = open_directory(fs::CWD, "/".as_ref()).on("open", "/")?;
        Ok(Self { asked, access, links_left, dir, path: "/".into(), planters: Vec::new() })
    }

    /// Goes to the directory of `path` and returns its last part, or `None` if it ends in `/` or `..`.
    fn descend(&mut self, path: &Path, links: Links) -> Result<Option<OsString>> {
        let mut parts = path.components().peekable();
        while let Some(part) = parts.next() {
            match part {
                Component::Normal(name) if parts.peek().is_none() => {
                    let is_followed = links == Links::Follow && self.is_link(name)?;
                    return if is_followed { self.follow(name) } else { Ok(Some(name.to_owned())) };
                }
                Component::CurDir => {}
                Component::RootDir if self.path == Path::new("/") => {}
                part => self.enter(part.as_os_str())?,
            }
        }
        Ok(None)
    }

    fn here(&self, name: &OsStr) -> Place {
        Place { dir: self.dir.clone(), name: name.to_owned(), path: self.path.join(name) }
    }

    fn place(&mut self, name: Option<OsString>) -> Result<Place> {
        match (name, self.path.file_name().map(OsStr::to_owned)) {
            (Some(name), _) => Ok(self.here(&name)),
            (None, Some(name)) => self.enter("..".as_ref()).map(|()| self.here(&name)),
            (None, None) => Ok(Place { dir: self.dir.clone(), name: ".".into(), path: "/".into() }),
        }
    }

    fn is_link(&self, name: &OsStr) -> Result<bool> {
        Ok(self.here(name).stat()?.is_some_and(|found| found.is_link()))
    }

    fn directory(&self) -> Result<Stat> {
        Ok(fs::fstat(&self.dir).on("inspect", &self.path)?.into())
    }

    fn enter(&mut self, name: &OsStr) -> Result<()> {
        self.dir = match open_directory(&self.dir, name) {
            Err(Errno::NOTDIR) if self.is_link(name)? => return self.enter_link(name),
            opened => opened.on("reach", self.asked)?,
        };
        if name == ".." {
            self.path.pop();
        } else {
            self.path.push(name);
        }
        if !self.planters.is_empty() && self.access != Access::Inspect {
            let directory = self.directory()?;
            self.planters.iter().try_for_each(|planter| planter.check_search(&directory, &self.path))?;
        }
        Ok(())
    }

    fn enter_link(&mut self, name: &OsStr) -> Result<()> {
        let earlier = self.planters.len();
        if let Some(target) = self.follow(name)? {
            self.enter(&target)?;
        }
        // A link to its planter's own directory gains them nothing: they could have put that directory in its place.
        let owner = self.directory()?.uid;
        let later = self.planters.split_off(earlier);
        self.planters.extend(later.into_iter().filter(|planter| planter.uid != owner));
        Ok(())
    }

    fn follow(&mut self, name: &OsStr) -> Result<Option<OsString>> {
        self.links_left = self.links_left.checked_sub(1).ok_or(Errno::LOOP).on("reach", self.asked)?;
        // The owner and the target come from one descriptor, so that they belong to one link.
        let link = self.here(name).open(Kind::Link)?;
        self.planters.extend(Planter::all_of(&link.stat, &self.directory()?, &link.path));
        let target = link.link_target()?;
        // The text of a link such as `/proc/1/root` does not say where it leads.
        if target.path().is_absolute() && fs::fstatfs(&self.dir).is_ok_and(|disk| disk.f_type == fs::PROC_SUPER_MAGIC) {
            return Err(Error::Refused(format!("refusing to follow {} into a process's files", link.path.display())));
        }
        self.descend(target.path(), Links::Follow)
    }
}
