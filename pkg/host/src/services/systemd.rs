use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use super::{Action, Activity, Enablement, Init, Service};
use crate::process::{Command, Output, own_uid};
use crate::{Error, Host, Result};

const UNIT_TYPES: [&str; 10] =
    ["service", "socket", "device", "mount", "automount", "swap", "target", "path", "timer", "slice"];
const UNIT_FOLDERS: [&str; 4] =
    ["/etc/systemd/system", "/run/systemd/system", "/usr/lib/systemd/system", "/lib/systemd/system"];

pub(super) struct Systemd;

pub(super) fn is_running() -> bool {
    Path::new("/run/systemd/system").is_dir()
}

pub(super) fn systemctl() -> Command {
    Command::new("systemctl").args(["--no-ask-password", "--no-pager"])
}

/// Moves a command out of the service that we run in, so that stopping or upgrading the minion does not kill it.
pub(crate) fn outside_our_unit(command: Command) -> Command {
    if std::env::var_os("INVOCATION_ID").is_none() || !is_running() || own_uid() != 0 {
        return command;
    }
    let scope = ["--scope", "--quiet", "--collect", "--", &command.program].map(Into::into);
    Command { args: scope.into_iter().chain(command.args).collect(), program: "systemd-run".into(), ..command }
}

pub(super) fn has_type(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, ending)| UNIT_TYPES.contains(&ending))
}

/// The file that defines a unit, or its template.
pub(super) fn unit_file(unit: &str) -> Option<PathBuf> {
    let template =
        unit.split_once('@').zip(unit.rsplit_once('.')).map(|((prefix, _), (_, kind))| format!("{prefix}@.{kind}"));
    let names = [unit.to_owned()].into_iter().chain(template);
    names.flat_map(|name| UNIT_FOLDERS.map(|folder| Path::new(folder).join(&name))).find(|path| path.exists())
}

/// The text of a unit's file, and then of its drop-ins.
pub(super) fn unit_text(unit: &str) -> String {
    let drop_ins =
        UNIT_FOLDERS.iter().flat_map(|folder| entries(format!("{folder}/{unit}.d"))).map(|entry| entry.path());
    let mut drop_ins: Vec<_> = drop_ins.filter(|path| path.extension().is_some_and(|it| it == "conf")).collect();
    drop_ins.sort_by(|left, right| left.file_name().cmp(&right.file_name()));
    let files = unit_file(unit).into_iter().chain(drop_ins).filter(|path| path.is_file());
    files.flat_map(fs::read_to_string).collect::<Vec<_>>().join("\n").replace("\\\n", " ")
}

pub(super) fn unit(name: &str) -> String {
    if has_type(name) { name.to_owned() } else { format!("{name}.service") }
}

pub(super) fn is_masked(name: &str, runtime: bool) -> bool {
    let link = Path::new(UNIT_FOLDERS[usize::from(runtime)]).join(unit(name));
    fs::read_link(link).is_ok_and(|target| target == Path::new("/dev/null"))
}

fn entries(folder: impl AsRef<Path>) -> impl Iterator<Item = fs::DirEntry> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

/// systemd does not always notice a file that it has never read.
fn has_unread_files(unit: &str, property: impl Fn(&str) -> String) -> bool {
    if property("LoadState") == "not-found" {
        return UNIT_FOLDERS.iter().any(|folder| Path::new(folder).join(unit).exists());
    }
    let read = property("DropInPaths");
    let drop_ins = entries(format!("{}/{unit}.d", UNIT_FOLDERS[0])).map(|entry| entry.path());
    let mut drop_ins = drop_ins.filter(|path| path.is_file() && path.extension().is_some_and(|it| it == "conf"));
    property("LoadState") == "loaded" && drop_ins.any(|path| !read.contains(&*path.to_string_lossy()))
}

/// The units that `Also=` enables and disables along with this one.
fn companions(unit: &str) -> Vec<String> {
    let (stem, kind) = unit.rsplit_once('.').unwrap_or((unit, ""));
    let (prefix, instance) = stem.split_once('@').unwrap_or((stem, ""));
    let names = [unit.to_owned(), format!("{prefix}@.{kind}")];
    let places = || names.iter().flat_map(|name| UNIT_FOLDERS.map(|folder| format!("{folder}/{name}")));
    let drop_ins = places().flat_map(|place| entries(place + ".d")).map(|entry| entry.path());
    let drop_ins = drop_ins.filter(|path| path.extension().is_some_and(|it| it == "conf"));
    let files = places().map(PathBuf::from).find(|path| path.is_file()).into_iter().chain(drop_ins);
    let text = files.filter(|path| path.is_file()).flat_map(fs::read_to_string).collect::<Vec<_>>().join("\n");
    let text = text.replace("\\\n", " ").replace("%i", instance).replace("%p", prefix).replace("%N", stem);
    let settings = text.lines().filter_map(|line| line.split_once('=')).filter(|(name, _)| name.trim() == "Also");
    settings.flat_map(|(_, units)| units.split_whitespace()).map(str::to_owned).collect()
}

/// An indirect unit is enabled through others, such as its socket, or else under another name.
fn indirect_enablement(host: &Host, unit: &str) -> Result<Enablement> {
    let companions = companions(unit);
    for companion in &companions {
        if is_enabled(host, companion)?.stdout.text().starts_with("enabled") {
            return Ok(Enablement::Enabled);
        }
    }
    Ok(if companions.is_empty() { Enablement::Enabled } else { Enablement::Disabled })
}

fn is_enabled(host: &Host, unit: &str) -> Result<Output> {
    host.ask(&systemctl().args(["is-enabled", "--", unit]).only_reading())
}

impl Init for Systemd {
    fn service(&self, host: &Host, name: &str) -> Result<Service> {
        let wanted = "--property=Id,LoadState,ActiveState,NeedDaemonReload,DropInPaths";
        let shown = host.ask(&systemctl().args(["show", wanted, "--", &unit(name)]).only_reading())?.checked();
        let shown = shown.map_err(|error| Error::Refused(error.to_string()))?.stdout.text();
        let properties: HashMap<_, _> = shown.lines().filter_map(|line| line.split_once('=')).collect();
        let property = |name: &str| properties.get(name).copied().unwrap_or_default().to_owned();
        Ok(Service {
            name: name.to_owned(),
            id: property("Id"),
            exists: property("LoadState") != "not-found" || property("ActiveState") == "active",
            activity: match property("ActiveState").as_str() {
                "active" | "reloading" | "refreshing" => Activity::Running,
                "inactive" => Activity::Stopped,
                "failed" => Activity::Failed,
                _ => Activity::InBetween,
            },
            is_stale: property("NeedDaemonReload") == "yes" || has_unread_files(&property("Id"), property),
        })
    }

    fn enablement(&self, host: &Host, service: &Service) -> Result<Enablement> {
        let answer = is_enabled(host, &service.id)?;
        Ok(match answer.stdout.text().as_str() {
            "enabled" | "enabled-runtime" => Enablement::Enabled,
            "indirect" => indirect_enablement(host, &service.id)?,
            _ if answer.succeeded() => Enablement::Static,
            _ => Enablement::Disabled,
        })
    }

    fn names(&self, _: &Host) -> Result<Vec<String>> {
        let units = UNIT_FOLDERS.iter().flat_map(entries).filter_map(|entry| entry.file_name().into_string().ok());
        let units = units.filter(|name| has_type(name)).map(|name| name.trim_end_matches(".service").to_owned());
        Ok(units.chain(super::scripts::installed()).collect::<BTreeSet<_>>().into_iter().collect())
    }

    fn command(&self, action: Action, service: &Service, no_block: bool) -> Command {
        let (name, runtime) = match action {
            Action::Mask { runtime } | Action::Unmask { runtime } => (unit(&service.name), runtime),
            _ => (service.id.clone(), false),
        };
        let flags = [no_block.then_some("--no-block"), runtime.then_some("--runtime")];
        systemctl().args(flags.into_iter().flatten()).args([action.verb(), "--", &name])
    }
}
