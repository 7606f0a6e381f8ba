//! Sending this host's files to the master.

use std::io::Read;
use std::path::{Component, Path, PathBuf};

use zester_pattern::glob;
use zester_state::prelude::*;

const PIECE: u64 = 1 << 20;

/// The names along a path.
fn parts(path: &Path) -> Result<Vec<&str>> {
    let name = |part| match part {
        Component::Normal(name) => name.to_str(),
        _ => None,
    };
    let below_root = path.components().filter(|part| !matches!(part, Component::RootDir | Component::CurDir));
    let parts: Option<Vec<_>> = below_root.map(name).collect();
    parts.ok_or_else(|| Error::new(format_args!("{} has `..` in it, or is not UTF-8", path.display())))
}

fn absolute(path: &Path) -> Result<&Path> {
    if !path.is_absolute() {
        fail!("{} is not an absolute path", path.display());
    }
    parts(path).map(|_| path)
}

fn send(cx: &Context, path: &Path, name: &Path) -> Result<bool> {
    let Some(master) = &cx.sources.master else { fail!("{} was not pushed: this run has no master", path.display()) };
    let (file, name) = (cx.host.open(path)?, parts(name)?);
    let (size, mut offset) = (file.metadata()?.len(), 0);
    loop {
        let mut data = Vec::new();
        let length = (&file).take(PIECE).read_to_end(&mut data)? as u64;
        let piece = dict! { "path" => name.clone(), "size" => size, "loc" => offset, "data" => Value::bytes(data) };
        if !master.request("_file_recv", piece)?.is_true() {
            cx.warn(format!(
                "The master refused {}. It needs `file_recv: True`, and the file must fit its `file_recv_max_size`.",
                path.display()
            ));
            cx.set_retcode(1);
            return Ok(false);
        }
        if length < PIECE {
            return Ok(true);
        }
        offset += length;
    }
}

/// Sends a file to `minions/ID/files` in the master's cache. It returns `False` if the master refuses it.
#[function("cp.push")]
fn push(
    cx: &Scope,
    path: PathBuf,
    /// Keep the file under the name of the link that leads to it.
    #[param(default)]
    keep_symlinks: bool,
    /// Its path on the master, in place of its own.
    upload_path: Option<PathBuf>,
    /// Remove it here afterwards.
    #[param(default)]
    remove_source: bool,
) -> Result<bool> {
    let remover = remove_source.then(|| cx.writer()).transpose()?;
    let real = cx.host.real_path(absolute(&path)?)?;
    let path = if keep_symlinks { path } else { real };
    let is_sent = send(cx, &path, upload_path.as_ref().unwrap_or(&path))?;
    remover.filter(|_| is_sent).map(|host| host.remove(&path)).transpose()?;
    Ok(is_sent)
}

/// Sends the files below a folder, as `cp.push` does. It returns `False` if there are none.
#[function("cp.push_dir")]
fn push_dir(
    cx: &Scope,
    path: PathBuf,
    /// Only the files whose names match.
    glob: Option<String>,
    /// The folder's path on the master, in place of its own.
    upload_path: Option<PathBuf>,
) -> Result<bool> {
    let top = cx.host.real_path(absolute(&path)?)?;
    if cx.host.stat(&top)?.is_some_and(|found| found.is_file()) {
        return push(cx, top, false, upload_path, false);
    }
    let mut has_sent = false;
    for (file, _) in cx.host.walk(&top)? {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let is_wanted = glob.as_ref().is_none_or(|pattern| glob::matches(pattern, &name));
        if is_wanted && cx.host.stat(&file)?.is_some_and(|found| found.is_file()) {
            let there = upload_path.as_ref().map(|there| there.join(file.strip_prefix(&top).unwrap_or(&file)));
            has_sent = push(cx, file, false, there, false)?;
            if !has_sent {
                break;
            }
        }
    }
    Ok(has_sent)
}
