//! Reading tar and zip archives, and unpacking them so that no member leaves the target.

mod members;
mod read;
mod unpack;

use std::path::{Path, PathBuf};

pub use members::{Contents, Member, MemberKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Plain, or compressed with gzip, bzip2, xz, lzma or zstd. All but gzip need that program.
    Tar,
    Zip,
}

pub struct Archive<'a> {
    pub path: &'a Path,
    pub format: Format,
    pub password: Option<&'a str>,
    /// How many leading parts of each member's path to drop.
    pub strip_components: usize,
    /// Which members to take, by their names in the archive.
    pub selects: &'a dyn Fn(&str) -> bool,
    /// Give members the owners that the archive records. Only root can.
    pub same_owner: bool,
    /// Give members the modes that the archive records.
    pub same_mode: bool,
}

/// What an unpacking does in its target, by path below it.
#[derive(Default)]
pub struct Placement {
    /// Members that come with all that is below them, in place of any file or link.
    pub moved: Vec<PathBuf>,
    /// Directories that exist, and only get the archive's owner and mode.
    pub merged: Vec<PathBuf>,
}
