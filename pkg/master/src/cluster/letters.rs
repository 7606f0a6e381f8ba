//! What masters tell each other, and what a master does on hearing it.

use std::net::IpAddr;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use zester_wire::{Job, JobReturn, MinionId};

use super::Cluster;
use crate::bus::Announcement;
use crate::publisher::Audience;
use crate::roster::Minion;
use crate::{Error, Master, Result, lock};

/// Masters of two releases meet during an upgrade, so variants and fields are only added.
#[derive(Serialize, Deserialize)]
pub enum Letter {
    Question { number: i64, question: Question },
    Answer { asker: i32, number: i64, seen: Vec<Seen> },
    Return(JobReturn),
    Event(Announcement),
}

/// Each goes to every master, which answers once it has done it.
#[derive(Serialize, Deserialize)]
pub enum Question {
    /// Send it to your minions. Which of those `missing` are among them?
    Job {
        job: Box<Job>,
        missing: Vec<MinionId>,
        asks_abilities: bool,
    },
    /// Which of these, or of all, are connected to you?
    RollCall(Option<Vec<MinionId>>),
    /// An operator here watches events from now on.
    Watch,
    SetReactor {
        tag: String,
        files: Option<Vec<String>>,
    },
    ClearPillarCache {
        minions: Vec<MinionId>,
        pillarenv: Option<String>,
    },
}

/// A minion that is connected to the master who answers.
#[derive(Serialize, Deserialize)]
pub struct Seen {
    pub id: MinionId,
    pub address: Option<IpAddr>,
    pub abilities: Option<Vec<String>>,
}

impl Seen {
    fn of(minion: &Minion) -> Self {
        Self { id: minion.id.clone(), address: *lock(&minion.address), abilities: lock(&minion.abilities).clone() }
    }
}

impl Master {
    pub(super) fn read_letter(&self, cluster: &Cluster, letter: Letter, sender: i32, age: impl Fn() -> Duration) {
        match letter {
            Letter::Question { number, question } => match self.answer_master(cluster, question, age) {
                Ok(seen) => drop(cluster.post(Letter::Answer { asker: sender, number, seen })),
                Err(error) => tracing::error!("another master's request is not carried out: {error}"),
            },
            Letter::Answer { number, seen, .. } => cluster.questions.answer(number, seen),
            Letter::Return(answer) => {
                self.roster.accepted(&answer.minion).inspect(|minion| minion.note_abilities(&answer));
                self.bus.deliver(&answer);
            }
            Letter::Event(announcement) => self.bus.repeat(announcement),
        }
    }

    fn answer_master(&self, cluster: &Cluster, question: Question, age: impl Fn() -> Duration) -> Result<Vec<Seen>> {
        match question {
            Question::Job { job, missing, asks_abilities } => return self.relay(&job, &missing, asks_abilities, age),
            Question::RollCall(ids) => return Ok(self.seen(&self.publisher.audience(&self.gate), ids.as_deref())),
            Question::Watch => _ = cluster.watching.fetch_add(1, Relaxed),
            Question::SetReactor { tag, files } => _ = self.bus.reactor.rules.set(&tag, files)?,
            Question::ClearPillarCache { minions, pillarenv } => {
                self.clear_own_pillar_cache(&minions, pillarenv.as_deref())?
            }
        }
        Ok(Vec::new())
    }

    fn seen(&self, audience: &Audience, ids: Option<&[MinionId]>) -> Vec<Seen> {
        let among =
            ids.map_or_else(|| self.roster.all(), |ids| ids.iter().filter_map(|id| self.roster.accepted(id)).collect());
        among.iter().filter(|minion| audience.includes(minion)).map(|minion| Seen::of(minion)).collect()
    }

    /// The master that it was typed at has admitted it, recorded it and announced it.
    fn relay(
        &self,
        job: &Job,
        missing: &[MinionId],
        asks_abilities: bool,
        age: impl Fn() -> Duration,
    ) -> Result<Vec<Seen>> {
        // A minion whose key was deleted before the job was typed must not be able to read it.
        self.roster.catch_up()?;
        self.act_on_departures(self.settings.rotate_aes_key)?;
        let patience = self.settings.timeout + self.settings.gather_job_timeout;
        if age() > self.settings.database.as_ref().map_or(patience, |database| database.timeout.max(patience)) {
            return Err(Error::Refused(format!(
                "job {} has come so late that its operator has given up on it",
                job.jid
            )));
        }
        self.jobs.note_others(job);
        if asks_abilities {
            let asked = job.target.expression.to_vec().unwrap_or_default();
            let asked = asked.iter().filter_map(|id| self.roster.accepted(&id.to_string().parse().ok()?));
            asked.for_each(|minion| *lock(&minion.asked_abilities) = Some(job.jid.clone()));
        }
        self.files.refresh();
        Ok(self.seen(&self.publisher.send(&self.key, job, &self.gate)?, Some(missing)))
    }
}
