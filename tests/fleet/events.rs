//! What a minion sends unasked: events, files, and jobs for its peers.

use zester_testhost::{Fleet, Json, TestHost, Vendor, json, wait_until};

const ANNOUNCED: &str = "
app/deployed: {event.send: [data: {version: 7}, with_grains: [role]]}
app/watched: {event.wait: [watch: [event: app/deployed]]}
app/unwatched: event.wait
done: {test.nop: [fire_event: app/done]}
";

/// Starts writing the master's events to a file, and returns once it hears them.
pub fn listen(fleet: &Fleet, vendor: Vendor, minion: &TestHost) {
    let runner = vendor.program("-run");
    fleet.master.sh(&format!("touch /run/events; PYTHONUNBUFFERED=1 setsid {runner} state.event >/run/events 2>&1 &"));
    wait_until("events are heard", || {
        minion.run("zester-call", &["--no-return-event", "event.send", "probe"]);
        !heard(fleet, "probe").is_empty()
    });
}

/// The events so far whose tags contain `part`.
pub fn heard(fleet: &Fleet, part: &str) -> Vec<Json> {
    let lines = fleet.master.read("/run/events");
    let events = lines.lines().filter_map(|line| line.split_once('\t')).filter(|(tag, _)| tag.contains(part));
    events.filter_map(|(_, data)| data.parse().ok()).collect()
}

#[track_caller]
pub fn await_event(fleet: &Fleet, part: &str) -> Json {
    wait_until(&format!("the event {part} has come"), || !heard(fleet, part).is_empty());
    heard(fleet, part).remove(0)
}

fn sends_events_and_files(vendor: Vendor, more: &str) -> Fleet {
    let settings =
        "file_recv: true\nfile_recv_max_size: 3\nmaster_sign_pubkey: true\nautosign_grains_dir: /srv/autosign";
    let mut fleet = Fleet::new(vendor, &format!("{settings}\n{more}"));
    fleet.master.write("/srv/autosign/role", "web\n").write("/srv/salt/announced.sls", ANNOUNCED);
    let signing_key = "/etc/*/pki/master/master_sign.pub";
    wait_until("the master has a signing key", || fleet.master.try_sh(&format!("grep END {signing_key}")).status == 0);
    let signing_key = fleet.master.sh(&format!("cat {signing_key}"));
    let web1 = fleet.prepare("web1", Vendor::Zester, "always_verify_signature: true\nautosign_grains: [role]");
    web1.write("/etc/zester/pki/minion/master_sign.pub", signing_key).start_daemon("zester-minion");
    fleet.wait_for("web1");
    let web1 = fleet.minion("web1");
    listen(&fleet, vendor, web1);
    let call = |args: &[&str]| web1.run("zester-call", &[&["--out=json"], args].concat());

    call(&["state.apply", "announced", "test=True"]).expect_pending();
    let applied = call(&["state.apply", "announced", "state_events=True"]).expect_changed();
    assert_eq!(applied.state("app/deployed")["changes"], json!({"tag": "app/deployed", "data": {"version": 7}}));
    assert_eq!(await_event(&fleet, "/web1/app/done")["data"]["ret"]["result"], true);
    assert_eq!(await_event(&fleet, "app/deployed")["data"], json!({"version": 7, "grains": {"role": "web"}}));
    assert_eq!(
        ["app/deployed", "app/watched", "app/unwatched", "/prog/web1/"].map(|tag| heard(&fleet, tag).len()),
        [1, 1, 0, 3]
    );
    assert_eq!(await_event(&fleet, "/prog/web1/0")["data"]["len"], 4);
    call(&["event.fire", "{tag: app/relayed, data: {n: 1}}", "fire_master"]).expect_success();
    assert_eq!(await_event(&fleet, "app/relayed")["data"]["n"], 1);

    web1.sh("mkdir -p /srv/out/sub; cd /srv/out; head -c 2500000 /dev/urandom >blob; : >sub/empty.log; truncate -s 4M ../big");
    let (sum, pushed) = (web1.sh("sha256sum </srv/out/blob"), "/var/cache/*/master/minions/web1/files");
    call(&["cp.push_dir", "/srv/out", "glob=*.log", "upload_path=/logs"]).expect_success();
    call(&["cp.push", "/srv/out/blob", "remove_source=True"]).expect_success();
    call(&["cp.push", "/srv/big", "remove_source=True"]).expect_failure("file_recv_max_size");
    call(&["cp.push", "/srv/out/blob/../../big"]).expect_failure("has `..` in it");
    assert!(web1.exists("/srv/big") && !web1.exists("/srv/out/blob"));
    assert_eq!(
        fleet.master.sh(&format!("cd {pushed}; sha256sum <srv/out/blob; find logs -type f")),
        sum + "\nlogs/sub/empty.log"
    );
    fleet
}

#[test]
fn a_minion_signs_in_unattended_and_sends_events_and_files() {
    sends_events_and_files(Vendor::Zester, "");
}

#[test]
fn it_does_the_same_under_a_real_salt_master_and_calls_its_peers() {
    let fleet = sends_events_and_files(Vendor::Salt, "peer: {web1: [test.arg]}\npeer_run: {web1: [test.arg]}");
    crate::beacons::usual_beacons_are_heard(&fleet);
    let call = |args: &[&str]| fleet.minion("web1").run("zester-call", &[&["--out=json"], args].concat());
    let answer = call(&["publish.publish", "web*", "test.arg", "[1, 'n=2']", "timeout=120"]).local();
    assert_eq!((&answer["web1"]["args"], &answer["web1"]["kwargs"]["n"]), (&json!([1]), &json!(2)));
    assert_eq!(
        call(&["publish.full_data", "web1", "test.arg", "x", "timeout=120"]).local()["web1"]["ret"]["args"][0],
        "x"
    );
    let refused = call(&["publish.publish", "web1", "test.ping"]);
    assert!(refused.local() == json!({}) && refused.says("`peer` does not allow it"), "{refused}");
    assert_eq!(call(&["publish.runner", "test.arg", "x"]).local()["args"], json!(["x"]));
}
