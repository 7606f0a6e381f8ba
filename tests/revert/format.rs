//! A journal of format 1, kept as it was written. Every later release has to undo it.

use std::collections::BTreeSet;

use zester_host::undo::{Journal, Retention};
use zester_testhost::{TestHost, project};

use crate::scenes::{JOURNAL, statuses};

#[test]
fn a_run_recorded_in_format_1_is_undone() {
    let (host, fixture) = (TestHost::new(), project().join("tests/revert/format-1"));
    let read = |name| std::fs::read_to_string(fixture.join(name)).unwrap();
    host.sh(&read("before.sh"));
    let before = host.snapshot();
    host.apply_with(&read("run.sls"), &["journal=False"]).expect_changed();
    host.sh(&format!("rm -r {JOURNAL}/*; cp -r '{}'/journal/* {JOURNAL}", fixture.display()));
    let reverted = vec!["reverted"; std::fs::read_dir(fixture.join("journal")).unwrap().count() - 1];
    assert_eq!(statuses(&host), [vec!["complete"], reverted].concat());
    assert!(host.revert().expect_changed().says("not revertible"));
    host.assert_is(&before);
}

/// A new kind adds a run with its record to the fixture. The runs that are there never change.
#[test]
fn the_fixture_has_a_readable_record_of_every_kind() {
    let kinds = zester_engine::registry().undo_kinds();
    let runs = Journal::new(project().join("tests/revert/format-1/journal"), Retention::default()).runs().unwrap();
    let found: BTreeSet<_> = runs.iter().flat_map(|run| kinds.found_in(run).unwrap()).collect();
    assert_eq!(found, kinds.names().map(str::to_owned).collect());
}

#[test]
fn content_saved_in_pieces_a_hold_and_the_list_of_gone_runs_are_read() {
    let (host, fixture) = (TestHost::new(), project().join("tests/revert/format-1"));
    host.sh(&format!(
        "mkdir -p -m 700 {JOURNAL}; cd '{}'; cp -r gone hold journal/000000-* {JOURNAL}",
        fixture.display()
    ));
    let run = host.call(&["state.show_run"]).expect_success().local();
    assert!(run["steps"][1]["diff"].as_str().unwrap().contains("-300\n+edited\n"), "{run}");
    assert_eq!(run["reverted_by"], "root (local)");
    assert_eq!(host.call(&["state.latest_run"]).local()["hold"], "set by root at 2026-01-01T00:00:00Z");
    host.call(&["state.revert", "20250101000000000000"]).expect_failure("was pruned");
}

#[test]
fn the_places_of_secrets_are_read() {
    let (host, fixture) = (TestHost::new(), project().join("tests/revert/format-1/secret-places"));
    host.sh(&format!("mkdir -p -m 700 {JOURNAL}; cp '{}' {JOURNAL}; echo key=sesame >/srv/conf", fixture.display()));
    assert_eq!(host.call(&["file.read", "/srv/conf"]).local(), "key=<redacted>\n");
}

#[test]
fn a_covered_record_in_format_1_is_undone() {
    let host = TestHost::new();
    let before = host.snapshot();
    let sls = "/srv/fresh/file: {file.managed: [contents: new, makedirs: true, mode: '0644', dir_mode: '0755']}";
    host.apply(sls).expect_changed();
    host.sh(&format!("cp '{}/tests/revert/format-1/covered.log' {JOURNAL}/*/log", project().display()));
    host.revert().expect_changed();
    host.assert_is(&before);
}

#[test]
fn an_announcement_in_format_1_is_followed_after_a_loss_of_power() {
    let host = TestHost::new();
    let before = host.snapshot();
    host.apply(
        "/srv/first: file.managed\n/srv/a: {file.directory: [mode: '0755']}\n/srv/a/b: {file.managed: [contents: new]}",
    )
    .expect_changed();
    host.sh(&format!("cp '{}/tests/revert/format-1/announced.log' {JOURNAL}/*/log", project().display()));
    host.revert().expect_changed();
    host.assert_is(&before);
}
