//! One step, from its arguments to its outcome.

use std::rc::Rc;

use zester_host::Writer;
use zester_plan::Step;
use zester_value::Value;

use super::globals::Retry;
use super::{Frame, Globals, Outcome, Run, guards, redaction, rehearsal, slots};
use crate::{
    Arguments, Callable, Check, Context, Error, Mode, Provider, Report, Result, Scope, State, StateFunction,
    did_you_mean,
};

/// A state whose arguments are parsed, with its type erased.
pub(crate) trait Prepared {
    fn run(&self, cx: &Scope) -> Result<Outcome>;
    fn react(&self, cx: &Scope) -> Result<Option<Outcome>>;

    fn review(&self, _: &Context) -> Result<()> {
        Ok(())
    }
}

impl<S: State> Prepared for S {
    fn review(&self, cx: &Context) -> Result<()> {
        State::review(self, cx)
    }

    fn run(&self, cx: &Scope) -> Result<Outcome> {
        act_on(freshly(self, cx, Erased::check)?, cx)
    }

    fn react(&self, cx: &Scope) -> Result<Option<Outcome>> {
        freshly(self, cx, Erased::react)?.map(|check| act_on(check, cx)).transpose()
    }
}

/// A change that a check has found, and that is made by calling it.
type Pending<'a> = Box<dyn FnOnce(&Context, Writer) -> Result<Report> + 'a>;

/// A [`State`] without the type of its change, so that what acts on it is compiled once and not for each state.
trait Erased {
    fn check(&self, cx: &Context) -> Result<Check<Pending<'_>>>;
    fn react(&self, cx: &Context) -> Result<Option<Check<Pending<'_>>>>;
    fn refresh(&self, host: Writer) -> Result<()>;
}

impl<S: State> Erased for S {
    fn check(&self, cx: &Context) -> Result<Check<Pending<'_>>> {
        State::check(self, cx).map(|check| pending(self, check))
    }

    fn react(&self, cx: &Context) -> Result<Option<Check<Pending<'_>>>> {
        State::react(self, cx).map(|check| Some(pending(self, check?)))
    }

    fn refresh(&self, host: Writer) -> Result<()> {
        State::refresh(self, host)
    }
}

fn pending<S: State>(state: &S, check: Check<S::Change>) -> Check<Pending<'_>> {
    match check {
        Check::Holds(report) => Check::Holds(report),
        Check::Differs(change, preview) => Check::Differs(Box::new(|cx, host| state.apply(change, cx, host)), preview),
    }
}

/// Checks once more if the first check found a tool stale and the run may refresh it.
#[inline(never)]
fn freshly<'a, T>(
    state: &'a (dyn Erased + 'a),
    cx: &Scope,
    check: fn(&'a (dyn Erased + 'a), &Context) -> Result<T>,
) -> Result<T> {
    let first = check(state, cx);
    let Some(frame) = cx.frame.as_ref().filter(|frame| frame.is_stale.take() && cx.mode() == Mode::Apply) else {
        return first;
    };
    frame.dimensions.take();
    state.refresh(cx.writer()?)?;
    check(state, cx)
}

fn act_on(check: Check<Pending>, cx: &Scope) -> Result<Outcome> {
    Ok(match check {
        Check::Holds(report) => Outcome::new(Some(true), report),
        Check::Differs(change, preview) if cx.mode() == Mode::Apply => {
            drop(preview);
            Outcome::new(Some(true), super::capture::around(cx, || change(cx, cx.writer()?))?)
        }
        Check::Differs(_, preview) => Outcome::new(None, preview),
    })
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Run,
    /// Run, with no argument taken for a slot.
    RunLiterally,
    /// A watched state changed.
    RunOrReact,
    /// A listener's turn.
    React,
    /// Only parse the arguments.
    Validate,
}

pub(super) struct Call<'a> {
    pub run: &'a Rc<Run>,
    pub step: &'a Step,
    pub mode: Mode,
    pub purpose: Purpose,
    pub wants_dimensions: bool,
}

/// Checks a step's function and arguments without touching the host. The outcome is not redacted.
pub fn validate(cx: &Scope, run: &Rc<Run>, step: &Step) -> Outcome {
    Call { run, step, mode: Mode::Test, purpose: Purpose::Validate, wants_dimensions: false }.outcome(cx)
}

pub(super) fn function_of(cx: &Context, step: &Step) -> Result<&'static StateFunction> {
    let name = step.qualified_function();
    let built_in = cx.registry.state(&name);
    let reason = match (cx.provider_given(Callable::State, &name, built_in.is_some()), built_in) {
        (Provider::BuiltIn, Some(function)) => return Ok(function),
        (Provider::Extension, _) => return Ok(&super::extended::EXTENSION),
        (Provider::Nobody(Some(reason)), _) => reason,
        _ => format!("zester has no such state function.{}", did_you_mean(&name, cx.registry.state_names())),
    };
    let place = step.sls.as_ref().map(|sls| format!(" in SLS '{sls}'")).unwrap_or_default();
    Err(located(step, Error::public(format_args!("State '{name}' was not found{place}: {reason}"))))
}

fn located(step: &Step, mut error: Error) -> Error {
    if let Some(origin) = &step.origin {
        error.message = format!("{} ({origin})", error.message);
    }
    error
}

impl Call<'_> {
    pub(super) fn outcome(&self, cx: &Scope) -> Outcome {
        self.within_frame(cx).unwrap_or_else(Outcome::from)
    }

    fn within_frame(&self, cx: &Scope) -> Result<Outcome> {
        let function = function_of(cx, self.step)?;
        let frame = Rc::new(Frame {
            run: self.run.clone(),
            step: self.step.clone(),
            globals: Globals::of(self.step).map_err(|error| located(self.step, error))?,
            sensitive: redaction::is_sensitive(self.step, cx.registry),
            wants_dimensions: self.wants_dimensions,
            is_stale: false.into(),
            warnings: Retry::warnings(self.step).into(),
            dimensions: Default::default(),
        });
        let cx = &cx.for_step(frame.clone(), self.mode);
        let attempt = || self.guarded(cx, &frame, function).unwrap_or_else(Outcome::from);
        let outcome = if frame.sensitive {
            tracing::subscriber::with_default(tracing::subscriber::NoSubscriber::new(), attempt)
        } else {
            attempt()
        };
        Ok(Outcome { warnings: frame.warnings.take(), dimensions: frame.dimensions.take(), ..outcome })
    }

    fn guarded(&self, cx: &Scope, frame: &Frame, function: &StateFunction) -> Result<Outcome> {
        frame.globals.capture.iter().try_for_each(|it| it.check(cx)).map_err(|error| located(self.step, error))?;
        if self.purpose == Purpose::Validate {
            // A slot's value is known only when the state runs.
            if !slots::any_in(&self.step.args) {
                self.prepare(cx, frame, function, false)?.review(cx)?;
            }
            return Ok(Outcome::new(Some(true), Default::default()));
        }
        if frame.globals.rehearse == Some(false) && cx.host.is_rehearsal() {
            return Ok(rehearsal::left_out(cx));
        }
        let mut outcome = match guards::held(cx, frame)? {
            Some(held) => held,
            None if rehearsal::is_predicted(cx, function) => return rehearsal::predicted(cx, self.step, self.purpose),
            None => {
                let state = self.prepare(cx, frame, function, self.purpose != Purpose::RunLiterally)?;
                zester_host::with_umask(frame.globals.umask.map(|umask| umask.0), || self.perform(cx, &*state))
            }
        };
        if cx.mode() == Mode::Apply && !function.takes_check_cmd && !frame.globals.check_cmd.is_empty() {
            guards::verify(cx, frame, &mut outcome);
        }
        Ok(outcome)
    }

    fn prepare(
        &self,
        cx: &Scope,
        frame: &Frame,
        function: &StateFunction,
        fill_slots: bool,
    ) -> Result<Box<dyn Prepared>> {
        let (mut name, mut args) = (self.step.name.clone(), self.step.args.clone());
        if fill_slots {
            (name, args) = (slots::fill(cx, &name, 0)?, slots::filled(cx, &args)?);
        }
        let named = args.iter().chain([(Value::from("name"), name)]);
        let mut arguments = Arguments::new(function.name, Vec::new(), named).sharing(frame.globals.shared());
        (function.prepare)(cx, &mut arguments).map_err(|error| located(self.step, error))
    }

    fn perform(&self, cx: &Scope, state: &dyn Prepared) -> Outcome {
        let reaction = || state.react(cx).unwrap_or_else(|error| Some(error.into()));
        if self.purpose == Purpose::React {
            let cannot =
                || Error::public(format_args!("{} has nothing to do on `listen`", self.step.qualified_function()));
            return reaction().unwrap_or_else(|| located(self.step, cannot()).into());
        }
        let outcome = state.run(cx).unwrap_or_else(Outcome::from);
        if self.purpose == Purpose::RunOrReact && !outcome.changed() && !outcome.failed() {
            return reaction().map_or(outcome, |reaction| Outcome { reacted: true, ..reaction });
        }
        outcome
    }
}
