//! zester's minion and command beside real Salt.

use zester_testhost::{Fleet, Vendor, json, salt_programs};

use crate::{GATED, has_user, minions_in, write_site};

#[test]
fn zester_minions_serve_a_real_salt_master() {
    let mut fleet = Fleet::new(Vendor::Salt, "nodegroups:\n  edge: G@role:web");
    write_site(&fleet);
    fleet.master.sh("head -c 2500000 /dev/urandom >/srv/salt/large");
    fleet.add("web1", Vendor::Zester, "");
    fleet.add("db1", Vendor::Zester, "mine_functions:\n  test.ping: []");
    fleet.form();
    let web1 = fleet.minion("web1");

    let applied = fleet.run(&["-C", "N@edge and I@token:for-*", "state.apply"]).expect_success();
    assert!(applied.says("Summary for web1") && !applied.says("db1"), "{applied}");
    assert_eq!(web1.read("/srv/site.conf"), "web for-web1\n");
    fleet.run(&["web1", "file.managed", "/srv/large", "source=salt://large"]).expect_success();
    assert_eq!(web1.sh("sha256sum </srv/large"), fleet.master.sh("sha256sum </srv/salt/large"));
    fleet.run(&["web1", "state.revert"]).expect_success();
    assert!(!web1.exists("/srv/large") && web1.exists("/srv/site.conf"));
    assert_eq!(web1.run("zester-call", &["--out=json", "mine.get", "*", "test.ping"]).local(), json!({"db1": true}));

    let by_client = |arguments: &str| {
        let script = format!(
            "import json, salt.client\nprint(json.dumps(salt.client.LocalClient().cmd('web1', {arguments}, timeout=60)))"
        );
        fleet.master.run(&salt_programs().join("python").to_string_lossy(), &["-c", &script]).json()["web1"].take()
    };
    assert_eq!(by_client("['test.ping'], [[]]"), json!({"test.ping": true}));
    assert_eq!(by_client("['test.echo'], [['x']]"), json!({"test.echo": "x"}));
    fleet.run(&["--module-executors=[sudo]", "web1", "cmd.run", "touch /run/ran"]).expect_failure("has sudo");
    assert!(!web1.exists("/run/ran"));
    fleet.master.write("/srv/salt/why?", "because");
    assert_eq!(web1.run("zester-call", &["--out=json", "cp.get_file_str", "salt://why?"]).local(), "because");

    let jid = fleet.publish(&["web1", "cmd.run", GATED]);
    web1.wait_for_file("/run/starts");
    assert_eq!(fleet.ask(&["web1", "saltutil.find_job", &jid])["web1"]["jid"], jid);
    fleet.master.sh("kill -KILL -- -$(cat /run/daemon.pid)");
    web1.write("/run/gate", "").wait_for_log("waits for the master");
    fleet.master.start_daemon(&Vendor::Salt.program("-master"));
    fleet.wait_for("*");
    assert_eq!(fleet.cached_return(&jid, "web1"), "finished");
}

#[test]
fn the_command_drives_a_real_salt_minion_and_zester_then_takes_its_place() {
    let mut fleet = Fleet::new(Vendor::Zester, "");
    fleet.add("web1", Vendor::Salt, "");
    fleet.form();
    let web1 = fleet.minion("web1");
    fleet.run(&["-G", "role:web", "-b", "1", "user.present", "deploy", "uid=1500"]).expect_success();
    assert!(has_user(&fleet, "web1", "deploy"));
    assert_eq!(fleet.ask(&["-t", "1", "web1", "test.sleep", "3"]), json!({"web1": true}));
    let twice = ["web1", "cmd.run,cmd.run", "false", ",", "true"];
    fleet.run(&twice).expect_failure("web1 returned only the last result of cmd.run");

    web1.stop_daemon("TERM");
    let salts_files = web1.sh("find /etc/salt -type f -exec sha256sum {} +");
    web1.start_daemon("zester-minion");
    web1.wait_for_log("/etc/salt");
    fleet.wait_for("web1");
    assert_eq!(minions_in(&fleet.ask(&["-G", "role:web", "grains.get", "zesterversion"])), "web1");
    // Salt's rules hold: the same state changes nothing, and a new user gets a home.
    assert!(!fleet.run(&["web1", "user.present", "deploy", "uid=1500"]).expect_success().says("changed="));
    fleet.run(&["web1", "user.present", "ana"]).expect_success();
    assert!(web1.exists("/home/ana") && !web1.exists("/etc/zester"));
    assert_eq!(web1.sh("find /etc/salt -type f -exec sha256sum {} +"), salts_files);
}
