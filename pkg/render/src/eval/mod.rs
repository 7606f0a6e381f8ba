//! Runs a parsed template.

mod call;
mod expression;
mod import;
mod inherit;
mod loops;
mod macros;
mod missing;
pub mod salt;
mod scope;
mod statement;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use zester_value::{Dict, MAX_DEPTH, Value};

pub use call::{is_callable, template_attribute};
pub use import::Module;
pub use loops::LoopState;
pub use missing::undefined_wording;

use crate::fault::{Fault, Result, fail};
use crate::limits::{MAX_CALL_DEPTH, MAX_NESTING, check_items, check_text};
use crate::options::Syntax;
use crate::output::Output;
use crate::syntax::ast::Template;
use crate::wording::words;
use crate::{Environment, Renderer};

/// A step of work stands for this much copied text.
const BYTES_PER_STEP: usize = 64;
/// The price of putting a container in another, which bounds how deep data can get.
pub const NESTING_STEPS: usize = 128;

/// What a render is given.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub renderer: &'a Renderer,
    pub env: &'a dyn Environment,
    pub saltenv: &'a str,
    pub syntax: &'a Syntax,
    pub variables: &'a Dict,
}

/// One render of one template, with all that it includes and imports.
pub struct Run<'a> {
    pub setting: Setting<'a>,
    pub autoescape: bool,
    /// Tells this render's macros from those of another.
    id: usize,
    /// The identity of the `grains` variable.
    grains: Option<usize>,
    template: Arc<Template>,
    line: u32,
    out: Output,
    scopes: scope::Scopes,
    family: inherit::Family,
    imports: import::Imports,
    last_miss: Option<missing::Miss>,
    steps_left: u64,
    calls: usize,
    nesting: usize,
}

pub fn render(setting: Setting, template: &Arc<Template>, out: Output) -> Result<Output> {
    static RUNS: AtomicUsize = AtomicUsize::new(0);
    let mut run = Run {
        setting,
        autoescape: false,
        id: RUNS.fetch_add(1, Ordering::Relaxed),
        grains: setting.variables.get("grains").and_then(|grains| grains.as_dict().map(Dict::identity)),
        template: template.clone(),
        line: 1,
        out,
        scopes: scope::Scopes::default(),
        family: inherit::Family::default(),
        imports: import::Imports::default(),
        last_miss: None,
        steps_left: setting.renderer.options.max_steps,
        calls: 0,
        nesting: 0,
    };
    run.scopes.enter(None)?;
    run.whole_template(template)?;
    Ok(run.out)
}

impl Run<'_> {
    #[inline]
    pub fn spend(&mut self, steps: usize) -> Result<()> {
        let Some(left) = self.steps_left.checked_sub(steps as u64) else {
            return self.exhausted();
        };
        self.steps_left = left;
        Ok(())
    }

    #[cold]
    fn exhausted(&mut self) -> Result<()> {
        self.steps_left = 0;
        fail!("the template does more than {} steps of work", self.setting.renderer.options.max_steps)
    }

    pub fn spend_on_text(&mut self, bytes: usize) -> Result<()> {
        check_text(bytes)?;
        self.spend(bytes / BYTES_PER_STEP)
    }

    pub fn spend_on_items(&mut self, count: usize) -> Result<()> {
        check_items(count)?;
        self.spend(count / 2)
    }

    /// Pays for a value that an operation has just made.
    pub fn made(&mut self, value: Value) -> Result<Value> {
        match &value {
            Value::Str(text) | Value::Markup(text) => self.spend_on_text(text.len())?,
            Value::Bytes(bytes) => self.spend_on_text(bytes.len())?,
            Value::List(list) => self.spend_on_items(list.len())?,
            Value::Tuple(items) => self.spend_on_items(items.len())?,
            _ => {}
        }
        Ok(value)
    }

    /// Pays in advance for a walk over all of `value`, which shared parts can make far larger than its memory.
    /// It leaves out the grains, because walking them computes them all.
    pub fn weigh(&mut self, value: &Value) -> Result<()> {
        self.weigh_within(value, self.grains, 0, &mut 0)
    }

    pub fn weigh_with_grains(&mut self, value: &Value) -> Result<()> {
        self.weigh_within(value, None, 0, &mut 0)
    }

    fn weigh_within(&mut self, value: &Value, skipped: Option<usize>, depth: usize, bytes: &mut usize) -> Result<()> {
        if depth > MAX_DEPTH {
            fail!("the data nests more than {} levels deep, or holds itself", MAX_DEPTH);
        }
        let size = value.as_bytes().map_or(0, <[u8]>::len);
        *bytes += size + 1 + depth;
        check_text(*bytes)?;
        self.spend(1 + size / BYTES_PER_STEP)?;
        let mut weigh = |item: &Value| self.weigh_within(item, skipped, depth + 1, bytes);
        match value {
            Value::List(list) => list.items().iter().try_for_each(weigh),
            Value::Tuple(items) => items.iter().try_for_each(weigh),
            Value::Dict(dict) if Some(dict.identity()) != skipped => {
                dict.table().iter().try_for_each(|(key, item)| weigh(key).and_then(|()| weigh(item)))
            }
            _ => Ok(()),
        }
    }

    /// Runs one node of the tree, and gives a fault from it the node's line.
    fn node<T>(&mut self, line: u32, run: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.nesting += 1;
        let outcome = if self.nesting > MAX_NESTING {
            Err(Fault::new(words!("blocks, expressions and calls nest more than {} deep", MAX_NESTING)))
        } else {
            self.spend(1).and_then(|()| run(self))
        };
        self.nesting -= 1;
        outcome.map_err(|fault| self.place(fault, line))
    }

    #[cold]
    fn place(&self, fault: Fault, line: u32) -> Fault {
        if fault.is_placed() {
            return fault;
        }
        let hint = self.hint_for(fault.message());
        fault.with_hint(hint).at(&self.template.name, &self.template.text, line)
    }

    /// Runs code of `template`, which the current line has `how` (included, called).
    fn visit<T>(
        &mut self,
        how: &'static str,
        template: &Arc<Template>,
        run: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        if self.calls >= MAX_CALL_DEPTH {
            let fault = Fault::new(words!("macros and includes nest more than {} deep", MAX_CALL_DEPTH));
            return Err(fault.with_hint(Some("does one of them reach itself without end?".into())));
        }
        let (outer, line) = (std::mem::replace(&mut self.template, template.clone()), self.line);
        self.calls += 1;
        let outcome = run(self);
        self.calls -= 1;
        (self.template, self.line) = (outer, line);
        outcome.map_err(|fault| fault.via(how, &self.template.name, line))
    }

    /// As [`visit`](Self::visit), for code that writes to the current output.
    fn visit_inline(
        &mut self,
        how: &'static str,
        template: &Arc<Template>,
        run: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let outer = self.out.enter(template, self.line);
        let outcome = self.visit(how, template, run);
        self.out.leave(outer);
        outcome
    }

    /// Collects in `out` what `run` writes.
    fn capture_in<T>(&mut self, out: Output, run: impl FnOnce(&mut Self) -> Result<T>) -> Result<(T, Output)> {
        let outer = std::mem::replace(&mut self.out, out);
        let outcome = run(self);
        let captured = std::mem::replace(&mut self.out, outer);
        Ok((outcome?, captured))
    }

    /// What `run` writes, as a value.
    fn capture<T>(&mut self, run: impl FnOnce(&mut Self) -> Result<T>) -> Result<(T, Value)> {
        let (outcome, out) = self.capture_in(Output::default(), run)?;
        Ok((outcome, if self.autoescape { Value::Markup(out.text.into()) } else { out.text.into() }))
    }
}
