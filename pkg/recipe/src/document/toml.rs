use std::sync::Arc;

use toml::Spanned;
use toml::de::{DeTable, DeValue};
use zester_value::text::line_at;

use super::{Data, Node, at};
use crate::{Result, invalid};

pub fn parse(file: &Arc<str>, text: &str) -> Result<Node> {
    let table = DeTable::parse(text).map_err(|error| {
        invalid(&at(file, line_at(text.as_bytes(), error.span().map_or(0, |span| span.start))), error.message())
    })?;
    let breaks: Vec<_> = text.match_indices('\n').map(|(offset, _)| offset).collect();
    node(file, &breaks, &Spanned::new(0..0, DeValue::Table(table.into_inner())))
}

/// `breaks` are the offsets of the newlines. The parser has already limited the depth.
fn node(file: &Arc<str>, breaks: &[usize], value: &Spanned<DeValue>) -> Result<Node> {
    let line = breaks.partition_point(|offset| *offset < value.span().start) + 1;
    let origin = at(file, u32::try_from(line).unwrap_or(u32::MAX));
    let out_of_range = || invalid(&origin, "a number must be finite, and fit in 64 bits");
    let data = match value.get_ref() {
        DeValue::String(text) => Data::Scalar(text.as_ref().into()),
        DeValue::Boolean(flag) => Data::Scalar((*flag).into()),
        DeValue::Integer(number) => {
            Data::Scalar(i64::from_str_radix(number.as_str(), number.radix()).map_err(|_| out_of_range())?.into())
        }
        DeValue::Float(number) => Data::Scalar(
            number.as_str().parse::<f64>().ok().filter(|it| it.is_finite()).ok_or_else(out_of_range)?.into(),
        ),
        DeValue::Datetime(_) => return Err(invalid(&origin, "a recipe may not use dates or times; quote it")),
        DeValue::Array(items) => Data::List(items.iter().map(|item| node(file, breaks, item)).collect::<Result<_>>()?),
        DeValue::Table(table) => {
            let entries = table.iter().map(|(key, value)| Ok((key.get_ref().to_string(), node(file, breaks, value)?)));
            Data::Map(entries.collect::<Result<_>>()?)
        }
    };
    Ok(Node { origin, data })
}
