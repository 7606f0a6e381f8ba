//! The mounts that the calling thread can see.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use rustix::mount::MountFlags;

use crate::{Doing, Result};

pub struct Mount {
    id: u64,
    parent: u64,
    pub point: PathBuf,
    pub fstype: String,
    /// Those of `ro`, `nosuid` and `noexec` that it has.
    pub flags: MountFlags,
    /// The file system's own.
    pub options: String,
}

fn unescaped(mut field: &[u8]) -> PathBuf {
    let mut bytes = Vec::new();
    while let [first, rest @ ..] = field {
        let octal = rest
            .get(..3)
            .filter(|_| *first == b'\\')
            .and_then(|it| u8::from_str_radix(str::from_utf8(it).ok()?, 8).ok());
        bytes.push(octal.unwrap_or(*first));
        field = &rest[if octal.is_some() { 3 } else { 0 }..];
    }
    OsString::from_vec(bytes).into()
}

fn parse(line: &[u8]) -> Option<Mount> {
    let fields: Vec<_> = line.split(|byte| *byte == b' ').collect();
    let text = |index: usize| fields.get(index).map(|field| String::from_utf8_lossy(field).into_owned());
    let dash = fields.iter().skip(6).position(|field| *field == b"-")? + 6;
    let (own, options) = (text(5)?, text(dash + 3)?);
    let flag = |option| match option {
        "ro" => MountFlags::RDONLY,
        "nosuid" => MountFlags::NOSUID,
        "noexec" => MountFlags::NOEXEC,
        _ => MountFlags::empty(),
    };
    Some(Mount {
        id: text(0)?.parse().ok()?,
        parent: text(1)?.parse().ok()?,
        point: unescaped(fields.get(4)?),
        fstype: text(dash + 1)?,
        flags: own.split(',').chain(options.split(',').take(1)).map(flag).collect(),
        options,
    })
}

/// Leaves out each mount that another covers. A mount comes before those below it.
fn uncovered(table: &[u8]) -> Vec<Mount> {
    let mut all: Vec<_> = table.split(|byte| *byte == b'\n').filter_map(parse).collect();
    let by_id: HashMap<_, _> = all.iter().map(|mount| (mount.id, mount)).collect();
    let places: HashSet<(u64, &Path)> =
        all.iter().filter(|it| it.id != it.parent).map(|it| (it.parent, &*it.point)).collect();
    let is_visible = |mount: &&Mount| {
        let chain =
            std::iter::successors(Some(*mount), |it| by_id.get(&it.parent).copied().filter(|up| up.id != it.id));
        let is_shaded = |it: &Mount| it.point.ancestors().skip(1).any(|above| places.contains(&(it.parent, above)));
        !places.contains(&(mount.id, &*mount.point)) && !chain.take(all.len()).any(is_shaded)
    };
    let visible: HashSet<_> = all.iter().filter(is_visible).map(|mount| mount.id).collect();
    all.retain(|mount| visible.contains(&mount.id));
    all.sort_by(|left, right| left.point.cmp(&right.point));
    all
}

pub fn visible() -> Result<Vec<Mount>> {
    Ok(uncovered(&std::fs::read("/proc/thread-self/mountinfo").to("read the mounts")?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_covered_mount_is_left_out_with_all_below_it() {
        let table = "\
            5 3 0:5 / /srv/old/deep rw - tmpfs deep rw\n\
            1 0 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n\
            2 1 0:2 / /data rw - xfs first rw\n\
            3 1 0:3 / /srv/old rw - tmpfs old rw\n\
            4 2 0:4 / /data ro,nosuid - btrfs second rw\n\
            6 1 0:6 / /srv rw,noexec - tmpfs srv rw\n\
            7 2 0:7 / /data/under rw - tmpfs under rw\n\
            8 4 0:8 / /data/a\\040b rw - nfs over ro,vers=4\n";
        let seen: Vec<_> = uncovered(table.as_bytes()).into_iter().map(|it| (it.point, it.fstype, it.flags)).collect();
        let wanted = [
            ("/", "ext4", MountFlags::empty()),
            ("/data", "btrfs", MountFlags::RDONLY | MountFlags::NOSUID),
            ("/data/a b", "nfs", MountFlags::RDONLY),
            ("/srv", "tmpfs", MountFlags::NOEXEC),
        ];
        assert_eq!(seen, wanted.map(|(point, fstype, flags)| (point.into(), fstype.to_owned(), flags)));
    }
}
