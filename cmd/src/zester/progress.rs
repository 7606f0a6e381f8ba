//! One line on a terminal that says who is still working.

use std::io::IsTerminal;

use zester_wire::{Jid, MinionId};

/// Short enough not to wrap, since only the last line of the screen can be erased.
const WIDTH: usize = 78;
const ERASE_LINE: &str = "\r\x1b[K";

pub struct Progress {
    enabled: bool,
    shown: String,
}

impl Progress {
    pub fn new() -> Self {
        let enabled = std::io::stderr().is_terminal() && std::env::var_os("TERM").is_some_and(|term| term != "dumb");
        Self { enabled, shown: String::new() }
    }

    pub fn show<'a>(&mut self, jid: &Jid, returned: usize, waiting: impl ExactSizeIterator<Item = &'a MinionId>) {
        if !self.enabled {
            return;
        }
        let count = waiting.len();
        let names: Vec<_> = waiting.take(WIDTH).map(MinionId::as_str).collect();
        let line = format!("{jid}: {returned} returned, waiting for {count}: {}", names.join(" "));
        let line: String = zester_output::escape(&line).chars().take(WIDTH).collect();
        if line != self.shown {
            tell!("{ERASE_LINE}{line}");
            self.shown = line;
        }
    }

    pub fn clear(&mut self) {
        if !std::mem::take(&mut self.shown).is_empty() {
            tell!("{ERASE_LINE}");
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.clear();
    }
}
