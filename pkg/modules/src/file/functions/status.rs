//! Questions about an entry and its owner.

use std::path::PathBuf;

use rustix::fs::Access;
use zester_host::files::{Kind, Stat, Time};
use zester_state::prelude::*;

use super::{absolute, expanded};
use zester_host::process::own_uid;
use zester_kit::files::access::{Permissions, Role};
use zester_kit::files::path;
use zester_kit::source::{Algorithm, Digest};

/// A link that leads nowhere is described itself.
pub fn describe(cx: &Context, path: &std::path::Path, follow_symlinks: bool) -> Result<Stat> {
    let followed = if follow_symlinks { cx.host.stat(path)? } else { None };
    followed.or(cx.host.lstat(path)?).ok_or_else(|| Error::new(format_args!("Path not found: {}", path.display())))
}

fn is(cx: &Context, path: &str, kind: Kind) -> Result<bool> {
    Ok(cx.host.stat(expanded(cx, path)?).ok().flatten().is_some_and(|found| found.kind == kind))
}

/// Whether a path leads to a regular file.
#[function("file.file_exists")]
fn file_exists(cx: &Context, path: String) -> Result<bool> {
    is(cx, &path, Kind::File)
}

/// Whether a path leads to a directory.
#[function("file.directory_exists")]
fn directory_exists(cx: &Context, path: String) -> Result<bool> {
    is(cx, &path, Kind::Directory)
}

/// Whether a glob matches any path.
#[function("file.path_exists_glob")]
fn path_exists_glob(cx: &Context, path: String) -> Result<bool> {
    Ok(!path.is_empty() && !zester_kit::files::path::expand_glob(cx, &expanded(cx, &path)?).is_empty())
}

/// Whether a path is a symbolic link.
#[function("file.is_link", no_effect = "nostat")]
fn is_link(cx: &Context, path: String) -> Result<bool> {
    Ok(expanded(cx, &path)?.is_symlink())
}

/// Whether a file has more than one name.
#[function("file.is_hardlink")]
fn is_hardlink(cx: &Context, path: String) -> Result<bool> {
    Ok(cx.host.lstat(absolute(cx, &path)?)?.is_some_and(|found| found.links > 1))
}

/// What a link leads to: as it is written, or with every link resolved.
#[function("file.readlink")]
fn readlink(cx: &Context, path: String, #[param(default)] canonicalize: bool) -> Result<PathBuf> {
    let link = absolute(cx, &path).map_err(|error| error.context("Path to link must be absolute"))?;
    if !link.is_symlink() {
        fail!("A valid link was not specified: {path}");
    }
    Ok(if canonicalize { cx.host.real_path(link) } else { cx.host.read_link(link) }?)
}

/// The names in a directory, after `.` and `..`.
#[function("file.readdir")]
fn readdir(cx: &Context, path: String) -> Result<Vec<PathBuf>> {
    let folder = absolute(cx, &path)?;
    if !folder.is_dir() {
        fail!("A valid directory was not specified: {path}");
    }
    Ok([".".into(), "..".into()].into_iter().chain(cx.host.list(folder)?).map(PathBuf::from).collect())
}

choices!(
    enum Use {
        Find = "f",
        Read = "r",
        Write = "w",
        Execute = "x",
    }
);

/// Whether zester can find (`f`), read (`r`), write (`w`) or execute (`x`) a path.
#[function("file.access")]
fn access(cx: &Context, path: String, mode: Use) -> Result<bool> {
    let wanted = match mode {
        Use::Find => Access::EXISTS,
        Use::Read => Access::READ_OK,
        Use::Write => Access::WRITE_OK,
        Use::Execute => Access::EXEC_OK,
    };
    Ok(rustix::fs::access(absolute(cx, &path)?, wanted).is_ok())
}

/// An entry's type, owner, mode, size and times, and with `hash_type` its hash.
#[function("file.stats")]
fn stats(
    cx: &Context,
    path: String,
    hash_type: Option<Algorithm>,
    #[param(default = true)] follow_symlinks: bool,
) -> Result<Dict> {
    let path = expanded(cx, &path)?;
    let found = describe(cx, &path, follow_symlinks)?;
    let seconds = |time: Time| time.0 as f64 + f64::from(time.1) / 1e9;
    let real = follow_symlinks.then(|| cx.host.real_path(&path).ok()).flatten();
    let stats = dict! {
        "inode" => found.inode,
        "uid" => found.uid,
        "gid" => found.gid,
        "group" => Role::Group.name_of(cx, found.gid),
        "user" => Role::User.name_of(cx, found.uid),
        "atime" => seconds(found.accessed),
        "mtime" => seconds(found.modified),
        "ctime" => seconds(found.changed),
        "size" => found.size,
        "mode" => Permissions(found.mode),
        "type" => kind_name(found.kind),
        "target" => real.unwrap_or(path::normalised(&std::path::absolute(&path)?)),
    };
    if let Some(algorithm) = hash_type {
        stats.insert("sum", algorithm.of_file(&path)?);
    }
    Ok(stats)
}

fn kind_name(kind: Kind) -> &'static str {
    match kind {
        Kind::File => "file",
        Kind::Directory => "dir",
        Kind::Link => "link",
        Kind::Fifo => "pipe",
        Kind::Socket => "socket",
        Kind::CharacterDevice => "char",
        Kind::BlockDevice => "block",
    }
}

/// The entry that a question is about.
#[derive(Params)]
struct Entry {
    /// The path.
    path: String,
    /// Describe what a link leads to, and not the link.
    #[param(default = true)]
    follow_symlinks: bool,
}

impl Entry {
    fn stat(&self, cx: &Context) -> Result<Stat> {
        describe(cx, &expanded(cx, &self.path)?, self.follow_symlinks)
    }
}

/// The name of an entry's owner.
#[function("file.get_user")]
fn get_user(cx: &Context, #[param(flatten)] entry: Entry) -> Result<Value> {
    Ok(Role::User.name_of(cx, entry.stat(cx)?.uid))
}

/// The name of an entry's group.
#[function("file.get_group")]
fn get_group(cx: &Context, #[param(flatten)] entry: Entry) -> Result<Value> {
    Ok(Role::Group.name_of(cx, entry.stat(cx)?.gid))
}

/// The uid of an entry's owner.
#[function("file.get_uid")]
fn get_uid(cx: &Context, #[param(flatten)] entry: Entry) -> Result<u32> {
    Ok(entry.stat(cx)?.uid)
}

/// The gid of an entry's group.
#[function("file.get_gid")]
fn get_gid(cx: &Context, #[param(flatten)] entry: Entry) -> Result<u32> {
    Ok(entry.stat(cx)?.gid)
}

/// An entry's mode, as four octal digits.
#[function("file.get_mode")]
fn get_mode(cx: &Context, #[param(flatten)] entry: Entry) -> Result<Permissions> {
    Ok(Permissions(entry.stat(cx)?.mode))
}

/// A file's hash.
#[function("file.get_hash", no_effect = "chunk_size")]
fn get_hash(cx: &Context, path: String, #[param(default = "sha256")] form: Algorithm) -> Result<String> {
    form.of_file(&expanded(cx, &path)?)
}

/// A file's hash, or `File not found`.
#[function("file.get_sum")]
fn get_sum(cx: &Context, path: String, #[param(default = "sha256")] form: Algorithm) -> Result<String> {
    if is(cx, &path, Kind::File)? { get_hash(cx, path, form) } else { Ok("File not found".to_owned()) }
}

/// Whether a file has this hash, given as `DIGITS` or `TYPE=DIGITS`.
#[function("file.check_hash")]
fn check_hash(cx: &Context, path: String, file_hash: String) -> Result<bool> {
    let Some(digest) = Digest::parse(&file_hash) else {
        fail!("Hash {file_hash} could not be matched to a supported hash type")
    };
    digest.matches(&expanded(cx, &path)?)
}

/// A user's uid, or an empty string.
#[function("file.user_to_uid")]
fn user_to_uid(cx: &Context, user: Value) -> Result<Value> {
    let uid = if user.is_none() { Some(own_uid()) } else { Role::User.id_of(cx, &user)? };
    Ok(uid.map_or("".into(), Value::from))
}

/// A group's gid, or an empty string.
#[function("file.group_to_gid")]
fn group_to_gid(cx: &Context, group: Value) -> Result<Value> {
    Ok(Role::Group.id_of(cx, &group)?.map_or("".into(), Value::from))
}

/// The name that has a uid, or else the uid.
#[function("file.uid_to_user")]
fn uid_to_user(cx: &Context, uid: u32) -> Result<Value> {
    Ok(Role::User.name_of(cx, uid))
}

/// The name that has a gid, or else the gid.
#[function("file.gid_to_group")]
fn gid_to_group(cx: &Context, gid: Value) -> Result<Value> {
    Ok(Role::Group.id_of(cx, &gid)?.map_or("".into(), |gid| Role::Group.name_of(cx, gid)))
}
