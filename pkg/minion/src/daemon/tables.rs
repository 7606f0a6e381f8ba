//! Putting the schedule and the beacons together from the pillar and the settings, and answering for them.

use std::cell::RefCell;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio::task::spawn_local;
use zester_config::{Entries, MinionSettings, Table};
use zester_jobs::control::Request;
use zester_schedule::Now;
use zester_value::{Dict, dict, msgpack};
use zester_wire::Fields;

use super::Daemon;

const LONGEST_REQUEST: u64 = 64 << 10;

pub(super) struct Tables {
    /// The latest survey's part, packed. Nothing runs before there is one.
    pub surveyed: RefCell<Option<Vec<u8>>>,
    /// The settings' part as it was last read whole, so that a broken edit stops nothing.
    own: [RefCell<Dict>; 2],
}

impl Tables {
    /// Also ends the schedule's unsaved changes, which last only as long as a daemon.
    pub fn at_start(settings: &MinionSettings) -> Self {
        _ = std::fs::remove_file(Table::Schedule.unsaved_path(settings));
        let own = |table: Table| {
            table.within(&settings.raw, "").map(Entries::from).map(|it| it.current()).unwrap_or_default()
        };
        Self { surveyed: RefCell::default(), own: Table::ALL.map(|table| own(table).into()) }
    }
}

impl Daemon {
    /// An error is logged too.
    pub(super) fn reload_tables(self: &Rc<Self>) -> Result<(), String> {
        let surveyed =
            self.tables.surveyed.borrow().as_ref().and_then(|bytes| Fields::of(msgpack::unpack(bytes).ok()?).ok());
        let (Some(surveyed), mut verdict) = (surveyed, Ok(())) else { return Ok(()) };
        for (table, own) in Table::ALL.into_iter().zip(&self.tables.own) {
            match table.read(&self.settings) {
                Ok(entries) => _ = own.replace(entries.current()),
                Err(error) => {
                    tracing::error!("`{}` stays as it was last read: {error}", table.name());
                    verdict = Err(error.to_string());
                }
            }
            let entries = surveyed.dict(table.name());
            entries.extend(own.borrow().iter());
            match table {
                Table::Schedule => self.schedule.borrow_mut().update(&entries, &surveyed.dict("whens"), &Now::read()),
                Table::Beacons => self.update_beacons(&entries, &surveyed),
            }
        }
        self.schedule_changed.notify_one();
        verdict
    }

    pub(super) async fn answer_control_requests(self: Rc<Self>, listener: UnixListener) {
        loop {
            match listener.accept().await {
                Ok((asker, _)) => _ = spawn_local(self.clone().answer_control(asker)),
                Err(_) => tokio::time::sleep(Duration::from_secs(1)).await,
            }
        }
    }

    async fn answer_control(self: Rc<Self>, mut asker: UnixStream) -> io::Result<()> {
        let mut text = String::new();
        (&mut asker).take(LONGEST_REQUEST).read_to_string(&mut text).await?;
        let answer = match Request::parse(&text) {
            Some(Request::Reload) => self.reload_tables().map(|()| Dict::new()),
            Some(Request::Status(name)) => {
                self.reload_tables().map(|()| self.schedule.borrow().status(name, &Now::read()))
            }
            Some(Request::Run(name)) => self.reload_tables().and_then(|()| {
                let started = self.schedule.borrow().task(name).and_then(|task| self.start_scheduled(name, task));
                started.map(|()| Dict::new()).map_err(|cause| format!("Failed to run job {name} on minion: {cause}."))
            }),
            Some(Request::SignedIn) => self.standing(),
            None => Err("the running minion does not know this request; restart it".into()),
        };
        asker.write_all(&msgpack::pack(&answer.unwrap_or_else(|error| dict! { "error" => error }).into())).await
    }
}
