//! Waiting for returns, for as long as each minion shows that it is still working.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use zester_value::Value;
use zester_wire::operator::{Notice, Operator, OperatorError, Publish, RunnerCall, RunnerJob};
use zester_wire::{Call, Jid, JobReturn, MinionId, Targeting};

use crate::{Answer, Error, Result, Watcher};

const TICK: Duration = Duration::from_millis(100);
const PROBE_SPACING: Duration = Duration::from_secs(3);
/// A minion that says it has no such job may have sent the return just before.
const LAST_CHANCE: Duration = Duration::from_secs(1);
const MASTER_PATIENCE: Duration = Duration::from_secs(60);
const LONGEST_WAIT: Duration = Duration::from_secs(365 * 86_400);

#[derive(Clone, Copy)]
pub struct Patience {
    /// How long a minion may be silent before it is asked whether it still has the job.
    pub timeout: Duration,
    /// How long it then has to say so. With none, it is not asked.
    pub gather_timeout: Duration,
}

#[derive(Clone, Copy)]
struct Wait {
    probe_at: Instant,
    give_up_at: Instant,
}

/// A connection to the master that follows one job.
pub struct Follower {
    pub operator: Operator,
    jid: Option<Jid>,
    /// One for each of the job's calls.
    functions: Vec<String>,
    patience: Patience,
    waiting: BTreeMap<MinionId, Wait>,
    returned: BTreeSet<MinionId>,
    probes: BTreeSet<Jid>,
    ready: VecDeque<(MinionId, Answer)>,
    next_review: Instant,
    interrupted: Arc<AtomicBool>,
}

impl Follower {
    pub fn new(operator: Operator, patience: Patience) -> Self {
        Self {
            operator,
            jid: None,
            functions: Vec::new(),
            patience,
            waiting: BTreeMap::new(),
            returned: BTreeSet::new(),
            probes: BTreeSet::new(),
            ready: VecDeque::new(),
            next_review: Instant::now(),
            interrupted: Arc::default(),
        }
    }

    /// Once the flag is set, nothing more is published or waited for.
    pub fn interruption(&self) -> Arc<AtomicBool> {
        self.interrupted.clone()
    }

    pub(crate) fn interrupted_by(self, interrupted: Arc<AtomicBool>) -> Self {
        Self { interrupted, ..self }
    }

    /// Makes a job that someone else publishes the one to follow again after a lost connection.
    pub(crate) fn adopt(&mut self, jid: &Jid) {
        self.jid = Some(jid.clone());
    }

    /// The job, once it is published.
    pub fn jid(&self) -> Option<&Jid> {
        self.jid.as_ref()
    }

    fn fresh_wait(&self) -> Wait {
        let probe_at = Instant::now() + self.patience.timeout;
        Wait { probe_at, give_up_at: probe_at + self.patience.gather_timeout }
    }

    pub(crate) fn unless_interrupted(&self) -> Result<()> {
        if self.interrupted.load(Ordering::Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }

    /// After the first, each publish sends the same job to further minions.
    pub(crate) fn publish(&mut self, publish: Publish) -> Result<Jid> {
        self.unless_interrupted()?;
        self.functions = publish.calls.iter().map(|call| call.function.clone()).collect();
        let continues = self.jid.clone().or(publish.continues);
        let published = self.operator.publish(Publish { continues, ..publish })?;
        if published.minions.is_empty() && self.jid.is_none() {
            let names: Vec<_> = published.unknown.iter().map(MinionId::to_string).collect();
            return Err(if names.is_empty() { Error::NoMatch } else { Error::OnlyUnknown(names) });
        }
        self.ready.extend(published.unknown.into_iter().map(|name| (name, Answer::Unknown)));
        let wait = self.fresh_wait();
        self.waiting.extend(published.minions.into_iter().map(|minion| (minion, wait)));
        for minion in published.absent {
            self.waiting.remove(&minion);
            self.ready.push_back((minion, Answer::NotConnected));
        }
        Ok(self.jid.insert(published.jid).clone())
    }

    /// Asks a question that is no part of the job, and gives each minion's answer.
    pub fn poll(
        &mut self,
        target: Targeting,
        question: Call,
        watcher: &mut dyn Watcher,
    ) -> Result<BTreeMap<MinionId, Answer>> {
        self.publish(Publish::new(target, vec![question]))?;
        let answers = std::iter::from_fn(|| self.next_answer(None, watcher).transpose()).collect();
        self.forget_job();
        answers
    }

    /// Makes room for another job.
    pub(crate) fn forget_job(&mut self) {
        self.jid = None;
        self.returned.clear();
        self.waiting.clear();
        self.ready.clear();
        self.probes.clear();
    }

    /// Has the master run a runner, and waits for it. `None` if `limit` passes first, which does not stop it.
    pub fn run_on_master(&mut self, runner: RunnerCall, limit: Option<Duration>) -> Result<(RunnerJob, Option<Value>)> {
        let job = self.operator.run(runner)?;
        let returned = self.await_runner(&job.jid, limit)?;
        Ok((job, returned))
    }

    /// The return of a runner that this connection started or follows.
    pub fn await_runner(&mut self, jid: &Jid, limit: Option<Duration>) -> Result<Option<Value>> {
        self.adopt(jid);
        let until = Instant::now() + limit.map_or(LONGEST_WAIT, |limit| limit.min(LONGEST_WAIT));
        let answer = self.next_answer(Some(until), &mut ())?;
        self.forget_job();
        Ok(if let Some((_, Answer::Returned(returned))) = answer { Some(returned.value) } else { None })
    }

    /// How many minions have the job and have not been reported yet.
    pub(crate) fn outstanding(&self) -> usize {
        self.waiting.len() + self.ready.len()
    }

    pub(crate) fn stop_waiting(&mut self) {
        self.waiting.clear();
    }

    /// `None` once `until` has passed, or without it once no answer is outstanding.
    pub(crate) fn next_answer(
        &mut self,
        until: Option<Instant>,
        watcher: &mut dyn Watcher,
    ) -> Result<Option<(MinionId, Answer)>> {
        loop {
            if let Some(answer) = self.ready.pop_front() {
                return Ok(Some(answer));
            }
            if until.map_or(self.waiting.is_empty(), |until| until <= Instant::now()) {
                return Ok(None);
            }
            self.unless_interrupted()?;
            match self.listen(watcher) {
                Err(OperatorError::Lost(cause)) => self.reconnect(&cause, watcher)?,
                listened => listened?,
            }
        }
    }

    /// Deadlines are looked at only in a pause, so that a slow watcher does not make minions seem silent.
    fn listen(&mut self, watcher: &mut dyn Watcher) -> std::result::Result<(), OperatorError> {
        let is_review_due = self.next_review <= Instant::now();
        match self.operator.next_notice(if is_review_due { Duration::ZERO } else { TICK })? {
            Some(Notice::Return(returned)) => self.note(returned),
            None if is_review_due => self.review(watcher)?,
            _ => {}
        }
        Ok(())
    }

    fn note(&mut self, returned: JobReturn) {
        let (minion, fresh) = (returned.minion.clone(), self.fresh_wait());
        if Some(&returned.jid) == self.jid.as_ref() {
            self.waiting.remove(&minion);
            if self.returned.insert(minion.clone()) {
                self.ready.push_back((minion, self.judge(returned)));
            }
        } else if let Some(wait) = self.waiting.get_mut(&minion).filter(|_| self.probes.contains(&returned.jid)) {
            match returned.value.as_dict().map(|job| job.is_empty()) {
                Some(false) => *wait = fresh,
                Some(true) => wait.give_up_at = wait.give_up_at.min(Instant::now() + LAST_CHANCE),
                None => {}
            }
        }
    }

    fn judge(&self, returned: JobReturn) -> Answer {
        let mut seen = BTreeSet::new();
        let repeated: BTreeSet<_> = self.functions.iter().filter(|function| !seen.insert(*function)).collect();
        if repeated.is_empty() || returned.value.as_dict().is_none_or(|each| each.len() >= self.functions.len()) {
            return Answer::Returned(returned);
        }
        Answer::Incomplete { returned, repeated: repeated.into_iter().cloned().collect() }
    }

    /// Gives up on the minions that stayed silent, and asks those that are due whether they still have the job.
    fn review(&mut self, watcher: &mut dyn Watcher) -> std::result::Result<(), OperatorError> {
        let now = Instant::now();
        self.next_review = now + TICK;
        let Some(jid) = &self.jid else { return Ok(()) };
        for (minion, _) in self.waiting.extract_if(.., |_, wait| wait.give_up_at <= now) {
            self.ready.push_back((minion, Answer::NoResponse(jid.clone())));
        }
        watcher.waiting(jid, self.returned.len(), &mut self.waiting.keys());
        if self.waiting.values().all(|wait| wait.probe_at > now) {
            return Ok(());
        }
        // All at once: a probe for each minion as it falls due would be a flood of jobs.
        self.waiting.values_mut().for_each(|wait| {
            wait.probe_at = now + PROBE_SPACING.max(self.patience.timeout.min(self.patience.gather_timeout / 2))
        });
        let question = Call::new("saltutil.find_job", vec![jid.into()]);
        let probe = self.operator.publish(Publish::new(Targeting::list(self.waiting.keys()), vec![question]))?;
        self.probes.insert(probe.jid);
        Ok(())
    }

    /// The minions keep their returns for a master that restarts.
    pub(crate) fn reconnect(&mut self, cause: &std::io::Error, watcher: &mut dyn Watcher) -> Result<()> {
        watcher.lost_master(cause, MASTER_PATIENCE);
        let lost_at = Instant::now();
        self.operator = loop {
            std::thread::sleep(TICK);
            self.unless_interrupted()?;
            let follow =
                |mut operator: Operator| self.jid.iter().try_for_each(|jid| operator.follow(jid)).map(|()| operator);
            match self.operator.again().and_then(follow) {
                Err(denied @ OperatorError::Denied(_)) => return Err(denied.into()),
                Err(_) if lost_at.elapsed() < MASTER_PATIENCE => {}
                connected => break connected?,
            }
        };
        // They need time to sign in again, too.
        let fresh = self.fresh_wait();
        self.waiting
            .values_mut()
            .for_each(|wait| *wait = Wait { give_up_at: fresh.give_up_at + self.patience.gather_timeout, ..fresh });
        Ok(())
    }
}
