use zester_value::{Dict, Value};

use super::Table;
use crate::eval::{NESTING_STEPS, Run};
use crate::fault::{Fault, Result, fail};
use crate::limits::MAX_RANGE;
use crate::python::{self, Arguments, Cycler, Function, Joiner, Namespace, Range, boxed, integer, methods, truth};
use crate::wording::Wording;

const GLOBALS: Table = &[
    ("range", range),
    ("dict", |run, _, arguments| filled(run, Dict::new(), arguments).map(Value::Dict)),
    ("odict", |run, _, arguments| filled(run, Dict::ordered(), arguments).map(Value::Dict)),
    ("namespace", |run, _, arguments| filled(run, Dict::new(), arguments).map(Namespace).map(boxed)),
    ("raise", |_, _, arguments| {
        Err(Fault::new(Wording::private(
            format!("TemplateError: {}", python::text(&arguments.one("msg")?.required()?)?),
            "the template calls raise()",
        )))
    }),
    ("cycler", cycler),
    ("joiner", |_, _, arguments| {
        Ok(boxed(Joiner { separator: python::text(&arguments.one("sep")?.or(", "))?.into(), used: false.into() }))
    }),
    ("show_full_context", full_context),
    ("ifelse", if_else),
    ("lipsum", |_, _, _| fail!("it is not supported")),
];

pub fn global(name: &str) -> Option<Value> {
    let (name, builtin) = *GLOBALS.iter().find(|(known, _)| *known == name)?;
    Some(boxed(Function { name, builtin, owner: Value::None }))
}

pub fn global_names() -> impl Iterator<Item = &'static str> {
    GLOBALS.iter().map(|(name, _)| *name)
}

fn filled(run: &mut Run, dict: Dict, arguments: Arguments) -> Result<Dict> {
    methods::fill(run, &dict, arguments).map(|()| dict)
}

fn range(_: &mut Run, _: Value, arguments: Arguments) -> Result<Value> {
    let range = match arguments.all_positional()?.iter().map(integer).collect::<Result<Vec<_>>>()?[..] {
        [stop] => Range { start: 0, stop, step: 1 },
        [start, stop] => Range { start, stop, step: 1 },
        [_, _, 0] => fail!("the step must not be zero"),
        [start, stop, step] => Range { start, stop, step },
        _ => fail!("expected 1 to 3 arguments"),
    };
    if range.len() > MAX_RANGE {
        fail!("Range too big: it may have at most {} items", MAX_RANGE);
    }
    Ok(boxed(range))
}

fn cycler(run: &mut Run, _: Value, arguments: Arguments) -> Result<Value> {
    run.spend(NESTING_STEPS)?;
    let items = arguments.all_positional()?;
    if items.is_empty() {
        fail!("at least one item has to be provided");
    }
    Ok(boxed(Cycler { items, position: 0.into() }))
}

fn full_context(run: &mut Run, _: Value, arguments: Arguments) -> Result<Value> {
    arguments.none()?;
    let simple = |value: Value| {
        if matches!(value, Value::Object(_) | Value::Undefined(_)) {
            python::repr(&value).map(Value::from)
        } else {
            Ok(value)
        }
    };
    run.context().iter().map(|(name, value)| Ok((name, simple(value)?))).collect::<Result<Dict>>().map(Value::Dict)
}

/// `ifelse(target, value, target, value, default)`. A target is a match on this minion, or a boolean.
fn if_else(run: &mut Run, _: Value, mut arguments: Arguments) -> Result<Value> {
    let [kind, minion_id, merge, merge_lists] =
        ["tgt_type", "minion_id", "merge", "merge_lists"].map(|name| arguments.take_named(name));
    let matcher = format!("match.{}", kind.as_ref().map_or(Ok("compound"), python::string)?);
    let values = arguments.all_positional()?;
    let (pairs, [default]) = values.as_chunks::<2>() else { fail!("it must have an odd number of arguments") };
    for [target, value] in pairs {
        let matched = match target.as_str() {
            Some(_) => {
                run.call_salt(&matcher, Vec::from_iter([target.clone()].into_iter().chain(minion_id.clone())).into())?
            }
            None => target.clone(),
        };
        if !truth(&matched)? {
            continue;
        }
        let Some(merge) = merge.filter(Value::is_true) else { return Ok(value.clone()) };
        if value.is_none() {
            return Ok(merge);
        }
        run.weigh(&merge)?;
        let merge_lists = merge_lists.is_some_and(|flag| flag.is_true());
        zester_value::merge::update(python::mapping(value)?, python::mapping(&merge.deep_copy())?, merge_lists);
        return Ok(value.clone());
    }
    Ok(default.clone())
}
