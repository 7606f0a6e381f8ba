//! Copies of the master's files. A copy is used only after its checksum is compared, so none needs syncing.

use std::fs::{self, DirBuilder, File};
use std::io::{self, BufReader, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use nix::sys::statvfs::fstatvfs;
use openssl::hash::{Hasher, MessageDigest};
use tempfile::NamedTempFile;
use zester_fileserver::{Error, Result, stays_inside};
use zester_value::{Value, file};
use zester_wire::crypto::hex;

/// A download leaves a twentieth of the disk free, or this much of a large one.
const RESERVE: u64 = 256 << 20;
const SMALL_FILE: u64 = 1 << 20;

#[derive(Clone)]
pub(super) struct Checksum {
    empty: Hasher,
    hex: String,
}

impl Checksum {
    pub fn from_value(hash: &Value) -> Option<Self> {
        let algorithm = MessageDigest::from_name(hash.get("hash_type")?.as_str()?)?;
        Some(Self { empty: Hasher::new(algorithm).ok()?, hex: hash.get("hsum")?.as_str()?.into() })
    }

    fn is_reached(&self, hasher: &Hasher) -> bool {
        hasher.clone().finish().is_ok_and(|digest| hex(&digest) == self.hex)
    }

    pub fn is_of(&self, path: &Path) -> bool {
        let mut hasher = self.empty.clone();
        let read =
            file::open(path).and_then(|file| io::copy(&mut BufReader::with_capacity(1 << 16, file), &mut hasher));
        read.is_ok() && self.is_reached(&hasher)
    }
}

pub(super) struct Cache(pub PathBuf);

impl Cache {
    /// `None` for a name that would leave the cache.
    pub fn place(&self, path: &str, saltenv: &str) -> Option<PathBuf> {
        (stays_inside(path) && stays_inside(saltenv)).then(|| self.0.join(saltenv).join(path))
    }

    /// False if the chunks end before they add up to `checksum`. `size` is what the master announces.
    pub fn download(
        &self,
        local: &Path,
        checksum: &Checksum,
        size: u64,
        mut chunk: impl FnMut(u64) -> Result<Value>,
    ) -> Result<bool> {
        let unwritable = |error: io::Error| Error::Master(format!("cannot write {}: {error}", local.display()));
        let mut draft = self.make_room(local).map_err(unwritable)?;
        let (mut hasher, mut offset) = (checksum.empty.clone(), 0);
        while !checksum.is_reached(&hasher) {
            let chunk = chunk(offset)?;
            let Some(data) = chunk.as_bytes().filter(|data| !data.is_empty()) else { return Ok(false) };
            let to_come = size.saturating_sub(offset).max(data.len() as u64);
            check_room(draft.as_file(), to_come).map_err(unwritable)?;
            hasher.write_all(data).and_then(|()| draft.write_all(data)).map_err(unwritable)?;
            offset += data.len() as u64;
        }
        draft.persist(local).map(|_| true).map_err(|error| unwritable(error.error))
    }

    /// On the master a file may have become a folder since it was cached, or the reverse.
    fn make_room(&self, local: &Path) -> io::Result<NamedTempFile> {
        let folder = local.parent().unwrap_or(&self.0);
        if let Some(file) = folder.ancestors().take_while(|above| *above != self.0).find(|above| above.is_file()) {
            fs::remove_file(file)?;
        }
        if local.is_dir() {
            fs::remove_dir_all(local)?;
        }
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        NamedTempFile::new_in(folder)
    }
}

fn check_room(draft: &File, bytes: u64) -> io::Result<()> {
    let disk = fstatvfs(draft)?;
    let [total, free] = [disk.blocks(), disk.blocks_available()].map(|blocks| blocks * disk.fragment_size());
    // A small file must get through, since it may be the state that cleans up. Some file systems report no size.
    if bytes < SMALL_FILE || total == 0 || free.saturating_sub(RESERVE.min(total / 20)) >= bytes {
        return Ok(());
    }
    let cause = format!("{} MiB more would leave too little of the {} MiB that are free", bytes >> 20, free >> 20);
    Err(io::Error::new(io::ErrorKind::StorageFull, cause))
}
