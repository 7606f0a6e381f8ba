use std::ops::RangeInclusive;

use zester_state::prelude::*;

use super::Change;
use super::table::{Job, Table, one_line};

#[derive(Params)]
struct Identity {
    /// The command.
    name: String,
    /// Whose crontab.
    #[param(default = "root")]
    user: String,
    /// What the job is known by, so that its command can change. The default is the command.
    #[param(default = Value::Bool(false))]
    identifier: Value,
}

impl Identity {
    fn command(&self) -> Result<&str> {
        one_line("the command", &self.name)
    }

    fn identifier(&self) -> Result<Option<String>> {
        Ok(match &self.identifier {
            Value::None => None,
            Value::Bool(false) => Some(self.command()?.to_owned()),
            given => Some(one_line("the identifier", &given.to_string())?.to_owned()),
        })
    }

    /// The crontab, and where this job is in it. It may be there several times.
    fn find(&self, cx: &Context) -> Result<(Table, Vec<usize>)> {
        let (table, command, identifier) = (Table::read(cx, &self.user)?, self.command()?, self.identifier()?);
        let places = table.jobs.iter().enumerate().filter(|(_, job)| job.is(command, identifier.as_deref()));
        let places = places.map(|(at, _)| at).collect();
        Ok((table, places))
    }
}

/// Keeps a job in a crontab. A time field may be `random`, or `LOW:HIGH` for a random value in that range.
#[derive(Params)]
pub struct Present {
    #[param(flatten)]
    identity: Identity,
    /// The minute field.
    #[param(default = "*")]
    minute: String,
    /// The hour field.
    #[param(default = "*")]
    hour: String,
    /// The day-of-month field.
    #[param(default = "*")]
    daymonth: String,
    /// The month field.
    #[param(default = "*")]
    month: String,
    /// The day-of-week field.
    #[param(default = "*")]
    dayweek: String,
    /// A schedule such as `@daily`, in place of the fields.
    special: Option<String>,
    /// A comment above the job.
    comment: Option<String>,
    /// Keep the job, but switched off.
    #[param(default)]
    commented: bool,
}

/// A random field keeps the value that it was once given.
fn field(declared: &str, found: Option<&String>, whole: RangeInclusive<u8>) -> Result<String> {
    let declared = declared.trim().to_lowercase();
    let bounds =
        declared.split_once(':').and_then(|(low, high)| Some((low.parse::<u8>().ok()?, high.parse::<u8>().ok()?)));
    let range = match bounds {
        Some((low, high)) => low.min(high)..=low.max(high),
        None if declared == "random" => whole,
        None if declared.is_empty() || declared.contains(|c: char| c.is_whitespace() || c.is_control()) => {
            fail!("'{declared}' is not a crontab field")
        }
        None => return Ok(declared),
    };
    let is_kept = |value: &&String| {
        if bounds.is_some() { value.parse().is_ok_and(|it| range.contains(&it)) } else { *value != "*" }
    };
    Ok(found.filter(is_kept).cloned().unwrap_or_else(|| fastrand::u8(range.clone()).to_string()))
}

impl Present {
    fn schedule(&self, found: &[String]) -> Result<Vec<String>> {
        if let Some(special) = &self.special {
            return Ok(vec![field(special, None, 0..=0)?]);
        }
        let found = if found.len() == 5 { found } else { &[] };
        let fields = [
            (&self.minute, 0..=59),
            (&self.hour, 0..=23),
            (&self.daymonth, 1..=28),
            (&self.month, 1..=12),
            (&self.dayweek, 0..=6),
        ];
        fields.into_iter().enumerate().map(|(at, (declared, whole))| field(declared, found.get(at), whole)).collect()
    }

    /// The job as declared, with what `old` has of the rest.
    fn job(&self, old: &Job) -> Result<Job> {
        let identifier = self.identity.identifier()?;
        let comment = self.comment.as_deref().map_or_else(|| old.comment(), |text| text.trim().replace("\r\n", "\n"));
        comment.lines().try_for_each(|line| one_line("each line of the comment", line).map(drop))?;
        let is_kept = comment == old.comment() && identifier.as_deref() == old.identifier();
        let job = Job {
            schedule: self.schedule(&old.schedule)?,
            command: self.identity.command()?.to_owned(),
            heading: if is_kept { old.heading.clone() } else { Job::heading_for(&comment, identifier.as_deref()) },
            is_disabled: self.commented,
        };
        if job.command.is_empty() || !job.reads_back() {
            fail!(
                "A crontab would not read this as one job. It needs a command, and five fields or a 'special' with '@'"
            );
        } else if job.comment() != comment || job.identifier() != identifier.as_deref() {
            fail!("The comment would be read as the job's identifier");
        }
        Ok(job)
    }
}

impl State for Present {
    type Change = Change;

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        let ((mut table, places), command) = (self.identity.find(cx)?, self.identity.command()?);
        let is_as_declared = |at: &&usize| self.job(&table.jobs[**at]).is_ok_and(|job| job == table.jobs[**at]);
        let place = places.iter().find(is_as_declared).or(places.first()).copied();
        let found = place.map(|at| table.jobs[at].clone());
        let job = self.job(&found.clone().unwrap_or_default())?;
        if !cx.differs("job", found.as_ref().map(Job::to_string), Some(job.to_string())) {
            return Ok(Check::holds(format!("Cron {command} already present")));
        }
        match place {
            Some(at) if table.jobs[at].heading == job.heading => drop(table.jobs.remove(at)),
            Some(at) => table.remove(at),
            None => {}
        }
        table.jobs.push(job);
        Ok(Change::check(table, "Cron", command, if found.is_some() { "updated" } else { "added" }))
    }

    fn apply(&self, change: Change, _: &Context, host: Writer) -> Result<Report> {
        change.install(host)
    }
}

/// Removes a job from a crontab.
#[derive(Params)]
#[params(lenient, no_effect = "special minute hour daymonth month dayweek comment commented")]
pub struct Absent {
    #[param(flatten)]
    identity: Identity,
}

impl State for Absent {
    type Change = Change;

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        let ((mut table, places), command) = (self.identity.find(cx)?, self.identity.command()?);
        if !cx.differs("job", places.first().map(|at| table.jobs[*at].to_string()), None) {
            return Ok(Check::holds(format!("Cron {command} already absent")));
        }
        places.into_iter().rev().for_each(|at| table.remove(at));
        Ok(Change::check(table, "Cron", command, "removed"))
    }

    fn apply(&self, change: Change, _: &Context, host: Writer) -> Result<Report> {
        change.install(host)
    }
}
