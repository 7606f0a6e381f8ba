//! A master on a disposable host, with its default paths.

use std::process::{Child, Command, Stdio};

use zester_testhost::{TestHost, wait_until};
use zester_wire::operator::Operator;

use crate::harness::{KEYS, job};

/// The process ends with its host.
pub fn start(mut command: Command) -> Child {
    command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

pub fn start_master(host: &TestHost) -> Child {
    let mut shell = host.command("sh");
    shell.args(["-c", "echo $$ >/run/master.pid; exec zester-master"]);
    start(shell)
}

pub fn operator(host: &TestHost) -> Option<Operator> {
    Operator::connect(format!("/proc/{}/root/run/zester/master", host.pid()).as_ref()).ok()
}

#[test]
fn a_full_disk_stops_state_runs_alone_and_only_while_it_lasts() {
    let host = TestHost::named("master");
    host.write("/etc/zester/master", "interface: 127.0.0.1\n");
    host.write("/etc/zester/pki/master/minions/web1", KEYS[0].public().unwrap().to_pem().unwrap());
    host.sh("mkdir /var/lib/zester; mount -t tmpfs -o size=16m small /var/lib/zester");
    let mut master = start_master(&host);
    wait_until("the master is ready", || operator(&host).is_some());
    let publish = |function| operator(&host).unwrap().publish(job("*", function, vec!["x".repeat(2 << 20).into()]));
    let before = publish("state.apply").unwrap().jid;

    host.try_sh("cat /dev/zero >/var/lib/zester/filler");
    assert!(publish("state.apply").unwrap_err().to_string().contains("No space left"));
    assert!(publish("cmd.run").is_ok());

    host.sh("rm /var/lib/zester/filler");
    wait_until("state runs go out again", || publish("state.apply").is_ok());
    assert!(operator(&host).unwrap().job(&before).unwrap().is_some());
    host.sh("kill $(cat /run/master.pid)");
    assert!(master.wait().unwrap().success() && !host.exists("/run/zester/master/zester-operator.sock"));
}
