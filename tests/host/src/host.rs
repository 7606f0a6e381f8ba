use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::{Reply, Snapshot, programs};

/// Its settings are in `/etc/zester/minion`, its states in `/srv/salt` and its pillar in `/srv/pillar`.
pub struct TestHost {
    keeper: Child,
    /// What keeps systemd running, on a booted host.
    pub(crate) boot: Option<Child>,
    pub(crate) pid: u32,
    _stage: TempDir,
}

impl Default for TestHost {
    fn default() -> Self {
        Self::new()
    }
}

impl TestHost {
    /// A host called `web1`, with a network of its own.
    pub fn new() -> Self {
        Self::named("web1")
    }

    pub fn named(name: &str) -> Self {
        let mut unshare = Command::new("unshare");
        unshare.arg("--net");
        Self::start(unshare, name)
    }

    /// Another host on this one's loopback.
    pub fn neighbour(&self, name: &str) -> Self {
        let mut nsenter = Command::new("nsenter");
        nsenter.args(["--net", "--target", &self.pid.to_string(), "unshare"]);
        Self::start(nsenter, name)
    }

    /// Joins two hosts that have networks of their own. This one is 10.0.0.1, and the other 10.0.0.2.
    pub fn connect(&self, other: &Self) {
        let [own, others] = [self, other].map(|host| host.pid.to_string());
        let cable = ["ip", "link", "add", "name", "cable", "type", "veth", "peer", "name", "cable", "netns", &others];
        assert!(Command::new("nsenter").args(["--net", "--target", &own]).args(cable).status().unwrap().success());
        for (host, number) in [(self, 1), (other, 2)] {
            host.sh(&format!("ip address add 10.0.0.{number}/24 dev cable; ip link set dev cable up"));
        }
    }

    fn start(mut unshare: Command, name: &str) -> Self {
        let stage = tempfile::tempdir().unwrap();
        unshare.args(["--mount", "--pid", "--uts", "--ipc", "--fork", "--kill-child", "bash", "-c"]);
        unshare.args([include_str!("../../tools/enter.sh"), "enter.sh"]).arg(stage.path()).arg(name);
        let mut keeper = unshare.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("cannot run unshare");
        let mut line = String::new();
        BufReader::new(keeper.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let pid = line.trim().parse().expect("the test host did not start; it needs root, so use `make test`");
        let host = Self { keeper, boot: None, pid, _stage: stage };
        host.write("/etc/zester/minion", format!("id: {name}\n"));
        host
    }

    /// The outer id of the host's first process, which names its namespaces.
    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// A program to run on the host, as root, with ours first on its `PATH`.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new("nsenter");
        command
            .args(["--mount", "--pid", "--uts", "--ipc", "--net", "--target", &self.pid.to_string(), "--"])
            .arg(program);
        let path = format!("{}:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", programs().display());
        command
            .env_clear()
            .envs([("PATH", path.as_str()), ("HOME", "/root"), ("LANG", "C.UTF-8")])
            .stdin(Stdio::null());
        command
    }

    /// Runs a program, whatever its status.
    pub fn run(&self, program: &str, args: &[&str]) -> Reply {
        self.command(program).args(args).output().unwrap().into()
    }

    /// Runs a bash script, whatever its status.
    pub fn try_sh(&self, script: &str) -> Reply {
        self.run("bash", &["-e", "-o", "pipefail", "-c", script])
    }

    /// Runs a bash script that has to succeed, and gives its output without the final newline.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let reply = self.try_sh(script);
        assert_eq!(reply.status, 0, "`{script}` failed: {reply}");
        reply.stdout.trim_end_matches('\n').to_owned()
    }

    /// Makes the parents too.
    #[track_caller]
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        let mut shell = self.command("sh");
        shell.args(["-c", r#"mkdir -p "${0%/*}/" && cat >"$0""#, path]).stdin(Stdio::piped());
        let mut shell = shell.spawn().unwrap();
        shell.stdin.take().unwrap().write_all(content.as_ref()).unwrap();
        assert!(shell.wait().unwrap().success(), "cannot write {path}");
        self
    }

    #[track_caller]
    pub fn read_bytes(&self, path: &str) -> Vec<u8> {
        let output = self.command("cat").arg(path).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        String::from_utf8(self.read_bytes(path)).unwrap()
    }

    /// A dangling link exists.
    pub fn exists(&self, path: &str) -> bool {
        self.run("stat", &[path]).status == 0
    }

    /// Mode, owner and group: `640 root:adm`.
    #[track_caller]
    pub fn access(&self, path: &str) -> String {
        self.sh(&format!("stat -c '%a %U:%G' '{path}'"))
    }

    /// Adds lines to the minion's settings.
    pub fn configure(&self, settings: &str) -> &Self {
        self.write("/etc/zester/minion", format!("{}{settings}\n", self.read("/etc/zester/minion")))
    }

    /// Gives every minion this pillar.
    pub fn pillar(&self, sls: &str) -> &Self {
        self.write("/srv/pillar/top.sls", "base:\n  '*':\n    - data\n").write("/srv/pillar/data.sls", sls)
    }

    /// `zester-call --local --out=json ARGS`.
    pub fn call(&self, args: &[&str]) -> Reply {
        self.run("zester-call", &[&["--local", "--out=json"], args].concat())
    }

    /// Saves `sls` as `/srv/salt/case.sls` and applies it.
    pub fn apply(&self, sls: &str) -> Reply {
        self.apply_with(sls, &[])
    }

    pub fn apply_with(&self, sls: &str, args: &[&str]) -> Reply {
        self.write("/srv/salt/case.sls", sls).call(&[&["state.apply", "case"], args].concat())
    }

    /// Applies `sls` with `test=True`, and insists that the host did not change.
    #[track_caller]
    pub fn preview(&self, sls: &str) -> Reply {
        let before = self.snapshot();
        let reply = self.apply_with(sls, &["test=True"]);
        self.assert_is(&before);
        reply
    }

    /// Undoes the latest run.
    pub fn revert(&self) -> Reply {
        self.call(&["state.revert"])
    }

    pub fn snapshot(&self) -> Snapshot {
        let root = PathBuf::from(format!("/proc/{}/root", self.pid));
        Snapshot::take(&root, &root.join(Path::new("run/changes")))
    }

    /// Fails with the differences, unless the host is as it was in `earlier`.
    #[track_caller]
    pub fn assert_is(&self, earlier: &Snapshot) {
        let differences = earlier.differences(&self.snapshot());
        assert!(differences.is_empty(), "the host differs:\n{}", differences.join("\n"));
    }

    /// The whole life of a state: a preview changes nothing and predicts a change, an apply makes it, `inspect`
    /// passes, a second apply changes nothing, and a revert gives back the original host. Returns the first apply.
    #[track_caller]
    pub fn round_trip(&self, sls: &str, inspect: impl FnOnce(&Self)) -> Reply {
        let before = self.snapshot();
        self.preview(sls).expect_pending();
        let applied = self.apply(sls).expect_changed();
        inspect(self);
        self.apply(sls).expect_unchanged();
        self.revert().expect_success();
        self.assert_is(&before);
        applied
    }
}

impl Drop for TestHost {
    fn drop(&mut self) {
        // Waiting closes a process's input, which ends it.
        let _ = self.boot.as_mut().map(Child::wait);
        let _ = self.keeper.wait();
    }
}
