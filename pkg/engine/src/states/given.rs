//! The functions that run states which are not in the tree.

use std::path::PathBuf;

use zester_state::prelude::*;
use zester_value::json;

use super::execute::execute;
use super::request::Manner;
use super::tree::with_tree;

pub const FAMILY: Family =
    Family { functions: &[HIGH, LOW, RUNNING, TEMPLATE, TEMPLATE_STR], rehearsed: Rehearsed::Yes, ..Family::EMPTY };

fn run(cx: &Scope, manner: &Manner, name: &str, bytes: &[u8]) -> Result<Value> {
    execute(cx, manner, |cx| with_tree(cx, |tree| tree.load_alone(name, bytes, &cx.saltenv()).plan()))
}

/// Applies a file on this host as an SLS.
#[function("state.template", out = "highstate")]
fn template(cx: &Scope, tem: PathBuf, #[param(flatten)] manner: Manner) -> Result<Value> {
    run(cx, &manner, &tem.to_string_lossy(), &cx.host.read(&tem)?)
}

/// Applies a text as an SLS.
#[function("state.template_str", out = "highstate")]
fn template_str(cx: &Scope, tem: Value, #[param(flatten)] manner: Manner) -> Result<Value> {
    // On a command line, a text that is also YAML arrives as data.
    match tem {
        Value::Dict(data) => high(cx, data, manner),
        text => run(cx, &manner, "<template-str>", text.to_string().as_bytes()),
    }
}

/// Applies states that are given as data, in the shape that `state.show_sls` prints.
#[function("state.high", out = "highstate")]
fn high(cx: &Scope, data: Dict, #[param(flatten)] manner: Manner) -> Result<Value> {
    let data = data.shallow_copy();
    let extensions = data.remove("__extend__").and_then(|all| all.to_vec());
    data.extend(extensions.map(|all| {
        ("extend".into(), all.iter().filter_map(Value::as_dict).flat_map(Dict::iter).collect::<Dict>().into())
    }));
    data.extend(data.remove("__exclude__").map(|exclusions| ("exclude".into(), exclusions)));
    let text = json::dump(&data.into(), &Default::default()).map_err(Error::new)?;
    run(cx, &manner, "<high>", format!("#!json\n{text}").as_bytes())
}

/// Runs one state that is given as a mapping with `state`, `fun`, `name` and its arguments.
#[function("state.low")]
fn low(cx: &Scope, data: Dict, #[param(flatten)] manner: Manner) -> Result<Value> {
    let arguments = data.shallow_copy();
    let [Some(state), Some(fun), Some(name)] = ["state", "fun", "name"].map(|key| arguments.remove(key)) else {
        fail!("state.low needs a mapping with 'state', 'fun' and 'name'")
    };
    let own_env = arguments.remove("__env__").map(|name| name.to_string());
    let results = super::apply::single(cx, format!("{state}.{fun}"), name, manner, own_env, arguments)?;
    Ok(results.as_dict().and_then(|all| all.values().next()).unwrap_or(results))
}

/// A line for each other job that is running states on this minion.
#[function("state.running")]
fn running(cx: &Context, #[param(default)] concurrent: bool) -> Result<Vec<String>> {
    let jobs = cx.query("saltutil.is_running", vec!["state.*".into()], &Dict::new())?.to_vec().unwrap_or_default();
    let line = |job: &Value| {
        let [function, pid, jid] = ["fun", "pid", "jid"].map(|key| job.get(key).unwrap_or_default().to_string());
        (!concurrent && jid != cx.ticket().id)
            .then(|| format!("The function \"{function}\" is running as PID {pid} with jid {jid}"))
    };
    Ok(jobs.iter().filter_map(line).collect())
}
