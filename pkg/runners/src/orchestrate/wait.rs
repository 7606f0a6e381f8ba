//! `salt.wait_for_event`.

use std::time::{Duration, Instant};

use zester_pattern::glob;
use zester_state::prelude::*;
use zester_wire::operator::{Notice, Operator, OperatorError};

use crate::seat::master;

const RECONNECT_PAUSE: Duration = Duration::from_millis(200);

choices!(
    enum Node {
        Master = "master",
    }
);

/// Waits until an event has come for each id. It listens from the start of this step.
#[derive(Params)]
pub struct WaitForEvent {
    /// A glob on the events' tags.
    name: String,
    /// The ids to wait for.
    id_list: Vec<Value>,
    /// The key of an event's data that holds its id.
    #[param(default = "id")]
    event_id: String,
    /// Seconds before it fails.
    #[param(default = Duration::from_secs(300))]
    timeout: Duration,
    /// Whose events.
    #[param(name = "node")]
    _node: Option<Node>,
}

fn listen(cx: &Context) -> Result<Operator> {
    let mut master = master(cx)?;
    master.watch_events()?;
    Ok(master)
}

impl State for WaitForEvent {
    type Change = ();
    const AUDITABLE: bool = false;

    fn check(&self, _: &Context) -> Result<Check<()>> {
        Ok(Check::differs((), format!("Orchestration would wait for event '{}'", self.name), Dict::new()))
    }

    fn apply(&self, (): (), cx: &Context, _: Writer) -> Result<Report> {
        let (mut master, started, mut awaited, mut seen) =
            (listen(cx)?, Instant::now(), self.id_list.clone(), Vec::new());
        let changes = |seen: Vec<Value>| {
            if seen.is_empty() {
                Dict::new()
            } else {
                dict! { "minions_seen" => seen }
            }
        };
        while !awaited.is_empty() {
            let Some(left) = self.timeout.checked_sub(started.elapsed()) else {
                return Err(Error::public("Timeout value reached.").with_changes(changes(seen)));
            };
            match master.next_notice(left.min(Duration::from_secs(3600))) {
                Ok(Some(Notice::Event(event))) if glob::matches(&self.name, &event.tag) => {
                    let id = event.data.get(&self.event_id).or_else(|| event.data.get("data")?.get(&self.event_id));
                    let ids = id.map(|id| id.to_vec().unwrap_or_else(|| vec![id])).unwrap_or_default();
                    seen.extend(awaited.extract_if(.., |id| ids.contains(id)));
                }
                Err(OperatorError::Lost(_)) => {
                    std::thread::sleep(RECONNECT_PAUSE);
                    master = listen(cx).unwrap_or(master);
                }
                other => drop(other?),
            }
        }
        Ok(Report::new(format!("All events seen in {} seconds.", started.elapsed().as_secs_f64()), changes(seen)))
    }
}
