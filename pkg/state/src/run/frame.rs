use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use zester_plan::{Plan, Step};
use zester_value::Value;

use super::{Globals, Outcome, redaction};
use crate::Registry;

/// A plan and its outcomes so far.
pub struct Run {
    pub plan: Plan,
    pub(super) outcomes: RefCell<Vec<Option<Rc<Outcome>>>>,
}

impl Run {
    pub fn new(plan: Plan) -> Rc<Self> {
        Rc::new(Self { outcomes: RefCell::new(vec![None; plan.steps.len()]), plan })
    }

    /// A step as it may be shown to people.
    pub fn public_step(&self, index: usize, registry: &Registry) -> Option<Step> {
        let step = self.plan.steps.get(index)?;
        Some(if redaction::is_sensitive(step, registry) { redaction::step(step, index) } else { step.clone() })
    }

    /// `None` until that step has had its turn. It is not redacted.
    pub fn outcome(&self, index: usize) -> Option<Rc<Outcome>> {
        self.outcomes.borrow().get(index)?.clone()
    }
}

/// The state being run.
pub struct Frame {
    pub run: Rc<Run>,
    pub step: Step,
    pub globals: Globals,
    pub sensitive: bool,
    pub(crate) wants_dimensions: bool,
    pub(crate) is_stale: Cell<bool>,
    pub(crate) warnings: RefCell<Vec<String>>,
    pub(crate) dimensions: RefCell<Vec<Dimension>>,
}

impl Frame {
    pub fn saltenv(&self) -> Arc<str> {
        self.globals.saltenv.as_deref().map_or_else(|| self.step.saltenv.clone(), Into::into)
    }
}

/// One declared property of a state, as found and as wanted.
#[derive(Clone, Debug)]
pub struct Dimension {
    pub name: String,
    pub differs: bool,
    pub observed: Value,
    pub desired: Value,
}
