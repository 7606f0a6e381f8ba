//! `peer` and `peer_run`.

use zester_value::{Dict, Value, dict};

use crate::harness::Master;

const SETTINGS: &str =
    "peer: {'web.*': [grains.get, 'publish.*', {'db*': [test.echo]}]}\npeer_run: {web1: [test.arg]}\n";

fn request(target: &str, function: &str) -> Dict {
    dict! { "tgt" => target, "fun" => function, "arg" => vec!["7", "key=8"], "ret" => "", "id" => "db1" }
}

#[test]
fn a_minion_publishes_what_peer_allows_and_reads_only_those_returns() {
    let master = Master::start(SETTINGS);
    let [mut web, mut db] = ["web1", "db1"].map(|id| master.minion(id));
    let mut inbox = master.subscribe(&mut db);
    for (target, function) in
        [("*", "cmd.run"), ("*", "test.echo"), ("*", "grains.get,cmd.run"), ("*", "publish.publish")]
    {
        assert!(!web.ask("minion_pub", request(target, function)).is_true(), "{target} {function}");
    }
    assert!(!db.ask("minion_pub", request("*", "grains.get")).is_true());

    let sent = web.ask("minion_pub", request("db*", "test.echo"));
    let job = inbox.job();
    assert_eq!(
        (sent.get("jid"), job.user.as_str(), job.extra.get("id")),
        (Some((&job.jid).into()), "peer_web1", Some("web1".into()))
    );
    assert_eq!(job.calls[0].split(), (vec![7.into()], dict! { "key" => 8 }));
    db.answer(&job.jid, "seven");
    assert_eq!(web.ask("pub_ret", dict! { "jid" => &job.jid }).to_string(), "{'db1': {'ret': 'seven'}}");
    assert!(!db.ask("pub_ret", dict! { "jid" => &job.jid }).is_true());

    let operators = master.publish("db1", "pillar.items", vec![]).jid;
    db.answer(&operators, "secret");
    assert!(!web.ask("pub_ret", dict! { "jid" => &operators }).is_true());
    assert!(!web.ask("pub_ret", dict! { "jid" => "../../pki/master.pem" }).is_true());
}

#[test]
fn a_peer_cannot_guess_at_anothers_pillar() {
    let master = Master::start(SETTINGS);
    master.write("pillar/top.sls", "{base: {db1: [db]}}").write("pillar/db.sls", "password: sesame");
    let [mut web, mut db] = ["web1", "db1"].map(|id| master.minion(id));
    db.report_grains(Dict::new());
    let mut reaches = |target: &str| {
        let asked = request(target, "grains.get");
        asked.insert("tgt_type", "pillar");
        web.ask("minion_pub", asked).get("minions")
    };
    assert_eq!([reaches("password:s*"), reaches("password:sesame")], [None, Some(Value::from(vec!["db1"]))]);
}

#[test]
fn a_minion_calls_the_runners_that_peer_run_allows() {
    let master = Master::start(SETTINGS);
    let [mut web, mut db] = ["web1", "db1"].map(|id| master.minion(id));
    assert_eq!(web.ask("minion_runner", request("", "test.arg")).to_string(), "{'args': [7], 'kwargs': {'key': 8}}");
    assert!(
        !web.ask("minion_runner", request("", "salt.cmd")).is_true()
            && !db.ask("minion_runner", request("", "test.arg")).is_true()
    );
    let users: Vec<_> = master.operator().jobs().unwrap().into_iter().map(|record| record.job.user).collect();
    assert_eq!(users, ["peer_web1"]);
}
