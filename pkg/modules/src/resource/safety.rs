//! Sinter's rules for a managed path.

use std::path::PathBuf;

use zester_host::files::{Kind, Stat};
use zester_host::process::own_uid;
use zester_state::Mode;
use zester_state::prelude::*;

use super::Presence;
use zester_kit::files::work::{Action, Work};

#[derive(Params)]
pub struct Entry {
    /// The path. Each folder above it must be a real one that only root, or the running account, can write to.
    pub name: PathBuf,
    /// Whether it should be there.
    #[param(default = "present")]
    pub(super) state: Presence,
}

impl Entry {
    /// What is at the path, which is never followed. Anything but `kind` is refused.
    pub fn look(&self, cx: &Context, kind: Kind) -> Result<Option<Stat>> {
        let name = self.name.to_string_lossy();
        if name.strip_prefix('/').is_none_or(|rest| rest.split('/').any(|part| matches!(part, "" | "." | ".."))) {
            fail!("{name} must be an absolute path with no empty, '.' or '..' part");
        }
        for folder in self.name.ancestors().skip(1).collect::<Vec<_>>().into_iter().rev() {
            let fault = match cx.host.lstat(folder)? {
                None if self.state == Presence::Absent || cx.mode() == Mode::Audit => break,
                None => "does not exist",
                Some(found) if !found.is_dir() => "is a link, or not a directory",
                Some(found) if found.uid != 0 && found.uid != own_uid() => "belongs to another account",
                // With an ACL, the group bits are the most that it grants to anyone.
                Some(found) if found.mode & 0o022 != 0 => "can be written to by others",
                Some(_) => continue,
            };
            refuse(cx, &format!("{} {fault}", folder.display()), cx.forecast().may_alter(folder))?;
            break;
        }
        let found = cx.host.lstat(&self.name)?;
        if let Some(other) = found.filter(|found| found.kind != kind) {
            let [found, wanted] = [other.kind, kind].map(|kind| format!("{kind:?}").to_lowercase());
            cx.differs("type", &found, &wanted);
            fail!("{} is a {found}, not a {wanted}", self.name.display());
        }
        Ok(found)
    }

    pub fn removal(&self, cx: &Context, found: Option<Stat>) -> Check<Work> {
        let name = self.name.display();
        if !cx.differs("exists", found.is_some(), false) {
            return Check::holds(format!("{name} is absent"));
        }
        let mut work = Work::default();
        work.changes.insert("removed", &self.name);
        work.push(Action::Remove(self.name.clone()));
        work.proposed(format!("{name} would be removed"), format!("Removed {name}"))
    }
}

/// Fails, unless the forecast says that the answer `may_change`. Then it leaves a note.
pub fn refuse(cx: &Context, fault: &str, may_change: bool) -> Result<()> {
    if !may_change {
        fail!("{fault}");
    }
    cx.warn(format!("{fault}, which an earlier change may alter"));
    Ok(())
}
