//! The arguments that the `state.*` functions share.

use zester_state::prelude::*;

/// Which data a tree is rendered with.
#[derive(Default, Params)]
#[params(unsupported = "pillar_enc localconfig", no_effect = "sync_mods")]
pub struct Inputs {
    /// Values merged over the pillar.
    pub pillar: Option<Dict>,
    /// The environment of the SLS files.
    pub saltenv: Option<String>,
    /// The environment of the pillar.
    pub pillarenv: Option<String>,
}

impl Inputs {
    /// Makes them the job's.
    pub fn install(&self, cx: &Context) {
        for (name, value) in [("saltenv", &self.saltenv), ("pillarenv", &self.pillarenv)] {
            if let Some(value) = value {
                cx.opts.insert(name, value);
                cx.set_pillar(None);
            }
        }
        if let Some(overrides) = &self.pillar {
            cx.pillar_overrides.replace(overrides.clone());
            cx.set_pillar(None);
        }
    }
}

/// How a plan is run.
#[derive(Params)]
#[params(unsupported = "state_events", no_effect = "concurrent")]
pub struct Manner {
    /// Show what would change, and change nothing.
    pub test: Option<bool>,
    #[param(flatten)]
    pub inputs: Inputs,
    /// Go through the states without calling them.
    #[param(default)]
    pub mock: bool,
    /// Stop at the first state that fails.
    pub failhard: Option<bool>,
    /// Apply the strict account rules.
    #[param(default)]
    pub strict: bool,
    /// Wait for a run that is in progress.
    pub queue: Option<Value>,
    /// Stop at the first failure that no `onfail` state handles, and undo the run.
    #[param(default)]
    pub revert_on_fail: bool,
    /// `False` saves nothing for undoing this run.
    #[param(default = true)]
    pub journal: bool,
}
