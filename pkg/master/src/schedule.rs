//! The master's own `schedule`, whose jobs are runners.

use std::sync::Arc;

use tokio::task::JoinHandle;
use zester_schedule::{Now, Schedule, Task};
use zester_value::Dict;
use zester_wire::operator::{Client, RunnerCall};

use crate::Master;
use crate::access::Caller;

impl Master {
    /// It ends once no entry has a turn left.
    pub(crate) async fn keep_schedule(self: Arc<Self>) {
        let (mut schedule, mut running) = (Schedule::default(), Vec::<(String, JoinHandle<()>)>::new());
        schedule.update(&self.settings.schedule, &Dict::new(), &Now::read());
        loop {
            let Some(wait) = schedule.wait(&Now::read()) else { return };
            tokio::time::sleep(wait).await;
            running.retain(|(_, run)| !run.is_finished());
            for (name, task) in schedule.take_due(&Now::read()).into_iter().filter(|_| self.leads()) {
                if running.iter().filter(|(other, _)| *other == name).count() < task.max_running {
                    running.push((name.clone(), tokio::spawn(self.clone().run_scheduled(name, task))));
                } else {
                    tracing::info!("the scheduled job {name:?} skips a turn: it is still running");
                }
            }
        }
    }

    async fn run_scheduled(self: Arc<Self>, name: String, task: Task) {
        let runner = RunnerCall::new(Client::Runner, &task.function, task.args, &task.kwargs);
        match self.run_runner(runner, &Caller::master(&format!("schedule {name}"))).await {
            Ok(end) if end.success => {}
            Ok(_) => tracing::warn!("the scheduled job {name:?} failed; the job cache has its return"),
            Err(error) => tracing::error!("the scheduled job {name:?} did not run: {error}"),
        }
    }
}
