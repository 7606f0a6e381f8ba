//! Waiting for returns, for as long as each minion shows that it is still working.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use zester_config::MasterSettings;
use zester_wire::operator::{Notice, Operator, OperatorError, Publish};
use zester_wire::{Call, Jid, JobReturn, MinionId, Targeting};

use crate::progress::Progress;
use crate::{Error, Result};

const TICK: Duration = Duration::from_millis(100);
const PROBE_SPACING: Duration = Duration::from_secs(3);
/// A minion that says it has no such job may have sent the return just before.
const LAST_CHANCE: Duration = Duration::from_secs(1);
const MASTER_PATIENCE: Duration = Duration::from_secs(60);

pub enum Answer {
    Returned(JobReturn),
    NotConnected,
    /// It did not answer the ping before a batch, so it never had the job.
    Unresponsive,
    NoResponse(Jid),
    /// An earlier batch failed.
    NotStarted,
}

type Answers = BTreeMap<MinionId, Answer>;

#[derive(Clone, Copy)]
struct Wait {
    probe_at: Instant,
    give_up_at: Instant,
}

pub struct Follower {
    pub operator: Operator,
    pub progress: Progress,
    /// The job being followed.
    pub jid: Option<Jid>,
    sock_dir: PathBuf,
    timeout: Duration,
    gather_timeout: Duration,
    waiting: BTreeMap<MinionId, Wait>,
    returned: BTreeSet<MinionId>,
    probes: BTreeSet<Jid>,
    ready: VecDeque<(MinionId, Answer)>,
    next_review: Instant,
    interrupted: Arc<AtomicBool>,
}

impl Follower {
    pub fn connect(settings: &MasterSettings, timeout: Duration) -> Result<Self> {
        let interrupted = Arc::new(AtomicBool::new(false));
        let interrupt = signal_hook::consts::SIGINT;
        // A second Ctrl-C ends the program at once.
        signal_hook::flag::register_conditional_default(interrupt, interrupted.clone())?;
        signal_hook::flag::register(interrupt, interrupted.clone())?;
        Ok(Self {
            operator: Operator::connect(&settings.sock_dir)?,
            progress: Progress::new(),
            jid: None,
            sock_dir: settings.sock_dir.clone(),
            gather_timeout: settings.gather_job_timeout,
            waiting: BTreeMap::new(),
            returned: BTreeSet::new(),
            probes: BTreeSet::new(),
            ready: VecDeque::new(),
            next_review: Instant::now(),
            timeout,
            interrupted,
        })
    }

    fn fresh_wait(&self) -> Wait {
        let probe_at = Instant::now() + self.timeout;
        Wait { probe_at, give_up_at: probe_at + self.gather_timeout }
    }

    fn unless_interrupted(&self) -> Result<()> {
        if self.interrupted.load(Ordering::Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }

    /// After the first, each publish sends the same job to further minions.
    pub fn publish(&mut self, publish: Publish) -> Result<Jid> {
        self.unless_interrupted()?;
        let published = self.operator.publish(Publish { continues: self.jid.clone(), ..publish })?;
        if published.minions.is_empty() {
            return Err(Error::NoMatch);
        }
        let wait = self.fresh_wait();
        self.waiting.extend(published.minions.into_iter().map(|minion| (minion, wait)));
        for minion in published.absent {
            self.waiting.remove(&minion);
            self.ready.push_back((minion, Answer::NotConnected));
        }
        Ok(self.jid.insert(published.jid).clone())
    }

    /// The minions of `target` that answer a ping, sorted, and the others.
    pub fn roll_call(&mut self, target: Targeting) -> Result<(Vec<MinionId>, Answers)> {
        self.publish(Publish::new(target, vec![Call::new("test.ping", Vec::new())]))?;
        let answers: Result<Answers> = std::iter::from_fn(|| self.next_answer(None).transpose()).collect();
        self.jid = None;
        self.returned.clear();
        let (present, silent): (Vec<_>, Vec<_>) =
            answers?.into_iter().partition(|(_, answer)| matches!(answer, Answer::Returned(_)));
        let silent = silent.into_iter().map(|(minion, answer)| {
            (minion, if let Answer::NoResponse(_) = answer { Answer::Unresponsive } else { answer })
        });
        Ok((present.into_iter().map(|(minion, _)| minion).collect(), silent.collect()))
    }

    /// How many minions have the job and have not been reported yet.
    pub fn outstanding(&self) -> usize {
        self.waiting.len() + self.ready.len()
    }

    pub fn stop_waiting(&mut self) {
        self.waiting.clear();
    }

    /// `None` once `until` has passed, or without it once no answer is outstanding.
    pub fn next_answer(&mut self, until: Option<Instant>) -> Result<Option<(MinionId, Answer)>> {
        loop {
            if let Some(answer) = self.ready.pop_front() {
                return Ok(Some(answer));
            }
            if until.map_or(self.waiting.is_empty(), |until| until <= Instant::now()) {
                return Ok(None);
            }
            self.unless_interrupted()?;
            match self.listen() {
                Err(OperatorError::Lost(cause)) => self.reconnect(cause)?,
                listened => listened?,
            }
        }
    }

    /// Deadlines are looked at only in a pause, so that a slow reader of our output does not make minions seem silent.
    fn listen(&mut self) -> std::result::Result<(), OperatorError> {
        let is_review_due = self.next_review <= Instant::now();
        match self.operator.next_notice(if is_review_due { Duration::ZERO } else { TICK })? {
            Some(Notice::Return(returned)) => self.note(returned),
            None if is_review_due => self.review()?,
            _ => {}
        }
        Ok(())
    }

    fn note(&mut self, returned: JobReturn) {
        let (minion, fresh) = (returned.minion.clone(), self.fresh_wait());
        if Some(&returned.jid) == self.jid.as_ref() {
            self.waiting.remove(&minion);
            if self.returned.insert(minion.clone()) {
                self.ready.push_back((minion, Answer::Returned(returned)));
            }
        } else if let Some(wait) = self.waiting.get_mut(&minion).filter(|_| self.probes.contains(&returned.jid)) {
            match returned.value.as_dict().map(|job| job.is_empty()) {
                Some(false) => *wait = fresh,
                Some(true) => wait.give_up_at = wait.give_up_at.min(Instant::now() + LAST_CHANCE),
                None => {}
            }
        }
    }

    /// Gives up on the minions that stayed silent, and asks those that are due whether they still have the job.
    fn review(&mut self) -> std::result::Result<(), OperatorError> {
        let now = Instant::now();
        self.next_review = now + TICK;
        let Some(jid) = &self.jid else { return Ok(()) };
        for (minion, _) in self.waiting.extract_if(.., |_, wait| wait.give_up_at <= now) {
            self.ready.push_back((minion, Answer::NoResponse(jid.clone())));
        }
        self.progress.show(jid, self.returned.len(), self.waiting.keys());
        if self.waiting.values().all(|wait| wait.probe_at > now) {
            return Ok(());
        }
        // All at once: a probe for each minion as it falls due would be a flood of jobs.
        self.waiting
            .values_mut()
            .for_each(|wait| wait.probe_at = now + PROBE_SPACING.max(self.timeout.min(self.gather_timeout / 2)));
        let question = Call::new("saltutil.find_job", vec![jid.into()]);
        let probe = self.operator.publish(Publish::new(Targeting::list(self.waiting.keys()), vec![question]))?;
        self.probes.insert(probe.jid);
        Ok(())
    }

    /// The minions keep their returns for a master that restarts.
    fn reconnect(&mut self, cause: std::io::Error) -> Result<()> {
        self.progress.clear();
        tell!("Lost the master ({cause}); waiting up to {} s for it to come back.\n", MASTER_PATIENCE.as_secs());
        let lost_at = Instant::now();
        self.operator = loop {
            std::thread::sleep(TICK);
            self.unless_interrupted()?;
            let follow =
                |mut operator: Operator| self.jid.iter().try_for_each(|jid| operator.follow(jid)).map(|()| operator);
            match Operator::connect(&self.sock_dir).and_then(follow) {
                Err(_) if lost_at.elapsed() < MASTER_PATIENCE => {}
                connected => break connected?,
            }
        };
        // They need time to sign in again, too.
        let fresh = self.fresh_wait();
        self.waiting
            .values_mut()
            .for_each(|wait| *wait = Wait { give_up_at: fresh.give_up_at + self.gather_timeout, ..fresh });
        Ok(())
    }
}
