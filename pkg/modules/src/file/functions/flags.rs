//! The flags of `chattr`.

use std::path::{Path, PathBuf};

use zester_host::files::Links;
use zester_state::prelude::*;

use crate::file::marks::Letters;

choices!(
    enum Operator {
        Add = "add",
        Remove = "remove",
    }
);

/// With the files and directories that are in it, down to the bottom if `is_deep`.
fn entries(cx: &Context, top: &Path, is_deep: bool) -> Result<Vec<PathBuf>> {
    let below = match cx.host.stat(top)? {
        None => fail!("File or directory does not exist: {}", top.display()),
        Some(found) if !found.is_dir() => Vec::new(),
        Some(_) if is_deep => cx.host.walk(top)?.into_iter().map(|(path, _)| path).collect(),
        Some(_) => cx.host.list(top)?.into_iter().map(|name| top.join(name)).collect(),
    };
    let has_flags = |path: &PathBuf| cx.host.lstat(path).ok().flatten().is_some_and(|it| it.is_file() || it.is_dir());
    Ok(below.into_iter().filter(has_flags).collect())
}

/// The attributes of a file, or of each entry of a directory, as lists of letters.
#[function("file.lsattr")]
fn lsattr(cx: &Context, path: PathBuf) -> Result<Dict> {
    let mut paths = entries(cx, &path, false)?;
    paths.retain(|path| !path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".")));
    paths.extend((!path.is_dir()).then_some(path));
    let letters = |path: &Path| Ok::<_, Error>(cx.host.flags(path, Links::Follow)?.letters());
    paths.iter().map(|path| Ok((path, letters(path)?.chars().map(String::from).collect::<Value>()))).collect()
}

/// Adds attributes to files, or removes them.
#[function("file.chattr", unsupported = "version")]
fn chattr(
    cx: &Scope,
    #[param(variadic)] files: Vec<PathBuf>,
    operator: Operator,
    attributes: Letters,
    /// `R` goes through directories. `V` and `f` are accepted.
    #[param(default)]
    flags: String,
) -> Result<bool> {
    if files.is_empty() || flags.contains(|letter| !"RVf".contains(letter)) {
        fail!("file.chattr needs a file, and takes only R, V and f as 'flags'");
    }
    for top in &files {
        let below = if flags.contains('R') || !top.exists() { entries(cx, top, true)? } else { Vec::new() };
        for (path, links) in below.iter().map(|path| (path, Links::NoFollow)).chain([(top, Links::Follow)]) {
            let found = cx.host.flags(path, links)?;
            let wanted = if operator == Operator::Add { found.with(attributes.0) } else { found.without(attributes.0) };
            cx.writer()?.set_flags(path, links, wanted)?;
        }
    }
    Ok(true)
}
