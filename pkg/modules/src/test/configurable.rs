use zester_state::Mode;
use zester_state::prelude::*;

use super::Pretence;

/// Does nothing, and reports whatever it is told to.
#[derive(Params)]
pub struct Configurable {
    /// Any label.
    #[param(name = "name")]
    _name: Value,
    /// Whether to report changes.
    #[param(default = "true")]
    changes: Chance,
    /// Whether to succeed.
    #[param(default = "true")]
    result: Chance,
    /// The result's comment, or its lines.
    #[param(default)]
    comment: Vec<String>,
    /// Warnings to put in the result.
    #[param(default)]
    warnings: Vec<String>,
    /// Fail under `test=True` too.
    #[param(default)]
    allow_test_mode_failure: bool,
}

struct Chance(bool);

impl FromArg for Chance {
    fn expected() -> String {
        "true, false or Random".to_owned()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        let is_random = value.as_str().is_some_and(|word| word.eq_ignore_ascii_case("random"));
        if is_random { Some(fastrand::bool()) } else { bool::from_arg(value) }.map(Self)
    }
}

impl State for Configurable {
    type Change = Pretence;

    fn check(&self, cx: &Context) -> Result<Check<Pretence>> {
        self.warnings.iter().for_each(|warning| cx.warn(warning));
        let comment = self.comment.join("\n");
        let pretence = Pretence::new(self.result.0, self.changes.0, &comment);
        let preview = if comment.is_empty() { "This is a test" } else { &comment };
        if cx.mode() != Mode::Apply && !self.result.0 && self.allow_test_mode_failure {
            pretence.play().map(Check::Holds)
        } else if cx.mode() != Mode::Apply && !self.changes.0 {
            Ok(Check::holds(preview))
        } else {
            Ok(pretence.previewed_as(preview))
        }
    }

    fn apply(&self, pretence: Pretence, _: &Context, _: Writer) -> Result<Report> {
        pretence.play()
    }

    fn react(&self, cx: &Context) -> Result<Option<Check<Pretence>>> {
        Ok(Pretence::reaction(cx))
    }
}
