//! Users' crontabs, in the layout that Salt gives them.

mod job;
mod table;
mod variable;

use zester_state::prelude::*;

use table::Table;

pub const FAMILY: Family = Family {
    states: &[
        state::<job::Absent>("cron.absent"),
        state::<variable::Absent>("cron.env_absent"),
        state::<variable::Present>("cron.env_present"),
        state::<job::Present>("cron.present"),
    ],
    functions: &[RAW_CRON],
    ..Family::EMPTY
};

/// An account's crontab, as text.
#[function("cron.raw_cron")]
fn raw_cron(cx: &Context, user: String) -> Result<String> {
    table::text_of(cx, &user)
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
