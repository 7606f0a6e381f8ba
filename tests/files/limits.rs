//! Input that is too large, and work that stops half-way.

use crate::{assert_refused, host_with, sls};

#[test]
fn a_pipe_and_a_huge_file_are_not_read() {
    let host =
        host_with("mkfifo pipe; truncate -s 129M /run/huge; head -c 4000001 /dev/zero | tr '\\0' '\\n' >/run/long");
    host.call(&["file.get_hash", "/t/pipe"]).expect_failure("not a regular file");
    host.call(&["file.read", "/run/huge"]).expect_failure("128 MiB");
    host.apply(&sls("/run/long file.append text: x")).expect_failure("limit of 4000000");
}

#[test]
fn an_archive_that_is_too_deep_or_cannot_fit_is_refused() {
    let host = host_with(
        "mkdir app small; mount -t tmpfs -o size=4m small small; head -c 9M /dev/zero >app/big; tar -czf big.tgz app
         tar -czf deep.tgz --transform \"s,^,$(printf 'd/%.0s' {1..201}),\" app; rm app/big",
    );
    assert_refused(&host, &[("/t/deep archive.extracted source: /t/deep.tgz", "200 levels")]);
    host.apply(&sls("/t/small/out archive.extracted source: /t/big.tgz")).expect_failure("No space left for");
    assert_eq!(host.sh("ls -A /t/small"), "");
}

#[test]
fn a_move_that_cannot_fit_leaves_no_half_of_a_target() {
    let host = host_with("mkdir tree small; mount -t tmpfs -o size=1m small small; echo a >tree/a; seq 400000 >tree/b");
    let states = sls("/t/small/tree file.rename source: /t/tree");
    host.apply(&states).expect_failure("No space left");
    assert_eq!(host.sh("ls -A /t/small; ls /t/tree"), "a\nb");
    host.sh("mount -o remount,size=8m /t/small");
    host.apply(&states).expect_changed();
    assert_eq!(host.sh("tail -n1 /t/small/tree/b"), "400000");
}

#[test]
fn a_recurse_that_fails_reports_what_it_wrote() {
    let host = host_with(
        "mkdir out /srv/salt/d; echo new | tee /srv/salt/d/{1,2}; touch out/2; mount --bind -o ro out/2 out/2",
    );
    let reply = host.apply(&sls("/t/out file.recurse source: salt://d")).expect_failure("/t/out/2");
    let changes = &reply.states()[0]["changes"];
    assert!(changes["/t/out/1"].is_object() && changes["/t/out/2"].is_null(), "{changes}");
}
