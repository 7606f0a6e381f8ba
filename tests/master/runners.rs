//! `zester-run`.

use std::process::Stdio;

use zester_testhost::{Json, Reply, json, wait_until};
use zester_value::{Value, dict};

use crate::harness::Master;

fn run(master: &Master, args: &[&str]) -> Json {
    master.run("zester-run", &[&["--out=json", "-t", "180"], args].concat()).expect_success().json()
}

#[test]
fn jobs_are_listed_and_looked_up() {
    let master = Master::start("");
    let [mut minion, _silent] = ["web1", "web2"].map(|id| master.minion(id));
    master.publish("*", "test.ping", vec![]);
    let jid = master.publish("web*", "cmd.run", vec!["id".into()]).jid;
    minion.answer(&jid, "uid=0");
    let listed = run(&master, &["jobs.list_jobs", "search_function=cmd.*", "start_time=2024-01-31"]);
    assert_eq!(listed.as_object().unwrap().len(), 1);
    assert_eq!([&listed[jid.as_str()]["Arguments"], &listed[jid.as_str()]["Target"]], [&json!(["id"]), &json!("web*")]);
    assert_eq!(run(&master, &["jobs.lookup_jid", jid.as_str()]), json!({ "web1": "uid=0" }));
    assert_eq!(run(&master, &["jobs.lookup_jid", jid.as_str(), "missing=True"])["web2"], "Minion did not return");
    assert_eq!(run(&master, &["jobs.list_job", jid.as_str()])["Minions"], json!(["web1", "web2"]));
    master.run("zester-run", &["jobs.lookup_jid", "20240131100000000001"]).expect_failure("has no job");
    master.run("zester-run", &["jobs.list_jobs", "serch=x"]).expect_failure("cannot take `serch=x`");
    master.run("zester-run", &["state.orchestrate"]).expect_failure("is not available");
}

#[test]
fn minions_are_asked_whether_they_are_up_and_what_they_run() {
    let master = Master::start("");
    let [mut minion, _away] = ["web1", "web2"].map(|id| master.minion(id));
    let mut inbox = master.subscribe(&mut minion);
    let mut with_answer = |args: &[&str], answer: Value| {
        std::thread::scope(|scope| {
            scope.spawn(|| minion.answer(&inbox.job().jid, answer));
            run(&master, args)
        })
    };
    assert_eq!(with_answer(&["manage.status"], true.into()), json!({ "up": ["web1"], "down": ["web2"] }));
    assert_eq!(with_answer(&["manage.up"], true.into()), json!(["web1"]));
    let running = dict! { "jid" => "20240131100000000001", "fun" => "test.sleep", "arg" => vec![60], "pid" => 42 };
    let active = &with_answer(&["jobs.active"], vec![running].into())["20240131100000000001"];
    assert_eq!(
        [&active["Running"], &active["StartTime"]],
        [&json!([{ "web1": 42 }]), &json!("2024, Jan 31 10:00:00.000001")]
    );
    assert_eq!(with_answer(&["manage.down", "removekeys=True"], true.into()), json!(["web2"]));
    assert_eq!(["web1", "web2"].map(|id| master.path("pki/minions").join(id).exists()), [true, false]);
}

#[test]
fn events_are_printed_by_tag() {
    let master = Master::start("");
    let mut minion = master.minion("web1");
    let mut watcher =
        master.command("zester-run").args(["state.event", "app/*", "count=1"]).stdout(Stdio::piped()).spawn().unwrap();
    wait_until("it has seen one", || {
        for tag in ["other", "app/deployed"] {
            minion.ask("_minion_event", dict! { "tag" => tag, "data" => "\x1b[2J" });
        }
        watcher.try_wait().unwrap().is_some()
    });
    let printed = Reply::from(watcher.wait_with_output().unwrap()).expect_success().stdout;
    assert!(printed.starts_with("app/deployed\t{\"id\": \"web1\"") && !printed.contains('\x1b'), "{printed}");
}

#[test]
fn a_stopped_master_is_named_as_the_cause() {
    Master::prepare("").run("zester-run", &["manage.up"]).expect_failure("the master is not running");
}
