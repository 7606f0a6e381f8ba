//! The execution functions.

use zester_testhost::json;

use crate::{Accounts, hash, host};

const ANA: &str = "groupadd -g 3001 red; groupadd -g 3002 green; groupadd -g 2001 ana
    useradd -m -u 2001 -g ana -s /bin/sh -c Ana,7,,,x,y -G red ana";

#[test]
fn users_and_groups_are_described_in_salts_shape() {
    let host = host("zester", ANA);
    let ask = |call: &str| host.call(&call.split(' ').collect::<Vec<_>>()).expect_success().local();
    let ana = json!({
        "gid": 2001, "groups": ["ana", "red"], "home": "/home/ana", "name": "ana", "passwd": "x", "shell": "/bin/sh",
        "uid": 2001, "fullname": "Ana", "roomnumber": "7", "workphone": "", "homephone": "", "other": "x,y",
    });
    let red = json!({"name": "red", "passwd": "x", "gid": 3001, "members": ["ana"]});
    assert_eq!([ask("user.info ana"), ask("group.info red")], [ana.clone(), red.clone()]);
    assert_eq!([ask("user.info ghost"), ask("group.info ghost")], [json!({}), json!({})]);
    assert_eq!([ask("user.list_groups ana"), ask("user.primary_group ana")], [json!(["ana", "red"]), json!("ana")]);
    for (call, item) in [("user.getent", ana), ("group.getent", red), ("user.list_users", json!("ana"))] {
        assert!(ask(call).as_array().unwrap().contains(&item), "{call}");
    }
}

#[test]
fn shadow_info_hides_the_hash_and_shows_the_lock() {
    let host = host("zester", &format!("{ANA}; usermod -p '!{}' ana; chage -d 18000 -M 90 ana", hash('h')));
    let expected = json!({
        "name": "ana", "passwd": "!XXX-REDACTED-XXX", "lstchg": 18000, "min": 0, "max": 90, "warn": 7, "inact": -1,
        "expire": -1,
    });
    assert_eq!(host.call(&["shadow.info", "ana"]).local(), expected);
    assert_eq!(host.call(&["shadow.info", "ghost"]).local()["name"], "");
    let made = host.call(&["shadow.gen_password", "word", "crypt_salt=pepper"]).local();
    assert_eq!(made, host.sh("openssl passwd -6 -salt pepper word"));
}

#[test]
fn each_change_is_a_run_that_reverts() {
    let host = host("salt", ANA);
    let calls = [
        ("user.add bo 2002 groups=red,green", "id -Gn bo; ls -d /home/bo", "bo red green\n/home/bo"),
        ("user.delete ana remove=True", "id ana || ls /home/ana || echo gone", "gone"),
        ("user.chshell ana /bin/bash", "grep -c ^ana:.*/bash /etc/passwd", "1"),
        ("user.chgroups ana green", "id -Gn ana", "ana green"),
        ("user.chgroups ana green append=True", "id -Gn ana", "ana red green"),
        ("user.chuid ana 2009", "stat -c %u /home/ana", "2009"),
        ("user.chgid ana 3002", "id -Gn ana", "green red"),
        ("user.chhome ana /srv/ana persist=True", "ls /srv/ana/.bashrc", "/srv/ana/.bashrc"),
        ("user.chfullname ana Bo", "grep -c :Bo,7,,,x,y: /etc/passwd", "1"),
        ("shadow.set_password ana opaque", "grep -c ^ana:opaque: /etc/shadow", "1"),
        ("shadow.set_maxdays ana 30", "grep -c ^ana:.*:30: /etc/shadow", "1"),
        ("group.add ops 3100", "getent group ops", "ops:x:3100:"),
        ("group.delete green", "getent group green || echo gone", "gone"),
        ("group.chgid red 3101", "getent group red", "red:x:3101:ana"),
        ("group.adduser green ana", "getent group green", "green:x:3002:ana"),
        ("group.deluser red ana", "getent group red", "red:x:3001:"),
        ("group.members red root,bin", "getent group red", "red:x:3001:root,bin"),
    ];
    let before = host.snapshot();
    for (call, probe, expected) in calls {
        assert_eq!(host.call(&call.split(' ').collect::<Vec<_>>()).expect_success().local(), true, "{call}");
        assert_eq!(host.sh(probe), expected, "{call}");
        host.revert().expect_changed();
        host.assert_is(&before);
    }
}

#[test]
fn they_obey_a_strict_host_and_name_what_is_wrong() {
    let host = host("strict", ANA);
    let before = host.account_files();
    let calls = [
        ("user.chuid ana 2009", "refused in strict mode"),
        ("user.chgroups ana green", "only adds memberships"),
        ("user.delete ana remove=True", "refused in strict mode"),
        ("user.delete root", "it is root"),
        ("group.chgid red 3009", "refused in strict mode"),
        ("user.add Ana", "must match"),
        ("user.add ana", "already exists"),
        ("user.chshell ghost /bin/sh", "does not exist"),
    ];
    calls.iter().for_each(|(call, text)| drop(host.call(&call.split(' ').collect::<Vec<_>>()).expect_failure(text)));
    assert_eq!(host.account_files(), before);
    host.call(&["user.chgroups", "ana", "green", "append=True"]).expect_success();
    host.call(&["user.add", "bo"]).expect_success();
    assert!(!host.exists("/home/bo"));
}
