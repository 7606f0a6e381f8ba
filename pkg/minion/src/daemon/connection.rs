//! Finding a master, listening to it, and finding one again.

use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use tokio::task::spawn_local;
use tokio::time::{Instant, sleep, timeout};
use zester_config::MasterAddress;
use zester_value::{Dict, Value, dict, msgpack};
use zester_wire::client::{Client, JobReader, Session, Subscriber};
use zester_wire::{Error, Job, Result};

use super::Daemon;
use crate::link;
use crate::order::{MINE_UPDATE, Task};

const SHORTEST_WAIT: Duration = Duration::from_millis(500);
/// Jobs wait this long for the first grains and pillar. It is less than a master waits for a heartbeat.
const SURVEY_PATIENCE: Duration = Duration::from_secs(15);
/// Old publishes can be replayed by anyone on the path, and each would otherwise cost the master a sign-in.
const SIGN_IN_SPACING: Duration = Duration::from_secs(10);

struct Connection {
    client: Client,
    session: Session,
    subscriber: Subscriber,
    /// When a sign-in last failed to make a publish readable.
    futile_sign_in: Option<Instant>,
}

impl Connection {
    /// `None` for a publish that is dropped. An error ends the connection.
    async fn next_job(&mut self, reader: &mut JobReader) -> Result<Option<Job>> {
        let publish = self.subscriber.next().await?;
        let mut opened = reader.open(self.client.identity(), &self.session, &publish);
        if matches!(opened, Err(Error::WrongKey)) {
            if let Some(left) = self.futile_sign_in.and_then(|at| SIGN_IN_SPACING.checked_sub(at.elapsed())) {
                sleep(left).await;
            }
            self.session = self.client.sign_in().await?;
            opened = reader.open(self.client.identity(), &self.session, &publish);
            self.futile_sign_in = opened.is_err().then(Instant::now);
        }
        Ok(opened.inspect_err(|error| tracing::warn!("dropped a job: {error}")).ok().flatten())
    }
}

impl Daemon {
    /// Never ends: no answer from a master, not even a rejection, is a reason to stop trying.
    pub(super) async fn stay_connected(self: &Rc<Self>) {
        let masters = link::masters(&self.settings);
        if masters.is_empty() {
            self.refresh_facts().await;
            self.run_startup_states();
            return std::future::pending().await;
        }
        if !self.settings.autosign_grains.is_empty() {
            match self.work(Task::Introduce).await.map(|report| msgpack::unpack(&report)) {
                Ok(Ok(Value::Dict(grains))) => self.identity.offer_grains(grains),
                _ => tracing::error!("cannot read the `autosign_grains`, so the master does not get them"),
            }
        }
        let (mut reader, mut complaints) = (JobReader::default(), HashMap::new());
        let (mut wait, mut is_first) = (SHORTEST_WAIT, true);
        for (index, address) in masters.iter().enumerate().cycle() {
            let error = match self.connect(address).await {
                Ok(connection) => {
                    complaints.clear();
                    let since = Instant::now();
                    let error = self.listen(connection, &mut reader, std::mem::take(&mut is_first)).await;
                    wait = if since.elapsed() > wait { SHORTEST_WAIT } else { wait };
                    error
                }
                Err(error) => error,
            };
            let complaint = error.to_string();
            if complaints.insert(index, complaint.clone()).as_ref() != Some(&complaint) {
                tracing::warn!("master {address}: {complaint}; trying again");
            }
            if index + 1 == masters.len() {
                // At random, so that the minions of a restarted master do not all sign in at once.
                sleep(wait.mul_f64(0.25 + 0.75 * fastrand::f64())).await;
                let settings = &self.settings;
                let longest =
                    if error.is_transient() { settings.random_reauth_delay } else { settings.acceptance_wait_time };
                wait = (wait * 2).min(longest).max(SHORTEST_WAIT);
            }
        }
    }

    async fn connect(&self, address: &MasterAddress) -> Result<Connection> {
        let mut client = Client::new(link::endpoint(&self.settings, address), self.identity.clone());
        let session = client.sign_in().await?;
        let subscriber = client.subscribe(&session).await?;
        self.master.replace(Some((address.clone(), client.clone())));
        self.idle_client.take();
        tracing::info!("signed in to the master {address} as {}", self.settings.id);
        Ok(Connection { client: client.clone(), session, subscriber, futile_sign_in: None })
    }

    async fn listen(self: &Rc<Self>, mut connection: Connection, reader: &mut JobReader, is_first: bool) -> Error {
        self.is_connected.set(true);
        self.returns_waiting.notify_one();
        // The master may be a new one with an empty mine. It learns the grains from the request for pillar.
        let daemon = self.clone();
        let greeting = spawn_local(async move {
            daemon.refresh_facts().await;
            if is_first {
                daemon.run_startup_states();
            } else {
                daemon.schedule.borrow_mut().hasten(MINE_UPDATE, &zester_schedule::Now::read());
                daemon.schedule_changed.notify_one();
            }
            spawn_local(daemon.announce_start());
        });
        _ = timeout(SURVEY_PATIENCE, greeting).await;
        tracing::info!("ready to receive requests");
        loop {
            match connection.next_job(reader).await {
                Ok(Some(job)) => self.receive(job),
                Ok(None) => {}
                Err(error) => {
                    self.is_connected.set(false);
                    return error;
                }
            }
        }
    }

    pub(super) fn standing(&self) -> std::result::Result<Dict, String> {
        match self.master.borrow().as_ref().filter(|_| self.is_connected.get()) {
            Some((address, _)) => Ok(dict! { "id" => &self.settings.id, "master" => address.to_string() }),
            None => Err("it is not signed in to a master, and its log has the cause".into()),
        }
    }

    pub(super) async fn request(&self, command: &str, fields: &Dict) -> Result<Value> {
        let _turn = self.slots.requests.acquire().await;
        let fresh = || self.master.borrow().as_ref().map(|(_, client)| client.clone());
        let mut client = self.idle_client.take().or_else(fresh).ok_or(Error::Closed)?;
        let answer = client.request(command, fields).await?;
        // The daemon may have moved to another master meanwhile.
        let is_current = |(address, _): &(MasterAddress, Client)| {
            (&address.host, address.port) == (&client.endpoint().host, client.endpoint().port)
        };
        if self.master.borrow().as_ref().is_some_and(is_current) {
            self.idle_client.replace(Some(client));
        }
        Ok(answer)
    }
}
