//! What a change was about, in terms that all kinds of change share.

/// A sort of thing on a host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sort {
    Path,
    User,
    Group,
    Package,
    Service,
    Setting,
    /// Whatever one undo command takes back.
    Command,
    Uid,
    Gid,
    /// Unknown effects, which nothing can be told to build on.
    Other,
}

/// How much of a thing a change took in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    /// It was created, replaced or removed. For a path that includes what is below it.
    Whole,
    /// One attribute, which changes independently of the others.
    Aspect(String),
    /// The change only relies on it, as a file does on its owner.
    Used,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Touched {
    pub sort: Sort,
    pub name: String,
    pub part: Part,
    /// For people, and free of secrets: "created", "mode from 0644 to 0600".
    pub what: String,
}

impl Sort {
    pub fn word(self) -> &'static str {
        match self {
            Self::Path => "path",
            Self::User => "user",
            Self::Group => "group",
            Self::Package => "package",
            Self::Service => "service",
            Self::Setting => "setting",
            Self::Command => "command",
            Self::Uid => "uid",
            Self::Gid => "gid",
            Self::Other => "other",
        }
    }

    pub fn whole(self, name: impl ToString, what: impl Into<String>) -> Touched {
        Touched { sort: self, name: name.to_string(), part: Part::Whole, what: what.into() }
    }

    pub fn aspect(self, name: impl ToString, aspect: impl Into<String>, what: impl Into<String>) -> Touched {
        Touched { part: Part::Aspect(aspect.into()), ..self.whole(name, what) }
    }

    pub fn used(self, name: impl ToString, what: impl Into<String>) -> Touched {
        Touched { part: Part::Used, ..self.whole(name, what) }
    }
}

impl Part {
    /// Whether a change to this part has to be undone before an `earlier` one to the same thing.
    pub(super) fn builds_on(&self, earlier: &Self) -> bool {
        *earlier != Self::Used && (*earlier == Self::Whole || *self == Self::Whole || self == earlier)
    }
}
