//! The functions that run `tar`, `gzip` and `zip`. What they pack is journalled, and what they unpack is not.

use std::path::{Path, PathBuf};

use zester_host::process::{Command, split_words};
use zester_kit::arguments::Several;
use zester_kit::files::path;
use zester_state::Function;
use zester_state::prelude::*;

use zester_kit::files::path::expand_glob;

pub const ALL: &[Function] = &[super::list::LIST, CMD_UNZIP, CMD_ZIP, GUNZIP, GZIP, TAR, UNZIP, ZIP];
const USUAL_TRIM: usize = 100;

/// `written` is all that the tool changes, if that is known. Gives the lines that it printed.
fn run(cx: &Scope, command: Command, runas: Option<String>, written: Option<&[PathBuf]>) -> Result<Vec<String>> {
    let (host, command) = (cx.writer()?, Command { merge_stderr: true, user: runas, ..command });
    let output = match written {
        Some(paths) => host.guarding(paths, || host.run(&command))?,
        None => {
            host.not_revertible(format!("what {} unpacked; archive.extracted can be reverted", command.program))?;
            host.run(&command)?
        }
    };
    if !output.succeeded() {
        fail!("{} failed with status {}: {}", command.program, output.retcode(), output.stdout.text());
    }
    Ok(output.stdout.text().lines().map(str::to_owned).collect())
}

/// Commands start in the home of whoever runs them, as in Salt.
fn folder(cx: &Context, cwd: Option<String>, runas: Option<&String>) -> Result<PathBuf> {
    path::absolute(cx, &cwd.unwrap_or_else(|| format!("~{}", runas.map_or("", String::as_str))))
}

fn expanded(cx: &Context, sources: Option<Several<String>>, cwd: &Path) -> Vec<PathBuf> {
    let matches = |source: String| match source.contains(['*', '?', '[']).then(|| expand_glob(cx, &cwd.join(&source))) {
        Some(found) if source.starts_with('/') => found,
        Some(found) => found.iter().map(|path| path.strip_prefix(cwd).unwrap_or(path).to_owned()).collect(),
        None => vec![source.into()],
    };
    sources.into_iter().flat_map(|sources| sources.0).flat_map(matches).collect()
}

/// Runs `tar`, and gives what it prints.
#[function("archive.tar", unsupported = "template")]
fn tar(
    cx: &Scope,
    /// Such as `czf`. The archive's name comes right after them.
    options: String,
    tarfile: String,
    /// Paths or globs, as a list or separated by commas.
    sources: Option<Several<String>>,
    /// The directory to work in, for `-C`.
    dest: Option<String>,
    cwd: Option<String>,
    runas: Option<String>,
) -> Result<Vec<String>> {
    let (words, cwd): (Vec<_>, _) = (options.split_whitespace().collect(), folder(cx, cwd, runas.as_ref())?);
    let Some(first) = words.first() else { fail!("Tar options can not be empty") };
    let letters: String = words
        .iter()
        .filter(|word| !word.starts_with("--") && (word.starts_with('-') || *word == first))
        .copied()
        .collect();
    let has = |short: &str, long: &[&str]| {
        letters.contains(|letter| short.contains(letter)) || words.iter().any(|word| long.contains(word))
    };
    let written = match () {
        () if has("x", &["--extract", "--get", "--remove-files"]) => None,
        () if has("cruA", &["--create", "--append", "--update", "--concatenate", "--delete"]) => {
            Some(vec![cx.host.real_path(cwd.join(&tarfile))?])
        }
        () => has("td", &["--list", "--diff", "--compare"]).then(Vec::new),
    };
    let command = Command::new("tar").args(&words).arg(tarfile).args(dest.iter().flat_map(|dest| ["-C", dest]));
    run(cx, command.args(expanded(cx, sources, &cwd)).cwd(cwd), runas, written.as_deref())
}

fn compress(
    cx: &Scope,
    program: &str,
    [from, to]: [PathBuf; 2],
    runas: Option<String>,
    options: Option<String>,
) -> Result<Vec<String>> {
    let options = split_words(&options.unwrap_or_default())?;
    // These have it write other files than the two.
    let is_known = !options.iter().any(|word| {
        if word.starts_with("--") {
            ["--rec", "--suf", "--name"].iter().any(|it| word.starts_with(it))
        } else {
            !word.starts_with('-') || word.contains(['r', 'S', 'N'])
        }
    });
    run(
        cx,
        Command::new(program).args(options).arg("--").arg(&from).cwd("/"),
        runas,
        is_known.then_some(&[from, to][..]),
    )
}

/// Compresses a file with `gzip`.
#[function("archive.gzip", unsupported = "template")]
fn gzip(cx: &Scope, sourcefile: String, runas: Option<String>, options: Option<String>) -> Result<Vec<String>> {
    let from = path::absolute(cx, &sourcefile)?;
    compress(cx, "gzip", [from.clone(), from.with_added_extension("gz")], runas, options)
}

/// Expands a file with `gunzip`.
#[function("archive.gunzip", unsupported = "template")]
fn gunzip(cx: &Scope, gzipfile: String, runas: Option<String>, options: Option<String>) -> Result<Vec<String>> {
    let from = path::absolute(cx, &gzipfile)?;
    let is_tar = from.extension().is_some_and(|ending| ending == "tgz" || ending == "taz");
    compress(cx, "gunzip", [from.clone(), from.with_extension(if is_tar { "tar" } else { "" })], runas, options)
}

/// Adds files to a zip archive, and gives what `zip` prints.
#[function("archive.cmd_zip", unsupported = "template")]
fn cmd_zip(
    cx: &Scope,
    zip_file: String,
    sources: Several<String>,
    cwd: Option<String>,
    runas: Option<String>,
) -> Result<Vec<String>> {
    pack(cx, "-r", zip_file, sources, cwd, runas)
}

fn pack(
    cx: &Scope,
    mode: &str,
    zip_file: String,
    sources: Several<String>,
    cwd: Option<String>,
    runas: Option<String>,
) -> Result<Vec<String>> {
    let cwd = folder(cx, cwd, runas.as_ref())?;
    let archive = cwd.join(zip_file);
    let archive =
        cx.host.real_path(if archive.extension().is_some() { archive } else { archive.with_extension("zip") })?;
    let command =
        Command::new("zip").args(mode.split(' ')).arg(&archive).arg("--").args(expanded(cx, Some(sources), &cwd));
    run(cx, command.cwd(cwd), runas, Some(&[archive]))
}

fn members(cx: &Scope, archive: &Path) -> Result<Vec<String>> {
    let listed = cx
        .host
        .ask(&Command::new("unzip").arg("-Z1").arg(archive).env("LC_ALL", "C.UTF-8").only_reading())?
        .checked()?;
    Ok(listed.stdout.text().lines().map(str::to_owned).collect())
}

/// Makes a zip archive of exactly these files, and gives their names.
#[function("archive.zip", unsupported = "template", no_effect = "zip64")]
fn zip(
    cx: &Scope,
    zip_file: String,
    sources: Several<String>,
    cwd: Option<String>,
    runas: Option<String>,
) -> Result<Vec<String>> {
    let archive = path::absolute(cx, &zip_file)?;
    if archive.extension().is_none() {
        fail!("The archive's name needs an ending, such as .zip");
    }
    pack(cx, "-r --filesync", zip_file, sources, cwd, runas)?;
    members(cx, &archive)
}

#[derive(Params)]
struct Unzipping {
    zip_file: String,
    dest: String,
    /// Members to leave out, as a list or separated by commas.
    excludes: Option<Several<String>>,
    /// More options for `unzip`.
    #[param(default)]
    options: String,
    runas: Option<String>,
    /// Give only this many lines, or with `true` a hundred.
    #[param(default)]
    trim_output: Value,
}

impl Unzipping {
    fn excluded(&self) -> &[String] {
        self.excludes.as_ref().map_or(&[], |names| &names.0)
    }

    fn perform(&self, cx: &Scope, mode: &[&str]) -> Result<Vec<String>> {
        let command =
            Command::new("unzip").args(mode).args(split_words(&self.options)?).arg(path::absolute(cx, &self.zip_file)?);
        let command = command
            .arg("-d")
            .arg(path::absolute(cx, &self.dest)?)
            .args(self.excluded().iter().flat_map(|name| ["-x", name]));
        run(cx, command.env("LC_ALL", "C.UTF-8").cwd("/"), self.runas.clone(), None)
    }

    fn trimmed(&self, mut lines: Vec<String>) -> Vec<String> {
        let most = self
            .trim_output
            .as_bool()
            .map_or_else(|| usize::from_arg(&self.trim_output), |is_on| is_on.then_some(USUAL_TRIM));
        if let Some(most) = most.filter(|most| lines.len() > *most) {
            lines.splice(most.., [format!("List trimmed after {most} files.")]);
        }
        lines
    }
}

/// Unpacks a zip archive, and gives what `unzip` prints.
#[function("archive.cmd_unzip", unsupported = "template password")]
fn cmd_unzip(cx: &Scope, #[param(flatten)] how: Unzipping) -> Result<Vec<String>> {
    Ok(how.trimmed(how.perform(cx, &[])?))
}

/// Unpacks a zip archive over what is there, and gives the members' names.
#[function("archive.unzip", unsupported = "template password extract_perms")]
fn unzip(cx: &Scope, #[param(flatten)] how: Unzipping) -> Result<Vec<String>> {
    let mut names = members(cx, &path::absolute(cx, &how.zip_file)?)?;
    names.retain(|name| !how.excluded().contains(name));
    how.perform(cx, &["-o"]).map(|_| how.trimmed(names))
}
