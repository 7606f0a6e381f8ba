//! Minions that do all that a real one does on the wire, and answer a job at once.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use zester_cmd::common::Failure;
use zester_pattern::glob;
use zester_value::{Value, dict};
use zester_wire::client::{Client, Endpoint, Identity, IdentityOptions, JobReader, Subscriber};
use zester_wire::crypto::PrivateKey;
use zester_wire::zmtp::Bytes;
use zester_wire::{Job, JobReturn, MinionId};

use crate::highstate;

const JOINING_AT_ONCE: usize = 100;
pub const REFRESH_PILLAR: &str = "saltutil.refresh_pillar";
/// After which a real minion gives a request up.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Fleet {
    pub ids: Vec<MinionId>,
    /// One for all, since making thousands takes many minutes. The master still handles each by itself.
    pub key: PrivateKey,
    /// The master's address.
    pub host: String,
    pub first_failure: OnceLock<String>,
    slowest_refresh: Mutex<Duration>,
    /// For each minion that has returned from the latest highstate, its slowest request.
    highstates: Mutex<Vec<Duration>>,
    pki_dir: PathBuf,
    /// All get the same publish. Opening it once leaves the cores to the master.
    latest: Mutex<Option<(Bytes, Arc<Job>)>>,
}

impl Fleet {
    pub fn new(size: u32, pki_dir: PathBuf) -> Result<Self, Failure> {
        std::fs::create_dir_all(&pki_dir)?;
        let ids = (0..size).map(|number| format!("load{number}").parse()).collect::<Result<_, _>>()?;
        Ok(Self {
            ids,
            key: PrivateKey::generate(2048)?,
            host: "127.0.0.1".into(),
            first_failure: OnceLock::new(),
            slowest_refresh: Mutex::default(),
            highstates: Mutex::default(),
            pki_dir,
            latest: Mutex::default(),
        })
    }

    pub fn client(&self, id: &MinionId) -> Client {
        let identity = Identity::with_key(IdentityOptions::new(id.clone(), self.pki_dir.clone()), self.key.clone());
        Client::new(Endpoint::new(&self.host, 4506), identity.into())
    }

    /// Returns once every minion is ready for jobs.
    pub async fn join(self: &Arc<Self>) -> Result<(), Failure> {
        let (turns, mut joining) = (Arc::new(Semaphore::new(JOINING_AT_ONCE)), JoinSet::new());
        for id in &self.ids {
            let (fleet, id, turn) = (self.clone(), id.clone(), turns.clone().acquire_owned().await?);
            joining.spawn(async move {
                let mut client = fleet.client(&id);
                let subscriber = start(&mut client, &id).await?;
                drop(turn);
                tokio::spawn(async move {
                    let Err(failure) = fleet.answer_jobs(client, subscriber).await;
                    fleet.first_failure.get_or_init(|| format!("{id} has stopped: {failure}"));
                });
                Ok(())
            });
        }
        joining.join_all().await.into_iter().collect()
    }

    async fn answer_jobs(
        &self,
        mut client: Client,
        mut subscriber: Subscriber,
    ) -> Result<std::convert::Infallible, Failure> {
        let id = client.identity().options.id.clone();
        loop {
            let job = self.open(subscriber.next().await?, &client)?;
            let patterns = job.target.expression.to_vec().unwrap_or_else(|| vec![job.target.expression.clone()]);
            if patterns.iter().filter_map(Value::as_str).any(|pattern| glob::matches(pattern, id.as_str())) {
                if job.calls.iter().any(|call| call.function == REFRESH_PILLAR) {
                    self.refresh_pillar(&mut client, &id).await?;
                }
                let mut run = highstate::Run { client: &mut client, slowest_request: Duration::ZERO };
                let asked = job.only_call().filter(|call| call.function == highstate::FUNCTION);
                let value = match asked {
                    Some(call) => run.perform(call.arguments.is_empty()).await?,
                    None => value_for(&job),
                };
                let (jid, minion, slowest, started) =
                    (job.jid.clone(), id.clone(), run.slowest_request, Instant::now());
                let answer = JobReturn { jid, minion, value, retcode: 0, success: true, outputter: None };
                client.request("_return", &answer.to_fields(&job.calls)).await?;
                if asked.is_some() {
                    self.highstates().push(slowest.max(started.elapsed()));
                }
            }
        }
    }

    async fn refresh_pillar(&self, client: &mut Client, id: &MinionId) -> Result<(), Failure> {
        let started = Instant::now();
        let (pillar, elapsed) = (pillar(client, id).await?, started.elapsed());
        if elapsed >= REQUEST_TIMEOUT {
            return Err("its request for the pillar timed out".into());
        }
        if pillar.get("owner") != Some(id.into()) || pillar.get("_errors").is_some() {
            return Err(format!("it got a wrong pillar: {pillar}").into());
        }
        let mut slowest = self.slowest_refresh.lock().unwrap_or_else(PoisonError::into_inner);
        *slowest = elapsed.max(*slowest);
        Ok(())
    }

    pub fn highstates(&self) -> MutexGuard<'_, Vec<Duration>> {
        self.highstates.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn slowest_refresh(&self) -> Duration {
        *self.slowest_refresh.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn open(&self, publish: Bytes, client: &Client) -> Result<Arc<Job>, Failure> {
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, job)) = latest.as_ref().filter(|(opened, _)| *opened == publish) {
            return Ok(job.clone());
        }
        let session = client.session().ok_or("it is not signed in")?;
        let job = JobReader::default().open(client.identity(), &session, &publish)?.ok_or("a job came twice")?;
        Ok(latest.insert((publish, job.into())).1.clone())
    }
}

fn value_for(job: &Job) -> Value {
    match job.only_call().map(|call| call.function.as_str()) {
        Some("grains.item") => dict! { "zesterversion" => env!("CARGO_PKG_VERSION") }.into(),
        Some("state.apply") => {
            dict! { "file_|-app_|-app_|-managed" => dict! { "result" => true, "changes" => dict! { "diff" => "New file" } } }.into()
        }
        Some(crate::cluster::STATE_RUN) => crate::cluster::STATES.clone(),
        _ => true.into(),
    }
}

async fn pillar(client: &mut Client, id: &MinionId) -> Result<Value, Failure> {
    let grains = dict! { "id" => id, "os" => "Debian", "ipv4" => vec!["127.0.0.1"] };
    Ok(client.request("_pillar", &dict! { "grains" => grains, "saltenv" => () }).await?)
}

async fn start(client: &mut Client, id: &MinionId) -> Result<Subscriber, Failure> {
    let session = client.sign_in().await?;
    pillar(client, id).await?;
    let subscriber = client.subscribe(&session).await?;
    client.request("_minion_event", &dict! { "tag" => format!("salt/minion/{id}/start"), "data" => "started" }).await?;
    Ok(subscriber)
}
