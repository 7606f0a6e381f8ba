//! Asking all the other masters, and waiting for their answers.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;
use std::sync::mpsc::{Sender, channel};
use std::time::Instant;

use zester_wire::MinionId;

use super::mail::Posted;
use super::{Cluster, Letter, Question, Seen};
use crate::{Error, Master, Result, lock};

/// By number.
#[derive(Default)]
pub struct Open(Mutex<HashMap<i64, Sender<Vec<Seen>>>>);

#[derive(Default)]
pub struct Answers {
    pub seen: BTreeMap<MinionId, Seen>,
    /// A master that may have got the question has not answered.
    pub is_incomplete: bool,
}

impl Open {
    pub fn answer(&self, number: i64, seen: Vec<Seen>) {
        lock(&self.0).get(&number).inspect(|asker| _ = asker.send(seen));
    }
}

impl Answers {
    /// Whether the minion is, or may be, connected to another master.
    pub fn may_include(&self, id: &MinionId) -> bool {
        self.is_incomplete || self.seen.contains_key(id)
    }
}

impl Cluster {
    /// `None` if no master can have got it.
    fn ask(&self, question: Question) -> Option<Answers> {
        let enough = if let Question::Job { missing, .. } = &question { missing.len() } else { usize::MAX };
        let (number, (sender, arrivals), mut answers) = (self.next_number(), channel(), Answers::default());
        lock(&self.questions.0).insert(number, sender);
        let posted = self.post(Letter::Question { number, question }).blocking_recv().unwrap_or(Posted::Unsent);
        let (until, mut awaited) =
            (Instant::now() + self.database.timeout, if let Posted::Sent(masters) = posted { masters } else { 0 });
        while awaited > 0 && answers.seen.len() < enough {
            let Ok(seen) = arrivals.recv_timeout(until.saturating_duration_since(Instant::now())) else { break };
            answers.seen.extend(seen.into_iter().map(|seen| (seen.id.clone(), seen)));
            awaited -= 1;
        }
        lock(&self.questions.0).remove(&number);
        answers.is_incomplete = awaited > 0 || posted == Posted::Perhaps;
        (posted != Posted::Unsent).then_some(answers)
    }
}

impl Master {
    /// A master that is alone, or without its database, has nobody to ask. Blocks.
    pub(crate) fn ask_others(&self, question: impl FnOnce() -> Question) -> Answers {
        self.cluster.as_ref().and_then(|cluster| cluster.ask(question())).unwrap_or_default()
    }

    /// Fails unless every master that is present has done it. Blocks.
    pub(crate) fn tell_others(&self, order: impl FnOnce() -> Question) -> Result<()> {
        let Some(cluster) = &self.cluster else { return Ok(()) };
        if cluster.ask(order()).is_some_and(|answers| !answers.is_incomplete) {
            return Ok(());
        }
        let cause =
            cluster.database.check_is_up().err().map_or("another has not confirmed it".into(), |it| it.to_string());
        Err(Error::Database(format!("it is done on this master, but perhaps not on all: {cause}")))
    }
}
