//! What zester can do, from the functions' own declarations.

pub mod manual;

use zester_pattern::glob;
use zester_state::Signature;
use zester_state::prelude::*;

pub const FAMILY: Family = Family {
    functions: &[DOC, LIST_FUNCTIONS, LIST_MODULES, LIST_STATE_FUNCTIONS, LIST_STATE_MODULES, STATE_DOC],
    ..Family::EMPTY
};

/// The names that a pattern selects: a glob, a function or a module. No pattern selects all.
fn selected(names: Vec<&'static str>, patterns: &[String]) -> Vec<&'static str> {
    let selects =
        |pattern: &String, name: &str| glob::matches(pattern, name) || module_of(name) == pattern.trim_end_matches('.');
    names
        .into_iter()
        .filter(|name| patterns.is_empty() || patterns.iter().any(|pattern| selects(pattern, name)))
        .collect()
}

fn module_of(name: &str) -> &str {
    name.split('.').next().unwrap_or(name)
}

fn modules(names: Vec<&'static str>, patterns: &[String]) -> Vec<&'static str> {
    let mut modules: Vec<_> = names.into_iter().map(module_of).collect();
    modules.dedup();
    selected(modules, patterns)
}

fn described(names: Vec<&'static str>, signature: impl Fn(&str) -> Option<Signature>) -> Dict {
    names.into_iter().filter_map(|name| Some((name, manual::plain(&signature(name)?)))).collect()
}

/// The documentation of execution functions, and of the state functions that have no such namesake.
#[function("sys.doc")]
fn doc(cx: &Context, #[param(variadic)] names: Vec<String>) -> Result<Dict> {
    let docs = state_doc(cx, names.clone())?;
    let functions = selected(cx.registry.function_names(), &names);
    docs.extend(described(functions, |name| Some((cx.registry.function(name)?.signature)())).iter());
    Ok(docs)
}

/// The documentation of state functions.
#[function("sys.state_doc")]
fn state_doc(cx: &Context, #[param(variadic)] names: Vec<String>) -> Result<Dict> {
    Ok(described(selected(cx.registry.state_names(), &names), |name| Some((cx.registry.state(name)?.signature)())))
}

/// The names of the execution functions.
#[function("sys.list_functions")]
fn list_functions(cx: &Context, #[param(variadic)] names: Vec<String>) -> Result<Vec<&'static str>> {
    Ok(selected(cx.registry.function_names(), &names))
}

/// The names of the state functions.
#[function("sys.list_state_functions")]
fn list_state_functions(cx: &Context, #[param(variadic)] names: Vec<String>) -> Result<Vec<&'static str>> {
    Ok(selected(cx.registry.state_names(), &names))
}

/// The modules that have execution functions.
#[function("sys.list_modules")]
fn list_modules(cx: &Context, #[param(variadic)] names: Vec<String>) -> Result<Vec<&'static str>> {
    Ok(modules(cx.registry.function_names(), &names))
}

/// The modules that have state functions.
#[function("sys.list_state_modules")]
fn list_state_modules(cx: &Context, #[param(variadic)] names: Vec<String>) -> Result<Vec<&'static str>> {
    Ok(modules(cx.registry.state_names(), &names))
}
