use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use zester_host::Host;
use zester_host::files::Attributes;
use zester_host::mounts::unescaped;
use zester_host::process::Command;
use zester_host::undo::Setting;
use zester_kit::edit::Edit;
use zester_state::prelude::*;

use super::{devices, fstab};

/// The areas in use, each with its `type`, `size`, `used` and `priority`.
pub fn active(host: &Host) -> zester_host::Result<Dict> {
    let table = host.read_if_present("/proc/swaps")?.unwrap_or_default();
    let describe = |line: &str| {
        let mut fields = line.split_ascii_whitespace();
        Some((
            unescaped(fields.next()?),
            ["type", "size", "used", "priority"].into_iter().zip(fields).collect::<Dict>(),
        ))
    };
    Ok(String::from_utf8_lossy(&table).lines().skip(1).filter_map(describe).collect())
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Area {
    path: PathBuf,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Use {
    Off,
    /// Without a priority the kernel counts down from -2, in the order in which areas come.
    On(Option<u16>),
}

impl Area {
    pub fn named(name: &str) -> Self {
        Self { path: devices::real_path(name) }
    }

    pub fn statistics(&self, host: &Host) -> zester_host::Result<Option<Dict>> {
        Ok(active(host)?.get(&self.path.to_string_lossy()).as_ref().and_then(Dict::from_arg))
    }

    /// Gives its statistics.
    pub fn activate(&self, host: Writer, priority: Option<u16>) -> Result<Dict> {
        host.set(self, Use::On(priority))?;
        self.statistics(&host)?.ok_or_else(|| Error::new("swapon succeeded, but the kernel does not list it"))
    }
}

impl Setting for Area {
    const KIND: &'static str = "swap";

    type Value = Use;

    fn subject(&self) -> String {
        format!("swap {}", self.path.display())
    }

    fn shown(value: &Use) -> String {
        match value {
            Use::Off => "off".into(),
            Use::On(None) => "on".into(),
            Use::On(Some(priority)) => format!("on with priority {priority}"),
        }
    }

    fn read(&self, host: &Host) -> zester_host::Result<Use> {
        let priority = |found: Dict| Use::On(found.get("priority").as_ref().and_then(u16::from_arg));
        Ok(self.statistics(host)?.map_or(Use::Off, priority))
    }

    fn write(&self, host: Writer, now: &Use, wanted: &Use) -> zester_host::Result<()> {
        let run = |command: Command| host.run(&command.arg("--").arg(&self.path))?.checked().map(drop);
        if *now != Use::Off {
            run(Command::new("swapoff"))?;
        }
        let Use::On(priority) = wanted else { return Ok(()) };
        run(Command::new("swapon").args(priority.map(|priority| format!("--priority={priority}"))))
    }
}

/// Switches a swap area on, and lists it in fstab.
#[derive(Params)]
pub struct Swap {
    /// The device or file, or a `UUID=` or `LABEL=`.
    name: String,
    /// List it in fstab. A line that it has there keeps its options.
    #[param(default = true)]
    persist: bool,
    /// The fstab file.
    #[param(default = "/etc/fstab")]
    config: PathBuf,
}

pub struct Change {
    activates: bool,
    edit: Option<Edit>,
}

impl Swap {
    fn fstab_edit(&self, cx: &Context, area: &Path) -> Result<Option<Edit>> {
        let is_ours = |[device, ..]: &fstab::Entry| *device == self.name || devices::real_path(device) == area;
        match fstab::entries(cx, &self.config)?.into_iter().find(is_ours) {
            Some([_, _, fstype, ..]) if fstype == "swap" => Ok(None),
            Some([_, point, fstype, ..]) => fail!("fstab has {} as the {fstype} file system at {point}", self.name),
            None => {
                let entry = [&*self.name, "none", "swap", "defaults", "0", "0"].map(str::to_owned);
                Ok(fstab::edit(cx, &self.config, is_ours, Some(&entry))?.0)
            }
        }
    }
}

impl State for Swap {
    type Change = Change;

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        let (name, area) = (&self.name, Area::named(&self.name));
        let activates = cx.differs("active", area.read(&cx.host)? != Use::Off, true);
        let edit = if self.persist { self.fstab_edit(cx, &area.path)? } else { None };
        let preview = match (activates, edit.is_some()) {
            (false, false) => return Ok(Check::holds(format!("Swap {name} already active"))),
            (true, false) => "activated",
            (false, true) => "added to the fstab",
            (true, true) => "added to the fstab and to be activated",
        };
        let listing = edit.as_ref().map(|_| ("persist", Value::from("new")));
        let changes = activates.then(|| ("active", true.into())).into_iter().chain(listing).collect();
        let effect = edit.as_ref().map(Edit::effect);
        Ok(Check::differs(Change { activates, edit }, format!("Swap {name} is set to be {preview}"), changes)
            .foreseeing(effect))
    }

    /// The kernel goes first, so that an area which it refuses is not kept for the next boot.
    fn apply(&self, change: Change, _: &Context, host: Writer) -> Result<Report> {
        let name = &self.name;
        let mut report = Report::unchanged(format!("Swap {name} already active"));
        if change.activates {
            let failed = |error: Error| error.context(format_args!("Swap {name} failed to activate"));
            report =
                Report::new(format!("Swap {name} activated"), Area::named(name).activate(host, None).map_err(failed)?);
        }
        if let Some(edit) = change.edit {
            edit.write(host, Attributes::default()).map_err(|error| error.with_changes(report.changes.clone()))?;
            report.changes.insert("persist", "new");
            report.comment += ". Added new entry to the fstab.";
        }
        Ok(report)
    }
}
