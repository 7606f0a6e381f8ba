//! A job: one request, however many functions it calls. It is one run in the journal, and holds the lock to its end.

mod hold;
pub(crate) mod interrupt;
mod rollback;
mod turn;

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use zester_config::{MinionSettings, ModuleRules};
use zester_fileserver::FileSource;
use zester_host::Session;
use zester_host::undo::{Journal, Label, Tally};
use zester_value::{Dict, Value};

pub use turn::Turn;

use crate::run::Progress;
use crate::scratch::Scratch;
use crate::{Context, MasterLink, Registry, Result, Returned, Scope};

/// Where a job's files, grains and pillar come from: all that differs between a minion and `--local`.
pub struct Sources {
    pub files: Rc<dyn FileSource>,
    pub master: Option<Rc<dyn MasterLink>>,
    pub grains: fn(&Context) -> Dict,
    pub pillar: fn(&Scope) -> Result<Dict>,
}

/// What a job is, and who asked for it.
#[derive(Clone, Default)]
pub struct Ticket {
    /// Also the id of its run in the journal.
    pub id: String,
    /// For each function that it calls: the name and what it acts on, free of secrets.
    pub calls: Vec<String>,
    /// Who or what asked.
    pub by: String,
    pub sender: Sender,
    /// The minion that had the master publish it.
    pub peer: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sender {
    /// Someone on this host.
    #[default]
    Operator,
    /// `is_shared` unless the job's target is this minion's very name.
    Master { is_shared: bool },
    /// The minion itself, on a schedule or as it starts.
    Minion,
}

pub struct Setup {
    pub settings: Arc<MinionSettings>,
    pub registry: &'static Registry,
    pub sources: Sources,
    /// Without one, nothing that the job changes is recorded.
    pub journal: Option<Journal>,
    pub ticket: Ticket,
    pub progress: Option<Progress>,
}

pub struct Job {
    pub(crate) settings: Arc<MinionSettings>,
    pub(crate) modules: ModuleRules,
    pub(crate) registry: &'static Registry,
    pub(crate) sources: Rc<Sources>,
    pub(crate) ticket: Ticket,
    pub(crate) progress: Option<Progress>,
    pub(crate) session: Session,
    pub(crate) scratch: Scratch,
    pub(crate) grains: RefCell<Option<Dict>>,
    /// Counts the refreshes, each of which outdates the pillar of every scope.
    pub(crate) pillar_version: Cell<u64>,
    /// Warnings that arose outside any state, for the first result: a minion's log is not where its operator looks.
    pub(crate) notices: RefCell<Vec<String>>,
    run: Ledger,
}

/// The job's run so far.
#[derive(Default)]
struct Ledger {
    tally: Cell<Tally>,
    /// Execution functions that failed. On their own they leave nothing in the journal.
    failed_calls: Cell<usize>,
    /// The function being called has added its states to the tally.
    is_call_counted: Cell<bool>,
    steps: Cell<usize>,
    in_turn: Cell<bool>,
    /// Why the job may change nothing more.
    ended_because: Cell<Option<&'static str>>,
}

impl Job {
    pub fn new(setup: Setup) -> Rc<Self> {
        let Setup { settings, registry, sources, journal, ticket, progress } = setup;
        #[expect(clippy::disallowed_methods, reason = "a job is what owns a session")]
        let session = Session::new(journal, registry.undo_kinds(), settings.cache_dir.clone());
        session.describe_run(|request| {
            (request.id, request.description, request.by) =
                (Some(ticket.id.clone()), ticket.calls.join(", "), ticket.by.clone());
            request.published = matches!(ticket.sender, Sender::Master { .. });
        });
        let (scratch, grains, pillar_version, notices, run) = Default::default();
        let sources = sources.into();
        Rc::new(Self {
            modules: ModuleRules::of(&settings.raw),
            settings,
            registry,
            sources,
            ticket,
            progress,
            session,
            scratch,
            grains,
            pillar_version,
            notices,
            run,
        })
    }

    /// An outermost scope, in which changes are real.
    pub fn scope(self: &Rc<Self>) -> Scope {
        Scope::outermost(self.clone())
    }

    /// Makes the ticket's call at `position`, in a scope of its own.
    pub fn call(self: &Rc<Self>, position: usize, function: &str, args: Vec<Value>, kwargs: &Dict) -> Returned {
        let name = self.ticket.calls.get(position).map_or(function, String::as_str).to_owned();
        let number = self.number_steps(1);
        let label = Label { number, function: function.to_owned(), id: name.clone(), name, ..Label::default() };
        self.session.describe_run(|request| request.outside_steps = label);
        let recorded = self.session.host().changes_recorded();
        let returned = self.scope().call_for_status(function, args, kwargs);
        if !self.run.is_call_counted.take() {
            let changed = (self.session.host().changes_recorded() > recorded).into();
            self.run.add(Tally { changed, ..Tally::default() });
            self.run.failed_calls.update(|count| count + usize::from(returned.value.is_err() || returned.retcode != 0));
        }
        returned
    }

    /// Closes the run. The lock goes with the last scope.
    pub fn finish(&self) {
        self.end_run("the job has ended");
    }

    /// Gives up the lock of a job that has finished.
    pub fn unlock(&self) {
        self.session.unlock();
    }

    /// Sets `count` step numbers aside, and gives the first. They tell the steps of all the job's plans apart.
    pub(crate) fn number_steps(&self, count: usize) -> usize {
        self.run.steps.replace(self.run.steps.get() + count)
    }

    pub(crate) fn ended_because(&self) -> Option<&'static str> {
        self.run.ended_because.get()
    }

    fn has_run(&self) -> bool {
        self.session.host().has_recorded() || self.run.tally.get() != Tally::default()
    }

    fn end_run(&self, because: &'static str) {
        if self.run.ended_because.get().is_some() {
            return;
        }
        self.run.ended_because.set(Some(because));
        let mut tally = self.run.tally.get();
        if self.session.host().has_recorded() {
            (tally.changed, tally.failed) = (tally.changed.max(1), tally.failed + self.run.failed_calls.get());
        }
        if let Err(error) = self.session.end_run(tally) {
            tracing::warn!("the end of the run is missing from the journal: {error}");
        }
    }
}

impl Ledger {
    fn add(&self, more: Tally) {
        self.tally.update(|Tally { changed, failed, interrupted }| Tally {
            changed: changed + more.changed,
            failed: failed + more.failed,
            interrupted: interrupted || more.interrupted,
        });
    }
}
