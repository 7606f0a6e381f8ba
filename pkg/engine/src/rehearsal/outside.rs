//! The job outside the sandbox. Its scope is a preview's, so no answer of its can change the host.

use std::collections::BTreeSet;

use zester_host::files::Comparison;
use zester_sandbox::Sandbox;
use zester_sandbox::proxy::Proxy;
use zester_state::prelude::*;
use zester_state::{Nesting, Returned};

use super::channel::{Channel, field, texts};
use super::inside::ACTIVITIES;
use super::sight::Lookout;
use super::{files, limits, network};
use crate::Call;

/// The only requests that reach the master, beside those for files and the pillar.
const ASKED_OF_MASTER: [&str; 3] = ["_master_opts", "_master_tops", "_mine_get"];
/// These have no answer to speak of, so the run can go on as if they had been sent.
const TOLD_TO_MASTER: [&str; 4] = ["_minion_event", "_mine", "_mine_delete", "_mine_flush"];

struct Server<'a> {
    cx: &'a Scope,
    sandbox: Sandbox,
    proxy: Proxy,
    lookout: Lookout,
    withheld: BTreeSet<String>,
}

/// Has the call made in a sandbox, and gives what it returned.
pub fn run(cx: &Scope, call: Call) -> Result<Value> {
    let refused = |error: Error| Error::public(format_args!("The rehearsal did not start, and nothing ran: {error}"));
    let (mut server, order) = Server::start(cx).map_err(refused)?;
    let mut channel = Channel::new(server.sandbox.channel.try_clone()?);
    order.extend(dict! { "function" => call.function, "args" => call.args, "kwargs" => call.kwargs }.iter());
    let mut answer = order;
    loop {
        let Ok(request) = channel.send(zester_value::msgpack::pack(&answer.into())).and_then(|()| channel.receive())
        else {
            fail!(
                "The rehearsal is inconclusive: its process was killed, perhaps for lack of memory. The host is unchanged."
            )
        };
        answer = match server.answer(&field(&request, "what").to_string(), &request) {
            Ok(None) => {
                cx.set_retcode(field(&request, "retcode").as_i64().and_then(|it| it.try_into().ok()).unwrap_or(1));
                let value = field(&request, "value");
                return if field(&request, "success").is_true() { Ok(value) } else { Err(Error::new(value)) };
            }
            Ok(Some(value)) => dict! { "value" => value },
            Err(error) => dict! { "error" => error.message },
        };
    }
}

impl<'a> Server<'a> {
    /// Also gives the order for the job inside, but for its call.
    fn start(cx: &'a Scope) -> Result<(Self, Dict)> {
        let (available, allowed) = (limits::available_memory(cx)?, network::allowed(cx));
        let known = allowed.clone();
        let log = |line: &str| tracing::warn!("in the rehearsal: {line}");
        let mut sandbox =
            Sandbox::start(limits::room(cx, available), log, move |proxy| network::environment(proxy, &known))?;
        let unconfined = limits::confine(cx, sandbox.pid, available).err();
        sandbox
            .warnings
            .extend(unconfined.map(|error| format!("The rehearsal's processes have no limit on memory: {error}")));
        sandbox.seal()?;
        let (proxy, pass) = network::start_proxy(cx, &sandbox.listener)?;
        proxy.allow(allowed);
        let order = dict! {
            "config_dir" => &cx.settings.config_dir, "settings" => cx.settings.raw.clone(), "grains" => cx.settings.grains.clone(),
            "id" => &cx.ticket().id, "by" => &cx.ticket().by, "has_master" => cx.sources.master.is_some(),
            "has_systemd" => cx.host.systemd_is_running(), "warnings" => sandbox.warnings.clone(),
            "proxy" => sandbox.listener.local_addr()?.to_string(), "pass" => pass,
        };
        let lookout = Lookout::new(cx, Comparison::new(sandbox.root.try_clone()?)?);
        Ok((Self { cx, sandbox, proxy, lookout, withheld: BTreeSet::new() }, order))
    }

    /// `None` at the end.
    fn answer(&mut self, what: &str, request: &Value) -> Result<Option<Value>> {
        let cx = self.cx;
        let text = |name| field(request, name).as_str().map(str::to_owned);
        let dict = |name| field(request, name).as_dict().cloned().unwrap_or_default();
        let chosen =
            |all: Dict| text("key").map_or(all.clone(), |key| all.get(&key).map(|it| (key, it)).into_iter().collect());
        Ok(Some(match what {
            "end" => return Ok(None),
            "grains" => chosen(cx.grains()).into(),
            "facts" => chosen((cx.sources.grains)(cx)).into(),
            "pillar" => {
                let (saltenv, pillarenv, pillar) = (text("saltenv"), text("pillarenv"), Some(dict("overrides")));
                cx.nested(Nesting { saltenv, pillarenv, pillar, ..Nesting::default() }).pillar()?.into()
            }
            "service" => {
                let service = cx.host.service(&text("name").unwrap_or_default())?;
                let activity = ACTIVITIES.iter().position(|known| *known == service.activity);
                dict! { "id" => service.id, "exists" => service.exists, "activity" => activity }.into()
            }
            "predict" => zester_state::run::rehearsal::predict(cx, request)?,
            "call" => {
                let function = text("function").unwrap_or_default();
                if !cx.registry.function_rehearsed(&function).asks_host(&function) {
                    fail!("the real host does not answer {function} for a rehearsal");
                }
                let args = field(request, "args").to_vec().unwrap_or_default();
                let Returned { value, retcode } = cx.call_built_in(&function, args, &dict("kwargs"));
                dict! { "value" => value?, "retcode" => retcode }.into()
            }
            "master" => self.ask_master(&text("command").unwrap_or_default(), dict("fields"))?,
            "look" => self.look(request)?.into(),
            _ => files::answer(cx, what, request)?.ok_or_else(|| Error::new(format_args!("`{what}` is no request")))?,
        }))
    }

    fn ask_master(&mut self, command: &str, fields: Dict) -> Result<Value> {
        if let Some(master) = self.cx.sources.master.as_ref().filter(|_| ASKED_OF_MASTER.contains(&command)) {
            return master.request(command, fields);
        }
        self.withheld.insert(format!("the request {command}, which the master was not sent"));
        if TOLD_TO_MASTER.contains(&command) {
            Ok(true.into())
        } else {
            fail!("a rehearsal does not send {command} to the master")
        }
    }

    fn look(&mut self, request: &Value) -> Result<Dict> {
        self.proxy.allow(network::destinations(texts(&field(request, "sources"))));
        let refusal = |request| {
            format!("{request} was refused. A rehearsal only fetches, from package sources and rehearse_hosts")
        };
        self.withheld.extend(self.proxy.take_refusals().into_iter().map(refusal));
        let (files, diff) = match field(request, "has_written").is_true() {
            true => self.lookout.changes(self.cx, &mut self.sandbox.layers, field(request, "hides_diffs").is_true())?,
            false => Default::default(),
        };
        let withheld: Vec<_> = std::mem::take(&mut self.withheld).into_iter().collect();
        Ok(
            dict! { "files" => files, "diff" => diff, "withheld" => withheld, "is_full" => self.sandbox.layers.is_full()? },
        )
    }
}
