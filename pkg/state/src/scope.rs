//! The stack of scopes. Each plan, state and call gets one of its own, made from its parent's, so none can leave
//! anything behind in another.

use std::ops::Deref;
use std::rc::Rc;

use zester_host::Writer;
use zester_host::process::{Command, Helper, Output};
use zester_value::{Dict, Value};

use crate::context::{Calling, Pillar, RunData};
use crate::run::Frame;
use crate::{Arguments, Callable, Caller, Context, Error, Function, Job, Mode, Provider, Result, Sources};

/// How deep execution functions may call each other, through templates or `module.run`.
const MAX_CALL_DEPTH: usize = 64;

/// A [`Context`] that can also act: call any execution function, run an operator's command, and in
/// [`Mode::Apply`] change the host.
pub struct Scope(Context);

/// What came of an execution function.
pub struct Returned {
    pub value: Result<Value>,
    /// What the function set, or 0.
    pub retcode: i32,
}

/// How a plan's scope differs from its parent's. What is left out is inherited.
#[derive(Default)]
pub struct Nesting {
    /// The scope's mode is the tighter of this and its parent's.
    pub mode: Mode,
    pub saltenv: Option<String>,
    pub pillarenv: Option<String>,
    /// All the values that are merged over the pillar.
    pub pillar: Option<Dict>,
    pub strict: bool,
}

impl Context {
    /// The scope of a `state.apply`, or of any other function that renders with inputs of its own.
    pub fn nested(&self, nesting: Nesting) -> Self {
        let Nesting { mode, saltenv, pillarenv, pillar, strict } = nesting;
        let opts = self.opts.shallow_copy();
        let environments = [("saltenv", &saltenv), ("pillarenv", &pillarenv)];
        opts.extend(environments.into_iter().filter_map(|(name, value)| Some((name.into(), value.as_ref()?.into()))));
        if strict || self.strict_requested() {
            opts.insert("strict", true);
        }
        let has_own_pillar = saltenv.is_some() || pillarenv.is_some() || pillar.is_some();
        let run = RunData {
            pillar: match has_own_pillar {
                true => Pillar::with(pillar.unwrap_or_else(|| self.pillar_overrides().clone())),
                false => self.run.pillar.clone(),
            },
            // A preview within a real run must leave no forecast in it.
            forecast: if self.mode == Mode::Test { self.run.forecast.clone() } else { Rc::default() },
            saltenv: Some(saltenv.map_or_else(|| self.saltenv(), Into::into)),
            started_by: self.nearest_frame().cloned(),
            ..RunData::default()
        };
        Self { opts, run: run.into(), mode: self.mode.max(mode), frame: None, ..self.clone() }
    }

    /// The scope of a state's `apply`, whose `Writer` shows the right to it.
    pub fn acting(&self, _: Writer) -> Scope {
        Scope(self.clone())
    }
}

impl Scope {
    pub(crate) fn outermost(job: Rc<Job>) -> Self {
        Self(Context {
            settings: job.settings.clone(),
            host: job.session.host().clone(),
            registry: job.registry,
            sources: job.sources.clone(),
            opts: job.settings.raw.shallow_copy(),
            run: Rc::default(),
            mode: Mode::Apply,
            frame: None,
            call: Rc::default(),
            job,
        })
    }

    pub(crate) fn of(context: Context) -> Self {
        Self(context)
    }

    pub(crate) fn for_step(&self, frame: Rc<Frame>, mode: Mode) -> Self {
        Self(Context { frame: Some(frame), mode: self.mode.max(mode), ..self.0.clone() })
    }

    pub(crate) fn without_changes(&self) -> Self {
        Self(Context { mode: self.mode.max(Mode::Test), ..self.0.clone() })
    }

    /// See [`Context::nested`].
    pub fn nested(&self, nesting: Nesting) -> Self {
        Self(self.0.nested(nesting))
    }

    /// The scope of templates that come from elsewhere, as the pillar's do. It has this one's mode, and none of its inputs.
    pub fn with_sources(&self, sources: Sources) -> Self {
        let run = RunData { started_by: self.nearest_frame().cloned(), ..RunData::default() };
        let opts = self.settings.raw.shallow_copy();
        Self(Context { sources: sources.into(), opts, run: run.into(), frame: None, ..self.0.clone() })
    }

    /// The only way to a [`Writer`]. In a preview it is an error that names the running function.
    pub fn writer(&self) -> Result<Writer<'_>> {
        self.refuse_in_preview()?;
        match self.job.ended_because() {
            Some(reason) => Err(Error::public(format_args!("{} changed nothing, since {reason}", self.call.function))),
            None => Ok(self.job.session.writer()),
        }
    }

    pub(crate) fn refuse_in_preview(&self) -> Result<()> {
        if self.mode == Mode::Apply {
            return Ok(());
        }
        let message = format!("{} changes the host, so a preview does not run it", self.call.function);
        Err(Error { is_withheld: true, ..Error::public(message) })
    }

    /// Runs a command that an operator wrote, in a template, a guard or a job. As in Salt it runs in a preview too, and
    /// nothing records what it does unless its state is captured.
    pub fn run_command(&self, command: &Command) -> Result<Output> {
        self.refuse_as_stand_in("A command")?;
        // A state's changes are the runner's to report.
        if self.frame.is_none() {
            self.files().doubt(None);
        }
        Ok(self.job.session.writer().run_captured(command)?)
    }

    /// As [`Self::run_command`], without waiting. Gives its pid.
    pub fn start_command(&self, command: &Command) -> Result<u32> {
        self.refuse_as_stand_in("A command")?;
        Ok(self.job.session.writer().start_in_background(command)?)
    }

    /// Starts a program that stays to be talked to. Nothing records what it does.
    pub fn start_helper(&self, command: &Command) -> Result<Helper> {
        Ok(self.job.session.writer().start_helper(command)?)
    }

    /// Calls an execution function.
    pub fn call(&self, name: &str, args: Vec<Value>, kwargs: &Dict) -> Result<Value> {
        self.call_for_status(name, args, kwargs).value
    }

    pub fn call_for_status(&self, name: &str, args: Vec<Value>, kwargs: &Dict) -> Returned {
        self.call_at(self.call.depth + 1, Caller::Other, name, args, kwargs)
    }

    /// Calls a function that our own code names, and that `whitelist_modules` therefore need not.
    pub fn call_as_module(&self, name: &str, args: Vec<Value>, kwargs: &Dict) -> Result<Value> {
        let provider = self.provider_for_modules(Callable::Function, name);
        self.call_from(provider, self.call.depth + 1, Caller::Other, name, args, kwargs).value
    }

    /// Passes over an extension that replaces the function.
    pub fn call_built_in(&self, name: &str, args: Vec<Value>, kwargs: &Dict) -> Returned {
        self.enter_built_in(self.call.depth.max(1) + 1, name, args, kwargs)
    }

    pub(crate) fn call_at(
        &self,
        depth: usize,
        caller: Caller,
        name: &str,
        args: Vec<Value>,
        kwargs: &Dict,
    ) -> Returned {
        self.call_from(self.provider(Callable::Function, name), depth, caller, name, args, kwargs)
    }

    fn call_from(
        &self,
        provider: Provider,
        depth: usize,
        caller: Caller,
        name: &str,
        args: Vec<Value>,
        kwargs: &Dict,
    ) -> Returned {
        match (provider, self.registry.extensions) {
            (Provider::Extension, Some(extensions)) => self.enter(depth, "a function of an extension", |callee| {
                extensions.call(callee, caller, name, args, kwargs)
            }),
            (Provider::Nobody(Some(reason)), _) => refused(format!("'{name}' is not available. {reason}")),
            _ => self.enter_built_in(depth, name, args, kwargs),
        }
    }

    /// An operation on an extension's objects is one of its functions, under a name without a module.
    pub(crate) fn operate_on_objects(&self, operation: &str, args: Vec<Value>, kwargs: &Dict) -> Returned {
        let Some(extensions) = self.registry.extensions else { return refused("there are no extensions".into()) };
        self.enter(self.call.depth.max(1) + 1, "a method of an extension", |callee| {
            extensions.call(callee, Caller::Template, operation, args, kwargs)
        })
    }

    fn enter_built_in(&self, depth: usize, name: &str, args: Vec<Value>, kwargs: &Dict) -> Returned {
        let Some(function) = self.registry.function(name) else { return refused(self.registry.unknown_function(name)) };
        self.enter_function(depth, function, args, kwargs)
    }

    /// Calls a function that is not in the registry, as a runner is not.
    pub fn call_unlisted(&self, function: &Function, args: Vec<Value>, kwargs: &Dict) -> Returned {
        self.enter_function(self.call.depth + 1, function, args, kwargs)
    }

    fn enter_function(&self, depth: usize, function: &Function, args: Vec<Value>, kwargs: &Dict) -> Returned {
        self.enter(depth, function.name, |callee| {
            if self.host.is_rehearsal() {
                return crate::run::rehearsal::call(callee, function, args, kwargs);
            }
            (function.call)(callee, &mut Arguments::new(function.name, args, kwargs.iter()))
        })
    }

    fn enter(&self, depth: usize, function: &'static str, work: impl FnOnce(&Self) -> Result<Value>) -> Returned {
        if depth > MAX_CALL_DEPTH {
            return refused(format!(
                "execution functions call each other more than {MAX_CALL_DEPTH} deep, at {function}"
            ));
        }
        let callee = Self(Context { call: Rc::new(Calling { function, depth, retcode: 0.into() }), ..self.0.clone() });
        Returned { value: work(&callee), retcode: callee.call.retcode.get() }
    }
}

fn refused(message: String) -> Returned {
    Returned { value: Err(Error::new(message)), retcode: 0 }
}

impl Deref for Scope {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.0
    }
}
