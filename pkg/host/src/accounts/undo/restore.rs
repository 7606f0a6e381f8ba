//! Undoing an [`Accounts`] record: every line is judged first, and only then is any file written.

use std::fs;
use std::path::Path;

use super::Accounts;
use super::hazards::{Hazards, Inspection};
use super::sheet::{File, Line, Sheets};
use crate::Result;
use crate::accounts::lock::Lock;
use crate::process::{Command, which};
use crate::undo::{Reverted, Reverting};

/// What the tools run after a change, where it is installed.
const CACHE_FLUSHES: [(&str, &[&str]); 3] =
    [("nscd", &["-i", "passwd"]), ("nscd", &["-i", "group"]), ("sss_cache", &["-UG"])];

/// The lines that leave a file, and those that enter it.
struct Difference {
    file: File,
    removed: Vec<Line>,
    added: Vec<Line>,
}

pub(super) fn run(undo: &Accounts, reverting: &Reverting) -> Result<Reverted> {
    let lock = (!reverting.test).then(Lock::exclusive).transpose()?;
    if !reverting.test && (!reverting.finished || reverting.resumed) {
        sweep();
    }
    let mut now = reverting.pretended.borrow().accounts.clone();
    let (mut result, mut hazards) = judge(undo, &mut now)?;
    let moved_home = judge_home(undo, &mut hazards);
    let Hazards { mut later_edits, clashes } = hazards;
    if !clashes.is_empty() || (!later_edits.is_empty() && !reverting.force) {
        later_edits.splice(..0, clashes);
        let mut seen = std::collections::HashSet::new();
        later_edits.retain(|reason| seen.insert(reason.clone()));
        return Ok(Reverted::Conflict(format!("{} is left as it is: {}", undo.subject, later_edits.join("; "))));
    }
    let differences = differences(&mut now, &mut result)?;
    if differences.is_empty() && moved_home.is_none() {
        return Ok(Reverted::Already);
    }
    let mut description = describe(undo, &mut now, &mut result)?;
    if !later_edits.is_empty() {
        let kept = reverting.keep("accounts", &overwritten(&differences))?;
        description += &format!("; the overwritten records are in {}", kept.display());
    }
    if reverting.test {
        reverting.pretended.borrow_mut().accounts = result;
    } else {
        moved_home.map(|(from, to)| reverting.host.writer().rename(to, from)).transpose()?;
        differences.iter().try_for_each(|Difference { file, .. }| result.get(*file)?.write(*file, reverting))?;
        drop(lock);
        flush_caches(reverting);
    }
    let diff = differences.iter().map(|Difference { file, removed, added }| diff_of(*file, removed, added));
    Ok(Reverted::Restored { description, diff: Some(diff.collect()), stays: Vec::new() })
}

/// The files as they would be, and what speaks against that.
fn judge(undo: &Accounts, now: &mut Sheets) -> Result<(Sheets, Hazards)> {
    File::ALL.into_iter().try_for_each(|file| now.get(file).map(drop))?;
    let (mut result, mut hazards, mut edits) = (now.clone(), Hazards::default(), Vec::new());
    for touch in &undo.touches {
        let lines = now.get(touch.file)?.lines_of(&touch.key);
        let undoing = touch.undo(&lines);
        if undoing.overwrites {
            hazards.later_edits.push(format!("{}'s record in {} has been changed", touch.key, touch.file.path()));
        }
        if undoing.lines != lines {
            touch.place(&undoing.lines, result.get(touch.file)?);
            edits.push((touch, lines, undoing.lines));
        }
    }
    let mut inspection = Inspection { touches: &undo.touches, result: &mut result, hazards: &mut hazards };
    edits.iter().try_for_each(|(touch, now, restored)| inspection.check(touch, now, restored))?;
    Ok((result, hazards))
}

/// The home's old and new path, if it has to move back.
fn judge_home<'a>(undo: &'a Accounts, hazards: &mut Hazards) -> Option<(&'a Path, &'a Path)> {
    let (from, to) = undo.moved_home.as_ref().filter(|(_, to)| to.symlink_metadata().is_ok())?;
    if from.symlink_metadata().is_ok() {
        let (from, to) = (from.display(), to.display());
        hazards.clashes.push(format!("{to} cannot move back while {from} exists; merge the two, then revert again"));
    }
    Some((from, to))
}

fn differences(now: &mut Sheets, result: &mut Sheets) -> Result<Vec<Difference>> {
    let only_in = |these: &[Line], those: &[Line]| -> Vec<Line> {
        let those: std::collections::HashSet<_> = those.iter().map(Line::bytes).collect();
        these.iter().filter(|line| !those.contains(line.bytes())).cloned().collect()
    };
    let mut differences = Vec::new();
    for file in File::ALL {
        let (old, new) = (&now.get(file)?.0, &result.get(file)?.0);
        if old != new {
            differences.push(Difference { file, removed: only_in(old, new), added: only_in(new, old) });
        }
    }
    Ok(differences)
}

fn describe(undo: &Accounts, now: &mut Sheets, result: &mut Sheets) -> Result<String> {
    let (kind, name) = undo.subject.split_once(' ').unwrap_or_default();
    let file = if kind == "user" { File::Passwd } else { File::Group };
    let goes = !now.get(file)?.lines_of(name).is_empty() && result.get(file)?.lines_of(name).is_empty();
    let verb = if goes { "Removed" } else { "Restored" };
    Ok(format!("{verb} {}", undo.subject))
}

pub(super) fn diff_of(file: File, removed: &[Line], added: &[Line]) -> String {
    let lines = removed.iter().map(|line| ('-', line)).chain(added.iter().map(|line| ('+', line)));
    let lines: String = lines.map(|(sign, line)| format!("{sign}{}\n", line.shown(file))).collect();
    format!("--- {0}\n+++ {0}\n{lines}", file.path())
}

fn overwritten(differences: &[Difference]) -> zeroize::Zeroizing<Vec<u8>> {
    let parts = differences.iter().flat_map(|Difference { file, removed, .. }| {
        removed.iter().flat_map(|line| [file.path().as_bytes(), b": ", line.bytes(), b"\n"])
    });
    parts.collect::<Vec<_>>().concat().into()
}

/// Removes what a killed tool or revert left. Under the lock, no living one has such files.
fn sweep() {
    for file in File::ALL {
        for suffix in ["+", ".lock"] {
            // The tools clear them too, so a failure costs nothing.
            let _ = fs::remove_file(format!("{}{suffix}", file.path()));
        }
    }
}

fn flush_caches(reverting: &Reverting) {
    for (program, args) in CACHE_FLUSHES.into_iter().filter(|(program, _)| which(program).is_some()) {
        // It fails if its daemon is not running, and then there is no cache.
        let _ = reverting.host.writer().run(&Command::new(program).args(args));
    }
}
