//! Finding the newer runs that have built on what a revert would undo.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::{History, Kinds, Label, Part, RevertOptions, Sort, Touched};
use crate::{Host, Result};

/// A newer run, and the first of its changes that rests on one to be undone.
pub struct Dependence {
    pub run: String,
    pub request: String,
    /// `None` if either step is sensitive.
    pub on: Option<Touched>,
}

/// The parts that a revert would undo, each with whether its step is sensitive. Every name counts as a path, which
/// orders those below a directory right after it.
#[derive(Default)]
struct Doomed(BTreeMap<(Sort, PathBuf), Vec<(Part, bool)>>);

impl Doomed {
    /// Whether the step beneath `later` is sensitive, if there is one.
    fn beneath(&self, later: &Touched) -> Option<bool> {
        let key = (later.sort, PathBuf::from(&later.name));
        let is_path = later.sort == Sort::Path;
        let same = self.0.get(&key).into_iter().flatten().filter(|(part, _)| later.part.builds_on(part));
        let above = key.1.ancestors().skip(1).filter(|_| is_path).filter_map(|up| self.0.get(&(key.0, up.into())));
        let takes_tree = is_path && later.part == Part::Whole;
        let below = self.0.range(&key..).take_while(|((_, path), _)| takes_tree && path.starts_with(&key.1));
        let mut found = same
            .chain(above.flatten().filter(|(part, _)| *part == Part::Whole))
            .chain(below.flat_map(|(_, parts)| parts).filter(|(part, _)| *part != Part::Used));
        found.next().map(|(_, is_sensitive)| *is_sensitive)
    }
}

impl History {
    fn in_place<'a>(&'a self, kinds: &'a Kinds) -> impl Iterator<Item = (&'a Label, Touched)> {
        self.changes.iter().filter(|change| change.pending).flat_map(|change| {
            let touched = kinds.touched(&change.intent).into_iter().filter(|it| it.sort != Sort::Other);
            touched.map(|touched| (&self.labels[change.label], touched))
        })
    }
}

impl Host {
    /// The oldest first. A damaged run tells nothing, and the checks of each change still guard its work.
    pub fn built_on(&self, chosen: &[History], options: &RevertOptions) -> Result<Vec<Dependence>> {
        let (kinds, oldest) = (self.undo_kinds(), chosen.iter().map(|history| history.run.sequence).min());
        let mut runs = self.journal().map(|journal| journal.runs()).transpose()?.unwrap_or_default();
        runs.retain(|run| oldest.is_some_and(|oldest| run.sequence >= oldest));
        let (mut doomed, mut found) = (Doomed::default(), Vec::new());
        while let Some(run) = runs.pop() {
            let own = chosen.iter().find(|history| history.run == run);
            let read = if own.is_none() { History::read(&run).ok() } else { None };
            let Some(history) = own.or(read.as_ref()) else { continue };
            let is_chosen = |label: &Label| own.is_some() && options.selects(label);
            if !doomed.0.is_empty() {
                let mut staying = history.in_place(&kinds).filter(|(label, _)| !is_chosen(label));
                found.extend(staying.find_map(|(label, touched)| {
                    let is_hidden = doomed.beneath(&touched)? || label.sensitive;
                    let on = (!is_hidden).then_some(touched);
                    Some(Dependence { run: run.id.clone(), request: history.request.clone(), on })
                }));
            }
            if own.is_some() && !runs.is_empty() {
                for (label, Touched { sort, name, part, .. }) in history.in_place(&kinds).filter(|it| is_chosen(it.0)) {
                    doomed.0.entry((sort, name.into())).or_default().push((part, label.sensitive));
                }
            }
        }
        Ok(found)
    }
}
