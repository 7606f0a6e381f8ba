//! `password_hash: {secret: PATH}`.

use zester_testhost::{TestHost, json};

use crate::{Accounts, hash, host, only, user};

const SECRET: &str = "password_hash: {secret: secrets/app.age}";

fn host_with(setup: &str) -> TestHost {
    let host = host("strict", setup);
    host.seal("secrets/app.age", &format!("{}\n", hash('s')));
    host
}

#[test]
fn the_hash_reaches_chpasswd_on_standard_input_and_is_in_no_argv_output_or_log() {
    let host = host_with("");
    host.configure("log_level: trace");
    let sls = user("wizard", &format!("uid: 54321; shell: /bin/dash; {SECRET}"));
    let preview = host.preview(&sls).expect_pending();
    let (applied, commands) = host.traced(&sls, &["-l", "trace"]);
    assert_eq!(commands, ["useradd --uid=54321 --shell=/bin/dash -M -- wizard", "chpasswd -e"]);
    assert_eq!(host.field("shadow", "wizard", 1), hash('s'));
    assert!(!host.read("/run/trace").contains("sssss") && !applied.stderr.is_empty());

    let (again, commands) = host.traced(&sls, &[]);
    assert!(commands.is_empty());
    let calls = [&["state.audit", "case"][..], &["state.runs"], &["state.revert", "test=True"], &["state.revert"]];
    let later = calls.map(|call| host.call(&[call, &["-l", "trace"]].concat()).expect_success());
    for reply in [preview, applied.expect_changed(), again.expect_unchanged()].iter().chain(&later) {
        assert!(!["sssss", "pepper", "wizard", "/bin/dash"].iter().any(|text| reply.says(text)), "{reply}");
    }
    assert_eq!(host.record("passwd", "wizard"), "");
    assert_eq!(host.run("grep", &["-rls", "sssss", "/var/log", "/var/cache/zester"]).stdout, "");
    assert_eq!(host.sh("stat -c %a /var/lib/zester/journal"), "700");
}

#[test]
fn a_plain_password_argument_is_in_no_argv_output_or_log_either() {
    let host = host("salt", &format!("useradd -m -p '{}' old", hash('o')));
    let sls = user("old", &format!("password: {}", hash('p'))) + &user("new", "password: ppppp; hash_password: true");
    let (applied, _) = host.traced(&sls, &["-l", "trace"]);
    assert!(!host.read("/run/trace").contains("ppppp"));
    let calls =
        [&["shadow.info", "old"][..], &["state.audit", "case"], &["state.revert", "test=True"], &["state.revert"]];
    let later = calls.map(|call| host.call(&[call, &["-l", "trace"]].concat()).expect_success());
    for reply in later.iter().chain([&applied.expect_changed()]) {
        assert!(!["ppppp", "ooooo", "$6$"].iter().any(|text| reply.says(text)), "{reply}");
    }
    assert_eq!(host.field("shadow", "old", 1), hash('o'));
}

#[test]
fn a_changed_password_is_replaced_and_its_day_reset() {
    let host = host_with(&format!("useradd -p '{}' app; chage -d 18000 app", hash('o')));
    host.round_trip(&user("app", SECRET), |host| {
        assert_eq!(host.field("shadow", "app", 1), hash('s'));
        assert_ne!(host.field("shadow", "app", 2), "18000");
    });
}

#[test]
fn a_locked_account_stays_locked_with_the_same_hash_and_is_refused_with_another() {
    let host = host_with(&format!("useradd -p '!{}' same; useradd -p '!{}' other", hash('s'), hash('o')));
    host.apply(&user("same", SECRET)).expect_unchanged();
    host.refuses(&user("other", &format!("shell: /bin/bash; {SECRET}")), "would unlock it");
}

#[test]
fn an_account_without_a_password_simply_gets_the_hash() {
    let host = host_with("useradd app");
    for marker in ["", "!", "!!", "*", "!*"] {
        host.sh(&format!("usermod -p '{marker}' app"));
        host.apply(&user("app", SECRET)).expect_changed();
        assert_eq!(host.field("shadow", "app", 1), hash('s'));
    }
}

#[test]
fn any_other_content_is_refused_without_being_echoed() {
    let host = host_with("");
    for content in ["hunter2hunter2".to_owned(), format!("!{}", hash('h')), hash('h').replace("pepper", "my_salt")] {
        host.seal("secrets/app.age", &content);
        host.refuses(&user("app", SECRET), "must be one $6$");
        assert!(!["hunter", "hhh"].iter().any(|text| host.apply(&user("app", SECRET)).says(text)));
    }
}

#[test]
fn yescrypt_is_refused_on_enterprise_linux_9_only() {
    let host = host_with("useradd donor; echo donor:pw | chpasswd -c YESCRYPT");
    host.seal("secrets/app.age", &host.field("shadow", "donor", 1));
    let release =
        |id, version| host.write("/etc/os-release", format!("ID_LIKE=fedora\nID={id}\nVERSION_ID={version}\n"));
    host.preview(&user("app", SECRET)).expect_pending();
    for id in ["rhel", "rocky", "almalinux"] {
        release(id, "9.4").apply(&user("app", SECRET)).expect_failure("use a $6$ one");
    }
    release("rocky", "10.0").apply(&user("app", SECRET)).expect_changed();
}

#[test]
fn a_missing_or_wrong_key_is_a_failure_and_never_no_change() {
    let (host, sls) = (host_with(&format!("useradd -p '{}' app", hash('s'))), user("app", SECRET));
    host.apply(&sls).expect_unchanged();
    let steps = [
        ("chmod 644 /etc/zester/identity", "closed to others"),
        ("rm /etc/zester/identity", "secrets.keygen"),
        ("age-keygen -o /etc/zester/identity", "is not encrypted to the identity"),
        ("echo text >/srv/salt/secrets/app.age", "not an age file"),
        ("rm /srv/salt/secrets/app.age", "its file does not exist"),
    ];
    for (script, cause) in steps {
        host.sh(script);
        host.refuses(&sls, cause);
        assert_eq!(host.call(&["state.audit", "case"]).status, 6, "{script}");
    }
}

#[test]
fn root_is_required_before_the_secret_is_opened() {
    let host = host_with("useradd app; install -m 755 $(which zester-call) /tmp/call");
    host.write("/srv/salt/case.sls", user("app", "password_hash: {secret: missing.age}"));
    let as_app = |call| host.try_sh(&format!("HOME=/tmp/app setpriv --reuid app /tmp/call --local {call}"));
    as_app("state.apply case test=True").expect_failure("needs root");
    assert_eq!(as_app("state.audit case").expect_failure("needs root").status, 6);
    as_app("user.present app shell=/bin/bash").expect_failure("only root can change");
}

#[test]
fn validation_does_not_decrypt() {
    let host = host_with("");
    host.write("/srv/salt/case.sls", user("app", SECRET)).sh("rm /etc/zester/identity");
    host.call(&["state.validate", "case"]).expect_success();
}

#[test]
fn a_missing_shadow_record_is_an_error() {
    host_with("useradd app; sed -i /^app:/d /etc/shadow").refuses(&user("app", SECRET), "no record in /etc/shadow");
}

#[test]
fn a_failed_password_step_reports_the_change_and_the_next_run_finishes() {
    let host = host_with("");
    host.wrap("chpasswd", "cat >&2; exit 1");
    let failed = host.apply(&user("app", SECRET)).expect_failure("possibly changed");
    assert!(only(&failed)["changes"] != json!({}) && !failed.says("sssss"), "{failed}");
    host.sh("rm /usr/local/sbin/chpasswd");
    assert_eq!(host.traced(&user("app", SECRET), &[]).1, ["chpasswd -e"]);
}

#[test]
fn a_refusal_gives_a_generic_reason() {
    let host = host_with("useradd -u 54321 wizard");
    let refused = host.apply(&user("wizard", &format!("uid: 54329; {SECRET}"))).expect_failure("Renumbering");
    assert!(!refused.says("wizard") && !refused.says("-> 54329"), "{refused}");
}
