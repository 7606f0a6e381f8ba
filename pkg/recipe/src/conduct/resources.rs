//! One resource's turn.

#![expect(clippy::result_large_err, reason = "a settled resource is an ordinary outcome, and no rarer than the other")]

use zester_state::forecast::Account;
use zester_state::run::Outcome;
use zester_state::{Error, Mode};
use zester_value::{Dict, Value};

use super::manager::Consumer;
use super::record::{Change, Disposition, Execution, Record, Verification};
use super::{Conductor, Verb};
use crate::expression::{Evaluated, Reference};
use crate::model::Resource;
use crate::schema::Type;

type Settled = (Record, Outcome);
type Call<'a> = &'a dyn Fn(Mode) -> Outcome;

fn settled(outcome: impl Into<Outcome>) -> Settled {
    let outcome = outcome.into();
    (Record::of(&outcome), outcome)
}

fn field_of(result: &Dict, field: &str) -> Evaluated {
    if result.get(&format!("{field}_complete")) == Some(false.into()) {
        return Err(format!("the command's {field} is over 1 MiB or not UTF-8, so it cannot be read"));
    }
    Ok(result.get(field))
}

impl<'a> Conductor<'a> {
    fn look_up(&self, resource: &Resource, result: Option<&Dict>, reference: &Reference) -> Evaluated {
        match reference {
            Reference::Fact(path) => Ok(self.facts.get(&path.replace('.', "_"))),
            Reference::Register { name, field } => {
                self.registers.get(name.as_str()).map_or(Ok(None), |it| field_of(it, field))
            }
            Reference::Result(field) => result.map_or(Ok(None), |result| field_of(result, field)),
            _ => resource.constant(&self.recipe.vars, reference),
        }
    }

    fn dependencies(&self, resource: &'a Resource) -> impl Iterator<Item = (&'a Resource, &Record)> {
        resource.dependencies.iter().filter_map(|at| self.recipe.resources.get(*at).zip(self.records.get(*at)))
    }

    fn check_dependencies(&self, resource: &'a Resource) -> Result<(), Settled> {
        if let Some((unmet, _)) = self.dependencies(resource).find(|(_, record)| !record.meets_dependents()) {
            return Err(Record::not_run(Disposition::BlockedByDependency, &format!("'{}' did not run", unmet.id)));
        }
        match self.dependencies(resource).find(|(_, record)| record.is_unknown) {
            Some((open, _)) => {
                Err(Record::unknown(&format!("It depends on '{}', which only an apply settles", open.id)))
            }
            None => Ok(()),
        }
    }

    /// The values of `with`, unless something settles the resource first.
    pub(super) fn arguments(&self, resource: &'a Resource) -> Result<Dict, Settled> {
        if self.has_stopped() {
            return Err(Record::not_run(Disposition::BlockedByFailFast, "An earlier failure ended the run"));
        }
        let scope = |reference: &Reference| self.look_up(resource, None, reference);
        let condition = resource.when.as_ref().map_or(Ok(Some(true)), |when| when.truth(&scope));
        if condition == Ok(Some(false)) {
            return Err(Record::not_run(Disposition::SkippedByCondition, "Its condition is false"));
        }
        if self.verb != Verb::Audit {
            self.check_dependencies(resource)?;
        }
        let failed = |cause: String| settled(Error::new(format!("{cause} ({})", resource.origin)));
        let unknown = || match self.verb {
            Verb::Apply => failed("it needs a register whose command has not run".to_owned()),
            _ => Record::unknown("It needs the result of a command"),
        };
        condition.map_err(|cause| failed(format!("'when': {cause}")))?.ok_or_else(unknown)?;
        let (with, fields) = (Dict::new(), resource.kind.fields());
        for (name, value) in &resource.with {
            let value =
                value.evaluate(&scope).map_err(|cause| failed(format!("'{name}': {cause}")))?.ok_or_else(unknown)?;
            fields
                .iter()
                .filter(|field| field.name == *name)
                .try_for_each(|field| field.check(&value))
                .map_err(failed)?;
            // What a command printed is text, and can never name a secret.
            if *name == "content"
                && value.as_dict().is_some()
                && resource.field(name).is_some_and(|it| !it.references().is_empty())
            {
                return Err(failed("a secret must be named literally".to_owned()));
            }
            with.insert(*name, value);
        }
        Ok(with)
    }

    pub(super) fn perform(&mut self, resource: &'a Resource, with: &Dict, call: Call) -> Settled {
        let (record, outcome) = match (resource.kind, self.verb) {
            (Type::Command, Verb::Audit) => Record::unknown("Only running it would tell"),
            (Type::Command, _) => self.command(resource, call),
            (_, Verb::Audit) => settled(call(Mode::Audit)),
            (_, Verb::Plan) => self.deferral(resource, with).unwrap_or_else(|| settled(call(Mode::Test))),
            (_, Verb::Apply) => self.apply(resource, call),
        };
        if resource.kind.manages_path() && record.notifies() {
            self.manager.notice(resource, &outcome);
        }
        (record, outcome)
    }

    fn follows_package_change(&self, resource: &'a Resource) -> bool {
        self.dependencies(resource).any(|(dependency, record)| dependency.kind == Type::Package && record.notifies())
    }

    /// Why a plan cannot look at this resource yet. Only a direct dependency counts.
    fn deferral(&self, resource: &'a Resource, with: &Dict) -> Option<Settled> {
        let host = &self.cx.host;
        let names = |keys: &[&str], name: &str| {
            keys.iter()
                .filter_map(|key| with.get(key))
                .any(|it| it == name || it.to_vec().is_some_and(|all| all.contains(&Value::from(name))))
        };
        let forecast = self.cx.forecast();
        let is_awaited = |(Resource { kind, name, .. }, _): (&Resource, &Record)| match kind {
            Type::User => {
                forecast.brings(&Account::User(name.clone()))
                    && names(&["owner"], name)
                    && matches!(host.user_named(name), Ok(None))
            }
            Type::Group => {
                forecast.brings(&Account::Group(name.clone()))
                    && names(&["group", "groups"], name)
                    && matches!(host.group_named(name), Ok(None))
            }
            _ => false,
        };
        if self.dependencies(resource).any(is_awaited) {
            return Some(Record::unknown("Deferred until apply: a dependency has yet to create an account"));
        }
        let service = (resource.kind == Type::Service).then(|| host.service(&resource.name).ok())??;
        let awaits_unit =
            self.manager.is_owed() || service.is_stale || (!service.exists && self.follows_package_change(resource));
        awaits_unit.then(|| Record::unknown("Its unit is yet to be installed or read"))
    }

    /// Observes to decide, observes again as it changes, and observes once more to verify.
    fn apply(&mut self, resource: &'a Resource, call: Call) -> Settled {
        if resource.kind == Type::Service {
            let consumer = Consumer { id: &resource.id, service: &resource.name, is_sensitive: resource.is_sensitive };
            let may_be_new = self.follows_package_change(resource);
            if let Err(error) = self.manager.refresh(self.cx, "resources", Some(consumer), may_be_new) {
                return settled(Error { possibly_changed: false, ..error.context("daemon-reload") });
            }
        }
        let first = call(Mode::Test);
        if first.result.is_some() {
            return settled(first);
        }
        self.cx.host.forget_cached();
        let (record, mut outcome) = settled(call(Mode::Apply));
        if record.has_failed() {
            return (record, outcome);
        }
        let after = call(Mode::Test);
        if after.result == Some(true) {
            outcome.report.details = first.report.details.or(outcome.report.details);
            return (record, outcome);
        }
        outcome.result = Some(false);
        outcome.report.comment = format!("It is not as declared after the change: {}", after.report.comment);
        let verification = if after.failed() { Verification::Unknown } else { Verification::Failed };
        (Record { execution: Execution::Failed, verification, ..record }, outcome)
    }

    fn command(&mut self, resource: &'a Resource, call: Call) -> Settled {
        let (mut record, mut outcome) = settled(call(if self.verb == Verb::Apply { Mode::Apply } else { Mode::Test }));
        if outcome.result.is_none() {
            return Record::unknown("A command runs only in an apply");
        }
        record.verification = Verification::NotApplicable;
        let Some(result) = outcome.report.details.take() else { return (record, outcome) };
        if result.get("executed") == Some(false.into()) {
            record.disposition = Disposition::GuardSatisfied;
        } else if let Some(condition) = &resource.changed_when {
            match condition.truth(&|reference| self.look_up(resource, Some(&result), reference)) {
                Ok(Some(true)) => {}
                Ok(Some(false)) => (record.change, outcome.report.changes) = (Change::None, Dict::new()),
                other => {
                    let cause = other.err().unwrap_or_else(|| "its value is unknown".to_owned());
                    outcome = Error { possibly_changed: true, ..Error::new(format!("'changed_when': {cause}")) }.into();
                    (record.execution, record.change) = (Execution::Failed, Change::Possible);
                }
            }
        }
        result.insert("changed", record.change == Change::Changed);
        result.insert("execution", record.execution.to_string());
        self.registers.extend(resource.register.as_deref().map(|name| (name, result)));
        (record, outcome)
    }
}
