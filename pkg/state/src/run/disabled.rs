use zester_pattern::glob;
use zester_value::Value;

use crate::Context;

pub const DISABLED_GRAIN: &str = "state_runs_disabled";

/// The globs that `state.disable` has stored.
pub struct Disabled(pub Vec<String>);

impl Disabled {
    pub fn of(cx: &Context) -> Self {
        let patterns = cx.grains().get(DISABLED_GRAIN).and_then(|list| list.to_vec()).unwrap_or_default();
        Self(patterns.iter().map(Value::to_string).collect())
    }

    /// Why a state `file` or `function` of this name may not run.
    pub fn refusal(&self, kind: &str, name: &str) -> Option<String> {
        let pattern = self.0.iter().find(|pattern| glob::matches(pattern, name))?;
        Some(format!(
            "The state {kind} \"{name}\" is currently disabled by \"{pattern}\", to re-enable, run state.enable {pattern}."
        ))
    }
}
