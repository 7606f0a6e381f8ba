//! The life of a key, and `zester-key`.

use std::io::Write;
use std::os::unix::fs::symlink;
use std::process::Stdio;
use std::sync::Arc;

use zester_testhost::{json, wait_until};
use zester_value::dict;
use zester_wire::Error;
use zester_wire::client::{BlockingClient, Identity, IdentityOptions};
use zester_wire::crypto::{Algorithms, Encryption, Signing};

use crate::harness::{KEYS, Master, sealed};

#[test]
fn a_key_file_that_is_too_large_or_never_ends_is_named() {
    let master = Master::start("");
    master.write("pki/minions_pre/big", vec![b'x'; 65 << 10]);
    master.run("zester-key", &["-f", "big"]).expect_failure("minions_pre/big: it is larger than the limit of 64 KiB");
    master.assert_serves();
    let unstarted = Master::prepare("");
    std::fs::remove_file(unstarted.path("pki/master.pem")).unwrap();
    nix::unistd::mkfifo(&unstarted.path("pki/master.pem"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    unstarted.run("zester-master", &[]).expect_failure("master.pem: it is not a regular file");
}

#[test]
fn a_key_waits_until_it_is_accepted_or_rejected() {
    let master = Master::start("");
    let sign_in = |id| master.stranger(id, &KEYS[0]).client.sign_in();
    assert!(["web1", "web2", "db1"].into_iter().all(|id| matches!(sign_in(id), Err(Error::Pending))));
    let accepted = master.run("zester-key", &["-y", "-a", "web1,nobody"]).expect_failure("'nobody' does not match");
    assert_eq!(
        accepted.stdout,
        "The following keys are going to be accepted:\nUnaccepted Keys:\nweb1\nKey for minion web1 accepted.\n"
    );
    master.run("zester-key", &["-y", "-r", "db*"]).expect_success();
    assert!(matches!(["web1", "web2", "db1"].map(sign_in), [Ok(_), Err(Error::Pending), Err(Error::Rejected)]));
    let listed = master.run("zester-key", &[]).stdout;
    assert_eq!(listed, "Accepted Keys:\nweb1\nDenied Keys:\nUnaccepted Keys:\nweb2\nRejected Keys:\ndb1\n");
    assert_eq!(master.run("zester-key", &["-l", "un", "--out=json"]).json(), json!({ "minions_pre": ["web2"] }));
    master.run("zester-key", &["-y", "-a", "db1"]).expect_failure("does not match any unaccepted keys");
    master.run("zester-key", &["-y", "-a", "db1", "--include-rejected"]).expect_success();
    assert!(sign_in("db1").is_ok());
}

#[test]
fn a_second_key_for_an_id_is_denied_until_the_operator_picks_it() {
    let master = Master::start("auto_accept: true");
    let sign_in = |key: usize| master.stranger("web1", &KEYS[key]).client.sign_in();
    let first = sign_in(0).unwrap();
    assert!(matches!([sign_in(1), sign_in(0)], [Err(Error::Rejected), Ok(_)]));
    assert_eq!(master.run("zester-key", &["-l", "denied", "--out=json"]).json(), json!({ "minions_denied": ["web1"] }));
    master.run("zester-key", &["-y", "-a", "web1", "--include-denied"]).expect_success();
    assert!(matches!([sign_in(1), sign_in(0)], [Ok(_), Err(Error::Rejected)]));
    assert!(master.refuses(sealed(&first, "web1", dict! {})));
}

#[test]
fn a_minion_deleted_while_connected_can_read_no_later_job() {
    let master = Master::start("");
    let [mut stays, mut leaves, mut by_hand] = ["web1", "web2", "web3"].map(|id| master.minion(id));
    let (mut staying, mut leaving) = (master.subscribe(&mut stays), master.subscribe(&mut leaves));
    master.run("zester-key", &["-y", "-d", "web2"]).expect_success();
    let jid = master.publish("*", "test.ping", vec![]).jid;
    let publish = leaving.publish();
    assert!(matches!([leaving.open(&publish), staying.open(&publish)], [Err(Error::WrongKey), Err(Error::WrongKey)]));
    assert!(matches!(leaves.client.request("_file_envs", &dict! {}), Err(Error::Pending)));
    staying.session = stays.client.sign_in().unwrap();
    assert_eq!(staying.job().jid, jid);

    let mut inbox = master.subscribe(&mut by_hand);
    std::fs::remove_file(master.path("pki/minions/web3")).unwrap();
    master.publish("*", "test.ping", vec![]);
    let publish = inbox.publish();
    assert!(matches!(inbox.open(&publish), Err(Error::WrongKey)));
}

#[test]
fn a_deletion_needs_a_yes() {
    let master = Master::prepare("");
    master.write("pki/minions/web1", KEYS[0].public().unwrap().to_pem().unwrap());
    for (answer, stays) in [("", true), ("\n", true), ("n\n", true), ("y\n", false)] {
        let mut command = master.command("zester-key");
        let mut key =
            command.arg("-D").stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        key.stdin.take().unwrap().write_all(answer.as_bytes()).unwrap();
        assert_eq!(
            [!key.wait().unwrap().success(), master.path("pki/minions/web1").exists()],
            [stays; 2],
            "{answer:?}"
        );
    }
}

#[test]
fn a_salt_masters_key_folder_is_used_as_it_is() {
    let mut master = Master::prepare("");
    let public = |key: usize| KEYS[key].public().unwrap().to_pem().unwrap();
    std::fs::rename(master.path("pki/master.pem"), master.path("pki/salt_master.pem")).unwrap();
    symlink("salt_master.pem", master.path("pki/master.pem")).unwrap();
    master.write("pki/minions/web1", public(0).trim_end().replace('\n', "\r\n")).write("pki/minions/.key_cache", "x");
    master.write("pki/minions/damaged", "x").write("minions/web1/minion_master.pub", public(2));
    master.restart();
    assert!(master.stranger("web1", &KEYS[0]).client.sign_in().is_ok());
    assert_eq!(master.publish("*", "test.ping", vec![]).minions.len(), 1);
}

#[test]
fn a_minion_can_insist_on_the_fingerprint_that_zester_key_prints() {
    let master = Master::start("auto_accept: true");
    let printed = master.run("zester-key", &["-F", "--out=json"]).json();
    let finger = printed["local"]["master.pub"].as_str().unwrap();
    let sign_in = |finger: &str| {
        let algorithms = Algorithms { encryption: Encryption::Sha224, signing: Signing::Sha224 };
        let defaults = IdentityOptions::new("web1".parse().unwrap(), master.path("own"));
        let identity = Identity::new(IdentityOptions { master_finger: Some(finger.into()), algorithms, ..defaults });
        BlockingClient::new(master.endpoint(), Arc::new(identity), None).request("_pillar", &dict! {})
    };
    assert!(matches!(sign_in("00:11"), Err(Error::UnknownMaster(_))));
    assert!(!master.path("own/minion_master.pub").exists());
    assert!(sign_in(finger).is_ok() && master.path("own/minion_master.pub").exists());
}

#[test]
fn generated_keys_replace_nothing() {
    let master = Master::prepare("");
    let folder = master.path("seed");
    let generate = || master.run("zester-key", &["--gen-keys", "web1", "--gen-keys-dir", folder.to_str().unwrap()]);
    generate().expect_success();
    assert!(zester_wire::crypto::read_public_key(&folder.join("web1.pub")).unwrap().is_some());
    generate().expect_failure("exists already");
}

#[test]
fn a_session_ends_and_the_client_starts_another() {
    let master = Master::start("publish_session: 2");
    let mut minion = master.minion("web1");
    let session = minion.client.sign_in().unwrap();
    wait_until("the session is over", || master.refuses(sealed(&session, "web1", dict! {})));
    wait_until("the client has signed in by itself", || minion.client.request("_file_envs", &dict! {}).is_ok());
}
