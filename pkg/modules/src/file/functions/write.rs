//! Functions that change files.

use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use zester_host::files::{Attributes, Content, Links};
use zester_state::prelude::*;

use super::{absolute, expanded, status};
use crate::file::edits::Replacement;
use crate::file::rename as renaming;
use crate::file::touch::{self as touching, Seconds};
use zester_kit::edit::{Limit, TextFile, close_last_line};
use zester_kit::files::access::{Account, Owners, Permissions};
use zester_kit::files::path;
use zester_kit::files::work::Work;

/// Lines to put in a file.
#[derive(Params)]
struct Lines {
    /// The file.
    path: String,
    /// The lines.
    #[param(variadic)]
    lines: Vec<String>,
    /// The lines as a list, for those that have an `=` in them.
    args: Option<Vec<String>>,
}

impl Lines {
    fn all(&self) -> &[String] {
        self.args.as_ref().unwrap_or(&self.lines)
    }

    fn text(&self) -> String {
        self.all().iter().flat_map(|line| [line, "\n"]).collect()
    }

    fn report(&self, verb: &str) -> String {
        format!("{verb} {} lines to \"{}\"", self.all().len(), self.path)
    }
}

fn rewrite(cx: &Scope, file: &TextFile, text: &str) -> Result<()> {
    file.edit(text)?.map_or(Ok(()), |edit| edit.write(cx.writer()?, Attributes::default()))
}

/// Makes a file hold these lines and no others.
#[function("file.write")]
fn write(cx: &Scope, #[param(flatten)] lines: Lines) -> Result<String> {
    cx.writer()?.write(expanded(cx, &lines.path)?, Content::Bytes(lines.text().as_bytes()), Attributes::default())?;
    Ok(lines.report("Wrote"))
}

/// What adds `text` to a file that is too large to read, such as a log. Its end shows how its lines end.
fn continuation(cx: &Scope, path: &Path, size: u64, text: &str) -> Result<Vec<u8>> {
    let mut end = [0; 2];
    cx.host.open(path)?.read_exact_at(&mut end, size - 2)?;
    Ok(match &end {
        [0, _] | [_, 0] => fail!("Cannot add lines to a binary file: {}", path.display()),
        b"\r\n" => text.replace('\n', "\r\n"),
        [_, b'\n'] => text.to_owned(),
        _ => format!("\n{text}"),
    }
    .into_bytes())
}

/// Adds lines to the end of a file that exists.
#[function("file.append")]
fn append(cx: &Scope, #[param(flatten)] lines: Lines) -> Result<String> {
    let path = expanded(cx, &lines.path)?;
    let Some(found) = cx.host.stat(&path)? else { fail!("File not found: {}", lines.path) };
    let more = if found.is_file() && found.size > Limit::USUAL.lines as u64 {
        continuation(cx, &path, found.size, &lines.text())?
    } else {
        let file = TextFile::read(&cx.host, &path)?;
        let mut text = file.text.clone();
        close_last_line(&mut text);
        let whole = file.edit(&(text + &lines.text()))?.map(|edit| edit.bytes).unwrap_or_default();
        whole.get(file.length..).unwrap_or_default().to_vec()
    };
    if !more.is_empty() {
        cx.writer()?.append(path, &more)?;
    }
    Ok(lines.report("Wrote"))
}

/// Adds lines to the start of a file.
#[function("file.prepend")]
fn prepend(cx: &Scope, #[param(flatten)] lines: Lines) -> Result<String> {
    let file = TextFile::read(&cx.host, expanded(cx, &lines.path)?)?;
    rewrite(cx, &file, &(lines.text() + &file.text)).map(|()| lines.report("Prepended"))
}

/// Replaces what a regular expression matches. Returns the diff, or without `show_changes` whether there is one.
#[function("file.replace")]
fn replace(
    cx: &Scope,
    path: String,
    #[param(flatten)] replacement: Replacement,
    #[param(default)] dry_run: bool,
    /// Give only whether the pattern matches.
    #[param(default)]
    search_only: bool,
) -> Result<Value> {
    let file = replacement.read(cx, &expanded(cx, &path)?)?;
    let work = match file.stat {
        Some(_) if search_only => return Ok(replacement.regex()?.search(&file.text)?.is_some().into()),
        Some(_) => replacement.plan(cx, &file)?,
        None if replacement.ignore_if_missing => return Ok(false.into()),
        None => fail!("File not found: {path}"),
    };
    let diff = work.as_ref().and_then(|work| work.changes.get("diff"));
    work.filter(|_| !dry_run).map(|work| work.perform(cx.writer()?)).transpose()?;
    Ok(if replacement.show_changes { diff.unwrap_or("".into()) } else { diff.is_some().into() })
}

/// Creates an empty file, or sets the times of what is there.
#[function("file.touch")]
fn touch(cx: &Scope, name: String, atime: Option<Value>, mtime: Option<Value>) -> Result<bool> {
    let seconds =
        |given: Value| Seconds::from_arg(&given).ok_or_else(|| Error::public("atime and mtime must be integers"));
    let (atime, mtime) = (atime.map(seconds).transpose()?, mtime.map(seconds).transpose()?);
    let (path, mut work) = (expanded(cx, &name)?, Work::default());
    touching::plan(&mut work, &path, cx.host.stat(&path)?.is_some(), atime, mtime);
    work.perform(cx.writer()?).map(|_| true)
}

/// Removes a file, a link or a whole directory, and returns whether there was one.
#[function("file.remove", no_effect = "force")]
fn remove(cx: &Scope, path: String) -> Result<bool> {
    let path = absolute(cx, &path)?;
    if path::normalised(&path).parent().is_none() {
        fail!("Refusing to remove \"/\"");
    }
    let existed = cx.host.lstat(&path)?.is_some();
    cx.writer()?.remove(path)?;
    Ok(existed)
}

/// Removes a directory if it is empty, and gives whether it was.
#[function("file.rmdir")]
fn rmdir(
    cx: &Scope,
    path: String,
    /// First remove the empty directories below it.
    #[param(default)]
    recurse: bool,
    /// Give what was removed and what was not.
    #[param(default)]
    verbose: bool,
    /// Take only those that were last modified more than this many days ago.
    older_than: Option<u32>,
) -> Result<Value> {
    let folder = absolute(cx, &path)?;
    if !cx.host.lstat(&folder)?.is_some_and(|found| found.is_dir()) {
        fail!("A valid directory was not specified: {path}");
    }
    let pruning = crate::file::pruned::Pruning::of(cx, &folder, recurse, older_than)?;
    if !recurse && !verbose && !pruning.occupied.is_empty() {
        cx.warn(format!("Directory not empty: {path}"));
        cx.set_retcode(1);
    }
    pruning.work().perform(cx.writer()?)?;
    let result = pruning.occupied.is_empty() && (recurse || !pruning.empty.is_empty());
    Ok(if verbose {
        dict! { "errors" => pruning.errors(), "deleted" => pruning.empty, "result" => result }.into()
    } else {
        result.into()
    })
}

/// Makes `path` a hard link to `src`.
#[function("file.link")]
fn link(cx: &Scope, src: String, path: String) -> Result<bool> {
    let link = absolute(cx, &path)?;
    if cx.host.lstat(&link)?.is_some() {
        fail!("Could not create '{path}': it exists");
    }
    Ok(cx.writer()?.hard_link(link, absolute(cx, &src)?).map(|()| true)?)
}

/// Makes a directory and those above it.
#[function("file.mkdir")]
fn mkdir(cx: &Scope, dir_path: String, #[param(flatten)] owners: Owners, mode: Option<Permissions>) -> Result<bool> {
    cx.writer()?.make_directories(expanded(cx, &dir_path)?, owners.resolve(cx, mode)?.attributes())?;
    Ok(true)
}

/// Makes the directories above a path. With a final slash, that includes its last part.
#[function("file.makedirs")]
fn makedirs(cx: &Scope, path: String, #[param(flatten)] owners: Owners, mode: Option<Permissions>) -> Result<Value> {
    let given = expanded(cx, &path)?;
    let folder = path::normalised(if path.ends_with('/') { &given } else { path::parent(&given) });
    if path::is_directory(cx, &folder)? {
        return Ok(format!("Directory '{}' already exists", folder.display()).into());
    }
    cx.writer()?.make_directories(folder, owners.resolve(cx, mode)?.attributes())?;
    Ok(Value::None)
}

/// Copies a file, or with `recurse` a directory, and gives the copy the source's owner and mode.
#[function("file.copy")]
fn copy(
    cx: &Scope,
    src: String,
    dst: String,
    /// Any value that Python takes for true: a `check_cmd` that makes a backup puts a path here.
    #[param(default)]
    recurse: Value,
    #[param(default)] remove_existing: bool,
) -> Result<bool> {
    let (from, to, host) = (absolute(cx, &src)?, absolute(cx, &dst)?, cx.writer()?);
    let Some(original) = cx.host.stat(&from)? else { fail!("No such file or directory '{src}'") };
    let attributes = Attributes { uid: Some(original.uid), gid: Some(original.gid), mode: Some(original.mode) };
    if !original.is_dir() {
        return Ok(host.write(to, Content::File(&from), attributes).map(|()| true)?);
    } else if !bool::from_arg(&recurse).unwrap_or(recurse.is_true()) {
        fail!("Cannot copy overwriting a directory without recurse flag set to true!");
    } else if remove_existing && cx.host.lstat(&to)?.is_some() {
        let mut work = Work::default();
        renaming::make_room(cx, &cx.host.real_path(&from)?, &to, &mut work)?;
        work.perform(host)?;
    }
    let entries = cx.host.walk(&from)?;
    host.make_directories(&to, Attributes::default())?;
    for (path, found) in entries {
        let copy = to.join(path.strip_prefix(&from)?);
        match found {
            _ if found.is_dir() => {
                host.make_directories(copy, Attributes { mode: Some(found.mode), ..Attributes::default() })
            }
            _ if found.is_link() => host.symlink(copy, cx.host.read_link(path)?, Attributes::default()),
            _ => host.copy_tree(path, copy, false),
        }?;
    }
    Ok(host.set_attributes(to, Links::Follow, attributes).map(|()| true)?)
}

/// Gives a file, link or directory another path.
#[function("file.rename")]
fn rename(cx: &Scope, src: String, dst: String) -> Result<bool> {
    Ok(cx.writer()?.rename(absolute(cx, &src)?, absolute(cx, &dst)?).map(|()| true)?)
}

/// As `file.rename`, but into `dst` if that is a directory.
#[function("file.move")]
fn r#move(cx: &Scope, src: String, dst: String) -> Result<Dict> {
    let (from, mut to) = (absolute(cx, &src)?, absolute(cx, &dst)?);
    if path::is_directory(cx, &to)? {
        to.extend(from.file_name());
    }
    cx.writer()?.rename(from, to)?;
    Ok(dict! { "result" => true, "comment" => format!("'{src}' moved to '{dst}'") })
}

/// Makes `path` a link to `src`. `force` or `atomic` replaces a file or another link.
#[function("file.symlink", no_effect = "follow_symlinks")]
fn symlink(
    cx: &Scope,
    src: PathBuf,
    path: String,
    #[param(default)] force: bool,
    #[param(default)] atomic: bool,
) -> Result<bool> {
    let link = absolute(cx, &path).map_err(|error| error.context("Link path must be absolute"))?;
    match cx.host.lstat(&link)? {
        Some(found) if found.is_link() && cx.host.read_link(&link)? == src => Ok(true),
        Some(found) if found.is_link() && !force && !atomic => fail!("Found existing symlink: {path}"),
        Some(_) if !force && !atomic => fail!("Existing path is not a symlink: {path}"),
        _ => Ok(cx.writer()?.symlink(link, src, Attributes::default()).map(|()| true)?),
    }
}

fn set_owners(cx: &Scope, path: &str, owners: &Owners, links: Links) -> Result<()> {
    Ok(cx.writer()?.set_attributes(expanded(cx, path)?, links, owners.resolve(cx, None)?.attributes())?)
}

/// Sets the owner and group of what a path leads to.
#[function("file.chown")]
fn chown(cx: &Scope, path: String, #[param(flatten)] owners: Owners) -> Result<()> {
    set_owners(cx, &path, &owners, Links::Follow)
}

/// Sets the owner and group of a link itself.
#[function("file.lchown")]
fn lchown(cx: &Scope, path: String, #[param(flatten)] owners: Owners) -> Result<()> {
    set_owners(cx, &path, &owners, Links::NoFollow)
}

/// Sets the group of what a path leads to.
#[function("file.chgrp")]
fn chgrp(cx: &Scope, path: String, group: Account) -> Result<()> {
    set_owners(cx, &path, &Owners { user: None, group: Some(group) }, Links::Follow)
}

/// Sets the mode of what a path leads to, and returns it.
#[function("file.set_mode")]
fn set_mode(cx: &Scope, path: String, mode: Permissions) -> Result<Permissions> {
    let path = expanded(cx, &path)?;
    cx.writer()?.set_attributes(&path, Links::Follow, Attributes { mode: Some(mode.0), ..Attributes::default() })?;
    Ok(Permissions(status::describe(cx, &path, true)?.mode))
}
