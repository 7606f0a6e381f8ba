//! A run's changes, step by step, for people to read.

use std::path::{Path, PathBuf};

use super::history::Change;
use super::{History, Label, Part, Run, Sort, Touched};
use crate::Host;

/// What has become of a step's changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    InPlace,
    Reverted,
    NotRevertible,
}

pub struct StepAccount<'a> {
    pub label: &'a Label,
    pub standing: Standing,
    pub touched: Vec<Touched>,
    /// Empty for a step that hides its diffs.
    pub diff: String,
}

/// A path with all below it, or the name of an account, a package, a service or a setting.
pub struct Topic {
    /// A path as given, and with its links resolved as the journal has it.
    spellings: Vec<PathBuf>,
    /// A record about the topic has one of these in its JSON.
    clues: Vec<String>,
}

impl Host {
    pub fn topic(&self, name: &str) -> Topic {
        let given = Path::new(name);
        let mut spellings = vec![given.to_owned(), name.trim_end_matches(".service").into()];
        let resolved = |above: &Path| Some(above.canonicalize().ok()?.join(given.strip_prefix(above).ok()?));
        if given.is_absolute() {
            spellings.truncate(1);
            spellings.extend([0, 1].map(|skip| given.ancestors().skip(skip).find_map(resolved)).into_iter().flatten());
        }
        let clue = |path: &PathBuf| {
            let quoted = serde_json::Value::from(path.file_name().unwrap_or_default().to_string_lossy()).to_string();
            quoted[1..quoted.len() - 1].to_owned()
        };
        let mut clues: Vec<_> = spellings.iter().map(clue).collect();
        clues.dedup();
        Topic { spellings, clues }
    }
}

impl Topic {
    /// False only if the run has nothing about it. It is far quicker than reading the run.
    pub fn may_be_in(&self, run: &Run) -> bool {
        run.may_mention(&self.clues)
    }

    fn covers(&self, touched: &Touched) -> bool {
        let name = Path::new(&touched.name);
        match touched.sort {
            Sort::Path => self.spellings.iter().any(|path| name.starts_with(path) && path.is_absolute()),
            Sort::Command | Sort::Uid | Sort::Gid | Sort::Other => false,
            _ => self.spellings.iter().any(|spelling| spelling == name),
        }
    }
}

/// A tree that came or went whole is one entry.
fn folded(all: impl Iterator<Item = Touched>) -> Vec<Touched> {
    let mut tops: Vec<(Touched, usize)> = Vec::new();
    for touched in all {
        let holds = |top: &Touched| {
            (top.sort, touched.sort, &top.part) == (Sort::Path, Sort::Path, &Part::Whole)
                && Path::new(&touched.name).starts_with(&top.name)
        };
        match tops.last_mut() {
            Some((top, below)) if holds(top) => *below += 1,
            Some((top, _)) if *top == touched => {}
            _ => tops.push((touched, 0)),
        }
    }
    let counted = |(top, below): (Touched, usize)| match below {
        0 => top,
        _ => Touched { what: format!("{}, with {below} below it", top.what), ..top },
    };
    tops.into_iter().map(counted).collect()
}

fn standing(changes: &[Change]) -> Standing {
    match () {
        () if changes.iter().any(Change::is_lasting) => Standing::NotRevertible,
        () if changes.iter().any(|change| change.pending || !change.is_undone) => Standing::InPlace,
        () => Standing::Reverted,
    }
}

impl History {
    /// Every step with its diffs, or without diffs what the steps did about one topic.
    pub fn account(&self, host: &Host, topic: Option<&Topic>) -> Vec<StepAccount<'_>> {
        let kinds = host.undo_kinds();
        let is_wanted = |touched: &Touched| match topic {
            Some(topic) => topic.covers(touched),
            None => !matches!((touched.sort, &touched.part), (Sort::Uid | Sort::Gid, _) | (Sort::Path, Part::Used)),
        };
        let may_matter = |change: &&Change| {
            topic.is_none_or(|topic| topic.clues.iter().any(|clue| change.intent.undo.get().contains(clue)))
        };
        let mut steps = Vec::new();
        for changes in self.changes.chunk_by(|left, right| self.is_one_step(left, right)) {
            let label = &self.labels[changes[0].label];
            let each = changes.iter().filter(may_matter).map(|change| kinds.touched(&change.intent));
            let touched: Vec<_> = each.flat_map(|all| folded(all.into_iter().filter(is_wanted))).collect();
            let is_hidden = |change: &Change| self.labels[change.label].hide_diff || label.sensitive;
            let shown = changes.iter().filter(|change| topic.is_none() && !is_hidden(change));
            let diff = shown.filter_map(|it| kinds.decode(&it.intent.kind, &it.intent.undo).ok()?.diff(&self.run));
            if !touched.is_empty() {
                steps.push(StepAccount { label, standing: standing(changes), touched, diff: diff.collect() });
            }
        }
        steps
    }
}
