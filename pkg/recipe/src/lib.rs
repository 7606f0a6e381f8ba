//! Sinter's recipes, as a second front end to the same plan, runner and journal.
//!
//! [`Recipe::load`] makes every check that needs no host. A [`Conductor`] then fills in each step as its turn comes,
//! since a resource may use what an earlier command printed.

#![forbid(clippy::disallowed_methods)]

mod conduct;
mod document;
mod expression;
mod load;
mod model;
mod schema;

pub use conduct::{Conductor, Verb};
pub use model::Recipe;

/// Why a recipe is invalid. It quotes nothing from a sensitive declaration.
#[derive(Debug, thiserror::Error)]
#[error("{origin}: {}{cause}", subject.as_ref().map(|subject| format!("{subject}: ")).unwrap_or_default())]
pub struct Invalid {
    origin: zester_plan::Origin,
    /// Such as "resource 'motd'".
    subject: Option<String>,
    cause: String,
    /// What to say in place of a cause that quotes the recipe.
    discreet: Option<String>,
}

impl Invalid {
    fn or_discreetly(self, cause: impl Into<String>) -> Self {
        Self { discreet: Some(cause.into()), ..self }
    }

    fn concealed_if(mut self, is_sensitive: bool) -> Self {
        if let Some(discreet) = self.discreet.take().filter(|_| is_sensitive) {
            self.cause = format!("{discreet} (the details are hidden, since it is sensitive)");
        }
        self
    }

    fn about(self, subject: impl Into<String>) -> Self {
        Self { subject: self.subject.or_else(|| Some(subject.into())), ..self }
    }
}

fn invalid(origin: &zester_plan::Origin, cause: impl Into<String>) -> Invalid {
    Invalid { origin: origin.clone(), subject: None, cause: cause.into(), discreet: None }
}

type Result<T> = std::result::Result<T, Invalid>;
