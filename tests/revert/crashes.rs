//! `strace` kills the program on entering its Nth call of one kind, for every N.

use std::collections::BTreeMap;

use zester_testhost::{Json, Reply, TestHost};

use crate::scenes::{ACCOUNTS, FILES, JOURNAL, furnished, kept, managed, populate};

/// Every call that writes to the journal or to a file, or syncs one.
const WRITING: &str = "pwrite64,fdatasync,fsync,syncfs,ftruncate,renameat,renameat2,unlinkat,mkdirat,symlinkat,linkat,\
    fchownat,fchmod,fsetxattr,fremovexattr,utimensat";
/// A kill at these falls before and after each journal write, each change, and each tool.
const BOUNDARIES: &str = "pwrite64,fdatasync,renameat,renameat2,wait4";

const APPLY: &[&str] = &["state.apply", "case"];
const REVERT: &[&str] = &["state.revert"];

/// The tools that it starts are left alone, and have ended when this returns.
fn traced(host: &TestHost, options: &[&str], call: &[&str]) -> Reply {
    let strace = ["-f", "-qq", "-o", "/tmp/trace"];
    host.run("strace", &[&strace, options, &["zester-call", "--local", "--out=json"], call].concat())
}

/// Runs `call` to its end, and returns each point at which it can be killed.
fn points(host: &TestHost, calls: &str, call: &[&str]) -> Vec<(String, usize)> {
    traced(host, &["-b", "execve", "-e", &format!("trace={calls}")], call).expect_changed();
    let mut counts = BTreeMap::<String, usize>::new();
    let trace = host.read("/tmp/trace");
    let names = trace.lines().filter_map(|line| Some(line.split_whitespace().nth(1)?.split_once('(')?.0));
    names.map(|name| (name.to_owned(), *counts.entry(name.to_owned()).and_modify(|n| *n += 1).or_insert(1))).collect()
}

fn kill_at(host: &TestHost, (name, number): &(String, usize), call: &[&str]) {
    let (trace, inject) = (format!("trace={name}"), format!("inject={name}:signal=KILL:when={number}"));
    let reply = traced(host, &["-b", "execve", "-e", &trace, "-e", &inject], call);
    assert_eq!(reply.status, 137, "it outlived {name} #{number}: {reply}");
}

/// Kills the run, or else its revert, at every point. One more revert then has to give back the original host.
fn survives_every_kill(host: &TestHost, sls: &str, calls: &str, victim: &[&str]) {
    host.write("/srv/salt/case.sls", sls);
    let original = host.snapshot();
    let start_afresh = || {
        host.sh(&format!("rm -rf {JOURNAL}; mkdir -p -m 700 {JOURNAL}"));
        if victim == REVERT {
            host.call(APPLY).expect_changed();
        }
    };
    start_afresh();
    let points = points(host, calls, victim);
    host.revert().expect_success();
    assert!(points.len() > 20, "{points:?}");
    for point in &points {
        start_afresh();
        kill_at(host, point, victim);
        let reverted = host.revert();
        let differences = original.differences(&host.snapshot());
        assert!(
            reverted.status == 0 && differences.is_empty(),
            "after {point:?}: {}\n{reverted}",
            differences.join("\n")
        );
    }
    println!("{} crash points", points.len());
}

fn populated() -> TestHost {
    let host = furnished();
    populate(&host);
    host
}

#[test]
fn a_run_on_files_killed_at_any_write_is_undone() {
    survives_every_kill(&furnished(), FILES, WRITING, APPLY);
}

#[test]
fn a_revert_of_files_killed_at_any_write_can_be_run_again() {
    survives_every_kill(&furnished(), FILES, WRITING, REVERT);
}

#[test]
fn a_mixed_run_killed_around_any_change_is_undone() {
    survives_every_kill(&populated(), ACCOUNTS, BOUNDARIES, APPLY);
}

#[test]
fn a_mixed_revert_killed_around_any_change_can_be_run_again() {
    survives_every_kill(&populated(), ACCOUNTS, BOUNDARIES, REVERT);
}

#[test]
fn a_revert_killed_while_a_directory_and_a_file_change_places_can_be_run_again() {
    let host = TestHost::new();
    host.sh("mkdir -p /srv/salt /srv/out /tmp/new/was-file /tmp/new/many; cd /tmp/new; touch was-file/a many/{1..16}
        tar cf /srv/salt/new.tar *; echo old > /srv/out/was-file");
    let sls = "/srv/out: {archive.extracted: [source: 'salt://new.tar', enforce_toplevel: false, force: true]}";
    survives_every_kill(&host, sls, "unlinkat,renameat,renameat2,pwrite64,fdatasync,fchmod,utimensat,syncfs", REVERT);
}

#[test]
fn a_revert_of_several_runs_killed_at_any_write_holds_the_host_and_can_be_run_again() {
    let host = TestHost::new();
    host.sh("seq 2000 >/srv/list; ln /srv/list /srv/twin");
    let (original, since) = (host.snapshot(), ["state.revert", "since=1h", "hold=True"]);
    let start_afresh = || {
        host.sh(&format!("rm -rf {JOURNAL}"));
        for run in 1..3 {
            let edit = |line| {
                format!(
                    "e{line}: {{file.replace: [name: /srv/list, pattern: ^{line}{run}$, repl: x, backup: false]}}\n"
                )
            };
            host.apply(&[edit(1), edit(150), managed("/srv/a", &run.to_string())].concat()).expect_changed();
        }
        host.snapshot()
    };
    start_afresh();
    for point in &points(&host, WRITING, &since) {
        let applied = start_afresh();
        kill_at(&host, point, &since);
        assert!(
            host.exists(&format!("{JOURNAL}/hold")) || applied.differences(&host.snapshot()).is_empty(),
            "{point:?}"
        );
        host.call(&since).expect_success();
        host.assert_is(&original);
    }
}

#[test]
fn a_bind_mounted_file_is_restored_after_a_kill_in_mid_write() {
    let host = TestHost::new();
    host.sh("echo 'a rather long line' > /srv/real; touch /srv/mounted; mount --bind /srv/real /srv/mounted");
    host.write("/srv/salt/case.sls", "/srv/mounted: {file.managed: [contents: short]}");
    // The first call cuts the new log to length, and the second would cut off the old content's tail.
    kill_at(&host, &("ftruncate".to_owned(), 2), APPLY);
    assert_eq!(host.read("/srv/real"), "short\ner long line\n");
    host.revert().expect_changed();
    assert_eq!(host.read("/srv/real"), "a rather long line\n");
}

#[test]
fn every_change_starts_after_its_record_and_saved_data_are_synced() {
    let host = populated();
    host.write(
        "/srv/salt/case.sls",
        [ACCOUNTS, &FILES.replacen("/srv/site/app.conf", "/srv/site/other.conf", 1)].concat(),
    );
    traced(&host, &["-y", "-s", "100", "-e", &format!("trace={WRITING},execve")], APPLY).expect_changed();
    let (mut under_way, mut log_unsynced, mut data_unsynced, mut changes) = (0, false, false, 0);
    for line in host.read("/tmp/trace").lines().skip(1).filter(|line| line.contains('(') && !line.contains("resumed>"))
    {
        let is_sync = line.contains("sync(") || line.contains("syncfs(");
        if line.contains("/log>") && line.contains(JOURNAL) {
            if line.contains(r#"{\"intent\""#) {
                assert!(!data_unsynced, "a record went ahead of its data: {line}");
                (under_way, log_unsynced) = (under_way + 1, !line.contains(r#"\"covered\":true"#));
            }
            under_way -= i32::from(line.contains(r#"{\"outcome\""#));
            log_unsynced &= !is_sync;
        } else if line.contains("/data>") && line.contains(JOURNAL) {
            data_unsynced = !is_sync;
        } else if !is_sync && !line.contains("</memfd:") {
            assert!(under_way > 0 && !log_unsynced, "no synced record covers {line}");
            changes += 1;
        }
    }
    assert!(changes > 30, "the trace shows only {changes} changes");
}

#[test]
fn new_files_share_the_sync_of_a_record_that_names_them() {
    let host = TestHost::new();
    host.sh(
        "echo old >/srv/old; mkdir -p /srv/salt/tree/sub; touch /srv/salt/tree/1 /srv/salt/tree/2 /srv/salt/tree/sub/3",
    );
    let file = |path: &str| managed(&format!("/srv/{path}"), "new");
    let steps = [
        [file("first"), file("announces"), "/srv/a: file.directory\n".into(), file("a/b"), file("c")].concat(),
        [file("old"), file("announces-again"), file("d")].concat(),
        "/srv/unrecorded: {file.directory: [revert: false]}\n'true': cmd.run\n".into(),
        "/srv/tree: {file.recurse: [source: 'salt://tree']}".into(),
    ];
    host.apply(&steps.concat()).expect_changed();
    let (mut announced, mut covered) = (Vec::new(), Vec::new());
    for line in host.sh(&format!(r#"grep -o '{{"intent".*' {JOURNAL}/*/log"#)).lines() {
        let intent = &line.parse::<Json>().unwrap()["intent"];
        let path = &intent["undo"]["tops"][0];
        if intent["covered"] == true {
            assert!(announced.contains(path), "{line}");
            covered.push(path.as_str().unwrap().to_owned());
        } else {
            announced = intent["ahead"]["paths"].as_array().into_iter().flatten().map(|it| it[0].clone()).collect();
        }
    }
    let shared = ["a", "a/b", "c", "d", "tree/sub", "tree/1", "tree/2", "tree/sub/3"];
    assert_eq!(covered, shared.map(|path| format!("/srv/{path}")));
}

#[test]
fn a_tool_that_dies_between_two_account_files_is_undone() {
    let host = populated();
    let original = host.snapshot();
    for sls in ["cy: {user.present: [groups: [ops], createhome: true]}", "ana: {user.absent: [purge: true]}"] {
        host.write("/srv/salt/case.sls", sls);
        // The tools use `rename`, and zester does not.
        let died_at = |number: &usize| {
            let applied = traced(
                &host,
                &["-e", "trace=rename", "-e", &format!("inject=rename:signal=KILL:when={number}")],
                APPLY,
            );
            host.revert().expect_success();
            host.assert_is(&original);
            applied.status != 0
        };
        let deaths = (1..20).take_while(died_at).count();
        assert!((4..19).contains(&deaths), "{deaths}");
        println!("{deaths} crash points");
    }
}

#[test]
fn an_edit_that_cannot_be_told_from_an_unwatched_tools_work_is_kept() {
    let host = TestHost::new();
    host.sh("echo '@daily old' | crontab -");
    host.write("/srv/salt/case.sls", "new: {cron.present: [special: '@hourly']}");
    let original = host.snapshot();
    let outcome = points(&host, "pwrite64", APPLY).into_iter().nth_back(1).unwrap();
    host.revert().expect_changed();
    kill_at(&host, &outcome, APPLY);
    host.sh("crontab -l | grep new; echo '@weekly theirs' | crontab -");
    assert!(host.revert().expect_changed().says("/kept/"));
    host.assert_is(&original);
    assert!(kept(&host).contains("theirs"));
}
