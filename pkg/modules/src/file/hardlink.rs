use zester_state::prelude::*;

use zester_kit::files::access::{Owners, Permissions};
use zester_kit::files::path;
use zester_kit::files::work::{Action, Work};

/// Keeps a hard link.
#[derive(Params)]
#[params(lenient)]
pub struct Hardlink {
    /// The link's absolute path.
    #[param(alias = "path")]
    name: String,
    /// The absolute path of the file to link to.
    target: String,
    /// Replace a file that is in the way and has no other name.
    #[param(default)]
    force: bool,
    /// Make missing directories above the link. `user`, `group` and `dir_mode` apply to those alone.
    #[param(default)]
    makedirs: bool,
    #[param(flatten)]
    owners: Owners,
    /// The mode of the directories made.
    dir_mode: Option<Permissions>,
}

impl State for Hardlink {
    type Change = Work;

    fn check(&self, cx: &Context) -> Result<Check<Work>> {
        let (path, original) = (path::absolute(cx, &self.name)?, path::absolute(cx, &self.target)?);
        let access = self.owners.resolve(cx, self.dir_mode)?.or_own(cx)?;
        let (name, target) = (path.display(), original.display());
        let Some(wanted) = cx.host.stat(&original)? else {
            return path::lacking(cx, &original, format_args!("Target {target} for hard link does not exist"));
        };
        let (found, mut work) = (cx.host.lstat(&path)?, Work::default());
        if !cx.differs("linked", found.is_some_and(|found| found.is_same_inode(&wanted)), true) && !wanted.is_dir() {
            return Ok(Check::holds(format!("Target of hard link {name} is already pointing to {target}")));
        }
        let mut done = format!("Created new hard link {name} -> {target}");
        match found {
            _ if wanted.is_dir() => fail!("Unable to hard link from directory {target}"),
            Some(found) if found.is_dir() => fail!("Unable to hard link to directory {name}"),
            Some(found) if found.links > 1 => done = format!("Set target of hard link {name} -> {target}"),
            Some(_) if self.force => _ = work.changes.insert("forced", "File for hard link was forcibly replaced"),
            Some(_) => fail!("File exists where the hard link {name} should be"),
            None => {
                let made = self.makedirs.then(|| access.attributes());
                work.need_parent(cx, &path, made, |parent| format!("Directory {parent} for hard link is not present"))?;
            }
        }
        work.changes.insert("new", &path);
        work.push(Action::HardLink { path: path.clone(), original: original.clone() });
        Ok(work.proposed(format!("Hard link {name} to {target} is set for creation"), done))
    }

    fn apply(&self, work: Work, _: &Context, host: Writer) -> Result<Report> {
        work.perform(host)
    }
}
