//! Key files, in Salt's names and formats.

#![expect(clippy::disallowed_methods, reason = "key files are the daemons' own store")]

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

use openssl::hash::{MessageDigest, hash};
use zeroize::Zeroizing;
use zester_value::file;

use super::{PrivateKey, PublicKey, hex, random};
use crate::{Error, Result};

/// The largest key, private and of 8192 bits, takes 7 KiB.
const MAX_KEY_FILE: u64 = 64 << 10;

/// Reads `NAME.pem` in `folder`, or makes it and `NAME.pub`. A key that is there is never replaced.
pub fn load_or_create_keys(folder: &Path, name: &str, bits: u32) -> Result<PrivateKey> {
    let (private, public) = (folder.join(format!("{name}.pem")), folder.join(format!("{name}.pub")));
    if private.symlink_metadata().is_err() {
        let pem = PrivateKey::generate(bits)?.to_pem()?;
        DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(|cause| Error::file(folder, cause))?;
        // Of two programs that start at once, the first to link wins and both use its key.
        write_unless_present(&private, &pem, 0o400)?;
        File::open(folder).and_then(|folder| folder.sync_all()).map_err(|cause| Error::file(folder, cause))?;
    }
    let key = read_private_key(&private)?;
    if !public.exists() {
        write_atomically(&public, key.public()?.to_pem()?.as_bytes(), 0o644)?;
    }
    Ok(key)
}

pub fn read_private_key(path: &Path) -> Result<PrivateKey> {
    let pem = Zeroizing::new(file::read(path, MAX_KEY_FILE).map_err(|cause| Error::file(path, cause))?);
    PrivateKey::from_pem(&pem).map_err(|cause| Error::file(path, cause))
}

/// `None` if there is no such file.
pub fn read_public_key(path: &Path) -> Result<Option<PublicKey>> {
    read_pem(path)?.map(|pem| PublicKey::from_pem(&pem).map_err(|cause| Error::file(path, cause))).transpose()
}

/// A public key's file as it is, valid or not. `None` if there is no such file.
pub fn read_pem(path: &Path) -> Result<Option<String>> {
    match file::read(path, MAX_KEY_FILE) {
        Ok(pem) => Ok(Some(String::from_utf8_lossy(&pem).into_owned())),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(Error::file(path, error)),
    }
}

/// After a crash the file is as it was or whole.
pub fn write_atomically(path: &Path, content: &[u8], mode: u32) -> Result<()> {
    write_then(path, content, mode, |written| fs::rename(written, path))
}

/// As [`write_atomically`], but a file that is there already stays.
pub fn write_unless_present(path: &Path, content: &[u8], mode: u32) -> Result<()> {
    write_then(path, content, mode, |written| match fs::hard_link(written, path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        outcome => outcome,
    })
}

fn write_then(path: &Path, content: &[u8], mode: u32, install: impl FnOnce(&Path) -> io::Result<()>) -> Result<()> {
    // No minion id starts with a dot, so this is never taken for a key.
    let temporary = path.with_file_name(format!(".{}", hex(&random::<8>()?)));
    let write = |mut file: File| file.write_all(content).and_then(|()| file.sync_all());
    let created = OpenOptions::new().write(true).create_new(true).mode(mode).open(&temporary);
    let outcome = created.and_then(write).and_then(|()| install(&temporary));
    _ = fs::remove_file(&temporary);
    outcome.map_err(|cause| Error::file(path, cause))
}

/// As `salt-key -f` prints it. `hash_type` is a name such as `sha256`.
pub fn fingerprint(pem: &str, hash_type: &str) -> Result<String> {
    let digest = MessageDigest::from_name(hash_type);
    let digest = digest.ok_or_else(|| Error::Name { what: "hash type", text: hash_type.into() })?;
    let body = pem.lines().filter(|line| !line.trim().is_empty() && !line.contains("-----"));
    let body: String = body.flat_map(|line| [line, "\n"]).collect();
    Ok(hash(digest, body.as_bytes())?.chunks(1).map(hex).collect::<Vec<_>>().join(":"))
}
