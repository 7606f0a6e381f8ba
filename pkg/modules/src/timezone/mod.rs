//! The system's time zone.

use std::path::Path;

use zester_host::files::{Attributes, Content};
use zester_state::prelude::*;

use crate::status::kernel::local_time;

pub const FAMILY: Family = Family {
    states: &[state::<System>("timezone.system")],
    functions: &[GET_HWCLOCK, GET_OFFSET, GET_ZONE, GET_ZONECODE, SET_ZONE, ZONE_COMPARE],
    rehearsed: Rehearsed::Yes,
    ..Family::EMPTY
};

const ZONES: &str = "/usr/share/zoneinfo";
const LOCALTIME: &str = "/etc/localtime";
/// Debian keeps the name here too.
const NAME_FILE: &str = "/etc/timezone";
/// Its third line says whether the hardware clock keeps local time.
const ADJTIME: &str = "/etc/adjtime";

fn text_of(cx: &Context, path: &str) -> Result<Option<String>> {
    Ok(cx.host.read_if_present(path)?.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
}

/// The name of the system's time zone.
#[function("timezone.get_zone")]
fn get_zone(cx: &Context) -> Result<String> {
    let link = cx.host.read_link(LOCALTIME).unwrap_or_default();
    if let Some((_, zone)) = link.to_string_lossy().split_once("zoneinfo/") {
        return Ok(zone.to_owned());
    }
    Ok(text_of(cx, NAME_FILE)?.map_or("UTC".to_owned(), |name| name.trim().to_owned()))
}

/// Whether the system's time zone is this one.
#[function("timezone.zone_compare")]
fn zone_compare(cx: &Context, timezone: String) -> Result<bool> {
    Ok(get_zone(cx)? == timezone)
}

/// The zone's abbreviation at present, such as `CEST`.
#[function("timezone.get_zonecode")]
fn get_zonecode(_: &Context) -> Result<String> {
    local_time(jiff::Timestamp::now(), "%Z")
}

/// The zone's offset at present, such as `+0200`.
#[function("timezone.get_offset")]
fn get_offset(_: &Context) -> Result<String> {
    local_time(jiff::Timestamp::now(), "%z")
}

/// What the hardware clock keeps: `UTC` or `localtime`.
#[function("timezone.get_hwclock")]
fn get_hwclock(cx: &Context) -> Result<&'static str> {
    Ok(if text_of(cx, ADJTIME)?.unwrap_or_default().lines().nth(2) == Some("LOCAL") { "localtime" } else { "UTC" })
}

/// Sets the system's time zone.
#[function("timezone.set_zone")]
fn set_zone(cx: &Scope, timezone: String) -> Result<bool> {
    zester_kit::by_state::enforce(cx, &System { name: timezone, utc: false }).map(|_| true)
}

/// Sets the system's time zone.
#[derive(Params)]
pub struct System {
    /// The zone, such as `Europe/Paris`.
    name: String,
    /// Keep the hardware clock in UTC. With `false` it is left alone.
    #[param(default = true)]
    utc: bool,
}

pub struct Change {
    sets_zone: bool,
    /// The new content of the clock's file.
    adjtime: Option<String>,
}

impl System {
    fn changes(&self, change: &Change) -> Dict {
        let zone = change.sets_zone.then(|| ("timezone", Value::from(&self.name)));
        zone.into_iter().chain(change.adjtime.is_some().then(|| ("utc", true.into()))).collect()
    }
}

impl State for System {
    type Change = Change;

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        let name = &self.name;
        if name.starts_with('/') || name.contains("..") || !Path::new(ZONES).join(name).is_file() {
            fail!("Can't find a local timezone \"{name}\"");
        }
        let adjtime = text_of(cx, ADJTIME)?.unwrap_or_default();
        let keeps_local_time = self.utc && cx.differs("utc", adjtime.lines().nth(2) != Some("LOCAL"), true);
        let change = Change {
            sets_zone: cx.differs("timezone", &get_zone(cx)?, name),
            adjtime: keeps_local_time.then(|| adjtime.replace("LOCAL", "UTC")),
        };
        Ok(match self.changes(&change) {
            changes if changes.is_empty() => Check::holds(format!("Timezone {name} already set")),
            changes => Check::differs(change, format!("Timezone {name} needs to be set"), changes),
        })
    }

    fn apply(&self, change: Change, cx: &Context, host: Writer) -> Result<Report> {
        if change.sets_zone {
            host.symlink(LOCALTIME, Path::new(ZONES).join(&self.name), Attributes::default())?;
            if text_of(cx, NAME_FILE)?.is_some() {
                host.write(NAME_FILE, Content::Bytes(format!("{}\n", self.name).as_bytes()), Attributes::default())?;
            }
        }
        if let Some(adjtime) = &change.adjtime {
            host.write(ADJTIME, Content::Bytes(adjtime.as_bytes()), Attributes::default())?;
        }
        Ok(Report::new(format!("Set timezone {}", self.name), self.changes(&change)))
    }
}
