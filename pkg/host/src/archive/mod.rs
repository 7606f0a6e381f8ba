//! Reading tar and zip archives, and unpacking them so that no member leaves the target.

mod members;
mod payload;
mod read;
mod tar;
mod unpack;

use std::path::{Path, PathBuf};

pub use members::{Contents, Member, MemberKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Plain or compressed. All but gzip need the compressor's program.
    Tar,
    Zip,
}

/// Where a name occurs in an archive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Naming {
    Member,
    LinkTarget,
    HardLinkTarget,
}

pub struct Archive<'a> {
    pub path: &'a Path,
    pub format: Format,
    pub password: Option<&'a str>,
    /// How many leading parts of each member's path to drop.
    pub strip_components: usize,
    /// A directory that all members go below, unless they are below it already.
    pub top: Option<&'a Path>,
    /// Which members to take, by their names in the archive.
    pub selects: &'a dyn Fn(&str) -> bool,
    /// Give members the owners that the archive records. Only root can.
    pub same_owner: bool,
    /// Go by the owners' ids, and not by their names.
    pub numeric_owner: bool,
    /// The bits of the recorded modes that members get. With `None` they get the system's defaults.
    pub mode_mask: Option<u32>,
    /// Give members the times that the archive records.
    pub same_time: bool,
    /// Read on past the end of a tar, into the next.
    pub ignore_zeros: bool,
    /// Gives a name's replacement, if it has one. Stripping comes after it.
    pub renames: &'a dyn Fn(&Path, Naming) -> crate::Result<Option<PathBuf>>,
}

/// What an unpacking does in its target, by path below it.
#[derive(Default)]
pub struct Placement {
    /// Members that come with all that is below them, in place of any file or link.
    pub moved: Vec<PathBuf>,
    /// Directories that exist, and only get the archive's owner and mode.
    pub merged: Vec<PathBuf>,
}
