//! `for`. Items are fetched, and the loop's condition tested, only as they are needed.

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};

use zester_value::{Object, Value};

use super::Run;
use super::scope::ScopeId;
use super::statement::Flow;
use crate::fault::{Result, fail};
use crate::python::{Arguments, Builtin, Cursor, lock, object, tuple};
use crate::syntax::ast::{Loop, Name, Template};

/// The `loop` variable.
pub struct LoopState {
    definition: Arc<Loop>,
    template: Arc<Template>,
    /// The scope around the loop.
    scope: ScopeId,
    run: usize,
    depth: usize,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    /// `None` once the items have run out or the loop has ended.
    cursor: Option<Cursor>,
    /// Items fetched early, for `loop.last` or `loop.length`.
    ahead: VecDeque<Value>,
    started: usize,
    previous: Option<Value>,
    current: Option<Value>,
    last_changed: Option<Value>,
}

impl Progress {
    fn next(&mut self, run: &mut Run) -> Result<Option<Value>> {
        let item = self.cursor.as_mut().map(Cursor::next).transpose()?.flatten();
        match item {
            Some(_) => run.spend(1)?,
            None => self.cursor = None,
        }
        Ok(item)
    }
}

impl LoopState {
    pub const METHODS: &[(&str, Builtin)] = &[("cycle", cycle), ("changed", changed)];

    fn progress(&self) -> MutexGuard<'_, Progress> {
        lock(&self.progress)
    }

    /// The next item that meets the loop's condition.
    fn fetch(&self, run: &mut Run) -> Result<Option<Value>> {
        loop {
            let Some(item) = self.progress().next(run)? else { return Ok(None) };
            let Some(condition) = &self.definition.condition else { return Ok(Some(item)) };
            run.check_owner(self.run, &"loop".into())?;
            let holds = run.scoped(Some(self.scope), |run| {
                run.assign(&self.definition.target, item.clone())?;
                run.holds(condition)
            });
            if holds? {
                return Ok(Some(item));
            }
        }
    }

    fn advance(&self, run: &mut Run) -> Result<Option<Value>> {
        let mut progress = self.progress();
        let item = match progress.ahead.pop_front() {
            // A condition is the template's code, which may read this loop, so it cannot run under the lock.
            None if self.definition.condition.is_some() => {
                drop(progress);
                let item = self.fetch(run)?;
                progress = self.progress();
                item
            }
            None => progress.next(run)?,
            waiting => waiting,
        };
        if item.is_some() {
            progress.started += 1;
            progress.previous = std::mem::replace(&mut progress.current, item.clone());
        }
        Ok(item)
    }

    /// Fetches until `count` items wait or none is left, and says how many wait.
    fn look_ahead(&self, run: &mut Run, count: usize) -> Result<usize> {
        while self.progress().ahead.len() < count {
            let Some(item) = self.fetch(run)? else { break };
            self.progress().ahead.push_back(item);
        }
        Ok(self.progress().ahead.len())
    }

    pub fn attribute(&self, run: &mut Run, name: &str) -> Result<Option<Value>> {
        let index = self.progress().started;
        Ok(Some(match name {
            "index" => index.into(),
            "index0" => index.saturating_sub(1).into(),
            "first" => (index == 1).into(),
            "last" => (self.look_ahead(run, 1)? == 0).into(),
            "length" => (index + self.look_ahead(run, usize::MAX)?).into(),
            "revindex" => (self.look_ahead(run, usize::MAX)? + 1).into(),
            "revindex0" => self.look_ahead(run, usize::MAX)?.into(),
            "depth" => (self.depth + 1).into(),
            "depth0" => self.depth.into(),
            "previtem" => {
                self.progress().previous.clone().unwrap_or_else(|| run.undefined("there is no previous item"))
            }
            "nextitem" => {
                self.look_ahead(run, 1)?;
                self.progress().ahead.front().cloned().unwrap_or_else(|| run.undefined("there is no next item"))
            }
            _ => return Ok(None),
        }))
    }
}

fn cycle(_: &mut Run, owner: Value, arguments: Arguments) -> Result<Value> {
    let index = object::<LoopState>(&owner)?.progress().started.saturating_sub(1);
    let choices = arguments.all_positional()?;
    let Some(index) = index.checked_rem(choices.len()) else { fail!("no items for cycling given") };
    Ok(choices[index].clone())
}

fn changed(run: &mut Run, owner: Value, arguments: Arguments) -> Result<Value> {
    let values = tuple(arguments.all_positional()?);
    run.weigh(&values)?;
    let before = object::<LoopState>(&owner)?.progress().last_changed.replace(values.clone());
    Ok((before != Some(values)).into())
}

impl Object for LoopState {
    fn type_name(&self) -> &'static str {
        "LoopContext"
    }
}

impl fmt::Display for LoopState {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "<LoopContext {}>", self.progress().started)
    }
}

impl Run<'_> {
    pub(super) fn for_loop(&mut self, definition: &Arc<Loop>, items: &Value, depth: usize) -> Result<Flow> {
        let state = Arc::new(LoopState {
            definition: definition.clone(),
            template: self.template.clone(),
            scope: if definition.recursive { self.scopes.keep() } else { self.scopes.current },
            run: self.id,
            depth,
            progress: Mutex::new(Progress { cursor: Some(self.cursor(items)?), ..Progress::default() }),
        });
        let outcome = self.iterate(&state);
        state.progress().cursor = None;
        // Jinja also runs `else` when every pass ended in `break` or `continue`.
        if outcome? || definition.otherwise.is_empty() {
            return Ok(Flow::Normal);
        }
        self.nested(|this| this.body(&definition.otherwise))
    }

    /// Says whether a pass reached the end of the body.
    fn iterate(&mut self, state: &Arc<LoopState>) -> Result<bool> {
        let definition = &state.definition;
        let variable = definition.uses_loop.then(|| Name::from("loop"));
        let mut completed = false;
        while let Some(item) = state.advance(self)? {
            let flow = self.nested(|this| {
                this.assign(&definition.target, item)?;
                if let Some(name) = &variable {
                    this.scopes.set(name, Value::Object(state.clone()));
                }
                this.body(&definition.body)
            });
            match flow? {
                Flow::Normal => completed = true,
                Flow::Continue => {}
                Flow::Break => break,
            }
        }
        Ok(completed)
    }

    /// `loop(items)` in a recursive loop.
    pub(super) fn recurse(&mut self, state: &LoopState, arguments: Arguments) -> Result<Value> {
        if !state.definition.recursive {
            fail!("the loop must have the 'recursive' marker to be called");
        }
        self.check_owner(state.run, &"loop".into())?;
        let items = arguments.one("iterable")?.required()?;
        let rendered = self.capture(|this| {
            this.visit("called", &state.template, |this| {
                this.scoped(Some(state.scope), |this| this.for_loop(&state.definition, &items, state.depth + 1))
            })
        });
        Ok(rendered?.1)
    }
}
