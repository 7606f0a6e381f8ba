use zester_host::files::{Kind, Links};
use zester_state::Mode;
use zester_state::prelude::*;

use super::Presence;
use super::safety::{Entry, refuse};
use zester_kit::files::access::{Owners, Permissions};
use zester_kit::files::work::{Action, Work};

/// A recipe's `directory`: one level is made, and only an empty one is removed.
#[derive(Params)]
pub struct Directory {
    #[param(flatten)]
    entry: Entry,
    #[param(flatten)]
    owners: Owners,
    /// The mode. A new directory gets 0755.
    mode: Option<Permissions>,
}

impl State for Directory {
    type Change = Work;

    fn check(&self, cx: &Context) -> Result<Check<Work>> {
        let (found, path) = (self.entry.look(cx, Kind::Directory)?, &self.entry.name);
        let name = path.display();
        if self.entry.state == Presence::Absent {
            if found.is_some() && cx.mode() != Mode::Audit && !cx.host.list(path)?.is_empty() {
                refuse(cx, &format!("{name} is not empty"), cx.forecast().may_alter_tree(path))?;
            }
            return Ok(self.entry.removal(cx, found));
        }
        cx.differs("exists", found.is_some(), true);
        let access = self.owners.resolve(cx, self.mode)?;
        let Some(found) = found else {
            let mut work = Work::default();
            work.changes.insert("new", path);
            work.push(Action::MakeDirectories(
                path.clone(),
                access.with_mode(self.mode.or(Some(Permissions(0o755)))).or_own(cx)?.attributes(),
            ));
            return Ok(work.proposed(format!("{name} would be created"), format!("Created {name}")));
        };
        access.note(cx, &found);
        Ok(match access.enforce(path, &found, Links::NoFollow) {
            Some(work) => work.proposed(format!("{name} would be updated"), format!("Updated {name}")),
            None => Check::holds(format!("{name} is as declared")),
        })
    }

    fn apply(&self, work: Work, _: &Context, host: Writer) -> Result<Report> {
        work.perform(host)
    }
}
