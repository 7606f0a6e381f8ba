//! A master and its minions, each on a host of its own, on one private loopback.

use std::collections::BTreeMap;
use std::process::{Child, Stdio};

use crate::{Json, Reply, TestHost, salt_programs, wait_until};

const LOG: &str = "/run/daemon.log";
const PID_FILE: &str = "/run/daemon.pid";

/// Whose programs a host runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Vendor {
    Zester,
    Salt,
}

impl Vendor {
    fn name(self) -> &'static str {
        if self == Self::Salt { "salt" } else { "zester" }
    }

    /// `program("-key")` is `zester-key` or `salt-key`.
    pub fn program(self, suffix: &str) -> String {
        let name = format!("{}{suffix}", self.name());
        if self == Self::Salt { salt_programs().join(name).display().to_string() } else { name }
    }
}

impl TestHost {
    /// Starts the host's one daemon in the background.
    pub fn start_daemon(&self, program: &str) {
        self.sh(&format!("setsid {program} -l info >>{LOG} 2>&1 & echo $! >{PID_FILE}"));
    }

    /// Sends the daemon a signal such as `KILL`, and waits for its end.
    pub fn stop_daemon(&self, signal: &str) {
        let pid = self.sh(&format!("cat {PID_FILE}"));
        self.sh(&format!("kill -{signal} {pid}"));
        wait_until("the daemon has ended", || !self.exists(&format!("/proc/{pid}/cwd/.")));
    }

    pub fn daemon_log(&self) -> String {
        self.read(LOG)
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        wait_until(&format!("the log says {text:?}"), || self.daemon_log().contains(text));
    }

    #[track_caller]
    pub fn wait_for_file(&self, path: &str) {
        wait_until(&format!("{path} exists"), || self.exists(path));
    }
}

pub struct Fleet {
    pub master: TestHost,
    vendor: Vendor,
    minions: BTreeMap<String, TestHost>,
}

impl Fleet {
    /// A zester master with these zester minions, all answering. `web1` has the grain `role: web`.
    pub fn of(minions: &[&str]) -> Self {
        let mut fleet = Self::new(Vendor::Zester, "");
        for name in minions {
            fleet.add(name, Vendor::Zester, "");
        }
        fleet.form();
        fleet
    }

    /// Starts a master. `settings` are further lines of its configuration.
    pub fn new(vendor: Vendor, settings: &str) -> Self {
        let fleet = Self::stopped(vendor, settings);
        fleet.master.start_daemon(&vendor.program("-master"));
        fleet
    }

    /// A host with a master's configuration, and no daemon yet.
    pub fn stopped(vendor: Vendor, settings: &str) -> Self {
        let master = TestHost::named("master");
        let lean = if vendor == Vendor::Salt { "worker_threads: 3\n" } else { "" };
        master.write(&format!("/etc/{}/master", vendor.name()), format!("interface: 127.0.0.1\n{lean}{settings}\n"));
        master.sh("mkdir -p /srv/salt /srv/pillar");
        Self { master, vendor, minions: BTreeMap::new() }
    }

    /// A host with a minion's configuration, and no daemon yet.
    pub fn prepare(&mut self, name: &str, vendor: Vendor, settings: &str) -> &TestHost {
        let (host, role) = (self.master.neighbour(name), name.trim_end_matches(char::is_numeric));
        let folder = format!("/etc/{}", vendor.name());
        let common = format!("id: {name}\nmaster: 127.0.0.1\nacceptance_wait_time: 1\nrandom_reauth_delay: 1\n");
        host.sh("rm -r /etc/zester");
        host.write(&format!("{folder}/minion"), common).write(&format!("{folder}/minion.d/test.conf"), settings);
        host.write(&format!("{folder}/grains"), format!("role: {role}\n"));
        self.minions.entry(name.into()).or_insert(host)
    }

    /// Starts a minion. `settings` override its usual ones.
    pub fn add(&mut self, name: &str, vendor: Vendor, settings: &str) -> &TestHost {
        let host = self.prepare(name, vendor, settings);
        host.start_daemon(&vendor.program("-minion"));
        host
    }

    pub fn minion(&self, name: &str) -> &TestHost {
        &self.minions[name]
    }

    /// Accepts every minion's key and waits until all answer.
    #[track_caller]
    pub fn form(&self) {
        let has_key = |name: &String| self.master.try_sh(&format!("ls /etc/*/pki/master/minions*/{name}")).status == 0;
        wait_until("every key has reached the master", || self.minions.keys().all(has_key));
        self.master.run(&self.vendor.program("-key"), &["-y", "-A"]);
        self.wait_for("*");
    }

    #[track_caller]
    pub fn wait_for(&self, target: &str) {
        wait_until(&format!("{target} answers"), || {
            let reply = self.json(&["-t", "2", target, "test.ping"]);
            let answers = serde_json::from_str::<BTreeMap<String, Json>>(&reply.stdout).unwrap_or_default();
            !answers.is_empty() && answers.values().all(|answer| *answer == true)
        });
    }

    /// `zester ARGS`, or `salt ARGS`.
    pub fn run(&self, args: &[&str]) -> Reply {
        self.master.run(&self.vendor.program(""), args)
    }

    /// The same with `--static --out=json`.
    pub fn json(&self, args: &[&str]) -> Reply {
        self.run(&[&["--static", "--out=json"], args].concat())
    }

    /// The returns, by minion, of a job that has to succeed.
    #[track_caller]
    pub fn ask(&self, args: &[&str]) -> Json {
        self.json(args).expect_success().json()
    }

    /// As [`json`](Self::json), without waiting.
    pub fn spawn(&self, args: &[&str]) -> Child {
        let mut command = self.master.command(self.vendor.program(""));
        command.args(["--static", "--out=json"]).args(args).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.spawn().unwrap()
    }

    /// Publishes a job and gives its id.
    #[track_caller]
    pub fn publish(&self, args: &[&str]) -> String {
        let reply = self.run(&[&["--async"], args].concat()).expect_success();
        reply.stdout.split_whitespace().last().unwrap().into()
    }

    /// Waits for a minion's return to show in the job cache.
    #[track_caller]
    pub fn cached_return(&self, jid: &str, minion: &str) -> Json {
        let lookup = || self.master.run(&self.vendor.program("-run"), &["--out=json", "jobs.lookup_jid", jid]).stdout;
        let find = || serde_json::from_str::<Json>(&lookup()).ok()?.get(minion).cloned();
        wait_until(&format!("{minion} has returned job {jid}"), || find().is_some());
        find().unwrap()
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        if std::thread::panicking() {
            for (name, host) in self.minions.iter().chain([(&"master".to_owned(), &self.master)]) {
                eprintln!("--- {name}\n{}", host.run("tail", &["-n", "15", LOG]).stdout);
            }
        }
    }
}
