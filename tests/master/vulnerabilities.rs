//! One test for each kind of flaw that Salt's master has had. `docs/security.md` has the table.

use std::os::unix::fs::symlink;

use zester_value::{Dict, Value, dict};
use zester_wire::crypto::{Encryption, Signing, SymmetricKey};
use zester_wire::operator::Publish;
use zester_wire::{Error, Targeting};

use crate::harness::{KEYS, Master, drain, job, pack, sealed, unpack};

#[test]
fn cve_2020_11651_only_a_sign_in_is_taken_in_the_clear() {
    let master = Master::start("");
    let mut minion = master.minion("web1");
    for command in ["_prep_auth_info", "_send_pub", "publish", "wheel", "runner", "mk_token", "_file_envs", "_pillar"] {
        let load = dict! { "cmd" => command, "id" => "web1", "fun" => "test.ping", "tgt" => "*" };
        assert!(master.refuses(pack(dict! { "enc" => "clear", "version" => 3, "load" => load })), "{command}");
    }
    for command in ["_prep_auth_info", "_send_pub", "publish", "minion_pub", "minion_runner", "__init__"] {
        assert_eq!(minion.ask(command, dict! { "fun" => "test.ping", "tgt" => "*" }), Value::from(dict! {}));
    }
    assert!(master.operator().jobs().unwrap().is_empty());
}

#[test]
fn cve_2020_11652_and_2024_22232_no_path_leaves_the_roots() {
    let master = Master::start("");
    master.write("files/inside", "fine");
    symlink("../pki/master.pem", master.path("files/link")).unwrap();
    symlink("../pki", master.path("files/folder")).unwrap();
    let (mut minion, absolute) = (master.minion("web1"), master.path("pki/master.pem"));
    for path in ["../pki/master.pem", "a/../../pki/master.pem", "link", "folder/master.pem", absolute.to_str().unwrap()]
    {
        let file = || dict! { "path" => path, "saltenv" => "base", "loc" => 0 };
        assert_eq!(minion.ask("_serve_file", file()), Value::from(dict! { "data" => "", "dest" => "" }), "{path}");
        assert_eq!(minion.ask("_file_hash", file()), "");
        assert_eq!(minion.ask("_file_find", file()).get("path").unwrap(), "");
    }
    assert_eq!(minion.ask("_file_list", dict! { "saltenv" => "base" }), Value::from(vec!["inside"]));
}

#[test]
fn cve_2022_22934_pillar_counts_only_with_the_masters_signature() {
    let master = Master::start("");
    let mut minion = master.minion("web1");
    let session = minion.client.sign_in().unwrap();
    let request = session.request(&minion.identity, "_pillar", &dict! {}).unwrap();
    assert!(request.open_reply(&minion.identity, &master.send(request.message.clone())).is_ok());

    let nonce =
        session.key.open(unpack(&request.message).get("load").unwrap().as_bytes().unwrap(), None).unwrap().get("nonce");
    let key = SymmetricKey::random().unwrap();
    let sealed_key =
        Value::bytes(KEYS[0].public().unwrap().encrypt(key.to_text().as_bytes(), Encryption::Sha1).unwrap());
    let data = pack(dict! { "key" => &sealed_key, "pillar" => dict! { "admin" => "eve" }, "nonce" => nonce });
    let signed =
        dict! { "sig" => Value::bytes(KEYS[1].sign(&data, Signing::Sha1).unwrap()), "data" => Value::bytes(data) };
    let forged = pack(dict! { "key" => sealed_key, "pillar" => Value::bytes(key.seal(&signed.into(), None).unwrap()) });
    assert!(matches!(request.open_reply(&minion.identity, &forged), Err(Error::Forged(_))));
}

#[test]
fn cve_2022_22935_a_refusal_counts_only_with_the_masters_signature() {
    let master = Master::start("");
    let mut minion = master.minion("web1");
    minion.client.sign_in().unwrap();
    master.run("zester-key", &["-y", "-r", "web1", "--include-accepted"]).expect_success();
    let sign_in = minion.identity.sign_in().unwrap();
    let genuine = master.send(sign_in.message.clone());
    assert!(matches!(minion.identity.finish_sign_in(&sign_in, &genuine), Err(Error::Rejected)));

    let forged = unpack(&genuine);
    let signature = KEYS[1].sign(forged.get("load").unwrap().as_bytes().unwrap(), Signing::Sha1).unwrap();
    forged.insert("sig", Value::bytes(signature));
    assert!(matches!(minion.identity.finish_sign_in(&sign_in, &pack(forged)), Err(Error::UnknownMaster(_))));
    assert!(matches!(
        minion.identity.finish_sign_in(&minion.identity.sign_in().unwrap(), &genuine),
        Err(Error::Forged(_))
    ));
}

#[test]
fn cve_2022_22936_jobs_and_replies_cannot_be_replayed() {
    let master = Master::start("");
    let mut minion = master.minion("web1");
    let mut inbox = master.subscribe(&mut minion);
    let [first, second] = [(); 2].map(|()| {
        master.publish("*", "test.ping", vec![]);
        inbox.publish()
    });
    let opened = [&first, &second, &first, &second].map(|publish| inbox.open(publish).unwrap().is_some());
    assert_eq!(opened, [true, true, false, false]);
    for command in ["_file_envs", "_pillar"] {
        let [earlier, later] = [(); 2].map(|()| inbox.session.request(&minion.identity, command, &dict! {}).unwrap());
        assert!(matches!(later.open_reply(&minion.identity, &master.send(earlier.message)), Err(Error::Forged(_))));
    }
}

#[test]
fn a_minion_cannot_forge_a_job_with_the_publish_key() {
    let master = Master::start("");
    let mut inbox = master.subscribe(&mut master.minion("web1"));
    let job = dict! { "fun" => "cmd.run", "tgt" => "*", "jid" => "20240131100000000001", "serial" => 9 };
    let load = inbox.session.publish_key.seal(&job.into(), None).unwrap();
    let publish = dict! { "enc" => "aes", "load" => Value::bytes(&*load) };
    assert!(inbox.open(&pack(publish.clone())).is_err());
    publish.insert("sig", Value::bytes(KEYS[1].sign(&load, Signing::Sha1).unwrap()));
    assert!(matches!(inbox.open(&pack(publish)), Err(Error::Forged(_))));
}

#[test]
fn cve_2022_22941_an_empty_match_authorises_nothing() {
    let master = Master::start("");
    let mut minion = master.minion("web1");
    let mut inbox = master.subscribe(&mut minion);
    assert!(master.publish("nobody", "cmd.run", vec![]).minions.is_empty());
    let unknown = Publish { target: Targeting::new("nobody", "nodegroup"), ..job("*", "cmd.run", vec![]) };
    assert!(master.operator().publish(unknown).is_err());
    let sent = master.publish("*", "test.ping", vec![]);
    assert_eq!(inbox.job().jid, sent.jid);

    let entry = dict! { "__saltmine_acl__" => 1, "__data__" => "private", "allow_tgt" => "nobody" };
    minion.ask("_mine", dict! { "data" => dict! { "key" => entry } });
    assert_eq!(master.minion("db1").ask("_mine_get", dict! { "tgt" => "*", "fun" => "key" }), Value::from(dict! {}));
}

#[test]
fn cve_2024_38822_every_command_needs_the_minions_own_session_token_and_id() {
    let master = Master::start("");
    let session = master.minion("web1").client.sign_in().unwrap();
    let other = master.minion_with_key("db1", &KEYS[1]).client.sign_in().unwrap();
    assert!(!master.refuses(sealed(&session, "web1", dict! {})));
    for command in ["_pillar", "_return", "_minion_event", "_file_list", "_mine", "_mine_get", "_master_opts", "other"]
    {
        let with = |changes: Dict| dict! { "cmd" => command, "jid" => "req" }.iter().chain(changes.iter()).collect();
        assert!(master.refuses(sealed(&session, "web1", with(dict! { "tok" => () }))), "{command}");
        assert!(master.refuses(sealed(&session, "web1", with(dict! { "tok" => Value::bytes(&*other.proof) }))));
        assert!(master.refuses(sealed(&session, "web1", with(dict! { "id" => "db1" }))));
        assert!(master.refuses(sealed(&session, "db1", with(dict! { "tok" => Value::bytes(&*other.proof) }))));
    }
    std::fs::remove_file(master.path("pki/minions/web1")).unwrap();
    assert!(master.refuses(sealed(&session, "web1", dict! {})));
}

#[test]
fn cve_2024_38823_a_replayed_request_changes_nothing() {
    let master = Master::start("");
    let (mut events, mut minion) = (master.events(), master.minion("web1"));
    let session = minion.client.sign_in().unwrap();
    let event = sealed(&session, "web1", dict! {});
    let old_mine = sealed(&session, "web1", dict! { "cmd" => "_mine", "data" => dict! { "ip" => "old" } });
    let old_grains = sealed(&session, "web1", dict! { "cmd" => "_pillar", "grains" => dict! { "role" => "old" } });
    let send_all = || [&event, &old_mine, &old_grains].map(|request| master.send(request.clone()));
    send_all();
    minion.ask("_mine", dict! { "data" => dict! { "ip" => "new" } });
    minion.report_grains(dict! { "role" => "new" });
    send_all();
    let mine = minion.ask("_mine_get", dict! { "tgt" => "role:new", "tgt_type" => "grain", "fun" => "ip" });
    assert_eq!(mine, Value::from(dict! { "web1" => "new" }));
    assert!(master.refuses(sealed(&session, "web1", dict! { "ts" => 1_000_000_000 })));
    assert_eq!(drain(&mut events).len(), 1);
}

#[test]
fn cve_2024_38824_a_pushed_file_stays_in_its_minions_folder_and_within_the_size() {
    let piece = |path: Vec<&str>, offset: i64, size: i64| dict! { "path" => path, "loc" => offset, "data" => "xy", "size" => size };
    let closed = Master::start("");
    assert_eq!(closed.minion("web1").ask("_file_recv", piece(vec!["planted"], 0, 2)), Value::from(false));
    assert_has_no_file(&closed, "planted");

    let master = Master::start("file_recv: true\nfile_recv_max_size: 1\ncachedir: /cache");
    let mut minion = master.minion("web1");
    let mut takes = |piece| minion.ask("_file_recv", piece).is_true();
    let outside = master.path("planted");
    for path in [
        vec!["..", "..", "planted"],
        vec!["a/../../../db1/files/planted"],
        vec![outside.to_str().unwrap()],
        vec!["", "planted"],
        vec!["planted\0"],
        vec!["planted"; 101],
        vec![],
    ] {
        assert!(!takes(piece(path, 0, 2)));
    }
    for (offset, size) in [(0, (1 << 20) + 1), (1 << 20, 2), (-1, 2), (i64::MAX, 2), (2, 4)] {
        assert!(!takes(piece(vec!["planted"], offset, size)), "{offset} {size}");
    }
    assert!(master.log().contains("larger than `file_recv_max_size`, 1 MiB"));
    assert!(takes(piece(vec!["etc", "motd"], 0, 4)) && takes(piece(vec!["etc", "motd"], 2, 4)));
    assert!(!takes(piece(vec!["etc", "motd"], 100, 4)));
    assert_eq!(std::fs::read(master.path("cache/minions/web1/files/etc/motd")).unwrap(), b"xyxy");
    std::os::unix::fs::symlink(&outside, master.path("cache/minions/web1/files/link")).unwrap();
    assert!(!takes(piece(vec!["link"], 0, 2)));
    assert_has_no_file(&master, "planted");
}

#[test]
fn cve_2024_38825_a_public_key_is_no_proof() {
    let master = Master::start("");
    let victim = master.minion("web1");
    let (sign_in, thief) = (victim.identity.sign_in().unwrap(), master.stranger("web1", &KEYS[1]));
    let reply = master.send(sign_in.message.clone());
    assert!(matches!(thief.identity.finish_sign_in(&sign_in, &reply), Err(Error::WrongKey | Error::Protocol(_))));
    assert!(master.operator().presence().unwrap().connected.is_empty());
}

#[test]
fn cve_2025_22236_an_event_starts_no_job() {
    let master = Master::start("");
    let (mut sender, mut inbox) = (master.minion("web1"), master.subscribe(&mut master.minion("db1")));
    for tag in ["salt/job/20240131100000000001/publish", "salt/job/20240131100000000001/new", "publish", "fire_master"]
    {
        let data = dict! { "fun" => "cmd.run", "tgt" => "db1", "arg" => vec!["id"], "jid" => "20240131100000000001" };
        sender.ask("_minion_event", dict! { "tag" => tag, "data" => data });
    }
    let sent = master.publish("db1", "test.ping", vec![]);
    assert_eq!(inbox.job().jid, sent.jid);
}

#[test]
fn cve_2025_22237_and_22241_the_ext_field_of_a_pillar_request_is_ignored() {
    let master = Master::start("");
    let planted = master.path("planted").display().to_string();
    let mut minion = master.minion("web1");
    for ext in [
        dict! { "git" => vec![format!("main ext::touch {planted}")] },
        dict! { "cmd_yaml" => format!("touch {planted}") },
        dict! { "virtkey" => dict! { "hyper_id" => "web1", "name" => "planted" } },
    ] {
        let pillar = minion.ask("_pillar", dict! { "grains" => dict! {}, "ext" => ext });
        assert!(pillar.get("_errors").unwrap().to_string().contains("pillar.ext"), "{pillar}");
    }
    assert_has_no_file(&master, "planted");
}

#[test]
fn cve_2025_22238_an_id_is_never_a_path() {
    let master = Master::start("auto_accept: true");
    let mut minion = master.minion("web1");
    let session = minion.client.sign_in().unwrap();
    for id in ["../planted", "../../planted", "a/planted", ".planted", "planted\n", ""] {
        let sign_in = unpack(&minion.identity.sign_in().unwrap().message);
        sign_in.get("load").unwrap().as_dict().unwrap().insert("id", id);
        assert!(master.refuses(pack(sign_in)) && master.refuses(sealed(&session, id, dict! {})), "{id}");
    }
    assert_has_no_file(&master, "planted");
}

#[test]
fn cve_2025_22239_an_event_cannot_pass_for_anothers() {
    let master = Master::start("");
    let (mut events, mut minion) = (master.events(), master.minion("web1"));
    for tag in ["job/20240131100000000001/ret/db1", "key", "auth", "run/1/new", "minion/db1/start", "/key"] {
        let full = format!("salt/{tag}");
        minion.ask("_minion_event", dict! { "tag" => &full, "data" => dict! {} });
        minion.ask("_minion_event", dict! { "events" => vec![dict! { "tag" => full, "data" => dict! {} }] });
        minion.ask("_minion_event", dict! { "pretag" => "salt", "tag" => tag, "data" => dict! {} });
        minion.ask("_minion_event", dict! { "pretag" => "salt", "events" => vec![dict! { "tag" => tag }] });
    }
    let own = dict! { "tag" => "salt/minion/web1/start", "id" => "db1", "data" => dict! { "id" => "db1" } };
    minion.ask("_minion_event", dict! { "events" => vec![own] });
    let seen: Vec<_> = drain(&mut events).into_iter().map(|event| (event.tag, event.data.get("id").unwrap())).collect();
    assert_eq!(seen, [("salt/minion/web1/start".to_owned(), "web1".into())]);
}

#[test]
fn cve_2025_22240_an_environment_is_never_a_path() {
    let master = Master::start("");
    master.write("files/a", "").write("other/top.sls", "{base: {'*': [x]}}").write("other/x.sls", "leak: 1");
    let mut minion = master.minion("web1");
    for saltenv in ["..", "../other", "base/../../other", master.path("other").to_str().unwrap()] {
        assert!(!minion.ask("_file_list", dict! { "saltenv" => saltenv }).is_true());
        assert_eq!(minion.ask("_file_hash", dict! { "saltenv" => saltenv, "path" => "x.sls" }), "");
        assert_eq!(minion.ask("_pillar", dict! { "saltenv" => saltenv, "pillarenv" => saltenv }).get("leak"), None);
    }
}

#[test]
fn cve_2025_22242_no_request_opens_a_pipe() {
    let master = Master::start("");
    master.write("files/a", "");
    assert!(std::process::Command::new("mkfifo").arg(master.path("files/pipe")).status().unwrap().success());
    let (mut minion, pipe) = (master.minion("web1"), master.path("files/pipe"));
    assert_eq!(minion.ask("pub_ret", dict! { "jid" => &pipe }), Value::from(dict! {}));
    assert!(matches!(minion.client.request("_return", &dict! { "jid" => &pipe }), Err(Error::Refused)));
    assert_eq!(minion.ask("_serve_file", dict! { "path" => "pipe", "loc" => 0 }).get("dest").unwrap(), "");
    assert_eq!(minion.ask("_file_hash", dict! { "path" => "pipe" }), "");
}

fn assert_has_no_file(master: &Master, name: &str) {
    let found = std::process::Command::new("find").arg(master.path("")).args(["-name", &format!("*{name}*")]).output();
    assert_eq!(String::from_utf8_lossy(&found.unwrap().stdout), "");
}
