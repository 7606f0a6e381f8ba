use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use zester_host::Host;
use zester_host::files::Kind;
use zester_host::process::Command;
use zester_host::undo::Setting;
use zester_state::prelude::*;

const QUERIES: &str =
    "getro getsz getss getpbsz getiomin getioopt getalignoff getmaxsect getsize getsize64 getra getfra";

fn ask(host: &Host, device: &Path, queries: &[&str]) -> zester_host::Result<String> {
    let command = Command::new("blockdev").args(queries.iter().map(|query| format!("--{query}"))).arg(device);
    Ok(host.ask(&command.only_reading())?.checked()?.stdout.text())
}

/// One setting of a device.
#[derive(Clone, Serialize, Deserialize)]
pub struct Knob {
    device: PathBuf,
    /// As in `--getra`: `ra`, `fra` or `ro`.
    name: String,
}

impl Setting for Knob {
    const KIND: &'static str = "block_device";

    type Value = String;

    fn subject(&self) -> String {
        let what = if self.name == "ro" { "read-only flag" } else { "read-ahead" };
        format!("the {what} of {}", self.device.display())
    }

    fn shown(value: &String) -> String {
        value.clone()
    }

    fn read(&self, host: &Host) -> zester_host::Result<String> {
        ask(host, &self.device, &[&format!("get{}", self.name)])
    }

    fn write(&self, host: Writer, _: &String, wanted: &String) -> zester_host::Result<()> {
        let command = match (&*self.name, &**wanted) {
            ("ro", "0") => Command::new("blockdev").arg("--setrw"),
            ("ro", _) => Command::new("blockdev").arg("--setro"),
            (name, _) => Command::new("blockdev").args([&format!("--set{name}"), wanted]),
        };
        host.run(&command.arg(&self.device))?.checked().map(drop)
    }
}

#[derive(Params)]
pub struct Tuning {
    /// The read-ahead, in sectors of 512 bytes.
    #[param(name = "read-ahead")]
    read_ahead: Option<u32>,
    /// The same setting, by its older name.
    #[param(name = "filesystem-read-ahead")]
    filesystem_read_ahead: Option<u32>,
    /// Refuse writes.
    #[param(name = "read-only")]
    read_only: Option<bool>,
    /// Accept writes.
    #[param(name = "read-write")]
    read_write: Option<bool>,
}

/// An argument's name, and the value that it asks of a setting.
type Wanted = (&'static str, Knob, String);

impl Tuning {
    fn wanted(&self, cx: &Context, device: &Path) -> Result<Vec<Wanted>> {
        if !device.is_absolute() || cx.host.stat(device)?.is_none_or(|found| found.kind != Kind::BlockDevice) {
            fail!("Changes to {} cannot be applied. Not a block device.", device.display());
        } else if self.read_only.is_some() && self.read_only == self.read_write {
            fail!("'read-only' and 'read-write' contradict each other");
        }
        // The kernel keeps whole pages.
        let page = u32::try_from(rustix::param::page_size() / 512)?;
        let given = [
            ("read-ahead", "ra", self.read_ahead.map(|sectors| sectors / page * page)),
            ("filesystem-read-ahead", "fra", self.filesystem_read_ahead.map(|sectors| sectors / page * page)),
            ("read-only", "ro", self.read_only.map(u32::from)),
            ("read-write", "ro", self.read_write.map(|writes| u32::from(!writes))),
        ];
        let knob = |name: &str| Knob { device: device.to_owned(), name: name.to_owned() };
        Ok(given.into_iter().filter_map(|(key, name, value)| Some((key, knob(name), value?.to_string()))).collect())
    }
}

fn set(host: Writer, (key, knob, value): &Wanted) -> Result<()> {
    match host.set(knob, value.clone())? {
        left if left == *value => Ok(()),
        left => fail!("Failed to modify block device {}: {key} is {left}", knob.device.display()),
    }
}

/// Keeps a block device's settings, until the next boot.
#[derive(Params)]
pub struct Tuned {
    /// The device.
    name: PathBuf,
    #[param(flatten)]
    tuning: Tuning,
}

impl State for Tuned {
    type Change = Vec<(Wanted, String)>;

    fn check(&self, cx: &Context) -> Result<Check<Self::Change>> {
        let (name, mut due) = (self.name.display(), Vec::new());
        if !self.name.exists() && cx.forecast().may_create(&self.name) {
            let preview = format!("{name} does not exist yet. An earlier state may create it.");
            return Ok(Check::differs(due, preview, dict! { "awaiting" => &self.name }));
        }
        for wanted @ (key, ..) in self.tuning.wanted(cx, &self.name)? {
            let shown = |value: &str| match key {
                "read-only" | "read-write" => Value::from((value == "1") == (key == "read-only")).to_string(),
                _ => value.to_owned(),
            };
            let (old, new) = (shown(&wanted.1.read(&cx.host)?), shown(&wanted.2));
            due.extend(cx.differs(key, &old, &new).then(|| (wanted, format!("Changed from {old} to {new}"))));
        }
        if due.is_empty() {
            return Ok(Check::holds(format!("Block device {name} already in correct state")));
        }
        let changes = due.iter().map(|((key, ..), change)| (*key, change)).collect();
        Ok(Check::differs(due, format!("Changes to {name} will be applied "), changes))
    }

    fn apply(&self, due: Self::Change, _: &Context, host: Writer) -> Result<Report> {
        let changes = Dict::new();
        for (wanted, change) in due {
            set(host, &wanted).map_err(|error| error.with_changes(changes.clone()))?;
            changes.insert(wanted.0, change);
        }
        Ok(Report::new(format!("Block device {} successfully modified ", self.name.display()), changes))
    }
}

/// What `blockdev` reports of a device: all, or the answers to `args`, such as `getra`.
#[function("disk.dump")]
fn dump(cx: &Context, device: PathBuf, #[param(default)] args: Vec<String>) -> Result<Dict> {
    if let Some(unknown) = args.iter().find(|query| !QUERIES.split(' ').any(|known| known == *query)) {
        fail!("'{unknown}' is not one of {QUERIES}");
    }
    let queries: Vec<_> =
        QUERIES.split(' ').filter(|query| args.is_empty() || args.iter().any(|it| it == query)).collect();
    Ok(queries.iter().copied().zip(ask(&cx.host, &std::path::absolute(device)?, &queries)?.lines()).collect())
}

/// Changes a block device's settings, and gives them as they then are.
#[function("disk.tune")]
fn tune(cx: &Scope, device: PathBuf, #[param(flatten)] tuning: Tuning) -> Result<Dict> {
    let wanted = tuning.wanted(cx, &device)?;
    wanted.iter().try_for_each(|wanted| set(cx.writer()?, wanted))?;
    dump(cx, device, wanted.iter().map(|(_, knob, _)| format!("get{}", knob.name)).collect())
}
