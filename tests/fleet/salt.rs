//! zester's minion and command beside real Salt.

use zester_testhost::{Fleet, Vendor, json, salt_programs};

use crate::{GATED, has_user, minions_in, write_site};

#[test]
fn zester_minions_serve_a_real_salt_master() {
    let mut fleet = Fleet::new(Vendor::Salt, "nodegroups:\n  edge: G@role:web");
    write_site(&fleet);
    crate::files::write_tree(&fleet.master);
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
    crate::files::applies_the_tree(web1, &fleet.master);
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
fn a_zester_minion_obeys_a_salt_masters_tops_and_settings_and_takes_its_files() {
    let settings = "master_tops: {ext_nodes: /srv/classifier}\nstate_top: /top.sls\nstate_aggregate: true\n\
        jinja_trim_blocks: true\njinja_lstrip_blocks: true\nsalt_cp_chunk_size: 3000";
    let mut fleet = Fleet::new(Vendor::Salt, settings);
    fleet.add("web1", Vendor::Zester, "");
    fleet.form();
    let (master, web1) = (&fleet.master, fleet.minion("web1"));
    master.write("/srv/classifier", "#!/bin/sh\necho \"classes: [of_$1, common]\"").sh("chmod +x /srv/classifier");
    master.write("/srv/salt/top.sls", "base: {'*': [common]}").write("/srv/salt/common.sls", "/srv/common: file.touch");
    master.write("/srv/salt/of_web1.sls", "/srv/conf: {file.managed: [{source: 'salt://conf'}, {template: jinja}]}");
    master.write("/srv/salt/conf", "a:\n  {% if true %}\n  b: 1\n  {% endif %}\nc: 2\n");
    assert_eq!(fleet.ask(&["web1", "state.show_top"])["web1"], json!({"base": ["common", "of_web1"]}));
    fleet.run(&["web1", "state.apply"]).expect_success();
    assert_eq!(web1.read("/srv/conf"), "a:\n  b: 1\nc: 2\n");
    assert!(web1.daemon_log().contains("`state_aggregate` is not supported"));

    let copy = |args: &[&str]| master.run(&Vendor::Salt.program("-cp"), &[&["-t", "60"], args].concat());
    copy(&["web1", "/srv/classifier", "/srv/conf"]);
    assert_eq!(web1.read("/srv/conf"), master.read("/srv/classifier"));
    web1.revert().expect_success();
    assert_eq!(web1.read("/srv/conf"), "a:\n  b: 1\nc: 2\n");
    master.sh("mkdir -p /srv/tree/empty; head -c 7500 /dev/urandom >/srv/tree/blob; chmod 640 /srv/tree/blob");
    copy(&["--chunked", "--no-compression", "web1", "/srv/tree", "/srv/into/"]);
    assert_eq!(web1.read_bytes("/srv/into/tree/blob"), master.read_bytes("/srv/tree/blob"));
    assert_eq!(web1.sh("cd /srv/into/tree; stat -c %a blob; stat -c %F empty"), "640\ndirectory");

    web1.run("zester-call", &["test.echo", "by-hand"]).expect_success();
    assert!(master.run(&Vendor::Salt.program("-run"), &["jobs.list_jobs"]).says("by-hand"));
}

#[test]
fn the_command_drives_a_real_salt_minion_and_zester_then_takes_its_place() {
    let mut fleet =
        Fleet::new(Vendor::Zester, "master_sign_pubkey: true\nfile_recv: true\nautosign_grains_dir: /srv/sign");
    fleet.master.write("/srv/sign/role", "web").wait_for_log("ready");
    let signing_key = fleet.master.read("/etc/zester/pki/master/master_sign.pub");
    let web1 = fleet.prepare("web1", Vendor::Salt, "verify_master_pubkey_sign: true\nautosign_grains: [role]");
    web1.write("/etc/salt/pki/minion/master_sign.pub", signing_key).start_daemon(&Vendor::Salt.program("-minion"));
    fleet.wait_for("web1");
    let web1 = fleet.minion("web1");
    fleet.ask(&["web1", "cp.push", "/etc/salt/grains"]);
    assert_eq!(fleet.master.read("/var/cache/zester/master/minions/web1/files/etc/salt/grains"), "role: web\n");
    fleet.run(&["-G", "role:web", "-b", "1", "user.present", "deploy", "uid=1500"]).expect_success();
    assert!(has_user(&fleet, "web1", "deploy"));
    assert_eq!(fleet.ask(&["-t", "1", "web1", "test.sleep", "3"]), json!({"web1": true}));
    let twice = ["web1", "cmd.run,cmd.run", "false", ",", "true"];
    fleet.run(&twice).expect_failure("web1 returned only the last result of cmd.run");

    crate::copying::copies_files_and_folders(&fleet);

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
