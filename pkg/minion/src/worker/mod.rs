//! A child of the daemon. It does one thing and ends, and with it whatever that took or leaked.

mod beacon;
mod delivery;
mod job;
mod local;
mod survey;

use std::io::{self, Read, Write};
use std::rc::Rc;

pub use local::call_and_report;
use zester_config::{FileClient, MinionSettings};
use zester_engine::{Engine, on_large_stack};
use zester_jobs::{Jobs, environment_path};
use zester_state::MasterLink;
use zester_value::{Dict, msgpack};

use crate::order::{Order, Task};
use crate::{Error, Link, Result, SettingsWatch, Timers, outcome};

/// The program that works for the daemon, and the option that tells it to.
pub const PROGRAM: &str = "zester-call";
pub const FLAG: &str = "--worker";

pub struct Worker(Order);

impl Worker {
    /// Reads the daemon's order from standard input.
    pub fn from_daemon() -> Result<Self> {
        // Started through a file descriptor, it would be listed by that number.
        _ = nix::sys::prctl::set_name(c"zester-job");
        let mut order = Vec::new();
        io::stdin().read_to_end(&mut order)?;
        Order::unpack(&order).map(Self)
    }

    pub fn settings(&self) -> &MinionSettings {
        &self.0.settings
    }

    pub fn run(self) -> Result<()> {
        on_large_stack(|| self.perform())?
    }

    fn perform(self) -> Result<()> {
        let Order { task, settings, contact } = self.0;
        if let Err(error) = zester_host::process::environment::inherit(&environment_path(&settings.state_dir)) {
            tracing::warn!("{error}");
        }
        let link = contact.map(|contact| Link::new(&settings, contact.address, Some(contact.session)));
        let link = link.transpose()?.map(Rc::new);
        let source = link.clone().filter(|_| settings.file_client == FileClient::Remote);
        let engine = Engine::new(settings.clone(), source.map(|link| link as Rc<dyn MasterLink>));
        let timers = Timers { settings: settings.clone().into(), has_master: link.is_some(), shares_log: true };
        let engine = engine.with_watchdog(Rc::new(timers));
        let (jobs, link) = (Jobs::new(&settings.state_dir), link.as_deref());
        let perform = |job: &_| watched(&settings, || job::perform(job, &engine));
        match task {
            Task::Run { job, is_recorded: true } => job::run(&job, &jobs, perform, link),
            Task::Run { job, is_recorded: false } => delivery::send(&outcome::describe(&job), &perform(&job), link),
            Task::Deliver => delivery::deliver_abandoned(&jobs, &engine, link),
            Task::Time { run } => {
                _ = std::fs::write("/proc/self/comm", "zester-timer");
                nix::unistd::setsid().map_err(io::Error::from)?;
                report(Dict::new())?;
                watched(&settings, || engine.keep_deadline(&run)).map_err(|error| Error::Deadline(error.message))
            }
            Task::Recover => {
                watched(&settings, || engine.look_after_deadline()).map_err(|error| Error::Deadline(error.message))
            }
            Task::Survey => report(survey::take(&settings, &engine, link)),
            Task::Watch { name, definition } => beacon::watch(&engine, &name, &definition),
            Task::Introduce => report(crate::link::autosign_grains(&settings)),
        }
    }
}

fn watched<T>(settings: &MinionSettings, work: impl FnOnce() -> T) -> T {
    let watch = SettingsWatch::start(settings);
    let outcome = work();
    watch.finish();
    outcome
}

fn report(findings: Dict) -> Result<()> {
    let mut daemon = io::stdout();
    daemon.write_all(&msgpack::pack(&findings.into()))?;
    Ok(daemon.flush()?)
}
