//! Completing the log of a run that was cut short while it had [announced](crate::files::Announcement) changes.

use zester_journal::Journal;

use super::record::{Intent, Record};
use super::{History, Undo};
use crate::Result;
use crate::files::Files;

impl History {
    /// The records that its log lacks, the last of which ends the run. None unless it ended with changes announced.
    pub(super) fn missing_records(&self) -> Vec<Record> {
        let last_synced = self.changes.iter().rposition(|change| !change.intent.covered).filter(|_| self.was_killed());
        let Some([announcing, covered @ ..]) = last_synced.map(|position| &self.changes[position..]) else {
            return Vec::new();
        };
        let Some(announcement) = &announcing.intent.ahead else { return Vec::new() };
        let recorded: Vec<_> =
            covered.iter().filter_map(|it| serde_json::from_str(it.intent.undo.get()).ok()).collect();
        let (mut records, mut tally, mut step) = (Vec::new(), self.tally(), self.labels.last().cloned());
        for (label, files) in announcement.unrecorded(&recorded) {
            let Ok(undo) = serde_json::value::to_raw_value(&files) else { continue };
            if step.replace(label.clone()).is_none_or(|earlier| earlier != label) {
                tally.changed += 1;
                records.push(Record::Step(label));
            }
            let kind = Files::KIND.to_owned();
            records.push(Record::Intent(Intent { kind, within: None, last: false, covered: true, ahead: None, undo }));
        }
        records.push(Record::End(tally));
        records
    }
}

/// For whoever takes the lock, before anything else can appear at the announced paths.
pub(super) fn complete_latest_run(journal: &Journal) -> Result<()> {
    let runs = journal.runs()?;
    let has_ended =
        |run: &&_| matches!(zester_journal::Run::last_record(run), Some(Record::End(_) | Record::RevertEnd));
    let Some(run) = runs.first().filter(|run| !has_ended(run)) else { return Ok(()) };
    // A damaged run is reported by what reads it.
    let missing = History::read(run).map(|history| history.missing_records()).unwrap_or_default();
    if !missing.is_empty() {
        let mut log = run.open()?;
        missing.iter().try_for_each(|record| log.append(record))?;
        log.close()?;
    }
    Ok(())
}
