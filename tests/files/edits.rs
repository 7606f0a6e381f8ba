use crate::{assert_refused, host_with, listing, sls};

const EVERY_EDIT: &str = r"
    a file.replace name: /t/f, pattern: '^port=(\d+)$', repl: 'listen=\1', backup: false
    b file.line name: /t/f, mode: ensure, after: ^listen, content: tls=on
    c file.keyvalue name: /t/f, key: user, value: www
    d file.comment name: /t/f, regex: ^debug, backup: false
    e file.uncomment name: /t/f, regex: ^log$, backup: false
    f file.append name: /t/f, text: last
    g file.prepend name: /t/f, text: first
    h file.blockreplace name: /t/f, marker_start: '#<', marker_end: '#>', content: in, append_if_not_found: true, backup: false";

#[test]
fn every_edit_keeps_stray_bytes_the_mark_line_endings_and_attributes() {
    for (mark, ending, last) in [("", "\n", "\n"), ("\u{feff}", "\r\n", "\r\n"), ("", "\n", "")] {
        let stored = |text: &str| -> Vec<u8> {
            let text = format!("{mark}{}", text.replace('\n', ending));
            text.bytes().map(|byte| if byte == b'?' { 0xe9 } else { byte }).collect()
        };
        let host = host_with("touch f; chown daemon:adm f; chmod 640 f; setfattr -n user.note -v kept f");
        host.write("/t/f", [stored("port=80\nuser=x\ndebug\n#log\ncaf? é"), last.into()].concat());
        host.round_trip(&sls(EVERY_EDIT), |host| {
            let wanted = stored("first\nlisten=80\ntls=on\nuser=www\n#debug\nlog\ncaf? é\nlast\n#<\nin\n#>\n");
            assert_eq!(host.read_bytes("/t/f").escape_ascii().to_string(), wanted.escape_ascii().to_string());
            assert_eq!(host.access("/t/f"), "640 daemon:adm");
            assert_eq!(host.sh("getfattr --only-values -n user.note /t/f"), "kept");
        });
    }
}

#[test]
fn utf_32_is_edited_in_its_own_byte_order_and_latin_1_is_readable_in_a_diff() {
    let host = host_with(r"printf 'caf\351\n' >latin; echo cafe >g");
    let stored = |text: &str| -> Vec<u8> { text.chars().flat_map(|letter| u32::from(letter).to_be_bytes()).collect() };
    host.write("/t/f", stored("\u{feff}a=é\n"));
    assert_eq!(host.call(&["file.replace", "/t/f", "é", "x", "search_only=True"]).local(), true);
    let states = "/t/f file.replace pattern: é, repl: ü, encoding: utf-32\n/t/g file.managed source: /t/latin";
    assert_eq!(host.apply(&sls(states)).state("/t/g")["changes"]["diff"], "--- \n+++ \n@@ -1 +1 @@\n-cafe\n+café\n");
    assert_eq!(host.read_bytes("/t/f"), stored("\u{feff}a=ü\n"));
}

#[test]
fn a_pattern_that_names_carriage_returns_sees_them() {
    let host = host_with(r"printf 'a\r\nb\r\n' >f");
    host.round_trip(&sls(r"/t/f file.replace pattern: '\r$', repl: ''"), |host| {
        assert_eq!(host.read("/t/f"), "a\nb\n")
    });
}

#[test]
fn backups_hold_the_old_content_with_its_mode() {
    let host = host_with("echo old | tee a b; chown daemon a b; chmod 600 a b; ln -s a link");
    host.round_trip(&sls("/t/link file.replace pattern: old, repl: new\n/t/b file.comment regex: old"), |host| {
        let wanted = "a 600 daemon, a.bak 600 root, b 600 daemon, b.bak 600 daemon, link.bak>a.bak, link>a";
        assert_eq!(listing(host, "/t"), wanted);
        assert_eq!(host.sh("cd /t; cat a a.bak b b.bak"), "new\nold\n#old\nold");
    });
}

#[test]
fn additions_are_made_once_whatever_they_hold() {
    let host = host_with(r"printf 'block {\n  a;\n}\n' >f");
    let states = sls(r"
        a file.line name: /t/f, mode: ensure, after: a;, content: b;
        b file.append name: /t/f, text: 'x=$(y) [z', ignore_whitespace: false
        c file.replace name: /t/f, pattern: none, repl: end, flags: [IGNORECASE], append_if_not_found: true
        d file.keyvalue name: /t/f, key: k, value: v, count: -1, append_if_not_found: true");
    host.round_trip(&states, |host| assert_eq!(host.read("/t/f"), "block {\n  a;\n  b;\n}\nx=$(y) [z\nend\nk=v\n"));
}

#[test]
fn each_block_gets_the_text_accumulated_for_it() {
    let states = sls("
        a file.accumulated filename: /t/f, text: one, require_in: [file: first]
        b file.accumulated filename: /t/f, text: two, watch_in: [file: second]
        first file.blockreplace name: /t/f, marker_start: '--', marker_end: '--', content: own, append_if_not_found: true
        second file.blockreplace name: /t/f, marker_start: <, marker_end: '>', insert_before_match: ^top");
    host_with("echo top >f")
        .round_trip(&states, |host| assert_eq!(host.read("/t/f"), "<\ntwo\n>\ntop\n--\nown\none\n--\n"));
}

#[test]
fn a_preview_expects_the_file_that_an_earlier_state_would_create() {
    let (host, edit) = (host_with(""), "/t/f file.replace pattern: a, repl: b");
    host.preview(&sls(edit)).expect_failure("file not found");
    let previewed = host.preview(&sls(&format!("first file.managed name: /t/f, contents: a\n{edit}"))).expect_pending();
    assert_eq!(previewed.state("/t/f")["changes"]["diff"], "--- \n+++ \n@@ -1 +1 @@\n-a\n+b\n");
}

#[test]
fn an_edit_can_be_the_prereq_of_several_states() {
    let states = sls("
        a file.touch name: /t/a, prereq: [file: /t/f]
        b file.touch name: /t/b, prereq: [file: /t/f]
        /t/f file.append text: x");
    host_with("").round_trip(&states, |host| assert_eq!(host.sh("ls /t"), "a\nb\nf"));
}

#[test]
fn an_edit_that_makes_no_sense_changes_nothing() {
    assert_refused(
        &host_with(r"printf 'x\nx\n#<\n' >f; printf 'x\0' >binary"),
        &[
            ("/t/binary file.replace pattern: x, repl: y", "binary file"),
            ("a file.replace name: /t/f, pattern: (, repl: y", "invalid regular expression"),
            ("b file.line name: /t/f, mode: insert, after: x, content: y", "more than expected"),
            ("c file.blockreplace name: /t/f, marker_start: '#<', marker_end: '#>'", "Unterminated"),
            ("d file.blockreplace name: /t/f", "Markers were not found"),
            ("e file.comment name: /t/f, regex: zebra", "Pattern not found"),
            ("f file.append name: /t/f", "No text"),
        ],
    );
}
