//! The `zester` command: targets, batches, output and exit statuses.

use zester_testhost::{Fleet, Vendor, json};

use crate::{GATED, finish, minions_in, write_site};

#[test]
fn every_kind_of_target_reaches_the_minions_that_it_names() {
    let mut fleet = Fleet::new(Vendor::Zester, "nodegroups:\n  edge: G@role:web and not web2");
    write_site(&fleet);
    for name in ["web1", "web2", "db1"] {
        fleet.add(name, Vendor::Zester, "");
    }
    fleet.form();
    for (target, wanted) in [
        (&["web?"][..], "web1 web2"),
        (&["-E", "(web|db)1$"], "db1 web1"),
        (&["-L", "db1,web2"], "db1 web2"),
        (&["-G", "role:d*"], "db1"),
        (&["-G", "role|web", "--delimiter", "|"], "web1 web2"),
        (&["-P", "role:w.b"], "web1 web2"),
        (&["-I", "token:for-web2"], "web2"),
        (&["-J", "token:.*1"], "web1"),
        (&["-S", "127.0.0.0/8"], "db1 web1 web2"),
        (&["-N", "edge"], "web1"),
        (&["-C", "N@edge or not I@token:*"], "db1 web1"),
    ] {
        assert_eq!(minions_in(&fleet.ask(&[target, &["test.ping"]].concat())), wanted, "{target:?}");
    }
    assert_eq!(fleet.run(&["--preview-target", "web*"]).stdout, "- web1\n- web2\n");
    assert_eq!(fleet.ask(&["--subset", "2", "*", "test.ping"]).as_object().unwrap().len(), 2);
    assert_eq!(fleet.run(&["mail*", "test.ping"]).expect_failure("No minions matched").status, 2);
    fleet.run(&["-C", "web* and", "test.ping"]).expect_failure("invalid compound target");
}

#[test]
fn a_listed_name_that_no_minion_has_is_reported_and_fails_the_command() {
    let fleet = Fleet::of(&["web1"]);
    let wanted = json!({"web1": true, "wbe2": "Minion did not return. [No accepted key has this name]"});
    for target in [&["-L", "web1,wbe2"][..], &["-C", "L@wbe2 or web*"], &["-b", "1", "-L", "web1,wbe2"]] {
        let reply = fleet.json(&[target, &["test.ping"]].concat());
        assert_eq!((reply.status, reply.json()), (1, wanted.clone()), "{target:?}");
    }
    assert_eq!(fleet.ask(&["-C", "* and not L@wbe2", "test.ping"]), json!({"web1": true}));
    assert_eq!(fleet.run(&["-L", "wbe2", "test.ping"]).expect_failure("no accepted key for wbe2").status, 2);
    fleet.master.run("zester-key", &["-f", "web1,wbe2"]).expect_failure("'wbe2' does not match");
    fleet.master.run("zester-run", &["--doc", "jbos"]).expect_failure("'jbos'");
}

#[test]
fn another_user_is_told_that_it_is_a_matter_of_permission() {
    let fleet = Fleet::of(&["web1"]);
    fleet.master.sh("useradd -m ops; mkdir /srv/bin; mount --bind $(dirname $(which zester)) /srv/bin");
    for command in ["zester web1 test.ping", "zester-run jobs.list_jobs", "zester-key -L"] {
        let reply = fleet.master.try_sh(&format!("runuser -u ops -- env -i HOME=/home/ops /srv/bin/{command}"));
        reply.expect_failure("ermission denied");
    }
}

#[test]
fn batches_take_turns_and_can_stop_at_a_failure() {
    let fleet = Fleet::of(&["web1", "web2", "web3"]);
    let command = fleet.spawn(&["-b", "2", "web*", "cmd.run", GATED]);
    ["web1", "web2"].iter().for_each(|name| fleet.minion(name).wait_for_file("/run/starts"));
    assert_eq!(fleet.ask(&["web3", "saltutil.running"]), json!({"web3": []}));
    fleet.minion("web2").write("/run/gate", "");
    fleet.minion("web3").write("/run/gate", "").wait_for_file("/run/starts");
    fleet.minion("web1").write("/run/gate", "");
    assert_eq!(minions_in(&finish(command).expect_success().json()), "web1 web2 web3");

    let fails_on_web2 = "touch /run/reached; test $(hostname) != web2";
    let reply = fleet.json(&["-b", "34%", "--batch-wait", "0.1", "--failhard", "web*", "cmd.run", fails_on_web2]);
    reply.expect_failure("\"web3\": \"Minion was not started");
    assert_eq!(["web1", "web2", "web3"].map(|name| fleet.minion(name).exists("/run/reached")), [true, true, false]);
}

#[test]
fn returns_are_printed_by_the_chosen_outputter_without_control_codes() {
    let fleet = Fleet::of(&["web1"]);
    let printed = |args: &[&str]| fleet.run(args).expect_success().stdout;
    assert_eq!(printed(&["web1", "test.ping"]), "web1:\n    True\n");
    assert_eq!(printed(&["web1", "test.ping", "--out=txt"]), "web1: True\n");
    assert_eq!(printed(&["web1", "test.ping", "--out=yaml"]), "web1: true\n");
    assert_eq!(printed(&["web1", "cmd.run", r"printf '\033[2Jgone'"]), "web1:\n    \\x1b[2Jgone\n");
    assert!(printed(&["--force-color", "web1", "test.ping"]).contains("\x1b[0;1;33mTrue"));
    let terse = printed(&["--state-output=terse", "web1", "test.succeed_with_changes", "x"]);
    assert!(terse.contains("Name: x - Function: test.succeed_with_changes - Result: Changed"), "{terse}");
    assert!(!printed(&["--state-verbose=False", "web1", "test.nop", "x"]).contains("ID:"));
    let both = fleet.ask(&["web1", "test.ping,test.echo", ",", "hi"]);
    assert_eq!(both, json!({"web1": {"test.ping": true, "test.echo": "hi"}}));

    let on_terminal = |variable: &str| {
        fleet.master.sh(&format!("TERM=xterm {variable} script -qec 'zester web1 test.sleep 1' /dev/null"))
    };
    let coloured = on_terminal("");
    assert!(coloured.contains("waiting for 1: web1") && coloured.contains("\x1b[0;36mweb1"), "{coloured:?}");
    assert!(!on_terminal("NO_COLOR=1").contains("\x1b[0;"));
}

#[test]
fn state_flags_and_mistakes_are_handled_before_anything_changes() {
    let fleet = Fleet::of(&["web1"]);
    let before = fleet.minion("web1").snapshot();
    let preview = fleet.run(&["--test", "web1", "user.present", "ana", "password=x"]).expect_success();
    assert!(preview.stderr.contains("every accepted minion can read") && preview.says("Result: None"), "{preview}");
    fleet.run(&["--strict", "web1", "user.present", "ana", "optional_groups=[adm]"]).expect_failure("optional_groups");
    fleet.run(&["--test", "web1", "cmd.run", "touch /srv/x"]).expect_failure("--test is for state runs");
    fleet.run(&["web1", "user.present", "ana", "bo"]).expect_failure("takes one name");
    fleet.run(&["web1", "user.presnt", "ana"]).expect_failure("Did you mean 'user.present'?");
    fleet.minion("web1").assert_is(&before);
}

#[test]
fn a_minion_that_is_away_is_reported_at_once_and_a_frozen_one_after_the_timeout() {
    let mut fleet = Fleet::new(Vendor::Zester, "gather_job_timeout: 1");
    for name in ["web1", "web2"] {
        fleet.add(name, Vendor::Zester, "");
    }
    fleet.form();
    fleet.minion("web2").stop_daemon("TERM");
    let reply = fleet.json(&["-t", "100000", "--summary", "*", "test.ping"]).expect_failure("did not return: 1");
    assert_eq!(reply.json(), json!({"web1": true, "web2": "Minion did not return. [Not connected]"}));
    fleet.minion("web1").sh("kill -STOP $(cat /run/daemon.pid)");
    fleet.run(&["-t", "1", "web1", "test.ping"]).expect_failure("[No response]");
}

#[test]
fn a_job_longer_than_the_timeout_is_waited_for_and_ctrl_c_names_it() {
    let mut fleet = Fleet::new(Vendor::Zester, "gather_job_timeout: 6");
    fleet.add("web1", Vendor::Zester, "");
    fleet.form();
    assert_eq!(fleet.ask(&["-t", "0.1", "web1", "test.sleep", "7"]), json!({"web1": true}));

    let mut command = fleet.master.command("bash");
    command.args(["-c", "echo $$ >/run/command.pid; exec zester web1 cmd.run \"$0\"", GATED]);
    let command = command.stderr(std::process::Stdio::piped()).spawn().unwrap();
    fleet.minion("web1").wait_for_file("/run/starts");
    fleet.master.sh("kill -INT $(cat /run/command.pid)");
    let reply = finish(command).expect_failure("zester-run jobs.lookup_jid");
    assert_eq!(reply.status, 130);
    fleet.minion("web1").write("/run/gate", "");
    assert_eq!(fleet.cached_return(reply.stderr.split(' ').nth(1).unwrap(), "web1"), "finished");
}
