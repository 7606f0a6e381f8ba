//! Arguments computed just before a state runs: `__slot__:salt:user.info(deploy).home ~ /bin`.

use zester_value::{Dict, Value, argument};

use crate::{Result, Scope, fail};

const PREFIX: &str = "__slot__:";

/// Salt looks for slots in an argument, in its items, and in their values.
const DEPTH: usize = 3;

fn has_slot(value: &Value, depth: usize) -> bool {
    match value {
        Value::Str(text) => text.starts_with(PREFIX),
        Value::List(list) => depth > 0 && list.items().iter().any(|item| has_slot(item, depth - 1)),
        Value::Dict(dict) => depth > 0 && dict.table().iter().any(|(_, item)| has_slot(item, depth - 1)),
        _ => false,
    }
}

pub(super) fn any_in(args: &Dict) -> bool {
    has_slot(&args.clone().into(), DEPTH)
}

pub(super) fn filled(cx: &Scope, args: &Dict) -> Result<Dict> {
    Ok(fill(cx, &args.clone().into(), DEPTH)?.as_dict().unwrap_or(args).clone())
}

pub(super) fn fill(cx: &Scope, value: &Value, depth: usize) -> Result<Value> {
    match value {
        _ if !has_slot(value, depth) => Ok(value.clone()),
        Value::List(list) => list.iter().map(|item| fill(cx, &item, depth - 1)).collect(),
        Value::Dict(dict) => {
            let entries = dict.iter().map(|(key, item)| Ok((key, fill(cx, &item, depth - 1)?)));
            entries.collect::<Result<Dict>>().map(Into::into)
        }
        _ => evaluate(cx, &value.to_string()),
    }
}

fn evaluate(cx: &Scope, slot: &str) -> Result<Value> {
    let call = slot.strip_prefix("__slot__:salt:").and_then(|call| call.split_once('('));
    let Some((function, (words, after))) = call.and_then(|(function, rest)| Some((function, split_arguments(rest)?)))
    else {
        fail!("a slot is written __slot__:salt:module.function(arguments)");
    };
    let (args, kwargs) = argument::split(words.into_iter().map(word_value).collect());
    let mut value = cx.call(function.trim(), args, &kwargs)?;
    let (path, suffix) = after.split_once('~').map_or((after, None), |(path, suffix)| (path, Some(suffix.trim())));
    if let Some(path) = path.trim().strip_prefix('.') {
        value = value.traverse(path, ".").unwrap_or_default();
    }
    match (suffix, value.as_str()) {
        (None, _) => Ok(value),
        (Some(suffix), Some(text)) => Ok(format!("{text}{}", unquoted(suffix).unwrap_or(suffix)).into()),
        (Some(_), None) => fail!("a slot can append only to a string, and {function} gave {}", value.kind()),
    }
}

fn unquoted(word: &str) -> Option<&str> {
    ['"', '\''].into_iter().find_map(|quote| word.strip_prefix(quote)?.strip_suffix(quote))
}

fn word_value(word: &str) -> Value {
    unquoted(word).unwrap_or(word).into()
}

/// The comma-separated words before the closing parenthesis, and what follows it.
fn split_arguments(text: &str) -> Option<(Vec<&str>, &str)> {
    let (mut words, mut start, mut depth, mut quote) = (Vec::new(), 0, 0usize, None);
    for (at, c) in text.char_indices() {
        match c {
            _ if quote == Some(c) => quote = None,
            _ if quote.is_some() => {}
            '"' | '\'' => quote = Some(c),
            '(' | '[' | '{' => depth += 1,
            ',' | ')' if depth == 0 => {
                words.extend(Some(text[start..at].trim()).filter(|word| !word.is_empty()));
                start = at + 1;
                if c == ')' {
                    return Some((words, &text[start..]));
                }
            }
            ')' | ']' | '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    None
}
