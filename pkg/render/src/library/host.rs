//! Salt's filters on paths, and those that look at the host.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::unistd::{User, geteuid};
use zester_value::Value;

use super::Table;
use super::hashes::algorithm;
use crate::eval::Run;
use crate::fault::{Fault, Result, fail};
use crate::limits::check_items;
use crate::python::strings::hex;
use crate::python::{Arguments, string};
use crate::wording::words;

pub const FILTERS: Table = &[
    ("path_join", join),
    ("is_empty", |run, value, arguments| {
        about(run, &value, arguments, |path| path.metadata().is_ok_and(|found| found.len() == 0))
    }),
    ("is_text_file", |run, value, arguments| {
        about(run, &value, arguments, |path| starts_binary(path, 512) == Some(false))
    }),
    ("is_bin_file", |run, value, arguments| {
        about(run, &value, arguments, |path| starts_binary(path, 2048) == Some(true))
    }),
    ("list_files", list_files),
    ("file_hashsum", file_digest),
    ("get_uid", user_id),
    ("which", |run, value, arguments| through_salt(run, "cmd.which", value, arguments)),
    ("http_query", |run, value, arguments| through_salt(run, "http.query", value, arguments)),
];

fn through_salt(run: &mut Run, function: &'static str, value: Value, mut arguments: Arguments) -> Result<Value> {
    if !run.setting.env.has_function(function) {
        fail!("it needs the function salt['{}'], which is not available", function);
    }
    arguments.positional.insert(0, value);
    run.call_salt(function, arguments)
}

/// `os.path.normpath`.
fn normal(path: &str) -> String {
    let root = match path.len() - path.trim_start_matches('/').len() {
        0 => "",
        2 => "//",
        _ => "/",
    };
    let mut parts = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        let is_used_up = part == ".." && (parts.pop_if(|last| *last != "..").is_some() || !root.is_empty());
        parts.extend((!is_used_up).then_some(part));
    }
    if root.is_empty() && parts.is_empty() { ".".into() } else { root.to_owned() + &parts.join("/") }
}

/// Unlike `os.path.join`, a part that starts with a slash does not start the path again.
fn join(run: &mut Run, value: Value, mut arguments: Arguments) -> Result<Value> {
    arguments.take_named("use_posixpath");
    let mut path = normal(string(&value)?);
    for part in arguments.all_positional()? {
        path.extend([if path.ends_with('/') { "" } else { "/" }, normal(string(&part)?).trim_start_matches('/')]);
        run.spend_on_text(path.len())?;
    }
    Ok(normal(&path).into())
}

/// Every filter that looks beyond its arguments calls this first.
pub fn reach_host(run: &mut Run) -> Result<()> {
    if !run.setting.env.has_host() {
        fail!("there is no host to look at");
    }
    run.spend(20)
}

fn about(run: &mut Run, value: &Value, arguments: Arguments, test: fn(&Path) -> bool) -> Result<Value> {
    reach_host(run)?;
    arguments.none()?;
    Ok(test(Path::new(string(value)?)).into())
}

/// A pipe or a device could keep a reader waiting for ever.
fn open_regular(path: &Path) -> std::io::Result<File> {
    if path.metadata()?.is_file() { File::open(path) } else { Err(std::io::Error::other("not a regular file")) }
}

/// A NUL byte, or more than three in ten bytes that are not text. `None` if the file cannot be read.
fn starts_binary(path: &Path, length: u64) -> Option<bool> {
    let mut start = Vec::new();
    open_regular(path).ok()?.take(length).read_to_end(&mut start).ok()?;
    let is_utf8 = str::from_utf8(&start).err().is_none_or(|error| error.error_len().is_none());
    let is_text =
        |byte: &u8| matches!(byte, b' '..=b'~' | b'\n' | b'\r' | b'\t' | 0x0c | 0x08) || is_utf8 && *byte >= 0x80;
    Some(start.contains(&0) || start.iter().filter(|byte| !is_text(byte)).count() * 10 > start.len() * 3)
}

/// The folder and all below it, sorted. It follows links, but enters each folder once.
fn list_files(run: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    arguments.none()?;
    let (mut paths, mut entered, mut next) = (vec![PathBuf::from(string(&value)?)], foldhash::HashSet::default(), 0);
    while let Some(path) = paths.get(next) {
        reach_host(run)?;
        next += 1;
        if path.metadata().is_ok_and(|found| found.is_dir() && entered.insert((found.dev(), found.ino()))) {
            paths.extend(path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()));
            check_items(paths.len())?;
        }
    }
    paths.sort();
    Ok(paths.into())
}

fn file_digest(run: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    reach_host(run)?;
    let [form, _] = arguments.bind(["form", "chunk_size"])?;
    let (path, mut hasher) = (string(&value)?, openssl::hash::Hasher::new(algorithm(&form.text_or("sha256")?)?)?);
    let copied = open_regular(Path::new(path)).and_then(|mut file| std::io::copy(&mut file, &mut hasher));
    copied.map_err(|error| Fault::new(words!("cannot read {path}: {error}")))?;
    Ok(hex(&hasher.finish()?).into())
}

fn user_id(run: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    reach_host(run)?;
    arguments.none()?;
    if value.is_none() {
        return Ok(geteuid().as_raw().into());
    }
    run.spend(100)?;
    let user =
        User::from_name(string(&value)?).map_err(|error| Fault::new(words!("cannot look up the user: {error}")))?;
    Ok(user.map(|user| user.uid.as_raw()).into())
}
