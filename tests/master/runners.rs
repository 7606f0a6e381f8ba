//! `zester-run`.

use std::process::Stdio;

use zester_testhost::{Json, Reply, json, wait_until};
use zester_value::{Value, dict};

use crate::harness::{Master, next_event};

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
    master.run("zester-run", &["jobs.list_jobs", "serch=x"]).expect_failure("'serch' is an invalid keyword");

    assert_eq!(run(&master, &["jobs.exit_success", jid.as_str()]), json!({ "web1": true, "web2": false }));
    assert_eq!(run(&master, &["jobs.last_run", "function=cmd.*"])[jid.as_str()]["Result"]["web1"]["return"], "uid=0");
    assert_eq!(run(&master, &["jobs.list_jobs_filter", "1"])[0]["JID"], jid.as_str());
    master.run("zester-run", &["state.orchestrat"]).expect_failure("is not available. Did you mean");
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
fn what_the_master_keeps_of_minions_is_shown_and_cleared() {
    let master = Master::start("");
    master.write("pillar/top.sls", "{base: {'*': [all]}}");
    master.write("pillar/all.sls", "peers: {{ salt.saltutil.runner('mine.get', tgt='*', fun='address') | json }}");
    let [mut web, mut db] = ["web1", "db1"].map(|id| master.minion(id));
    db.ask("_mine", dict! { "data" => dict! { "address" => "192.0.2.7", "other" => 1 } });
    web.report_grains(dict! { "role" => "web" });
    assert_eq!(run(&master, &["cache.pillar", "*"]), json!({ "web1": { "peers": { "db1": "192.0.2.7" } } }));
    assert_eq!(run(&master, &["cache.grains", "role:web", "grain"])["web1"]["role"], "web");
    assert_eq!(run(&master, &["match.compound_matches", "G@role:web", "web1"]), json!({ "res": "web1" }));
    run(&master, &["cache.clear_mine_func", "db1", "clear_mine_func_flag=address"]);
    assert_eq!(run(&master, &["cache.mine", "db1"]), json!({ "db1": { "other": 1 } }));
    assert_eq!([run(&master, &["cache.clear_all"]), run(&master, &["cache.clear_all", "*"])], [false, true]);
    assert_eq!([run(&master, &["cache.grains"]), run(&master, &["mine.get", "*", "other"])], [json!({}), json!({})]);
}

#[test]
fn a_runner_that_acts_is_a_job_with_events_and_without_its_secrets() {
    let master = Master::start("id: hub\n");
    let mut events = master.events();
    let generate = ["salt.cmd", "saltutil.wheel", "key.gen_accept", "web9"];
    let made = run(&master, &generate)["return"].clone();
    assert!(
        made["priv"].as_str().unwrap().contains("PRIVATE KEY-----\nMII") && master.path("pki/minions/web9").exists()
    );
    assert_eq!(next_event(&mut events, "salt/key").get("id").unwrap(), "web9");
    let ended = next_event(&mut events, "salt/run/*/ret");
    assert_eq!([ended.get("fun"), ended.get("success")], [Some("runner.salt.cmd".into()), Some(true.into())]);
    let kept = run(&master, &["jobs.lookup_jid", &ended.get("jid").unwrap().to_string()])["hub"]["return"].clone();
    assert_eq!(kept["return"]["pub"], made["pub"]);
    assert!(!format!("{}{ended}", kept["return"]["priv"]).contains("PRIVATE KEY-----\\nMII"), "{ended}");
    assert_eq!(run(&master, &generate)["return"], json!({}));

    next_event(&mut events, "salt/run/*/ret");
    let said = master.run("zester-run", &["--async", "test.arg", "1", "x=y"]).expect_success().stdout;
    let ended = next_event(&mut events, "salt/run/*/ret");
    assert!(said.contains(&ended.get("jid").unwrap().to_string()));
    assert_eq!(ended.get("return").unwrap().to_string(), "{'args': [1], 'kwargs': {'x': 'y'}}");
}

#[test]
fn a_stopped_master_is_named_as_the_cause() {
    Master::prepare("").run("zester-run", &["manage.up"]).expect_failure("the master is not running");
}

#[test]
fn a_preview_has_no_minion_call_its_peers() {
    let master = Master::start("");
    let _minion = master.minion("web1");
    master.write(
        "files/ask.sls",
        "{% do salt.saltutil.cmd('web1', 'publish.publish', ['*', 'system.reboot']) %}\nx: test.nop",
    );
    master.run("zester-run", &["state.orchestrate", "ask", "test=True"]).expect_success();
    assert_eq!(run(&master, &["jobs.list_jobs", "search_function=publish.*"]), json!({}));
}
