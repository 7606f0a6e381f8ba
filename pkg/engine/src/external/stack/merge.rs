//! How a layer joins the stack. A mapping names its strategy under the key `__`, and a list in a first item that has it.

use zester_state::prelude::*;

const MARK: &str = "__";

#[derive(Clone, Copy, PartialEq)]
enum Strategy {
    MergeLast,
    MergeFirst,
    Overwrite,
    Remove,
}

fn strategy(named: Option<Value>) -> Result<Strategy> {
    Ok(match named.map(|name| name.to_string()).as_deref() {
        None | Some("merge-last") => Strategy::MergeLast,
        Some("merge-first") => Strategy::MergeFirst,
        Some("overwrite") => Strategy::Overwrite,
        Some("remove") => Strategy::Remove,
        Some(_) => fail!("a strategy must be overwrite, merge-first, merge-last or remove"),
    })
}

/// The strategy that a list names, and its other items.
fn split(list: &List) -> (Option<Value>, Vec<Value>) {
    let named = list.get(0).and_then(|first| first.get(MARK));
    let items = list.iter().skip(named.is_some().into()).collect();
    (named, items)
}

fn without_marks(value: Value) -> Value {
    match &value {
        Value::Dict(dict) => unmarked(dict).into(),
        Value::List(list) => split(list).1.into(),
        _ => value,
    }
}

fn unmarked(dict: &Dict) -> Dict {
    dict.iter().filter(|(key, _)| *key != MARK).map(|(key, value)| (key, without_marks(value))).collect()
}

pub fn mappings(stack: Dict, layer: &Dict) -> Result<Dict> {
    let strategy = strategy(layer.get(MARK))?;
    if strategy == Strategy::Overwrite {
        return Ok(unmarked(layer));
    }
    for (key, new) in layer.iter().filter(|(key, _)| *key != MARK) {
        let merged = match (strategy, stack.lookup(&key)) {
            (Strategy::Remove, _) => {
                stack.take(&key);
                continue;
            }
            (_, None) => without_marks(new),
            (Strategy::MergeFirst, Some(old)) => values(without_marks(new), old)?,
            (_, Some(old)) => values(old, new)?,
        };
        stack.insert(key, merged);
    }
    Ok(stack)
}

fn values(weaker: Value, stronger: Value) -> Result<Value> {
    Ok(match (weaker, stronger) {
        (Value::Dict(weaker), Value::Dict(stronger)) => mappings(weaker, &stronger)?.into(),
        (Value::List(weaker), Value::List(stronger)) => {
            let (old, (named, new)) = (weaker.to_vec(), split(&stronger));
            match strategy(named)? {
                Strategy::MergeLast => [old, new].concat().into(),
                Strategy::MergeFirst => [new, old].concat().into(),
                Strategy::Overwrite => new.into(),
                Strategy::Remove => old.into_iter().filter(|item| !new.contains(item)).collect(),
            }
        }
        (_, stronger) => without_marks(stronger),
    })
}
