//! The `capture` argument, which gives a state's commands an undo.

use std::path::PathBuf;

use zester_host::files::{self, Tracing};
use zester_plan::Plan;
use zester_value::Value;

use super::redaction;
use crate::{Context, Error, FromArg, Mode, Result, Scope, convert};

#[derive(Clone)]
pub enum Capture {
    Trace(bool),
    Trees(Vec<PathBuf>),
}

impl FromArg for Capture {
    fn expected() -> String {
        "true, false, or a list of absolute paths".to_owned()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        let paths = || Vec::<String>::from_arg(value).filter(|paths| !paths.is_empty());
        bool::from_arg(value)
            .map(Self::Trace)
            .or_else(|| Some(Self::Trees(paths()?.into_iter().map(Into::into).collect())))
    }
}

impl Capture {
    pub(super) fn check(&self, cx: &Context) -> Result<()> {
        let Self::Trees(paths) = self else { return Ok(()) };
        let checked = paths.iter().try_for_each(|path| files::Capture::check_tree(&cx.host, path));
        checked.map_err(|error| Error::from(error).context("'capture' cannot be used"))
    }
}

/// The faults of a plan's `capture` arguments, so that it can be refused before its first change.
pub fn capture_faults(cx: &Context, plan: &Plan) -> Vec<String> {
    let faults = plan.steps.iter().enumerate().filter_map(|(index, step)| {
        let given = convert::<Option<Capture>>("capture", &step.args.get("capture")?);
        let error = given.and_then(|given| given.map_or(Ok(()), |capture| capture.check(cx))).err()?;
        let place = step.origin.as_ref().map(|origin| format!(" ({origin})")).unwrap_or_default();
        Some(match redaction::is_sensitive(step, cx.registry) {
            true => format!("State '{}': 'capture' cannot be used{place}", redaction::step(step, index).id),
            false => format!("State '{}': {error}{place}", step.id),
        })
    });
    faults.collect()
}

/// Runs a state's change with the capture that it or the settings ask for. A state within another has that one's.
pub(super) fn around<T>(cx: &Scope, change: impl FnOnce() -> Result<T>) -> Result<T> {
    let Some(frame) = cx.frame.as_ref().filter(|_| cx.mode() == Mode::Apply && !cx.host.is_rehearsal()) else {
        return change();
    };
    let has_undo_command = frame.globals.revert.as_ref().is_some_and(|revert| revert.as_bool().is_none());
    let trace = |is_required| {
        files::Capture::Trace(Tracing { is_required, ignored: cx.settings.safety.capture_ignore.clone() })
    };
    let capture = match &frame.globals.capture {
        None if cx.settings.safety.capture && !cx.host.has_capture() => trace(false),
        None => return change(),
        Some(Capture::Trace(false)) => files::Capture::Nothing,
        Some(_) if has_undo_command && &*frame.step.module == "cmd" => {
            cx.warn("'capture' has no effect, since 'revert' gives the command its undo.");
            files::Capture::Nothing
        }
        Some(Capture::Trace(true)) => trace(true),
        Some(Capture::Trees(paths)) => files::Capture::Trees(paths.clone()),
    };
    let (outcome, warnings) = cx.writer()?.capturing(capture, change)?;
    warnings.into_iter().for_each(|warning| cx.warn(warning));
    outcome
}
