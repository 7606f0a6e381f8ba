//! Preparing for the steps to come: their sources are asked for together, and their new files share a journal sync.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use zester_fileserver::SaltUrl;
use zester_host::undo::Label;
use zester_plan::{Plan, Step};

use super::call::function_of;
use super::{redaction, revert};
use crate::Scope;

pub(super) fn expect_sources(cx: &Scope, plan: &Plan) {
    cx.files().expect(&mut plan.steps.iter().flat_map(sources));
}

fn sources(step: &Step) -> Vec<(String, Arc<str>)> {
    let given = step.args.get("source").map(|source| source.to_vec().unwrap_or_else(|| vec![source]));
    let urls = given.iter().flatten().filter_map(|source| SaltUrl::parse(source.as_str()?));
    urls.map(|url| (url.path.to_owned(), url.saltenv.map_or_else(|| step.saltenv.clone(), Into::into))).collect()
}

fn written_path<'a>(cx: &Scope, step: &'a Step) -> Option<&'a Path> {
    let writes_its_name = function_of(cx, step).is_ok_and(|function| function.writes_its_name);
    step.name.as_str().map(Path::new).filter(|path| writes_its_name && path.is_absolute())
}

/// The host may be the master's own, and a command may reach any, so a change can be one to the file roots.
pub(super) fn doubt_sources(cx: &Scope, changed: &Step) {
    cx.files().doubt(written_path(cx, changed).and_then(|path| path.file_name()?.to_str()));
}

/// Tells the journal what the steps from `next` on may create, up to the first that could do anything else.
pub(super) fn announce_paths(cx: &Scope, plan: &Plan, (first_number, next): (usize, usize), outer: Option<&Label>) {
    let upcoming = plan.steps.iter().enumerate().skip(next).map_while(|(index, step)| {
        let path = written_path(cx, step).filter(|_| !redaction::is_sensitive(step, cx.registry))?;
        Some((PathBuf::from(path), Some(revert::label((first_number, index), step, step, false, outer))))
    });
    cx.job.session.writer().expect_new(upcoming);
}
