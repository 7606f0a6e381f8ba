//! The child processes that render and run for the master, so that a crash or a hang costs only its own task.

use std::io;
use std::os::fd::OwnedFd;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::process::{Child, Command};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;
use zester_config::MasterSettings;
use zester_wire::operator::{Decoder, encode};
use zester_wire::worker::{FLAG, Opening, Outcome, PROGRAM, Task};

use crate::{Error, Result, lock};

/// A task that takes longer is waiting for something, and no longer counts against the cores.
const BRISK: Duration = Duration::from_millis(250);
pub const IDLE_LIFE: Duration = Duration::from_secs(5);
/// Whatever a worker has leaked ends with it.
const TASKS_IN_A_LIFE: usize = 500;

/// Each kind of work has places of its own, so that one kind cannot hold up another.
pub struct Lane {
    what: &'static str,
    queue: Arc<Semaphore>,
    places: Arc<Semaphore>,
    cores: Arc<Semaphore>,
}

pub struct Turn {
    _place: [OwnedSemaphorePermit; 2],
    core: Option<OwnedSemaphorePermit>,
}

#[derive(Clone, Copy)]
pub struct Patience {
    limit: Duration,
    may_share: bool,
}

pub struct Workers {
    opening: Vec<u8>,
    idle: Mutex<Vec<(Instant, Worker)>>,
    pub pillars: Lane,
    pub reactions: Lane,
    pub logins: Lane,
    pub runners: Lane,
}

struct Worker {
    child: Child,
    socket: UnixStream,
    tasks: usize,
    /// Dropped in this state it is killed, with what it started.
    is_unwanted: bool,
}

impl Lane {
    fn new(what: &'static str, places: usize, waiting: usize) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from) + 1;
        let [queue, places, cores] = [places + waiting, places, cores].map(|count| Arc::new(Semaphore::new(count)));
        Self { what, queue, places, cores }
    }

    fn queue_up(&self) -> Result<OwnedSemaphorePermit> {
        let full = |_| Error::Busy(format!("the master has too many {} under way: try again", self.what));
        self.queue.clone().try_acquire_owned().map_err(full)
    }

    pub async fn enter(&self) -> Result<Turn> {
        let place = [self.queue_up()?, self.places.clone().acquire_owned().await?];
        Ok(Turn { _place: place, core: Some(self.cores.clone().acquire_owned().await?) })
    }

    /// For a lane with no queue.
    pub fn enter_now(&self) -> Result<Turn> {
        let place = [self.queue_up()?, self.places.clone().try_acquire_owned().map_err(io::Error::other)?];
        Ok(Turn { _place: place, core: None })
    }
}

impl Patience {
    /// In a worker that may have done, and may go on to do, other tasks.
    pub fn shared(limit: Duration) -> Self {
        Self { limit, may_share: true }
    }

    /// In a worker of its own.
    pub fn once(limit: Duration) -> Self {
        Self { limit, may_share: false }
    }
}

impl Workers {
    pub fn new(settings: &MasterSettings) -> Result<Self> {
        Ok(Self {
            opening: encode(&Opening { config_dir: settings.config_dir.clone(), settings: settings.raw.clone() })?,
            idle: Mutex::default(),
            // Each minion asks for one pillar at a time, which bounds that queue.
            pillars: Lane::new("pillars", 64, 1 << 24),
            reactions: Lane::new("reactions", 16, settings.reactor.queue),
            logins: Lane::new("logins", 8, 256),
            runners: Lane::new("runners", 128, 0),
        })
    }

    async fn start(&self) -> io::Result<Worker> {
        let (socket, theirs) = std::os::unix::net::UnixStream::pair()?;
        // It is of the master's own version, even after an upgrade on disk. It gets the same arguments, for the logs' sake.
        let child = Command::new("/proc/self/exe")
            .arg0(PROGRAM)
            .arg(FLAG)
            .args(std::env::args_os().skip(1))
            .process_group(0)
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .spawn()?;
        socket.set_nonblocking(true)?;
        let mut worker = Worker { child, socket: UnixStream::from_std(socket)?, tasks: 0, is_unwanted: true };
        worker.socket.write_all(&self.opening).await?;
        Ok(worker)
    }

    fn take_idle(&self) -> Option<Worker> {
        let mut idle = lock(&self.idle);
        idle.retain_mut(|(_, worker)| matches!(worker.child.try_wait(), Ok(None)));
        idle.pop().map(|(_, worker)| worker)
    }

    /// A worker ends when its socket closes.
    pub fn dismiss_idle(&self) {
        lock(&self.idle).retain(|(since, _)| since.elapsed() < IDLE_LIFE);
    }

    pub async fn ask(&self, turn: Turn, task: &Task, patience: Patience) -> Result<Outcome> {
        // A runner goes on if the master stops, and reports to the next.
        self.ask_encoded(turn, &encode(task)?, patience, matches!(task, Task::Run(_))).await
    }

    pub async fn ask_encoded(
        &self,
        mut turn: Turn,
        task: &[u8],
        patience: Patience,
        outlives: bool,
    ) -> Result<Outcome> {
        let mut worker = match patience.may_share.then(|| self.take_idle()).flatten() {
            Some(worker) => worker,
            None => self.start().await.map_err(|error| Error::Worker(format!("{PROGRAM} could not start: {error}")))?,
        };
        worker.is_unwanted = !outlives;
        let limit = if patience.limit.is_zero() { Duration::MAX } else { patience.limit };
        let answer = timeout(limit, async {
            let mut answer = std::pin::pin!(worker.converse(task));
            if let Ok(answer) = timeout(BRISK, &mut answer).await {
                return answer;
            }
            turn.core.take();
            answer.await
        });
        let answer = answer.await;
        (worker.is_unwanted, worker.tasks) = (!matches!(answer, Ok(Ok(_))), worker.tasks + 1);
        let outcome = match answer {
            Err(_) => Outcome::Failed(format!("it took more than {} s, and was stopped", limit.as_secs_f64())),
            Ok(Err(error)) => {
                Outcome::Failed(format!("its process ended early ({error}); the master's log may have the cause"))
            }
            Ok(Ok(outcome)) => outcome,
        };
        if patience.may_share && !worker.is_unwanted && worker.tasks < TASKS_IN_A_LIFE {
            lock(&self.idle).push((Instant::now(), worker));
        }
        if let Outcome::Failed(cause) = outcome { Err(Error::Worker(cause)) } else { Ok(outcome) }
    }
}

impl Worker {
    async fn converse(&mut self, task: &[u8]) -> io::Result<Outcome> {
        self.socket.write_all(task).await?;
        let (mut decoder, mut buffer) = (Decoder::default(), vec![0; 16 << 10]);
        loop {
            if let Some(outcome) = decoder.take()? {
                return Ok(outcome);
            }
            match self.socket.read(&mut buffer).await? {
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                length => decoder.feed(&buffer[..length]),
            }
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let mut doomed =
            Vec::from_iter(self.child.id().filter(|_| self.is_unwanted).and_then(|pid| pid.try_into().ok()));
        // Each command has a process group of its own, so no one signal reaches all.
        while let Some(pid) = doomed.pop() {
            _ = kill(Pid::from_raw(pid), Signal::SIGSTOP);
            doomed.extend(children_of(pid));
            _ = kill(Pid::from_raw(pid), Signal::SIGKILL);
        }
    }
}

fn children_of(pid: i32) -> Vec<i32> {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists: String =
        threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("children")).ok()).collect();
    lists.split_whitespace().filter_map(|pid| pid.parse().ok()).collect()
}
