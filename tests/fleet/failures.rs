//! Crashes and outages in the middle of a job. No return is lost, and no job runs twice.

use zester_testhost::{Fleet, Vendor, json, wait_until};

use zester_wire::operator::{Operator, Publish};
use zester_wire::{Call, Targeting};

use crate::{GATED, finish};

const JOBS: &str = "/var/lib/zester/minion/jobs";

fn start_gated_job(fleet: &Fleet) -> String {
    let jid = fleet.publish(&["web1", "cmd.run", GATED]);
    fleet.minion("web1").wait_for_file("/run/starts");
    jid
}

fn assert_ran_once(fleet: &Fleet) {
    fleet.wait_for("web1");
    let web1 = fleet.minion("web1");
    wait_until("the minion has cleared up", || web1.sh(&format!("ls {JOBS}")).is_empty());
    assert_eq!(web1.read("/run/starts"), "started\n");
}

#[test]
fn the_command_gets_its_return_from_a_master_that_was_killed_mid_job() {
    let fleet = Fleet::of(&["web1"]);
    let (command, web1) = (fleet.spawn(&["web1", "cmd.run", GATED]), fleet.minion("web1"));
    web1.wait_for_file("/run/starts");
    fleet.master.stop_daemon("KILL");
    web1.write("/run/gate", "").wait_for_log("waits for the master");
    fleet.master.start_daemon("zester-master");
    assert_eq!(finish(command).expect_success().json(), json!({"web1": "finished"}));
    assert_ran_once(&fleet);
}

#[test]
fn a_job_outlives_its_daemon_and_the_next_daemon_knows_it() {
    let fleet = Fleet::of(&["web1"]);
    let (jid, web1) = (start_gated_job(&fleet), fleet.minion("web1"));
    web1.stop_daemon("KILL");
    web1.start_daemon("zester-minion");
    fleet.wait_for("web1");
    assert_eq!(fleet.ask(&["web1", "saltutil.find_job", &jid])["web1"]["fun"], "cmd.run");
    web1.write("/run/gate", "");
    assert_eq!(fleet.cached_return(&jid, "web1"), "finished");
    assert_ran_once(&fleet);
}

#[test]
fn a_job_that_died_with_its_daemon_is_reported_and_not_run_again() {
    let fleet = Fleet::of(&["web1"]);
    let (jid, web1) = (start_gated_job(&fleet), fleet.minion("web1"));
    web1.stop_daemon("KILL");
    web1.sh(&format!("kill -KILL $(readlink {JOBS}/{jid}.pid)"));
    web1.start_daemon("zester-minion");
    assert!(fleet.cached_return(&jid, "web1").as_str().unwrap().starts_with("The job did not finish"));
    assert_ran_once(&fleet);
}

#[test]
fn a_partition_is_noticed_and_its_returns_arrive_once_it_heals() {
    let mut fleet = Fleet::new(Vendor::Zester, "");
    fleet.add("web1", Vendor::Zester, "request_channel_timeout: 3\nauth_timeout: 2");
    fleet.form();
    let (jid, web1) = (start_gated_job(&fleet), fleet.minion("web1"));
    let chain =
        "chain in { type filter hook input priority 0; tcp dport {4505, 4506} drop; tcp sport {4505, 4506} drop; }";
    fleet.master.run("nft", &[&format!("table inet cut {{ {chain}; }}")]).expect_success();
    web1.write("/run/gate", "").wait_for_log("waits for the master");
    web1.wait_for_log("did not answer in time; trying again");
    fleet.master.sh("nft delete table inet cut");
    assert_eq!(fleet.cached_return(&jid, "web1"), "finished");
    assert_ran_once(&fleet);
}

#[test]
fn a_minion_whose_key_is_deleted_gets_no_jobs_and_keeps_its_return_until_it_is_accepted_again() {
    let fleet = Fleet::of(&["web1", "web2"]);
    let (jid, web1) = (start_gated_job(&fleet), fleet.minion("web1"));
    fleet.master.sh("zester-key -y -d web1");
    fleet.wait_for("web2");
    assert_eq!(fleet.ask(&["*", "cmd.run", "touch /run/later"]), json!({"web2": ""}));
    web1.write("/run/gate", "").wait_for_log("waits for the master");
    fleet.form();
    assert_eq!(fleet.cached_return(&jid, "web1"), "finished");
    assert_ran_once(&fleet);
    assert!(!web1.exists("/run/later"));
}

#[test]
fn a_minion_fails_over_to_the_next_master() {
    let mut fleet = Fleet::new(Vendor::Zester, "");
    fleet.add("web1", Vendor::Zester, "master: [127.0.0.1, 127.0.0.2]\nmaster_type: failover");
    fleet.form();
    fleet.master.stop_daemon("KILL");
    fleet.master.write("/etc/zester/master", "interface: 127.0.0.2").start_daemon("zester-master");
    fleet.wait_for("web1");
    assert_eq!(fleet.ask(&["web1", "test.echo", "moved"]), json!({"web1": "moved"}));
    assert!(fleet.minion("web1").daemon_log().contains("signed in to the master 127.0.0.2:4506"));
}

#[test]
fn a_job_that_is_sent_again_is_not_run_again_even_after_a_restart() {
    let fleet = Fleet::of(&["web1"]);
    let web1 = fleet.minion("web1").write("/run/gate", "");
    let jid = start_gated_job(&fleet);
    fleet.cached_return(&jid, "web1");
    web1.stop_daemon("KILL");
    web1.start_daemon("zester-minion");
    fleet.wait_for("web1");
    let again = Publish::new(Targeting::new("web1", "glob"), vec![Call::new("cmd.run", vec![GATED.into()])]);
    let mut operator =
        Operator::connect(format!("/proc/{}/root/run/zester/master", fleet.master.pid()).as_ref()).unwrap();
    operator.publish(Publish { continues: jid.parse().ok(), ..again }).unwrap();
    web1.wait_for_log("is not run twice");
    assert_ran_once(&fleet);
}

#[test]
fn a_full_disk_can_be_cleaned_by_a_job() {
    let mut fleet = Fleet::new(Vendor::Zester, "");
    let web1 = fleet.prepare("web1", Vendor::Zester, "");
    web1.sh(
        "mkdir /var/lib/zester; mount -t tmpfs -o size=64k full /var/lib/zester; ! cat /dev/zero >/var/lib/zester/big",
    );
    web1.start_daemon("zester-minion");
    fleet.form();
    assert_eq!(fleet.ask(&["-t", "180", "web1", "cmd.run", "rm /var/lib/zester/big"]), json!({"web1": ""}));
    assert!(fleet.minion("web1").daemon_log().contains("runs without a record"));
}
