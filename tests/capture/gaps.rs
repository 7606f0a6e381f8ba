//! What capture cannot see or save is reported, when the command runs and when it is reverted.

use zester_testhost::TestHost;

use crate::scenes::{force, traced};

#[test]
fn a_gap_keeps_a_command_from_being_undone_without_force() {
    let host = TestHost::new();
    host.sh(r"cd /srv; truncate -s 65M large; printf 'SQLite format 3\0' >app.db; mkdir cluster mount; touch cluster/PG_VERSION");
    let python = |call: &str| format!("/usr/bin/python3 -Bc 'import ctypes; libc = ctypes.CDLL(None); {call}'");
    let has_rings = host.try_sh(&python("exit(libc.syscall(425, 1, bytes(120)) < 0)")).status == 0;
    let ring = python("libc.syscall(425, 1, bytes(120))");
    let cases = [
        ("echo >>/srv/large", "/srv/large is larger than 64 MiB"),
        ("echo >>/srv/app.db", "/srv/app.db is an SQLite database"),
        ("touch /srv/cluster/table", "/srv/cluster is a database's folder"),
        ("exec 3>/srv/log; sleep 600 &>/dev/null &", "still has /srv/log open for writing"),
        ("strace -o /dev/null true", "it traced a program itself"),
        ("unshare --mount mount -t tmpfs none /srv/mount", "it changed its mounts"),
        ("kill -KILL $(awk '/TracerPid/ { print $2 }' /proc/self/status)", "the tracer was killed"),
        (&ring, "it used io_uring"),
    ];
    for (command, gap) in cases.into_iter().filter(|(command, _)| has_rings || *command != ring) {
        let applied = host.apply(&traced(&format!("touch /srv/seen; {command}"))).expect_changed();
        assert!(applied.state("job")["warnings"].to_string().contains(gap), "{applied}");
        let held = host.revert().expect_success();
        assert!(held.state("job")["not_revertible"] == true && held.says(gap) && host.exists("/srv/seen"), "{held}");
        assert!(force(&host).expect_changed().says("Removed /srv/seen") && !host.exists("/srv/seen"));
    }
    host.sh("mkdir -p -m 750 /srv/top/deep; echo saved >/srv/top/deep/file");
    host.apply(&traced("rm /srv/top/deep/file; strace -o /dev/null rm -r /srv/top")).expect_changed();
    force(&host).expect_changed();
    assert_eq!(host.sh("stat -c %a /srv/top/deep; cat /srv/top/deep/file"), "750\nsaved");

    let untouched = host.apply(&traced("exec 3<>/srv/large")).expect_changed();
    assert!(!untouched.says("not revertible"), "{untouched}");
}

#[test]
fn what_lies_beyond_files_is_named_and_a_daemon_runs_on_untraced() {
    let host = TestHost::new();
    let command =
        "touch /srv/seen; sleep 600 &>/dev/null & echo $! >/run/pid; until grep -q sleep /proc/$!/comm; do :; done";
    host.apply(&traced(command)).expect_changed();
    assert_eq!(host.sh("awk '/TracerPid/ { print $2 }' /proc/$(cat /run/pid)/status"), "0");
    assert!(host.revert().expect_changed().says("not revertible: what `sleep`, which the command left running"));
    assert!(!host.exists("/srv/seen"));

    // The disposable host has a name of its own.
    host.apply(&traced("hostname renamed")).expect_changed();
    assert!(host.revert().says("not revertible: what the command changed in the running kernel"));

    host.apply("job: {cmd.run: [name: 'true', bg: true, capture: true]}").expect_changed();
    assert!(host.revert().says("not revertible: the effects of a command in the background"));
}

#[test]
fn a_full_journal_ends_the_trace_and_not_the_command() {
    let host = TestHost::new();
    host.sh(
        "mkdir -p /var/lib/zester; mount -t tmpfs -o size=1m none /var/lib/zester; head -c 2M /dev/urandom >/srv/file",
    );
    let applied = host.apply(&traced("rm /srv/file; touch /srv/after")).expect_changed();
    assert!(applied.says("saving stopped") && host.exists("/srv/after"), "{applied}");
    assert!(host.revert().says("not revertible"));
}
