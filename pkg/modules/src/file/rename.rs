use std::path::Path;

use zester_host::files::Attributes;
use zester_state::prelude::*;

use zester_kit::files::path;
use zester_kit::files::work::{Action, Work};

/// Moves a file, link or directory, unless it has been moved already.
#[derive(Params)]
#[params(lenient)]
pub struct Rename {
    /// The new absolute path. `$VARIABLE` is replaced from the environment.
    #[param(alias = "path")]
    name: String,
    /// The present path, likewise.
    source: String,
    /// Replace what is at the new path.
    #[param(default)]
    force: bool,
    /// Make missing directories above the new path.
    #[param(default)]
    makedirs: bool,
}

/// Replaces `$NAME` and `${NAME}`, where they are set.
fn expand_variables(text: &str) -> String {
    let mut pieces = text.split('$');
    let mut expanded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let bare =
            || piece.split_at(piece.find(|it: char| !it.is_ascii_alphanumeric() && it != '_').unwrap_or(piece.len()));
        let (name, rest) = piece.strip_prefix('{').and_then(|braced| braced.split_once('}')).unwrap_or_else(bare);
        match zester_host::process::environment::variable(name) {
            Some(value) => expanded.extend([&value, rest]),
            None => expanded.extend(["$", piece]),
        }
    }
    expanded
}

/// Makes room at `to` for a copy of `from`, or for `from` itself. Neither is followed if it is a link.
pub fn make_room(cx: &Context, from: &Path, to: &Path, work: &mut Work) -> Result<()> {
    let located = |path: &Path| -> Result<_> {
        Ok(cx.host.real_path(path::parent(path))?.join(path.file_name().unwrap_or_default()))
    };
    let (source, target) = (located(from)?, located(to)?);
    if source.starts_with(&target) || target.starts_with(&source) {
        fail!("\"{}\" cannot take the place of \"{}\": one is, or is inside, the other", from.display(), to.display());
    }
    // One file replaces another in one step, so the target is never missing.
    let both = cx.host.lstat(from)?.zip(cx.host.lstat(to)?);
    if !both.is_some_and(|(new, old)| new.is_file() && old.is_file() && !new.is_same_inode(&old)) {
        work.push(Action::Remove(to.to_owned()));
    }
    Ok(())
}

impl State for Rename {
    type Change = Work;

    fn check(&self, cx: &Context) -> Result<Check<Work>> {
        let mut to = path::absolute(cx, &expand_variables(&self.name))?;
        let from: std::path::PathBuf = path::expand_home(cx, &expand_variables(&self.source))?.components().collect();
        let is_file = cx.host.lstat(&from)?.is_some_and(|found| !found.is_dir());
        if self.name.ends_with('/') && is_file && cx.host.lstat(&to)?.is_none() {
            to.extend(from.file_name());
        }
        let (name, source, mut work) = (to.display(), from.display(), Work::default());
        if cx.host.lstat(&from)?.is_none() {
            if cx.forecast().may_create(&from) && cx.host.lstat(&to)?.is_none() {
                return path::lacking(cx, &from, "");
            }
            return Ok(Check::holds(format!("Source file \"{source}\" has already been moved out of place")));
        }
        match cx.host.lstat(&to)? {
            Some(_) if self.force => make_room(cx, &std::path::absolute(&from)?, &to, &mut work)?,
            Some(_) => {
                return Ok(Check::holds(format!("The target file \"{name}\" exists and will not be overwritten")));
            }
            None => {
                let made = self.makedirs.then(Attributes::default);
                work.need_parent(cx, &to, made, |parent| format!("The target directory {parent} is not present"))?;
            }
        }
        cx.differs("source exists", true, false);
        work.changes.insert(&to, &from);
        work.push(Action::Rename { from: from.clone(), to: to.clone() });
        let preview = format!("File \"{source}\" is set to be moved to \"{name}\"");
        Ok(work.proposed(preview, format!("Moved \"{source}\" to \"{name}\"")))
    }

    fn apply(&self, work: Work, _: &Context, host: Writer) -> Result<Report> {
        work.perform(host)
    }
}
