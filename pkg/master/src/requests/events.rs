//! Events from minions. They are data: none is obeyed, and none can pass for the master's or another minion's.

use zester_value::Value;
use zester_wire::MinionId;
use zester_wire::server::Request;

use crate::event::Event;
use crate::{Error, Master, Result};

const MAX_EVENTS: usize = 1000;
const MAX_TAG: usize = 1024;

fn may_use(id: &MinionId, tag: &str) -> bool {
    let parts: Vec<_> = tag.split('/').filter(|part| !part.is_empty()).collect();
    let is_allowed = match parts[..] {
        ["salt", "minion" | "beacon", owner, ..] | ["salt", "job", _, "prog" | "start" | "sub", owner, ..] => {
            owner == id.as_str()
        }
        ["salt", "job" | "key" | "auth" | "run" | "wheel" | "cloud" | "cluster" | "presence" | "syndic", ..] => false,
        [] | ["minion", "refresh", ..] => false,
        _ => true,
    };
    is_allowed && tag.len() <= MAX_TAG && !tag.contains(char::is_control)
}

impl Master {
    pub(super) fn take_events(&self, request: &Request) -> Result<()> {
        let events = request.fields.value("events").to_vec().unwrap_or_else(|| vec![request.fields.0.clone().into()]);
        if events.len() > MAX_EVENTS {
            return Err(Error::Refused(format!("more than {MAX_EVENTS} events in one request")));
        }
        let prefix = request.fields.optional_text("pretag").map(|pretag| pretag + "/").unwrap_or_default();
        let mut refused = 0;
        for event in events {
            let tag = event.get("tag").as_ref().and_then(Value::as_str).map(|tag| format!("{prefix}{tag}"));
            let Some(tag) = tag.filter(|tag| may_use(&request.id, tag)) else {
                refused += 1;
                continue;
            };
            self.bus.emit(|| {
                let secrets = self.jobs.secrets_of(tag.split('/').nth(2).unwrap_or_default());
                let data = secrets.scrub(&event.get("data").unwrap_or_default());
                Event::FromMinion { minion: &request.id, tag: &tag, data, grains: event.get("grains") }
            });
        }
        if refused > 0 {
            tracing::warn!(minion = %request.id, refused, "events are dropped: their tags are not this minion's to use");
        }
        Ok(())
    }
}
