//! Beacons, from what happens on a host to the events on its master.

use zester_testhost::{Fleet, Json, TestHost, Vendor, json, wait_until};

use crate::events::{await_event, heard, listen};

const SETTINGS: &str = "
beacons:
  diskusage: [/: 0%, /run: 101%, run_once: true]
  load: [averages: {1m: [-2, -1]}, onchangeonly: true]
  memusage: [percent: 0, run_once: true]
  ps: [processes: {zester-minion: running, nothing: running, absent: stopped}, run_once: true]
  service: [services: {absent: {onchangeonly: true, uncleanshutdown: /etc/passwd}}]
  status: [loadavg: [5-min], run_once: true]
  broken: [beacon_module: inotify, files: {/srv: {mask: [opne]}}]
";

const COUNTER: &str = "
def validate(config):
    return 'word' in config[0], 'it needs a word'

def beacon(config):
    __context__['n'] = __context__.get('n', 0) + 1
    said = [config[0]['word'], config[-1]['_beacon_name'], __pillar__['who'], __salt__['test.echo']('VERSION')]
    return [{'tag': 'second', 'said': said}] if __context__['n'] == 2 else []
";

const WATCHED: &str = "
files:
  beacon.present:
    - beacon_module: inotify
    - disable_during_state_run: true
    - files:
        /srv/watched: {mask: [create], recurse: true, auto_add: true, exclude: ['*.tmp', 'skip$': {regex: true}]}
        /srv/conf: {mask: [modify]}
";

pub fn usual_beacons_are_heard(fleet: &Fleet) {
    let web1 = fleet.minion("web1");
    web1.write("/etc/zester/minion.d/site.conf", SETTINGS)
        .run("zester-call", &["saltutil.refresh_beacons"])
        .expect_success();
    let event = |name: &str| await_event(fleet, &format!("salt/beacon/web1/{name}"));
    assert_eq!([&event("diskusage/")["mount"], &event("diskusage/")["id"]], ["/", "web1"]);
    assert!(event("load/")["15m"].is_number() && event("memusage/")["memusage"].as_f64().unwrap() > 0.0);
    assert_eq!(event("service/absent")["absent"], json!({"running": false, "uncleanshutdown": true}));
    assert_eq!(event("status/")["data"]["loadavg"].as_object().unwrap().len(), 1);
    wait_until("both processes are told of", || heard(fleet, "/web1/ps/").len() >= 2);
    let processes = heard(fleet, "/web1/ps/");
    assert!(
        processes.iter().any(|it| it["zester-minion"] == "Running")
            && processes.iter().any(|it| it["absent"] == "Stopped")
    );
    web1.wait_for_log("the beacon broken does not run: Configuration for inotify beacon invalid mask option opne");
}

fn beacon_processes(host: &TestHost) -> usize {
    host.try_sh("pgrep -x -r R,S,D zester-beacon").stdout.lines().count()
}

#[test]
fn beacons_tell_the_master_and_follow_their_states_and_functions() {
    let fleet = Fleet::of(&["web1"]);
    let (master, web1) = (&fleet.master, fleet.minion("web1"));
    assert_eq!(beacon_processes(web1), 0);
    listen(&fleet, Vendor::Zester, web1);
    usual_beacons_are_heard(&fleet);
    web1.sh("rm /etc/zester/minion.d/site.conf; mkdir -p /srv/watched/old; touch /srv/conf");

    master.write("/srv/salt/_beacons/counter.py", COUNTER).write("/srv/salt/watched.sls", WATCHED);
    fleet.run(&["web1", "beacons.add", "counter", "[other: 1]"]).expect_failure("it needs a word");
    master.pillar("who: ana\nbeacons: {mine: [word: hi, beacon_module: counter]}");
    fleet.ask(&["web1", "saltutil.refresh_pillar"]);
    assert_eq!(await_event(&fleet, "/web1/mine/second")["said"], json!(["hi", "mine", "ana", "VERSION"]));
    master.write("/srv/salt/_beacons/counter.py", COUNTER.replace("second", "new"));
    fleet.ask(&["web1", "saltutil.sync_beacons"]);
    await_event(&fleet, "/web1/mine/new");
    fleet.run(&["web1", "beacons.delete", "mine"]).expect_failure("configured in pillar");

    let changes = || heard(&fleet, "/web1/files/").into_iter().filter(|it| !it["path"].to_string().contains("probe"));
    let told =
        || changes().map(|it: Json| format!("{} {}", it["change"], it["path"]).replace('"', "")).collect::<Vec<_>>();
    let probe = |name: &str| {
        wait_until("the beacon watches", || {
            web1.sh(&format!("mktemp /srv/watched/probe-{name}.XXXXXX"));
            heard(&fleet, "/web1/files/").iter().any(|it| it["path"].to_string().contains(&format!("probe-{name}")))
        });
    };
    fleet.ask(&["web1", "state.apply", "watched"]);
    probe("added");
    fleet.ask(&["web1", "file.managed", "/srv/watched/by-state"]);
    web1.sh("cd /srv/watched; touch old/a a.tmp skip; mkdir new");
    probe("made");
    web1.sh("touch /srv/watched/new/b /srv/next; mv /srv/next /srv/conf");
    probe("replaced");
    web1.sh("echo >>/srv/conf");
    probe("edited");
    let wanted =
        ["IN_CREATE /srv/watched/old/a", "IN_CREATE|IN_ISDIR /srv/watched/new", "IN_CREATE /srv/watched/new/b"];
    assert_eq!(told(), [&wanted[..], &["IN_IGNORED /srv/conf", "IN_MODIFY /srv/conf"]].concat());

    web1.stop_daemon("KILL");
    wait_until("the beacons have ended with the daemon", || beacon_processes(web1) == 0);
    web1.start_daemon("zester-minion");
    probe("restarted");
    fleet.ask(&["web1", "beacons.disable"]);
    wait_until("the beacons have stopped", || beacon_processes(web1) == 0);
    fleet.ask(&["web1", "state.revert"]);
    probe("reverted");
}

#[test]
fn beacon_states_are_previewed_saved_and_reverted() {
    let (host, saved) = (TestHost::new(), "/etc/zester/minion.d/beacons.conf");
    let listed = |host: &TestHost| host.call(&["beacons.list", "return_yaml=False"]).local();
    host.configure("beacons: {memusage: [percent: 90%]}");
    host.round_trip(
        "ps: {beacon.present: [save: true, processes: {nginx: stopped}]}\nmemusage: beacon.disabled",
        |host| {
            assert_eq!(listed(host)["memusage"], json!([{"percent": "90%"}, {"enabled": false}]));
            assert_eq!(
                host.read(saved),
                "beacons:\n  memusage:\n  - percent: 90%\n  ps:\n  - processes:\n      nginx: stopped\n"
            );
        },
    );
    host.round_trip("memusage: {beacon.absent: [save: true]}", |host| assert_eq!(listed(host), json!({})));
    assert!(listed(&host) == json!({"memusage": [{"percent": "90%"}]}) && !host.exists(saved));
    host.apply("load: {beacon.present: [averages: {1m: [1]}]}").expect_failure("a list of two items");
    host.apply("nosuch: beacon.present").expect_failure("is not available");
    host.call(&["beacons.add", "diskusage", "{/: 90%}"]).expect_failure("must be a list");
    host.call(&["beacons.reset"]).expect_success();
    host.call(&["beacons.save"]).expect_success();
    assert_eq!(host.read(saved), "beacons: {}\n");
}
