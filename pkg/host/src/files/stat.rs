use std::time::{SystemTime, UNIX_EPOCH};

use rustix::fs::FileType;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    File,
    Directory,
    Link,
    Fifo,
    Socket,
    CharacterDevice,
    BlockDevice,
}

const FILE_TYPES: [(Kind, FileType); 7] = [
    (Kind::File, FileType::RegularFile),
    (Kind::Directory, FileType::Directory),
    (Kind::Link, FileType::Symlink),
    (Kind::Fifo, FileType::Fifo),
    (Kind::Socket, FileType::Socket),
    (Kind::CharacterDevice, FileType::CharacterDevice),
    (Kind::BlockDevice, FileType::BlockDevice),
];

impl Kind {
    pub(super) fn file_type(self) -> FileType {
        FILE_TYPES.iter().find(|(kind, _)| *kind == self).map_or(FileType::Unknown, |(_, file_type)| *file_type)
    }
}

/// Seconds and nanoseconds since 1970.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Time(pub i64, pub u32);

impl Time {
    pub fn now() -> Self {
        let since = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        Self(since.as_secs().cast_signed(), since.subsec_nanos())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stat {
    pub kind: Kind,
    /// The permissions with the set-id and sticky bits, and without the type.
    pub mode: u32,
    pub uid: u32,
    pub gid: u32,
    pub size: u64,
    /// The bytes it takes on the disk.
    pub allocated: u64,
    pub links: u64,
    /// The device it is on.
    pub device: u64,
    pub inode: u64,
    /// The device it stands for, if it is one.
    pub represents: u64,
    pub accessed: Time,
    pub modified: Time,
    pub changed: Time,
}

impl Stat {
    pub fn is_file(&self) -> bool {
        self.kind == Kind::File
    }

    pub fn is_dir(&self) -> bool {
        self.kind == Kind::Directory
    }

    pub fn is_link(&self) -> bool {
        self.kind == Kind::Link
    }

    pub fn is_same_inode(&self, other: &Self) -> bool {
        (self.device, self.inode) == (other.device, other.inode)
    }
}

impl From<rustix::fs::Stat> for Stat {
    // The widths of the fields differ between architectures.
    #[allow(clippy::unnecessary_cast)]
    fn from(raw: rustix::fs::Stat) -> Self {
        let file_type = FileType::from_raw_mode(raw.st_mode);
        Self {
            kind: FILE_TYPES.iter().find(|(_, known)| *known == file_type).map_or(Kind::File, |(kind, _)| *kind),
            mode: raw.st_mode & 0o7777,
            uid: raw.st_uid,
            gid: raw.st_gid,
            size: raw.st_size as u64,
            allocated: (raw.st_blocks as u64).saturating_mul(512),
            links: raw.st_nlink as u64,
            device: raw.st_dev as u64,
            inode: raw.st_ino as u64,
            represents: raw.st_rdev as u64,
            accessed: Time(raw.st_atime as i64, raw.st_atime_nsec as u32),
            modified: Time(raw.st_mtime as i64, raw.st_mtime_nsec as u32),
            changed: Time(raw.st_ctime as i64, raw.st_ctime_nsec as u32),
        }
    }
}
