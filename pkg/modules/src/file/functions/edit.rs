//! The edits that are states too.

use zester_state::prelude::*;

use crate::file::edits::{BlockReplace, Comment, Line, Uncomment};
use zester_kit::files::work::Work;

/// Makes the edit, and returns its diff, which is empty if there was nothing to do.
fn diff_of(cx: &Scope, edit: &impl State<Change = Work>) -> Result<Value> {
    Ok(zester_kit::by_state::enforce(cx, edit)?.and_then(|report| report.changes.get("diff")).unwrap_or("".into()))
}

/// Sets the lines between two markers, as the state does, and returns the diff.
#[function("file.blockreplace")]
fn blockreplace(cx: &Scope, #[param(flatten)] edit: BlockReplace) -> Result<Value> {
    diff_of(cx, &edit)
}

/// Turns the lines that match into comments, as the state does, and returns the diff.
#[function("file.comment")]
fn comment(cx: &Scope, #[param(flatten)] edit: Comment) -> Result<Value> {
    diff_of(cx, &edit)
}

/// Inserts, replaces or deletes one line, as the state does, and returns the diff.
#[function("file.line")]
fn line(cx: &Scope, #[param(flatten)] edit: Line) -> Result<Value> {
    diff_of(cx, &edit)
}

/// Takes the comment character off the lines that match, as the state does, and returns the diff.
#[function("file.uncomment")]
fn uncomment(cx: &Scope, #[param(flatten)] edit: Uncomment) -> Result<Value> {
    diff_of(cx, &edit)
}
