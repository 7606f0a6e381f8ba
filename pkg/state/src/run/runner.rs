use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::time::Instant;

use jiff::Timestamp;
use zester_plan::{Plan, RequisiteKind, Step};
use zester_value::{Dict, Value, dict};

use super::call::{Call, Purpose, function_of};
use super::globals::Retry;
use super::requisites::{self, Verdict};
use super::{Director, Disabled, Globals, Outcome, Run, StepResult, ahead, redaction, rehearsal, revert};
use crate::job::interrupt;
use crate::{Mode, Report, Scope};

#[derive(Clone, Copy, Default)]
pub struct Options {
    /// Go through the steps without calling them. It is for a scope that previews.
    pub mock: bool,
    /// The default for a step's own `failhard`.
    pub failhard: bool,
    /// Have each state note its dimensions, as an audit does.
    pub dimensions: bool,
    /// Stop at the first failure that no `onfail` state handles.
    pub revert_on_fail: bool,
}

pub struct Finished {
    pub results: Vec<StepResult>,
    /// A signal stopped the run.
    pub interrupted: bool,
    /// The run failed, and was asked to undo itself if it did.
    pub must_revert: bool,
    pub revert_on_fail: bool,
}

/// Told of each step, already redacted, just before it runs: its position, the number of steps, and the step.
pub type Progress = Rc<dyn Fn(usize, usize, &Step)>;

/// What is known of the `prereq` targets until the next step ends. Many ways may lead to each.
#[derive(Default)]
struct Lookahead {
    can_judge: HashMap<usize, bool>,
    previews: HashMap<usize, Rc<Outcome>>,
}

pub struct Runner<'a> {
    cx: &'a Scope,
    run: Rc<Run>,
    /// The journal's number for the first step.
    first_number: usize,
    options: Options,
    disabled: Disabled,
    results: Vec<StepResult>,
    /// One more than the last result's `__run_num__`.
    calls: usize,
    lookahead: RefCell<Lookahead>,
    interrupted: bool,
    must_revert: bool,
}

impl<'a> Runner<'a> {
    /// The steps run in the scope's mode.
    pub fn new(cx: &'a Scope, plan: Plan, options: Options) -> Self {
        let results = Vec::with_capacity(plan.steps.len());
        Self {
            cx,
            results,
            first_number: cx.job.number_steps(plan.steps.len()),
            run: Run::new(plan),
            options,
            disabled: Disabled::of(cx),
            calls: 0,
            lookahead: RefCell::default(),
            interrupted: false,
            must_revert: false,
        }
    }

    /// Runs the steps, then the listeners.
    pub fn run(mut self) -> Finished {
        let run = self.run.clone();
        if !self.options.mock {
            ahead::expect_sources(self.cx, &run.plan);
        }
        for (index, step) in run.plan.steps.iter().enumerate().filter(|(_, step)| !step.preview_only) {
            if run.outcome(index).is_none() && (self.is_interrupted_before(index, step) || !self.take_turn(index, step))
            {
                break;
            }
        }
        self.must_revert |= self.options.revert_on_fail && !self.interrupted && self.has_unhandled_failure();
        self.run_listeners();
        self.finished()
    }

    fn finished(self) -> Finished {
        let Self { results, interrupted, must_revert, options, .. } = self;
        Finished { results, interrupted, must_revert, revert_on_fail: options.revert_on_fail }
    }

    /// Says whether the run goes on.
    fn take_turn(&mut self, index: usize, step: &Step) -> bool {
        if !self.settle_prereq_targets(step, &mut HashSet::new()) {
            return false;
        }
        let outcome = self.record(index, step, |runner| runner.outcome(step));
        self.conclude(index, step, outcome)
    }

    fn conclude(&mut self, index: usize, step: &Step, outcome: Rc<Outcome>) -> bool {
        self.run.outcomes.borrow_mut()[index] = Some(outcome.clone());
        self.lookahead.take();
        self.must_revert = outcome.failed() && self.options.revert_on_fail && self.handlers(index).next().is_none();
        !(self.must_revert || (outcome.failed() && self.stops_at(step)))
    }

    /// As in Salt, a `prereq` target that its own requisites rule out is reported before the state that names it.
    fn settle_prereq_targets(&mut self, step: &Step, seen: &mut HashSet<usize>) -> bool {
        let run = self.run.clone();
        for index in step.targets(RequisiteKind::Prereq).filter(|index| run.outcome(*index).is_none()) {
            let Some(target) = run.plan.steps.get(index).filter(|_| self.cx.mode() != Mode::Audit) else { continue };
            if !seen.insert(index) {
                continue;
            }
            if !self.settle_prereq_targets(target, seen) {
                return false;
            }
            if !self.can_judge(index) {
                continue;
            }
            let verdict = self.verdict(target);
            if matches!(verdict, Verdict::Skip(_) | Verdict::Fail(_)) {
                let outcome = self.record(index, target, |runner| runner.obeying(verdict, |_| Outcome::default()));
                if !self.conclude(index, target, outcome) {
                    return false;
                }
            }
        }
        true
    }

    /// In a chain of `prereq`s, a far target may still be waiting for a state of its own.
    fn can_judge(&self, index: usize) -> bool {
        if let Some(known) = self.lookahead.borrow().can_judge.get(&index) {
            return *known;
        }
        let requisites = self.run.plan.steps.get(index).into_iter().flat_map(|step| step.requisites.iter());
        let can_judge = requisites.filter(|it| self.run.outcome(it.target).is_none()).all(|it| match it.kind {
            RequisiteKind::Listen | RequisiteKind::Prerequired => true,
            RequisiteKind::Prereq => self.can_judge(it.target),
            _ => false,
        });
        self.lookahead.borrow_mut().can_judge.insert(index, can_judge);
        can_judge
    }

    /// Gives every step its turn, and lets `director` say what becomes of it.
    pub fn run_directed(mut self, director: &mut dyn Director) -> Finished {
        let run = self.run.clone();
        for (index, outline) in run.plan.steps.iter().enumerate() {
            if self.is_interrupted_before(index, outline) {
                break;
            }
            let step = director.prepare(index, outline);
            let outcome = self.record(index, &step, |runner| {
                director.conduct(index, &|mode| runner.attempt(&step, mode, Purpose::RunLiterally))
            });
            self.must_revert |= outcome.failed() && self.options.revert_on_fail;
            run.outcomes.borrow_mut()[index] = Some(outcome);
        }
        self.finished()
    }

    fn run_listeners(&mut self) {
        let run = self.run.clone();
        let has_changed = |target| run.outcome(target).is_some_and(|heard| heard.changed());
        for (index, step) in run.plan.steps.iter().enumerate().filter(|(_, step)| !step.preview_only) {
            if !step.targets(RequisiteKind::Listen).any(has_changed) {
                continue;
            }
            let listener = Step { id: format!("listener_{}", step.id).into(), ..step.clone() };
            if self.must_revert || self.is_interrupted_before(index, &listener) {
                return;
            }
            let outcome = self.record(index, &listener, |runner| runner.attempts(&listener, Purpose::React));
            self.must_revert = outcome.failed() && self.options.revert_on_fail;
            if let Some(result) = self.results.last_mut() {
                result.step.function = "mod_watch".into();
            }
            if outcome.failed() && self.stops_at(step) {
                return;
            }
        }
    }

    /// The step that a signal keeps from running gets a failure that says so.
    fn is_interrupted_before(&mut self, index: usize, step: &Step) -> bool {
        if !self.interrupted && interrupt::is_requested() {
            let mut comment = "A signal interrupted the run before this state.".to_owned();
            if self.cx.host.has_recorded() {
                comment += &format!(" `state.revert {}` undoes what it did.", self.cx.ticket().id);
            }
            self.record(index, step, |_| Outcome::skipped(false, comment));
            self.interrupted = true;
        }
        self.interrupted
    }

    /// The steps that name this one in an `onfail`.
    fn handlers(&self, failed: usize) -> impl Iterator<Item = usize> {
        let kinds = [RequisiteKind::Onfail, RequisiteKind::OnfailAny, RequisiteKind::OnfailAll];
        let handles =
            move |step: &Step| step.requisites.iter().any(|it| it.target == failed && kinds.contains(&it.kind));
        self.run.plan.steps.iter().enumerate().filter(move |(_, step)| handles(step)).map(|(index, _)| index)
    }

    /// Whether a step failed and none of its handlers ran.
    fn has_unhandled_failure(&self) -> bool {
        let ran = |index| self.run.outcome(index).is_some_and(|outcome| !outcome.skipped && !outcome.guarded);
        let failed = |index: &usize| self.run.outcome(*index).is_some_and(|outcome| outcome.failed());
        (0..self.run.plan.steps.len()).filter(failed).any(|index| !self.handlers(index).any(ran))
    }

    fn record(&mut self, index: usize, step: &Step, act: impl FnOnce(&Self) -> Outcome) -> Rc<Outcome> {
        let sensitive = redaction::is_sensitive(step, self.cx.registry);
        let public = if sensitive { redaction::step(step, index) } else { step.clone() };
        if let Some(progress) = self.cx.job.progress.as_ref().filter(|_| self.cx.nearest_frame().is_none()) {
            progress(index, self.run.plan.steps.len(), &public);
        }
        let (started, clock) = (Timestamp::now(), Instant::now());
        let session = &self.cx.job.session;
        let outer = session.set_step(None);
        session.set_step(Some(revert::label((self.first_number, index), step, &public, sensitive, outer.as_ref())));
        let review = rehearsal::Review::begin(self.cx);
        let mut outcome = act(self);
        review.iter().for_each(|review| review.excuse(&mut outcome));
        if self.cx.mode() == Mode::Apply && (outcome.changed() || outcome.failed()) && !outcome.skipped {
            ahead::doubt_sources(self.cx, step);
            ahead::announce_paths(self.cx, &self.run.plan, (self.first_number, index + 1), outer.as_ref());
        }
        let label = session.set_step(outer);
        let effects = std::mem::take(&mut outcome.report.effects);
        if self.cx.mode() == Mode::Test && outcome.result.is_none() {
            effects.into_iter().for_each(|effect| self.cx.forecast().add(step, effect));
        }
        let outcome = Rc::new(outcome);
        let shown = if sensitive { Rc::new(redaction::outcome(&outcome)) } else { outcome.clone() };
        tracing::info!(state = %public.id, function = public.qualified_function(), result = ?shown.result, changed = shown.changed(), "ran");
        self.calls += shown.calls();
        self.results.push(StepResult {
            step: public,
            outcome: shown,
            started,
            duration: clock.elapsed(),
            rollback: None,
            rehearsal: None,
        });
        if let Some((review, result)) = review.zip(self.results.last_mut()) {
            self.interrupted |= !review.end(step, &outcome, label.as_ref(), result);
        }
        if self.cx.mode() == Mode::Apply {
            self.cx.registry.extensions.inspect(|extensions| extensions.after_step(self.cx, step, outcome.changed()));
            self.follow_up(step);
        }
        self.send_event(step);
        outcome
    }

    fn stops_at(&self, step: &Step) -> bool {
        let failhard = step.args.get("failhard").map_or(self.options.failhard, |flag| flag.is_true());
        failhard && self.cx.mode() == Mode::Apply
    }

    fn verdict(&self, step: &Step) -> Verdict {
        requisites::judge(step, |kind, target| match kind {
            RequisiteKind::Prereq if self.run.outcome(target).is_none() => self.preview(target),
            _ => self.run.outcome(target),
        })
    }

    fn outcome(&self, step: &Step) -> Outcome {
        if self.cx.mode() == Mode::Audit {
            return super::audit::observe(self.cx, self.call(step, Mode::Audit, Purpose::Run));
        }
        self.obeying(self.verdict(step), |purpose| self.attempts(step, purpose))
    }

    /// What a `prereq` target would do if its turn came now.
    fn preview(&self, index: usize) -> Option<Rc<Outcome>> {
        if let Some(known) = self.lookahead.borrow().previews.get(&index) {
            return Some(known.clone());
        }
        let step = self.run.plan.steps.get(index)?;
        let preview = Rc::new(self.obeying(self.verdict(step), |purpose| self.attempt(step, Mode::Test, purpose)));
        self.lookahead.borrow_mut().previews.insert(index, preview.clone());
        Some(preview)
    }

    fn obeying(&self, verdict: Verdict, act: impl FnOnce(Purpose) -> Outcome) -> Outcome {
        match verdict {
            Verdict::Run => act(Purpose::Run),
            Verdict::React => act(Purpose::RunOrReact),
            Verdict::Skip(reason) => Outcome::skipped(true, reason),
            Verdict::Fail(failed) => {
                let steps = failed.into_iter().filter_map(|index| self.run.public_step(index, self.cx.registry));
                let mut names: Vec<_> =
                    steps.map(|step| format!("{}.{}", step.sls.as_deref().unwrap_or(""), step.id)).collect();
                names.dedup();
                Outcome::skipped(false, format!("One or more requisite failed: {}", names.join(", ")))
            }
        }
    }

    fn call<'s>(&'s self, step: &'s Step, mode: Mode, purpose: Purpose) -> Call<'s> {
        Call { run: &self.run, step, mode, purpose, wants_dimensions: self.options.dimensions }
    }

    fn attempt(&self, step: &Step, mode: Mode, purpose: Purpose) -> Outcome {
        if let Some(refusal) = self.disabled.refusal("function", &step.qualified_function()) {
            return Outcome::skipped(false, refusal);
        }
        if self.options.mock {
            let mocked = |_| Outcome::new(Some(true), Report::unchanged("Not called, mocked"));
            return function_of(self.cx, step).map_or_else(Outcome::from, mocked);
        }
        self.call(step, mode, purpose).outcome(self.cx)
    }

    fn attempts(&self, step: &Step, purpose: Purpose) -> Outcome {
        let mut outcome = self.attempt(step, self.cx.mode(), purpose);
        if self.cx.mode() != Mode::Apply || !step.args.contains("retry") {
            return outcome;
        }
        let Ok(Globals { retry: Some(Retry { attempts, interval, splay, until }), .. }) = Globals::of(step) else {
            return outcome;
        };
        let mut history = String::new();
        for number in 1..attempts {
            if outcome.result == Some(until) || (outcome.result.is_none() && self.cx.host.is_rehearsal()) {
                break;
            }
            let (result, comment) = (Value::from(outcome.result), &outcome.report.comment);
            history += &format!(
                "Attempt {number}: Returned a result of \"{result}\", with the following comment: \"{comment}\"\n"
            );
            if !interrupt::pause(interval.saturating_add(splay.mul_f64(fastrand::f64()))) {
                break;
            }
            outcome = self.attempt(step, Mode::Apply, purpose);
        }
        outcome.comment_is_public &= history.is_empty();
        outcome.report.comment.insert_str(0, &history);
        outcome
    }

    /// `reload_grains` and `reload_pillar`.
    fn follow_up(&self, step: &Step) {
        let asked = |name| step.args.get(name).filter(Value::is_true);
        if asked("reload_grains").is_some() {
            self.cx.set_grains(None);
        }
        if asked("reload_pillar").is_some() {
            self.cx.refresh_pillar();
        }
    }

    /// `fire_event`, or else `state_events`. A preview fires only the second, so that it sets off no reaction.
    fn send_event(&self, step: &Step) {
        if self.cx.host.is_rehearsal() {
            return;
        }
        let (Some(master), Some(result)) = (&self.cx.sources.master, self.results.last()) else { return };
        let (jid, id, number) = (&self.cx.ticket().id, &self.cx.settings.id, self.calls - 1);
        let (tag, data) = match step.args.get("fire_event").filter(|tag| tag.is_true() && self.cx.mode() == Mode::Apply)
        {
            Some(tag) => {
                let end = if tag.as_str().is_some() { &tag } else { &result.step.name };
                (format!("salt/state_result/{jid}/{id}/{end}"), Dict::new())
            }
            None if self.cx.opts.get("state_events").is_some_and(|wanted| wanted.is_true()) => {
                (format!("salt/job/{jid}/prog/{id}/{number}"), dict! { "len" => self.run.plan.steps.len() })
            }
            None => return,
        };
        data.insert("ret", result.to_dict(number));
        let event = dict! { "tag" => tag, "data" => data, "jid" => jid, "pretag" => () };
        if let Err(error) = master.request("_minion_event", event) {
            tracing::warn!("cannot send a state's event: {error}");
        }
    }
}
