use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::fmt::strtime;
use jiff::tz::TimeZone;
use zester_kit::files::path;
use zester_kit::files::work::{Action, Work};
use zester_state::prelude::*;

/// Thins out a directory of backups.
#[derive(Params)]
pub struct RetentionSchedule {
    /// The directory's absolute path.
    name: String,
    /// How many to keep, or `all`, of `most_recent` and of `first_of_hour`, `_day`, `_week`, `_month` and `_year`.
    retain: Dict,
    /// Take each one's time from its name, which must fit this, and not from when it was modified.
    strptime_format: Option<String>,
    /// The zone whose days count for times of modification. The default is the host's.
    timezone: Option<String>,
}

/// As Python's `strptime`, it takes the start of any period that the format leaves open.
fn parsed(format: &str, name: &str) -> Option<DateTime> {
    let parts = strtime::parse(format, name).ok()?;
    let date = parts.to_date().or_else(|_| {
        jiff::civil::Date::new(parts.year().unwrap_or(1900), parts.month().unwrap_or(1), parts.day().unwrap_or(1))
    });
    Some(date.ok()?.to_datetime(parts.to_time().unwrap_or_default()))
}

/// The earliest of each of the latest periods. `dated` is in order of time.
fn retained<'a>(dated: &'a [(DateTime, OsString)], rule: &str, count: &Value) -> Result<Vec<&'a OsString>> {
    let count = if count == "all" { usize::MAX } else { zester_state::convert(rule, count)? };
    let (parts, count) = match rule {
        "first_of_year" => (1, count),
        "first_of_month" => (2, count),
        "first_of_day" => (3, count),
        "first_of_hour" => (4, count),
        // Salt keeps one more, for the week that the new year splits.
        "first_of_week" => (0, count.saturating_add(1)),
        "most_recent" => return Ok(dated.iter().rev().take(count).map(|(_, name)| name).collect()),
        _ => fail!("'{rule}' is no rule of file.retention_schedule"),
    };
    let mut firsts = BTreeMap::new();
    for (time, name) in dated {
        let period = [time.year(), time.month().into(), time.day().into(), time.hour().into()];
        let week = time.iso_week_date();
        firsts
            .entry(if parts == 0 { vec![week.year(), week.week().into()] } else { period[..parts].to_vec() })
            .or_insert(name);
    }
    Ok(firsts.into_values().rev().take(count).collect())
}

impl State for RetentionSchedule {
    type Change = Work;

    fn check(&self, cx: &Context) -> Result<Check<Work>> {
        let top = path::absolute(cx, &self.name)?;
        if !path::is_directory(cx, &top)? {
            return path::lacking(cx, &top, "Name provided to file.retention must be a directory");
        }
        let zone = self.timezone.as_deref().map_or(Ok(TimeZone::system()), TimeZone::get).map_err(Error::new)?;
        let (mut dated, mut ignored) = (Vec::new(), vec![".".into(), "..".into()]);
        for name in cx.host.list(&top)? {
            let time = match &self.strptime_format {
                Some(format) => name.to_str().and_then(|name| parsed(format, name)),
                None => cx
                    .host
                    .lstat(top.join(&name))?
                    .and_then(|it| Timestamp::new(it.modified.0, it.modified.1 as i32).ok())
                    .map(|it| zone.to_datetime(it)),
            };
            match time {
                Some(time) => dated.push((time, name)),
                None => ignored.push(name),
            }
        }
        dated.sort();
        let mut kept = BTreeSet::new();
        for (rule, count) in self.retain.iter() {
            kept.extend(retained(&dated, &rule.to_string(), &count)?);
        }
        let deleted: BTreeSet<_> = dated.iter().map(|(_, name)| name).filter(|name| !kept.contains(name)).collect();
        let said = |verb| format!("{} backups {verb} removed from {}.\n", deleted.len(), top.display());
        if !cx.differs("surplus backups", deleted.len(), 0) {
            return Ok(Check::holds(said("were")));
        }
        let listed = |names: &BTreeSet<&OsString>| {
            names.iter().rev().map(|name| Value::from(&*name.to_string_lossy())).collect::<Value>()
        };
        let mut work = Work::default();
        work.actions.extend(deleted.iter().map(|name| Action::Remove(top.join(name))));
        work.changes = dict! { "retained" => listed(&kept), "deleted" => listed(&deleted), "ignored" => listed(&ignored.iter().collect()) };
        Ok(work.proposed(said("would have been"), said("were")))
    }

    fn apply(&self, work: Work, _: &Context, host: Writer) -> Result<Report> {
        work.perform(host)
    }
}
