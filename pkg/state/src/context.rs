//! What can be read at one point of a job.

use std::any::Any;
use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use zester_config::{AccountMode, MinionSettings};
use zester_fileserver::FileSource;
use zester_host::Host;
use zester_render::Renderer;
use zester_value::{Dict, Value};

use crate::run::{Dimension, Frame};
use crate::scratch::Scratch;
use crate::{Forecast, Job, Registry, Result, Scope, Sources, Ticket, fail};

/// From the loosest to the tightest. A nested scope is never in a looser mode than its parent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mode {
    #[default]
    Apply,
    Test,
    Audit,
}

/// All that a `check`, or an execution function that only reads, can reach. It is the reading half of a [`Scope`].
#[derive(Clone)]
pub struct Context {
    pub settings: Arc<MinionSettings>,
    pub host: Rc<Host>,
    pub registry: &'static Registry,
    pub sources: Rc<Sources>,
    /// Salt's `opts`: the settings, with this scope's `test`, `saltenv` and `pillarenv`.
    pub opts: Dict,
    pub(crate) job: Rc<Job>,
    pub(crate) run: Rc<RunData>,
    pub(crate) mode: Mode,
    pub(crate) frame: Option<Rc<Frame>>,
    pub(crate) call: Rc<Calling>,
}

/// What the states and templates of one plan share, and a nested plan has its own of.
#[derive(Default)]
pub(crate) struct RunData {
    pub pillar: Rc<Pillar>,
    pub renderer: OnceCell<Renderer>,
    pub forecast: Rc<Forecast>,
    pub scratch: Scratch,
    /// The environment, if the plan or the state that started it names one.
    pub saltenv: Option<Arc<str>>,
    /// The state that started the plan.
    pub started_by: Option<Rc<Frame>>,
}

#[derive(Default)]
pub(crate) struct Pillar {
    /// The `pillar=` argument.
    pub overrides: Dict,
    /// With the job's version of the pillar at the time.
    compiled: RefCell<Option<(u64, Dict)>>,
    /// The copy that templates get.
    pub variable: RefCell<Option<Dict>>,
}

/// The execution function that is running.
#[derive(Default)]
pub(crate) struct Calling {
    pub function: &'static str,
    pub depth: usize,
    pub retcode: Cell<i32>,
}

impl Pillar {
    pub fn with(overrides: Dict) -> Rc<Self> {
        Rc::new(Self { overrides, ..Self::default() })
    }
}

impl Context {
    pub fn ticket(&self) -> &Ticket {
        &self.job.ticket
    }

    pub fn mode(&self) -> Mode {
        self.mode
    }

    pub fn files(&self) -> &dyn FileSource {
        &*self.sources.files
    }

    /// The state tree, even in a scope whose own files are the pillar's.
    pub fn state_tree(&self) -> &dyn FileSource {
        &*self.job.sources.files
    }

    /// Reading one key is cheap. Iterating computes them all, the names from DNS included.
    pub fn grains(&self) -> Dict {
        let known = self.job.grains.borrow().clone();
        known.unwrap_or_else(|| self.complete_grains((self.sources.grains)(self), &self.settings.grains))
    }

    /// For the whole job. With `None`, the next use computes them afresh.
    pub fn set_grains(&self, grains: Option<Dict>) {
        self.job.grains.replace(grains);
    }

    /// Compiled on first use.
    pub fn pillar(&self) -> Result<Dict> {
        let (pillar, version) = (&self.run.pillar, self.job.pillar_version.get());
        if let Some((_, compiled)) = pillar.compiled.borrow().as_ref().filter(|(of, _)| *of == version) {
            return Ok(compiled.clone());
        }
        let compiled = (self.sources.pillar)(&Scope::of(self.clone()))?;
        pillar.compiled.replace(Some((self.job.pillar_version.get(), compiled.clone())));
        pillar.variable.take();
        Ok(compiled)
    }

    pub fn pillar_overrides(&self) -> &Dict {
        &self.run.pillar.overrides
    }

    /// Has every scope of the job compile its pillar afresh.
    pub fn refresh_pillar(&self) {
        self.job.pillar_version.update(|version| version + 1);
    }

    /// Calls a built-in execution function that only reads.
    pub fn query(&self, name: &str, args: Vec<Value>, kwargs: &Dict) -> Result<Value> {
        if self.registry.function(name).is_some_and(|function| !function.only_reads) {
            fail!("{name} may change the host, so it cannot be called as a query");
        }
        Scope::of(self.clone()).call_built_in(name, args, kwargs).value
    }

    /// Whether the running execution function is the job itself, and not called by a template or a state.
    pub fn is_called_directly(&self) -> bool {
        self.call.depth == 1 && self.frame.is_none()
    }

    /// Lets an execution function return a value and still count as failed.
    pub fn set_retcode(&self, retcode: i32) {
        self.call.retcode.set(retcode);
    }

    /// Memory of type `T` that lasts for the job.
    pub fn job_memory<T: Any + Default>(&self) -> Rc<T> {
        self.job.scratch.get()
    }

    /// Memory of type `T` that lasts for the plan. A nested plan starts with none.
    pub fn plan_memory<T: Any + Default>(&self) -> Rc<T> {
        self.run.scratch.get()
    }

    /// What the earlier states of a preview would have done. Outside a preview it is empty.
    pub fn forecast(&self) -> &Forecast {
        &self.run.forecast
    }

    /// The state being run, with its plan and the results so far.
    pub fn frame(&self) -> Option<Rc<Frame>> {
        self.frame.clone()
    }

    /// Whether the job or the running state asked for strict accounts. The host's own mode is a setting.
    pub fn strict_requested(&self) -> bool {
        self.opts.get("strict").is_some_and(|strict| strict.is_true())
            || self.frame.as_ref().is_some_and(|frame| frame.globals.strict)
    }

    /// A job or a state can tighten the host's mode to strict. Nothing loosens it.
    pub fn account_mode(&self) -> AccountMode {
        if self.strict_requested() { AccountMode::Strict } else { self.settings.account_mode.unwrap_or_default() }
    }

    /// The environment in which `salt://` URLs are looked up.
    pub fn saltenv(&self) -> Arc<str> {
        match (&self.frame, &self.run.saltenv, self.opts.get("saltenv")) {
            (Some(frame), ..) => frame.saltenv(),
            (None, Some(saltenv), _) => saltenv.clone(),
            (None, None, Some(Value::Str(saltenv))) => saltenv,
            _ => "base".into(),
        }
    }

    pub(crate) fn nearest_frame(&self) -> Option<&Rc<Frame>> {
        self.frame.as_ref().or(self.run.started_by.as_ref())
    }

    /// Goes into the running state's result, or else the log.
    pub fn warn(&self, warning: impl Into<String>) {
        let warning = warning.into();
        match self.nearest_frame() {
            // `apply` may go over ground that `check` has covered.
            Some(frame) if frame.warnings.borrow().contains(&warning) => {}
            Some(frame) => frame.warnings.borrow_mut().push(warning),
            None => tracing::warn!("{warning}"),
        }
    }

    /// As [`Self::warn`], but outside a state it also waits for the function's results.
    pub(crate) fn notify(&self, warning: String) {
        if self.nearest_frame().is_none() && !self.job.notices.borrow().contains(&warning) {
            self.job.notices.borrow_mut().push(warning.clone());
        }
        self.warn(warning);
    }

    /// The warnings that are waiting for results to go with.
    pub fn take_notices(&self) -> Vec<String> {
        self.job.notices.take()
    }

    /// Says that what a tool told `check` is out of date. A real run then calls [`State::refresh`](crate::State::refresh)
    /// and checks once more.
    pub fn found_stale(&self) {
        self.frame.iter().for_each(|frame| frame.is_stale.set(true));
    }

    /// Compares one declared dimension, and notes both sides for an audit. Never pass a secret: use `note`.
    pub fn differs<T: PartialEq + Into<Value>>(&self, dimension: &str, observed: T, desired: T) -> bool {
        let differs = observed != desired;
        self.note(dimension, differs, || (observed.into(), desired.into()));
        differs
    }

    /// Runs `work`, and forgets the dimensions that it notes.
    pub fn without_notes<T>(&self, work: impl FnOnce() -> T) -> T {
        let Some(frame) = &self.frame else { return work() };
        let earlier = frame.dimensions.take();
        let outcome = work();
        frame.dimensions.replace(earlier);
        outcome
    }

    /// Notes one declared dimension for an audit. `sides` gives what was observed and what is desired.
    pub fn note(&self, dimension: &str, differs: bool, sides: impl FnOnce() -> (Value, Value)) {
        if let Some(frame) = self.frame.as_ref().filter(|frame| frame.wants_dimensions) {
            let (observed, desired) = sides();
            frame.dimensions.borrow_mut().push(Dimension { name: dimension.to_owned(), differs, observed, desired });
        }
    }
}
