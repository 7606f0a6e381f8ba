//! Who is connected, and for `presence_events` who has come and gone.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use zester_value::{Value, dict};
use zester_wire::MinionId;
use zester_wire::operator::Presence;

use crate::cluster::{Answers, Question};
use crate::event::Event;
use crate::{Master, lock};

impl Master {
    /// At any master. Blocks.
    pub(crate) fn presence(&self) -> Presence {
        self.presence_with(&self.ask_others(|| Question::RollCall(None)))
    }

    /// At this master, and those `elsewhere`.
    pub(crate) fn presence_with(&self, elsewhere: &Answers) -> Presence {
        let (audience, mut presence) = (self.publisher.audience(&self.gate), Presence::default());
        for minion in self.roster.all() {
            let here = audience.includes(&minion).then(|| *lock(&minion.address));
            match here.or_else(|| Some(elsewhere.seen.get(&minion.id)?.address)) {
                Some(address) => {
                    presence.addresses.extend(address.map(|address| (minion.id.clone(), address)));
                    presence.connected.push(minion.id.clone());
                }
                None => presence.absent.push(minion.id.clone()),
            }
        }
        presence
    }

    pub(crate) async fn announce_presence(self: Arc<Self>, interval: Duration) {
        let mut before = BTreeSet::new();
        loop {
            tokio::time::sleep(interval).await;
            let Ok(Some(presence)) = self.blocking(|master| Ok(master.leads().then(|| master.presence()))).await else {
                continue;
            };
            let now: BTreeSet<MinionId> = presence.connected.into_iter().collect();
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
