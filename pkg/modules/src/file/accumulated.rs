use std::cell::RefCell;
use std::collections::HashMap;
use std::convert::Infallible;
use std::path::{Path, PathBuf};

use zester_plan::RequisiteKind::{Require, Watch};
use zester_plan::Step;
use zester_state::prelude::*;

use zester_kit::files::path;

/// Collects text for a `file.managed` template, which reads it as `accumulator[NAME]`, or for a `file.blockreplace`.
/// Name that state in `require_in` or `watch_in`.
#[derive(Params)]
#[params(lenient)]
pub struct Accumulated {
    /// The accumulator's name. Several states may add to one.
    name: Value,
    /// The file that the text is for.
    filename: String,
    /// The text, or a list of texts. What the accumulator holds already is not added again.
    text: Value,
}

struct Accumulator {
    name: Value,
    texts: Vec<Value>,
    /// The IDs of the states that it was collected for.
    readers: Vec<Value>,
}

#[derive(Default)]
struct Accumulators(RefCell<HashMap<PathBuf, Vec<Accumulator>>>);

pub fn for_template(cx: &Context, path: &Path) -> Option<Dict> {
    let all = cx.plan_memory::<Accumulators>();
    Some(all.0.borrow().get(path)?.iter().map(|it| (it.name.clone(), it.texts.clone())).collect())
}

/// The texts collected for the running state, or if there are none, all those for the file.
pub fn for_block(cx: &Context, path: &Path) -> Vec<Value> {
    let (all, id) =
        (cx.plan_memory::<Accumulators>(), cx.frame().map(|frame| frame.step.id.clone()).unwrap_or_default());
    let all = all.0.borrow();
    let for_file = all.get(path).map_or(&[][..], Vec::as_slice);
    let has_own = for_file.iter().any(|it| it.readers.contains(&id));
    for_file.iter().filter(|it| !has_own || it.readers.contains(&id)).flat_map(|it| it.texts.clone()).collect()
}

/// The IDs of the file states that require or watch the running one.
fn readers(cx: &Context) -> Vec<Value> {
    let Some(frame) = cx.frame() else { return Vec::new() };
    let steps = &frame.run.plan.steps;
    let is_running =
        |at: usize| steps.get(at).is_some_and(|it| it.id == frame.step.id && it.function == frame.step.function);
    let reads =
        |step: &&Step| &*step.module == "file" && step.targets(Require).chain(step.targets(Watch)).any(is_running);
    steps.iter().filter(reads).map(|step| step.id.clone()).collect()
}

impl State for Accumulated {
    type Change = Infallible;

    fn check(&self, cx: &Context) -> Result<Check<Infallible>> {
        let Self { name, filename, text } = self;
        let readers = readers(cx);
        if text.is_none() {
            fail!("No text supplied for accumulator");
        } else if readers.is_empty() {
            fail!("Orphaned accumulator {name}: name a file state in require_in or watch_in");
        }
        let (all, path) = (cx.plan_memory::<Accumulators>(), path::expand_home(cx, filename)?);
        let mut all = all.0.borrow_mut();
        let for_file = all.entry(path).or_default();
        if !for_file.iter().any(|it| it.name == *name) {
            for_file.push(Accumulator { name: name.clone(), texts: Vec::new(), readers: Vec::new() });
        }
        let mut comment = String::new();
        if let Some(accumulator) = for_file.iter_mut().find(|it| it.name == *name) {
            accumulator.readers.extend(readers);
            for text in text.to_vec().unwrap_or_else(|| vec![text.clone()]) {
                let text = text.as_dict().map_or(text.clone(), |mapping| mapping.iter().collect::<Dict>().into());
                if !accumulator.texts.contains(&text) {
                    accumulator.texts.push(text);
                    comment = format!("Accumulator {name} for file {filename} was charged by text");
                }
            }
        }
        Ok(Check::holds(comment))
    }

    fn apply(&self, nothing: Infallible, _: &Context, _: Writer) -> Result<Report> {
        match nothing {}
    }
}
