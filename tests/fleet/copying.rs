//! `zester-cp`.

use zester_testhost::{Fleet, json};

/// To `web1`, which may be Salt's minion.
pub fn copies_files_and_folders(fleet: &Fleet) {
    let (master, web1) = (&fleet.master, fleet.minion("web1"));
    let copy = |args: &[&str]| master.run("zester-cp", &[&["--out=json", "-t", "60"], args].concat());
    master.write("/srv/tree/note", "hi").write("/srv/tree/sub/nothing", "");
    master.sh("cd /srv/tree; mkdir empty; head -c 600000 /dev/urandom >tool; chmod 750 tool");
    assert_eq!(
        copy(&["web*", "/srv/tree/note", "/srv/renamed"]).expect_success().json(),
        json!({"web1": {"/srv/renamed": true}})
    );
    copy(&["-C", "-G", "role:web", "/srv/tree", "/srv/into"]).expect_success();
    copy(&["-C", "-n", "web1", "/srv/tree/note", "/srv/new/plain"]).expect_success();
    let survey = "find . -type f -printf '%p %m ' -exec cksum {} ';' -o -print | sort";
    assert_eq!(web1.sh(&format!("cd /srv/into/tree; {survey}")), master.sh(&format!("cd /srv/tree; {survey}")));
    assert_eq!([web1.read("/srv/renamed"), web1.read("/srv/new/plain")], ["hi", "hi"]);
    copy(&["-C", "web1", "/srv/tree/tool", "/srv/renamed/below"]).expect_failure("/srv/renamed");
}

#[test]
fn files_reach_only_their_target_and_bad_sources_send_nothing() {
    let fleet = Fleet::of(&["web1", "db1"]);
    copies_files_and_folders(&fleet);
    fleet.master.sh("cd /srv; mkdir loop; ln -s . loop/again; touch loop/a note; mkfifo pipe; truncate -s 25M large");
    for (args, wanted) in [
        ("* /srv/tree /srv", "needs --chunked"),
        ("* /srv/large /srv", "needs --chunked"),
        ("* /srv/note /srv/absent /srv", "cannot read /srv/absent"),
        ("* /srv/note relative", "not an absolute path"),
        ("-C * /srv/note /srv/pipe /srv", "not a regular file"),
        ("-C * /srv/loop /srv", "leads to a folder that it is in"),
        ("-C * /srv/note /srv/tree/note /srv", "both become /srv/note"),
        ("nobody /srv/note /srv", "No minions matched"),
    ] {
        fleet.master.run("zester-cp", &args.split(' ').collect::<Vec<_>>()).expect_failure(wanted);
    }
    assert_eq!(fleet.minion("db1").sh("find /srv -type f"), "");
}
