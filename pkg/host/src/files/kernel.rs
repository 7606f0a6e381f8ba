//! The files of `/proc`, `/sys` and their kin. They are settings of the kernel, and can only be written in place.

use std::fs::File;
use std::io::{Read, Write};

use rustix::fs::{self, Mode, OFlags};
use serde::{Deserialize, Serialize};

use super::Content;
use super::name::Name;
use super::place::{INERT, NEVER_FOLLOW, Place};
use super::resolve::resolve_again;
use crate::undo::{Reverted, Reverting, Sort, Touched, Undo};
use crate::{Error, IoContext, Result, Writer};

const FILE_SYSTEMS: [u32; 10] = [
    0x9fa0,      // proc
    0x6265_6572, // sysfs
    0x0027_e0eb, // cgroup
    0x6367_7270, // cgroup2
    0x6462_6720, // debugfs
    0x7472_6163, // tracefs
    0x6265_6570, // configfs
    0x7363_6673, // securityfs
    0xf97c_ff8c, // selinuxfs
    0x4249_4e4d, // binfmt_misc
];
const LONGEST_VALUE: u64 = 4096;

impl Place {
    pub(super) fn is_kernel_file(&self) -> bool {
        fs::fstatfs(&self.dir).is_ok_and(|disk| FILE_SYSTEMS.contains(&(disk.f_type as u32)))
    }

    fn open_kernel_file(&self, flags: OFlags) -> rustix::io::Result<File> {
        fs::openat(&self.dir, &self.name, flags | INERT | NEVER_FOLLOW, Mode::empty()).map(File::from)
    }

    /// `None` for a file that is a trigger or a table. Of choices such as `always [never]`, the one in force.
    fn kernel_value(&self) -> Option<String> {
        let mut text = String::new();
        self.open_kernel_file(OFlags::RDONLY).ok()?.take(LONGEST_VALUE + 1).read_to_string(&mut text).ok()?;
        let line = text.strip_suffix('\n').unwrap_or(&text);
        let chosen = line.split(' ').find_map(|word| word.strip_prefix('[')?.strip_suffix(']'));
        (!line.contains('\n') && text.len() as u64 <= LONGEST_VALUE).then(|| chosen.unwrap_or(line).to_owned())
    }

    /// The kernel takes each write as a whole value.
    fn set_kernel_value(&self, value: &[u8]) -> Result<()> {
        self.open_kernel_file(OFlags::WRONLY).on("write", &self.path)?.write_all(value).on("write", &self.path)
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct KernelValue {
    path: Name,
    before: String,
    after: Option<String>,
}

impl Writer<'_> {
    pub(super) fn write_kernel_file(&self, place: &Place, content: Content) -> Result<()> {
        let value = match content {
            Content::Bytes(bytes) => bytes.to_vec(),
            Content::File(source) => self.read(source)?,
        };
        let Some(before) = place.kernel_value().filter(|before| !before.is_empty()) else {
            self.not_revertible(format!("what was written to {}", place.path.display()))?;
            self.forget_cached();
            return place.set_kernel_value(&value);
        };
        self.journalled(KernelValue { path: Name::new(&place.path), before, after: None }, |change| {
            let written = place.set_kernel_value(&value);
            change.after = place.kernel_value();
            written
        })
    }
}

impl Undo for KernelValue {
    const KIND: &'static str = "kernel_value";

    fn subject(&self) -> String {
        self.path.path().display().to_string()
    }

    fn touched(&self) -> Vec<Touched> {
        vec![Sort::Path.whole(self.subject(), "value set")]
    }

    fn revert(&self, reverting: &Reverting) -> Result<Reverted> {
        // The file goes with its process or device.
        let place = resolve_again(self.path.path());
        if place.as_ref().is_err_and(Error::is_not_found) || reverting.lstat(self.path.path())?.is_none() {
            return Ok(Reverted::Already);
        }
        let (place, name) = (place?, self.subject());
        let now = place.kernel_value();
        if now.as_ref() == Some(&self.before) {
            return Ok(Reverted::Already);
        }
        if reverting.finished && now != self.after && !reverting.force {
            return Ok(Reverted::Conflict(format!("{name} has been set again")));
        }
        if !reverting.test {
            place.set_kernel_value(format!("{}\n", self.before).as_bytes())?;
        }
        Ok(Reverted::restored(format!("Restored the value of {name}")))
    }
}
