//! `state.audit`.

use zester_testhost::{Json, TestHost, json};

use crate::{Accounts, group, hash, host, state, user};

const APP: &str = "groupadd -g 3001 red; groupadd -g 3002 green; useradd -u 2001 -s /bin/sh -G red app";

/// The exit status and the entries. It insists that the host did not change.
#[track_caller]
fn audit(host: &TestHost, sls: &str) -> (i32, Vec<Json>) {
    let before = host.snapshot();
    let reply = host.write("/srv/salt/case.sls", sls).call(&["state.audit", "case"]);
    host.assert_is(&before);
    (reply.status, reply.local()["states"].as_array().cloned().unwrap_or_default())
}

fn statuses(entries: &[Json]) -> Vec<&str> {
    entries.iter().map(|entry| entry["status"].as_str().unwrap()).collect()
}

fn dimensions(entry: &Json) -> String {
    let all = entry["dimensions"].as_array().unwrap().iter().map(|it| format!("{}={}", it["dimension"], it["status"]));
    all.collect::<Vec<_>>().join(" ").replace('"', "")
}

#[test]
fn each_declared_dimension_is_reported_with_both_sides() {
    let arguments = "uid: 2002; group: app; groups: [green]; shell: /bin/bash; home: /home/app";
    let sls = user("app", &format!("{arguments}; create_home: true; system: true")) + &group("red", "gid: 3009");
    let (status, entries) = audit(&host("strict", APP), &sls);
    assert_eq!((status, statuses(&entries)), (7, vec!["DRIFT", "DRIFT"]));
    assert_eq!(dimensions(&entries[0]), "state=PASS uid=DRIFT group=PASS groups=DRIFT home=PASS shell=DRIFT");
    let uid = json!({"dimension": "uid", "status": "DRIFT", "observed": 2001, "desired": 2002});
    assert_eq!(entries[0]["dimensions"][1], uid);
    assert_eq!(dimensions(&entries[1]), "state=PASS gid=DRIFT");
}

#[test]
fn a_password_hash_hides_both_sides_of_every_dimension() {
    let host = host("strict", APP);
    host.seal("hash.age", &hash('s'));
    let (status, entries) =
        audit(&host, &user("app", "uid: 2001; shell: /bin/bash; password_hash: {secret: hash.age}"));
    assert_eq!((status, dimensions(&entries[0])), (7, "state=PASS uid=PASS shell=DRIFT password_hash=DRIFT".into()));
    let mut sides =
        entries[0]["dimensions"].as_array().unwrap().iter().flat_map(|it| [&it["observed"], &it["desired"]]);
    assert!(sides.all(|side| side == "[redacted]"));
}

#[test]
fn what_does_not_exist_yet_is_drift_until_it_is_applied() {
    let sls = group("ops", "")
        + &user("new", "group: ops; create_home: true")
        + &state("file.managed", "/srv/own", "user: new; group: ops; contents: x")
        + &state("ssh_auth.present", "AAAA", "user: new")
        + &state("user.absent", "app", "");
    let host = host("strict", APP);
    let (status, entries) = audit(&host, &sls);
    assert_eq!((status, statuses(&entries)), (7, vec!["DRIFT"; 5]));
    host.apply(&sls).expect_changed();
    let (status, entries) = audit(&host, &sls);
    assert_eq!((status, statuses(&entries)), (0, vec!["PASS"; 5]));
}

#[test]
fn commands_and_guards_are_not_run_and_do_not_count() {
    let sls = state("cmd.run", "touch /srv/ran", "") + &user("new", "unless: touch /srv/asked") + &user("root", "");
    let host = host("zester", "");
    let (status, entries) = audit(&host, &sls);
    assert_eq!((status, statuses(&entries)), (0, vec!["NOT_AUDITABLE", "NOT_AUDITABLE", "PASS"]));
    assert_eq!(host.call(&["state.runs"]).local(), json!([]));
}

#[test]
fn an_error_outranks_drift_and_stops_nothing() {
    let sls = state("file.managed", "/etc/passwd", "source: salt://nosuch; mode: '0600'; failhard: true")
        + &state("file.managed", "/srv/new", "source: salt://nosuch")
        + &user("new", "require: [{file: /etc/passwd}]")
        + &state("nosuch.function", "x", "");
    let host = host("zester", "");
    let (status, entries) = audit(&host, &sls);
    assert_eq!((status, statuses(&entries)), (6, vec!["ERROR", "ERROR", "DRIFT", "ERROR"]));
    assert_eq!(audit(&host, "{{ broken").0, 6);
}
