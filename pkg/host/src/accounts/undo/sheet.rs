//! The account files as lines of bytes.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs::{self, OpenOptions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::Path;

use rustix::fs::XattrFlags;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::files::Name;
use crate::{Host, IoContext, Result};

pub const PASSWORD: usize = 1;
/// The uid in `passwd`, and the gid in `group`.
pub const ID: usize = 2;
pub const PRIMARY_GID: usize = 3;
pub const GECOS: usize = 4;
pub const HOME: usize = 5;
pub const SHELL: usize = 6;
/// In `shadow`. The other ageing fields follow it.
pub const LAST_CHANGE: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum File {
    Group,
    Gshadow,
    Shadow,
    Subuid,
    Subgid,
    Passwd,
}

impl File {
    pub const ALL: [Self; 6] = [Self::Group, Self::Gshadow, Self::Shadow, Self::Subuid, Self::Subgid, Self::Passwd];

    pub fn path(self) -> &'static str {
        ["/etc/group", "/etc/gshadow", "/etc/shadow", "/etc/subuid", "/etc/subgid", "/etc/passwd"][self as usize]
    }

    /// The fields that are lists of users.
    pub fn lists(self) -> &'static [usize] {
        match self {
            Self::Group => &[3],
            Self::Gshadow => &[2, 3],
            _ => &[],
        }
    }

    /// Whether a line is one of a user's ranges of subordinate ids, and not the one record of an account.
    pub fn holds_ranges(self) -> bool {
        matches!(self, Self::Subuid | Self::Subgid)
    }
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Name", into = "Name")]
pub struct Line(Zeroizing<Vec<u8>>);

impl From<Name> for Line {
    fn from(name: Name) -> Self {
        Self(name.0.into_encoded_bytes().into())
    }
}

impl From<Line> for Name {
    fn from(line: Line) -> Self {
        Self::from_bytes(&line.0)
    }
}

impl Line {
    pub fn fields(&self) -> impl Iterator<Item = &[u8]> {
        self.0.split(|byte| *byte == b':')
    }

    pub fn field(&self, index: usize) -> &[u8] {
        self.fields().nth(index).unwrap_or_default()
    }

    pub fn key(&self) -> String {
        String::from_utf8_lossy(self.field(0)).into_owned()
    }

    pub fn number(&self, index: usize) -> Option<u64> {
        str::from_utf8(self.field(index)).ok()?.parse().ok()
    }

    pub fn list(&self, index: usize) -> Vec<&[u8]> {
        self.field(index).split(|byte| *byte == b',').filter(|name| !name.is_empty()).collect()
    }

    pub fn with_field(&self, index: usize, value: &[u8]) -> Self {
        if self.field(index) == value {
            return self.clone();
        }
        let mut fields: Vec<_> = self.fields().collect();
        fields.resize(fields.len().max(index + 1), b"");
        fields[index] = value;
        Self(fields.join(&b':').into())
    }

    pub fn mentions(&self, file: File, user: &str) -> bool {
        file.lists().iter().any(|list| self.list(*list).contains(&user.as_bytes()))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// For people. Whatever is longer than a marker such as `x` or `!*` may be a hash.
    pub fn shown(&self, file: File) -> String {
        let is_hidden = !file.holds_ranges() && self.field(PASSWORD).len() > 2;
        let shown = if is_hidden { self.with_field(PASSWORD, b"[redacted]") } else { self.clone() };
        String::from_utf8_lossy(&shown.0).into_owned()
    }
}

/// One file. A missing one has no lines.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Sheet(pub Vec<Line>);

impl Sheet {
    fn read(file: File) -> Result<Self> {
        let bytes = match fs::read(file.path()) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Self::default()),
            bytes => Zeroizing::new(bytes.on("read", file.path())?),
        };
        let lines = bytes.split_inclusive(|byte| *byte == b'\n').map(|line| line.strip_suffix(b"\n").unwrap_or(line));
        Ok(Self(lines.map(|line| Line(line.to_vec().into())).collect()))
    }

    pub fn positions_of(&self, key: &str) -> Vec<usize> {
        (0..self.0.len()).filter(|index| self.0[*index].field(0) == key.as_bytes()).collect()
    }

    pub fn lines_of(&self, key: &str) -> Vec<Line> {
        self.positions_of(key).into_iter().map(|index| self.0[index].clone()).collect()
    }

    /// The names on the lines that have this number in this field.
    pub fn holders(&self, field: usize, id: Option<u64>) -> Vec<String> {
        self.0.iter().filter(|line| id.is_some() && line.number(field) == id).map(Line::key).collect()
    }

    /// The names on the lines whose range of subordinate ids overlaps this line's.
    pub fn overlapping(&self, line: &Line) -> Vec<String> {
        let range = |line: &Line| Some((line.number(1)?, line.number(1)?.checked_add(line.number(2)?)?));
        let overlaps = |other: &&Line| range(line).zip(range(other)).is_some_and(|(a, b)| a.0 < b.1 && b.0 < a.1);
        self.0.iter().filter(overlaps).map(Line::key).collect()
    }

    /// Replaces the file in one step. The temporary name is the tools' own, so they clear what a crash leaves.
    pub fn write(&self, file: File, host: &Host) -> Result<()> {
        let path = host.real_path(file.path())?;
        let (old, staged) = (path.metadata().on("inspect", &path)?, format!("{}+", path.display()));
        let lines: Vec<_> = self.0.iter().flat_map(|line| [line.bytes(), b"\n"]).collect();
        let mut options = OpenOptions::new();
        let mut new = options.write(true).create(true).truncate(true).mode(0o600).open(&staged).on("write", &staged)?;
        fchown(&new, Some(old.uid()), Some(old.gid())).on("change the owner of", &staged)?;
        // Integrity attributes vouch for the old content.
        for (name, value) in host.xattrs(&path)?.iter().filter(|(it, _)| it != "security.ima" && it != "security.evm") {
            rustix::fs::fsetxattr(&new, name, value, XattrFlags::empty()).on("set an attribute of", &staged)?;
        }
        new.set_permissions(old.permissions()).on("change the mode of", &staged)?;
        new.write_all(&Zeroizing::new(lines.concat())).and_then(|()| new.sync_all()).on("write", &staged)?;
        fs::rename(&staged, &path).on("replace", &path)?;
        let folder = path.parent().unwrap_or(Path::new("/"));
        fs::File::open(folder).and_then(|folder| folder.sync_all()).on("sync", folder)
    }
}

/// The account files, each read on first use.
#[derive(Clone, Default)]
pub(crate) struct Sheets(BTreeMap<File, Sheet>);

impl Sheets {
    pub(super) fn get(&mut self, file: File) -> Result<&mut Sheet> {
        Ok(match self.0.entry(file) {
            Entry::Occupied(read) => read.into_mut(),
            Entry::Vacant(unread) => unread.insert(Sheet::read(file)?),
        })
    }
}
