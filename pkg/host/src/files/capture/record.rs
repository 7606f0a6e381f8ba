//! The undo record of a traced command.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use serde::{Deserialize, Serialize};
use zester_trace::Reach;

use super::ledger::{Ledger, Saved};
use crate::Result;
use crate::files::change::{Change, Files, Keeping, alike};
use crate::files::describe::listed;
use crate::files::disks::BOOT;
use crate::files::name::Name;
use crate::files::node::Node;
use crate::files::restore::Restoration;
use crate::files::view::Found;
use crate::undo::{Reverted, Reverting, Run, Sort, Touched, Undo};

const CUT_SHORT: &str = "whatever the command did once its run was killed";
const OF_SCRIPTS: &str = "what the packages' scripts did to other files";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Captured {
    /// The command has begun, and nobody has seen its end.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_open: bool,
    /// What was noted on the way, a batch for each call. Only a record with no end has any.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    parts: Vec<Vec<Part>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    files: Option<Files>,
    /// Why there may be changes that `files` lacks.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    gaps: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Part {
    Started(Process),
    Saved(Saved),
    /// Saved on a guess. It counts once it is used.
    Ahead(Saved),
    Used(Name),
    Parent(Name, Node),
    Unsaved(Name, String),
    Gap(String),
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Process {
    pid: u32,
    started: Option<u64>,
    boot: Option<String>,
}

impl Process {
    pub fn of(pid: u32) -> Self {
        Self { pid, started: zester_trace::start_time(pid), boot: BOOT.clone() }
    }
}

impl Part {
    /// Whether the command has to wait until this is on the disk.
    pub fn holds_old_data(&self) -> bool {
        matches!(self, Self::Saved(Saved { before: Some(_), .. }) | Self::Ahead(_) | Self::Unsaved(..))
    }
}

/// What the parts of a record with no end add up to.
#[derive(Default)]
struct Recovered<'a> {
    ledger: Ledger,
    unsaved: HashSet<&'a Path>,
    gaps: Vec<String>,
}

impl Captured {
    pub(super) fn begun() -> Self {
        Self { is_open: true, ..Self::default() }
    }

    pub(super) fn ended(files: Option<Files>, gaps: Vec<String>) -> Self {
        Self { files, gaps, ..Self::default() }
    }

    fn is_cut_short(&self) -> bool {
        self.is_open || !self.parts.is_empty()
    }

    fn processes(&self) -> impl Iterator<Item = &Process> {
        self.parts
            .iter()
            .flatten()
            .filter_map(|part| if let Part::Started(process) = part { Some(process) } else { None })
    }

    fn recover(&self) -> Recovered<'_> {
        let (mut recovered, mut guessed) = (Recovered::default(), BTreeMap::new());
        for part in self.parts.iter().flatten() {
            match part {
                Part::Started(_) => {}
                Part::Parent(path, node) => _ = recovered.ledger.parents.insert(path.path().to_owned(), node.clone()),
                Part::Saved(saved) => recovered.ledger.put(saved.clone()),
                Part::Ahead(saved) => _ = guessed.insert(&saved.path, saved),
                Part::Used(path) => {
                    guessed.remove(path).into_iter().for_each(|saved| recovered.ledger.put(saved.clone()))
                }
                Part::Unsaved(path, why) => {
                    recovered.unsaved.insert(path.path());
                    recovered.gaps.push(format!("{} {why}", path.path().display()));
                }
                Part::Gap(why) => recovered.gaps.push(why.clone()),
            }
        }
        // A loss of power may have taken the note that a guess was used.
        if self.processes().any(|process| process.boot != *BOOT) {
            for saved in guessed.into_values() {
                let path = saved.path.path();
                if recovered.ledger.get(path).is_none()
                    && (saved.reach == Reach::Attributes || path.symlink_metadata().is_err())
                {
                    recovered.ledger.put(saved.clone());
                }
            }
        }
        recovered
    }

    fn revert_cut_short(&self, reverting: &Reverting) -> Result<Reverted> {
        let is_running = |process: &&Process| process.started.is_some() && **process == Process::of(process.pid);
        if let Some(Process { pid, .. }) = self.processes().find(is_running) {
            return Ok(Reverted::Conflict(format!("the command is still running, as process {pid}")));
        }
        let Recovered { ledger, unsaved, mut gaps } = self.recover();
        gaps.extend(reverting.run.outlived_marker().exists().then(|| "it went on after its run was killed".to_owned()));
        let gaps = listed(gaps.into_iter());
        if !gaps.is_empty() && !reverting.force {
            return Ok(needs_force(&gaps));
        }
        // Nobody saw what it left, so a later edit cannot be told from its work.
        // Nor does anybody know whether it wrote a secret.
        let files = Files {
            hides_diff: true,
            ..Files::scattered(ledger.changes(&|path| unsaved.contains(path))?, Keeping::All)
        };
        let missed = gaps.into_iter().map(|gap| format!("what capture missed of the command: {gap}"));
        let missed = missed.chain([CUT_SHORT.to_owned()]);
        Ok(match (Restoration { files: &files, reverting }).run()? {
            Reverted::Restored { description, diff, stays } => {
                Reverted::Restored { description, diff, stays: stays.into_iter().chain(missed).collect() }
            }
            Reverted::Already => Reverted::in_part(Vec::new(), missed.collect()),
            other => other,
        })
    }

    /// Of a transaction: call it before the packages are put back, which changes some of the same files again.
    pub(crate) fn plan(&self, reverting: &Reverting) -> Result<Scripts<'_>> {
        let mut obstacle = self.is_cut_short().then(|| "the run was killed meanwhile".to_owned());
        if !reverting.force {
            obstacle = obstacle.or_else(|| self.gaps.first().cloned());
            for change in self.files.iter().flat_map(|files| &files.changes).filter(|_| !reverting.resumed) {
                let now = look(reverting, change)?;
                if ![&change.before, &change.after].iter().any(|side| alike(now.as_ref(), side.as_ref())) {
                    obstacle.get_or_insert_with(|| format!("{} has been changed", change.path.path().display()));
                }
            }
        }
        Ok(Scripts { files: self.files.as_ref(), obstacle })
    }
}

fn needs_force(gaps: &[String]) -> Reverted {
    Reverted::NeedsForce(format!(
        "the effects of a command whose capture has a gap ({}). `force=True` undoes those that were seen",
        gaps.join("; ")
    ))
}

fn look(reverting: &Reverting, change: &Change) -> Result<Option<Node>> {
    let with_digest = [&change.before, &change.after].into_iter().flatten().any(|node| node.digest.is_some());
    Ok(if let Found::Entry(node) = reverting.look(change.path.path(), with_digest)? { Some(*node) } else { None })
}

/// What a transaction's scripts did. It is undone whole or not at all, and the packages go back either way.
pub(crate) struct Scripts<'a> {
    files: Option<&'a Files>,
    obstacle: Option<String>,
}

impl Scripts<'_> {
    pub(crate) fn unless(self, is_so: bool, why: &str) -> Self {
        Self { obstacle: self.obstacle.or_else(|| (is_so && self.files.is_some()).then(|| why.to_owned())), ..self }
    }

    /// Says whether there was something to undo, and it is undone.
    pub(crate) fn restore(self, reverting: &Reverting, done: &mut Vec<String>, lost: &mut Vec<String>) -> Result<bool> {
        let outcome = match (self.obstacle, self.files) {
            (Some(why), _) => Reverted::Conflict(why),
            (None, None) => return Ok(false),
            (None, Some(files)) => {
                let mut changes = Vec::new();
                for change in &files.changes {
                    let change = Change { after: look(reverting, change)?, ..change.clone() };
                    // A preview still sees the packages' own files in their directories.
                    let is_unclear = reverting.test
                        && change.after.as_ref().is_some_and(|it| it.kind == crate::files::Kind::Directory);
                    changes.extend((!change.is_nothing() && !is_unclear).then_some(change));
                }
                let keeping = if reverting.force || reverting.resumed { Keeping::All } else { Keeping::Created };
                let files = Files { owners: files.owners.clone(), ..Files::scattered(changes, keeping) };
                Restoration { files: &files, reverting }.run()?
            }
        };
        match outcome {
            Reverted::Restored { description, stays, .. } => {
                done.push(description);
                lost.extend(stays);
            }
            Reverted::Already => {}
            Reverted::Conflict(why) | Reverted::NotRevertible(why) | Reverted::NeedsForce(why) => {
                lost.push(format!("{OF_SCRIPTS}, since {why}"));
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl Undo for Captured {
    const KIND: &'static str = "captured";

    fn subject(&self) -> String {
        match &self.files {
            Some(files) => listed(files.tops.iter().map(|top| top.path().display().to_string())).join(", "),
            None => "the files that the command touched".to_owned(),
        }
    }

    fn touched(&self) -> Vec<Touched> {
        let touched = |path: &Path| Sort::Path.whole(path.display(), "possibly changed");
        let unobserved: Vec<_> = self.recover().ledger.paths().map(touched).collect();
        self.files.as_ref().map_or(unobserved, Files::touched)
    }

    fn forward_diff(&self, run: &Run) -> Option<String> {
        self.files.as_ref()?.forward_diff(run)
    }

    fn revert(&self, reverting: &Reverting) -> Result<Reverted> {
        match &self.files {
            _ if self.is_cut_short() => self.revert_cut_short(reverting),
            None if self.gaps.is_empty() => Ok(Reverted::Already),
            None => {
                Ok(Reverted::NotRevertible(format!("what capture missed of the command: {}", self.gaps.join("; "))))
            }
            Some(_) if !self.gaps.is_empty() && !reverting.force => Ok(needs_force(&self.gaps)),
            Some(files) => files.revert(reverting),
        }
    }
}
