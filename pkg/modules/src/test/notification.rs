use zester_state::prelude::*;

use super::Pretence;

/// Shows a message in the run's output.
#[derive(Params)]
#[params(lenient)]
pub struct Notification {
    /// Any label.
    #[param(name = "name")]
    _name: Value,
    /// The message.
    text: Value,
}

impl State for Notification {
    type Change = Pretence;

    fn check(&self, _: &Context) -> Result<Check<Pretence>> {
        if !self.text.is_true() {
            fail!("Missing required argument text.");
        }
        let lines = self.text.to_vec().unwrap_or_else(|| vec![self.text.clone()]);
        Ok(Check::holds(lines.iter().map(Value::to_string).collect::<Vec<_>>().join("\n")))
    }

    fn apply(&self, pretence: Pretence, _: &Context, _: Writer) -> Result<Report> {
        pretence.play()
    }

    fn react(&self, cx: &Context) -> Result<Option<Check<Pretence>>> {
        Ok(Pretence::reaction(cx))
    }
}
