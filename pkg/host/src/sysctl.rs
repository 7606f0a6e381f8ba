//! The running kernel's parameters.

use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::undo::{Kind, Reverted, Reverting, Sort, Touched, Undo, kind};
use crate::{Error, Host, IoContext, Result, Writer};

/// A dot separates folders, and a slash stands for a dot in a name, unless the first separator is a slash.
fn file_of(name: &str) -> Result<PathBuf> {
    let is_path = name.chars().find(|c| matches!(c, '.' | '/')) == Some('/');
    let parts: Vec<_> = name.split(if is_path { '/' } else { '.' }).map(|part| part.replace('/', ".")).collect();
    let path = PathBuf::from("/proc/sys").join(parts.join("/"));
    if parts.iter().any(|part| part.is_empty() || part == "..") || !path.is_file() {
        return Err(Error::Refused(format!("sysctl {name} does not exist")));
    }
    Ok(path)
}

/// The kernel writes several values with tabs between them, and people with spaces.
pub fn normalised(value: &str) -> String {
    value.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn store(name: &str, value: &str) -> Result<()> {
    let path = file_of(name)?;
    fs::write(&path, format!("{value}\n")).on("write", &path)
}

/// What [`Writer::set_sysctl`] records.
pub const UNDO: &[Kind] = &[kind::<SysctlChange>()];

impl Host {
    pub fn sysctl(&self, name: &str) -> Result<String> {
        let path = file_of(name)?;
        Ok(normalised(&fs::read_to_string(&path).on("read", &path)?))
    }
}

#[derive(Serialize, Deserialize)]
struct SysctlChange {
    name: String,
    before: String,
    after: String,
}

impl Writer<'_> {
    pub fn set_sysctl(&self, name: &str, value: &str) -> Result<()> {
        let change = SysctlChange { name: name.to_owned(), before: self.sysctl(name)?, after: normalised(value) };
        self.journalled(change, |change| {
            store(name, value)?;
            change.after = self.sysctl(name)?;
            Ok(())
        })
    }
}

impl Undo for SysctlChange {
    const KIND: &'static str = "sysctl";

    fn subject(&self) -> String {
        format!("sysctl {}", self.name)
    }

    fn touched(&self) -> Vec<Touched> {
        vec![Sort::Setting.whole(&self.name, format!("from {} to {}", self.before, self.after))]
    }

    fn revert(&self, reverting: &Reverting) -> Result<Reverted> {
        let (name, now) = (&self.name, reverting.sysctl(&self.name)?);
        if now == self.before {
            return Ok(Reverted::Already);
        }
        if now != self.after && !reverting.force {
            return Ok(Reverted::Conflict(format!("{name} is now {now}, not {}", self.after)));
        }
        if !reverting.test {
            store(name, &self.before)?;
        }
        Ok(Reverted::restored(format!("Set {name} from {now} back to {}", self.before)))
    }
}
