//! Stopping a job together with the commands that it started.

use std::{fs, io};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use zester_value::dict;

use crate::Jobs;

impl Jobs {
    /// Gives the job's pid, 0 for a queued job that is now cancelled, or `None` if there is no such job.
    pub fn signal(&self, jid: &str, signal: i32) -> io::Result<Option<i32>> {
        let (paths, signal) = (self.paths(jid)?, Signal::try_from(signal)?);
        if !paths.is_running() {
            return Ok(None);
        }
        if paths.pid().is_none() {
            let text = "The job was cancelled before it started.";
            paths.store_return(&dict! { "return" => text, "retcode" => 1, "success" => false })?;
        }
        let Some(pid) = paths.pid() else { return Ok(Some(0)) };
        // The job goes first, so that it cannot start its next command when this one dies.
        let commands = descendants(pid);
        kill(Pid::from_raw(pid), signal)?;
        commands.into_iter().for_each(|command| _ = kill(Pid::from_raw(command), signal));
        Ok(Some(pid))
    }
}

fn descendants(ancestor: i32) -> Vec<i32> {
    let with_parent = |entry: fs::DirEntry| {
        let pid: i32 = entry.file_name().to_str()?.parse().ok()?;
        let status = fs::read(entry.path().join("stat")).ok()?;
        let parent: i32 =
            String::from_utf8_lossy(&status).rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()?;
        Some((pid, parent))
    };
    let mut others: Vec<_> = fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(with_parent).collect();
    let (mut found, mut parents) = (Vec::new(), vec![ancestor]);
    while let Some(wanted) = parents.pop() {
        for (pid, _) in others.extract_if(.., |(_, parent)| *parent == wanted) {
            found.push(pid);
            parents.push(pid);
        }
    }
    found
}
