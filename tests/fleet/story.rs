//! The everyday work: users, states, pillar and files from the master.

use zester_testhost::{Fleet, json};

use crate::{has_user, write_site};

#[test]
fn an_operator_adds_a_user_applies_a_site_and_reverts_a_failed_run() {
    let fleet = Fleet::of(&["web1", "web2", "db1"]);
    write_site(&fleet);
    let broken = "temp:\n  user.present:\n    - uid: 2600\nboom: test.fail_without_changes\n";
    fleet.master.write("/srv/salt/broken.sls", broken);

    let added = fleet.run(&["web*", "user.present", "deploy", "uid=1500"]).expect_success();
    assert!(added.says("Function: user.present") && added.says("Summary for web2"), "{added}");
    assert_eq!(fleet.minion("web2").sh("id -u deploy"), "1500");
    assert!(!has_user(&fleet, "db1", "deploy"));

    fleet.run(&["web*", "state.apply"]).expect_success();
    assert_eq!(fleet.minion("web2").read("/srv/site.conf"), "web for-web2\n");
    assert_eq!(fleet.ask(&["db1", "pillar.items"]), json!({"db1": {}}));

    let before = fleet.minion("web1").snapshot();
    fleet.run(&["web*", "state.apply", "broken"]).expect_failure("Failed:    1");
    assert!(has_user(&fleet, "web1", "temp"));
    assert!(fleet.run(&["web*", "state.revert"]).expect_success().says(": state.apply broken"));
    fleet.minion("web1").assert_is(&before);
}

#[test]
fn a_job_sees_the_masters_files_as_they_are_now() {
    let fleet = Fleet::of(&["web1"]);
    let (master, web1) = (&fleet.master, fleet.minion("web1"));
    let copy = |source: &str| fleet.run(&["web1", "file.managed", "/srv/copy", &format!("source=salt://{source}")]);
    let checksum = |host: &zester_testhost::TestHost, path: &str| host.sh(&format!("sha256sum <{path}"));
    for make in ["head -c 2500000 /dev/urandom", "echo short", "true"] {
        master.sh(&format!("{make} >/srv/salt/data"));
        copy("data").expect_success();
        assert_eq!(checksum(web1, "/srv/copy"), checksum(master, "/srv/salt/data"));
    }
    master.sh("cd /srv/salt; rm data; mkdir data; echo inner >data/file");
    copy("data").expect_failure("not found");
    copy("data/file").expect_success();
    web1.write("/var/cache/zester/minion/files/base/data/file", "damaged");
    copy("data/file").expect_success();
    assert_eq!(web1.read("/srv/copy"), "inner\n");
}

#[test]
fn zester_call_works_through_the_master_and_says_when_it_cannot() {
    let fleet = Fleet::of(&["web1"]);
    write_site(&fleet);
    let web1 = fleet.minion("web1");
    web1.run("zester-call", &["state.apply"]).expect_success();
    assert_eq!(web1.read("/srv/site.conf"), "web for-web1\n");
    fleet.master.stop_daemon("TERM");
    web1.run("zester-call", &["state.apply"]).expect_failure("To run without one, use --local");
}

#[test]
fn secret_arguments_are_neither_shown_nor_kept_by_the_minion() {
    let fleet = Fleet::of(&["web1"]);
    let web1 = fleet.minion("web1");
    let sls = format!(
        "cmd.run:\n    - name: {}\n    - env: {{KEY: {{{{ pillar.key }}}}}}\n",
        crate::GATED.replace("finished", "$KEY")
    );
    fleet.master.write("/srv/salt/slow.sls", format!("slow:\n  {sls}"));
    let jid = fleet.publish(&["web1", "state.apply", "slow", "pillar={key: swordfish}"]);
    web1.wait_for_file("/run/starts");
    let running = web1.call(&["saltutil.find_job", &jid]);
    assert!(running.says("slow") && !running.says("swordfish"), "{running}");

    fleet.master.stop_daemon("KILL");
    web1.write("/run/gate", "").wait_for_log("waits for the master");
    web1.wait_for_file(&format!("/var/lib/zester/minion/jobs/{jid}.return"));
    assert_eq!(web1.try_sh("grep -rl swordfish /var/lib/zester/minion /var/cache/zester /run/daemon.log").stdout, "");
}
