use zester_value::{Dict, Undefined, Value};

use super::{NESTING_STEPS, Run};
use crate::fault::{Fault, Result};
use crate::library;
use crate::python::{self, truth};
use crate::syntax::ast::{Comparison, Expression, ExpressionKind as Kind, Filter, Role};

impl Run<'_> {
    pub(super) fn evaluate(&mut self, expression: &Expression) -> Result<Value> {
        self.node(expression.line, |this| this.expression(expression))
    }

    fn expression(&mut self, Expression { line, kind }: &Expression) -> Result<Value> {
        match kind {
            Kind::Constant(value) => Ok(value.clone()),
            Kind::Variable(name) => Ok(self.variable(name)),
            Kind::List(items) => self.members(items).map(Value::from),
            Kind::Tuple(items) => self.members(items).map(python::tuple),
            Kind::Dict(entries) => self.dict_literal(entries),
            Kind::Not(operand) => self.holds(operand).map(|holds| (!holds).into()),
            Kind::Negate(operand) => python::negate(&self.evaluate(operand)?),
            Kind::And(operands) => self.short_circuit(operands, false),
            Kind::Or(operands) => self.short_circuit(operands, true),
            Kind::Concat(parts) => self.concatenate(parts),
            Kind::Arithmetic(operator, operands) => {
                let (left, right) = self.both(operands)?;
                self.arithmetic(*operator, &left, &right)
            }
            Kind::Compare(first, links) => self.comparisons(first, links).map(Value::Bool),
            Kind::If { condition, then, otherwise } => match (self.holds(condition)?, otherwise) {
                (true, _) => self.evaluate(then),
                (false, Some(otherwise)) => self.evaluate(otherwise),
                (false, None) => Ok(Value::Undefined(Undefined::Lenient)),
            },
            Kind::Attribute(owner, name) => {
                let owner = self.evaluate(owner)?;
                self.attribute(&owner, &name.text)
            }
            Kind::Item(operands) => {
                let (owner, key) = self.both(operands)?;
                self.item(&owner, &key)
            }
            Kind::Slice(owner, bounds) => self.sliced(owner, bounds),
            Kind::Call(callee, arguments) => self.call_expression(callee, arguments, *line),
            Kind::Filter(input, filter) => {
                let input = self.evaluate(input)?;
                self.filter(filter, input)
            }
        }
    }

    fn both(&mut self, [left, right]: &[Expression; 2]) -> Result<(Value, Value)> {
        Ok((self.evaluate(left)?, self.evaluate(right)?))
    }

    /// A value that goes into a container.
    fn member(&mut self, expression: &Expression) -> Result<Value> {
        let value = self.evaluate(expression)?;
        if python::is_container(&value) {
            self.spend(NESTING_STEPS)?;
        }
        Ok(value)
    }

    fn members(&mut self, expressions: &[Expression]) -> Result<Vec<Value>> {
        expressions.iter().map(|expression| self.member(expression)).collect()
    }

    fn dict_literal(&mut self, entries: &[(Expression, Expression)]) -> Result<Value> {
        let entries = entries.iter().map(|(key, value)| {
            let key = self.evaluate(key)?;
            self.check_key(&key)?;
            Ok((key, self.member(value)?))
        });
        entries.collect::<Result<Dict>>().map(Value::Dict)
    }

    fn short_circuit(&mut self, [left, right]: &[Expression; 2], stops_at: bool) -> Result<Value> {
        let left = self.evaluate(left)?;
        if truth(&left)? == stops_at { Ok(left) } else { self.evaluate(right) }
    }

    fn concatenate(&mut self, parts: &[Expression]) -> Result<Value> {
        let parts = parts.iter().map(|part| self.evaluate(part)).collect::<Result<Vec<_>>>()?;
        let joined =
            python::join("", &parts, self.autoescape && parts.iter().any(|part| matches!(part, Value::Markup(_))))?;
        self.made(joined)
    }

    fn comparisons(&mut self, first: &Expression, links: &[(Comparison, Expression)]) -> Result<bool> {
        let mut left = self.evaluate(first)?;
        for (comparison, right) in links {
            let right = self.evaluate(right)?;
            if !self.compare(*comparison, &left, &right)? {
                return Ok(false);
            }
            left = right;
        }
        Ok(true)
    }

    fn sliced(&mut self, owner: &Expression, bounds: &[Option<Expression>; 3]) -> Result<Value> {
        let owner = self.evaluate(owner)?;
        let mut values = [Value::None, Value::None, Value::None];
        for (value, bound) in values.iter_mut().zip(bounds) {
            if let Some(bound) = bound {
                *value = self.evaluate(bound)?;
            }
        }
        self.slice(&owner, &values)
    }

    pub(super) fn filter(&mut self, filter: &Filter, input: Value) -> Result<Value> {
        let Some(function) = filter.function else {
            let (message, hint) = library::unknown(filter.role, &filter.name.text);
            return Err(Fault::new(message).with_hint(hint));
        };
        let arguments = self.arguments(&filter.arguments)?;
        let role = match filter.role {
            Role::Filter => "filter",
            Role::Test => "test",
        };
        let outcome = self.builtin(function, input, arguments);
        let result = outcome.map_err(|fault| fault.within(|| format!("{role} '{}'", filter.name)))?;
        self.spend(if python::is_container(&result) { NESTING_STEPS / 2 } else { 0 })?;
        Ok(result)
    }
}
