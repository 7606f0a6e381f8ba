//! Pillar, files, the mine and metrics.

use std::io::{Read, Write};

use zester_value::{Value, dict};

use crate::harness::Master;

#[test]
fn each_minion_gets_its_own_pillar_whatever_id_its_grains_claim() {
    let master = Master::start("");
    master.write("pillar/top.sls", "{base: {'web*': [web], broken: [missing]}}");
    master.write("pillar/web.sls", "token: for-{{ grains['id'] }}");
    let pillar = |id| master.minion(id).report_grains(dict! { "id" => "web2" });
    assert_eq!(["web1", "db1"].map(pillar), [Value::from(dict! { "token" => "for-web1" }), Value::from(dict! {})]);
    assert!(pillar("broken").get("_errors").is_some());
}

#[test]
fn files_are_served_in_chunks_and_as_they_are_now() {
    let master = Master::start("");
    let content: Vec<u8> = (0..1_500_000u32).map(|index| (index % 251) as u8).collect();
    master.write("files/app/data.bin", &content).write("files/top.sls", "a");
    let (mut minion, mut fetched) = (master.minion("web1"), Vec::<u8>::new());
    for expected in [1 << 20, content.len() - (1 << 20), 0] {
        let chunk =
            minion.ask("_serve_file", dict! { "path" => "app/data.bin", "saltenv" => "base", "loc" => fetched.len() });
        let data = chunk.get("data").unwrap();
        assert_eq!(data.as_bytes().unwrap().len(), expected);
        fetched.extend(data.as_bytes().unwrap());
    }
    assert!(fetched == content);
    assert_eq!(minion.ask("_file_list", dict! { "prefix" => "app/" }), Value::from(vec!["app/data.bin"]));
    let hash = minion.ask("_file_hash", dict! { "path" => "top.sls" });
    assert_eq!(hash.get("hsum").unwrap(), "ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb");
    master.write("files/top.sls", "b").write("files/app/new", "").publish("*", "state.apply", vec![]);
    assert_ne!(minion.ask("_file_hash", dict! { "path" => "top.sls" }), hash);
    assert_eq!(minion.ask("_file_list", dict! { "prefix" => "app/" }), Value::from(vec!["app/data.bin", "app/new"]));
}

#[test]
fn the_mine_shares_what_its_owner_and_the_master_allow() {
    let master = Master::start("mine_get: {web: ['.*'], db: [ip]}");
    let [mut web1, mut web2, mut db1] = ["web1", "web2", "db1"].map(|id| master.minion(id));
    let guarded = dict! { "__saltmine_acl__" => 1, "__data__" => "k", "allow_tgt" => "web1" };
    db1.ask("_mine", dict! { "data" => dict! { "ip" => "10.0.0.3", "key" => guarded } });
    db1.ask("_mine", dict! { "data" => dict! { "os" => "Debian" } });
    let get = |functions: &str| dict! { "tgt" => "*", "fun" => functions };
    let of_db1 = |value: &str| Value::from(dict! { "db1" => value });
    assert_eq!(web1.ask("_mine_get", get("key")), of_db1("k"));
    assert_eq!(web2.ask("_mine_get", get("key,os")), Value::from(dict! { "os" => of_db1("Debian") }));
    assert_eq!(db1.ask("_mine_get", get("ip,os")), Value::from(dict! { "ip" => of_db1("10.0.0.3") }));
    db1.ask("_mine_delete", dict! { "fun" => "os" });
    assert_eq!(web2.ask("_mine_get", get("ip,os")), Value::from(dict! { "ip" => of_db1("10.0.0.3") }));
    master.run("zester-key", &["-y", "-d", "db1"]).expect_success();
    master.minion("db1").client.sign_in().unwrap();
    assert_eq!(web1.ask("_mine_get", get("ip")), Value::from(dict! {}));
}

#[test]
fn the_mine_cannot_be_used_to_guess_pillar() {
    let master = Master::start("nodegroups: {guess: 'I@token:s*'}");
    master.write("pillar/top.sls", "{base: {db1: [db]}}").write("pillar/db.sls", "token: secret");
    let [mut db1, mut web1] = ["db1", "web1"].map(|id| master.minion(id));
    db1.report_grains(dict! {});
    db1.ask("_mine", dict! { "data" => dict! { "ip" => 1 } });
    let mut finds = |(target, kind): (&str, &str)| {
        web1.ask("_mine_get", dict! { "tgt" => target, "tgt_type" => kind, "fun" => "ip" }).is_true()
    };
    assert!(finds(("token:secret", "pillar")));
    let guesses = [
        ("token:s*", "pillar"),
        ("token:s", "pillar_pcre"),
        ("I@token:s*", "compound"),
        ("J@token:s", "compound"),
        ("guess or I@token:s*", "nodegroup"),
    ];
    assert_eq!(guesses.map(finds), [false; 5]);
}

#[test]
fn metrics_count_what_happened() {
    let master = Master::start("metrics_address: 127.0.0.1:0");
    let _inbox = master.subscribe(&mut master.minion("web1"));
    master.publish("*", "test.ping", vec![]);
    let (mut tcp, mut page) = (std::net::TcpStream::connect(master.address("metrics_port")).unwrap(), String::new());
    tcp.write_all(b"GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
    tcp.read_to_string(&mut page).unwrap();
    for line in [
        "HTTP/1.1 200 OK",
        "zester_master_jobs_total 1",
        "zester_master_minions_connected 1",
        "zester_master_returns_total 0",
    ] {
        assert!(page.lines().any(|shown| shown == line), "{line}: {page}");
    }
}

#[test]
fn a_second_master_does_not_disturb_the_first() {
    let master = Master::start("");
    master.run("zester-master", &[]).expect_failure("another master");
    assert!(master.operator().presence().is_ok());
}
