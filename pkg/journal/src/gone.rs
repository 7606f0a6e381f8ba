//! The list of runs that have been removed, so that their ids can be told from mistyped ones.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::error::IoContext;
use crate::store::remove_if_present;
use crate::{Journal, Result, Run};

const HEADER: &str = "zester gone 1\n";
/// About 20,000 lines. The older half then goes.
const LARGEST: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Pruned,
    Forgotten,
}

impl Fate {
    pub fn word(self) -> &'static str {
        match self {
            Self::Pruned => "pruned",
            Self::Forgotten => "forgotten",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gone {
    pub sequence: u64,
    pub id: String,
    pub fate: Fate,
    /// Its changes were still in place.
    pub held_undo: bool,
    /// The time of its last record.
    pub written: SystemTime,
}

impl Gone {
    fn parse(line: &str) -> Option<Self> {
        let [sequence, id, fate, held_undo, seconds] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
        Some(Self {
            sequence: sequence.parse().ok()?,
            id: id.to_owned(),
            fate: [Fate::Pruned, Fate::Forgotten].into_iter().find(|known| known.word() == fate)?,
            held_undo: held_undo.parse().ok()?,
            written: UNIX_EPOCH.checked_add(Duration::from_secs(seconds.parse().ok()?))?,
        })
    }
}

impl Journal {
    fn gone_path(&self) -> PathBuf {
        self.folder().join("gone")
    }

    /// In the order in which they went. The list only adds to messages, so what cannot be read is left out.
    pub fn gone(&self) -> Vec<Gone> {
        let text = fs::read(self.gone_path()).unwrap_or_default();
        String::from_utf8_lossy(&text)
            .strip_prefix(HEADER)
            .unwrap_or_default()
            .lines()
            .filter_map(Gone::parse)
            .collect()
    }

    /// The log goes first, so that no record outlives the contents it refers to.
    pub(crate) fn remove(&self, run: &Run, fate: Fate, held_undo: bool) -> Result<()> {
        let written = run.written().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
        remove_if_present(&run.log_path())?;
        fs::remove_dir_all(&run.folder).on("remove", &run.folder)?;
        // Removing runs has to work on a full disk.
        _ = self.add_line(&format!("{} {} {} {held_undo} {}\n", run.sequence, run.id, fate.word(), written.as_secs()));
        Ok(())
    }

    fn add_line(&self, line: &str) -> io::Result<()> {
        let mut file = OpenOptions::new().append(true).create(true).mode(0o600).open(self.gone_path())?;
        match file.metadata()?.len() {
            0 => file.write_all([HEADER, line].concat().as_bytes()),
            1..LARGEST => file.write_all(line.as_bytes()),
            _ => {
                let text = fs::read(self.gone_path())?;
                let later_half = text[text.len() / 2..].splitn(2, |byte| *byte == b'\n').nth(1).unwrap_or_default();
                file.set_len(0)?;
                file.write_all(&[HEADER.as_bytes(), later_half, line.as_bytes()].concat())
            }
        }
    }
}
