//! A job's way through the master: the publish, and each return.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use jiff::{SignedDuration, Timestamp};
use zester_value::Value;
use zester_wire::operator::{Publish, Published};
use zester_wire::server::Request;
use zester_wire::{Call, Jid, Job, JobReturn, MinionId, Targeting};

use crate::access::Caller;
use crate::bus::Listener;
use crate::cluster::{Cluster, MOST_MASTERS, Question};
use crate::event::Event;
use crate::metrics::Counter;
use crate::roster::Minion;
use crate::store::{NewJob, Receipt};
use crate::{Error, Master, Result, lock};
use zester_value::secret::Audience;
use zester_wire::secrets::{Secrets, asks_for_secrets};

/// In place of a jid, from a scheduled job of Salt's with `return_job: nocache`.
const NOT_CACHED: &str = "nocache";
const JOBS_WITH_SECRETS: usize = 256;
/// Handing a return smaller than this to another thread costs more than recording it.
const SMALL_RETURN: usize = 1024;

#[derive(Default)]
pub struct Jobs {
    latest: Mutex<Timestamp>,
    /// In memory only, for the returns that repeat them.
    secrets: Mutex<VecDeque<(Jid, Secrets)>>,
    cluster: Option<Arc<Cluster>>,
}

/// A return on its way to the store.
struct Recorded {
    receipt: Receipt,
    /// As operators get it.
    shown: JobReturn,
    /// It and its calls as they are kept, without secrets.
    kept: JobReturn,
    calls: Vec<Call>,
}

impl Jobs {
    /// Ids go on rising from `latest` even if the clock is set back: the newest job is the one to revert.
    pub fn after(latest: Option<Jid>, cluster: Option<Arc<Cluster>>) -> Self {
        Self { latest: latest.and_then(|jid| jid.time()).unwrap_or_default().into(), cluster, ..Self::default() }
    }

    pub fn new_jid(&self) -> Jid {
        let mut latest = lock(&self.latest);
        *latest = Timestamp::now().max(latest.checked_add(SignedDuration::from_micros(1)).unwrap_or(*latest));
        if let Some(cluster) = &self.cluster {
            let ahead = (cluster.jid_digits() - latest.subsec_microsecond()).rem_euclid(MOST_MASTERS);
            *latest = latest.checked_add(SignedDuration::from_micros(ahead.into())).unwrap_or(*latest);
        }
        Jid::at(*latest)
    }

    /// Another master's job. Its secrets are kept out of the returns here too, and later ids are higher whatever the clocks say.
    pub fn note_others(&self, job: &Job) {
        self.without_secrets(job);
        let mut latest = lock(&self.latest);
        *latest = job.jid.time().unwrap_or_default().max(*latest);
    }

    fn without_secrets(&self, job: &Job) -> Job {
        let mut secrets = Secrets::default();
        let calls = secrets.take_from(&job.calls);
        let mut kept = lock(&self.secrets);
        if !secrets.is_empty() && kept.iter().all(|(jid, _)| *jid != job.jid) {
            kept.push_front((job.jid.clone(), secrets));
            kept.truncate(JOBS_WITH_SECRETS);
        }
        Job { calls, ..job.clone() }
    }

    pub fn secrets_of(&self, jid: &str) -> Secrets {
        let kept = lock(&self.secrets);
        kept.iter().find(|(known, _)| known.as_str() == jid).map(|(_, secrets)| secrets.clone()).unwrap_or_default()
    }
}

/// Whether a call runs states for real, and so leaves something to revert.
pub fn applies_states(call: &Call) -> bool {
    const RUNS: [&str; 10] =
        ["apply", "highstate", "sls", "sls_id", "single", "top", "high", "low", "template", "template_str"];
    let is_run = call.function.strip_prefix("state.").is_some_and(|name| RUNS.contains(&name));
    let is_dry = || call.keywords().get("test") == Some(true.into());
    (is_run || call.function == "recipe.apply") && !is_dry()
}

/// Whether every state succeeded without a change, or only said what it would change.
fn changed_nothing(answer: &JobReturn) -> bool {
    let is_untouched = |state: Value| match state.get("result") {
        Some(Value::Bool(true)) => !state.get("changes").is_some_and(|changes| changes.is_true()),
        result => result == Some(Value::None),
    };
    if let Some(resources) = answer.value.get("resources").and_then(|resources| resources.to_vec()) {
        // A recipe's report. Its handlers run only after a change.
        return answer.retcode == 0 && resources.iter().all(|resource| resource.get("change") == Some("none".into()));
    }
    answer.retcode == 0 && answer.value.as_dict().is_some_and(|states| states.values().all(is_untouched))
}

impl Master {
    /// Blocks.
    pub(crate) fn publish(
        &self,
        mut publish: Publish,
        caller: &Caller,
        follower: Option<&Listener>,
    ) -> Result<Published> {
        if publish.calls.is_empty() {
            return Err(Error::Refused("a job needs a function".into()));
        }
        let grant = self.admit_job(caller, &mut publish, follower)?;
        let members = grant.minions;
        let able = self.able(&publish, &members)?;
        let unknown = self.unknown_names(&publish.target)?;
        let jid = publish.continues.unwrap_or_else(|| self.jobs.new_jid());
        let minions: Vec<MinionId> = members.iter().map(|minion| minion.id.clone()).collect();
        if minions.is_empty() {
            return Ok(Published { jid, minions, absent: Vec::new(), unknown });
        }
        let target = self.for_minions(&publish.target)?;
        let mut job = Job::new(jid.clone(), publish.calls, target, publish.user, publish.extra);
        let kept = self.jobs.without_secrets(&job);
        if let Some(named) = able.as_ref().or(grant.is_pinned.then_some(&minions)) {
            job.target = Targeting::list(named);
        }
        if job.calls.iter().any(applies_states) {
            // On disk first: after a crash, a bare revert must not take the job before this one for the latest.
            self.record_state_job(&kept, &members).map_err(|error| match error {
                Error::Database(cause) => {
                    Error::Database(format!("Nothing was sent: a state job has to be recorded first: {cause}"))
                }
                other => other,
            })?;
        } else {
            self.store.add_job(NewJob { job: kept.clone(), minions: minions.clone(), changing: None });
        }
        self.files.refresh();
        follower.inspect(|follower| _ = lock(&follower.jobs).insert(jid.clone()));
        self.bus.reactor.note(&jid, caller.cause.as_ref());
        self.announce(&kept, &minions);
        let audience = self.publisher.send(&self.key, &job, &self.gate)?;
        let missing = || members.iter().filter(|it| !audience.includes(it)).map(|it| it.id.clone()).collect();
        let elsewhere =
            self.ask_others(|| Question::Job { job: job.into(), missing: missing(), asks_abilities: false });
        let has_it = |it: &Minion| {
            (audience.includes(it) || elsewhere.may_include(&it.id))
                && able.as_ref().is_none_or(|able| able.binary_search(&it.id).is_ok())
        };
        let absent = members.iter().filter(|minion| !has_it(minion)).map(|minion| minion.id.clone()).collect();
        Ok(Published { jid, minions, absent, unknown })
    }

    fn record_state_job(&self, job: &Job, members: &[Arc<Minion>]) -> Result<()> {
        let (audience, minions) =
            (self.publisher.audience(&self.gate), members.iter().map(|it| it.id.clone()).collect());
        let (here, missing): (Vec<_>, Vec<_>) = members.iter().partition(|minion| audience.includes(minion));
        let elsewhere = match missing.iter().map(|minion| minion.id.clone()).collect::<Vec<_>>() {
            missing if missing.is_empty() => Default::default(),
            missing => self.ask_others(|| Question::RollCall(Some(missing))),
        };
        let running = here.into_iter().chain(missing.into_iter().filter(|minion| elsewhere.may_include(&minion.id)));
        let changing = Some(running.map(|minion| minion.id.clone()).collect());
        self.check_still_drives(&job.jid)?;
        self.store.add_job(NewJob { job: job.clone(), minions, changing }).wait().map(drop)
    }

    /// The master's own question about `minions`' abilities, which has no secrets and changes nothing. Blocks.
    pub(crate) fn send(&self, job: Job, minions: &[MinionId]) -> Result<()> {
        self.store.add_job(NewJob { job: job.clone(), minions: minions.to_vec(), changing: None });
        self.announce(&job, minions);
        self.publisher.send(&self.key, &job, &self.gate)?;
        self.ask_others(|| Question::Job { job: job.into(), missing: Vec::new(), asks_abilities: true });
        Ok(())
    }

    fn announce(&self, job: &Job, minions: &[MinionId]) {
        let function = Call::to_wire(&job.calls).0;
        tracing::info!(jid = %job.jid, user = job.user, function = ?function, minions = minions.len(), "job published");
        self.metrics.add(Counter::Jobs);
        self.bus.emit(|| Event::JobPublished { job, minions });
    }

    /// The jid that a return names, unless the minion started the job itself and wants one.
    pub(crate) fn jid_of(request: &Request) -> Result<Option<Jid>> {
        let is_own = ["req", NOT_CACHED].iter().any(|word| request.fields.value("jid") == *word);
        (!is_own).then(|| Ok(request.fields.parse("jid")?)).transpose()
    }

    /// The operator sees a return at once. The minion hears back once it is on disk, and keeps it until then.
    pub(crate) async fn take_return(self: &Arc<Self>, minion: &Minion, request: &Arc<Request>) -> Result<()> {
        let Recorded { receipt, shown, kept: answer, calls } = match request.size {
            ..SMALL_RETURN => self.record_return(request)?,
            _ => self.on_thread(minion, request, Self::record_return).await?,
        };
        minion.note_abilities(&answer);
        if receipt.done().await? {
            tracing::debug!(jid = %answer.jid, minion = %answer.minion, retcode = answer.retcode, "return");
            self.metrics.add(Counter::Returns);
            self.bus.emit(|| Event::JobReturned { answer: &answer, calls: &calls });
        }
        // Also one that is not new: the master that stored it may have got no further.
        if let Some(cluster) = &self.cluster { cluster.pass_on(shown).await } else { Ok(()) }
    }

    fn record_return(&self, request: &Request) -> Result<Recorded> {
        let jid = Self::jid_of(request)?.unwrap_or_else(|| self.jobs.new_jid());
        let answer = JobReturn::from_fields(jid, request.id.clone(), &request.fields);
        let mut secrets = self.jobs.secrets_of(answer.jid.as_str());
        let arguments = request.fields.0.get("fun_args").unwrap_or_else(|| request.fields.value("arg"));
        let calls = Call::from_wire(&request.fields.value("fun"), &arguments).unwrap_or_default();
        // Salt's minions do not know which of their pillar's values were decrypted.
        let value = if calls.iter().any(asks_for_secrets) {
            answer.value.clone()
        } else {
            Audience::Caller.mask_value(&answer.value)
        };
        let answer = JobReturn { value, ..answer };
        self.bus.deliver(&answer);
        let calls = secrets.take_from(&calls);
        let changed = !changed_nothing(&answer);
        let kept = JobReturn { value: secrets.scrub(&answer.value), ..answer.clone() };
        let target = Targeting::list([&request.id]);
        if request.fields.value("jid") == NOT_CACHED {
            return Ok(Recorded { receipt: Receipt::unneeded(), shown: answer, kept, calls });
        }
        let extra = request.fields.0.iter().filter(|(name, _)| *name == "metadata").collect();
        let job = Job::new(answer.jid.clone(), calls.clone(), target, "root".into(), extra);
        let receipt = self.store.add_return(job, &kept, changed, self.settings.job_cache);
        Ok(Recorded { receipt, shown: answer, kept, calls })
    }
}
