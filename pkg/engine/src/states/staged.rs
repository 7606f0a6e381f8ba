//! Runs that are previewed now, and wait on the host until someone there starts them. Their file is in Salt's format.

use std::path::PathBuf;

use zester_host::files::{Attributes, Content};
use zester_state::Returned;
use zester_state::prelude::*;
use zester_value::msgpack;
use zester_value::secret::Audience;

pub const FAMILY: Family = Family { functions: &[CHECK_REQUEST, CLEAR_REQUEST, REQUEST, RUN_REQUEST], ..Family::EMPTY };

fn path(cx: &Context) -> PathBuf {
    cx.settings.cache_dir.join("req_state.p")
}

fn load(cx: &Context) -> Result<Dict> {
    match cx.host.read_if_present(path(cx))?.map(|bytes| msgpack::unpack(&bytes)) {
        None => Ok(Dict::new()),
        Some(Ok(Value::Dict(requests))) => Ok(requests),
        Some(_) => fail!("{} is damaged. state.clear_request starts it afresh.", path(cx).display()),
    }
}

/// It is left out of the journal: a revert must not bring back a request that has run.
fn store(cx: &Scope, requests: Dict) -> Result<()> {
    let private = |mode| Attributes { mode: Some(mode), ..Attributes::default() };
    Ok(cx.writer()?.unrecorded(|host| {
        if requests.is_empty() {
            return host.remove(path(cx));
        }
        host.make_parents(path(cx), private(0o700))?;
        host.write(path(cx), Content::Bytes(&msgpack::pack(&requests.into())), private(0o600))
    })?)
}

fn apply(cx: &Scope, mods: Value, kwargs: &Dict) -> Result<Value> {
    let Returned { value, retcode } = cx.call_built_in("state.apply", vec![mods], kwargs);
    cx.set_retcode(retcode);
    value
}

/// Previews `state.apply`, and keeps its arguments on the host for `state.run_request`.
#[function("state.request", out = "highstate")]
fn request(
    cx: &Scope,
    #[param(default)] mods: Value,
    #[param(default = "default")] name: String,
    /// Values merged over the pillar. They are kept with the request, in a file that only its owner can read.
    #[param(secret)]
    pillar: Option<Dict>,
    /// The other arguments of `state.apply`.
    #[param(rest)]
    kwargs: Dict,
) -> Result<Value> {
    kwargs.extend(pillar.map(|pillar| ("pillar".into(), pillar.into())));
    kwargs.insert("test", true);
    let (preview, requests) = (apply(cx, mods.clone(), &kwargs)?, load(cx)?);
    requests.insert(
        name,
        dict! { "test_run" => Audience::Record.mask_value(&preview), "mods" => mods, "kwargs" => kwargs },
    );
    store(cx, requests).map(|()| preview)
}

/// The requests that are waiting, or one of them, each with its preview.
#[function("state.check_request")]
fn check_request(cx: &Context, name: Option<String>) -> Result<Value> {
    let requests = load(cx)?;
    for arguments in requests.values().filter_map(|request| request.get("kwargs")?.as_dict().cloned()) {
        arguments.extend(arguments.contains("pillar").then(|| ("pillar".into(), zester_state::run::REDACTED.into())));
    }
    let Some(name) = name else { return Ok(requests.into()) };
    requests.get(&name).ok_or_else(|| Error::new(format_args!("There is no request named '{name}'")))
}

/// Drops one request, or all. It is `False` if there is none of that name.
#[function("state.clear_request")]
fn clear_request(cx: &Scope, name: Option<String>) -> Result<bool> {
    let Some(name) = name else { return store(cx, Dict::new()).map(|()| true) };
    let requests = load(cx)?;
    let was_there = requests.remove(&name).is_some();
    store(cx, requests).map(|()| was_there)
}

/// Runs a request, and drops it once its states have run. With no such request the answer is empty.
#[function("state.run_request", out = "highstate")]
fn run_request(
    cx: &Scope,
    #[param(default = "default")] name: String,
    /// Only preview it again.
    #[param(default)]
    test: bool,
    /// Values merged over the pillar, in place of those that were requested.
    #[param(secret)]
    pillar: Option<Dict>,
    /// Other arguments, in place of those that were requested.
    #[param(rest)]
    kwargs: Dict,
) -> Result<Value> {
    let Some(request) = load(cx)?.get(&name) else { return Ok(Dict::new().into()) };
    let arguments: Dict = zester_state::convert("kwargs", &request.get("kwargs").unwrap_or_default())?;
    arguments.extend(kwargs.iter().chain(pillar.map(|pillar| ("pillar".into(), pillar.into()))));
    let previews = test || cx.settings.test;
    arguments.insert("test", previews);
    let results = apply(cx, request.get("mods").unwrap_or_default(), &arguments)?;
    if !previews && results.as_dict().is_some() {
        clear_request(cx, Some(name))
            .err()
            .iter()
            .for_each(|error| cx.warn(format!("The request is still waiting: {error}")));
    }
    Ok(results)
}
