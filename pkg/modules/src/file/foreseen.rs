//! What files would hold by now, had the earlier states of a preview made their changes.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use zester_plan::Step;
use zester_state::Mode;
use zester_state::prelude::*;

use super::work::Body;
use crate::edit::{Encoding, TextFile};
use crate::source::Fetched;

/// For each path, its contents in order, each with the step that would write it.
#[derive(Default)]
struct Versions(RefCell<HashMap<PathBuf, Vec<(Step, Body)>>>);

pub fn remember(cx: &Context, path: &Path, body: &Body) {
    let Some(frame) = cx.frame().filter(|frame| frame.mode == Mode::Test) else { return };
    let copy = match body {
        Body::Bytes(bytes) => Body::Bytes(bytes.clone()),
        Body::Fetched(Fetched::Kept(source)) => Body::Fetched(Fetched::Kept(source.clone())),
        Body::Fetched(Fetched::Temporary(_)) | Body::Secret(_) => return,
    };
    cx.scratch::<Versions>().0.borrow_mut().entry(path.to_owned()).or_default().push((frame.step.clone(), copy));
}

/// The file as the running state would find it.
pub fn read(cx: &Context, path: &Path, encoding: Option<Encoding>) -> Result<TextFile> {
    let Some(frame) = cx.frame().filter(|frame| frame.mode == Mode::Test) else {
        return TextFile::read_as(&cx.host, path, encoding);
    };
    // A `prereq` previews a step ahead of its turn, and that preview leaves no outcome.
    let has_had_its_turn = |writer: &Step| {
        let is_writer =
            |step: &Step| step.id == writer.id && step.name == writer.name && step.function == writer.function;
        let outcome = frame.run.plan.steps.iter().position(is_writer).and_then(|index| frame.run.outcome(index));
        outcome.is_some_and(|outcome| outcome.result.is_none())
    };
    let versions = cx.scratch::<Versions>();
    match versions.0.borrow().get(path).into_iter().flatten().rfind(|(writer, _)| has_had_its_turn(writer)) {
        Some((_, Body::Bytes(bytes))) => TextFile::holding(path, cx.host.stat(path)?, bytes, encoding),
        Some((_, Body::Fetched(source))) => TextFile::holding(path, cx.host.stat(path)?, &source.read()?, encoding),
        Some((_, Body::Secret(_))) | None => TextFile::read_as(&cx.host, path, encoding),
    }
}
