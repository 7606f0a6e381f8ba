use zester_value::Value;

use super::{NESTING_STEPS, Run};
use crate::fault::{Result, fail};
use crate::output::Output;
use crate::python::{self, Namespace, truth};
use crate::syntax::ast::{Body, Expression, Filter, Format, Statement, StatementKind as Kind, Target};

/// How a statement ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    Normal,
    Break,
    Continue,
}

impl Run<'_> {
    pub(super) fn body(&mut self, body: &Body) -> Result<Flow> {
        for statement in body {
            self.line = statement.line;
            let flow = self.node(statement.line, |this| this.statement(statement))?;
            if flow != Flow::Normal {
                return Ok(flow);
            }
        }
        Ok(Flow::Normal)
    }

    fn statement(&mut self, Statement { line, kind }: &Statement) -> Result<Flow> {
        match kind {
            Kind::Text(text) => {
                self.spend_on_text(text.len())?;
                self.out.write(text, *line, true)?;
            }
            Kind::Print(_) if self.out.muted => {}
            Kind::Print(expression) => {
                let value = self.evaluate(expression)?;
                self.print(&value, *line)?;
            }
            Kind::Do(expression) => drop(self.evaluate(expression)?),
            Kind::If { branches, otherwise } => return self.branch(branches, otherwise),
            Kind::For(each) => {
                let items = self.evaluate(&each.items)?;
                return self.for_loop(each, &items, 0);
            }
            Kind::Break => return Ok(Flow::Break),
            Kind::Continue => return Ok(Flow::Continue),
            Kind::Set(target, expression) => {
                let value = self.evaluate(expression)?;
                self.assign(target, value)?;
            }
            Kind::SetBlock { target, filters, body } => {
                return self.filtered(filters, body, |this, value| this.assign(target, value));
            }
            Kind::FilterBlock { filters, body } => {
                return self.filtered(filters, body, |this, value| this.write(&value, *line));
            }
            Kind::Load { target, format, body } => self.load_block(target, *format, body)?,
            Kind::With { assignments, body } => return self.with_block(assignments, body),
            Kind::AutoEscape(enabled, body) => return self.autoescape_block(enabled, body),
            Kind::Macro(definition) => {
                let value = self.closure(definition);
                self.scopes.set(&definition.name, value);
            }
            Kind::CallBlock { callee, arguments, caller } => {
                let text = self.call_block(callee, arguments, caller)?;
                self.write(&text, *line)?;
            }
            Kind::Include { names, ignore_missing, with_context } => {
                self.include(names, *ignore_missing, *with_context)?
            }
            Kind::Import { name, with_context, binding } => self.import(name, *with_context, binding)?,
            Kind::Extends(name) => self.extend(name)?,
            Kind::Block(block) => self.place_block(block)?,
        }
        Ok(Flow::Normal)
    }

    fn print(&mut self, value: &Value, line: u32) -> Result<()> {
        if python::is_container(value) {
            self.weigh(value)?;
        }
        let text = match value {
            Value::Markup(text) => (&**text).into(),
            _ if self.autoescape && value.as_object::<super::Module>().is_none() => {
                python::escape_html(&python::printed(value)?).into()
            }
            _ => python::printed(value)?,
        };
        self.spend_on_text(text.len())?;
        self.out.write(&text, line, false)
    }

    /// Writes the result of a block, which is already escaped.
    fn write(&mut self, value: &Value, line: u32) -> Result<()> {
        let text = python::text(value)?;
        self.spend_on_text(text.len())?;
        self.out.write(&text, line, false)
    }

    fn branch(&mut self, branches: &[(Expression, Body)], otherwise: &Body) -> Result<Flow> {
        for (condition, body) in branches {
            if self.holds(condition)? {
                return self.body(body);
            }
        }
        self.body(otherwise)
    }

    pub(super) fn holds(&mut self, condition: &Expression) -> Result<bool> {
        truth(&self.evaluate(condition)?).map_err(|fault| self.place(fault, condition.line))
    }

    pub(super) fn assign(&mut self, target: &Target, value: Value) -> Result<()> {
        match target {
            Target::Name(name) => self.scopes.set(name, value),
            Target::Attribute(owner, attribute) => {
                let owner = self.variable(owner);
                let Some(Namespace(attributes)) = python::defined(&owner)?.as_object() else {
                    fail!("cannot assign attribute on non-namespace object");
                };
                if value.as_object::<Namespace>().is_some() {
                    self.spend(NESTING_STEPS)?;
                }
                attributes.insert(attribute.text.clone(), value);
            }
            Target::Tuple(targets) => {
                let items = self.items(&value)?;
                if items.len() != targets.len() {
                    let problem = if items.len() > targets.len() { "too many" } else { "not enough" };
                    fail!("{problem} values to unpack (expected {}, got {})", targets.len(), items.len());
                }
                targets.iter().zip(items).try_for_each(|(target, item)| self.assign(target, item))?;
            }
        }
        Ok(())
    }

    /// Gives `finish` what `body` writes, after the filters. A `break` in the body drops it.
    fn filtered(
        &mut self,
        filters: &[Filter],
        body: &Body,
        finish: impl FnOnce(&mut Self, Value) -> Result<()>,
    ) -> Result<Flow> {
        let (flow, text) = self.capture(|this| this.nested(|this| this.body(body)))?;
        if flow == Flow::Normal {
            let value = filters.iter().try_fold(text, |value, filter| self.filter(filter, value))?;
            finish(self, value)?;
        }
        Ok(flow)
    }

    fn load_block(&mut self, target: &Target, format: Format, body: &Body) -> Result<()> {
        let (_, out) = self.capture_in(Output::traced(&self.template), |this| this.nested(|this| this.body(body)))?;
        let data = self.load_data(format, &out)?;
        self.assign(target, data)
    }

    fn with_block(&mut self, assignments: &[(Target, Expression)], body: &Body) -> Result<Flow> {
        let values = assignments.iter().map(|(_, value)| self.evaluate(value)).collect::<Result<Vec<_>>>()?;
        self.nested(|this| {
            assignments.iter().zip(values).try_for_each(|((target, _), value)| this.assign(target, value))?;
            this.body(body)
        })
    }

    fn autoescape_block(&mut self, enabled: &Expression, body: &Body) -> Result<Flow> {
        let enabled = self.holds(enabled)?;
        let outer = std::mem::replace(&mut self.autoescape, enabled);
        let flow = self.nested(|this| this.body(body));
        self.autoescape = outer;
        flow
    }
}
