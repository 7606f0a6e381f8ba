//! Users' crontabs, in the layout that Salt gives them.

mod edits;
mod file;
mod job;
mod table;
mod variable;

use zester_state::prelude::*;

use table::{Job, Table};

pub const FAMILY: Family = Family {
    states: &[
        state::<job::Absent>("cron.absent"),
        state::<variable::Absent>("cron.env_absent"),
        state::<variable::Present>("cron.env_present"),
        state::<file::File>("cron.file"),
        state::<job::Present>("cron.present"),
    ],
    functions: &[
        LIST_TAB,
        RAW_CRON,
        edits::GET_ENTRY,
        edits::RM_ENV,
        edits::RM_JOB,
        edits::RM_SPECIAL,
        edits::SET_ENV,
        edits::SET_JOB,
        edits::SET_SPECIAL,
        file::WRITE_CRON_FILE,
        file::WRITE_CRON_FILE_VERBOSE,
        zester_state::Function { name: "cron.ls", ..LIST_TAB },
        zester_state::Function { name: "cron.rm", ..edits::RM_JOB },
    ],
    rehearsed: Rehearsed::Yes,
    ..Family::EMPTY
};

/// An account's crontab, as text.
#[function("cron.raw_cron")]
fn raw_cron(cx: &Context, user: String) -> Result<String> {
    table::text_of(cx, &user)
}

/// An account's crontab: the unmanaged lines as `pre`, and the managed ones as `env`, `crons` and `special`.
#[function("cron.list_tab")]
fn list_tab(cx: &Context, user: String) -> Result<Dict> {
    let table = Table::read(cx, &user)?;
    let jobs = |fields: &[&str]| -> Vec<Dict> {
        table.jobs.iter().filter(|job| job.schedule.len() == fields.len()).map(|job| describe(job, fields)).collect()
    };
    let variables: Vec<_> =
        table.variables.iter().map(|(name, value)| dict! { "name" => name, "value" => value }).collect();
    Ok(dict! {
        "pre" => table.unmanaged.clone(),
        "crons" => jobs(&["minute", "hour", "daymonth", "month", "dayweek"]),
        "special" => jobs(&["spec"]),
        "env" => variables,
    })
}

fn describe(job: &Job, fields: &[&str]) -> Dict {
    let described: Dict = fields.iter().copied().zip(&job.schedule).collect();
    described.insert("identifier", job.identifier());
    described.insert("cmd", &job.command);
    described.insert("comment", (!job.heading.is_empty()).then(|| job.comment()));
    described.insert("commented", job.is_disabled);
    described
}

/// A changed crontab, with what to say once it is installed.
pub struct Change {
    table: Table,
    report: Report,
}

impl Change {
    /// `verb` is "added", "updated" or "removed".
    fn check(table: Table, what: &str, name: &str, verb: &str) -> Check<Self> {
        let (user, changes) = (&table.user, dict! { &table.user => name });
        let comment = match verb {
            "added" => format!("{what} {name} added to {user}'s crontab"),
            "removed" => format!("{what} {name} removed from {user}'s crontab"),
            _ => format!("{what} {name} {verb}"),
        };
        let report = Report::new(comment, changes.clone());
        Check::differs(Self { table, report }, format!("{what} {name} is set to be {verb}"), changes)
    }

    fn install(self, host: Writer) -> Result<Report> {
        self.table.install(host)?;
        Ok(self.report)
    }
}
