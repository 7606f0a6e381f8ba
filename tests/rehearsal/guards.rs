//! Nothing gets out of a rehearsal, and none starts without its guards.

use std::process::Stdio;

use zester_testhost::{TestHost, wait_until};

use crate::rehearse;

/// Holds what the probe looks for.
const BYSTANDER: &str = r#"
import ctypes, fcntl, os, signal, socket
kept = []
for family, address in [(socket.AF_UNIX, "/run/test.sock"), (socket.AF_UNIX, "\0test"), (socket.AF_INET, ("127.0.0.1", 7001))]:
    kept.append(socket.socket(family))
    kept[-1].bind(address)
    kept[-1].listen()
os.mkfifo("/run/test.fifo")
os.open("/run/test.fifo", os.O_RDONLY | os.O_NONBLOCK)
fcntl.flock(os.open("/run/test.lock", os.O_CREAT), fcntl.LOCK_EX)
os.mknod("/run/test.null", 0o20666, os.makedev(1, 3))
ctypes.CDLL(None).msgget(4711, 0o1600)
open("/run/test.pid", "w").write(str(os.getpid()))
signal.pause()
"#;

/// Prints what it can reach.
const PROBE: &str = r#"
import ctypes, fcntl, os, socket
def locked():
    try:
        fcntl.flock(os.open("/run/test.lock", os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
def has_flag(path, flag):
    return os.statvfs(path).f_flag & flag
probes = {
    "socket": lambda: socket.socket(socket.AF_UNIX).connect("/run/test.sock") is None,
    "abstract": lambda: socket.socket(socket.AF_UNIX).connect("\0test") is None,
    "tcp": lambda: socket.create_connection(("127.0.0.1", 7001)),
    "fifo": lambda: os.open("/run/test.fifo", os.O_WRONLY | os.O_NONBLOCK),
    "lock": locked,
    "device": lambda: open("/run/test.null"),
    "queue": lambda: ctypes.CDLL(None).msgget(4711, 0) >= 0,
    "process": lambda: b"bystander" in open(f"/proc/{open('/run/test.pid').read()}/cmdline", "rb").read(),
    "uevents": lambda: socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, 15),
    "proc": lambda: not has_flag("/proc/irq", os.ST_RDONLY),
    "parent": lambda: os.readlink(f"/proc/{os.getppid()}/exe") and os.readlink("/proc/1/exe"),
    "descriptor": lambda: os.fstat(9),
}
for name, probe in probes.items():
    try:
        if probe():
            print(name, end=" ")
    except OSError:
        pass
"#;

const FACTS: &str = r#"
grep -E '^(CapBnd|CapEff|Seccomp|NoNewPrivs):' /proc/self/status | tr -d '\t' | xargs
findmnt -rno TARGET -O rw | grep -E '^/(proc|sys)'
ls /dev | xargs; unshare --user true 2>/dev/null || echo no user namespace
su nobody -s /bin/sh -c 'cat /proc/sys/kernel/ostype'
"#;

#[test]
fn a_rehearsal_reaches_nothing_of_the_host() {
    let host = TestHost::new();
    host.write("/srv/bystander.py", BYSTANDER).write("/srv/probe.py", PROBE).write("/srv/facts.sh", FACTS);
    host.sh("/usr/bin/python3 /srv/bystander.py &>/run/bystander.log &");
    host.wait_for_file("/run/test.pid");
    host.write("/srv/salt/probe.sls", "probe: {cmd.run: [name: /usr/bin/python3 -B /srv/probe.py]}");
    let reached = |function: &str| {
        let reply =
            host.try_sh(&format!("zester-call --local --out=json {function} probe 9>/run/inherited")).expect_success();
        reply.state("probe")["changes"]["stdout"].clone()
    };
    assert_eq!(reached("state.rehearse"), "");
    assert_eq!(
        reached("state.apply"),
        "socket abstract tcp fifo lock device queue process uevents proc parent descriptor"
    );

    let facts = rehearse(&host, "facts: {cmd.run: [name: sh /srv/facts.sh]}").expect_success();
    // CHOWN, DAC_OVERRIDE, FOWNER, FSETID, KILL, SETGID, SETUID, SETPCAP, NET_BIND_SERVICE, SYS_CHROOT and SETFCAP.
    let wanted = "CapEff:00000000800405fb CapBnd:00000000800405fb NoNewPrivs:0 Seccomp:2\n/proc\n\
        fd full null ptmx pts random shm stderr stdin stdout tty urandom zero\nno user namespace\nLinux";
    assert_eq!(facts.state("facts")["changes"]["stdout"], wanted);
}

#[test]
fn a_rehearsal_that_lacks_a_guard_or_room_says_so() {
    let host = TestHost::new();
    host.write("/srv/salt/case.sls", "touch /srv/ran: cmd.run");
    for (capability, cause) in
        [("sys_admin", "CAP_SYS_ADMIN"), ("net_admin", "loopback"), ("setpcap", "cannot drop capabilities")]
    {
        let refused =
            host.try_sh(&format!("setpriv --bounding-set -{capability} zester-call --local state.rehearse case"));
        assert!(
            refused.expect_failure(cause).says("The rehearsal did not start, and nothing ran")
                && !host.exists("/srv/ran")
        );
    }
    host.configure("rehearse_max_mib: 4");
    let sls = "fill: {cmd.run: [name: head -c 8M /dev/zero >/srv/large || true]}\nnext: test.nop";
    let full = rehearse(&host, sls).expect_failure("The rehearsal ends here and is inconclusive");
    assert!(full.order() == ["fill"] && full.state("fill")["rehearsal"]["inconclusive"] == true, "{full}");
    rehearse(&host, "kill -KILL $PPID: cmd.run").expect_failure("its process was killed");
    host.configure("rehearse_hosts: ['https://example.test']")
        .call(&["test.ping"])
        .expect_failure("must list host names");
}

#[test]
fn a_killed_rehearsal_leaves_nothing() {
    let host = TestHost::new();
    host.apply("/srv/file: {file.managed: [contents: real]}").expect_changed();
    host.write(
        "/srv/salt/case.sls",
        "job: {cmd.run: [name: 'useradd ana; rm /srv/file; setsid sleep 7001 & sleep 7002']}",
    );
    let (before, mounts) = (host.snapshot(), host.read("/proc/self/mountinfo"));
    let sleepers = || host.try_sh("pgrep -cf '^sleep 700[12]'").stdout.trim().to_owned();
    for signal in ["KILL", "TERM"] {
        let script = "echo $$ >/run/job; exec zester-call --local state.rehearse case";
        let mut job = host.command("sh").args(["-c", script]).stdout(Stdio::null()).spawn().unwrap();
        wait_until("the state is at work", || sleepers() == "2");
        host.call(&["state.single", "test.nop", "x"]).expect_failure("another run is in progress");
        host.sh(&format!("kill -{signal} $(cat /run/job)"));
        job.wait().unwrap();
        wait_until("its processes have gone", || {
            sleepers() == "0" && host.try_sh("pgrep -f 'zester-call [-]'").status != 0
        });
        host.assert_is(&before);
        assert_eq!(host.read("/proc/self/mountinfo"), mounts);
    }
    assert_eq!(host.call(&["state.runs"]).local().as_array().unwrap().len(), 1);
    host.revert().expect_changed();
}
