//! `diskusage` and `memusage`: an event at each look while a share is reached.

use zester_pattern::{Flags, Regex};
use zester_state::prelude::*;

use crate::{Beacon, Definition};

fn threshold(given: &Value) -> Result<f64> {
    let number = given.to_string().trim().trim_end_matches('%').parse::<f64>().ok().filter(|number| number.is_finite());
    number.ok_or_else(|| Error::new(format_args!("`{given}` is not a percentage such as 90%")))
}

/// To one decimal.
fn percent(used: f64, whole: f64) -> f64 {
    if whole > 0.0 { (used / whole * 1000.0).round() / 10.0 } else { 0.0 }
}

struct Disks(Vec<(Regex, f64)>);

pub fn disks(definition: &Definition) -> Result<Box<dyn Beacon>> {
    let limit = |(mount, share): (String, Value)| {
        Ok((Regex::new(&format!("(?:{mount})$"), Flags::default())?, threshold(&share)?))
    };
    Ok(Box::new(Disks(definition.take_all().map(limit).collect::<Result<_>>()?)))
}

impl Beacon for Disks {
    fn look(&mut self, cx: &Scope) -> Result<Vec<Dict>> {
        let mut points: Vec<_> = cx.host.mounts()?.into_iter().map(|mount| mount.point).collect();
        points.sort();
        points.dedup();
        let mut events = Vec::new();
        for ((pattern, limit), point) in self.0.iter().flat_map(|limit| points.iter().map(move |point| (limit, point)))
        {
            if pattern.match_start(&point.to_string_lossy())?.is_some()
                && let Ok(space) = cx.host.usage(point)
            {
                // As df counts: the blocks that are kept for root are neither used nor free.
                let used = space.total_bytes.saturating_sub(space.free_bytes) as f64;
                let share = percent(used, used + space.available_bytes as f64);
                events.extend((share >= *limit).then(|| dict! { "diskusage" => share, "mount" => point }));
            }
        }
        Ok(events)
    }
}

struct Memory(f64);

pub fn memory(definition: &Definition) -> Result<Box<dyn Beacon>> {
    Ok(Box::new(Memory(threshold(&definition.require("percent")?)?)))
}

impl Beacon for Memory {
    fn look(&mut self, cx: &Scope) -> Result<Vec<Dict>> {
        let figures = cx.query("status.meminfo", Vec::new(), &Dict::new())?;
        let figure = |name| f64::from_arg(&figures.get(name)?.get("value")?);
        let (Some(total), Some(available)) = (figure("MemTotal"), figure("MemAvailable")) else {
            fail!("/proc/meminfo does not say how much memory is available")
        };
        let share = percent(total - available, total);
        Ok((share >= self.0).then(|| dict! { "memusage" => share }).into_iter().collect())
    }
}
