//! dpkg's record of a package that was removed and not purged, which no command of its own can bring back.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use rustix::fs::{FlockOperation, fcntl_lock};
use serde::{Deserialize, Serialize};

use super::dpkg::{Dpkg, LOCKS, UPDATES};
use super::{Change, Kind, Status};
use crate::process::Command;
use crate::undo::Reverting;
use crate::{Error, Host, IoContext, Result};

#[derive(Serialize, Deserialize)]
pub(super) struct Leftover {
    pub name: String,
    stanza: String,
}

impl Leftover {
    /// If the change purges one. The paths are dpkg's other files about it.
    pub(super) fn purged_by(host: &Host, kind: Kind, change: &Change) -> Result<Option<(Self, Vec<PathBuf>)>> {
        if (kind, change.old.status, change.new.status) != (Kind::Apt, Status::ConfigurationOnly, Status::Absent) {
            return Ok(None);
        }
        let (name, dpkg) = (change.name.clone(), Dpkg::read()?);
        let query = Command::new("dpkg-query").args(["--status", "--", &name]).only_reading();
        let stanza = host.ask(&query)?.checked()?.stdout.text();
        let paths = ["list", "postrm"].iter().filter_map(|part| dpkg.info(&name, part)).collect();
        Ok(Some((Self { name, stanza }, paths)))
    }

    /// Through dpkg's own journal, which its next run folds into the status file. Gives whether it was missing.
    pub(super) fn restore(&self, reverting: &Reverting) -> Result<bool> {
        let is_missing = Dpkg::read()?.database.get(&self.name).status == Status::Absent;
        if is_missing && !reverting.test {
            self.enter()?;
            reverting.writer()?.run(&Command::new("dpkg").arg("--set-selections"))?.checked()?;
        }
        Ok(is_missing)
    }

    fn enter(&self) -> Result<()> {
        let lock = |path: &str| {
            let file = File::options().write(true).open(path).on("open", path)?;
            fcntl_lock(&file, FlockOperation::LockExclusive).map_err(std::io::Error::from).on("lock", path)?;
            Ok(file)
        };
        let _locks = LOCKS.map(lock).into_iter().collect::<Result<Vec<_>>>()?;
        let (staged, entry) = (format!("{UPDATES}/tmp.i"), format!("{UPDATES}/0000"));
        if fs::read_dir(UPDATES).on("list", UPDATES)?.flatten().any(|found| found.file_name() != "tmp.i") {
            return Err(Error::Refused("dpkg was interrupted; run `dpkg --configure -a`".into()));
        }
        let mut file = File::create(&staged).on("create", &staged)?;
        writeln!(file, "{}", self.stanza).and_then(|()| file.sync_all()).on("write", &staged)?;
        fs::rename(&staged, &entry).on("create", &entry)
    }
}
