use std::any::Any;
use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use zester_config::MinionSettings;
use zester_fileserver::FileSource;
use zester_host::Host;
use zester_render::Renderer;
use zester_value::{Dict, Value};

use crate::run::{Dimension, Frame, Progress};
use crate::{Arguments, Error, MasterLink, Registry, Result, fail};

/// How deep execution functions may call each other, through templates or `module.run`.
const MAX_CALL_DEPTH: usize = 64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Apply,
    Test,
    Audit,
}

/// Where a job's files, grains and pillar come from: all that differs between a minion and `--local`.
pub struct Sources {
    pub files: Rc<dyn FileSource>,
    pub master: Option<Rc<dyn MasterLink>>,
    pub grains: fn(&Context) -> Dict,
    pub pillar: fn(&Context) -> Result<Dict>,
}

/// All that a state or an execution function can reach during one job.
pub struct Context {
    pub settings: Arc<MinionSettings>,
    pub host: Host,
    pub registry: &'static Registry,
    pub sources: Sources,
    /// The job's id, which is also its run id in the journal.
    pub jid: String,
    /// Salt's `opts`: the settings, with this job's `test`, `saltenv` and `pillarenv`.
    pub opts: Dict,
    /// The `pillar=` argument.
    pub pillar_overrides: RefCell<Dict>,
    pub progress: RefCell<Option<Progress>>,
    pub(crate) renderer: OnceCell<Renderer>,
    /// The state being run, if any.
    pub(crate) frame: RefCell<Option<Rc<Frame>>>,
    pub(crate) pillar_variable: RefCell<Option<Dict>>,
    grains: RefCell<Option<Dict>>,
    pillar: RefCell<Option<Dict>>,
    scratch: RefCell<Vec<Rc<dyn Any>>>,
    retcode: Cell<i32>,
    pub(crate) call_depth: Cell<usize>,
}

impl Context {
    pub fn new(
        settings: Arc<MinionSettings>,
        host: Host,
        registry: &'static Registry,
        sources: Sources,
        jid: String,
    ) -> Self {
        Self {
            opts: settings.raw.shallow_copy(),
            settings,
            host,
            registry,
            sources,
            jid,
            pillar_overrides: RefCell::default(),
            progress: RefCell::default(),
            renderer: OnceCell::new(),
            frame: RefCell::default(),
            pillar_variable: RefCell::default(),
            grains: RefCell::default(),
            pillar: RefCell::default(),
            scratch: RefCell::default(),
            retcode: Cell::default(),
            call_depth: Cell::default(),
        }
    }

    pub fn files(&self) -> &dyn FileSource {
        &*self.sources.files
    }

    /// Reading one key is cheap. Iterating computes them all, the names from DNS included.
    pub fn grains(&self) -> Dict {
        self.grains.borrow_mut().get_or_insert_with(|| (self.sources.grains)(self)).clone()
    }

    pub fn set_grains(&self, grains: Option<Dict>) {
        self.grains.replace(grains);
    }

    /// Compiled on first use. A pillar template that asks for it meanwhile gets what `set_pillar` last gave.
    pub fn pillar(&self) -> Result<Dict> {
        if let Some(pillar) = &*self.pillar.borrow() {
            return Ok(pillar.clone());
        }
        self.set_pillar(Some(Dict::new()));
        let pillar = (self.sources.pillar)(self);
        self.set_pillar(pillar.as_ref().ok().cloned());
        pillar
    }

    /// With `None`, the next use compiles it afresh.
    pub fn set_pillar(&self, pillar: Option<Dict>) {
        self.pillar.replace(pillar);
        self.pillar_variable.take();
    }

    /// Calls an execution function.
    pub fn call(&self, name: &str, args: Vec<Value>, kwargs: &Dict) -> Result<Value> {
        let function = self.registry.function(name).ok_or_else(|| Error::new(self.registry.unknown_function(name)))?;
        let depth = self.call_depth.get();
        if depth >= MAX_CALL_DEPTH {
            fail!("execution functions call each other more than {MAX_CALL_DEPTH} deep, at {name}");
        }
        self.call_depth.set(depth + 1);
        let returned = (function.call)(self, &mut Arguments::new(function.name, args, kwargs.iter()));
        self.call_depth.set(depth);
        returned
    }

    /// Whether the running execution function is the job itself, and not called by a template or a state.
    pub fn is_called_directly(&self) -> bool {
        self.call_depth.get() == 1 && self.frame.borrow().is_none()
    }

    /// Lets an execution function return a value and still count as failed.
    pub fn set_retcode(&self, retcode: i32) {
        self.retcode.set(retcode);
    }

    pub fn take_retcode(&self) -> i32 {
        self.retcode.take()
    }

    /// Memory of type `T` that lasts for the job, such as the accounts that a preview would have created.
    pub fn scratch<T: Any + Default>(&self) -> Rc<T> {
        let kept = self.scratch.borrow().iter().find_map(|kept| kept.clone().downcast().ok());
        kept.unwrap_or_else(|| {
            let fresh = Rc::new(T::default());
            self.scratch.borrow_mut().push(fresh.clone());
            fresh
        })
    }

    /// The state being run, with its plan and the results so far.
    pub fn frame(&self) -> Option<Rc<Frame>> {
        self.frame.borrow().clone()
    }

    pub fn mode(&self) -> Mode {
        self.frame.borrow().as_ref().map_or(Mode::Apply, |frame| frame.mode)
    }

    /// Whether the job or the running state asked for strict accounts. The host's own mode is a setting.
    pub fn strict_requested(&self) -> bool {
        self.opts.get("strict").is_some_and(|strict| strict.is_true())
            || self.frame().is_some_and(|frame| frame.globals.strict)
    }

    /// The environment in which `salt://` URLs are looked up.
    pub fn saltenv(&self) -> Arc<str> {
        match (self.frame(), self.opts.get("saltenv")) {
            (Some(frame), _) => frame.saltenv(),
            (None, Some(Value::Str(saltenv))) => saltenv,
            _ => "base".into(),
        }
    }

    /// Goes into the running state's result, or else the log.
    pub fn warn(&self, warning: impl Into<String>) {
        match self.frame() {
            Some(frame) => frame.warnings.borrow_mut().push(warning.into()),
            None => tracing::warn!("{}", warning.into()),
        }
    }

    /// Compares one declared dimension, and notes both sides for an audit. Never pass a secret: use `note`.
    pub fn differs<T: PartialEq + Into<Value>>(&self, dimension: &str, observed: T, desired: T) -> bool {
        let differs = observed != desired;
        self.note(dimension, differs, || (observed.into(), desired.into()));
        differs
    }

    /// Runs `work`, and forgets the dimensions that it notes.
    pub fn without_notes<T>(&self, work: impl FnOnce() -> T) -> T {
        let Some(frame) = self.frame() else { return work() };
        let earlier = frame.dimensions.take();
        let outcome = work();
        frame.dimensions.replace(earlier);
        outcome
    }

    /// Notes one declared dimension for an audit. `sides` gives what was observed and what is desired.
    pub fn note(&self, dimension: &str, differs: bool, sides: impl FnOnce() -> (Value, Value)) {
        if let Some(frame) = self.frame().filter(|frame| frame.wants_dimensions) {
            let (observed, desired) = sides();
            frame.dimensions.borrow_mut().push(Dimension { name: dimension.to_owned(), differs, observed, desired });
        }
    }
}
