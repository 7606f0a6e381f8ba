//! Jobs and runners that this minion asks its master for. The master's `peer` and `peer_run` say which it may.

use std::time::{Duration, Instant};

use zester_config::MasterAddress;
use zester_state::MasterLink;
use zester_state::prelude::*;
use zester_value::argument;

const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(300);

fn arguments(given: Option<Value>) -> Vec<Value> {
    match given.map(|given| given.as_str().map_or_else(|| given.clone(), argument::parse)).unwrap_or_default() {
        Value::None => Vec::new(),
        parsed => parsed.to_vec().unwrap_or_else(|| vec![parsed]),
    }
}

#[derive(Params)]
struct Order {
    /// Which minions.
    tgt: Value,
    /// The function to run on them.
    fun: String,
    /// Its one argument, or a list of them. `name=value` is a named one.
    arg: Option<Value>,
    #[param(default = "glob")]
    tgt_type: String,
    /// A returner, for the Salt minions among them.
    #[param(default = "")]
    returner: String,
    /// How long to wait for their answers.
    #[param(default = Duration::from_secs(5))]
    timeout: Duration,
}

impl Order {
    /// For each minion that has answered in time, a mapping with its `ret`.
    fn place(self, cx: &Context) -> Result<Dict> {
        let Self { tgt, fun, arg, tgt_type, returner, timeout } = self;
        let nothing = |why: &str| {
            cx.warn(format!("{fun} was not published: {why}"));
            Ok(Dict::new())
        };
        let Some(master) = &cx.sources.master else { return nothing("this run has no master") };
        if fun.starts_with("publish.") {
            return nothing("a peer may not be asked to publish");
        }
        let job = dict! {
            "fun" => &fun, "arg" => arguments(arg), "tgt" => tgt, "tgt_type" => tgt_type, "ret" => returner,
            "tmo" => whole_seconds(timeout), "form" => "clean", "no_parse" => List::new(),
        };
        let published = master.request("minion_pub", job)?;
        match published.get("jid").filter(Value::is_true) {
            Some(jid) => gather(&**master, &jid, published.get("minions").and_then(|all| all.to_vec()), timeout),
            None => nothing("the master's `peer` does not allow it, or the target matches no minion"),
        }
    }
}

fn whole_seconds(timeout: Duration) -> u64 {
    timeout.as_secs().saturating_add((timeout.subsec_nanos() > 0).into())
}

fn gather(master: &dyn MasterLink, jid: &Value, expected: Option<Vec<Value>>, timeout: Duration) -> Result<Dict> {
    let (started, mut pause) = (Instant::now(), FIRST_PAUSE);
    loop {
        let returns = master.request("pub_ret", dict! { "jid" => jid })?.as_dict().cloned().unwrap_or_default();
        let is_awaited = expected.iter().flatten().any(|minion| returns.lookup(minion).is_none());
        let Some(left) = timeout.checked_sub(started.elapsed()).filter(|_| is_awaited) else { return Ok(returns) };
        std::thread::sleep(pause.min(left));
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

/// Runs a function on other minions, and gives the answer of each that returns in time.
#[function("publish.publish", changes_other_hosts)]
fn publish(
    cx: &Context,
    #[param(flatten)] order: Order,
    /// The master to ask. It can only be this minion's one master.
    via_master: Option<String>,
) -> Result<Dict> {
    if let Some(wanted) = via_master
        && !matches!(&cx.settings.masters[..], [MasterAddress { host, .. }] if *host == wanted)
    {
        fail!("via_master has to be the only name in the setting `master`: a minion serves one master at a time");
    }
    Ok(order.place(cx)?.iter().map(|(minion, returned)| (minion, returned.get("ret"))).collect())
}

/// As `publish.publish`, with each answer under `ret`.
#[function("publish.full_data", changes_other_hosts)]
fn full_data(cx: &Context, #[param(flatten)] order: Order) -> Result<Dict> {
    order.place(cx)
}

/// Has the master call a runner, and gives its answer.
#[function("publish.runner", changes_other_hosts)]
fn runner(
    cx: &Context,
    fun: String,
    /// Its one argument, or a list of them. `name=value` is a named one.
    arg: Option<Value>,
    #[param(default = Duration::from_secs(5))] timeout: Duration,
) -> Result<Value> {
    let Some(master) = &cx.sources.master else {
        cx.set_retcode(1);
        return Ok("No access to master. If using salt-call with --local, please remove.".into());
    };
    let call =
        dict! { "fun" => fun, "arg" => arguments(arg), "tmo" => whole_seconds(timeout), "no_parse" => List::new() };
    master.request("minion_runner", call)
}
