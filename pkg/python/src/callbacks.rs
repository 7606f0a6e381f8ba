//! What Python may ask of the engine.

use zester_state::prelude::*;
use zester_state::{Callable, Mode, Provider, Returned, run};

use crate::session::Session;
use crate::values::argument;

pub enum Reply {
    Value(Value),
    Error(String),
    /// A preview kept this function from changing the host.
    Withheld(String),
}

struct Details(Value);

impl Details {
    fn value(&self, key: &str) -> Value {
        self.0.get(key).unwrap_or_default()
    }

    fn text(&self, key: &str) -> String {
        self.value(key).to_string()
    }

    fn dict(&self, key: &str) -> Dict {
        self.value(key).as_dict().cloned().unwrap_or_default()
    }

    fn callable(&self) -> Callable {
        if self.value("kind") == "states" { Callable::State } else { Callable::Function }
    }
}

pub fn serve(cx: &Scope, session: &Session, request: &Value) -> Reply {
    let part = |at| request.as_list().and_then(|parts| parts.get(at)).unwrap_or_default();
    let details = Details(part(1));
    let answer = match part(0).as_str().unwrap_or_default() {
        "call" => call(cx, session, &details),
        "state" => Ok(state(cx, &details)),
        "provider" => Ok(provider(cx, &details).into()),
        "names" => Ok(names(cx, details.callable())),
        "data" => Ok(data(cx, &details.text("name")).into()),
        "entry" => entry(cx, &details),
        "pillar" => pillar(cx, session, &details.value("version")),
        "warn" => {
            cx.warn(details.text("message"));
            Ok(Value::None)
        }
        _ => Err(Error::new("zester does not know this request")),
    };
    match answer {
        Ok(value) => Reply::Value(value),
        Err(error) if error.is_withheld => Reply::Withheld(details.text("name")),
        Err(error) => Reply::Error(error.message),
    }
}

fn call(cx: &Scope, session: &Session, details: &Details) -> Result<Value> {
    let (name, kwargs) = (details.text("name"), details.dict("kwargs"));
    let args = details.value("args").to_vec().unwrap_or_default();
    if name.starts_with("cmd.") && cx.registry.function(&name).is_some_and(|function| !function.only_reads) {
        session.note_direct_act(cx);
    }
    let given = args.iter().cloned().enumerate().map(|(at, value)| (Value::from(at), value)).chain(kwargs.iter());
    let before: Vec<_> = given.map(|(key, value)| (key, value.deep_copy())).collect();
    let Returned { value, retcode } = cx.call_built_in(&name, args.clone(), &kwargs);
    let changed = before.into_iter().filter_map(|(key, earlier)| {
        let now = argument(&args, &kwargs, &key).filter(|now| *now != earlier)?;
        Some(vec![key, now])
    });
    Ok(dict! { "value" => value?, "retcode" => retcode, "changed" => changed.collect::<Value>() }.into())
}

fn state(cx: &Scope, details: &Details) -> Value {
    let (name, mode) = (details.value("name"), if details.value("test").is_true() { Mode::Test } else { Mode::Apply });
    let outcome = run::call_state(cx, &details.text("function"), name.clone(), details.dict("kwargs"), mode);
    outcome.warnings.into_iter().for_each(|warning| cx.warn(warning));
    let Report { changes, comment, .. } = outcome.report;
    dict! { "name" => name, "result" => outcome.result, "changes" => changes, "comment" => comment }.into()
}

fn provider(cx: &Scope, details: &Details) -> Option<&'static str> {
    let (kind, name) = (details.callable(), details.text("name"));
    match cx.provider_for_modules(kind, &name) {
        Provider::BuiltIn if kind == Callable::State || cx.registry.is_usable(cx, &name) => Some("zester"),
        Provider::Extension => Some("python"),
        _ => None,
    }
}

fn names(cx: &Scope, kind: Callable) -> Value {
    let built_in = match kind {
        Callable::State => cx.registry.state_names(),
        _ => cx.registry.function_names().into_iter().filter(|name| cx.registry.is_usable(cx, name)).collect(),
    };
    let all = cx.extension_catalogue(kind);
    all.extend(built_in.into_iter().map(|name| (name.into(), Value::None)));
    all.keys().collect()
}

fn data(cx: &Scope, name: &str) -> Dict {
    if name == "grains" {
        return cx.grains();
    }
    let opts = cx.opts.shallow_copy();
    // The preview for a `prereq` is the state's alone.
    if cx.mode() != Mode::Apply && cx.frame().is_some() {
        opts.insert("test", true);
    }
    opts
}

/// A list of the one value, or an empty one.
fn entry(cx: &Scope, details: &Details) -> Result<Value> {
    let (name, key) = (details.text("name"), details.value("key"));
    let found = match (name.as_str(), key.as_str()) {
        ("opts", Some("grains")) => Some(cx.grains().into()),
        ("opts", Some("pillar")) => Some(cx.pillar()?.into()),
        (_, Some(key)) => data(cx, &name).get(key),
        _ => data(cx, &name).lookup(&key),
    };
    Ok(found.into_iter().collect())
}

/// Nothing, if the worker has this very pillar.
fn pillar(cx: &Scope, session: &Session, its_version: &Value) -> Result<Value> {
    let pillar = cx.pillar()?;
    let (version, sent) = &mut *session.pillar.borrow_mut();
    if sent.identity() == pillar.identity() && *its_version == Value::from(*version) {
        return Ok(Value::None);
    }
    (*version, *sent) = (*version + 1, pillar.clone());
    Ok(vec![Value::from(*version), pillar.into()].into())
}
