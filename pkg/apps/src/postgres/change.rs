//! Changing one object, and undoing that.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use zester_host::undo::{Reverted, Reverting, Sort, Touched, Undo};
use zester_state::prelude::*;

use super::connection::Connection;
use super::facts::{EXISTS, Fact, Facts, Object, UNREADABLE};

const MOST_NAMED: usize = 10;

/// An object as it was found.
#[derive(Clone)]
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

    pub fn unreachable(object: Object) -> Self {
        Self { connection: None, object, facts: Facts::default() }
    }

    pub fn connection(&self) -> Result<&Connection> {
        self.connection.as_ref().ok_or_else(|| Error::new("PostgreSQL does not answer"))
    }

    /// Whether a fact that is declared is otherwise.
    pub fn differs(&self, cx: &Context, key: &str, wanted: Option<&str>) -> bool {
        wanted.is_some() && cx.differs(key, self.facts.value(key), wanted)
    }

    /// Runs SQL that changes nothing but this object. Gives whether its facts are different afterwards.
    pub fn alter(&self, host: Writer, sql: &str) -> Result<bool> {
        let (connection, object) = (self.connection()?, &self.object);
        let record =
            Altered { connection: connection.clone(), object: object.clone(), before: self.facts.clone(), after: None };
        Ok(host.journalled(record, |record| {
            let output = connection.execute(host, sql)?;
            record.after = Some(object.facts(&host, connection)?);
            output
                .checked()
                .map(|_| record.after.as_ref().is_some_and(|after| !differences(&record.before, after).is_empty()))
        })?)
    }

    pub fn change(self, sql: String, done: String, changes: Dict) -> Change {
        Change { steps: vec![(self, sql)], done: Report::new(done, changes), is_blind: false }
    }

    /// The outcome for a state that makes an object absent. The comments are for: no need, a preview, and afterwards.
    pub fn removal(self, cx: &Context, [holds, preview, done]: [String; 3]) -> Check<Change> {
        let sql = self.facts.0.iter().find(|fact| fact.key == EXISTS).map(|fact| fact.unset.clone());
        cx.differs(EXISTS, sql.is_some(), false);
        let (Some(sql), changes) = (sql, dict! { self.object.name() => "Absent" }) else { return Check::holds(holds) };
        self.change(sql, done, changes).proposed(preview)
    }
}

/// What a state has found to do.
pub struct Change {
    pub steps: Vec<(Subject, String)>,
    pub done: Report,
    /// The facts may not show it, as they do not a password that is set again.
    pub is_blind: bool,
}

impl Change {
    pub fn proposed(self, preview: String) -> Check<Self> {
        Check::differs(self, preview, Dict::new())
    }

    pub fn apply(self, host: Writer) -> Result<Report> {
        let mut has_changed = self.is_blind;
        for (subject, sql) in &self.steps {
            has_changed |=
                subject.alter(host, sql).map_err(|error| Error { possibly_changed: has_changed, ..error })?;
        }
        // The server only warns of a grant that the role may not make.
        if !has_changed {
            fail!("PostgreSQL took the statements and changed nothing. The role that signs in may lack the right.");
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
}

/// A key, with its fact on either side.
type Difference<'a> = (&'a str, Option<&'a Fact>, Option<&'a Fact>);

/// In the order of `old`, then what only `new` has.
fn differences<'a>(old: &'a Facts, new: &'a Facts) -> Vec<Difference<'a>> {
    let mut later: HashMap<_, _> = new.0.iter().map(|fact| (&fact.key, fact)).collect();
    let mut all: Vec<_> = old.0.iter().map(|fact| (&*fact.key, Some(fact), later.remove(&fact.key))).collect();
    all.extend(new.0.iter().filter(|fact| later.contains_key(&fact.key)).map(|fact| (&*fact.key, None, Some(fact))));
    all.retain(|(_, old, new)| old.map(|fact| &fact.value) != new.map(|fact| &fact.value));
    all
}

fn listed<'a>(keys: impl Iterator<Item = &'a str>) -> String {
    let keys: Vec<_> = keys.collect();
    let more = keys.len().checked_sub(MOST_NAMED).filter(|more| *more > 0).map(|more| format!(" and {more} more"));
    keys[..keys.len().min(MOST_NAMED)].join(", ") + &more.unwrap_or_default()
}

impl Altered {
    /// The server refuses where something has come to depend on what would go.
    fn undo_with(&self, reverting: &Reverting, sql: &str, outcome: Reverted) -> zester_host::Result<Reverted> {
        let output = if reverting.test { None } else { Some(self.connection.execute(reverting.writer()?, sql)?) };
        Ok(match output.filter(|output| !output.succeeded()) {
            Some(output) => Reverted::Conflict(format!("{}: {}", self.subject(), output.stderr.text())),
            None => outcome,
        })
    }

    /// Not even `force` drops data.
    fn contents(&self, reverting: &Reverting) -> zester_host::Result<Option<String>> {
        let Object::Database(name) = &self.object else { return Ok(None) };
        let things = Object::Owners.facts(reverting, &self.connection.to(name))?.0;
        // A preview has not dropped the schemas that the run made.
        let things: Vec<_> = things.iter().filter(|it| !(reverting.test && it.key.starts_with("SCHEMA "))).collect();
        Ok((!things.is_empty()).then(|| listed(things.iter().map(|fact| fact.key.as_str()))))
    }
}

impl Undo for Altered {
    const KIND: &'static str = "postgres";

    fn subject(&self) -> String {
        self.object.describe(self.connection.database())
    }

    fn touched(&self) -> Vec<Touched> {
        let name = self.subject();
        let Some(after) = &self.after else { return vec![Sort::Setting.whole(name, "possibly changed")] };
        let mut touched = match (self.before.exists(), after.exists()) {
            (false, true) => vec![Sort::Setting.whole(name, "created")],
            (true, false) => vec![Sort::Setting.whole(name, "dropped")],
            _ => differences(&self.before, after)
                .iter()
                .map(|(key, ..)| Sort::Setting.aspect(&name, *key, format!("{key} changed")))
                .collect(),
        };
        let grantee = if let Object::Grants { role, .. } = &self.object { Some(role.as_str()) } else { None };
        let role = after.value("owner").or(grantee).map(|role| Object::Role(role.into()));
        let needed = role.into_iter().chain([Object::Database(self.connection.database().into())]);
        let needed: Vec<_> =
            needed.filter(|_| !touched.is_empty()).map(|it| Sort::Setting.used(it.describe(""), "used")).collect();
        touched.extend(needed);
        touched
    }

    fn revert(&self, reverting: &Reverting) -> zester_host::Result<Reverted> {
        if self.after.as_ref().is_some_and(|after| differences(&self.before, after).is_empty()) {
            let is_unseen = reverting.finished && self.before.value("password") == Some(UNREADABLE);
            return Ok(Reverted::in_part(
                Vec::new(),
                Vec::from_iter(is_unseen.then(|| format!("the password of {}", self.subject()))),
            ));
        }
        let (subject, now) = (self.subject(), self.object.facts(reverting, &self.connection)?);
        let after = self.after.as_ref().unwrap_or(&now);
        let ours: HashSet<_> = differences(&self.before, after).into_iter().map(|(key, ..)| key).collect();
        let mut pending = differences(&self.before, &now);
        pending.retain(|(key, ..)| ours.contains(key));
        let edited: HashSet<_> = differences(after, &now).into_iter().map(|(key, ..)| key).collect();
        let conflicts: Vec<_> = pending.iter().map(|(key, ..)| *key).filter(|key| edited.contains(key)).collect();
        if !conflicts.is_empty() && !reverting.force && !reverting.resumed {
            return Ok(Reverted::Conflict(format!(
                "{subject} has been changed since: {}",
                listed(conflicts.into_iter())
            )));
        }
        match pending.iter().find(|(key, ..)| *key == EXISTS) {
            Some((_, None, Some(made))) => match self.contents(reverting)? {
                Some(things) => Ok(Reverted::Conflict(format!("{subject} is not empty, and stays. It has {things}"))),
                None => self.undo_with(reverting, &made.unset, Reverted::restored(format!("Dropped {subject}"))),
            },
            Some((_, Some(lost), None)) if lost.set.is_empty() => {
                Ok(Reverted::NotRevertible(format!("the drop of {subject}")))
            }
            whole => {
                let sql = |(_, was, is): &Difference<'_>| {
                    was.map(|it| it.set.clone()).or(is.map(|it| it.unset.clone())).unwrap_or_default()
                };
                // Creating an extension sets these, and one that cannot move refuses even to stay.
                let is_implied = |key| {
                    whole.is_some()
                        && matches!(self.object, Object::Extension(_))
                        && ["schema", "version"].contains(&key)
                };
                let (lost, undone): (Vec<&Difference>, Vec<_>) =
                    pending.iter().filter(|it| !is_implied(it.0)).partition(|it| sql(it).is_empty());
                let done = match whole {
                    Some(_) => format!("Restored {subject}"),
                    None => format!("Restored {subject}: {}", listed(undone.iter().map(|it| it.0))),
                };
                let stays = lost.iter().map(|(key, ..)| format!("the {key} of {subject}")).collect();
                let statements: String = undone.iter().map(|it| sql(it) + ";\n").collect();
                self.undo_with(
                    reverting,
                    &statements,
                    Reverted::in_part(Vec::from_iter((!undone.is_empty()).then_some(done)), stays),
                )
            }
        }
    }
}
