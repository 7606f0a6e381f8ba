//! This master among the others that share its database.
//!
//! Four threads do the work: one holds the [`seat`], one posts [`mail`], one reads it, and one does the [`chores`].

mod chores;
mod letters;
mod mail;
mod questions;
mod reactions;
mod rollouts;
mod sealing;
mod seat;

use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use letters::{Letter, Question, Seen};
pub use questions::Answers;
pub use reactions::{Claim, Waiting};

use crate::database::{Connection, Database};
use crate::store::shared;
use crate::{Master, Result, start_thread};

/// The job ids of different masters end in different digits, so no two are the same.
pub const MOST_MASTERS: i32 = 100;
/// Notifications are only a hint: each thread also looks this often.
const TICK: Duration = Duration::from_secs(1);
const CHORES_CHANNEL: &str = "zester_chores";

pub struct Cluster {
    pub database: Arc<Database>,
    store: shared::Store,
    /// Of this process.
    id: i32,
    name: String,
    seals: sealing::Seals,
    standing: Mutex<seat::Standing>,
    outbox: mail::Outbox,
    questions: questions::Open,
    /// Above 0 while an operator at another master watches events. Each new one raises it.
    watching: AtomicU64,
    /// Whether letters may have been lost since the returns were last read from their table.
    has_gap: AtomicBool,
    latest_number: AtomicI64,
    mail_bell: SyncSender<()>,
    chores_bell: SyncSender<()>,
}

/// What the threads start with.
pub struct Start {
    postings: mail::Postings,
    mail_bell: Receiver<()>,
    chores_bell: Receiver<()>,
}

/// Has every master look at the keys, the roll-outs and the reactions now, or at the transaction's end.
pub fn ring_for_chores(connection: &Connection) -> Result<()> {
    connection.execute("SELECT pg_notify($1, '')", &[&CHORES_CHANNEL]).map(drop)
}

/// Above 0.
fn random_id() -> Result<i32> {
    let mut bytes = [0; 4];
    openssl::rand::rand_bytes(&mut bytes).map_err(std::io::Error::other)?;
    Ok((i32::from_le_bytes(bytes) & i32::MAX).max(1))
}

impl Cluster {
    /// Blocks.
    pub fn join(database: Arc<Database>, store: shared::Store, name: &str) -> Result<(Arc<Self>, Start)> {
        let ((outbox, postings), mail, chores) = (mail::Outbox::new(), sync_channel(1), sync_channel(1));
        let cluster = Self {
            database,
            store,
            id: random_id()?,
            name: name.into(),
            seals: sealing::Seals::new()?,
            standing: Mutex::default(),
            outbox,
            questions: Default::default(),
            watching: 0.into(),
            has_gap: false.into(),
            latest_number: 0.into(),
            mail_bell: mail.0,
            chores_bell: chores.0,
        };
        let (seat, cluster) = (cluster.take_seat()?, Arc::new(cluster));
        cluster.beat(&seat)?;
        // At once, since reading a large fleet's keys takes longer than the seat may be silent.
        let seated = cluster.clone();
        start_thread("seat", move || seated.keep_seat(seat))?;
        Ok((cluster, Start { postings, mail_bell: mail.1, chores_bell: chores.1 }))
    }

    pub fn is_watched(&self) -> bool {
        self.watching.load(Relaxed) > 0
    }

    fn next_number(&self) -> i64 {
        self.latest_number.fetch_add(1, Relaxed)
    }

    /// The outage itself is logged once.
    fn report(&self, outcome: Result<()>) {
        if let (Err(error), Ok(())) = (outcome, self.database.check_is_up()) {
            tracing::error!("{error}");
        }
    }
}

impl Master {
    pub(crate) fn start_cluster(self: &Arc<Self>, Start { postings, mail_bell, chores_bell }: Start) -> Result<()> {
        let Some(cluster) = &self.cluster else { return Ok(()) };
        let [posting, reading, doing] = [(); 3].map(|()| cluster.clone());
        let [poster, reader, doer] = [(); 3].map(|()| self.clone());
        start_thread("post", move || posting.post_all(&poster.bus, postings))?;
        start_thread("mail", move || reader.read_all_mail(&reading, &mail_bell))?;
        start_thread("chores", move || doer.do_all_chores(&doing, &chores_bell))
    }

    /// Whether this master does what only one may: reactions, the schedule and pruning.
    pub(crate) fn leads(&self) -> bool {
        self.cluster.as_ref().is_none_or(|cluster| cluster.term().is_some())
    }
}
