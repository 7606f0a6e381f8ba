//! Through a master: files and pillar come in, and nothing goes back but the job's return.

use zester_testhost::{Fleet, wait_until};

const SITE: &str = "
conf: {file.managed: [name: /srv/app.conf, source: 'salt://app.conf', template: jinja, fire_event: true]}
event: {module.run: [event.send: [app/rehearsed]]}
mine: {module.run: [mine.send: [test.ping]]}
role: {grains.present: [value: rehearsed, force: true, reload_pillar: true]}
refresh: {module.run: [saltutil.refresh_grains: []]}
python: own.tells
";

const PYTHON: &str = "def tells(name):
    __salt__['event.send']('app/rehearsed')
    return {'name': name, 'result': True, 'changes': {}, 'comment': ''}
";

#[test]
fn a_rehearsal_through_the_master_tells_it_nothing() {
    let fleet = Fleet::of(&["web1"]);
    let (master, minion) = (&fleet.master, fleet.minion("web1"));
    master.pillar("port: 8080").write("/srv/salt/site.sls", SITE).write("/srv/salt/_states/own.py", PYTHON);
    master.write("/srv/salt/app.conf", "port = {{ pillar.port }}\n").write("/srv/salt/top.sls", "base: {'*': [site]}");
    master.sh("zester-run state.event >/run/events 2>&1 &");
    let has_heard = |tag: &str| {
        fleet.ask(&["web1", "event.send", tag]);
        master.read("/run/events").contains(&format!("\n{tag}\t"))
    };
    wait_until("events are being heard", || has_heard("test/first"));
    let before = minion.write("/srv/app.conf", "port = 80\n").snapshot();

    let rehearsed = fleet.run(&["web1", "state.apply", "--rehearse"]).expect_success();
    assert!(
        rehearsed.says("+port = 8080") && rehearsed.says("3 rehearsed, 3 simulated, 0 not rehearsed"),
        "{rehearsed}"
    );
    assert!(fleet.run(&["web1", "user.present", "ana", "--rehearse"]).expect_success().says("+ana:x:"));
    assert!(minion.run("zester-call", &["state.rehearse"]).expect_success().says("+port = 8080"));
    fleet.run(&["web1", "test.ping", "--rehearse"]).expect_failure("--rehearse is for state.apply");

    minion.assert_is(&before);
    wait_until("all earlier events are in", || has_heard("test/last"));
    let events = master.read("/run/events");
    assert!(!events.contains("\napp/rehearsed") && !events.contains("\nsalt/state_result"), "{events}");
    assert_eq!(fleet.ask(&["web1", "mine.get", "*", "test.ping"])["web1"].to_string(), "{}");
    assert_eq!(fleet.ask(&["-G", "role:web", "grains.get", "role"])["web1"], "web");
}
