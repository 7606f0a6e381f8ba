//! Salt's filters on lists, and on lists as sets.

use zester_value::{Dict, MAX_DEPTH, Value};

use super::Table;
use super::numbers::{number, to_float};
use super::select::{Path, sort_key};
use crate::eval::Run;
use crate::fault::{Fault, Result, fail};
use crate::python::{self, Arguments, Set, boxed, defined, is_iterable, methods, string, truth, usable};
use crate::syntax::ast::Operator;

pub const FILTERS: Table = &[
    ("unique", unique),
    ("sequence", |_, value, arguments| {
        arguments.none().map(|()| if is_collection(&value) { value } else { vec![value].into() })
    }),
    ("is_list", |_, value, arguments| arguments.none().map(|()| value.as_list().is_some().into())),
    ("is_iter", |_, value, arguments| arguments.none().and_then(|()| Ok(is_nested(defined(&value)?).into()))),
    ("min", |run, value, arguments| extreme(run, &value, arguments, false)),
    ("max", |run, value, arguments| extreme(run, &value, arguments, true)),
    ("avg", average),
    ("union", |run, value, arguments| combine(run, &value, arguments, "union", |_, _| true)),
    ("intersect", |run, value, arguments| {
        combine(run, &value, arguments, "intersection", |first, second| first && second)
    }),
    ("difference", |run, value, arguments| combine(run, &value, arguments, "difference", |_, second| !second)),
    ("symmetric_difference", |run, value, arguments| {
        combine(run, &value, arguments, "symmetric_difference", |first, second| first != second)
    }),
    ("compare_lists", compare),
    ("flatten", flatten),
    ("exactly_n_true", |run, value, arguments| has_true(run, &value, arguments.one("amount")?.size_or(1)?)),
    ("exactly_one_true", |run, value, arguments| arguments.none().and_then(|()| has_true(run, &value, 1))),
    ("substring_in_list", substring_in_list),
    ("sorted_ignorecase", sorted_ignoring_case),
];

fn is_collection(value: &Value) -> bool {
    matches!(value, Value::List(_) | Value::Tuple(_) | Value::Dict(_)) || value.as_object::<Set>().is_some()
}

fn is_nested(value: &Value) -> bool {
    value.as_str().is_none() && is_iterable(value)
}

/// Salt answers with a set for a string or a tuple. It does for a generator too, in an order that changes from run
/// to run, so here that gives a list.
fn gives_a_set(value: &Value) -> bool {
    matches!(value, Value::Str(_) | Value::Markup(_) | Value::Tuple(_))
}

/// Values of any type, with a quick search for those that can be hashed.
#[derive(Default)]
struct Bag {
    scalars: Dict,
    others: Vec<Value>,
}

impl Bag {
    fn of(run: &mut Run, items: &[Value]) -> Result<Self> {
        let mut bag = Self::default();
        items.iter().try_for_each(|item| bag.add(run, item).map(drop))?;
        Ok(bag)
    }

    fn has(&self, run: &mut Run, item: &Value) -> Result<bool> {
        if python::is_container(item) {
            run.spend(self.others.len())?;
            return run.position(&self.others, item).map(|found| found.is_some());
        }
        run.check_key(item).map(|()| self.scalars.lookup(item).is_some())
    }

    /// Says whether it is new.
    fn add(&mut self, run: &mut Run, item: &Value) -> Result<bool> {
        let is_new = !self.has(run, item)?;
        match (is_new, python::is_container(item)) {
            (true, true) => self.others.push(item.clone()),
            (true, false) => drop(self.scalars.insert(item, ())),
            (false, _) => {}
        }
        Ok(is_new)
    }
}

fn kept(items: impl IntoIterator<Item = Value>, mut keeps: impl FnMut(&Value) -> Result<bool>) -> Result<Value> {
    items.into_iter().filter_map(|item| keeps(&item).map(|keep| keep.then_some(item)).transpose()).collect()
}

fn unique(run: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    let [case_sensitive, attribute] = arguments.bind(["case_sensitive", "attribute"])?;
    let (items, path, mut seen) = (run.items(&value)?, Path::of(&attribute), Bag::default());
    if gives_a_set(&value) && attribute.given().is_none() {
        return run.set_of(items).map(boxed);
    }
    kept(items, |item| {
        let key = path.follow(run, item)?;
        let key = sort_key(run, key, case_sensitive.flag_or(true)?)?;
        seen.add(run, &key)
    })
}

fn extreme(run: &mut Run, value: &Value, arguments: Arguments, largest: bool) -> Result<Value> {
    let [case_sensitive, attribute] = arguments.bind(["case_sensitive", "attribute"])?;
    let (path, mut best) = (Path::of(&attribute), None);
    for item in run.items(value)? {
        let key = path.follow(run, &item)?;
        let key = sort_key(run, key, case_sensitive.flag_or(true)?)?;
        let is_better = match &best {
            None => true,
            Some((best, _)) if largest => run.less(best, &key)?,
            Some((best, _)) => run.less(&key, best)?,
        };
        if is_better {
            best = Some((key, item));
        }
    }
    best.map(|(_, item)| item).ok_or_else(|| Fault::new("the sequence is empty"))
}

fn average(run: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    arguments.none()?;
    if let Some(number) = to_float(&value)? {
        return Ok(number.into());
    }
    let items = run.items(&value)?;
    let total = items.iter().map(|item| number(item).map(|number| number.float())).sum::<Result<f64>>()?;
    run.arithmetic(Operator::Divide, &total.into(), &items.len().into())
}

fn combine(
    run: &mut Run,
    value: &Value,
    arguments: Arguments,
    method: &str,
    keeps: fn(bool, bool) -> bool,
) -> Result<Value> {
    let other = arguments.one("lst2")?.required()?;
    let first = run.items(usable(value)?)?;
    if gives_a_set(value) && gives_a_set(&other) {
        let set = boxed(run.set_of(first)?);
        let Some((_, method)) = methods::find(&set, method) else { fail!("a set has no method '{method}'") };
        return method(run, set, vec![other].into());
    }
    if other.as_str().is_some() && !keeps(false, true) {
        let mut seen = Bag::default();
        return kept(first, |item| Ok(keeps(true, run.contains(&other, item)?) && seen.add(run, item)?));
    }
    if value.as_str().is_some() != other.as_str().is_some() && keeps(false, true) {
        fail!("cannot combine a string with a list");
    }
    let second = run.items(&other)?;
    let (in_first, in_second, mut seen) = (Bag::of(run, &first)?, Bag::of(run, &second)?, Bag::default());
    kept(first.into_iter().chain(second), |item| {
        Ok(keeps(in_first.has(run, item)?, in_second.has(run, item)?) && seen.add(run, item)?)
    })
}

fn compare(run: &mut Run, old: Value, arguments: Arguments) -> Result<Value> {
    let (old, new) = (run.items(&old)?, run.items(&arguments.one("new")?.required()?)?);
    let changes = Dict::new();
    for (name, items, others) in [("new", &new, &old), ("old", &old, &new)] {
        let others = Bag::of(run, others)?;
        let only_here = kept(items.clone(), |item| Ok(!others.has(run, item)?))?;
        changes.extend(only_here.is_true().then(|| (name.into(), only_here)));
    }
    Ok(changes.into())
}

fn flatten(run: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    let [levels, keep_nulls] = arguments.bind(["levels", "preserve_nulls"])?;
    let (levels, keep_nulls) = (levels.size_or(i64::MAX)?, keep_nulls.flag()?);
    let (mut open, mut flat) = (vec![run.items(&value)?.into_iter()], Vec::new());
    while let Some(items) = open.last_mut() {
        run.spend(1)?;
        match items.next() {
            None => drop(open.pop()),
            Some(item)
                if !keep_nulls && (defined(&item)?.is_none() || matches!(item.as_str(), Some("None" | "null"))) => {}
            Some(_) if open.len() > MAX_DEPTH => {
                fail!("the list nests more than {} levels deep, or holds itself", MAX_DEPTH)
            }
            Some(item) if is_nested(&item) && open.len() <= levels => open.push(run.items(&item)?.into_iter()),
            Some(item) => flat.push(item),
        }
        crate::limits::check_items(flat.len())?;
    }
    Ok(flat.into())
}

fn has_true(run: &mut Run, value: &Value, count: usize) -> Result<Value> {
    let found = run.items(value)?.iter().map(|item| truth(item).map(usize::from)).sum::<Result<usize>>()?;
    Ok((found == count).into())
}

fn substring_in_list(run: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    for item in run.items(&arguments.one("list_to_search")?.required()?)? {
        if run.contains(&item, &value)? {
            return Ok(true.into());
        }
    }
    Ok(false.into())
}

fn sorted_ignoring_case(run: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    arguments.none()?;
    let pairs = run.items(&value)?.into_iter().map(|item| Ok((run.made(string(&item)?.to_lowercase().into())?, item)));
    let pairs = pairs.collect::<Result<_>>()?;
    run.sorted(pairs, false).map(Value::from)
}
