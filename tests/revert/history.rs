//! What changed on a host, and who did it.

use zester_testhost::{TestHost, json};

use crate::scenes::{latest, managed, runs};

fn history(host: &TestHost, name: &str) -> Vec<String> {
    let runs = host.call(&["state.history", name, "test=True"]).expect_success().local();
    let steps = runs.as_array().unwrap().iter().flat_map(|run| run["steps"].as_array().unwrap());
    let changes = steps.flat_map(|step| step["changes"].as_array().unwrap());
    changes.map(|it| format!("{} {}", it["name"].as_str().unwrap(), it["change"].as_str().unwrap())).collect()
}

#[test]
fn the_history_of_a_path_or_an_account_has_the_newest_first() {
    let host = TestHost::new();
    host.write("/srv/app/old/é \"x\"", "x").sh("ln -s app /srv/current; groupadd ops");
    host.apply(&(managed("/srv/app/conf", "one") + &managed("/srv/apple", "x") + "cy: user.present")).expect_changed();
    host.apply("/srv/app/conf: {file.managed: [mode: '0600', replace: false]}\n/srv/app/old: file.absent")
        .expect_changed();
    host.apply("cy: {user.present: [shell: /bin/false, groups: [ops]]}").expect_changed();
    let conf = ["/srv/app/conf mode from 0644 to 0600", "/srv/app/conf created"];
    assert_eq!(history(&host, "/srv/current/conf"), conf);
    assert_eq!(history(&host, "/srv/app/"), [conf[0], "/srv/app/old removed, with 1 below it", conf[1]]);
    assert_eq!(history(&host, "/srv/app/old/é \"x\""), ["/srv/app/old/é \"x\" removed"]);
    assert_eq!(
        history(&host, "cy"),
        ["cy shell from '/bin/sh' to '/bin/false'", "cy joined ops", "cy created", "cy created"]
    );
    assert_eq!(history(&host, "ops"), ["ops cy joined"]);
    assert!(history(&host, "/etc/passwd").len() == 2 && history(&host, "nginx").is_empty());
}

#[test]
fn a_run_shows_its_diffs_after_later_edits_and_hides_what_it_hid() {
    let host = TestHost::new();
    host.sh("echo old | tee /srv/a /srv/quiet /srv/hidden-name; echo '@daily old' | crontab -");
    host.apply(
        "/srv/a: {file.managed: [contents: new]}
new: {cron.present: [special: '@hourly']}
/srv/quiet: {file.managed: [contents: swordfish, show_changes: false]}
one: {file.managed: [name: /srv/hidden-name, contents: swordfish, sensitive: true]}
daemon: {user.present: [password: $6$swordfish$swordfish]}",
    )
    .expect_changed();
    host.write("/srv/a", "later").sh("crontab -r");
    let shown = host.call(&["state.show_run", &latest(&host)]).expect_success();
    assert_eq!(shown.local()["steps"][0]["diff"], "--- /srv/a\n+++ /srv/a\n@@ -1 +1 @@\n-old\n+new\n");
    assert!(shown.says("+@hourly new") && shown.says("password changed"), "{shown}");
    assert!(!shown.says("swordfish") && !shown.says("hidden-name"), "{shown}");
    host.call(&["state.show_run", "20200101000000000000"]).expect_failure("has no run");
}

#[test]
fn the_list_of_runs_says_who_ran_and_who_reverted_each() {
    let host = TestHost::new();
    host.apply(&(managed("/srv/a", "new") + "'true': cmd.run")).expect_changed();
    host.sh("SUDO_USER=night zester-call --local state.revert");
    let run = &runs(&host)[0];
    assert_eq!(
        json!([run["by"], run["reverted_by"], run["not_revertible"]]),
        json!(["root (local)", "sudo_night (local)", 1])
    );
    let table = host.sh("zester-call --local state.runs");
    assert!(table.contains("TIME (UTC)") && table.contains("reverted by sudo_night (local) at 20"), "{table}");
}

#[test]
fn a_relative_path_is_refused_and_not_taken_for_a_name() {
    TestHost::new().call(&["state.history", "etc/hosts"]).expect_failure("needs an absolute path");
}
