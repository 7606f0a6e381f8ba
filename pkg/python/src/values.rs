//! Values as the worker's JSON. What JSON lacks travels as `{TAG: [kind, content]}`.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use zester_render::Held;
use zester_value::{Dict, Undefined, Value, dict};

use crate::Fault;

const TAG: &str = "__zester__";
/// As in the worker. A tag takes up to four of the levels that the JSON reader allows.
const MAX_DEPTH: usize = 45;

/// What a Python set becomes. Only templates have sets.
#[derive(Clone, Copy, PartialEq)]
pub enum Sets {
    Kept,
    AsLists,
}

pub fn encode(value: &Value) -> Result<Value, Fault> {
    encode_at(value, 0)
}

fn encode_at(value: &Value, depth: usize) -> Result<Value, Fault> {
    let tagged = |kind: &str, content: Value| Value::from(dict! { TAG => vec![kind.into(), content] });
    let each = |items: &[Value]| items.iter().map(|item| encode_at(item, depth + 1)).collect::<Result<Value, _>>();
    let refused = |what: &str| Err(Fault::Other(format!("{what} cannot be passed to Python")));
    Ok(match value {
        _ if depth > MAX_DEPTH => return refused("data that nests this deep"),
        Value::List(list) => each(&list.to_vec())?,
        Value::Tuple(items) => tagged("tuple", each(items)?),
        Value::Bytes(bytes) => tagged("bytes", STANDARD.encode(bytes).into()),
        Value::Dict(dict) if dict.keys().all(|key| key.as_str().is_some_and(|key| key != TAG)) => {
            dict.iter().map(|(key, item)| Ok((key, encode_at(&item, depth + 1)?))).collect::<Result<Dict, _>>()?.into()
        }
        Value::Dict(dict) => tagged("dict", dict.iter().map(|pair| each(&[pair.0, pair.1])).collect::<Result<_, _>>()?),
        Value::Undefined(Undefined::Strict(why)) => tagged("undefined", why.clone().into()),
        Value::Undefined(Undefined::Lenient) => Value::None,
        Value::Object(_) if let Some(held) = value.as_object::<Held>() => tagged("object", held.handle.clone()),
        Value::Object(object) => match zester_render::members_of(value) {
            Some(members) => tagged("set", each(&members)?),
            None => return refused(&format!("a template's {}", object.type_name())),
        },
        plain => plain.clone(),
    })
}

/// The one value for a handle, with the outline that came last.
fn held(objects: &Dict, handle: &Value, outline: &Dict) -> Option<Value> {
    let new = || Value::Object(std::sync::Arc::new(Held { handle: handle.clone(), outline: Default::default() }));
    let object = objects.get(handle.as_str()?).unwrap_or_else(new);
    object.as_object::<Held>()?.renew(outline.clone());
    objects.insert(handle, &object);
    Some(object)
}

/// `None` for a tag that the worker does not write. The JSON reader has bounded the depth. `objects` has those that
/// the worker holds, by their handles.
pub fn decode(value: &Value, sets: Sets, objects: &Dict) -> Option<Value> {
    let each =
        |items: &Value| items.to_vec()?.iter().map(|item| decode(item, sets, objects)).collect::<Option<Vec<_>>>();
    let Value::Dict(dict) = value else {
        return if value.as_list().is_some() { each(value).map(Value::from) } else { Some(value.clone()) };
    };
    let Some(tagged) = dict.get(TAG) else {
        return dict
            .iter()
            .map(|(key, item)| Some((key, decode(&item, sets, objects)?)))
            .collect::<Option<_>>()
            .map(Value::Dict);
    };
    let [kind, content] = &tagged.to_vec()?[..] else { return None };
    Some(match kind.as_str()? {
        "tuple" => Value::Tuple(each(content)?.into()),
        "bytes" => Value::bytes(STANDARD.decode(content.as_str()?).ok()?),
        "undefined" => Value::Undefined(Undefined::Strict(content.as_str()?.into())),
        "object" => held(objects, &content.get("handle")?, content.as_dict()?)?,
        "set" if sets == Sets::Kept => zester_render::set_of(each(content)?.into_iter().filter(Value::is_hashable)),
        "set" => each(content)?.into(),
        "dict" => {
            let entry = |pair: &Value| <[Value; 2]>::try_from(pair.to_vec()?).ok().filter(|[key, _]| key.is_hashable());
            Value::Dict(each(content)?.iter().map(|pair| entry(pair).map(<(_, _)>::from)).collect::<Option<_>>()?)
        }
        _ => return None,
    })
}

/// The argument at a position, or of a name.
pub fn argument(args: &[Value], kwargs: &Dict, key: &Value) -> Option<Value> {
    match key.as_i64() {
        Some(position) => args.get(usize::try_from(position).ok()?).cloned(),
        None => kwargs.lookup(key),
    }
}

/// Gives a list or a dict the content that Python left in its copy.
pub fn copy_back(original: &Value, changed: &Value) {
    match (original, changed) {
        (Value::List(original), Value::List(changed)) => original.edit(|items| *items = changed.to_vec()),
        (Value::Dict(original), Value::Dict(changed)) => {
            original.clear();
            original.extend(changed.iter());
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_json_lacks_survives_and_a_key_that_looks_like_the_tag_is_only_a_key() {
        let pair = Value::Tuple([1.into(), Value::bytes([0, 255])].into());
        let value = Value::from(dict! { 80 => &pair, "inner" => dict! { TAG => vec!["tuple", "no"] }, pair => () });
        assert_eq!(decode(&encode(&value).unwrap(), Sets::AsLists, &Dict::new()), Some(value));
    }

    #[test]
    fn a_list_that_holds_itself_and_a_damaged_tag_are_refused() {
        let list = zester_value::List::new();
        list.push(list.clone());
        assert!(encode(&list.clone().into()).is_err());
        list.edit(Vec::clear);
        for tagged in [Value::from(1), vec!["tuple"].into(), vec!["bytes", "%"].into(), vec!["other", ""].into()] {
            assert_eq!(decode(&dict! { TAG => tagged }.into(), Sets::Kept, &Dict::new()), None);
        }
    }
}
