use zester_plan::Step;

use super::Outcome;
use crate::Mode;

/// A front end that decides each step as its turn comes, in place of the requisites. The runner still calls the
/// states, labels the journal, redacts, and stops on a signal.
pub trait Director {
    /// The step as it is to run. Its arguments are taken literally.
    fn prepare(&mut self, index: usize, outline: &Step) -> Step;

    /// `call` runs that step, as often as is needed and in any mode.
    fn conduct(&mut self, index: usize, call: &dyn Fn(Mode) -> Outcome) -> Outcome;
}
