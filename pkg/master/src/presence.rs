//! `presence_events`: who is connected, and who has come and gone.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use zester_value::{Value, dict};
use zester_wire::MinionId;

use crate::Master;
use crate::event::Event;

impl Master {
    pub(crate) async fn announce_presence(self: Arc<Self>, interval: Duration) {
        let mut before = BTreeSet::new();
        loop {
            tokio::time::sleep(interval).await;
            let now: BTreeSet<MinionId> = self.presence().connected.into_iter().collect();
            let fire = |tag, data| self.bus.emit(|| Event::Fired { tag, data, cause: None });
            if now != before {
                let (new, lost): (Value, Value) =
                    (now.difference(&before).collect(), before.difference(&now).collect());
                fire("salt/presence/change", dict! { "new" => new, "lost" => lost });
            }
            fire("salt/presence/present", dict! { "present" => now.iter().collect::<Value>() });
            before = now;
        }
    }
}
