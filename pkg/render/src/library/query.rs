//! `json_query`: JMESPath, with the bounds that its crate lacks.

use jmespath::ast::Ast;
use zester_value::{Value, json};

use super::Table;
use crate::eval::Run;
use crate::fault::{Fault, Result, fail};
use crate::limits::MAX_ITEMS;
use crate::python::{self, Arguments, usable};
use crate::wording::Wording;

/// The parser and the interpreter recurse once for each step of a query.
const MAX_QUERY_BYTES: usize = 1000;

pub const FILTERS: Table = &[("json_query", query)];

fn query(run: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    let query = arguments.one("expr")?.text()?;
    if query.len() > MAX_QUERY_BYTES {
        fail!("the query is longer than {} bytes", MAX_QUERY_BYTES);
    }
    let failed = |error: jmespath::JmespathError| {
        Fault::new(Wording::private(error.reason, "the query is not valid for the data"))
    };
    let compiled = jmespath::compile(&query).map_err(failed)?;
    run.weigh_with_grains(usable(&value)?)?;
    // Going through JSON text turns keys of other types into strings.
    let text = json::dump(&value, &json::DumpOptions::default())
        .map_err(|error| Fault::new(Wording::private(error.message, "the data is not JSON")))?;
    run.spend((text.len() + query.len()).saturating_mul(growth(compiled.as_ast())?) / 8)?;
    let found = compiled
        .search(
            jmespath::Variable::from_json(&text)
                .map_err(|error| Fault::new(Wording::private(error, "the data is not JSON")))?,
        )
        .map_err(failed)?;
    json::load(&python::bounded(format_args!("{found}"))?)
        .map_err(|error| Fault::new(Wording::private(error.message, "the data is not JSON")))
}

/// About how many times larger than its input the result can be: `[@, @] | [@, @]` doubles it twice.
fn growth(query: &Ast) -> Result<usize> {
    let total = |parts: &mut dyn Iterator<Item = &Ast>| {
        parts
            .map(growth)
            .try_fold(0usize, |total, part| Ok::<_, Fault>(total.saturating_add(part?)))
            .map(|total| total.max(1))
    };
    match query {
        Ast::Subexpr { lhs, rhs, .. } | Ast::Projection { lhs, rhs, .. } => {
            Ok(growth(lhs)?.saturating_mul(growth(rhs)?))
        }
        Ast::Comparison { lhs, rhs, .. }
        | Ast::And { lhs, rhs, .. }
        | Ast::Or { lhs, rhs, .. }
        | Ast::Condition { predicate: lhs, then: rhs, .. } => Ok(growth(lhs)?.max(growth(rhs)?)),
        Ast::Expref { ast: node, .. }
        | Ast::Flatten { node, .. }
        | Ast::Not { node, .. }
        | Ast::ObjectValues { node, .. } => growth(node),
        Ast::MultiList { elements, .. } => total(&mut elements.iter()),
        Ast::MultiHash { elements, .. } => total(&mut elements.iter().map(|entry| &entry.value)),
        Ast::Function { args, .. } => {
            args.iter().try_fold(2usize, |product, argument| Ok(product.saturating_mul(growth(argument)?)))
        }
        // The crate overflows on a step near the largest integer.
        Ast::Slice { step, .. } if step.unsigned_abs() as usize > MAX_ITEMS => {
            fail!("the step of a slice is too large")
        }
        Ast::Slice { .. } | Ast::Identity { .. } | Ast::Field { .. } | Ast::Index { .. } | Ast::Literal { .. } => Ok(1),
    }
}
