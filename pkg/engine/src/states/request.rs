//! The arguments that the `state.*` functions share.

use zester_state::prelude::*;
use zester_state::{Mode, Nesting};
use zester_value::merge;

/// A scope in which nothing changes the host.
pub fn previewing() -> Nesting {
    Nesting { mode: Mode::Test, ..Nesting::default() }
}

/// The mode that a function's `test` argument, or else the setting, asks for.
pub fn asked_mode(cx: &Context, test: Option<bool>) -> Mode {
    if test.unwrap_or(cx.settings.test) { Mode::Test } else { Mode::Apply }
}

/// Which data a tree is rendered with.
#[derive(Default, Params)]
#[params(unsupported = "localconfig")]
pub struct Inputs {
    /// Values merged over the pillar.
    #[param(secret)]
    pub pillar: Option<Dict>,
    /// The environment of the SLS files.
    pub saltenv: Option<String>,
    /// The environment of the pillar.
    pub pillarenv: Option<String>,
    /// Sync the tree's Python first, as a highstate does.
    pub sync_mods: Option<Value>,
    /// `gpg` or `age`, to decrypt the values of `pillar` on this host.
    pub pillar_enc: Option<String>,
}

impl Inputs {
    /// A scope with these inputs. As in Salt, `pillar` goes on top of what an outer run was given.
    pub fn enter(&self, outer: &Scope, mode: Mode, strict: bool) -> Scope {
        let pillar =
            self.pillar.as_ref().map(|own| merge::merge(outer.pillar_overrides(), own, Default::default(), false));
        let cx = outer.nested(Nesting {
            mode,
            strict,
            pillar,
            saltenv: self.saltenv.clone(),
            pillarenv: self.pillarenv.clone(),
        });
        cx.opts.extend(self.pillar_enc.as_ref().map(|renderer| (crate::pillar::ENCRYPTION.into(), renderer.into())));
        cx.plan_memory::<super::tree::AskedToSync>().0.set(self.sync_mods.as_ref().is_some_and(Value::is_true));
        cx
    }
}

/// How a plan is run.
#[derive(Params)]
#[params(no_effect = "concurrent")]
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
    /// Undo the run this many seconds after its end, unless `state.confirm` or a new sign-in to the master confirms it.
    pub revert_unless_confirmed: Option<crate::confirm::Seconds>,
    /// `False` saves nothing for undoing this run.
    #[param(default = true)]
    pub journal: bool,
    /// Send the master an event as each state ends.
    pub state_events: Option<bool>,
}

impl Manner {
    pub fn enter(&self, outer: &Scope) -> Scope {
        let mode = asked_mode(outer, self.test);
        let cx = self.inputs.enter(outer, if self.mock { Mode::Test } else { mode }, self.strict);
        // A mock run changes nothing, but its templates see what a real run's would.
        cx.opts.insert("test", mode.max(outer.mode()) != Mode::Apply);
        cx.opts.extend(self.state_events.map(|wanted| ("state_events".into(), wanted.into())));
        cx
    }
}
