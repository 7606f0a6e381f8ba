//! `ssh_auth`.

use zester_testhost::json;

use crate::{host, only, state, user};

const FILE: &str = "/home/ana/.ssh/authorized_keys";
const WITH_KEYS: &str = r"useradd -m ana; install -d -m 700 -o ana -g ana /home/ana/.ssh
    printf '# mine\nssh-rsa AAAA old\nnot a key \xff\nssh-ed25519 BBBB b' >/run/keys
    install -m 640 -o ana -g ana /run/keys /home/ana/.ssh/authorized_keys";

fn key(function: &str, name: &str, arguments: &str) -> String {
    state(&format!("ssh_auth.{function}"), name, &format!("user: ana; {arguments}"))
}

#[test]
fn a_new_users_first_key_makes_a_private_file() {
    let sls =
        user("ana", "createhome: true") + &key("present", "CCCC", "enc: ed25519; comment: desk; options: [no-pty]");
    let added = host("zester", "").round_trip(&sls, |host| {
        assert_eq!(host.read(FILE), "no-pty ssh-ed25519 CCCC desk\n");
        assert_eq!([host.access("/home/ana/.ssh"), host.access(FILE)], ["700 ana:ana", "600 ana:ana"]);
    });
    assert_eq!(added.states()[1]["changes"], json!({"CCCC": "New"}));
}

#[test]
fn updating_adding_and_removing_keep_other_lines_and_the_mode() {
    let sls = key("present", r#"from="a b",no-pty ssh-rsa AAAA two  words"#, "")
        + &key("present", "DDDD d", "")
        + &key("absent", "ssh-ed25519 BBBB", "");
    host("zester", WITH_KEYS).round_trip(&sls, |host| {
        let expected = b"# mine\nfrom=\"a b\",no-pty ssh-rsa AAAA two  words\nnot a key \xff\nssh-rsa DDDD d\n";
        assert_eq!((host.read_bytes(FILE), host.access(FILE)), (expected.to_vec(), "640 ana:ana".into()));
    });
}

#[test]
fn a_source_adds_or_removes_all_its_keys_in_the_configured_file() {
    let host = host("zester", WITH_KEYS);
    host.write("/srv/salt/team.pub", "\u{feff}ssh-rsa AAAA a\r\n# none\r\nno-pty ssh-rsa EEEE e");
    host.round_trip(&key("present", "team", "source: salt://team.pub; config: /etc/ssh/keys/%u"), |host| {
        assert_eq!(host.read("/etc/ssh/keys/ana"), "ssh-rsa AAAA a\nno-pty ssh-rsa EEEE e\n");
    });
    let removed = host.apply(&key("absent", "team", "source: /srv/salt/team.pub")).expect_changed();
    assert_eq!(
        (only(&removed)["comment"].clone(), host.run("grep", &["-a", "AAAA", FILE]).status),
        (json!("Key removed"), 1)
    );
    host.apply(&key("present", "team", "source: salt://nosuch")).expect_failure("salt://nosuch is missing");
    host.apply(&key("present", "team", "source: salt://case.sls")).expect_failure("No keys detected");
}

#[test]
fn manage_leaves_exactly_the_listed_keys() {
    host("zester", WITH_KEYS).round_trip(&key("manage", "keys", "ssh_keys: [ssh-rsa AAAA old, FFFF f]"), |host| {
        assert_eq!(host.sh(&format!("grep -a ^ssh {FILE}")), "ssh-rsa AAAA old\nssh-rsa FFFF f");
    });
}

#[test]
fn bad_keys_users_and_homes_fail_and_change_nothing() {
    let host = host("zester", "useradd -M ana");
    let before = host.snapshot();
    let cases = [
        (key("present", "not*base64", ""), "Invalid public ssh key"),
        (key("present", "AAAA", r#"comment: "x\nssh-rsa BBBB""#), "Invalid public ssh key"),
        (key("present", "AAAA", "enc: rot13"), "Incorrect encryption key type"),
        (key("present", "AAAA", "config: '%x'"), "unknown token"),
        (key("present", "AAAA", ""), "Is the home directory available"),
        (state("ssh_auth.present", "AAAA", "user: ghost"), "'ghost' does not exist"),
    ];
    cases.iter().for_each(|(sls, text)| drop(host.apply(sls).expect_failure(text)));
    host.apply(&state("ssh_auth.absent", "AAAA", "user: ghost")).expect_unchanged();
    host.assert_is(&before);
}

#[test]
fn a_users_link_to_a_file_that_is_not_theirs_is_not_followed() {
    let host = host("zester", &format!("{WITH_KEYS}; echo text >/srv/roots; ln -sf /srv/roots {FILE}"));
    host.apply(&key("present", "CCCC", "")).expect_failure("refusing to follow");
    assert_eq!(host.read("/srv/roots"), "text\n");
}
