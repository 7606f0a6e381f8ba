//! Roll-outs, and the faults that they have to come through.

use zester_testhost::{Fleet, Json, Vendor, json, wait_until};

use crate::finish;

const HOSTS: [&str; 3] = ["web1", "web2", "web3"];
/// Each stops at its gate while the host has a file of that name.
const SITE: &str = "
/srv/app: {file.managed: [contents: new]}
gate: {test.nop: [onlyif: 'touch /run/applying; while [ -e /run/hold-apply ]; do sleep 0.05; done; echo >>/run/applied']}
broken: {test.fail_without_changes: [onlyif: test -e /run/break]}
";
/// It changes what the roll-out changed, which must not keep that from being undone.
const HEALTH: &str = "
well: {cmd.run: [name: 'touch /run/checking; while [ -e /run/hold-check ]; do sleep 0.05; done; test ! -e /run/sick']}
mode: {file.managed: [name: /srv/app, mode: '0600', replace: false]}
";
const ROLL: [&str; 7] = ["web*", "state.apply", "site", "--rollout", "1,50%,100%", "--verify", "health"];

fn fleet(settings: &str) -> Fleet {
    let mut fleet = Fleet::new(Vendor::Zester, settings);
    HOSTS.iter().for_each(|name| _ = fleet.add(name, Vendor::Zester, "").write("/srv/app", "old\n"));
    fleet.master.write("/srv/salt/site.sls", SITE).write("/srv/salt/health.sls", HEALTH);
    fleet.form();
    fleet
}

fn versions(fleet: &Fleet) -> [String; 3] {
    HOSTS.map(|name| fleet.minion(name).sh("cat /srv/app"))
}

fn runner(fleet: &Fleet, args: &[&str]) -> Json {
    fleet.master.run("zester-run", &[&["--out=json"], args].concat()).json()
}

fn reset(fleet: &Fleet) {
    HOSTS
        .iter()
        .for_each(|name| drop(fleet.minion(name).sh("echo old >/srv/app; rm -f /run/{appl,check,hold,sick,break}*")));
}

#[test]
fn it_goes_in_waves_and_at_a_failure_every_changed_host_comes_back() {
    let fleet = fleet("");
    let [web1, web2, web3] = HOSTS.map(|name| fleet.minion(name));
    for (args, cause) in [
        ("web* state.apply site --rollout 2,1,100%", "no larger than an earlier one"),
        ("web* state.apply site --rollout 1,2", "end them with 100%"),
        ("web* state.apply site --rollout 100% --verify helth", "no SLS 'helth'"),
        ("web* state.apply site --rollout 100% --soak soon", "a number of seconds"),
        ("web* state.apply site journal=False --rollout 100%", "journal=False"),
        ("web* cmd.run id --rollout 100%", "one call that applies states"),
        ("web* state.apply site rollout=100%", "do not know rollout"),
        ("-L web1,web9 state.apply site --rollout 100%", "no accepted key for web9"),
    ] {
        fleet.run(&args.split(' ').collect::<Vec<_>>()).expect_failure(cause);
    }
    assert!(!web1.exists("/run/applying") && runner(&fleet, &["rollout.list"]) == json!({}));

    web2.sh("touch /run/sick");
    let failed = fleet.run(&ROLL).expect_failure("health failed on web2 (at 'well'). Every host is as it was.");
    let steps: Vec<_> = failed.stderr.lines().skip(1).take(7).collect();
    let expected = "Wave 1 of 3: web1|Verifying with health: web1|Wave 2 of 3: web2|Verifying with health: web1, web2|\
        Stopped: health failed on web2 (at 'well').|Reverting is done on web2|Reverting is done on web1";
    assert_eq!(steps.join("|"), expected);
    assert!(
        versions(&fleet) == ["old"; 3] && web1.access("/srv/app") == "644 root:root" && !web3.exists("/run/applying")
    );

    reset(&fleet);
    web1.sh("touch /run/break");
    fleet
        .run(&["web*", "state.apply", "site", "--rollout", "100%", "-b", "1"])
        .expect_failure("it failed on web1 (at 'broken')");
    assert!(versions(&fleet) == ["old"; 3] && !web2.exists("/run/applying"));
    let command = fleet.run(&["web1", "state.single", "cmd.run", "name=/bin/false", "--rollout", "1"]);
    command.expect_failure("NOT as they were: web1: /bin/false (not revertible).");

    reset(&fleet);
    fleet
        .master
        .write("/srv/salt/orch.sls", "roll: {salt.state: [tgt: 'web*', sls: site, rollout: [1, 100%], soak: 0.2]}");
    let orchestrated = runner(&fleet, &["state.orch", "orch"]);
    assert_eq!(
        (&orchestrated["retcode"], versions(&fleet)),
        (&json!(0), ["new"; 3].map(String::from)),
        "{orchestrated}"
    );
    runner(&fleet, &["state.revert", orchestrated["jid"].as_str().unwrap()]);
    assert_eq!(versions(&fleet), ["old"; 3]);

    let id = fleet.publish(&[&ROLL[..], &["--soak", "3600"]].concat());
    wait_until("it soaks", || runner(&fleet, &["rollout.status", &id])["stage"] == "soaking");
    fleet
        .run(&["web3", "state.apply", "site", "--rollout", "1"])
        .expect_failure(&format!("the roll-out {id} holds web3"));
    assert_eq!(
        runner(&fleet, &["rollout.abort", &id])["comment"],
        format!("Rolled back {id}: it was aborted. Every host is as it was.")
    );
    assert_eq!(versions(&fleet), ["old"; 3]);
    assert!(fleet.run(&ROLL).expect_success().stderr.ends_with("to 3 hosts, and changed 3.\n"));
}

#[test]
fn a_master_that_is_killed_at_any_step_carries_on_or_reverts() {
    let fleet = fleet("gather_job_timeout: 60");
    let [web1, web2, _] = HOSTS.map(|name| fleet.minion(name));
    let restart = || {
        fleet.master.stop_daemon("KILL");
        fleet.master.start_daemon("zester-master");
    };
    let stage = || {
        let listed =
            fleet.master.run("zester-run", &["--out=json", "rollout.list"]).stdout.parse::<Json>().unwrap_or_default();
        listed.as_object().and_then(|all| all.values().next_back().map(|it| it["stage"].clone())).unwrap_or_default()
    };
    web1.sh("touch /run/hold-apply /run/hold-check");
    let command =
        fleet.spawn(&["web*", "state.apply", "site", "--rollout", "1,100%", "--verify", "health", "--soak", "2"]);
    web1.wait_for_file("/run/applying");
    restart();
    web1.sh("rm /run/hold-apply");
    wait_until("it has gone on", || ["soaking", "verifying"].iter().any(|it| stage() == *it));
    restart();
    web1.wait_for_file("/run/checking");
    restart();
    web1.sh("rm /run/hold-check");
    assert!(finish(command).expect_success().says("Rolled out"));
    assert!(versions(&fleet) == ["new"; 3] && HOSTS.iter().all(|name| fleet.minion(name).read("/run/applied") == "\n"));

    // The lock that this job holds keeps web1's revert waiting.
    reset(&fleet);
    web2.sh("touch /run/hold-apply /run/break");
    let id = fleet.publish(&ROLL);
    web2.wait_for_file("/run/applying");
    web1.sh("touch /run/hold-other");
    fleet.publish(&[
        "web1",
        "state.single",
        "test.nop",
        "x",
        "onlyif=touch /run/applied-other; while [ -e /run/hold-other ]; do sleep 0.05; done",
    ]);
    web1.wait_for_file("/run/applied-other");
    web2.sh("rm /run/hold-apply");
    wait_until("it is half-way back", || versions(&fleet) == ["new", "old", "old"]);
    restart();
    web1.sh("rm /run/hold-other");
    wait_until("it is rolled back", || stage() == "rolled_back");
    assert!(versions(&fleet) == ["old"; 3] && runner(&fleet, &["rollout.status", &id])["left"] == json!([]));

    // The master has not kept the secret, so it cannot go on.
    reset(&fleet);
    fleet.publish(&[&ROLL[..], &["pillar={key: sesame-77}", "--soak", "3600"]].concat());
    wait_until("it soaks", || stage() == "soaking");
    restart();
    wait_until("it is rolled back", || stage() == "rolled_back");
    assert!(versions(&fleet) == ["old"; 3] && fleet.master.try_sh("grep -r sesame-77 /var/lib/zester").status == 1);
}

#[test]
fn a_minion_that_is_lost_in_a_wave_is_reverted_when_it_comes_back() {
    let fleet = fleet("timeout: 1\ngather_job_timeout: 8");
    let web2 = fleet.minion("web2");
    web2.sh("touch /run/hold-apply");
    let command = fleet.spawn(&ROLL);
    web2.wait_for_file("/run/applying");
    web2.stop_daemon("KILL");
    finish(command).expect_failure("web2 did not return. NOT as they were: web2 is reverted when it comes back.");
    assert_eq!(versions(&fleet), ["old", "new", "old"]);
    fleet.run(&ROLL).expect_failure("these minions do not answer: web2");

    web2.start_daemon("zester-minion");
    web2.sh("rm /run/hold-apply");
    wait_until("it is reverted", || versions(&fleet) == ["old"; 3]);
    wait_until("it is free", || fleet.run(&ROLL).status == 0);
}
