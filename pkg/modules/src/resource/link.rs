use std::path::PathBuf;

use zester_host::files::{Attributes, Kind};
use zester_state::prelude::*;

use super::Presence;
use super::safety::Entry;
use zester_kit::files::work::{Action, Work};

/// A recipe's `link`. Anything but a link at the path is refused.
#[derive(Params)]
pub struct Link {
    #[param(flatten)]
    entry: Entry,
    /// What it points to, stored as written.
    target: Option<String>,
}

impl State for Link {
    type Change = Work;

    fn check(&self, cx: &Context) -> Result<Check<Work>> {
        let (found, path) = (self.entry.look(cx, Kind::Link)?, &self.entry.name);
        if self.entry.state == Presence::Absent {
            return Ok(self.entry.removal(cx, found));
        }
        let Some(target) = &self.target else { fail!("'target' is required") };
        let current = found.map(|_| cx.host.read_link(path)).transpose()?.map(|it| it.to_string_lossy().into_owned());
        let name = path.display();
        if !cx.differs("exists", found.is_some(), true) && !cx.differs("target", current.as_ref(), Some(target)) {
            return Ok(Check::holds(format!("{name} points to {target}")));
        }
        let mut work = Work::default();
        work.changes.insert("new", path);
        work.push(Action::Symlink {
            path: path.clone(),
            target: PathBuf::from(target),
            attributes: Attributes::default(),
        });
        Ok(work.proposed(format!("{name} would point to {target}"), format!("{name} now points to {target}")))
    }

    fn apply(&self, work: Work, _: &Context, host: Writer) -> Result<Report> {
        work.perform(host)
    }
}
