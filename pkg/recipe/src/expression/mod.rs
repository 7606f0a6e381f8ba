//! Conditions, and text with `{{ }}` in it. There are no functions, no arithmetic and no coercion.

mod evaluate;
mod parse;
mod text;

use std::cmp::Ordering;

use zester_value::Value;

pub use evaluate::Scope;
pub use text::{Interpolated, Text};

/// `None` is unknown: it depends on a command that has not run.
pub type Evaluated = Result<Option<Value>, String>;

#[derive(Clone, Debug, PartialEq)]
pub enum Reference {
    Var(String),
    /// Such as `os.family`.
    Fact(String),
    Register {
        name: String,
        field: String,
    },
    Item,
    Result(String),
    Template(String),
}

#[derive(Clone, Debug)]
pub enum Expression {
    Literal(Value),
    Reference(Reference),
    Not(Box<Expression>),
    /// `&&` if the flag is false, `||` if it is true: the flag is the value that decides.
    Chain(bool, Vec<Expression>),
    Equality {
        is_equal: bool,
        operands: Box<[Expression; 2]>,
    },
    Order {
        accepted: &'static [Ordering],
        operands: Box<[Expression; 2]>,
    },
}

impl Expression {
    pub fn references(&self) -> Vec<&Reference> {
        match self {
            Self::Literal(_) => Vec::new(),
            Self::Reference(reference) => vec![reference],
            Self::Not(inner) => inner.references(),
            Self::Chain(_, operands) => operands.iter().flat_map(Self::references).collect(),
            Self::Equality { operands, .. } | Self::Order { operands, .. } => {
                operands.iter().flat_map(Self::references).collect()
            }
        }
    }
}

#[cfg(test)]
mod tests;
