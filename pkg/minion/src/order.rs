//! What the daemon tells a worker. It goes over a pipe, since it holds keys and the job's secrets.

use std::path::PathBuf;

use zester_config::{MasterAddress, MinionSettings};
use zester_value::{Value, dict, msgpack};
use zester_wire::client::Session;
use zester_wire::{Fields, Job};

use crate::Result;

/// The key, among a job's further fields, that marks the states which a minion runs as it starts.
pub const STARTUP_STATES: &str = "startup_states";

/// The entry of the schedule that sends the `mine_functions`.
pub const MINE_UPDATE: &str = "__mine_interval";

pub enum Task {
    /// A job that could not be recorded still runs, so that a full disk can be cleaned.
    Run { job: Job, is_recorded: bool },
    /// Report grains and pillar.
    Survey,
    /// Report the values of `autosign_grains`.
    Introduce,
    /// Be a beacon. Each event is reported as its length in four bytes, and then MessagePack.
    Watch { name: String, definition: Value },
    /// Undo this run unless it is confirmed in time. One byte is reported once the process can outlive its parent.
    Time { run: String },
    /// Look after a deadline that nobody watches.
    Recover,
    /// Deliver the returns that were left behind.
    Deliver,
}

/// The master that the daemon last signed in to.
#[derive(Clone)]
pub struct Contact {
    pub address: MasterAddress,
    pub session: Session,
}

pub struct Order {
    pub task: Task,
    pub settings: MinionSettings,
    pub contact: Option<Contact>,
}

impl Order {
    pub fn pack(task: &Task, settings: &MinionSettings, contact: Option<Contact>) -> Vec<u8> {
        let task = match task {
            Task::Run { job, is_recorded } => dict! { "job" => job.to_fields(), "is_recorded" => *is_recorded }.into(),
            Task::Survey => Value::from("survey"),
            Task::Introduce => "introduce".into(),
            Task::Watch { name, definition } => dict! { "beacon" => name, "definition" => definition }.into(),
            Task::Time { run } => dict! { "unconfirmed" => run }.into(),
            Task::Recover => "recover".into(),
            Task::Deliver => "deliver".into(),
        };
        let contact = contact.map(|Contact { address, session }| {
            dict! { "host" => address.host, "port" => address.port, "session" => session.to_value() }
        });
        let order = dict! {
            "task" => task, "contact" => contact, "config_dir" => &settings.config_dir,
            "settings" => settings.raw.clone(), "grains" => settings.grains.clone(),
        };
        msgpack::pack(&order.into())
    }

    pub fn unpack(bytes: &[u8]) -> Result<Self> {
        let order = Fields::of(msgpack::unpack(bytes).map_err(zester_wire::Error::from)?)?;
        let task = match order.value("task") {
            name if name == "survey" => Task::Survey,
            name if name == "introduce" => Task::Introduce,
            name if name == "deliver" => Task::Deliver,
            name if name == "recover" => Task::Recover,
            timer if timer.get("unconfirmed").is_some() => Task::Time { run: Fields::of(timer)?.text("unconfirmed")? },
            watch if watch.get("beacon").is_some() => {
                let watch = Fields::of(watch)?;
                Task::Watch { name: watch.text("beacon")?, definition: watch.value("definition") }
            }
            run => {
                let run = Fields::of(run)?;
                Task::Run {
                    job: Job::from_fields(&Fields(run.dict("job")))?,
                    is_recorded: run.value("is_recorded").is_true(),
                }
            }
        };
        let contact = Fields::of(order.value("contact")).ok().map(|contact| -> Result<_> {
            let address = MasterAddress { host: contact.text("host")?, port: contact.number("port")? };
            Ok(Contact { address, session: Session::from_value(contact.value("session"))? })
        });
        // The daemon's settings hold until it restarts, so a broken edit can still be mended by a job. Grains are live.
        let config_dir = PathBuf::from(order.text("config_dir")?);
        let mut settings = MinionSettings::restore(&config_dir, order.dict("settings"), order.dict("grains"))?;
        settings.warnings.clear();
        match config_dir.exists().then(|| MinionSettings::load(Some(&config_dir))) {
            Some(Ok(now)) => settings.grains = now.grains,
            Some(Err(error)) => {
                settings.warnings.push(format!("keeping the grains that the minion started with: {error}"))
            }
            None => {}
        }
        Ok(Self { task, settings, contact: contact.transpose()? })
    }
}
