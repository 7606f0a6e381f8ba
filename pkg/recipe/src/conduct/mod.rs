//! Takes a recipe through the runner: fills in each step at its turn, and judges what became of it.

mod facts;
mod manager;
mod record;
mod report;
mod resources;
mod steps;

use std::collections::HashMap;

use zester_plan::{Plan, Step};
use zester_state::run::{Director, Outcome};
use zester_state::{Mode, Scope};
use zester_value::Dict;

use crate::model::Recipe;
use manager::Manager;
use record::{Disposition, Record};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Plan,
    Apply,
    Audit,
}

pub struct Conductor<'a> {
    cx: &'a Scope,
    recipe: &'a Recipe,
    verb: Verb,
    facts: Dict,
    registers: HashMap<&'a str, Dict>,
    /// One for each step that has had its turn: resources, then handlers, then the last reload.
    records: Vec<Record>,
    /// The arguments of the resource whose turn it is, or why it does not run.
    prepared: Option<Result<Dict, (Record, Outcome)>>,
    manager: Manager,
}

impl<'a> Conductor<'a> {
    pub fn new(cx: &'a Scope, recipe: &'a Recipe, verb: Verb) -> Self {
        let (facts, registers, manager) = (facts::read(), HashMap::new(), Manager::default());
        Self { cx, recipe, verb, facts, registers, records: Vec::new(), prepared: None, manager }
    }

    pub fn plan(&self) -> Plan {
        steps::outline(self.recipe)
    }

    /// An audit looks at everything, whatever has failed.
    fn has_stopped(&self) -> bool {
        self.verb != Verb::Audit
            && self
                .records
                .last()
                .is_some_and(|last| last.has_failed() || last.disposition == Disposition::BlockedByFailFast)
    }

    fn is_notified(&self, handler: &str) -> bool {
        let mut resources = self.recipe.resources.iter().zip(&self.records);
        resources.any(|(resource, record)| record.notifies() && resource.notifies(handler))
    }

    /// A handler, or the reload that ends an apply.
    fn conclude(&mut self, index: usize, call: &dyn Fn(Mode) -> Outcome) -> (Record, Outcome) {
        let handler = self.recipe.handlers.get(index - self.recipe.resources.len());
        if self.has_stopped() {
            return Record::not_run(Disposition::BlockedByFailFast, "An earlier failure ended the run");
        }
        if self.verb == Verb::Plan && handler.is_none() {
            self.manager.foresee(self.cx);
        }
        if self.verb != Verb::Apply || handler.is_some_and(|handler| !self.is_notified(&handler.id)) {
            return Record::not_run(Disposition::Normal, "Not run");
        }
        let consumer = handler.map(|handler| manager::Consumer {
            id: &handler.id,
            service: &handler.service,
            is_sensitive: handler.is_sensitive,
        });
        let outcome =
            match self.manager.refresh(self.cx, if handler.is_some() { "handlers" } else { "end" }, consumer, false) {
                Err(error) => error.context("daemon-reload").into(),
                Ok(()) if handler.is_some() => call(Mode::Apply),
                Ok(()) => Outcome::skipped(true, "No reload is owed"),
            };
        (Record::of(&outcome), outcome)
    }
}

impl Director for Conductor<'_> {
    fn prepare(&mut self, index: usize, outline: &Step) -> Step {
        let Some(resource) = self.recipe.resources.get(index) else { return outline.clone() };
        match self.prepared.insert(self.arguments(resource)) {
            Ok(with) => steps::filled(outline, resource, with),
            Err(_) => outline.clone(),
        }
    }

    fn conduct(&mut self, index: usize, call: &dyn Fn(Mode) -> Outcome) -> Outcome {
        let (record, outcome) = match (self.recipe.resources.get(index), self.prepared.take()) {
            (Some(resource), Some(Ok(with))) => self.perform(resource, &with, call),
            (_, Some(Err(settled))) => settled,
            _ => self.conclude(index, call),
        };
        self.records.push(record);
        outcome
    }
}
