use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use zester_value::Dict;

use super::{
    Behalf, Command, Credentials, Decoder, Event, JobRecord, Key, KeyChange, Login, MinionData, Notice, Presence,
    Publish, Published, Reply, Rollout, RolloutPlan, RunnerCall, RunnerEnd, RunnerJob, SOCKET_NAME,
};
use crate::{Jid, JobReturn, MinionId, Targeting};

const REPLY_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub enum OperatorError {
    #[error("the master is not running: nothing listens on {}; start zester-master", .0.display())]
    NotRunning(PathBuf),
    #[error("permission denied for {}: run this as root or as the master's user", .0.display())]
    NotPermitted(PathBuf),
    #[error("the connection to the master failed: {0}")]
    Lost(#[from] io::Error),
    #[error("{0}")]
    Failed(String),
    #[error("{0}")]
    Denied(String),
    #[error("{0}")]
    Busy(String),
}

type Result<T> = std::result::Result<T, OperatorError>;

/// A connection to the master on this host. It blocks, and needs no async runtime.
pub struct Operator {
    socket: UnixStream,
    decoder: Decoder,
    notices: VecDeque<Notice>,
    sock_dir: PathBuf,
    credentials: Option<Credentials>,
    behalf: Option<Behalf>,
}

macro_rules! ask {
    ($operator:expr, $command:expr, $reply:pat => $answer:expr) => {
        match $operator.ask(&$command)? {
            $reply => Ok($answer),
            _ => Err(OperatorError::Failed("the master is of another version: restart it".into())),
        }
    };
}

impl Operator {
    pub fn connect(sock_dir: &Path) -> Result<Self> {
        let socket = super::with_socket_path(sock_dir, UnixStream::connect).map_err(|error| match error.kind() {
            ErrorKind::NotFound | ErrorKind::ConnectionRefused => OperatorError::NotRunning(sock_dir.join(SOCKET_NAME)),
            ErrorKind::PermissionDenied => OperatorError::NotPermitted(sock_dir.join(SOCKET_NAME)),
            _ => error.into(),
        })?;
        let (decoder, notices, credentials, behalf) = Default::default();
        Ok(Self { socket, decoder, notices, sock_dir: sock_dir.into(), credentials, behalf })
    }

    /// Another connection, as the same caller.
    pub fn again(&self) -> Result<Self> {
        let mut again = Self::connect(&self.sock_dir)?;
        self.behalf.iter().try_for_each(|behalf| again.act_for(behalf.clone()))?;
        self.credentials.iter().try_for_each(|credentials| again.sign_on(credentials.clone()).map(drop))?;
        Ok(again)
    }

    /// From here on the connection has that user's rights, and no others.
    pub fn sign_on(&mut self, credentials: Credentials) -> Result<Login> {
        let login: Result<_> = ask!(self, Command::SignOn(credentials.clone()), Reply::Login(login) => login);
        let login = login?;
        self.credentials = Some(login.token.clone().map_or(credentials, Credentials::Token));
        Ok(login)
    }

    /// Whether there was such a token.
    pub fn end_token(&mut self, token: &str) -> Result<bool> {
        ask!(self, Command::EndToken(token.into()), Reply::Changed(existed) => existed)
    }

    /// Has what follows recorded as that user's, and as part of that job.
    pub fn act_for(&mut self, behalf: Behalf) -> Result<()> {
        self.behalf = Some(behalf.clone());
        ask!(self, Command::ActFor(behalf), Reply::Done => ())
    }

    /// An id for a job that is to be recorded before it is published.
    pub fn new_jid(&mut self) -> Result<Jid> {
        ask!(self, Command::NewJid, Reply::Jid(jid) => jid)
    }

    /// Has the master start a runner. Its return comes as a notice.
    pub fn run(&mut self, runner: RunnerCall) -> Result<RunnerJob> {
        ask!(self, Command::Run(runner), Reply::Running(job) => job)
    }

    /// Records a runner that this process is about to run itself.
    pub fn begin_run(&mut self, runner: RunnerCall) -> Result<RunnerJob> {
        ask!(self, Command::BeginRun(runner), Reply::Running(job) => job)
    }

    pub fn end_run(&mut self, job: RunnerJob, end: RunnerEnd) -> Result<()> {
        ask!(self, Command::EndRun(job, end), Reply::Done => ())
    }

    pub fn fire(&mut self, tag: &str, data: Dict) -> Result<()> {
        ask!(self, Command::Fire(Event { tag: tag.into(), data: data.into() }), Reply::Done => ())
    }

    /// By minion, of those that are known to match.
    pub fn cached(&mut self, data: MinionData, target: &Targeting) -> Result<Dict> {
        ask!(self, Command::Cached(data, target.clone()), Reply::Data(found) => found)
    }

    /// Drops the data, or only one `key` of the mine.
    pub fn uncache(&mut self, data: MinionData, target: &Targeting, key: Option<String>) -> Result<()> {
        ask!(self, Command::Uncache { data, target: target.clone(), key }, Reply::Done => ())
    }

    /// By function and then by minion.
    pub fn mine(&mut self, target: &Targeting, functions: Vec<String>) -> Result<Dict> {
        ask!(self, Command::Mine { target: target.clone(), functions }, Reply::Data(found) => found)
    }

    /// By minion, what `pillar_cache` holds.
    pub fn pillar_cache(&mut self, target: &Targeting, pillarenv: Option<String>) -> Result<Dict> {
        ask!(self, Command::PillarCache { target: target.clone(), pillarenv }, Reply::Data(found) => found)
    }

    /// Of one `pillarenv`, or of all.
    pub fn clear_pillar_cache(&mut self, target: &Targeting, pillarenv: Option<String>) -> Result<()> {
        ask!(self, Command::ClearPillarCache { target: target.clone(), pillarenv }, Reply::Done => ())
    }

    /// Drops the lists of files of these environments, or with none of all. Gives those that had one.
    pub fn forget_listings(&mut self, environments: Vec<String>) -> Result<Vec<String>> {
        ask!(self, Command::ForgetListings(environments), Reply::Names(names) => names)
    }

    /// Has the master leave a copy of its embedded store beside it.
    pub fn copy_store(&mut self) -> Result<()> {
        ask!(self, Command::CopyStore, Reply::Done => ())
    }

    pub fn keys(&mut self) -> Result<Vec<Key>> {
        ask!(self, Command::Keys, Reply::Keys(keys) => keys)
    }

    pub fn change_keys(&mut self, changes: Vec<KeyChange>) -> Result<()> {
        ask!(self, Command::ChangeKeys(changes), Reply::Done => ())
    }

    /// Fails where [`publish`](Self::publish) would refuse the job, and sends nothing.
    pub fn vet(&mut self, publish: Publish) -> Result<()> {
        ask!(self, Command::Vet(publish), Reply::Done => ())
    }

    /// Has the master roll the job out. Its returns come as notices.
    pub fn roll_out(&mut self, publish: Publish, plan: RolloutPlan) -> Result<Jid> {
        ask!(self, Command::RollOut(publish, plan), Reply::Jid(id) => id)
    }

    pub fn rollout(&mut self, id: &Jid) -> Result<Rollout> {
        let found: Result<_> = ask!(self, Command::Rollout(id.clone()), Reply::Rollouts(found) => found);
        found?.pop().ok_or_else(|| OperatorError::Failed(format!("the master has no roll-out {id}")))
    }

    /// Oldest first.
    pub fn rollouts(&mut self) -> Result<Vec<Rollout>> {
        ask!(self, Command::Rollouts, Reply::Rollouts(all) => all)
    }

    /// False if it no longer goes forward.
    pub fn abort_rollout(&mut self, id: &Jid) -> Result<bool> {
        ask!(self, Command::AbortRollout(id.clone()), Reply::Changed(changed) => changed)
    }

    /// Each tag with its files.
    pub fn reactors(&mut self) -> Result<Vec<(String, Vec<String>)>> {
        ask!(self, Command::Reactors, Reply::Reactors(rules) => rules)
    }

    /// Adds a rule, or with no files removes one, until the master restarts. False if there is nothing to do.
    pub fn set_reactor(&mut self, tag: String, files: Option<Vec<String>>) -> Result<bool> {
        ask!(self, Command::SetReactor { tag, files }, Reply::Changed(changed) => changed)
    }

    /// Sends a job. Its returns come through [`next_notice`](Self::next_notice), among those of earlier ones.
    pub fn publish(&mut self, publish: Publish) -> Result<Published> {
        ask!(self, Command::Publish(publish), Reply::Published(published) => published)
    }

    /// Has a job's returns delivered as notices, starting with those in the cache: the way on after a lost connection.
    pub fn follow(&mut self, jid: &Jid) -> Result<()> {
        ask!(self, Command::Follow(jid.clone()), Reply::Done => ())
    }

    /// The accepted minions that a target matches, sorted.
    pub fn preview(&mut self, target: &Targeting) -> Result<Vec<MinionId>> {
        ask!(self, Command::Preview(target.clone()), Reply::Minions(minions) => minions)
    }

    /// The newest state run that changed something or failed on a minion of the target. Dry runs and reverts do not count.
    pub fn latest_change(&mut self, target: &Targeting) -> Result<Option<JobRecord>> {
        ask!(self, Command::LatestChange(target.clone()), Reply::Job(record) => record)
    }

    pub fn job(&mut self, jid: &Jid) -> Result<Option<JobRecord>> {
        ask!(self, Command::Job(jid.clone()), Reply::Job(record) => record)
    }

    /// A job's returns so far, by minion.
    pub fn returns(&mut self, jid: &Jid) -> Result<Vec<JobReturn>> {
        ask!(self, Command::Returns(jid.clone()), Reply::Returns(returns) => returns)
    }

    /// Every job in the cache, oldest first.
    pub fn jobs(&mut self) -> Result<Vec<JobRecord>> {
        ask!(self, Command::Jobs, Reply::Jobs(records) => records)
    }

    /// The cached grains of each minion that may match, or nothing for one that has sent none.
    pub fn grains(&mut self, target: &Targeting) -> Result<Dict> {
        ask!(self, Command::Grains(target.clone()), Reply::Grains(grains) => grains)
    }

    pub fn presence(&mut self) -> Result<Presence> {
        ask!(self, Command::Presence, Reply::Presence(presence) => presence)
    }

    /// Has every event from now on delivered as a notice.
    pub fn watch_events(&mut self) -> Result<()> {
        ask!(self, Command::Events, Reply::Done => ())
    }

    /// Makes the master read its key folders again, and with `rotate` replace the publish key.
    pub fn keys_changed(&mut self, rotate: bool) -> Result<()> {
        ask!(self, Command::KeysChanged { rotate }, Reply::Done => ())
    }

    /// `None` if `timeout` passes, or earlier if a signal arrives.
    pub fn next_notice(&mut self, timeout: Duration) -> Result<Option<Notice>> {
        if let Some(notice) = self.notices.pop_front() {
            return Ok(Some(notice));
        }
        match self.read(timeout)? {
            Some(Reply::Notice(notice)) => Ok(Some(notice)),
            _ => Ok(None),
        }
    }

    fn ask(&mut self, command: &Command) -> Result<Reply> {
        self.socket.write_all(&super::encode(command)?)?;
        let started = Instant::now();
        while let Some(left) = REPLY_TIMEOUT.checked_sub(started.elapsed()) {
            match self.read(left)? {
                Some(Reply::Notice(notice)) => self.notices.push_back(notice),
                Some(reply) => return Ok(reply),
                None => {}
            }
        }
        Err(io::Error::from(ErrorKind::TimedOut).into())
    }

    fn read(&mut self, timeout: Duration) -> Result<Option<Reply>> {
        let mut buffer = [0; 32 << 10];
        loop {
            match self.decoder.take()? {
                Some(Reply::Failed(cause)) => return Err(OperatorError::Failed(cause)),
                Some(Reply::Denied(cause)) => return Err(OperatorError::Denied(cause)),
                Some(Reply::Busy(cause)) => return Err(OperatorError::Busy(cause)),
                Some(reply) => return Ok(Some(reply)),
                None => {}
            }
            self.socket.set_read_timeout(Some(timeout.max(Duration::from_micros(1))))?;
            match self.socket.read(&mut buffer) {
                Ok(0) => return Err(io::Error::new(ErrorKind::UnexpectedEof, "it has stopped").into()),
                Ok(length) => self.decoder.feed(&buffer[..length]),
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                    return Ok(None);
                }
                Err(error) => return Err(error.into()),
            }
        }
    }
}
