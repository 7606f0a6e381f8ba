//! Tells a reaction that feeds itself from one that is merely busy.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// How often, in all that stems from one event, a rule may react to what it has itself brought about.
pub const ROUNDS: usize = 100;

/// The reactions that led to a job or an event.
#[derive(Clone, Default)]
pub struct Cause {
    patterns: Vec<String>,
    /// Shared by all that stems from the first event, so that a loop which branches ends as soon as one that does not.
    rounds: Arc<AtomicUsize>,
}

pub struct Loop {
    pub pattern: String,
    /// It has not been reported yet.
    pub is_news: bool,
}

impl Cause {
    /// Of the reactions that `patterns` give to an event with the `earlier` cause.
    pub fn after(earlier: Option<&Self>, patterns: &[String]) -> Result<Self, Loop> {
        let mut cause = earlier.cloned().unwrap_or_default();
        let (repeated, new): (Vec<_>, Vec<_>) = patterns.iter().cloned().partition(|it| cause.patterns.contains(it));
        if let Some(pattern) = repeated.into_iter().next() {
            let round = cause.rounds.fetch_add(1, Relaxed) + 1;
            if round >= ROUNDS {
                return Err(Loop { pattern, is_news: round == ROUNDS });
            }
        }
        cause.patterns.extend(new);
        Ok(cause)
    }
}
