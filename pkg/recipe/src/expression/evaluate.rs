use std::cmp::Ordering;

use zester_value::Value;

use super::{Evaluated, Expression, Reference};

/// Gives each reference its value.
pub type Scope<'a> = &'a dyn Fn(&Reference) -> Evaluated;

impl Expression {
    pub fn evaluate(&self, scope: Scope) -> Evaluated {
        let both = |[left, right]: &[Self; 2]| Ok::<_, String>(left.evaluate(scope)?.zip(right.evaluate(scope)?));
        let truth = match self {
            Self::Literal(value) => return Ok(Some(value.clone())),
            Self::Reference(reference) => return scope(reference),
            Self::Not(inner) => inner.truth(scope)?.map(|flag| !flag),
            Self::Chain(deciding, operands) => chain(*deciding, operands, scope)?,
            Self::Equality { is_equal, operands } => {
                both(operands)?.map(|(a, b)| equal(&a, &b)).transpose()?.map(|it| it == *is_equal)
            }
            Self::Order { accepted, operands } => {
                both(operands)?.map(|(a, b)| order(&a, &b)).transpose()?.map(|it| accepted.contains(&it))
            }
        };
        Ok(truth.map(Value::Bool))
    }

    /// `None` if it is unknown.
    pub fn truth(&self, scope: Scope) -> Result<Option<bool>, String> {
        let as_bool = |value: Value| {
            value.as_bool().ok_or_else(|| format!("a condition must be true or false, not {}", value.kind()))
        };
        self.evaluate(scope)?.map(as_bool).transpose()
    }
}

fn chain(deciding: bool, operands: &[Expression], scope: Scope) -> Result<Option<bool>, String> {
    let mut outcome = Some(!deciding);
    for operand in operands {
        match operand.truth(scope)? {
            Some(flag) if flag == deciding => return Ok(Some(deciding)),
            Some(_) => {}
            None => outcome = None,
        }
    }
    Ok(outcome)
}

fn equal(left: &Value, right: &Value) -> Result<bool, String> {
    match (left, right) {
        (Value::None, Value::None) | (Value::Bool(_), Value::Bool(_)) => Ok(left == right),
        _ => order(left, right).map(Ordering::is_eq),
    }
}

fn order(left: &Value, right: &Value) -> Result<Ordering, String> {
    let order = match (left, right) {
        (Value::Int(left), Value::Int(right)) => Some(left.cmp(right)),
        (Value::Str(left), Value::Str(right)) => Some(left.cmp(right)),
        _ => left.as_f64().zip(right.as_f64()).and_then(|(left, right)| left.partial_cmp(&right)),
    };
    order.ok_or_else(|| format!("{} cannot be compared with {} in this way", left.kind(), right.kind()))
}
