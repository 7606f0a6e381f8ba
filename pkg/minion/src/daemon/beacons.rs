//! A worker for each beacon, kept running.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::rc::Rc;
use std::time::Duration;

use tokio::io::{AsyncReadExt, BufReader};
use tokio::task::{AbortHandle, spawn_local};
use tokio::time::{Instant, sleep};
use zester_config::beacon_options;
use zester_value::{Dict, Value};
use zester_wire::Fields;

use super::Daemon;
use super::outbox::MAX_EVENT;
use crate::order::Task;

const MAX_BEACONS: usize = 100;
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(600);

/// Dropping it kills the worker.
struct Running {
    definition: Value,
    /// What a beacon in Python was started with.
    stamp: Option<Value>,
    keeper: AbortHandle,
}

impl Drop for Running {
    fn drop(&mut self) {
        self.keeper.abort();
    }
}

#[derive(Default)]
pub(super) struct Beacons(RefCell<BTreeMap<String, Running>>);

fn is_enabled(options: &Dict) -> bool {
    options.get("enabled").is_none_or(|enabled| enabled.is_true())
}

impl Daemon {
    /// A beacon that has not changed goes on undisturbed.
    pub(super) fn update_beacons(self: &Rc<Self>, definitions: &Dict, survey: &Fields) {
        let (mut earlier, built_in) =
            (self.beacons.0.take(), survey.value("built_in_beacons").to_vec().unwrap_or_default());
        let mut wanted: Vec<_> =
            definitions.iter().filter(|(name, _)| *name != "enabled" && is_enabled(definitions)).collect();
        wanted.retain(|(_, definition)| is_enabled(&beacon_options(definition)));
        if self.settings.masters.is_empty() && !wanted.is_empty() {
            return tracing::warn!("no beacon runs, since there is no master to tell");
        } else if wanted.len() > MAX_BEACONS {
            tracing::error!("only the first {MAX_BEACONS} of {} beacons run", wanted.len());
        }
        for (name, definition) in wanted.into_iter().take(MAX_BEACONS) {
            let module = beacon_options(&definition).get("beacon_module").unwrap_or_else(|| name.clone());
            let (name, stamp) = (name.to_string(), (!built_in.contains(&module)).then(|| survey.value("python_stamp")));
            let kept = earlier.remove(&name).filter(|it| it.definition == definition && it.stamp == stamp);
            let running = kept.unwrap_or_else(|| {
                let keeper = spawn_local(self.clone().keep_beacon(name.clone(), definition.clone())).abort_handle();
                Running { definition, stamp, keeper }
            });
            self.beacons.0.borrow_mut().insert(name, running);
        }
    }

    async fn keep_beacon(self: Rc<Self>, name: String, definition: Value) {
        let mut pause = SHORTEST_PAUSE;
        loop {
            let started = Instant::now();
            let Err(cause) = self.hear_beacon(&name, &definition).await else { return };
            pause = if started.elapsed() > pause * 2 { SHORTEST_PAUSE } else { LONGEST_PAUSE.min(pause * 4) };
            tracing::warn!("the beacon {name} has stopped, and starts again in {} s: {cause}", pause.as_secs());
            sleep(pause).await;
        }
    }

    /// It ends well only for `run_once`.
    async fn hear_beacon(&self, name: &str, definition: &Value) -> io::Result<()> {
        let mut worker = self.start_worker(Task::Watch { name: name.into(), definition: definition.clone() }).await?;
        tracing::info!("started the beacon {name}");
        let mut events = BufReader::new(worker.stdout.take().ok_or(ErrorKind::BrokenPipe)?);
        while let Ok(size) = events.read_u32().await {
            let mut rest = (&mut events).take(size.into());
            if size > MAX_EVENT {
                tracing::warn!("an event of the beacon {name} is dropped: it is larger than {} MiB", MAX_EVENT >> 20);
                tokio::io::copy(&mut rest, &mut tokio::io::sink()).await?;
            } else {
                let mut event = Vec::new();
                rest.read_to_end(&mut event).await?;
                self.outbox.add(event);
            }
        }
        match worker.wait().await? {
            status if status.success() => Ok(()),
            status => Err(io::Error::other(status.to_string())),
        }
    }
}
