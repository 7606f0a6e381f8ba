//! The files of packages: those that they have on the host, and those that they would bring.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use super::dpkg::Dpkg;
use super::{Change, Kind, Options, Target, Transaction, apt, dnf, zypper};
use crate::files::{Care, Stat};
use crate::process::{Command, which};
use crate::{Error, Host, IoContext, Result, Writer};

const BESIDE_DPKG: &[&str] = &["dpkg-bak", "dpkg-dist", "dpkg-new", "dpkg-old"];
const BESIDE_RPM: &[&str] = &["rpmnew", "rpmorig", "rpmsave"];

/// A package's paths, each with what installing it again would not bring back.
pub(super) type Files = BTreeMap<PathBuf, Option<Care>>;

fn lines(host: &Host, command: Command) -> Result<Vec<String>> {
    Ok(host.ask(&command.only_reading())?.stdout.text().lines().map(str::to_owned).collect())
}

/// Reads a line of `--verify`, which dpkg prints as rpm does: the tests that failed, and the path.
fn verified(line: &str) -> Option<(&str, PathBuf)> {
    let (tests, path) = line.split_at(line.find(" /")?);
    let path = if tests.starts_with("missing") { path.rsplit_once(" (").map_or(path, |(path, _)| path) } else { path };
    Some((tests, path[1..].into()))
}

impl Kind {
    pub(super) fn configuration(self) -> Care {
        Care::Configuration(if self == Self::Apt { BESIDE_DPKG } else { BESIDE_RPM })
    }

    pub(super) fn paths_of(self, host: &Host, name: &str) -> Result<Vec<PathBuf>> {
        Ok(match self {
            Self::Apt => Dpkg::read()?.paths_of(name),
            Self::Dnf | Self::Zypper => paths(lines(host, Command::new("rpm").args(["-ql", "--", name]))?),
        })
    }

    pub(super) fn files_of(self, host: &Host, name: &str) -> Result<Files> {
        let mut files: Files = self.paths_of(host, name)?.into_iter().map(|path| (path, None)).collect();
        let unpacked = if self == Self::Apt { Dpkg::read()?.unpacked_at(name) } else { None };
        // dpkg does not know the attributes that it gave, but any change since shows in a file's times.
        let may_be_altered = |found: Stat| {
            let is_usual = (found.uid, found.gid) == (0, 0) && matches!(found.mode, 0o644 | 0o755);
            found.is_dir()
                || unpacked.is_some_and(|unpacked| found.changed >= unpacked || !(is_usual || found.is_link()))
        };
        for (path, care) in &mut files {
            *care = host.lstat(path).ok().flatten().is_some_and(may_be_altered).then_some(Care::Attributes);
        }
        let verify = match self {
            Self::Apt => Command::new("dpkg").args(["--verify", "--verify-format=rpm"]),
            Self::Dnf | Self::Zypper => Command::new("rpm").args(["--verify", "--nodeps", "--noscripts", "--nomtime"]),
        };
        for (tests, path) in lines(host, verify.args(["--", name]))?.iter().filter_map(|line| verified(line)) {
            // Images leave out documentation, and a new version's is left out too.
            if !(tests.starts_with("missing") && path.starts_with("/usr/share")) {
                let is_content = tests.starts_with("missing") || tests.contains(['S', '5', 'L']);
                files.insert(path, Some(if is_content { Care::Content } else { Care::Attributes }));
            }
        }
        let configuration = match self {
            Self::Apt => Dpkg::read()?.configuration.get(name).into_iter().flatten().map(|it| it.0.clone()).collect(),
            Self::Dnf | Self::Zypper => paths(lines(host, Command::new("rpm").args(["-qc", "--", name]))?),
        };
        files.extend(configuration.into_iter().map(|path| (path, Some(self.configuration()))));
        Ok(files)
    }

    /// The paths in the packages that are to be installed. Except on dnf that takes their download, which is not repeated.
    pub(super) fn incoming(
        self,
        host: Writer,
        transaction: &Transaction,
        coming: &[&Change],
        options: &Options,
    ) -> Result<Vec<PathBuf>> {
        let (manager, mut listed, mut from_files) = (self.manager(), Vec::new(), Vec::new());
        for target in transaction.targets() {
            let Target::File(file) = target else { continue };
            from_files.push(manager.inspect(&host, file)?.0);
            listed.extend(match self {
                Self::Apt => paths_in_deb(file)?,
                Self::Dnf | Self::Zypper => paths_in_rpm(&host, file)?,
            });
        }
        let others = coming.iter().filter(|change| !from_files.contains(&change.name));
        let others: Vec<_> =
            others.filter_map(|it| Some((it.name.as_str(), it.new.versions.last()?.as_str()))).collect();
        match self {
            _ if others.is_empty() => {}
            Self::Dnf => listed.extend(paths(dnf::file_lists(&host, &others, options)?)),
            Self::Zypper => {
                for file in zypper::download(&host, transaction, &others, options)? {
                    listed.extend(paths_in_rpm(&host, &file)?);
                }
            }
            Self::Apt => {
                for file in apt::download(host, transaction, &others, options)? {
                    listed.extend(paths_in_deb(&file)?);
                }
            }
        }
        Ok(listed)
    }
}

fn paths(lines: Vec<String>) -> Vec<PathBuf> {
    lines.into_iter().filter(|line| line.starts_with('/')).map(PathBuf::from).collect()
}

fn paths_in_rpm(host: &Host, file: &Path) -> Result<Vec<PathBuf>> {
    lines(host, Command::new("rpm").args(["-qlp", "--nosignature", "--"]).arg(file)).map(paths)
}

fn paths_in_deb(file: &Path) -> Result<Vec<PathBuf>> {
    let mut unpack = std::process::Command::new(which("dpkg-deb").unwrap_or_else(|| "dpkg-deb".into()));
    unpack.args(["--fsys-tarfile", "--"]).arg(file).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = unpack.spawn().on("run", "dpkg-deb")?;
    let listed = child.stdout.take().map(|output| -> std::io::Result<Vec<PathBuf>> {
        let path = |name: Vec<u8>| Path::new("/").join(std::ffi::OsString::from_vec(name)).components().collect();
        let mut archive = tar::Archive::new(output);
        let listed = archive.entries()?.map(|entry| Ok(path(entry?.path_bytes().into_owned()))).collect();
        std::io::copy(&mut archive.into_inner(), &mut std::io::sink()).and(listed)
    });
    match (child.wait().on("run", "dpkg-deb")?.success(), listed) {
        (true, Some(listed)) => listed.on("list", file),
        _ => Err(Error::Refused(format!("{} cannot be listed", file.display()))),
    }
}
