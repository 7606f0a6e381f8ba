//! The flags that `chattr` sets, by its letters.

use std::path::Path;

use rustix::fs::{IFlags, ioctl_getflags, ioctl_setflags};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use super::Links;
use super::name::Name;
use super::place::{Entry, Place};
use super::resolve::{resolve, resolve_again};
use super::trust::{Access, check_hard_links};
use crate::undo::{Setting, Sort, Touched};
use crate::{Error, Host, IoContext, Result, Writer};

/// In the order of `lsattr`, with their bits in `linux/fs.h`.
const LETTERS: [(char, u32); 15] = [
    ('s', 0x1),
    ('u', 0x2),
    ('S', 0x8),
    ('D', 0x1_0000),
    ('i', 0x10),
    ('a', 0x20),
    ('d', 0x40),
    ('A', 0x80),
    ('c', 0x4),
    ('j', 0x4000),
    ('t', 0x8000),
    ('T', 0x2_0000),
    ('e', 0x8_0000),
    ('C', 0x80_0000),
    ('P', 0x2000_0000),
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Flags(u32);

impl Flags {
    /// `i` and `a`, which keep even root from replacing the file.
    pub const PROTECTING: Self = Self(0x30);
    /// `e`, which the file system gives and takes by itself.
    pub const EXTENTS: Self = Self(0x8_0000);
    /// `C`, which only an empty file can gain or lose.
    pub const NO_COPY_ON_WRITE: Self = Self(0x80_0000);

    /// `None` if a letter is unknown.
    pub fn from_letters(letters: &str) -> Option<Self> {
        let bit = |letter| LETTERS.iter().find(|(known, _)| *known == letter).map(|(_, bit)| *bit);
        letters.chars().try_fold(0, |bits, letter| Some(bits | bit(letter)?)).map(Self)
    }

    pub fn letters(self) -> String {
        LETTERS.iter().filter(|(_, bit)| self.0 & bit != 0).map(|(letter, _)| *letter).collect()
    }

    pub fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub fn within(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    fn all() -> Self {
        Self(LETTERS.iter().map(|(_, bit)| bit).sum())
    }
}

/// Only files and directories have flags, and a device would take the request for one of its own.
fn open(place: &Place) -> Result<Option<Entry>> {
    Ok(place.open_if_present()?.filter(|entry| entry.stat.is_file() || entry.stat.is_dir()))
}

fn flags_of(entry: Option<Entry>) -> Result<Flags> {
    let Some(entry) = entry else { return Ok(Flags::default()) };
    match ioctl_getflags(entry.reader()?) {
        Err(Errno::NOTTY | Errno::NOTSUP) => Ok(Flags::default()),
        flags => Ok(Flags(flags.on("read the attributes of", &entry.path)?.bits()).within(Flags::all())),
    }
}

impl Host {
    /// What is missing, or on a file system without flags, has none.
    pub fn flags(&self, path: &Path, links: Links) -> Result<Flags> {
        match resolve(path, links, Access::Read) {
            Err(error) if error.is_not_found() => Ok(Flags::default()),
            place => flags_of(open(&place?)?),
        }
    }
}

impl Writer<'_> {
    /// Sets all flags but [`Flags::EXTENTS`].
    pub fn set_flags(&self, path: &Path, links: Links, flags: Flags) -> Result<()> {
        let (place, wanted) = (resolve(path, links, Access::Write)?, flags.without(Flags::EXTENTS));
        place.stat()?.iter().try_for_each(|found| check_hard_links(&place, found))?;
        if self.set(&FlagsOf { path: Name::new(&place.path) }, wanted)? != wanted {
            return Err(Error::Refused(format!("{} did not take the attributes {}", path.display(), flags.letters())));
        }
        Ok(())
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct FlagsOf {
    path: Name,
}

impl Setting for FlagsOf {
    const KIND: &'static str = "file_flags";

    type Value = Flags;

    fn subject(&self) -> String {
        format!("the set of attributes of {}", self.path.path().display())
    }

    fn shown(flags: &Flags) -> String {
        format!("'{}'", flags.letters())
    }

    fn touched(&self, what: String) -> Touched {
        Sort::Path.aspect(self.path.path().display(), "attributes", format!("attributes {what}"))
    }

    fn read(&self, _: &Host) -> Result<Flags> {
        match resolve_again(self.path.path()) {
            Err(error) if error.is_not_found() => Ok(Flags::default()),
            place => Ok(flags_of(open(&place?)?)?.without(Flags::EXTENTS)),
        }
    }

    fn write(&self, _: Writer, now: &Flags, wanted: &Flags) -> Result<()> {
        let (path, action) = (self.path.path(), "set the attributes of");
        let entry = open(&resolve_again(path)?)?.ok_or(Errno::NOENT).on(action, path)?;
        let file = entry.reader()?;
        let others = ioctl_getflags(file).on(action, path)?.bits() & !now.0;
        let set = |flags: Flags| ioctl_setflags(file, IFlags::from_bits_retain(others | flags.0)).on(action, path);
        // ext4 changes no other flag of a file that is immutable and stays so.
        if now.within(*wanted).within(Flags::PROTECTING) == Flags::default() {
            return set(*wanted);
        }
        set(now.without(Flags::PROTECTING))?;
        set(*wanted).or_else(|error| set(*now).and(Err(error)))
    }
}
