use std::fs;
use std::process::Stdio;

use crate::{TestHost, programs, wait_until};

impl TestHost {
    /// A host called `web1` with real systemd as its first process. It needs `systemd-nspawn`.
    pub fn booted() -> Self {
        let mut host = Self::new();
        let name = format!("zester-test-{}", host.pid);
        let mut boot = host.command("bash");
        boot.args(["-c", include_str!("../../tools/boot.sh"), "boot.sh", &name]).arg(programs());
        let boot = host.boot.insert(boot.stdin(Stdio::piped()).spawn().unwrap());
        let mut systemd = None;
        wait_until("systemd starts", || {
            assert_eq!(boot.try_wait().unwrap(), None, "systemd-nspawn did not boot the host");
            systemd = descendant_named("systemd", boot.id());
            systemd.is_some()
        });
        host.pid = systemd.unwrap();
        wait_until("systemd has booted", || host.run("systemctl", &["is-active", "basic.target"]).status == 0);
        host
    }
}

fn descendant_named(name: &str, ancestor: u32) -> Option<u32> {
    // Each is `pid (name) state parent ...`.
    let stats =
        fs::read_dir("/proc").unwrap().flatten().filter_map(|it| fs::read_to_string(it.path().join("stat")).ok());
    let processes: Vec<(u32, String, u32)> = stats
        .filter_map(|stat| {
            let ((pid, _), (head, tail)) = (stat.split_once(' ')?, stat.rsplit_once(") ")?);
            Some((pid.parse().ok()?, head.split_once('(')?.1.to_owned(), tail.split(' ').nth(1)?.parse().ok()?))
        })
        .collect();
    let parent = |child: &u32| processes.iter().find(|(pid, ..)| pid == child).map(|(.., parent)| *parent);
    let descends = |pid: u32| std::iter::successors(Some(pid), parent).any(|above| above == ancestor);
    processes.iter().find(|(pid, known, _)| known == name && descends(*pid)).map(|(pid, ..)| *pid)
}
