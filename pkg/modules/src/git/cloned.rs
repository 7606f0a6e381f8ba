use zester_state::prelude::*;

use super::remote::{Ref, Remote};

/// Clones a repository if it is not there. An existing checkout is never updated.
#[derive(Params)]
#[params(unsupported = "password output_encoding")]
pub struct Cloned {
    #[param(flatten)]
    remote: Remote,
    /// The branch to be on.
    branch: Option<Ref>,
}

pub enum Change {
    Clone,
    Switch { from: String, to: String },
}

impl Cloned {
    fn changes(&self, change: &Change) -> Dict {
        match change {
            Change::Clone => dict! { "new" => format!("{} => {}", self.remote.shown(), self.remote.target.display()) },
            Change::Switch { from, to } => dict! { "branch" => dict! { "old" => from, "new" => to } },
        }
    }
}

impl State for Cloned {
    type Change = Change;

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        let (git, target) = (self.remote.git(cx)?, self.remote.target.display());
        if cx.differs("cloned", self.remote.is_cloned(cx)?, true) {
            if self.remote.target_is_occupied(cx)? {
                fail!("Target '{target}' exists, is non-empty and is not a git repository");
            }
            let comment = format!("{} would be cloned to {target}", self.remote.shown());
            return Ok(Check::differs(Change::Clone, comment, self.changes(&Change::Clone))
                .foreseeing([Effect::Tree(self.remote.target.clone())]));
        }
        if let Some(Ref(to)) = &self.branch {
            let from = git.inside(&self.remote.target).ask(&["rev-parse", "--abbrev-ref", "HEAD"])?;
            if cx.differs("branch", &from, to) {
                let change = Change::Switch { from, to: to.clone() };
                let changes = self.changes(&change);
                return Ok(Check::differs(change, format!("Branch would be changed to '{to}'"), changes)
                    .foreseeing([Effect::Tree(self.remote.target.clone())]));
            }
        }
        Ok(Check::holds(format!("Repository already exists at {target}")))
    }

    fn apply(&self, change: Change, cx: &Context, host: Writer) -> Result<Report> {
        let git = self.remote.git(cx)?;
        let comment = match &change {
            Change::Clone => {
                let options: Vec<_> = self.branch.iter().flat_map(|Ref(branch)| ["--branch", branch]).collect();
                self.remote.changing(host, || self.remote.clone_with(host, &git, &options))?;
                format!("{} cloned to {}", self.remote.shown(), self.remote.target.display())
            }
            Change::Switch { to, .. } => {
                self.remote.changing(host, || git.inside(&self.remote.target).run(host, &["checkout", to, "--"]))?;
                format!("Branch changed to '{to}'")
            }
        };
        Ok(Report::new(comment, self.changes(&change)))
    }
}
