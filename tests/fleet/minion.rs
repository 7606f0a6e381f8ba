//! The minion's own settings and functions.

use std::process::Stdio;

use zester_testhost::{Fleet, TestHost, Vendor, json, wait_until};

use crate::{GATED, finish, has_user, minions_in};

#[test]
fn a_running_job_can_be_seen_and_killed_while_others_queue() {
    let mut fleet = Fleet::new(Vendor::Zester, "");
    fleet.add("web1", Vendor::Zester, "process_count_max: 1");
    fleet.form();
    let web1 = fleet.minion("web1");
    let first = fleet.publish(&["web1", "cmd.run", &format!("echo $$ >/run/shell; {GATED}")]);
    web1.wait_for_file("/run/starts");
    let second = fleet.publish(&["web1", "test.echo", "queued"]);
    let running = fleet.ask(&["web1", "saltutil.running"])["web1"].take();
    assert_eq!(json!([running[0]["jid"], running[1]["jid"], running[1]["pid"]]), json!([first, second, 0]));

    assert!(fleet.run(&["web1", "saltutil.kill_job", &first]).says("Signal 9 sent"));
    assert!(fleet.cached_return(&first, "web1").as_str().unwrap().contains("killed by signal 9"));
    assert_eq!(fleet.cached_return(&second, "web1"), "queued");
    wait_until("the job's shell has ended", || web1.try_sh("ls /proc/$(cat /run/shell)/cwd/").status != 0);
}

#[test]
fn a_queue_longer_than_the_limit_on_open_files_runs_in_full() {
    let mut fleet = Fleet::new(Vendor::Zester, "");
    fleet.prepare("web1", Vendor::Zester, "process_count_max: 1").start_daemon("prlimit --nofile=40: zester-minion");
    fleet.form();
    let web1 = fleet.minion("web1");
    fleet.publish(&["web1", "cmd.run", GATED]);
    let queued: Vec<_> = (0..45).map(|_| fleet.publish(&["web1", "cmd.run", "echo >>/run/ran"])).collect();
    assert_eq!(fleet.ask(&["web1", "saltutil.running"])["web1"].as_array().unwrap().len(), 46);
    assert!(fleet.run(&["web1", "saltutil.kill_job", &queued[0]]).says("cancelled before it started"));
    web1.write("/run/gate", "");
    fleet.cached_return(&queued[44], "web1");
    assert_eq!(fleet.cached_return(&queued[0], "web1"), "The job was cancelled before it started.");
    assert_eq!(web1.read("/run/ran").len(), 44);
    assert!(!web1.daemon_log().contains("Too many open files"));
}

#[test]
fn a_file_that_would_fill_the_cache_is_refused_and_a_small_one_is_not() {
    let fleet = Fleet::of(&["web1"]);
    let web1 = fleet.minion("web1");
    web1.sh("mkdir -p /var/cache/zester; mount -t tmpfs -o size=4m small /var/cache/zester");
    fleet.master.write("/srv/salt/small?", "fits").sh("truncate -s 1G /srv/salt/large");
    fleet.run(&["web1", "cp.get_file", "salt://large", "/srv/copy"]).expect_failure("1024 MiB more would leave");
    assert_eq!(fleet.ask(&["web1", "cp.get_file_str", "salt://small?"]), json!({"web1": "fits"}));
}

#[test]
fn targets_follow_grains_and_pillar_once_they_are_refreshed() {
    let fleet = Fleet::of(&["web1", "web2"]);
    fleet.ask(&["web2", "grains.setval", "rack", "7"]);
    assert_eq!(minions_in(&fleet.ask(&["-G", "rack:7", "test.ping"])), "web2");
    fleet.minion("web1").write("/etc/zester/grains", "rack: 8");
    fleet.ask(&["web1", "saltutil.refresh_grains"]);
    assert_eq!(minions_in(&fleet.ask(&["-G", "rack:8", "test.ping"])), "web1");

    fleet.master.pillar("minion_blackout: {{ grains.rack == 7 }}");
    fleet.ask(&["*", "saltutil.refresh_pillar"]);
    assert_eq!(minions_in(&fleet.ask(&["-I", "minion_blackout:false", "test.ping"])), "web1");
    fleet.run(&["web2", "cmd.run", "true"]).expect_failure("blackout");
    assert_eq!(fleet.ask(&["web1", "saltutil.sync_all"])["web1"]["modules"], json!([]));
}

#[test]
fn a_minion_without_its_pillar_does_not_match_a_negated_pillar_target() {
    let mut fleet = Fleet::new(Vendor::Zester, "");
    fleet.master.pillar("role: [db");
    fleet.add("db1", Vendor::Zester, "");
    fleet.form();
    fleet.publish(&["-C", "not I@role:db", "cmd.run", "touch /run/hit"]);
    fleet.minion("db1").wait_for_log("could not read its pillar");
    assert!(!fleet.minion("db1").exists("/run/hit"));
}

#[test]
fn the_mine_shares_what_minions_publish_with_those_allowed() {
    let mut fleet = Fleet::new(Vendor::Zester, "");
    fleet.add("web1", Vendor::Zester, "mine_functions:\n  role: [{mine_function: grains.get}, role]");
    fleet.add("db1", Vendor::Zester, "");
    fleet.form();
    let get = |reader: &str, name: &str| fleet.ask(&[reader, "mine.get", "*", name])[reader].take();
    wait_until("the mine is filled", || get("db1", "role") == json!({"web1": "web"}));
    fleet.ask(&["db1", "mine.send", "port", "mine_function=test.echo", "5432", "allow_tgt=web*"]);
    assert_eq!([get("web1", "port"), get("db1", "port")], [json!({"db1": 5432}), json!({})]);
    fleet.ask(&["db1", "mine.delete", "port"]);
    assert_eq!(get("web1", "port"), json!({}));
}

#[test]
fn startup_states_and_the_schedule_run_unasked() {
    let mut fleet = Fleet::new(Vendor::Zester, "");
    fleet.master.write("/srv/salt/boot.sls", "booted: user.present");
    fleet.master.pillar("schedule:\n  tick: {function: cmd.run, args: ['echo >>/run/ticks'], seconds: 1}");
    let slow = format!("slow: {{function: cmd.run, args: ['{GATED}'], seconds: 1}}");
    let settings = format!("startup_states: sls\nsls_list: [boot]\nschedule:\n  odd: {{returner: smtp}}\n  {slow}");
    fleet.add("web1", Vendor::Zester, &settings);
    fleet.form();
    let web1 = fleet.minion("web1");
    wait_until("the start-up state has run", || has_user(&fleet, "web1", "booted"));
    wait_until("the job has run three times", || web1.try_sh("cat /run/ticks").stdout.len() >= 3);
    assert_eq!(web1.read("/run/starts"), "started\n");
    assert!(web1.daemon_log().contains("\"odd\" will not run: `returner` is not supported"));
    assert!(fleet.master.run("zester-run", &["jobs.list_jobs"]).says("echo >>/run/ticks"));
}

#[test]
fn a_call_on_the_minion_reaches_the_job_cache_under_the_id_of_its_run() {
    let fleet = Fleet::of(&["web1"]);
    let web1 = fleet.minion("web1");
    let call = |args: &[&str]| web1.run("zester-call", args).expect_success();
    call(&["file.managed", "/srv/by-hand", "contents=x"]);
    let jid = web1.call(&["state.runs"]).local()[0]["id"].as_str().unwrap().to_owned();
    assert!(fleet.cached_return(&jid, "web1").to_string().contains("/srv/by-hand"));
    call(&["test.arg", "password=swordfish"]);
    call(&["--no-return-event", "test.echo", "unheard"]);
    call(&["--local", "test.echo", "unheard"]);
    let listed = fleet.master.run("zester-run", &["jobs.list_jobs"]);
    assert!(listed.says("test.arg") && !listed.says("unheard"), "{listed}");
    assert_eq!(fleet.master.try_sh("grep -q swordfish /var/lib/zester/master/cache.redb").status, 1);

    let mut command = web1.command("zester-call");
    let command = command.args(["cmd.run", GATED]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    web1.wait_for_file("/run/starts");
    fleet.master.stop_daemon("KILL");
    web1.write("/run/gate", "");
    let reply = finish(command).expect_success();
    let jid = reply.stderr.split("the return of job ").nth(1).unwrap().split(' ').next().unwrap();
    fleet.master.start_daemon("zester-master");
    assert_eq!(fleet.cached_return(jid, "web1"), "finished");
}

#[test]
fn the_minion_shows_the_fingerprints_that_the_master_does() {
    let fleet = Fleet::of(&["web1"]);
    let theirs = fleet.master.run("zester-key", &["-F", "--out=json"]).json();
    let ours = |function| fleet.minion("web1").call(&[function]).local();
    assert_eq!(
        [&ours("key.finger"), &ours("key.finger_master")],
        [&theirs["minions"]["web1"], &theirs["local"]["master.pub"]]
    );
    assert_eq!(fleet.master.call(&["key.finger"]).local(), "");
}

#[test]
fn a_chunk_is_added_only_to_the_file_that_the_chunk_before_it_left() {
    let host = TestHost::new();
    host.write("/srv/file", "old");
    let packed = host.sh("printf abc | gzip -n | base64");
    let send =
        |chunk: &str, append: &str| host.call(&["cp.recv_chunked", "/srv/file", &format!("chunk={chunk}"), append]);
    send(&packed, "append=True").expect_failure("is not as an earlier chunk left it");
    assert_eq!(host.read("/srv/file"), "old");
    send(&packed, "append=False").expect_success();
    send(&packed, "append=True").expect_success();
    send("YWJj", "append=True").expect_failure("is not gzip");
    send(&packed, "append=True").expect_failure("is not as an earlier chunk left it");
    assert_eq!(host.read("/srv/file"), "abcabc");
    host.call(&["state.revert"]).expect_failure("conflict");
    host.call(&["state.revert", "force=True"]).expect_success();
    assert_eq!(host.read("/srv/file"), "old");
    host.call(&["cp.recv", "{/a: x, /b: y}", "/srv/file"]).expect_failure("is not a folder");
    host.call(&["cp.recv", "{/a/same: x, /b/same: y}", "/srv"]).expect_failure("has the same name");
}

#[test]
fn events_reach_the_master() {
    let fleet = Fleet::of(&["web1"]);
    fleet.master.sh("zester-run state.event 'app/*' count=1 >/run/events 2>&1 &");
    wait_until("the event is seen", || {
        fleet.ask(&["web1", "event.send", "app/deployed", "version=3", "with_grains=[role]"]);
        fleet.master.read("/run/events").contains(r#"{"grains": {"role": "web"}, "version": 3}"#)
    });
}

#[test]
fn a_master_with_another_fingerprint_is_not_trusted() {
    let mut fleet = Fleet::new(Vendor::Zester, "auto_accept: true");
    let web1 = fleet.add("web1", Vendor::Zester, "master_finger: 'aa:bb'");
    web1.wait_for_log("`master_finger` is aa:bb");
    assert!(!web1.exists("/etc/zester/pki/minion/minion_master.pub"));
    web1.stop_daemon("TERM");
    let finger = fleet.master.sh("zester-key -F | awk '/master.pub/ {print $2}'");
    let web1 = fleet.minion("web1");
    web1.write("/etc/zester/minion.d/test.conf", format!("master_finger: '{finger}'")).start_daemon("zester-minion");
    fleet.wait_for("web1");
}

#[test]
fn a_broken_edit_of_the_settings_can_be_mended_by_a_job() {
    let fleet = Fleet::of(&["web1"]);
    let web1 = fleet.minion("web1");
    web1.write("/etc/zester/minion.d/bad.conf", "a: [");
    fleet.run(&["web1", "file.absent", "/etc/zester/minion.d/bad.conf"]).expect_success();
    web1.run("zester-minion", &[]).expect_failure("another zester-minion is running");
}

#[test]
fn a_minion_keeps_its_generated_id_when_the_host_is_renamed() {
    let host = TestHost::new();
    host.write("/etc/zester/minion", "master: 127.0.0.1").start_daemon("zester-minion");
    host.wait_for_file("/etc/zester/minion_id");
    host.sh("hostname renamed");
    assert_eq!(host.call(&["grains.get", "id"]).local(), "web1.example.test");
}

#[test]
fn a_minion_without_a_master_runs_its_schedule() {
    let host = TestHost::new();
    host.write("/srv/salt/top.sls", "base:\n  '*': [site]").write("/srv/salt/site.sls", "/srv/made: file.directory");
    host.configure("master_type: disable\nfile_client: local\nschedule:\n  site: {function: state.apply, hours: 1}");
    host.start_daemon("zester-minion");
    host.wait_for_file("/srv/made");
}

#[test]
fn jobs_still_run_after_the_programs_are_replaced_on_disk() {
    let mut fleet = Fleet::new(Vendor::Zester, "");
    let web1 = fleet.prepare("web1", Vendor::Zester, "");
    web1.sh("mkdir /srv/bin; cp $(which zester-minion zester-call) /srv/bin");
    web1.start_daemon("/srv/bin/zester-minion");
    fleet.form();
    fleet.ask(&["web1", "cmd.run", "rm -r /srv/bin"]);
    assert_eq!(fleet.ask(&["web1", "test.echo", "still"]), json!({"web1": "still"}));
}
