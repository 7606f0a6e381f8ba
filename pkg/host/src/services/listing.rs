//! Questions about many services at once.

use std::collections::BTreeSet;

use super::systemd::{has_type, is_running, systemctl, unit};
use super::{Activity, scripts};
use crate::process::which;
use crate::{Error, Host, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Listed {
    Running,
    Enabled,
    Disabled,
    Static,
}

impl Host {
    /// The units of one of systemctl's tables, each with the word in one of its columns.
    fn unit_table(&self, verb: &str, column: usize) -> Result<Vec<(String, String)>> {
        let table =
            self.ask(&systemctl().args(["--full", "--plain", "--no-legend", verb]).only_reading())?.checked()?;
        let row = |line: &str| {
            let words: Vec<_> = line.split_whitespace().collect();
            let name = words.first().filter(|name| has_type(name))?;
            Some((name.strip_suffix(".service").unwrap_or(name).to_owned(), (*words.get(column)?).to_owned()))
        };
        Ok(table.stdout.text().lines().filter_map(row).collect())
    }

    /// Sorted. An init script counts where no unit takes its place.
    pub fn services_that_are(&self, wanted: Listed) -> Result<Vec<String>> {
        let (verb, column, word) = match wanted {
            Listed::Running => ("list-units", 3, "running"),
            Listed::Enabled => ("list-unit-files", 1, "enabled"),
            Listed::Disabled => ("list-unit-files", 1, "disabled"),
            Listed::Static => ("list-unit-files", 1, "static"),
        };
        let has_table = if wanted == Listed::Running { is_running() } else { which("systemctl").is_some() };
        let units = if has_table { self.unit_table(verb, column)? } else { Vec::new() };
        let mut names: BTreeSet<_> = units.iter().filter(|(_, it)| it == word).map(|(name, _)| name.clone()).collect();
        for script in scripts::installed() {
            let has_unit = units.iter().any(|(name, state)| *name == script && state != "generated");
            let counts = match wanted {
                Listed::Running => !has_table && self.service(&script)?.activity == Activity::Running,
                Listed::Enabled => !has_unit && scripts::has_link('S', &script),
                Listed::Disabled => !has_unit && !scripts::has_link('S', &script),
                Listed::Static => false,
            };
            names.extend(counts.then_some(script));
        }
        Ok(names.into_iter().collect())
    }

    /// What `systemctl show` says of each unit, or only some of it.
    pub fn unit_properties(&self, names: &[String], only: &[&str]) -> Result<Vec<Vec<(String, String)>>> {
        if !is_running() {
            return Err(Error::Refused("only systemd knows a unit's properties, and it is not running".into()));
        }
        let show = systemctl().arg("show").args(only.iter().map(|property| format!("--property={property}")));
        let shown = self.ask(&show.arg("--").args(names.iter().map(|name| unit(name))).only_reading())?.checked()?;
        let pairs = |block: &str| {
            block.lines().filter_map(|line| line.split_once('=')).map(|(key, it)| (key.into(), it.into())).collect()
        };
        Ok(shown.stdout.text().split("\n\n").map(pairs).collect())
    }
}
