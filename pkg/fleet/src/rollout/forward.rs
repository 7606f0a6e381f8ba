//! The waves, the soaks and the checks. Each step is saved before it is taken, and can be taken again.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use zester_value::{Dict, argument, dict};
use zester_wire::operator::{Operator, OperatorError, Publish, Rollout, Stage};
use zester_wire::{Call, MinionId, Targeting};

use super::named;
use crate::undo::may_have_changed;
use crate::{Answer, Answers, BatchSize, Batches, Error, Follower, Patience};

/// After a restart of the master, for the hosts to sign in again.
const RETURN_OF_HOSTS: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(100);

/// The master's side.
pub trait Ledger {
    /// Makes the record durable, and announces the step.
    fn save(&self, rollout: &Rollout) -> Result<(), String>;

    /// False once another master has taken the roll-out over. This driver then ends where it is.
    fn is_in_charge(&self) -> bool;

    fn connect(&self) -> Result<Operator, OperatorError>;
}

pub struct Driver<L> {
    pub rollout: Rollout,
    /// As it was asked for, with its secrets. `None` after a restart of the master.
    pub job: Option<Publish>,
    pub patience: Patience,
    pub aborted: Arc<AtomicBool>,
    pub ledger: L,
}

/// Why it goes no further.
struct Stop(String);

impl<E: Into<Error>> From<E> for Stop {
    fn from(error: E) -> Self {
        match error.into() {
            Error::Interrupted => Self("it was aborted".into()),
            other => Self(other.to_string()),
        }
    }
}

impl<L: Ledger> Driver<L> {
    /// Until it is over, which takes for as long as a changed host stays away.
    pub fn run(mut self) {
        if self.job.is_none() {
            self.await_hosts();
        }
        if self.rollout.stage.goes_forward()
            && let Err(Stop(cause)) = self.go_forward()
        {
            self.rollout.cause = Some(cause.clone());
            self.note(Stage::RollingBack, format!("Stopped: {cause}."));
        }
        self.go_back();
    }

    pub(super) fn step(&mut self, stage: Stage, line: Option<String>) -> Result<(), String> {
        self.rollout.stage = stage;
        self.rollout.log.extend(line);
        self.ledger.save(&self.rollout)
    }

    fn advance(&mut self, stage: Stage, line: Option<String>, follower: &Follower) -> Result<(), Stop> {
        follower.unless_interrupted()?;
        self.step(stage, line).map_err(Stop)
    }

    /// How many hosts may work at once.
    pub(super) fn width(&self) -> usize {
        let (size, total) =
            (self.rollout.plan.batch.as_ref().and_then(|size| size.parse().ok()), self.rollout.waves.concat().len());
        size.map_or(total, |size: BatchSize| size.of(total))
    }

    fn go_forward(&mut self) -> Result<(), Stop> {
        let mut follower = Follower::new(self.ledger.connect()?, self.patience).interrupted_by(self.aborted.clone());
        let job = self.job.take().map_or_else(|| self.recorded_job(), Ok)?;
        loop {
            match self.rollout.stage {
                Stage::Applying => self.apply(&mut follower, &job)?,
                Stage::Soaking(until) if Timestamp::now().as_millisecond() < until => {
                    follower.unless_interrupted()?;
                    std::thread::sleep(PAUSE);
                }
                Stage::Soaking(_) | Stage::Verifying => {
                    self.verify(&mut follower, &job)?;
                    let is_last = self.rollout.wave + 1 >= self.rollout.waves.len();
                    self.rollout.wave += usize::from(!is_last);
                    if is_last {
                        self.advance(Stage::RolledOut, None, &follower)?
                    } else {
                        self.rollout.stage = Stage::Applying
                    }
                }
                _ => return Ok(()),
            }
        }
    }

    fn await_hosts(&self) {
        let (hosts, started) = (self.rollout.held(), Instant::now());
        let are_back = || {
            let connected =
                self.ledger.connect().and_then(|mut master| master.presence()).unwrap_or_default().connected;
            hosts.iter().all(|host| connected.binary_search(host).is_ok())
        };
        while started.elapsed() < RETURN_OF_HOSTS && !are_back() {
            std::thread::sleep(PAUSE);
        }
    }

    fn recorded_job(&self) -> Result<Publish, Stop> {
        if self.rollout.has_secrets {
            return Err(Stop("the master restarted or was replaced, and no job's secrets are kept".into()));
        }
        Ok(Publish::new(Targeting::list(&self.rollout.held()), vec![self.rollout.call.clone()]))
    }

    /// A minion passes over a job that it has had, so a wave that a restart cut short is simply sent again.
    fn apply(&mut self, follower: &mut Follower, job: &Publish) -> Result<(), Stop> {
        let Rollout { id, waves, wave, changed, silent, .. } = &mut self.rollout;
        let (id, hosts, count) = (id.clone(), waves.get(*wave).cloned().unwrap_or_default(), waves.len());
        let line = silent.is_empty().then(|| format!("Wave {} of {count}: {}", *wave + 1, named(&hosts)));
        follower.unless_interrupted()?;
        changed.retain(|host| hosts.binary_search(host).is_err());
        changed.extend(hosts.clone());
        silent.clone_from(&hosts);
        let is_resumed = line.is_none();
        self.step(Stage::Applying, line).map_err(Stop)?;

        let mut answers = Answers::default();
        if is_resumed {
            follower.operator.follow(&id)?;
            answers.by_minion.extend(
                follower.operator.returns(&id)?.into_iter().map(|it| (it.minion.clone(), Answer::Returned(it))),
            );
        }
        answers.by_minion.retain(|host, _| hosts.binary_search(host).is_ok());
        let mut unsent: Vec<_> = hosts.iter().filter(|host| !answers.by_minion.contains_key(*host)).cloned().collect();
        unsent.retain(|_| !answers.by_minion.values().any(Answer::is_failure));
        let batches = Batches { size: BatchSize::Count(self.width()), wait: None, failhard: true };
        let sent = follower.run_batches(&Publish { continues: Some(id), ..job.clone() }, batches, unsent, &mut answers);
        follower.forget_job();
        answers.by_minion.retain(|host, _| hosts.binary_search(host).is_ok());
        // One that is away now may have had the job before the restart.
        let has_ended = |answer: &Answer| answer.returned().is_some() || !(is_resumed || answer.may_have_run());
        let ended = |host: &MinionId| answers.by_minion.get(host).filter(|answer| has_ended(answer));
        self.rollout.silent.retain(|host| ended(host).is_none());
        self.rollout.changed.retain(|host| ended(host).is_none_or(may_have_changed));
        sent?;
        judge(&answers.by_minion, "it failed on")?;
        let soak = self.rollout.plan.soak;
        let until = Timestamp::now().as_millisecond().saturating_add(soak.as_millis().try_into().unwrap_or(i64::MAX));
        self.advance(
            Stage::Soaking(until),
            (!soak.is_zero()).then(|| format!("Soaking for {} s", soak.as_secs_f64())),
            follower,
        )
    }

    fn verify(&mut self, follower: &mut Follower, job: &Publish) -> Result<(), Stop> {
        let (names, hosts) = (self.rollout.plan.verify.join(","), self.rollout.changed.clone());
        if names.is_empty() || hosts.is_empty() {
            return Ok(());
        }
        let jid = follower.operator.new_jid()?;
        self.rollout.checks.push(jid.clone());
        self.advance(Stage::Verifying, Some(format!("Verifying with {names}: {}", named(&hosts))), follower)?;
        let call = job.calls.first().map(|call| check(call, &names));
        let check = Publish { continues: Some(jid), ..Publish::new(Targeting::list(&hosts), Vec::from_iter(call)) };
        let mut answers = follower.gather(check.into())?.by_minion;
        hosts.into_iter().for_each(|host| _ = answers.entry(host).or_insert(Answer::Unknown));
        judge(&answers, &format!("{names} failed on"))
    }
}

/// The call that applies the SLS `names`, with the same inputs as `call`.
pub fn check(call: &Call, names: &str) -> Call {
    let (given, keywords): (Dict, _) = (call.keywords(), dict! { "queue" => true });
    keywords.extend(given.iter().filter(|(name, _)| ["saltenv", "pillarenv", "pillar"].iter().any(|it| name == it)));
    Call::new("state.apply", argument::join(vec![names.into()], &keywords))
}

fn judge(answers: &BTreeMap<MinionId, Answer>, failed_on: &str) -> Result<(), Stop> {
    let those = |has_returned| {
        let failures =
            answers.iter().filter(|(_, answer)| answer.is_failure() && !matches!(answer, Answer::NotStarted));
        failures
            .filter(|(_, answer)| answer.returned().is_some() == has_returned)
            .map(|(host, _)| host)
            .collect::<Vec<_>>()
    };
    let (failed, silent) = (those(true), those(false));
    let first = failed.first().and_then(|host| {
        let results = answers.get(*host)?.returned()?.value.as_dict()?.clone();
        results.values().find(|state| state.get("result") == Some(false.into()))?.get("__id__")
    });
    let step = first.map(|id| format!(" (at '{id}')")).unwrap_or_default();
    let causes = [
        (!failed.is_empty()).then(|| format!("{failed_on} {}{step}", named(failed))),
        (!silent.is_empty()).then(|| format!("{} did not return", named(silent))),
    ];
    let causes: Vec<_> = causes.into_iter().flatten().collect();
    if causes.is_empty() { Ok(()) } else { Err(Stop(causes.join(", and "))) }
}
