//! What one master knows, the other knows.

use std::time::Duration;

use zester_testhost::debs::POSTGRES_DATA;
use zester_testhost::{Vendor, json, wait_until};
use zester_wire::operator::{Credentials, Notice};

use super::{LEADS, PASSWORD, Site};
use crate::minions_in;

const SETTINGS: &str = "
timeout: 60
external_auth: {file: {'^filename': /etc/users, ana: ['@wheel']}}
rest_cherrypy: {host: 127.0.0.2, port: 8000, disable_ssl: true}
netapi_enable_clients: [wheel]
reactor: ['site/hello': [/srv/hello.sls], 'site/slow': [/srv/slow.sls], 'site/loop': [/srv/loop.sls]]";
const HELLO: &str = "note: {local.cmd.run: [tgt: web2, arg: ['echo {{ tag }} >>/run/reacted']]}";
/// The first master never gets to its end.
const SLOW: &str = "{% do salt['cmd.shell']('touch /run/rendering; while [ -e /run/hold ]; do sleep 0.1; done') %}";
const LOOP: &str = "again: {runner.event.send: [args: [tag: site/loop]]}";

#[test]
fn keys_jobs_events_and_tokens_are_shared_and_a_job_runs_once_on_each_minion() {
    let mut site = Site::start(SETTINGS);
    site.fleet.add("web1", Vendor::Zester, "mine_functions: {test.ping: []}");
    site.fleet.add("web2", Vendor::Zester, "master: 127.0.0.2");
    site.fleet.add("old1", Vendor::Salt, "master: [127.0.0.1, 127.0.0.2]");
    site.fleet.add("old2", Vendor::Salt, "master: 127.0.0.2");
    site.accept(1, 4);
    site.fleet.wait_for("*");
    for master in [0, 1] {
        wait_until("both masters have old1", || {
            site.master(master).daemon_log().lines().any(|line| line.contains("minion=old1") && line.contains("accept"))
        });
        assert_eq!(site.runner(master, &["manage.present"]), json!(["old1", "old2", "web1", "web2"]));
        assert_eq!(
            minions_in(&site.ask(master, &["*", "cmd.run", &format!("echo {master} >>/run/ran")])),
            "old1 old2 web1 web2"
        );
    }
    assert_eq!(site.runner(1, &["manage.up"]), json!(["old1", "old2", "web1", "web2"]));
    for name in ["old1", "old2", "web1", "web2"] {
        assert_eq!(site.fleet.minion(name).read("/run/ran"), "0\n1\n", "{name}");
    }

    // Grains, the mine and the job cache.
    assert_eq!(minions_in(&site.ask(1, &["-G", "role:web", "test.ping"])), "web1 web2");
    wait_until("the mine is filled", || {
        site.ask(0, &["web2", "mine.get", "*", "test.ping"]) == json!({"web2": {"web1": true}})
    });
    let jid = site.fleet.publish(&["web*", "state.single", "file.managed", "/srv/app", "contents=new"]);
    wait_until("both have returned", || {
        site.runner(1, &["jobs.lookup_jid", &jid]).as_object().is_some_and(|all| all.len() == 2)
    });
    site.ask(1, &["web*", "state.revert"]);
    assert!(!site.fleet.minion("web1").exists("/srv/app") && !site.fleet.minion("web2").exists("/srv/app"));

    // A safety argument reaches no minion that would ignore it, whichever master that has.
    let careful = |target| site.fleet.run(&[target, "state.single", "test.nop", "x", "revert_on_fail=True"]);
    careful("*2").expect_failure("do not know revert_on_fail, and would apply without it: old2.");
    careful("web*").expect_success();

    // A job's secrets reach the other master's minions and its operator, and not the database.
    assert_eq!(site.ask(0, &["web2", "test.arg", "password=hunter-77"])["web2"]["kwargs"]["password"], "hunter-77");
    let is_stored = |text: &str| site.database.try_sh(&format!("grep -rqa '{text}' {POSTGRES_DATA}")).status == 0;
    site.sql("CHECKPOINT");
    assert!(is_stored("test.arg") && !is_stored("hunter-77"));
    assert_eq!(site.runner(0, &["config.get", "database"]), "<redacted>");

    // Events, and a job that is followed from the other master.
    let mut watcher = site.operator(0).unwrap();
    watcher.watch_events().unwrap();
    site.master(1).run("zester", &["--async", "web2", "cmd.run", "until [ -e /run/gate ]; do sleep 0.1; done"]);
    let mut next = || watcher.next_notice(Duration::from_secs(180)).unwrap().unwrap();
    let jid = loop {
        match next() {
            Notice::Event(event) if event.tag.ends_with("/new") => break event.data.get("jid").unwrap().to_string(),
            _ => {}
        }
    };
    let mut follower = site.operator(0).unwrap();
    follower.follow(&jid.parse().unwrap()).unwrap();
    site.fleet.minion("web2").sh("touch /run/gate");
    while !matches!(next(), Notice::Event(event) if event.tag == format!("salt/job/{jid}/ret/web2")) {}
    assert!(
        matches!(follower.next_notice(Duration::from_secs(180)), Ok(Some(Notice::Return(it))) if it.minion.as_str() == "web2")
    );

    // The API of one master takes the other's token, and has its keys.
    let token = site.log_in(0);
    site.master(1).sh("setsid zester-api >/dev/null 2>&1 &");
    let listed =
        || site.master(1).run("curl", &["-s", "-H", &format!("X-Auth-Token: {token}"), "http://127.0.0.2:8000/keys"]);
    wait_until("the API answers", || listed().status == 0);
    assert_eq!(listed().json()["return"]["minions"], json!(["old1", "old2", "web1", "web2"]));
    assert!(site.operator(1).unwrap().end_token(&token).unwrap());
    assert!(site.operator(0).unwrap().sign_on(Credentials::Token(token)).is_err());

    // A key that is deleted at one master stops working at the other.
    site.master(0).run("zester-key", &["-y", "-d", "old2"]).expect_success();
    site.master(1).wait_for_log("the publish key is rotated");
    assert_eq!(minions_in(&site.ask(0, &["*", "test.ping"])), "old1 web1 web2");
    assert_eq!(site.sql("SELECT count(*) FROM zester.minion_data WHERE minion = 'old2'"), "0");
    assert!([0, 1].iter().all(|master| !site.master(*master).daemon_log().contains(&PASSWORD[..6])));
}

#[test]
fn reactions_and_the_schedule_run_on_one_master_and_the_other_takes_over() {
    let schedule = "schedule: {tick: {function: event.send, args: [site/tick], seconds: 1}}";
    let mut site = Site::start(&format!("{SETTINGS}\n{schedule}"));
    [("hello", HELLO.into()), ("slow", format!("{SLOW}\n{HELLO}")), ("loop", LOOP.into())]
        .iter()
        .for_each(|(name, text): &(_, String)| site.write(&format!("/srv/{name}.sls"), text));
    site.fleet.add("web2", Vendor::Zester, "master: 127.0.0.2");
    site.accept(0, 1);
    site.fleet.wait_for("*");
    let web2 = site.fleet.minion("web2");
    let has_scheduled = |master| site.master(master).daemon_log().contains("schedule tick");

    site.ask(1, &["web2", "event.send", "site/hello"]);
    web2.wait_for_file("/run/reacted");
    wait_until("the schedule runs", || has_scheduled(0));
    site.runner(1, &["event.send", "site/loop"]);
    site.master(0).wait_for_log("feeds itself");
    assert!(!has_scheduled(1) && !site.master(1).daemon_log().contains(LEADS));

    site.master(0).sh("touch /run/hold");
    site.ask(1, &["web2", "event.send", "site/slow"]);
    site.master(0).wait_for_file("/run/rendering");
    site.master(0).stop_daemon("KILL");
    wait_until("the second has taken over", || has_scheduled(1) && web2.read("/run/reacted").contains("slow"));
    assert_eq!(web2.read("/run/reacted"), "site/hello\nsite/slow\n");

    // The first comes back as a follower, and knows at once when the other's minion has gone.
    site.start_master(0);
    site.fleet.wait_for("web2");
    assert_eq!(site.master(0).daemon_log().matches(LEADS).count(), 1);
    web2.stop_daemon("TERM");
    wait_until("web2 is missed", || site.runner(0, &["manage.not_present"]) == json!(["web2"]));
    site.fleet.run(&["web2", "test.ping"]).expect_failure("Not connected");
    site.runner(0, &["reactor.add", "site/new", "/srv/hello.sls"]);
    assert!(site.runner(1, &["reactor.list"]).to_string().contains("site/new"));

    // It is installed again, with another key.
    web2.sh("rm /etc/zester/pki/minion/minion.p*");
    web2.start_daemon("zester-minion");
    wait_until("it is denied", || site.keys(0, &["-L"])["minions_denied"] == json!(["web2"]));
    site.master(0).sh("zester-key -y -a web2 --include-denied --rotate-aes-key false");
    site.fleet.wait_for("web2");
    assert!([0, 1].iter().all(|master| !site.master(*master).daemon_log().contains("rotated")));
}
