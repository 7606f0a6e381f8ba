//! Sinter's recipes, as a second front end to the same plan, runner and journal.
//!
//! [`Recipe::load`] makes every check that needs no host. A [`Conductor`] then fills in each step as its turn comes,
//! since a resource may use what an earlier command printed.

mod conduct;
mod document;
mod expression;
mod load;
mod model;
mod schema;

pub use conduct::{Conductor, Verb};
pub use model::Recipe;

/// Why a recipe is invalid. It never quotes a value, which may be sensitive.
#[derive(Debug, thiserror::Error)]
#[error("{origin}: {}{cause}", subject.as_ref().map(|subject| format!("{subject}: ")).unwrap_or_default())]
pub struct Invalid {
    origin: zester_plan::Origin,
    /// Such as "resource 'motd'".
    subject: Option<String>,
    cause: String,
}

impl Invalid {
    fn about(self, subject: impl Into<String>) -> Self {
        Self { subject: self.subject.or_else(|| Some(subject.into())), ..self }
    }
}

fn invalid(origin: &zester_plan::Origin, cause: impl Into<String>) -> Invalid {
    Invalid { origin: origin.clone(), subject: None, cause: cause.into() }
}

type Result<T> = std::result::Result<T, Invalid>;
