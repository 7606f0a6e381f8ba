//! Undoes runs step by step, and reports that in the shape of a run.

use std::collections::HashMap;
use std::rc::Rc;
use std::time::Instant;

use jiff::Timestamp;
use zester_host::undo::{History, Label, Revert, RevertOptions, Reverted, Undone};
use zester_plan::{RequisiteKind as Kind, Step};
use zester_value::secret::Audience;
use zester_value::{Dict, Value};

use super::{Outcome, REDACTED, StepResult};
use crate::job::interrupt;
use crate::{FromArg, Mode, Report, Turn};

/// What the journal is told of a step. `public` is the step as it may be shown, and `outer` the step that started
/// its run, if one did. `first` is the number of its plan's first step.
pub(super) fn label(
    (first, index): (usize, usize),
    step: &Step,
    public: &Step,
    sensitive: bool,
    outer: Option<&Label>,
) -> Label {
    let is_off = |name| step.args.get(name).is_some_and(|value| bool::from_arg(&value) == Some(false));
    let reacts = [Kind::Watch, Kind::WatchAny, Kind::Listen, Kind::Onchanges, Kind::OnchangesAny];
    let watched = step.requisites.iter().filter(|requisite| reacts.contains(&requisite.kind) && outer.is_none());
    // What it changes may repeat a secret argument, and a later job that shows the change cannot tell.
    let [in_name, in_args] =
        [step.name.clone(), step.args.clone().into()].map(|it| Audience::Record.is_barred_from_any(&it));
    let is_in_content = in_args && &*step.module == "file" && step.args.contains("contents");
    let named = outer.filter(|outer| outer.sensitive);
    Label {
        number: outer.map_or(first + index, |outer| outer.number),
        function: step.qualified_function(),
        id: named.map_or_else(|| public.id.to_text().into(), |outer| outer.id.clone()),
        name: named.map_or_else(|| public.name.to_text().into(), |outer| outer.name.clone()),
        sls: step.sls.as_deref().map(str::to_owned),
        watched: watched.map(|requisite| first + requisite.target).collect(),
        sensitive: sensitive || named.is_some() || in_name || (in_args && !is_in_content),
        hide_diff: in_args
            || is_off("show_changes")
            || is_off("show_diff")
            || outer.is_some_and(|outer| outer.hide_diff),
        unrecorded: is_off("revert") || outer.is_some_and(|outer| outer.unrecorded),
    }
}

/// One result for each step that still has something to undo, the last step of the newest run first. A preview changes
/// nothing.
pub fn revert(turn: &Turn, histories: Vec<History>, options: RevertOptions) -> Vec<StepResult> {
    let cx = turn.scope();
    let options = &RevertOptions { test: cx.mode() != Mode::Apply, ..options };
    let oldest = histories.last().map(|history| history.run.id.clone()).unwrap_or_default();
    let is_several = histories.iter().any(|history| history.run.id != oldest);
    let again = if is_several { format!("state.revert since={oldest}") } else { format!("state.revert {oldest}") };
    let mut revert = Revert::new(&cx.job.session, histories, options.clone());
    let (mut steps, mut positions) = (Vec::<UndoneStep>::new(), HashMap::new());
    let mut stopped = None;
    while let Some(changes) = revert.next_step() {
        if interrupt::is_requested() {
            stopped = Some(format!("A signal stopped the revert. `{again}` resumes it."));
            break;
        }
        let (label, started, clock) = (&changes.label, Timestamp::now(), Instant::now());
        let function = cx.registry.state(&label.function);
        let mut replay = || match function {
            Some(function) => (function.revert)(&mut revert, &changes),
            None => revert.replay(&changes),
        };
        let undone = if label.sensitive {
            tracing::subscriber::with_default(tracing::subscriber::NoSubscriber::new(), replay)
        } else {
            replay()
        };
        let result = StepResult {
            started,
            ..StepResult::of(step_of(label, is_several.then_some(&changes.run_id)), Outcome::default())
        };
        // A step can come up twice: in its turn, and for a service at the end.
        let position = *positions.entry(result.step.tag()).or_insert(steps.len());
        if position == steps.len() {
            steps.push(UndoneStep { result, said: Said::default() });
        }
        steps[position].result.duration += clock.elapsed();
        undone.into_iter().for_each(|undone| steps[position].said.add(undone, label, options, &again));
    }
    if let [stuck, older @ ..] = &revert.finish()[..]
        && !older.is_empty()
    {
        let older = older.join(", ");
        stopped.get_or_insert(format!("Run {stuck} could not be undone whole, so these older runs stay: {older}."));
    }
    let stopped = stopped.map(|why| notice(&oldest, false, why));
    steps.into_iter().map(|step| step.into_result(options)).chain(stopped).collect()
}

/// A result that speaks of the revert as a whole.
pub fn notice(run: &str, succeeded: bool, comment: String) -> StepResult {
    let step = Step { id: "revert".into(), ..Step::new("state.revert", run.into(), Dict::new()) };
    StepResult::of(step, Outcome::new(Some(succeeded), Report::unchanged(comment)))
}

/// Of several runs, each may have a step of one ID.
fn step_of(label: &Label, run: Option<&String>) -> Step {
    let id = run.map_or_else(|| label.id.clone(), |run| format!("{} (run {run})", label.id));
    let step = Step::new(&label.function, label.name.as_str().into(), Dict::new());
    Step { function: "revert".into(), id: id.into(), sls: label.sls.as_deref().map(Into::into), ..step }
}

struct UndoneStep {
    result: StepResult,
    said: Said,
}

/// What the changes of one step came to, already redacted.
#[derive(Default)]
struct Said {
    comments: Vec<String>,
    restored: Vec<String>,
    stays: Vec<String>,
    diff: String,
    failed: bool,
}

impl Said {
    fn add(&mut self, undone: Undone, label: &Label, options: &RevertOptions, again: &str) {
        let shown = |text: String| if label.sensitive { REDACTED.to_owned() } else { text };
        self.failed |= matches!(undone.outcome, Ok(Reverted::Conflict(_)) | Err(_));
        let known = self.stays.len();
        let comment = match undone.outcome {
            Ok(Reverted::Restored { description, diff, stays }) => {
                self.stays.extend(stays.into_iter().map(shown));
                self.restored.push(shown(undone.subject));
                self.diff.extend(diff.filter(|_| !label.sensitive && !label.hide_diff));
                let description = if label.sensitive { format!("Restored {REDACTED}") } else { description };
                if options.test {
                    description.lines().map(foreseen).collect::<Vec<_>>().join("\n")
                } else {
                    description
                }
            }
            Ok(Reverted::Already) => format!("Already as it was: {}", shown(undone.subject)),
            Ok(Reverted::NotRevertible(what) | Reverted::NeedsForce(what)) => {
                self.stays.push(shown(what));
                String::new()
            }
            Ok(Reverted::Conflict(why)) if options.force => format!("Left alone because of a conflict: {}", shown(why)),
            Ok(Reverted::Conflict(why)) => format!(
                "Left alone because of a conflict: {}\n`{again} force=True` saves later edits, then overwrites them",
                shown(why)
            ),
            Err(error) => format!("Could not be undone: {}", shown(error.to_string())),
        };
        let stays = self.stays[known..].iter().map(|what| format!("This is not revertible: {what}"));
        for comment in [comment].into_iter().chain(stays).filter(|comment| !comment.is_empty()) {
            if self.comments.last() != Some(&comment) {
                self.comments.push(comment);
            }
        }
    }
}

/// "Removed x" becomes "Would have removed x".
fn foreseen(line: &str) -> String {
    let (verb, rest) = line.split_once(' ').unwrap_or((line, ""));
    match verb {
        "Ran" => format!("Would have run {rest}"),
        _ if verb.ends_with("ed") => format!("Would have {} {rest}", verb.to_lowercase()),
        _ => format!("In a real revert: {line}"),
    }
}

impl UndoneStep {
    fn into_result(self, options: &RevertOptions) -> StepResult {
        let Said { comments, mut restored, mut stays, diff, failed } = self.said;
        stays.dedup();
        restored.dedup();
        let result = if failed { Some(false) } else { (restored.is_empty() || !options.test).then_some(true) };
        let changes = [("reverted", Value::from(restored)), ("diff", diff.into())];
        let changes = changes.into_iter().filter(|(_, value)| value.is_true()).collect();
        let outcome = Outcome {
            not_revertible: !stays.is_empty(),
            warnings: stays.iter().map(|what| format!("not revertible: {what}")).collect(),
            ..Outcome::new(result, Report::new(comments.join("\n"), changes))
        };
        StepResult { outcome: Rc::new(outcome), ..self.result }
    }
}
