//! What a front end (SLS, an ad hoc call, a recipe) gives the runner.

use std::fmt;
use std::sync::Arc;

use zester_value::{Dict, Value};

#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// In the order they run. Every requisite points backwards, except [`Prereq`](RequisiteKind::Prereq) and
    /// [`Listen`](RequisiteKind::Listen).
    pub steps: Vec<Step>,
    pub warnings: Vec<String>,
}

/// One call of one state function.
#[derive(Clone, Debug)]
pub struct Step {
    pub module: Arc<str>,
    pub function: Arc<str>,
    pub id: Value,
    pub name: Value,
    /// `None` for an ad hoc state.
    pub sls: Option<Arc<str>>,
    pub saltenv: Arc<str>,
    /// The function's arguments and the global ones (`onlyif`, `retry`), without `name`, `order` or requisites.
    pub args: Dict,
    pub requisites: Vec<Requisite>,
    pub origin: Option<Origin>,
    /// It is in the plan only for a `prereq` to preview it, and has no turn of its own.
    pub preview_only: bool,
}

impl Step {
    /// An ad hoc step with no requisites. `function` is `module.function`.
    pub fn new(function: &str, name: Value, args: Dict) -> Self {
        let (module, function) = function.split_once('.').unwrap_or((function, ""));
        Self {
            module: module.into(),
            function: function.into(),
            id: name.clone(),
            name,
            sls: None,
            saltenv: "base".into(),
            args,
            requisites: Vec::new(),
            origin: None,
            preview_only: false,
        }
    }

    /// The key of this step's result.
    pub fn tag(&self) -> String {
        [&*self.module, &self.id.to_text(), &self.name.to_text(), &self.function].join("_|-")
    }

    pub fn qualified_function(&self) -> String {
        [&*self.module, &self.function].join(".")
    }

    /// The indexes of the steps that this one names with a requisite of this kind.
    pub fn targets(&self, kind: RequisiteKind) -> impl Iterator<Item = usize> {
        self.requisites.iter().filter(move |requisite| requisite.kind == kind).map(|requisite| requisite.target)
    }
}

/// Where a step was declared.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    /// The path below the file roots, or on the host for a local recipe.
    pub file: Arc<str>,
    pub line: Option<u32>,
}

impl fmt::Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(out, "{}:{line}", self.file),
            None => out.write_str(&self.file),
        }
    }
}

/// The `_in` forms are already turned round, and wildcards and `sls:` targets expanded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Requisite {
    pub kind: RequisiteKind,
    /// An index into [`Plan::steps`].
    pub target: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum RequisiteKind {
    Require,
    RequireAny,
    Watch,
    WatchAny,
    Onchanges,
    OnchangesAny,
    Onfail,
    OnfailAny,
    OnfailAll,
    /// Runs only if a preview of the later target shows a change. The target's other requisites come earlier.
    Prereq,
    /// The other end of a `Prereq`: this step fails if the earlier target did.
    Prerequired,
    /// Reacts once, at the end of the run, if the target changed. It does not affect the order.
    Listen,
}

impl RequisiteKind {
    /// The spelling in an SLS file.
    #[inline]
    pub fn keyword(self) -> &'static str {
        match self {
            Self::Require => "require",
            Self::RequireAny => "require_any",
            Self::Watch => "watch",
            Self::WatchAny => "watch_any",
            Self::Onchanges => "onchanges",
            Self::OnchangesAny => "onchanges_any",
            Self::Onfail => "onfail",
            Self::OnfailAny => "onfail_any",
            Self::OnfailAll => "onfail_all",
            Self::Prereq => "prereq",
            Self::Prerequired => "prerequired",
            Self::Listen => "listen",
        }
    }
}
