//! `salt.state`.

use zester_fleet::{Answer, Answers, Order};
use zester_state::Mode;
use zester_state::prelude::*;
use zester_value::argument;
use zester_wire::{Call, MinionId};

use super::sent::{Sent, Work};
use super::{listed, note};
use crate::calling::Sending;

/// Applies states on minions. Its changes hold the results of each that changed or failed.
#[derive(Params)]
#[params(lenient, no_effect = "orchestration_jid concurrent")]
pub struct SaltState {
    /// Only a label.
    #[param(name = "name")]
    _name: Value,
    /// Which minions.
    tgt: Value,
    /// Apply what the top file assigns.
    #[param(default)]
    highstate: bool,
    /// Apply what this top file assigns.
    top: Option<String>,
    /// Apply these SLS files.
    sls: Option<Vec<String>>,
    #[param(flatten)]
    run: OnMinions,
    #[param(flatten)]
    tolerance: Tolerance,
    #[param(flatten)]
    sending: Sending,
}

#[derive(Params)]
struct OnMinions {
    /// Only preview on the minions.
    test: Option<bool>,
    /// Values merged over the minions' pillar.
    #[param(secret)]
    pillar: Option<Dict>,
    /// The environment of the SLS files.
    saltenv: Option<String>,
    /// The environment of the pillar.
    pillarenv: Option<String>,
    /// States to leave out.
    exclude: Option<Value>,
    /// Wait for a run that is in progress there.
    queue: Option<Value>,
    /// A minion whose run fails undoes it.
    #[param(default)]
    revert_on_fail: bool,
    /// A minion that cannot reach the master afterwards undoes its run, after this many seconds.
    revert_unless_confirmed: Option<u64>,
}

#[derive(Params)]
struct Tolerance {
    /// A minion that gives no return has failed, and so has a target that matches none.
    #[param(default = true)]
    expect_minions: bool,
    /// Minions whose failure does not count.
    #[param(default)]
    fail_minions: Vec<String>,
    /// How many minions may fail.
    #[param(default)]
    allow_fail: usize,
}

pub(super) fn is_excused(excused: &[String], minion: &MinionId) -> bool {
    excused.iter().flat_map(|names| names.split(',')).any(|name| name.trim() == minion.as_str())
}

/// Whether the running step, or else the settings, say to stop at a failure.
pub(super) fn fails_hard(cx: &Context) -> bool {
    cx.frame()
        .and_then(|frame| frame.step.args.get("failhard"))
        .or(cx.opts.get("failhard"))
        .is_some_and(|it| it.is_true())
}

/// Why a minion's run counts as failed, with nothing to say if its results show that.
fn failure(minion: &MinionId, answer: &Answer) -> Option<String> {
    let Some(returned) = answer.returned() else {
        return Some(format!("Minion {minion} did not return a state result."));
    };
    match (&returned.value, returned.value.to_vec()) {
        (Value::Dict(results), _) => results
            .values()
            .any(|state| state.get("result").is_none_or(|it| it == Value::from(false)))
            .then(String::new),
        (_, Some(errors)) => {
            let errors: Vec<_> = errors.iter().map(Value::to_string).collect();
            Some(format!("Minion {minion} returned errors: {}", errors.join("; ")))
        }
        (other, _) => Some(format!("Minion {minion} returned '{other}' instead of a state result.")),
    }
}

impl Tolerance {
    fn judge(&self, answers: &Answers) -> Result<Report> {
        let counted = answers.by_minion.iter().filter(|(_, answer)| self.expect_minions || answer.returned().is_some());
        if answers.by_minion.is_empty() && self.expect_minions {
            fail!("No minions returned");
        }
        let (mut shown, mut clean, mut failed, mut details) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let values = answers.values();
        for (minion, answer) in counted {
            let results = answer.returned().and_then(|it| it.value.as_dict().cloned()).unwrap_or_default();
            let has_changes = results.values().any(|state| state.get("changes").is_some_and(|it| it.is_true()));
            let failure = failure(minion, answer);
            if failure.is_some() || has_changes { &mut shown } else { &mut clean }.push(minion);
            if let Some(detail) = failure.filter(|_| !is_excused(&self.fail_minions, minion)) {
                failed.push(minion);
                details.extend((!detail.is_empty()).then(|| format!("\n{detail}")));
            }
        }
        let results: Dict = shown.iter().map(|minion| (*minion, values.get(minion.as_str()))).collect();
        let changes = if shown.is_empty() {
            Dict::new()
        } else {
            dict! { "out" => "highstate", "ret" => results }
        };
        if failed.len() > self.allow_fail {
            return Err(Error::new(format!("Run failed on minions: {}{}", listed(failed), details.concat()))
                .with_changes(changes));
        }
        let parts =
            [(" Updating", shown), (" No changes made to", clean)].into_iter().filter(|(_, names)| !names.is_empty());
        let parts: String = parts.map(|(words, names)| format!("{words} {}.", listed(names))).collect();
        Ok(Report::new(format!("States ran successfully.{parts}"), changes))
    }
}

impl SaltState {
    fn order(&self, cx: &Context) -> Result<Order> {
        let (function, args) = match (self.highstate, &self.top, &self.sls) {
            (true, ..) => ("state.highstate", vec![]),
            (_, Some(top), _) => ("state.top", vec![top.into()]),
            (_, _, Some(names)) if !names.is_empty() => ("state.sls", vec![names.join(",").into()]),
            _ => fail!("No highstate or sls specified, no execution made"),
        };
        let run = &self.run;
        let keywords = dict! {
            "test" => if cx.mode() == Mode::Apply { run.test } else { Some(true) },
            "pillar" => run.pillar.clone(), "saltenv" => run.saltenv.clone(), "pillarenv" => run.pillarenv.clone(),
            "exclude" => run.exclude.clone(), "queue" => run.queue.clone(),
            "revert_on_fail" => run.revert_on_fail.then_some(true), "revert_unless_confirmed" => run.revert_unless_confirmed,
        };
        let call =
            Call::new(function, argument::join(args, &keywords.iter().filter(|(_, it)| !it.is_none()).collect()));
        self.sending.order(&self.tgt, call, fails_hard(cx))
    }

    fn preview(&self, cx: &Context) -> Result<Report> {
        let answers = self.sending.send(cx, self.order(cx)?)?;
        answers.jid.iter().for_each(|jid| note(cx, "__jid__", jid));
        self.tolerance.judge(&answers)
    }
}

impl State for SaltState {
    type Change = ();
    const AUDITABLE: bool = false;

    /// In a real run only the minions can tell, as they apply.
    fn check(&self, cx: &Context) -> Result<Check<()>> {
        if cx.mode() == Mode::Apply {
            return Ok(Check::Differs((), Report::default()));
        }
        let report = self.preview(cx)?;
        Ok(if report.changes.is_empty() { Check::Holds(report) } else { Check::Differs((), report) })
    }

    fn review(&self, cx: &Context) -> Result<()> {
        self.order(cx).map(drop)
    }

    fn apply(&self, (): (), cx: &Context, host: Writer) -> Result<Report> {
        if self.run.test == Some(true) {
            let report = self.preview(cx)?;
            (!report.changes.is_empty()).then(|| note(cx, "result", ()));
            return Ok(report);
        }
        self.tolerance.judge(&Sent::job(cx, host, Work::States, &self.sending, self.order(cx)?)?)
    }
}
