//! One command: the same task on each of its hosts, many at once.

mod confirm;
mod visit;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{OnceLock, mpsc};

use zester_config::MasterSettings;
use zester_engine::{Call, Return, STACK_SIZE};
use zester_fileserver::git::{Repository, update_all};
use zester_fileserver::{Files, SaltUrl};
use zester_value::{Value, dict};

use crate::cache::Cache;
use crate::reach::{Builds, Client, Failure, Finished};
use crate::serve::{Mines, recipe_of};
use crate::settings::{get, is_set};
use crate::{Error, Result, Roster};

pub enum Task {
    Call(Call),
    /// A command for the login shell.
    Raw(String),
}

/// What a host returned.
pub struct Outcome {
    pub returned: Return,
    /// The outputter that its function asks for.
    pub outputter: Option<String>,
}

pub struct Mission {
    pub(crate) settings: MasterSettings,
    pub(crate) roster: Roster,
    pub(crate) cache: Cache,
    pub(crate) mines: Mines,
    /// Also the id of the run in each host's journal.
    jid: String,
    client: Client,
    builds: OnceLock<std::result::Result<Builds, Failure>>,
    files: OnceLock<Files>,
    most_at_once: usize,
    renews: bool,
    deploys_key: bool,
    flies_again: bool,
}

impl Mission {
    pub fn new(settings: MasterSettings, roster: Roster, jid: String) -> Result<Self> {
        let (raw, cache) = (&settings.raw, || Cache(settings.cache_dir.join("ssh")));
        let most_at_once = get(raw, "ssh_max_procs")?.unwrap_or(25);
        if most_at_once == 0 {
            return Err(Error::Invalid("`ssh_max_procs` must be 1 or more".into()));
        }
        Ok(Self {
            client: Client::new(&settings, cache())?,
            cache: cache(),
            renews: is_set(raw, "regen_thin")?,
            deploys_key: is_set(raw, "ssh_key_deploy")?,
            flies_again: is_set(raw, "ssh_run_pre_flight")?,
            mines: Mines::default(),
            builds: OnceLock::new(),
            files: OnceLock::new(),
            most_at_once,
            settings,
            roster,
            jid,
        })
    }

    /// `report` hears of each host as it ends.
    pub fn run(&self, ids: &[String], task: &Task, report: impl FnMut(&str, Result<Outcome, Failure>)) -> Result<()> {
        if let Task::Call(call) = task
            && let Some(path) = recipe_of(call).filter(|path| !path.starts_with('/') && SaltUrl::parse(path).is_none())
        {
            return Err(Error::Invalid(format!(
                "over SSH a recipe is a salt:// URL, or an absolute path on the host. For {path} here, give its folder \
                with --file-root, and name it as salt://FILE"
            )));
        }
        self.on_each(ids, |id| self.perform(id, task, ids.len() > 1), report);
        Ok(())
    }

    fn perform(&self, id: &str, task: &Task, is_shared: bool) -> Result<Outcome, Failure> {
        let host = self.roster.host(id, &self.settings).map_err(|error| Failure::Here(error.to_string()))?;
        if self.deploys_key {
            self.client.deploy_key(&host)?;
        }
        self.client.run_hooks(&host, self.flies_again)?;
        match task {
            Task::Raw(command) => self.client.run(&host, command, &[]).map(of_raw_command),
            Task::Call(call) => self.call(&host, call, is_shared),
        }
    }

    /// Each thread has stack enough for a pillar's templates.
    pub(crate) fn on_each<T: Send>(
        &self,
        ids: &[String],
        work: impl Fn(&str) -> T + Sync,
        mut report: impl FnMut(&str, T),
    ) {
        let (next, (done, outcomes)) = (AtomicUsize::new(0), mpsc::channel());
        let take_turns = |done: mpsc::Sender<_>| {
            while let Some(id) = ids.get(next.fetch_add(1, Ordering::Relaxed)) {
                _ = done.send((id, work(id)));
            }
        };
        std::thread::scope(|scope| {
            let start = |_: &usize| {
                let done = done.clone();
                std::thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, || take_turns(done)).is_ok()
            };
            // Fewer threads only take longer.
            match (0..self.most_at_once.min(ids.len())).filter(start).count() {
                0 => take_turns(done),
                _ => drop(done),
            }
            outcomes.into_iter().for_each(|(id, outcome)| report(id, outcome));
        });
    }

    /// No daemon keeps the git remotes fresh, so the first use fetches them.
    pub(crate) fn files(&self) -> &Files {
        self.files.get_or_init(|| {
            let sources = &self.settings.sources;
            let repositories: Vec<_> =
                sources.git_remotes().map(|remote| Repository::of(remote, &sources.git_dir)).collect();
            // One that has never been fetched is an error when it is read.
            update_all(&repositories).iter().zip(&repositories).for_each(|(outcome, it)| it.warn_if_stale(outcome));
            Files::open(&self.settings.file_roots, sources)
        })
    }

    fn builds(&self) -> Result<&Builds, Failure> {
        let find = || Builds::find(&self.settings, &self.cache).map_err(|error| Failure::Here(error.to_string()));
        self.builds.get_or_init(find).as_ref().map_err(Clone::clone)
    }
}

/// In salt-ssh's shape.
fn of_raw_command(Finished { status, stdout, stderr }: Finished) -> Outcome {
    let retcode = status.unwrap_or(255);
    let value = dict! { "stdout" => stdout, "stderr" => stderr, "retcode" => retcode, "parsed" => Value::None };
    value.extend((retcode != 0).then(|| ("_error".into(), "The command resulted in a non-zero exit code".into())));
    Outcome { returned: Return { value: value.into(), retcode, success: true, outputter: None }, outputter: None }
}
