//! Starting worker processes, and clearing up after them.

use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{Output, Stdio};
use std::rc::Rc;
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::time::{Instant, timeout};

use super::{Daemon, memory};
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
        // A group of its own lets the worker outlive it.
        let mut child = Command::new(format!("/proc/self/fd/{}", self.worker_program.as_raw_fd()))
            .arg0(worker::PROGRAM)
            .arg(worker::FLAG)
            .args(std::env::args_os().skip(1))
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(if matches!(task, Task::Survey | Task::Introduce) { Stdio::piped() } else { Stdio::null() })
            .spawn()?;
        if let Some(mut input) = child.stdin.take() {
            // A worker that does not read its order has died, which its status tells.
            _ = input.write_all(&Order::pack(&task, &self.settings, self.contact())).await;
        }
        drop(task);
        child.wait_with_output().await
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
            memory::trim_heap();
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
