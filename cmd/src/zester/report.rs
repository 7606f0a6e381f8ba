//! Printing the answers, and the exit status that they add up to.

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use zester_fleet::{Answer, Watcher};
use zester_output::{Format, Printer};
use zester_value::{Dict, Value, dict};
use zester_wire::operator::{Rollout, Stage};
use zester_wire::{Call, Jid, MinionId};

use super::progress::Progress;
use super::revert::Verdict;
use super::{Arguments, Result, lookup_hint};
use crate::common::complain;

/// The statuses of audits and recipes, the most severe first. 1 is any other failure.
pub const SEVERITY: [u8; 7] = [6, 5, 4, 3, 2, 1, 7];
/// In those terms, a minion that never had the job, and one that may have begun it.
pub const UNREACHABLE: u8 = 3;
pub const INDETERMINATE: u8 = 6;

pub fn is_graded(function: &str) -> bool {
    function == "state.audit" || function.starts_with("recipe.")
}

pub struct Report<'a> {
    printer: Printer,
    progress: Progress,
    arguments: &'a Arguments,
    function: String,
    /// The status of each minion so far, and whether it returned.
    statuses: BTreeMap<MinionId, (u8, bool)>,
    /// With `--static`.
    held: BTreeMap<MinionId, (Value, Format, bool)>,
    verdict: Verdict,
    rollout: Option<Rollout>,
}

impl<'a> Report<'a> {
    pub fn new(printer: Printer, arguments: &'a Arguments, calls: &[Call]) -> Self {
        let function = if let [call] = calls { call.function.clone() } else { String::new() };
        Self {
            printer,
            progress: Progress::new(),
            arguments,
            function,
            statuses: BTreeMap::new(),
            held: BTreeMap::new(),
            verdict: Verdict::default(),
            rollout: None,
        }
    }

    fn status(&self, answer: &Answer) -> u8 {
        match answer {
            _ if !answer.is_failure() => 0,
            _ if !is_graded(&self.function) => 1,
            Answer::Returned(returned) => {
                SEVERITY.into_iter().find(|code| i64::from(*code) == returned.retcode).unwrap_or(1)
            }
            Answer::NotConnected | Answer::Unknown | Answer::Unresponsive => UNREACHABLE,
            Answer::NoResponse(_) | Answer::Incomplete { .. } => INDETERMINATE,
            Answer::NotStarted => 0,
        }
    }

    /// Gives the exit status. Of an incomplete run, only what has arrived is printed.
    pub fn finish(mut self, is_complete: bool) -> Result<u8> {
        self.progress.clear();
        if matches!(self.printer.format, Some(Format::Json | Format::Yaml | Format::Raw)) && !self.held.is_empty() {
            let all: Dict = self.held.iter().map(|(minion, (value, ..))| (minion, value)).collect();
            self.printer.print(&all.into(), Format::Nested, false)?;
        } else {
            for (minion, (value, format, failed)) in &self.held {
                self.printer.print(&dict! { minion => value }.into(), *format, *failed)?;
            }
        }
        let status = SEVERITY.into_iter().find(|code| self.statuses.values().any(|(status, _)| status == code));
        if is_complete && self.arguments.summary {
            self.summarise();
        }
        if let Some(rollout) = &self.rollout {
            complain(&rollout.verdict());
            return Ok((rollout.stage != Stage::RolledOut).into());
        }
        if is_complete && status == Some(1) {
            tell!("ERROR: Minions returned with non-zero exit code\n");
        }
        self.verdict.rollbacks().iter().for_each(|line| complain(line));
        if is_complete && status.is_none() && self.verdict.missed_all(&self.function) {
            tell!("ERROR: No minion has what was asked for. Check the id with state.runs.\n");
            return Ok(1);
        }
        Ok(status.unwrap_or(0))
    }

    fn summarise(&self) {
        let returned = self.statuses.values().filter(|(_, has_returned)| *has_returned);
        let (targeted, answered) = (self.statuses.len(), returned.clone().count());
        let rule = "-".repeat(43);
        tell!("\n{rule}\nSummary\n{rule}\n# of minions targeted: {targeted}\n# of minions returned: {answered}\n");
        tell!("# of minions that did not return: {}\n", targeted - answered);
        tell!("# of minions with errors: {}\n{rule}\n", returned.filter(|(status, _)| *status != 0).count());
    }
}

impl Watcher for Report<'_> {
    fn published(&mut self, jid: &Jid) -> io::Result<()> {
        self.progress.clear();
        if self.arguments.asynchronous {
            self.printer.write(&format!("Executed command with job ID: {jid}\n"))?;
        } else if self.arguments.rollout.is_some() {
            tell!("Roll-out {jid}\n");
        } else if self.arguments.show_jid {
            tell!("jid: {jid}\n");
        }
        Ok(())
    }

    fn batch_started(&mut self, minions: &[MinionId]) {
        self.progress.clear();
        tell!("Executing run on {}\n", minions.iter().map(MinionId::as_str).collect::<Vec<_>>().join(", "));
    }

    fn rollout_stepped(&mut self, line: &str) {
        complain(line);
    }

    fn rollout_settled(&mut self, rollout: Rollout) {
        self.rollout = Some(rollout);
    }

    fn answered(&mut self, minion: MinionId, answer: Answer) -> io::Result<()> {
        let failed = answer.is_failure();
        let has_returned = matches!(answer, Answer::Returned(_) | Answer::Incomplete { .. });
        self.statuses.insert(minion.clone(), (self.status(&answer), has_returned));
        let note = |text: &str| (Value::from(text), Format::Nested);
        let (value, format) = match answer {
            Answer::Returned(returned) => {
                self.verdict.note(&minion, &returned.value);
                let asked_for = returned.outputter.and_then(|name| name.parse().ok());
                let format = asked_for.unwrap_or_else(|| Format::for_return(&self.function, &returned.value));
                (returned.value, format)
            }
            Answer::Incomplete { returned, repeated } => {
                self.progress.clear();
                complain(&format!(
                    "{minion} returned only the last result of {}, so an earlier call may have failed. \
                    Salt's minion keeps one result for each function: send such calls as separate jobs.",
                    repeated.join(" and of ")
                ));
                (returned.value, Format::Nested)
            }
            Answer::NotStarted => note("Minion was not started. [An earlier one failed]"),
            Answer::Unknown => note("Minion did not return. [No accepted key has this name]"),
            _ if self.arguments.hide_timeout => return Ok(()),
            Answer::NotConnected => note("Minion did not return. [Not connected]"),
            Answer::Unresponsive => note("Minion did not return. [No response]"),
            Answer::NoResponse(jid) => note(&format!(
                "Minion did not return. [No response]\nThe job may still be running. {}",
                lookup_hint(&jid)
            )),
        };
        if self.arguments.all_at_once {
            self.held.insert(minion, (value, format, failed));
            return Ok(());
        }
        self.progress.clear();
        self.printer.print(&dict! { &minion => value }.into(), format, failed)
    }

    fn waiting(&mut self, jid: &Jid, returned: usize, awaited: &mut dyn ExactSizeIterator<Item = &MinionId>) {
        self.progress.show(jid, returned, awaited);
    }

    fn lost_master(&mut self, cause: &io::Error, patience: Duration) {
        self.progress.clear();
        tell!("Lost the master ({cause}); waiting up to {} s for it to come back.\n", patience.as_secs());
    }
}
