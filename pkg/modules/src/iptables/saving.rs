//! Keeping the running rules in the file that the next boot loads.

use std::path::PathBuf;

use zester_host::files::{Attributes, Content};
use zester_host::process::Command;
use zester_pattern::{Flags, Regex};
use zester_state::prelude::*;

use super::table::Table;

/// The distribution's file.
pub fn usual_file(cx: &Context, table: &Table) -> Result<PathBuf> {
    Ok(match &*cx.grains().get("os_family").unwrap_or_default().to_string() {
        "Debian" => format!("/etc/iptables/rules.{}", &table.family()[2..]).into(),
        "RedHat" => format!("/etc/sysconfig/{}", table.program()).into(),
        "Arch" | "Void" => format!("/etc/iptables/{}.rules", table.program()).into(),
        family => fail!("{family} has no usual file for iptables' rules. Give its path."),
    })
}

pub struct Saving {
    pub path: PathBuf,
    program: String,
    /// Lines that are left out, such as Docker's.
    filters: Vec<Regex>,
}

/// Without the times and counters, which change by themselves.
fn essence(text: &str) -> Vec<&str> {
    let lines = text.lines().filter(|line| !line.starts_with('#') && !line.is_empty());
    lines.map(|line| if line.starts_with(':') { line.split(" [").next().unwrap_or(line) } else { line }).collect()
}

impl Saving {
    /// `asked` is true for the distribution's own file, or a path.
    pub fn new(cx: &Context, table: &Table, asked: &Value) -> Result<Option<Self>> {
        let path = match bool::from_arg(asked) {
            _ if !asked.is_true() => return Ok(None),
            Some(false) => return Ok(None),
            Some(true) => usual_file(cx, table)?,
            None => zester_state::convert("save", asked)?,
        };
        let filters = cx.query("config.option", vec!["iptables.save_filters".into()], &Dict::new())?;
        let filters = filters.to_vec().unwrap_or_default().into_iter();
        let filters = filters
            .map(|it| Regex::new(&it.to_string(), Flags::default()).map_err(Error::new))
            .collect::<Result<_>>()?;
        Ok(Some(Self { path, program: format!("{}-save", table.program()), filters }))
    }

    /// What the file should hold, if it holds other rules.
    pub fn due(&self, cx: &Context) -> Result<Option<String>> {
        let mut text = String::new();
        for line in cx.host.ask(&Command::new(&self.program).only_reading())?.checked()?.stdout.text().lines() {
            let matches =
                self.filters.iter().map(|filter| filter.search(line).map(|found| found.is_some()).map_err(Error::new));
            text.extend((!matches.collect::<Result<Vec<_>>>()?.contains(&true)).then(|| format!("{line}\n")));
        }
        let kept = cx.host.read_if_present(&self.path)?;
        Ok(kept.is_none_or(|kept| essence(&String::from_utf8_lossy(&kept)) != essence(&text)).then_some(text))
    }

    pub fn perform(&self, cx: &Context, host: Writer) -> Result<String> {
        if let Some(text) = self.due(cx)? {
            host.make_parents(&self.path, Attributes::default())?;
            host.write(&self.path, Content::Bytes(text.as_bytes()), Attributes::default())?;
        }
        Ok(format!("Wrote 1 lines to \"{}\"", self.path.display()))
    }
}
