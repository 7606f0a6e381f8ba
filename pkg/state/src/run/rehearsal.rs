//! The runner's part in a rehearsal: what runs for real, what the real host predicts, and what each result says of that.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use zester_host::rehearsal::Fidelity;
use zester_host::undo::Label;
use zester_plan::{Plan, Step};
use zester_value::{Dict, Value, dict};

use super::call::{Call, Purpose};
use super::{Outcome, REDACTED, Run, StepResult, globals, slots};
use crate::{Arguments, Context, Effect, Error, Function, Mode, Rehearsed, Report, Result, Scope, StateFunction, fail};

/// The global arguments that a prediction takes along. The others run commands, or are the runner's business.
const FOR_PREDICTIONS: [&str; 6] = ["runas", "umask", "saltenv", "sensitive", "no_log", "strict"];
const PURPOSES: [Purpose; 3] = [Purpose::Run, Purpose::RunOrReact, Purpose::React];
/// What the kernel, zester and apt say when there is no room.
const NO_ROOM: [&str; 3] = ["No space left", "enough free space", "would leave too little"];

/// The job around a rehearsal, as seen from inside.
pub trait Outside {
    /// Passes the request to [`predict`].
    fn predict(&self, request: Dict) -> Result<Value>;

    /// Gives a function's value and status on the real host.
    fn call(&self, function: &str, args: Vec<Value>, kwargs: &Dict) -> Result<(Value, i32)>;

    /// What has happened since the last look. Without `has_written`, files are not compared.
    fn look(&self, cx: &Context, has_written: bool, hides_diffs: bool) -> Result<Sight>;
}

#[derive(Default)]
pub struct Sight {
    /// What became of each path.
    pub files: Dict,
    pub diff: String,
    /// What was kept from leaving the rehearsal.
    pub withheld: Vec<String>,
    pub is_full: bool,
}

#[derive(Default)]
struct Memory {
    outside: OnceCell<Rc<dyn Outside>>,
    /// The first state that was not rehearsed in full.
    first_inexact: RefCell<Option<String>>,
    /// A function that changes the host has been kept from running, in the present state.
    has_withheld: Cell<bool>,
}

impl Context {
    /// For the rest of the job, whose host has to be a rehearsal's too. The `warnings` go with its first result.
    pub fn rehearse_within(&self, outside: Rc<dyn Outside>, warnings: Vec<String>) {
        self.job_memory::<Memory>().outside.get_or_init(|| outside);
        self.job.notices.borrow_mut().extend(warnings);
    }

    fn outside(&self) -> Result<Rc<dyn Outside>> {
        self.job_memory::<Memory>().outside.get().cloned().ok_or_else(|| Error::public("this job is no rehearsal"))
    }
}

/// Calls a built-in function in the way that its family asks for.
pub(crate) fn call(cx: &Scope, function: &Function, args: Vec<Value>, kwargs: &Dict) -> Result<Value> {
    let name = function.name;
    let here = |cx: &Scope, args| (function.call)(cx, &mut Arguments::new(name, args, kwargs.iter()));
    match cx.registry.function_rehearsed(name) {
        Rehearsed::Yes => here(cx, args),
        family if family.asks_host(name) => cx.outside()?.call(name, args, kwargs).map(|(value, retcode)| {
            cx.set_retcode(retcode);
            value
        }),
        Rehearsed::No | Rehearsed::Reading(_) => match here(&cx.without_changes(), args) {
            Err(error) if error.is_withheld && cx.mode() == Mode::Apply => {
                cx.job_memory::<Memory>().has_withheld.set(true);
                cx.host.depart(Fidelity::NotRehearsed, format!("the call of {name}"));
                Err(Error {
                    message: format!("{name} changes more than files, so a rehearsal does not run it"),
                    ..error
                })
            }
            returned => {
                cx.host.depart(Fidelity::Simulated, format!("{name}, which had only the rehearsal's view of the host"));
                returned
            }
        },
    }
}

pub(super) fn is_predicted(cx: &Context, function: &StateFunction) -> bool {
    cx.host.is_rehearsal()
        && cx.registry.state(function.name).is_some()
        && !matches!(cx.registry.state_rehearsed(function.name), Rehearsed::Yes)
}

pub(super) fn left_out(cx: &Context) -> Outcome {
    cx.host.depart(Fidelity::NotRehearsed, "a state with `rehearse: false`".to_owned());
    Outcome {
        comment_is_public: true,
        ..Outcome::new(None, Report::unchanged("State was not run because of `rehearse: false`"))
    }
}

/// Has the real host preview a step.
pub(super) fn predicted(cx: &Scope, step: &Step, purpose: Purpose) -> Result<Outcome> {
    let (name, args) = match purpose {
        Purpose::RunLiterally => (step.name.clone(), step.args.clone()),
        _ => (slots::fill(cx, &step.name, 0)?, slots::filled(cx, &step.args)?),
    };
    let has_guard = cx.frame.as_ref().is_some_and(|frame| frame.globals.has_command_guard());
    let signature = cx.registry.state(&step.qualified_function()).map(|function| (function.signature)());
    let is_for_guards = |key: &str| {
        has_guard
            && globals::FOR_GUARDS.contains(&key)
            && signature.as_ref().is_none_or(|it| it.names().all(|name| name != key))
    };
    let goes_along = |key: &str| FOR_PREDICTIONS.contains(&key) || !(globals::is_global(key) || is_for_guards(key));
    let args: Dict = args.iter().filter(|(key, _)| key.as_str().is_none_or(goes_along)).collect();
    if cx.mode() == Mode::Apply {
        cx.host.depart(
            Fidelity::NotRehearsed,
            format!("{}, whose result is that of test=True", step.qualified_function()),
        );
    }
    let answer = cx.outside()?.predict(dict! {
        "function" => step.qualified_function(), "name" => name, "args" => args, "saltenv" => cx.saltenv(),
        "purpose" => PURPOSES.iter().position(|known| *known == purpose).unwrap_or(0),
    })?;
    let field = |name| answer.get(name).unwrap_or_default();
    field("warnings").to_vec().iter().flatten().for_each(|warning| cx.warn(warning.to_string()));
    let report = Report::new(field("comment").to_string(), field("changes").as_dict().cloned().unwrap_or_default());
    Ok(Outcome::new(field("result").as_bool(), report))
}

/// On the real host: previews the step of a request, after states that may have done anything.
pub fn predict(cx: &Scope, request: &Value) -> Result<Value> {
    let field = |name| request.get(name).unwrap_or_default();
    let (function, args) = (field("function").to_string(), field("args").as_dict().cloned().unwrap_or_default());
    let step = Step { saltenv: field("saltenv").to_string().into(), ..Step::new(&function, field("name"), args) };
    let is_plain = step
        .args
        .keys()
        .all(|key| key.as_str().is_none_or(|key| FOR_PREDICTIONS.contains(&key) || !globals::is_global(key)));
    if !is_plain || slots::any_in(&step.args) || matches!(cx.registry.state_rehearsed(&function), Rehearsed::Yes) {
        fail!("the real host does not predict this state for a rehearsal");
    }
    Effect::UNKNOWN.into_iter().for_each(|effect| cx.forecast().add(&step, effect));
    let purpose = field("purpose").as_i64().and_then(|at| PURPOSES.get(usize::try_from(at).ok()?));
    let (run, purpose) = (Run::new(Plan::default()), purpose.copied().unwrap_or(Purpose::Run));
    let Outcome { result, report, warnings, .. } =
        Call { run: &run, step: &step, mode: Mode::Test, purpose, wants_dimensions: false }.outcome(cx);
    Ok(dict! { "result" => result, "comment" => report.comment, "changes" => report.changes, "warnings" => warnings }
        .into())
}

/// The look at one step of a rehearsal's own plan.
pub(super) struct Review<'a> {
    cx: &'a Scope,
    memory: Rc<Memory>,
}

impl<'a> Review<'a> {
    /// What departed before the step was the templates' doing.
    pub fn begin(cx: &'a Scope) -> Option<Self> {
        let memory = (cx.host.is_rehearsal() && cx.nearest_frame().is_none()).then(|| cx.job_memory::<Memory>())?;
        for (fidelity, how) in cx.host.take_departures() {
            memory.first_inexact.borrow_mut().get_or_insert_with(|| "a template".to_owned());
            cx.job.notices.borrow_mut().push(format!("{}, in a template: {how}", fidelity.word()));
        }
        memory.has_withheld.set(false);
        Some(Self { cx, memory })
    }

    /// A state that failed because a function was kept from running has not failed.
    pub fn excuse(&self, outcome: &mut Outcome) {
        outcome.result.take_if(|succeeded| !*succeeded && self.memory.has_withheld.get());
    }

    /// Adds to the step's result, and says whether the rehearsal can go on.
    pub fn end(self, step: &Step, outcome: &Outcome, label: Option<&Label>, result: &mut StepResult) -> bool {
        let Self { cx, memory } = self;
        let (is_sensitive, hides_diffs) = label.map_or((true, true), |it| (it.sensitive, it.sensitive || it.hide_diff));
        let has_written = cx.host.take_may_have_written() || outcome.changed();
        let sight = cx.outside().and_then(|outside| outside.look(cx, has_written, hides_diffs));
        let shown = Rc::make_mut(&mut result.outcome);
        let said = format!("{} {}", outcome.report.comment, Value::from(outcome.report.changes.clone()));
        let fault = match &sight {
            Err(error) => Some(format!(
                "its files could not be compared: {}",
                if is_sensitive { REDACTED } else { &error.message }
            )),
            Ok(sight) if sight.is_full || (outcome.failed() && NO_ROOM.iter().any(|words| said.contains(words))) => {
                Some("its changes do not fit in memory. The setting rehearse_max_mib gives them more room".to_owned())
            }
            Ok(_) => None,
        };
        let Sight { files, diff, withheld, .. } = sight.unwrap_or_default();
        withheld.into_iter().for_each(|what| cx.host.depart(Fidelity::Simulated, what));
        if step.args.get("fire_event").is_some_and(|tag| tag.is_true()) && cx.sources.master.is_some() {
            shown.warnings.push("A rehearsal sends no event.".to_owned());
        }

        let departures = cx.host.take_departures();
        let fidelity = departures.iter().map(|(fidelity, _)| *fidelity).max().unwrap_or(Fidelity::Rehearsed);
        let line = |(fidelity, how): (Fidelity, String)| {
            format!("{}: {}", fidelity.word(), if is_sensitive { REDACTED } else { &how })
        };
        shown.warnings.extend(departures.into_iter().map(line));
        let mut first_inexact = memory.first_inexact.borrow_mut();
        if let Some(earlier) = first_inexact.as_ref().filter(|_| outcome.failed() && !outcome.skipped) {
            shown.warnings.push(format!(
                "This failure follows {earlier}, which was not rehearsed in full, so a real run may differ."
            ));
        }
        if fidelity != Fidelity::Rehearsed {
            first_inexact.get_or_insert_with(|| format!("the state '{}'", result.step.id));
        }

        let rehearsal = dict! { "fidelity" => fidelity.word() };
        let files = if is_sensitive && !files.is_empty() {
            dict! { REDACTED => "changed" }
        } else {
            files
        };
        rehearsal.extend(
            [("files".into(), Value::from(files)), ("diff".into(), diff.into())]
                .into_iter()
                .filter(|(_, it)| it.is_true()),
        );
        if let Some(fault) = &fault {
            shown.result = Some(false);
            shown.report.comment =
                format!("The rehearsal ends here and is inconclusive, since {fault}.\n{}", shown.report.comment);
            rehearsal.insert("inconclusive", true);
        }
        result.rehearsal = Some(rehearsal);
        fault.is_none()
    }
}
