//! Making keys and secrets, and finding them.

use crate::{Accounts, hash, host, user};

#[test]
fn keygen_and_encrypt_make_what_a_state_and_the_age_program_both_read() {
    let host = host("zester", "");
    let key = host.call(&["secrets.keygen"]).expect_success();
    assert_eq!(key.local()["recipient"], host.sh("age-keygen -y /etc/zester/identity"));
    assert!(host.access("/etc/zester/identity") == "600 root:root" && !key.says("AGE-SECRET"));
    let again = host.call(&["secrets.keygen"]).local();
    assert!(again["created"] == false && again["recipient"] == key.local()["recipient"]);

    host.sh(&format!("echo '{}' | zester-call --local secrets.encrypt /dev/stdin /srv/salt/app.age", hash('k')));
    assert_eq!(host.sh("age -d -i /etc/zester/identity /srv/salt/app.age"), hash('k'));
    host.call(&["user.present", "app", "password_hash={secret: app.age}"]).expect_changed();
    assert_eq!(host.field("shadow", "app", 1), hash('k'));
}

#[test]
fn encrypt_takes_several_recipients_and_replaces_only_an_age_file_when_forced() {
    let host = host("zester", "cd /srv; for key in a b; do age-keygen -o $key; age-keygen -y $key >>keys; done");
    host.write("/srv/plain", "text").sh("ln -s plain /srv/link");
    let encrypt = |words: &[&str]| host.call(&[&["secrets.encrypt", "recipients=/srv/keys"], words].concat());
    assert_eq!(encrypt(&["/srv/plain"]).local(), "/srv/plain.age");
    assert_eq!(host.sh("cd /srv; age -d -i a plain.age; age -d -i b plain.age; stat -c %a plain.age"), "texttext600");
    encrypt(&["/srv/plain"]).expect_failure("force=True");
    encrypt(&["/srv/plain", "force=True"]).expect_success();
    encrypt(&["/srv/plain", "/srv/keys", "force=True"]).expect_failure("is not an age file");
    encrypt(&["/srv/link"]).expect_failure("is a link");
    let mistake = host.call(&["secrets.encrypt", "/srv/plain", "/srv/out", "recipients=/srv/a"]);
    assert!(!mistake.expect_failure("recipient 1 is not").says("AGE-SECRET"));
}

#[test]
fn a_path_is_relative_to_its_sls_or_a_url_and_may_be_armoured() {
    let host = host("zester", "");
    host.seal("web/hash.age", &hash('r'));
    host.sh("age -a -r $(age-keygen -y /etc/zester/identity) /run/plain >/srv/salt/top.age");
    let sls = user("a", "password_hash: {secret: hash.age}") + &user("b", "password_hash: {secret: 'salt://top.age'}");
    host.write("/srv/salt/web/init.sls", sls).apply("include: [web]").expect_changed();
    assert_eq!([host.field("shadow", "a", 1), host.field("shadow", "b", 1)], [hash('r'), hash('r')]);
    for value in ["{secret: /etc/x}", "{secret: ../x}", "{secret: a//b}", r"{secret: 'a\b'}", "{secret: a, b: c}", "x"]
    {
        host.apply(&user("c", &format!("password_hash: {value}"))).expect_failure("must be {secret: PATH}");
    }
    host.apply(&user("c", "password_hash: {secret: top.age}; password: x")).expect_failure("excludes 'password'");
}

#[test]
fn the_identity_is_the_setting_else_the_variable_else_the_default() {
    let host = host("zester", "");
    host.seal("hash.age", &hash('i'));
    host.write("/srv/salt/case.sls", user("app", "password_hash: {secret: hash.age}"));
    host.sh("mv /etc/zester/identity /srv/right; age-keygen -o /etc/zester/identity");
    let preview = |key| host.try_sh(&format!("ZESTER_IDENTITY={key} zester-call --local state.apply case test=True"));
    preview("/srv/right").expect_success();
    preview("/etc/zester/identity").expect_failure("not encrypted to");
    host.configure("age_identity: /srv/right");
    preview("/etc/zester/identity").expect_success();
}
