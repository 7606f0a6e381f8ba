//! Printing each host's return, and the exit status that they add up to.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use zester_output::{Format, Printer};
use zester_ssh::{Failure, Outcome, Task};
use zester_value::{Dict, Value, dict};

use crate::zester::{INDETERMINATE, SEVERITY, UNREACHABLE, is_graded};

/// salt-ssh's status if any host failed.
const SOME_FAILED: u8 = 20;

pub struct Report {
    printer: Printer,
    function: String,
    statuses: BTreeSet<u8>,
    /// With `--static`.
    held: Option<BTreeMap<String, (Value, Format, bool)>>,
    /// The first failure to print. The hosts that remain still get their job.
    printed: io::Result<()>,
}

impl Report {
    pub fn new(printer: Printer, task: &Task, all_at_once: bool) -> Self {
        let function = if let Task::Call(call) = task { call.function.clone() } else { String::new() };
        Self { printer, function, statuses: BTreeSet::new(), held: all_at_once.then(BTreeMap::new), printed: Ok(()) }
    }

    pub fn add(&mut self, id: &str, outcome: Result<Outcome, Failure>) {
        let (value, format, status) = match outcome {
            Ok(Outcome { returned, outputter }) => {
                let asked_for =
                    if returned.success { outputter.and_then(|name| name.parse().ok()) } else { Some(Format::Nested) };
                let format = asked_for.unwrap_or_else(|| Format::for_return(&self.function, &returned.value));
                let status = SEVERITY.into_iter().chain([0]).find(|code| i32::from(*code) == returned.retcode);
                (returned.value, format, status.unwrap_or(1))
            }
            Err(failure) => {
                let status = if failure.may_have_run() { INDETERMINATE } else { UNREACHABLE };
                (failure.to_string().trim().into(), Format::Nested, status)
            }
        };
        self.statuses.insert(status);
        match &mut self.held {
            Some(held) => _ = held.insert(id.to_owned(), (value, format, status != 0)),
            None => self.print(dict! { id => value }, format, status != 0),
        }
    }

    fn print(&mut self, returns: Dict, format: Format, has_failed: bool) {
        let printed = self.printer.print(&returns.into(), format, has_failed);
        if self.printed.is_ok() {
            self.printed = printed;
        }
    }

    /// Gives the exit status.
    pub fn finish(mut self) -> io::Result<u8> {
        match self.held.take() {
            Some(held) if matches!(self.printer.format, Some(Format::Json | Format::Yaml | Format::Raw)) => {
                self.print(held.into_iter().map(|(id, (value, ..))| (id, value)).collect(), Format::Nested, false);
            }
            held => {
                for (id, (value, format, has_failed)) in held.into_iter().flatten() {
                    self.print(dict! { id => value }, format, has_failed);
                }
            }
        }
        let worst = SEVERITY.into_iter().find(|code| self.statuses.contains(code));
        self.printed.map(|()| worst.map_or(0, |code| if is_graded(&self.function) { code } else { SOME_FAILED }))
    }
}
