//! The minion's side of `salt-cp`, which sends files in a job's arguments.

use std::io::Read;
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;
use openssl::base64::decode_block;
use zester_host::files::{Attributes, Content};
use zester_kit::source::fingerprint;
use zester_state::prelude::*;

/// `salt-cp` sends 96 KiB at a time.
const MAX_CHUNK: u64 = 64 << 20;

/// Writes the files that `salt-cp` sends, given as contents by path, to `dest` or into that folder.
#[function("cp.recv")]
fn recv(cx: &Scope, files: Dict, dest: PathBuf) -> Result<Dict> {
    let is_folder = cx.host.stat(&dest)?.is_some_and(|found| found.is_dir());
    if !is_folder && (files.len() > 1 || dest.to_string_lossy().ends_with('/')) {
        fail!("Destination unavailable: {} is not a folder", dest.display());
    }
    let written = Dict::new();
    for (source, content) in files.iter() {
        let source = PathBuf::from(source.to_string());
        let (Some(name), Some(bytes)) = (source.file_name(), content.as_bytes()) else {
            fail!("'files' must map the paths of files to their contents")
        };
        let path = if is_folder { dest.join(name) } else { dest.clone() };
        let outcome = match written.lookup(&(&path).into()) {
            Some(_) => Err("an earlier file has the same name".to_owned()),
            None => {
                cx.writer()?.write(&path, Content::Bytes(bytes), Attributes::default()).map_err(|it| it.to_string())
            }
        };
        if outcome.is_err() {
            cx.set_retcode(1);
        }
        written.insert(&path, outcome.map_or_else(Value::from, |()| true.into()));
    }
    Ok(written)
}

/// Writes a piece of a file, in base64, from `salt-cp --chunked`. With no `chunk` it makes a folder.
#[function("cp.recv_chunked")]
fn recv_chunked(
    cx: &Scope,
    dest: PathBuf,
    chunk: Option<String>,
    #[param(default)] append: bool,
    #[param(default = true)] compressed: bool,
    mode: Option<u32>,
) -> Result<bool> {
    let Some(chunk) = chunk else {
        cx.writer()?.make_directories(&dest, Attributes::default())?;
        return Ok(true);
    };
    // `salt-cp` goes on after a piece has failed. The note keeps the rest from being added to another file, or after a gap.
    let note = cx.settings.cache_dir.join("received").join(fingerprint(&dest.to_string_lossy()));
    let (writer, noted) = (cx.writer()?, cx.host.read_if_present(&note)?);
    if noted.is_some() {
        writer.unrecorded(|writer| writer.remove(&note))?;
    }
    let identity =
        || Ok::<_, Error>(cx.host.stat(&dest)?.map(|found| format!("{} {}", found.inode, found.size).into_bytes()));
    let bytes = unpack(&chunk, compressed, &dest)?;
    if !append {
        writer.make_parents(&dest, Attributes::default())?;
        let attributes = Attributes { mode: mode.map(|mode| mode & 0o7777), ..Attributes::default() };
        writer.write(&dest, Content::Bytes(&bytes), attributes)?;
    } else if noted.is_some() && noted == identity()? {
        // A record for each piece would copy the file each time, and push every other run out of the journal.
        writer.extend_unrecorded(&dest, &bytes)?;
    } else {
        fail!("{} is not as an earlier chunk left it, so this one is not added", dest.display());
    }
    let identity = identity()?.unwrap_or_default();
    writer.unrecorded(|writer| {
        writer.make_parents(&note, Attributes { mode: Some(0o700), ..Attributes::default() })?;
        writer.write(&note, Content::Bytes(&identity), Attributes::default())
    })?;
    Ok(true)
}

fn unpack(chunk: &str, is_compressed: bool, dest: &Path) -> Result<Vec<u8>> {
    let Ok(packed) = decode_block(chunk) else { fail!("The chunk for {} is not base64", dest.display()) };
    if !is_compressed {
        return Ok(packed);
    }
    let mut bytes = Vec::new();
    match GzDecoder::new(&packed[..]).take(MAX_CHUNK + 1).read_to_end(&mut bytes) {
        Err(cause) => fail!("The chunk for {} is not gzip: {cause}", dest.display()),
        Ok(size) if size as u64 > MAX_CHUNK => fail!("A chunk unpacks to more than {} MiB", MAX_CHUNK >> 20),
        Ok(_) => Ok(bytes),
    }
}
