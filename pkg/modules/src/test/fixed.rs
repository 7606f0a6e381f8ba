use zester_state::prelude::*;
use zester_state::{Arguments, Signature};

use super::Pretence;

/// Does nothing, and reports the result and the changes that its name promises.
#[derive(Params)]
struct Declared {
    /// Any label.
    #[param(name = "name")]
    _name: Value,
    /// The result's comment.
    comment: Option<String>,
    /// Accepted, so that the state can carry arguments for `use`.
    #[param(name = "kwargs", rest)]
    _carried: Dict,
}

pub struct Fixed<const SUCCEEDS: bool, const CHANGES: bool>(Declared);

impl<const SUCCEEDS: bool, const CHANGES: bool> Params for Fixed<SUCCEEDS, CHANGES> {
    fn signature() -> Signature {
        Declared::signature()
    }

    fn parse(arguments: &mut Arguments) -> Result<Self> {
        Declared::parse(arguments).map(Self)
    }
}

impl<const SUCCEEDS: bool, const CHANGES: bool> State for Fixed<SUCCEEDS, CHANGES> {
    type Change = Pretence;

    fn check(&self, _: &Context) -> Result<Check<Pretence>> {
        let comment = self.0.comment.as_deref().unwrap_or(if SUCCEEDS { "Success!" } else { "Failure!" });
        let pretence = Pretence::new(SUCCEEDS, CHANGES, comment);
        match (SUCCEEDS, CHANGES) {
            (_, false) => pretence.play().map(Check::Holds),
            (true, true) => Ok(pretence.previewed_as("If we weren't testing, this would be successful with changes")),
            (false, true) => Ok(pretence.previewed_as("If we weren't testing, this would be failed with changes")),
        }
    }

    fn apply(&self, pretence: Pretence, _: &Context, _: Writer) -> Result<Report> {
        pretence.play()
    }

    fn react(&self, cx: &Context) -> Result<Option<Check<Pretence>>> {
        Ok(Pretence::reaction(cx))
    }
}
