//! What zester can do, from the functions' own declarations.

pub mod manual;

use std::collections::BTreeSet;

use zester_pattern::glob;
use zester_state::prelude::*;
use zester_state::{Callable, Signature};

pub const FAMILY: Family = Family {
    functions: &[
        ARGSPEC,
        DOC,
        LIST_FUNCTIONS,
        LIST_MODULES,
        LIST_STATE_FUNCTIONS,
        LIST_STATE_MODULES,
        RELOAD_MODULES,
        STATE_ARGSPEC,
        STATE_DOC,
    ],
    rehearsed: Rehearsed::Yes,
    ..Family::EMPTY
};

/// The names that a pattern selects: a glob, a function or a module. No pattern selects all.
fn selected(mut names: Vec<String>, patterns: &[String]) -> Vec<String> {
    let selects =
        |pattern: &String, name: &str| glob::matches(pattern, name) || module_of(name) == pattern.trim_end_matches('.');
    names.retain(|name| patterns.is_empty() || patterns.iter().any(|pattern| selects(pattern, name)));
    names
}

/// Sorted, with those of the tree's Python.
fn all(cx: &Context, kind: Callable) -> Vec<String> {
    let built_in = if kind == Callable::State { cx.registry.state_names() } else { cx.registry.function_names() };
    let others = cx.extension_catalogue(kind).keys().map(|name| name.to_string());
    let allowed = built_in.into_iter().map(str::to_owned).chain(others).filter(|name| cx.refusal(kind, name).is_none());
    allowed.collect::<BTreeSet<_>>().into_iter().collect()
}

fn module_of(name: &str) -> &str {
    name.split('.').next().unwrap_or(name)
}

fn modules(names: Vec<String>, patterns: &[String]) -> Vec<String> {
    let mut modules: Vec<_> = names.iter().map(|name| module_of(name).to_owned()).collect();
    modules.dedup();
    selected(modules, patterns)
}

fn described(cx: &Context, kind: Callable, patterns: &[String], signature: impl Fn(&str) -> Option<Signature>) -> Dict {
    let others = cx.extension_catalogue(kind);
    let text = |name: &str| signature(name).map(|it| manual::plain(&it).into()).or_else(|| others.get(name));
    selected(all(cx, kind), patterns).iter().filter_map(|name| Some((name, text(name)?))).collect()
}

/// The documentation of execution functions, and of the state functions that have no such namesake.
#[function("sys.doc")]
fn doc(cx: &Context, #[param(variadic)] names: Vec<String>) -> Result<Dict> {
    let docs = state_doc(cx, names.clone())?;
    docs.extend(
        described(cx, Callable::Function, &names, |name| Some((cx.registry.function(name)?.signature)())).iter(),
    );
    Ok(docs)
}

/// The documentation of state functions.
#[function("sys.state_doc")]
fn state_doc(cx: &Context, #[param(variadic)] names: Vec<String>) -> Result<Dict> {
    Ok(described(cx, Callable::State, &names, |name| Some((cx.registry.state(name)?.signature)())))
}

/// The names of the execution functions.
#[function("sys.list_functions")]
fn list_functions(cx: &Context, #[param(variadic)] names: Vec<String>) -> Result<Vec<String>> {
    Ok(selected(all(cx, Callable::Function), &names))
}

/// The names of the state functions.
#[function("sys.list_state_functions")]
fn list_state_functions(cx: &Context, #[param(variadic)] names: Vec<String>) -> Result<Vec<String>> {
    Ok(selected(all(cx, Callable::State), &names))
}

/// The modules that have execution functions.
#[function("sys.list_modules")]
fn list_modules(cx: &Context, #[param(variadic)] names: Vec<String>) -> Result<Vec<String>> {
    Ok(modules(all(cx, Callable::Function), &names))
}

/// The modules that have state functions.
#[function("sys.list_state_modules")]
fn list_state_modules(cx: &Context, #[param(variadic)] names: Vec<String>) -> Result<Vec<String>> {
    Ok(modules(all(cx, Callable::State), &names))
}

/// As Python describes a function: `defaults` belong to the last of the `args`.
fn argument_spec(signature: &Signature) -> Dict {
    let plain: Vec<_> = signature.parameters.iter().filter(|it| !it.is_variadic() && !it.is_rest()).collect();
    let optional = plain.iter().rposition(|it| it.required).map_or(&plain[..], |last| &plain[last + 1..]);
    let defaults = optional.iter().map(|it| it.default.map(zester_value::argument::parse));
    let or_none = |list: Value| Some(list).filter(Value::is_true);
    dict! {
        "args" => or_none(plain.iter().map(|it| it.names.first().copied()).collect()),
        "defaults" => or_none(defaults.collect()),
        "varargs" => signature.parameters.iter().any(|it| it.is_variadic()).then_some(true),
        "kwargs" => (signature.lenient || signature.parameters.iter().any(|it| it.is_rest())).then_some(true),
    }
}

fn argument_specs(
    cx: &Context,
    kind: Callable,
    module: Option<String>,
    signature: impl Fn(&str) -> Option<Signature>,
) -> Dict {
    let names = selected(all(cx, kind), module.filter(|it| !it.is_empty()).as_slice());
    names.iter().filter_map(|name| Some((name, argument_spec(&signature(name)?)))).collect()
}

/// The arguments and defaults of the built-in execution functions.
#[function("sys.argspec")]
fn argspec(cx: &Context, module: Option<String>) -> Result<Dict> {
    Ok(argument_specs(cx, Callable::Function, module, |name| Some((cx.registry.function(name)?.signature)())))
}

/// The arguments and defaults of the built-in state functions.
#[function("sys.state_argspec")]
fn state_argspec(cx: &Context, module: Option<String>) -> Result<Dict> {
    Ok(argument_specs(cx, Callable::State, module, |name| Some((cx.registry.state(name)?.signature)())))
}

/// The same as `saltutil.refresh_modules`.
#[function("sys.reload_modules")]
fn reload_modules(cx: &Scope) -> Result<Value> {
    cx.call("saltutil.refresh_modules", Vec::new(), &Dict::new())
}
