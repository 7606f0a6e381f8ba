//! Python packages, through pip.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use zester_host::process::{Command, Output};
use zester_host::undo::{Reverted, Reverting, Sort, Touched, Undo};
use zester_host::{Error, Host, Result, Writer};

/// Versions by normalised name.
pub type Versions = BTreeMap<String, String>;

/// One pip, as one account runs it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Pip {
    /// The program and its first arguments, such as `python3 -m pip`.
    pub program: Vec<String>,
    pub user: Option<String>,
    pub cwd: Option<PathBuf>,
    pub env: Vec<(String, String)>,
    /// Where packages come from: `--index-url` and its kin.
    pub sources: Vec<String>,
}

/// PEP 503: case and the choice among `-`, `_` and `.` do not count.
pub fn normalised(name: &str) -> String {
    name.to_lowercase().split(['-', '_', '.']).filter(|part| !part.is_empty()).collect::<Vec<_>>().join("-")
}

impl Pip {
    pub fn command(&self, verb: &str) -> Command {
        let mut words = self.program.iter();
        let mut command = Command::new(words.next().map_or("pip", String::as_str)).args(words).arg(verb);
        command = command.env("PIP_NO_INPUT", "1").env("PIP_DISABLE_PIP_VERSION_CHECK", "1").env("LC_ALL", "C.UTF-8");
        // Merely running pip must not leave compiled files about.
        command = command.env("PYTHONDONTWRITEBYTECODE", "1");
        command = self.env.iter().fold(command, |command, (name, value)| command.env(name, value));
        let sources = if verb == "install" { self.sources.as_slice() } else { &[] };
        command.args(sources).user(self.user.as_deref()).cwd(self.cwd.clone().unwrap_or_else(|| "/".into()))
    }

    pub fn installed(&self, host: &Host) -> Result<Versions> {
        let listing = host.ask(&self.command("list").arg("--format=freeze").only_reading())?.checked()?.stdout.text();
        let pairs = listing.lines().filter_map(|line| line.split_once("=="));
        Ok(pairs.map(|(name, version)| (normalised(name), version.trim_start_matches('=').to_owned())).collect())
    }

    /// What `pip install ARGS` would install, as pip itself resolves it. `None` if this pip is too old to say.
    pub fn would_install(&self, host: &Host, args: &[String]) -> Result<Option<Versions>> {
        let output = host
            .ask(&self.command("install").args(["--dry-run", "--quiet", "--report", "-"]).args(args).only_reading())?;
        if output.stderr.text().contains("no such option: --dry-run") {
            return Ok(None);
        }
        let text = output.checked().map_err(|error| Error::Refused(error.to_string()))?.stdout.text();
        let report: serde_json::Value = serde_json::from_str(&text)
            .map_err(|error| Error::Refused(format!("pip's report cannot be read: {error}")))?;
        let field = |entry: &serde_json::Value, name: &str| entry["metadata"][name].as_str().map(str::to_owned);
        let entries = report["install"].as_array().into_iter().flatten();
        Ok(Some(
            entries.filter_map(|entry| Some((normalised(&field(entry, "name")?), field(entry, "version")?))).collect(),
        ))
    }
}

#[derive(Serialize, Deserialize)]
pub struct PipChange {
    pip: Pip,
    before: Versions,
    /// `None` until pip has ended.
    after: Option<Versions>,
}

impl Pip {
    /// Runs `pip install` or `pip uninstall`, and gives its output with the versions before and after.
    pub fn change(&self, host: Writer, verb: &str, args: &[String]) -> Result<(Output, Versions, Versions)> {
        let is_elsewhere =
            |arg: &&String| ["-t", "--target", "--prefix", "--root"].contains(&arg.split('=').next().unwrap_or(arg));
        if let Some(option) = args.iter().find(is_elsewhere) {
            host.not_revertible(format!("what pip installed with {option}"))?;
        }
        host.journalled(PipChange { pip: self.clone(), before: self.installed(&host)?, after: None }, |change| {
            let output = host.run(&self.command(verb).args(args))?;
            let after = change.after.insert(self.installed(&host)?).clone();
            Ok((output, change.before.clone(), after))
        })
    }
}

impl Pip {
    /// The run got past the guard of an externally managed Python, so its revert may too.
    fn undoing(&self, verb: &str) -> Command {
        self.command(verb).env("PIP_BREAK_SYSTEM_PACKAGES", "1")
    }

    /// The files of these packages, and their own directories.
    fn paths_of(&self, host: &Host, names: &[&str]) -> Result<Vec<PathBuf>> {
        let shown = host.ask(&self.command("show").arg("--files").args(names).only_reading())?.stdout.text();
        let (mut location, mut paths) = (Path::new(""), Vec::new());
        for line in shown.lines() {
            location = line.strip_prefix("Location: ").map_or(location, Path::new);
            let file = line.strip_prefix("  ").filter(|file| file.ends_with(".py") && !file.starts_with(['.', '/']));
            let parts = file.into_iter().flat_map(|file| Path::new(file).ancestors());
            paths.extend(parts.filter(|part| *part != "" && location.is_absolute()).map(|part| location.join(part)));
        }
        Ok(paths)
    }
}

impl Undo for PipChange {
    const KIND: &'static str = "pip";

    fn subject(&self) -> String {
        format!("the packages of {}", self.pip.program.join(" "))
    }

    fn touched(&self) -> Vec<Touched> {
        let Some(after) = &self.after else { return vec![Sort::Setting.whole(self.subject(), "possibly changed")] };
        let names: std::collections::BTreeSet<_> = self.before.keys().chain(after.keys()).collect();
        let touched = |name: &String| {
            let [old, new] =
                [&self.before, after].map(|all| all.get(name).map_or("absent".into(), |it| format!("at {it}")));
            (old != new).then(|| Sort::Package.aspect(name, self.subject(), format!("was {old}, left {new} by pip")))
        };
        names.into_iter().filter_map(touched).collect()
    }

    fn revert(&self, reverting: &Reverting) -> Result<Reverted> {
        let now = self.pip.installed(reverting)?;
        let after = self.after.as_ref().unwrap_or(&now);
        let names: std::collections::BTreeSet<_> = self.before.keys().chain(after.keys()).collect();
        let is_pending =
            |name: &&String| self.before.get(*name) != after.get(*name) && self.before.get(*name) != now.get(*name);
        let pending: Vec<_> = names.into_iter().filter(is_pending).collect();
        if let Some(name) = pending.iter().find(|name| now.get(**name) != after.get(**name) && !reverting.force) {
            return Ok(Reverted::Conflict(format!("the Python package {name} has changed since")));
        }
        let added: Vec<_> =
            pending.iter().filter(|name| !self.before.contains_key(**name)).map(|name| name.as_str()).collect();
        let earlier: Vec<_> =
            pending.iter().filter_map(|name| Some(format!("{name}=={}", self.before.get(*name)?))).collect();
        if !reverting.test && !added.is_empty() {
            let paths = self.pip.paths_of(reverting, &added)?;
            reverting.writer()?.run(&self.pip.undoing("uninstall").arg("--yes").args(&added))?.checked()?;
            reverting.writer()?.sweep_bytecode(&paths)?;
        }
        let (mut done, mut stays) = (Vec::new(), Vec::new());
        done.extend((!added.is_empty()).then(|| format!("Removed {}", added.join(", "))));
        if !earlier.is_empty() {
            let install = self.pip.undoing("install").arg("--no-deps").args(&earlier);
            match reverting.test || reverting.writer()?.run(&install)?.succeeded() {
                true => done.push(format!("Reinstalled {}", earlier.join(", "))),
                false => stays.push(format!("{} cannot be installed again", earlier.join(", "))),
            }
        }
        Ok(Reverted::in_part(done, stays))
    }
}
