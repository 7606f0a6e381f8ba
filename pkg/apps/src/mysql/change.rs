//! Changing one object, and undoing that.

use serde::{Deserialize, Serialize};
use zester_host::undo::{Reverted, Reverting, Sort, Touched, Undo};
use zester_state::prelude::*;

use super::connection::Connection;
use super::facts::{Facts, Object};

/// An object as it was found.
pub struct Subject {
    /// A preview may have none.
    connection: Option<Connection>,
    object: Object,
    pub facts: Facts,
}

impl Subject {
    pub fn find(cx: &Context, connection: Connection, object: Object) -> Result<Self> {
        Ok(Self { facts: object.facts(&cx.host, &connection)?, connection: Some(connection), object })
    }

    /// For a state, whose preview may find no server yet.
    pub fn expect(cx: &Context, connection: Result<Connection>, object: Object) -> Result<Self> {
        let found = connection.and_then(|connection| Self::find(cx, connection, object.clone()));
        super::server::or_pending(cx, found, || Self { connection: None, object, facts: Facts::default() })
    }

    pub fn connection(&self) -> Result<&Connection> {
        self.connection.as_ref().ok_or_else(|| Error::new("MySQL does not answer"))
    }

    /// Runs SQL that changes nothing but this object. Gives whether its facts are different afterwards.
    pub fn alter(&self, host: Writer, sql: &str) -> Result<bool> {
        let (connection, object) = (self.connection()?, &self.object);
        let has_contents = sql == object.removal() && !object.contents(&host, connection)?.is_empty();
        let (before, after) = (self.facts.clone(), None);
        let record = Altered { connection: connection.clone(), object: object.clone(), before, after, has_contents };
        let mut has_changed = None;
        let outcome = host.journalled(record, |record| {
            let outcome = connection.execute(host, sql);
            // An account that has dropped itself cannot look.
            record.after = object.facts(&host, connection).ok();
            has_changed = record.after.as_ref().map(|after| !record.before.differences(after).is_empty());
            outcome
        });
        match outcome {
            Ok(_) => Ok(has_changed != Some(false)),
            Err(error) => Err(Error { possibly_changed: has_changed != Some(false), ..error.into() }),
        }
    }

    pub fn proposing(self, sql: String, preview: String, done: String, changes: Dict) -> Check<Change> {
        Check::differs(Change { subject: self, sql, done: Report::new(done, changes.clone()) }, preview, changes)
    }

    /// The outcome for a state that makes an object absent. `title` starts its comments.
    pub fn removal(self, cx: &Context, title: &str, name: &str) -> Check<Change> {
        if !cx.differs("exists", self.facts.exists(), false) {
            return Check::holds(format!("{title} is not present, so it cannot be removed"));
        }
        let preview = match self.object {
            Object::Database(_) => format!("{title} is present and needs to be removed"),
            _ => format!("{title} is set to be removed"),
        };
        let sql = self.object.removal();
        self.proposing(sql, preview, format!("{title} has been removed"), dict! { name => "Absent" })
    }
}

/// What a state has found to do.
pub struct Change {
    subject: Subject,
    sql: String,
    done: Report,
}

impl Change {
    pub fn apply(self, host: Writer) -> Result<Report> {
        if !self.subject.alter(host, &self.sql)? {
            fail!("MySQL took the statements and changed nothing in {}", self.subject.object.describe());
        }
        Ok(self.done)
    }
}

/// Runs what a state would, for an execution function. Gives whether there was anything to do.
pub fn perform(cx: &Scope, check: Check<Change>) -> Result<bool> {
    let Check::Differs(change, _) = check else { return Ok(false) };
    change.apply(cx.writer()?).map(|_| true)
}

#[derive(Serialize, Deserialize)]
pub struct Altered {
    connection: Connection,
    object: Object,
    before: Facts,
    after: Option<Facts>,
    /// It was a database that went with what was in it.
    has_contents: bool,
}

impl Undo for Altered {
    const KIND: &'static str = "mysql";

    fn subject(&self) -> String {
        self.object.describe()
    }

    fn touched(&self) -> Vec<Touched> {
        let name = self.subject();
        let Some(after) = &self.after else { return vec![Sort::Setting.whole(name, "possibly changed")] };
        match (self.before.exists(), after.exists()) {
            (false, true) => vec![Sort::Setting.whole(name, "created")],
            (true, false) => vec![Sort::Setting.whole(name, "dropped")],
            _ => {
                let changed = self.before.differences(after).into_iter();
                changed.map(|key| Sort::Setting.aspect(&name, &key, format!("{key} changed"))).collect()
            }
        }
    }

    fn revert(&self, reverting: &Reverting) -> zester_host::Result<Reverted> {
        let Self { connection, object, before, .. } = self;
        let (subject, now) = (self.subject(), object.facts(reverting, connection)?);
        let after = self.after.as_ref().unwrap_or(&now);
        let pending = &before.differences(after) & &before.differences(&now);
        if pending.is_empty() {
            return Ok(Reverted::Already);
        } else if self.has_contents {
            return Ok(Reverted::NotRevertible(format!("the drop of {subject}")));
        }
        let mut edited = after.differences(&now);
        // A drop takes all that has been granted since. A preview has not taken back the run's own grants.
        edited.retain(|key| pending.contains(key) || !(before.exists() || reverting.test));
        let is_gone = after.exists() && !now.exists();
        if is_gone || !(edited.is_empty() || reverting.force || reverting.resumed) {
            let what = if is_gone { "it is gone".to_owned() } else { Vec::from_iter(edited).join(", ") };
            return Ok(Reverted::Conflict(format!("{subject} has been changed since: {what}")));
        }
        let (sql, done) = if before.exists() {
            let sql = pending.iter().map(|key| object.restoration(key, before, &now)).collect();
            (sql, format!("Restored {subject}: {}", Vec::from_iter(pending).join(", ")))
        } else {
            // Not even `force` drops data.
            let things = object.contents(reverting, connection)?.join(", ");
            if !things.is_empty() {
                return Ok(Reverted::Conflict(format!("{subject} is not empty, and stays. It has {things}")));
            }
            (object.removal(), format!("Dropped {subject}"))
        };
        if !reverting.test {
            connection.execute(reverting.writer()?, &sql)?;
        }
        Ok(Reverted::restored(done))
    }
}
