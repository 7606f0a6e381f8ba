use zester_state::prelude::*;

use zester_kit::files::path;
use zester_kit::files::work::{Action, Work};

/// Removes a file, a link or a whole directory.
#[derive(Params)]
// Formulas choose between `managed` or `symlink` and `absent`, and give either the same arguments.
#[params(
    lenient,
    no_effect = "source source_hash contents contents_pillar template context defaults target user group mode makedirs"
)]
pub struct Absent {
    /// The absolute path. A link is removed, and never what it leads to.
    #[param(alias = "path")]
    name: String,
}

impl State for Absent {
    type Change = Work;

    fn check(&self, cx: &Context) -> Result<Check<Work>> {
        let path = path::absolute(cx, &self.name)?;
        if path::normalised(&path).parent().is_none() {
            fail!("Refusing to make \"/\" absent");
        }
        let (found, name) = (cx.host.lstat(&path)?, path.display());
        cx.differs("exists", found.is_some(), false);
        let Some(found) = found else { return Ok(Check::holds(format!("File {name} is not present"))) };
        let (subject, object) = if found.is_dir() { ("Directory", "directory") } else { ("File", "file") };
        let mut work = Work::default();
        work.push(Action::Remove(path.clone()));
        work.changes.insert("removed", &path);
        Ok(work.proposed(format!("{subject} {name} is set for removal"), format!("Removed {object} {name}")))
    }

    fn apply(&self, work: Work, _: &Context, host: Writer) -> Result<Report> {
        work.perform(host)
    }
}
