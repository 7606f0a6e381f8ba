//! Undoing an installation.

use serde::{Deserialize, Serialize};
use zester_host::process::{Command, Output};
use zester_host::undo::{Reverted, Reverting, Sort, Touched, Undo};
use zester_host::{Host, Result, Writer};

use super::tool::{Packages, Tool};
use super::{gem, npm};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Manager {
    /// Its global packages, of which each has one version.
    Npm,
    /// Versions stand side by side.
    Gem,
}

impl Manager {
    fn installed(self, host: &Host, tool: &Tool) -> Result<Packages> {
        match self {
            Self::Npm => npm::versions(host, tool, true),
            Self::Gem => gem::versions(host, tool),
        }
    }

    /// Runs a command that installs what is `asked` for, and records what is new afterwards.
    pub fn install(self, host: Writer, tool: &Tool, asked: Vec<String>, command: &Command) -> Result<Output> {
        let before = self.installed(&host, tool)?;
        host.journalled(Added { manager: self, tool: tool.clone(), asked, before, new: None }, |record| {
            let output = host.run(command)?;
            record.new = Some(record.new_among(self.installed(&host, tool)?));
            output.checked()
        })
    }
}

#[derive(Serialize, Deserialize)]
pub struct Added {
    manager: Manager,
    tool: Tool,
    asked: Vec<String>,
    before: Packages,
    /// With their dependencies. `None` if the run was killed.
    new: Option<Packages>,
}

impl Added {
    fn new_among(&self, mut packages: Packages) -> Packages {
        packages.retain(|package| match self.manager {
            Manager::Npm => self.before.iter().all(|(name, _)| *name != package.0),
            Manager::Gem => !self.before.contains(package),
        });
        packages
    }

    fn title(&self, names: &str) -> String {
        format!("{} {names}", if matches!(self.manager, Manager::Npm) { "npm package" } else { "gem" })
    }
}

impl Undo for Added {
    const KIND: &'static str = "language_packages";

    fn subject(&self) -> String {
        self.title(&self.asked.join(", "))
    }

    fn touched(&self) -> Vec<Touched> {
        let Some(new) = &self.new else { return vec![Sort::Package.whole(self.subject(), "possibly installed")] };
        new.iter()
            .map(|(name, version)| Sort::Package.whole(self.title(name), format!("installed {version}")))
            .collect()
    }

    fn revert(&self, reverting: &Reverting) -> Result<Reverted> {
        let mut doomed = self.new_among(self.manager.installed(reverting, &self.tool)?);
        match (&self.new, self.manager) {
            (None, _) => doomed.retain(|(name, _)| self.asked.contains(name)),
            (Some(new), Manager::Gem) => doomed.retain(|package| new.contains(package)),
            (Some(new), Manager::Npm) => {
                doomed.retain(|(name, _)| new.iter().any(|(ours, _)| ours == name));
                if let Some((name, version)) = doomed.difference(new).next().filter(|_| !reverting.force) {
                    return Ok(Reverted::Conflict(format!("{} has become {version} since", self.title(name))));
                }
            }
        }
        if doomed.is_empty() {
            return Ok(Reverted::Already);
        }
        let command = match self.manager {
            Manager::Npm => {
                self.tool.command(["uninstall", "--global", "--"]).args(doomed.iter().map(|(name, _)| name))
            }
            Manager::Gem => gem::removal(&self.tool, &doomed, reverting.force),
        };
        let names: Vec<_> = doomed.iter().map(|(name, version)| format!("{name} {version}")).collect();
        if !reverting.test {
            // What has come to be depended on is refused.
            let output = reverting.writer()?.run(&command)?;
            if !output.succeeded() {
                return Ok(Reverted::Conflict(format!("{}: {}", self.subject(), output.stderr.text())));
            }
        }
        Ok(Reverted::restored(format!("Uninstalled {}", self.title(&names.join(", ")))))
    }
}
