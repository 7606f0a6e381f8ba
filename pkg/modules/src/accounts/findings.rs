//! What comparing an account with its declaration found.

use zester_state::Mode;
use zester_state::prelude::*;
use zester_state::run::Dimension;

use super::{Policy, rules};

/// Why a change cannot be made.
struct Objection {
    generic: &'static str,
    detailed: String,
    /// The mode forbids it. Otherwise something on the host is in the way, which may yet change.
    is_forbidden: bool,
}

#[derive(Default)]
pub struct Findings {
    dimensions: Vec<Dimension>,
    objections: Vec<Objection>,
    warnings: Vec<String>,
}

impl Findings {
    /// Gives back `desired` if it differs.
    pub fn compare<T: PartialEq + Clone + Into<Value>>(&mut self, name: &str, observed: T, desired: T) -> Option<T> {
        let differs = observed != desired;
        self.note(name, differs, observed, desired.clone());
        differs.then_some(desired)
    }

    pub fn note(&mut self, name: &str, differs: bool, observed: impl Into<Value>, desired: impl Into<Value>) {
        let (observed, desired) = (observed.into(), desired.into());
        self.dimensions.push(Dimension { name: name.to_owned(), differs, observed, desired });
    }

    pub fn presence(&mut self, exists: bool, should_exist: bool) {
        let word = |exists| if exists { "present" } else { "absent" };
        self.compare("state", word(exists), word(should_exist));
    }

    /// `generic` names no value, for a sensitive state.
    pub fn forbid(&mut self, generic: &'static str, detailed: String) {
        self.objections.push(Objection { generic, detailed, is_forbidden: true });
    }

    pub fn obstacle(&mut self, generic: &'static str, detailed: String) {
        self.objections.push(Objection { generic, detailed, is_forbidden: false });
    }

    pub fn warn(&mut self, warning: impl Into<String>) {
        self.warnings.push(warning.into());
    }

    pub fn drift(&self) -> impl Iterator<Item = &Dimension> {
        self.dimensions.iter().filter(|dimension| dimension.differs)
    }

    pub fn has_drift(&self) -> bool {
        self.drift().next().is_some()
    }

    /// Hands the dimensions and warnings to the runner, and fails if the change is refused.
    pub fn conclude(&self, cx: &Context) -> Result<()> {
        for Dimension { name, differs, observed, desired } in &self.dimensions {
            cx.note(name, *differs, || (observed.clone(), desired.clone()));
        }
        self.warnings.iter().for_each(|warning| cx.warn(warning));
        let is_fatal = |objection: &&Objection| match cx.mode() {
            Mode::Apply => true,
            Mode::Test => objection.is_forbidden || Policy::of(cx).preview_refuses,
            // A difference that applying would refuse to repair is still drift.
            Mode::Audit => false,
        };
        let (fatal, foreseen): (Vec<_>, Vec<_>) = self.objections.iter().partition(is_fatal);
        foreseen.iter().for_each(|objection| cx.warn(format!("Applying this would fail: {}", objection.detailed)));
        let Some(first) = fatal.first() else { return Ok(()) };
        let all: Vec<_> = fatal.iter().map(|objection| objection.detailed.as_str()).collect();
        Err(rules::refusal(cx, first.generic, all.join("\n")))
    }

    /// What `test=True` shows.
    pub fn preview(&self, cx: &Context, comment: String) -> Report {
        let sides = |it: &Dimension| (it.name.clone(), dict! { "old" => &it.observed, "new" => &it.desired });
        let changes = if Policy::of(cx).preview_has_changes { self.drift().map(sides).collect() } else { Dict::new() };
        Report::new(comment, changes)
    }

    /// Fails unless these findings, made after a change, show the account as declared.
    pub fn verify(&self, cx: &Context) -> Result<()> {
        let left: Vec<_> = self.drift().map(|dimension| dimension.name.as_str()).collect();
        if left.is_empty() {
            return Ok(());
        }
        let message = format!("These values could not be changed: {}", left.join(", "));
        Err(rules::refusal(cx, "The account is not as declared after the change", message).at_verification())
    }
}

/// Runs a state on behalf of an execution function.
pub fn converge<S: State>(state: &S, cx: &Scope) -> Result<bool> {
    if let Check::Differs(change, _) = state.check(cx)? {
        state.apply(change, cx, cx.writer()?)?;
    }
    Ok(true)
}

/// As [`converge`], from the state's arguments.
pub fn converge_with<S: State>(cx: &Scope, function: &'static str, given: &Dict) -> Result<bool> {
    let mut arguments = zester_state::Arguments::new(function, Vec::new(), given.iter());
    let state = S::parse(&mut arguments)?;
    arguments.finish(S::signature, cx)?;
    converge(&state, cx)
}
