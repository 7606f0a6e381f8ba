//! Python's `zip` and `itertools`, which Salt offers as filters.

use zester_value::Value;

use super::Table;
use crate::eval::Run;
use crate::fault::{Result, fail};
use crate::limits::check_items;
use crate::python::{Arguments, Generator, integer, truth, tuple};

pub const FILTERS: Table = &[
    ("zip", |run, value, arguments| zip(run, value, arguments, None)),
    ("zip_longest", |run, value, mut arguments| {
        let filler = arguments.take_named("fillvalue").unwrap_or_default();
        zip(run, value, arguments, Some(filler))
    }),
    ("compress", compress),
    ("product", product),
    ("permutations", |run, value, arguments| {
        choose(run, &value, arguments, true, |chosen, next| !chosen.contains(&next))
    }),
    ("combinations", |run, value, arguments| {
        choose(run, &value, arguments, false, |chosen, next| chosen.last() < Some(&next))
    }),
    ("combinations_with_replacement", |run, value, arguments| {
        choose(run, &value, arguments, false, |chosen, next| chosen.last() <= Some(&next))
    }),
];

fn columns(run: &mut Run, first: Value, arguments: Arguments) -> Result<Vec<Vec<Value>>> {
    [first].into_iter().chain(arguments.all_positional()?).map(|column| run.items(&column)).collect()
}

fn zip(run: &mut Run, value: Value, arguments: Arguments, filler: Option<Value>) -> Result<Value> {
    let columns = columns(run, value, arguments)?;
    let lengths = columns.iter().map(Vec::len);
    let length = if filler.is_some() { lengths.max() } else { lengths.min() }.unwrap_or(0);
    run.spend_on_items(length.saturating_mul(columns.len()))?;
    let row =
        |index| tuple(columns.iter().filter_map(|column: &Vec<_>| column.get(index).or(filler.as_ref()).cloned()));
    Ok(Generator::of((0..length).map(row).collect()))
}

fn compress(run: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    let (items, selectors) = (run.items(&value)?, run.items(&arguments.one("selectors")?.required()?)?);
    let kept = items
        .into_iter()
        .zip(&selectors)
        .filter_map(|(item, keep)| truth(keep).map(|keep| keep.then_some(item)).transpose());
    kept.collect::<Result<_>>().map(Generator::of)
}

/// Whether an index may follow those already chosen.
type Rule = fn(&[usize], usize) -> bool;

/// Every way to take one item from each pool, in order.
fn arrangements(run: &mut Run, pools: &[&[Value]], allows: Rule) -> Result<Value> {
    let mut rows: Vec<Vec<usize>> = vec![Vec::new()];
    for (depth, pool) in pools.iter().enumerate() {
        let mut longer = Vec::new();
        for row in &rows {
            run.spend(pool.len().saturating_mul(depth + 1))?;
            longer.extend((0..pool.len()).filter(|next| allows(row, *next)).map(|next| [&row[..], &[next]].concat()));
            check_items(longer.len().saturating_mul(depth + 1))?;
        }
        rows = longer;
    }
    let picked = |row: Vec<usize>| tuple(row.into_iter().zip(pools).map(|(index, pool)| pool[index].clone()));
    Ok(Generator::of(rows.into_iter().map(picked).collect()))
}

fn count(run: &mut Run, value: &Value, each: usize) -> Result<usize> {
    let Ok(count) = usize::try_from(integer(value)?) else { fail!("the count must not be negative") };
    run.spend_on_items(count.saturating_mul(each)).map(|()| count)
}

fn product(run: &mut Run, value: Value, mut arguments: Arguments) -> Result<Value> {
    let repeat = arguments.take_named("repeat").unwrap_or(Value::Int(1));
    let columns = columns(run, value, arguments)?;
    let pools = columns.iter().map(Vec::as_slice).collect::<Vec<_>>().repeat(count(run, &repeat, columns.len())?);
    arrangements(run, &pools, |_, _| true)
}

fn choose(
    run: &mut Run,
    value: &Value,
    arguments: Arguments,
    takes_all_by_default: bool,
    allows: Rule,
) -> Result<Value> {
    let (items, size) = (run.items(value)?, arguments.one("r")?);
    let size =
        if takes_all_by_default && size.given().is_none() { items.len() } else { count(run, &size.required()?, 1)? };
    arrangements(run, &vec![&items[..]; size], allows)
}
