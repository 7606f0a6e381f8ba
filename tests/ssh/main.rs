//! `zester-ssh` against a real sshd, on a host that has no minion.
#![allow(clippy::unwrap_used, clippy::panic)]

mod failures;
mod logins;
mod roster;
mod states;

use std::process::{Child, Stdio};

use zester_testhost::{Json, Reply, TestHost, wait_until};

const SOME_FAILED: i32 = 20;
const ROSTER: &str = "web1: {host: 127.0.0.1}\n";

/// The operator's key is root's on `host`, whose sshd is at 127.0.0.1, and at 127.0.0.2 with a key that is not known.
struct Site {
    operator: TestHost,
    host: TestHost,
}

impl Site {
    fn new() -> Self {
        let operator = TestHost::named("desk");
        let host = operator.neighbour("web1");
        let debs = std::env::var("ZESTER_TEST_DEBS").unwrap();
        let key = operator
            .sh("rm -rf /root/.ssh; ssh-keygen -qt ed25519 -N '' -f /root/.ssh/id_ed25519; cat /root/.ssh/*.pub");
        // The cheapest key exchange, since each test logs in many times.
        let host_key = host.sh(&format!(
            "for deb in {debs}/{{openssh-server,libwrap0,sudo/*}}_*.deb; do
                [[ ! -e $deb ]] || dpkg-deb --fsys-tarfile $deb | tar -x --keep-directory-symlink -C /
            done
            id sshd &>/dev/null || useradd -r sshd; usermod -p '*' root
            rm -rf /root/{{.ssh,.bashrc}} /etc/zester /etc/sudoers.d/*; mkdir -p /root/.ssh /run/sshd
            echo '{key}' >/root/.ssh/authorized_keys; ssh-keygen -qt ed25519 -N '' -f /srv/host
            /usr/sbin/sshd -f /dev/null -h /srv/host -E /run/sshd.log -o KexAlgorithms=curve25519-sha256
            cat /srv/host.pub"
        ));
        operator.write("/root/.ssh/known_hosts", format!("127.0.0.1 {host_key}\n")).write("/etc/zester/roster", ROSTER);
        wait_until("sshd listens", || host.try_sh("grep -q 'listening on 0.0.0.0' /run/sshd.log").status == 0);
        Self { operator, host }
    }

    fn add_to_roster(&self, entries: &str) {
        self.operator.write("/etc/zester/roster", format!("{ROSTER}{entries}"));
    }

    /// `words` are split as a shell splits them.
    fn ssh(&self, words: &str) -> Reply {
        self.operator.try_sh(&format!("exec zester-ssh {words}"))
    }

    fn json(&self, words: &str) -> Reply {
        self.ssh(&format!("--out=json --static {words}"))
    }

    /// The return of `web1`, which has to succeed.
    #[track_caller]
    fn ask(&self, words: &str) -> Json {
        self.json(&format!("web1 {words}")).expect_success().json()["web1"].take()
    }

    fn spawn(&self, words: &str) -> Child {
        let mut shell = self.operator.command("bash");
        shell.args(["-c", &format!("exec zester-ssh {words}")]).stdout(Stdio::piped()).stderr(Stdio::piped());
        shell.spawn().unwrap()
    }

    fn logins(&self) -> usize {
        self.host.read("/run/sshd.log").matches("Accepted ").count()
    }

    /// The files on the host that hold this text, other than the program's copy.
    fn traces_of(&self, text: &str) -> String {
        self.host
            .sh(&format!("grep -rlaF -D skip --exclude=zester-call '{text}' /run/changes /dev/shm | cut -c13- || true"))
    }
}

/// Each state's result, in the order they ran.
fn results(run: &Json) -> Vec<Json> {
    let mut states: Vec<_> = run.as_object().unwrap_or_else(|| panic!("not a run: {run}")).values().cloned().collect();
    states.sort_by_key(|state| state["__run_num__"].as_u64());
    states
}

#[track_caller]
fn assert_says(returned: &Json, text: &str) {
    assert!(returned.as_str().is_some_and(|said| said.contains(text)), "no {text:?} in {returned}");
}
