//! Starting worker processes, and clearing up after them.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Output, Stdio};
use std::rc::Rc;
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};
use tokio::time::{Instant, timeout};

use zester_journal::Confirmation;

use super::Daemon;
use crate::order::{Order, Task};
use crate::worker;

const DELIVERY_INTERVAL: Duration = Duration::from_secs(5);
const UPKEEP_INTERVAL: Duration = Duration::from_secs(60);

impl Daemon {
    /// Gives what the worker reported, or why it failed.
    pub(super) async fn work(&self, task: Task) -> Result<Vec<u8>, String> {
        let output = self.run_worker(task).await.map_err(|error| format!("its process could not start: {error}"))?;
        match (output.status.code(), output.status.signal()) {
            (Some(0), _) => Ok(output.stdout),
            (_, Some(signal)) => Err(format!("its process was killed by signal {signal}")),
            _ => Err("its process failed; the minion's log has the cause".into()),
        }
    }

    async fn run_worker(&self, task: Task) -> io::Result<Output> {
        self.start_worker(task).await?.wait_with_output().await
    }

    pub(super) async fn start_worker(&self, task: Task) -> io::Result<Child> {
        // It is of the daemon's own version, even after an upgrade on disk. A group of its own lets it outlive the daemon.
        let mut child = Command::new("/proc/self/exe")
            .arg0(worker::PROGRAM)
            .arg(worker::FLAG)
            .args(std::env::args_os().skip(1))
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(if matches!(task, Task::Run { .. } | Task::Deliver | Task::Recover) {
                Stdio::null()
            } else {
                Stdio::piped()
            })
            .kill_on_drop(matches!(task, Task::Watch { .. }))
            .spawn()?;
        if let Some(mut input) = child.stdin.take() {
            // A worker that does not read its order has died, which its status tells.
            _ = input.write_all(&Order::pack(&task, &self.settings, self.contact())).await;
        }
        Ok(child)
    }

    /// A run's deadline is watched by processes of its own, which a reboot or a kill may have ended.
    pub(super) async fn recover_deadline(&self) {
        let confirmation = Confirmation::within(&self.settings.journal_dir);
        let is_unwatched =
            matches!(confirmation.awaited(), Ok(Some(_))) && matches!(confirmation.take_duty(), Ok(Some(_)));
        if is_unwatched && let Err(cause) = self.work(Task::Recover).await {
            tracing::error!("cannot watch the deadline of a run that waits to be confirmed: {cause}");
        }
    }

    /// Apart from the housekeeping, which waits for a master that may be out of reach.
    pub(super) async fn keep_deadlines(self: Rc<Self>) {
        loop {
            tokio::time::sleep(DELIVERY_INTERVAL).await;
            self.recover_deadline().await;
        }
    }

    fn weigh_spool(&self) {
        let is_full = self.jobs.is_full();
        if is_full {
            tracing::warn!("too many returns wait: until the master is back, those of scheduled jobs are not kept");
        }
        self.is_spool_full.set(is_full);
    }

    /// Also looks unprompted, for the jobs of an earlier daemon and for a master that refused a return.
    pub(super) async fn keep_house(self: Rc<Self>) {
        let (mut last_upkeep, mut pause) = (Instant::now(), DELIVERY_INTERVAL);
        loop {
            _ = timeout(pause, self.returns_waiting.notified()).await;
            zester_host::heap::trim();
            if !self.is_connected.get() && !self.settings.masters.is_empty() {
                if last_upkeep.elapsed() > UPKEEP_INTERVAL {
                    last_upkeep = Instant::now();
                    self.weigh_spool();
                }
                continue;
            }
            let is_refused = self.jobs.abandoned().next().is_some() && self.work(Task::Deliver).await.is_err();
            pause = if is_refused { UPKEEP_INTERVAL.min(pause * 2) } else { DELIVERY_INTERVAL };
            if last_upkeep.elapsed() > UPKEEP_INTERVAL {
                last_upkeep = Instant::now();
                self.weigh_spool();
                _ = self.jobs.forget_old_jobs().inspect_err(|error| tracing::warn!("cannot prune past jobs: {error}"));
                if self.facts.is_stale.get() {
                    self.refresh_facts().await;
                }
            }
        }
    }
}
