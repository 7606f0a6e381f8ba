use std::collections::BTreeSet;
use std::sync::Arc;

use zester_fileserver::Listing;
use zester_state::prelude::*;

fn listing(cx: &Context, saltenv: Option<String>) -> Result<Arc<Listing>> {
    let of_job = || cx.opts.get("saltenv").filter(Value::is_true).map(|name| name.to_string());
    Ok(cx.files().listing(saltenv.or_else(of_job).as_deref().unwrap_or("base"))?)
}

fn starting_with<'a>(paths: impl IntoIterator<Item = &'a String>, prefix: &str) -> Value {
    paths.into_iter().filter(|path| path.starts_with(prefix.trim_matches('/'))).collect()
}

/// The environments.
#[function("cp.envs")]
fn envs(cx: &Context) -> Result<Vec<String>> {
    Ok(cx.files().environments()?)
}

/// The files of an environment.
#[function("cp.list_master")]
fn list_master(cx: &Context, saltenv: Option<String>, #[param(default)] prefix: String) -> Result<Value> {
    Ok(starting_with(&listing(cx, saltenv)?.files, &prefix))
}

/// The folders of an environment.
#[function("cp.list_master_dirs")]
fn list_master_dirs(cx: &Context, saltenv: Option<String>, #[param(default)] prefix: String) -> Result<Value> {
    Ok(starting_with(&listing(cx, saltenv)?.dirs, &prefix))
}

/// The links of an environment, with their targets.
#[function("cp.list_master_symlinks")]
fn list_master_symlinks(cx: &Context, saltenv: Option<String>, #[param(default)] prefix: String) -> Result<Dict> {
    Ok(listing(cx, saltenv)?.links.iter().filter(|(path, _)| path.starts_with(prefix.trim_matches('/'))).collect())
}

/// The SLS names of an environment.
#[function("cp.list_states")]
fn list_states(cx: &Context, saltenv: Option<String>) -> Result<Value> {
    let listing = listing(cx, saltenv)?;
    let stems = listing.files.iter().filter_map(|path| path.strip_suffix(".sls").or_else(|| path.strip_suffix(".zy")));
    let names: BTreeSet<_> = stems.map(|stem| stem.strip_suffix("/init").unwrap_or(stem).replace('/', ".")).collect();
    Ok(names.into_iter().collect())
}
