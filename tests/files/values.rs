//! A value stays one value, and an edit keeps what it is not about.

use crate::{assert_refused, host_with, sls};

#[test]
fn a_value_that_would_spill_is_refused() {
    let host = host_with("printf '[s]\\na = 1\\n' >f");
    let cases = [
        (r#"a ini.options_present name: /t/f, sections: {s: {a: "1\n[t]"}}"#, "read back"),
        ("b ini.options_present name: /t/f, sections: {s: {'a=b': 1}}", "read back"),
        (r#"c ini.sections_present name: /t/f, sections: ["s]\n[t"]"#, "line break"),
        (r#"d file.keyvalue name: /t/f, key: a, value: "1\nb=2""#, "line break"),
        (r#"e host.present name: web, ip: 10.0.0.1, comment: "x\n10.0.0.2 db""#, "line break"),
        ("f alias.present name: 'a: b', target: c", "cannot be empty"),
        ("g alias.present name: a, target: 'b #c'", "start a comment"),
        (
            "h file.blockreplace name: /t/f, marker_start: BEGIN, marker_end: END, \
             content: \"END\\nx\", append_if_not_found: true",
            "marker",
        ),
        (r#"i file.append name: /t/f, text: "a\0b""#, "NUL"),
    ];
    assert_refused(&host, &cases);
}

#[test]
fn a_private_use_character_and_a_stray_byte_stay_apart() {
    let host = host_with(r"printf 'caf\351\n' >f");
    host.round_trip(&sls(r#"/t/f file.append text: "\U0010FFE9""#), |host| {
        assert_eq!(host.read_bytes("/t/f"), [b"caf\xe9\n", "\u{10ffe9}\n".as_bytes()].concat());
    });
}

#[test]
fn an_append_keeps_the_file_that_others_have_open() {
    let host = host_with("echo 1 >log");
    let inode = host.sh("stat -c %i /t/log");
    host.round_trip(&sls("/t/log file.append text: two"), |host| {
        assert_eq!(host.sh("cat /t/log; stat -c %i /t/log"), format!("1\ntwo\n{inode}"));
    });
}

#[test]
fn a_file_of_the_kernel_is_written_in_place_and_reverted() {
    let host = host_with("sleep 1000 >/dev/null 2>&1 & echo $! >pid");
    let path = format!("/proc/{}/oom_score_adj", host.sh("cat /t/pid"));
    let before = host.read(&path);
    host.apply(&sls(&format!("w module.run file.write: [{path}, '999']"))).expect_changed();
    assert_eq!(host.read(&path), "999\n");
    host.revert();
    assert_eq!(host.read(&path), before);
}

#[test]
fn a_merge_keeps_the_meaning_of_other_yaml_values() {
    let host = host_with("printf 'mode: 0640\\nlevel: 1\\n' >f.yml");
    host.round_trip(&sls("/t/f.yml file.serialize merge_if_exists: true, dataset: {level: 2}"), |host| {
        assert_eq!(host.read("/t/f.yml"), "level: 2\nmode: 416\n");
    });
}

#[test]
fn of_two_lines_with_one_key_only_the_declared_one_changes() {
    let key = format!("ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI{}", "A".repeat(43));
    let host = host_with("");
    host.write("/root/.ssh/authorized_keys", format!("no-pty {key} one\nrestrict {key} two\n"));
    let states = sls(&format!("k ssh_auth.present name: {key} new, user: root, options: [restrict]"));
    host.round_trip(&states, |host| {
        let text = host.read("/root/.ssh/authorized_keys");
        assert_eq!(text, format!("no-pty {key} one\nrestrict {key} new\n"));
    });
}
