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
fn a_damaged_return_is_reported_and_kept_aside() {
    let fleet = Fleet::of(&["web1"]);
    let (jid, web1) = (start_gated_job(&fleet), fleet.minion("web1"));
    fleet.master.stop_daemon("KILL");
    web1.write("/run/gate", "").wait_for_log("waits for the master");
    web1.write(&format!("{JOBS}/{jid}.return"), [0; 64]);
    fleet.master.start_daemon("zester-master");
    assert!(fleet.cached_return(&jid, "web1").as_str().unwrap().starts_with("The job ran, but its return is lost"));
    web1.wait_for_file(&format!("{JOBS}/{jid}.damaged"));
}

#[test]
fn with_a_full_spool_and_no_master_the_schedule_runs_on_and_adds_no_return() {
    let mut fleet = Fleet::new(Vendor::Zester, "");
    let schedule = "schedule: {tick: {function: cmd.run, args: ['echo >>/run/ticks'], seconds: 1}}";
    let web1 = fleet.prepare("web1", Vendor::Zester, schedule);
    web1.sh(&format!("mkdir -p {JOBS}; truncate -s 256M {JOBS}/1.return"));
    web1.start_daemon("zester-minion");
    fleet.form();
    fleet.master.stop_daemon("KILL");
    let web1 = fleet.minion("web1");
    let wait_for_ticks = |count: usize| {
        web1.write("/run/ticks", "");
        wait_until("the schedule has run", || web1.read("/run/ticks").len() >= count);
    };
    let waiting = || web1.sh(&format!("ls {JOBS}/*.return")).lines().count();
    wait_for_ticks(2);
    let before = waiting();
    wait_for_ticks(4);
    assert!(waiting() <= before + 1);
}

#[test]
fn where_sha1_signatures_are_banned_the_minion_names_the_settings_that_help() {
    // OpenSSL's own builds have no such policy, so a preloaded library stands in for it.
    const BAN: &str = "#define _GNU_SOURCE
        #include <dlfcn.h>
        #include <openssl/evp.h>
        int EVP_DigestVerifyInit(EVP_MD_CTX *context, EVP_PKEY_CTX **out, const EVP_MD *digest, ENGINE *engine, EVP_PKEY *key) {
            __typeof__(&EVP_DigestVerifyInit) real = dlsym(RTLD_NEXT, __func__);
            return EVP_MD_type(digest) != NID_sha1 && real(context, out, digest, engine, key);
        }";
    const DAEMON: &str = "env LD_PRELOAD=/srv/ban.so zester-minion";
    let mut fleet = Fleet::new(Vendor::Zester, "auto_accept: true\npublish_signing_algorithm: PKCS1v15-SHA224");
    let web1 = fleet.prepare("web1", Vendor::Zester, "");
    web1.write("/run/ban.c", BAN).sh("cc -shared -fPIC -o /srv/ban.so /run/ban.c -lcrypto");
    web1.start_daemon(DAEMON);
    web1.wait_for_log("does not allow SHA-1 signatures; set `signing_algorithm: PKCS1v15-SHA224`");
    web1.stop_daemon("TERM");
    web1.write("/etc/zester/minion.d/test.conf", "signing_algorithm: PKCS1v15-SHA224").start_daemon(DAEMON);
    fleet.wait_for("web1");
    assert_eq!(fleet.ask(&["web1", "pillar.items"]), json!({"web1": {}}));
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
