//! Keys that are accepted or rejected with no operator, and master keys that another key vouches for.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::time::SystemTime;

use zester_value::{Dict, dict};
use zester_wire::Error;
use zester_wire::client::{BlockingClient, Identity, IdentityOptions};

use crate::harness::{KEYS, Master};

fn verdict(master: &Master, id: &str, grains: Dict) -> &'static str {
    let mut minion = master.stranger(id, &KEYS[0]);
    minion.identity.offer_grains(grains);
    match minion.client.sign_in() {
        Ok(_) => "accepted",
        Err(Error::Pending) => "pending",
        Err(Error::Rejected) => "rejected",
        Err(other) => panic!("{other}"),
    }
}

#[test]
fn lists_stubs_and_grains_accept_and_reject_keys() {
    let master = Master::start("autosign_file: /sign\nautoreject_file: /reject\nautosign_grains_dir: /grains");
    let of = |id| verdict(&master, id, Dict::new());
    let set_mode = |path, mode| fs::set_permissions(master.path(path), Permissions::from_mode(mode)).unwrap();
    assert_eq!(["web1", "web9"].map(of), ["pending"; 2]);
    master.write("sign", "\u{feff}web*\r\n# lb1\r\ndb[0-9]+\r\nmail.example").write("reject", "web9\nweb8");
    master.write("grains/uuid", "# the rack\n\n1234\n");
    ["sign", "grains/uuid"].into_iter().for_each(|path| set_mode(path, 0o644));
    assert_eq!(["web1", "web2", "db12", "mail.example"].map(of), ["accepted"; 4]);
    assert_eq!(["lb1", "db1x", "mailxexample"].map(of), ["pending"; 3]);
    assert_eq!(["web8", "web9"].map(of), ["rejected"; 2]);
    assert!(master.path("pki/minions_rejected/web9").exists() && !master.path("pki/minions_pre/web9").exists());

    for grains in [dict! { "uuid" => "" }, dict! { "uuid" => 123 }, dict! { "../sign" => "web*" }] {
        assert_eq!(verdict(&master, "rack", grains), "pending");
    }
    assert_eq!(verdict(&master, "rack", dict! { "uuid" => 1234 }), "accepted");

    master.write("pki/minions_autosign/lb1", "").write("pki/minions_autosign/lb2", "");
    File::open(master.path("pki/minions_autosign/lb2")).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    assert!(matches!(master.stranger("lb1", &KEYS[1]).client.sign_in(), Err(Error::Rejected)));
    assert_eq!(["lb1", "lb2"].map(of), ["accepted", "pending"]);
    assert_eq!(fs::read_dir(master.path("pki/minions_autosign")).unwrap().count(), 0);

    set_mode("sign", 0o664);
    assert_eq!(of("web3"), "pending");
    assert!(master.log().contains("others than its owner can write it"));
    set_mode("sign", 0o644);
    master.write("reject", [0xff, 0xfe, 0xfd]);
    assert_eq!(of("web3"), "pending");
}

#[test]
fn a_minion_takes_only_the_master_keys_that_its_signing_key_vouches_for() {
    let [signer, other] =
        [&KEYS[0], &KEYS[1]].map(|key| (key.to_pem().unwrap(), key.public().unwrap().to_pem().unwrap()));
    let mut first = Master::prepare("auto_accept: true\nmaster_sign_pubkey: true");
    first.write("pki/master_sign.pem", &*signer.0);
    first.restart();
    let mut second = Master::prepare("auto_accept: true\nmaster_sign_pubkey: true\nmaster_use_pubkey_signature: true");
    second.write("pki/master.pem", &*other.0).write("offline.pem", &*signer.0);
    second.run("zester-master", &[]).expect_failure("`zester-key --gen-signature` makes it");
    second.run("zester-key", &["--gen-signature"]).expect_failure("give --priv or --auto-create");
    let offline = second.path("offline.pem");
    second.run("zester-key", &["--gen-signature", "--priv", offline.to_str().unwrap()]).expect_success();
    second.run("zester-key", &["--gen-signature", "--auto-create"]).expect_failure("exists already");
    second.restart();

    let sign_in = |master: &Master, always_verifies| {
        let options = IdentityOptions::new("web1".parse().unwrap(), first.path("minion"));
        let options = IdentityOptions { signing_key: Some(first.path("minion/sign.pub")), always_verifies, ..options };
        let identity = Arc::new(Identity::with_key(options, KEYS[0].clone()));
        let mut client = BlockingClient::new(master.endpoint(), identity, None);
        client.sign_in().and_then(|_| client.request("_pillar", &Dict::new())).map_err(|error| error.to_string())
    };
    let pinned = || fs::read_to_string(first.path("minion/minion_master.pub")).unwrap_or_default();
    assert!(sign_in(&first, false).unwrap_err().contains("copy it from the master"));
    first.write("minion/sign.pub", &other.1);
    assert!(sign_in(&first, false).unwrap_err().contains("is not signed with") && pinned().is_empty());
    first.write("minion/sign.pub", &signer.1);
    sign_in(&first, false).unwrap();
    sign_in(&second, false).unwrap();
    assert_eq!(pinned(), other.1.trim_end());
    assert!(sign_in(&Master::start("auto_accept: true"), false).unwrap_err().contains("master_sign_pubkey"));
    first.write("minion/sign.pub", &other.1);
    assert!(sign_in(&second, false).is_ok() && sign_in(&second, true).is_err() && sign_in(&first, false).is_err());
    assert_eq!(pinned(), other.1.trim_end());
}
