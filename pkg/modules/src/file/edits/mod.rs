//! The states that change part of a text file.

mod append;
mod blockreplace;
mod comment;
mod keyvalue;
mod line;
mod replace;
mod texts;

use std::path::{Path, PathBuf};

use zester_host::files::{Attributes, Links};
use zester_state::prelude::*;

use zester_kit::edit::{TextFile, diff};
use zester_kit::files::path;
use zester_kit::files::work::{Action, Work};

pub use append::{Append, Prepend};
pub use blockreplace::BlockReplace;
pub use comment::{Comment, Uncomment};
pub use keyvalue::KeyValue;
pub use line::Line;
pub use replace::{RegexFlags, Replace, Replacement};

/// What to add to a file's name for its backup.
pub struct Suffix(Option<String>);

impl FromArg for Suffix {
    fn expected() -> String {
        "a suffix, or false".to_owned()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        match value {
            _ if !value.is_true() => Some(Self(None)),
            Value::Bool(_) => Some(Self(Some(".bak".to_owned()))),
            _ => String::from_arg(value).map(|suffix| Self(Some(suffix))),
        }
    }

    fn null() -> Option<Self> {
        Some(Self(None))
    }
}

/// Who owns a backup. Salt's states differ in this.
#[derive(PartialEq)]
enum Keeper {
    Owner,
    Zester,
}

impl Suffix {
    fn after(&self, path: &Path) -> Option<PathBuf> {
        let mut name = path.as_os_str().to_owned();
        name.push(self.0.as_ref()?);
        Some(name.into())
    }

    /// Puts a copy of the file beside `named`, ahead of the edit.
    fn back_up(&self, file: &TextFile, named: &Path, keeper: Keeper, work: &mut Work) {
        let Some(to) = self.after(named).filter(|_| file.stat.is_some()) else { return };
        work.actions.insert(0, Action::Copy { from: file.path.clone(), to: to.clone(), preserve: true });
        if keeper == Keeper::Zester {
            let gid = rustix::process::getegid().as_raw();
            let ours = Attributes { uid: Some(zester_host::process::own_uid()), gid: Some(gid), mode: None };
            work.push(Action::SetAttributes(to, Links::NoFollow, ours));
        }
    }
}

fn real_path(cx: &Context, file: &TextFile) -> Result<PathBuf> {
    Ok(if file.stat.is_some() { cx.host.real_path(&file.path)? } else { file.path.clone() })
}

fn not_found(cx: &Context, file: &TextFile) -> Result<Check<Work>> {
    path::lacking(cx, &file.path, format_args!("{}: file not found", file.path.display()))
}

/// The work that makes the file say `text`, and creates it if it is missing.
fn rewrite(cx: &Context, file: &TextFile, text: &str, show_changes: bool) -> Result<Option<Work>> {
    let (edit, mut work) = (file.edit(text)?, Work::default());
    let differs = edit.is_some() || !file.exists;
    cx.note("content", differs, || (if differs { "differs" } else { "as declared" }.into(), "as declared".into()));
    match edit {
        Some(edit) => {
            work.changes.insert("diff", if show_changes { file.diff(text) } else { diff::HIDDEN.to_owned() });
            work.write(&file.path, edit.bytes, Attributes::default());
        }
        None if differs => {
            work.changes.insert("new", &file.path);
            work.write(&file.path, Vec::new(), Attributes::default());
        }
        None => return Ok(None),
    }

    work.hide_diffs = !show_changes;
    Ok(Some(work))
}

/// The outcome in the words that `line`, `replace` and `blockreplace` share.
fn conclude(work: Option<Work>) -> Check<Work> {
    match work {
        Some(work) => work.proposed("Changes would be made", "Changes were made"),
        None => Check::holds("No changes needed to be made"),
    }
}
