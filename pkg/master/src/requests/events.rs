//! Events from minions. They are data: none is obeyed, and none can pass for the master's or another minion's.

use zester_value::{Value, dict, msgpack};
use zester_wire::MinionId;
use zester_wire::server::Request;

use crate::allowance::EACH_SECOND;
use crate::event::{Event, MAX_TAG};
use crate::metrics::Counter;
use crate::{Error, Master, Result, lock};

const MAX_EVENTS: usize = 1000;

fn may_use(id: &MinionId, tag: &str) -> bool {
    let parts: Vec<_> = tag.split('/').filter(|part| !part.is_empty()).collect();
    let is_allowed = match parts[..] {
        ["salt", "minion" | "beacon", owner, ..]
        | ["salt", "job", _, "prog" | "start" | "sub", owner, ..]
        | ["salt", "state_result", _, owner, ..] => owner == id.as_str(),
        ["salt", "job" | "key" | "auth" | "run" | "wheel" | "cloud" | "cluster" | "presence" | "syndic", ..] => false,
        ["salt", "netapi" | "reactor" | "reactors" | "rollout" | "fileserver", ..] => false,
        [] | ["minion", "refresh", ..] => false,
        _ => true,
    };
    is_allowed && tag.len() <= MAX_TAG && !tag.contains(char::is_control)
}

impl Master {
    /// True, or under `error` why some are dropped.
    pub(super) fn take_events(&self, request: &Request) -> Result<Value> {
        let events = request.fields.value("events").to_vec().unwrap_or_else(|| vec![request.fields.0.clone().into()]);
        if events.len() > MAX_EVENTS {
            return Err(Error::Refused(format!("more than {MAX_EVENTS} events in one request")));
        }
        let prefix = request.fields.optional_text("pretag").map(|pretag| pretag + "/").unwrap_or_default();
        let (sender, limit, mut refusals) =
            (self.roster.accepted(&request.id), self.settings.max_event_size, Vec::new());
        for event in events {
            let tag = event.get("tag").as_ref().and_then(Value::as_str).map(|tag| format!("{prefix}{tag}"));
            match tag.filter(|tag| may_use(&request.id, tag)) {
                None => refusals.push("the tag is not this minion's to use".to_owned()),
                _ if request.size > limit && msgpack::pack(&event).len() > limit => {
                    refusals.push(format!("it is larger than `max_event_size`, {limit} bytes"));
                }
                _ if !sender.as_ref().is_some_and(|sender| lock(&sender.events).take()) => {
                    refusals.push(format!("this minion sends more than {EACH_SECOND} a second"));
                }
                Some(tag) => self.pass_on(request, &tag, &event),
            }
        }
        let Some(cause) = refusals.first() else { return Ok(true.into()) };
        tracing::warn!(minion = %request.id, refused = refusals.len(), "events are dropped: {cause}");
        self.metrics.add_many(Counter::RefusedEvents, refusals.len() as u64);
        Ok(dict! { "error" => format!("The master refused the event: {cause}.") }.into())
    }

    fn pass_on(&self, request: &Request, tag: &str, event: &Value) {
        self.bus.emit(|| {
            let data = event.get("data").unwrap_or_default();
            let job = request.fields.0.get("jid").or_else(|| data.get("__pub_jid")).map(|jid| jid.to_string());
            let secrets = self.jobs.secrets_of(job.as_deref().or(tag.split('/').nth(2)).unwrap_or_default());
            let (data, job) = (secrets.scrub(&data), job.and_then(|jid| jid.parse().ok()));
            Event::FromMinion { minion: &request.id, tag, data, grains: event.get("grains"), job }
        });
    }
}
