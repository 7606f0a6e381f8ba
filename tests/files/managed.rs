use zester_testhost::json;

use crate::{assert_refused, host_with, listing, sls};

#[test]
fn a_new_file_and_its_parents_get_the_owner_and_mode() {
    let states = sls("/t/a/b/f file.managed contents: [one, two], user: daemon, mode: 0640, makedirs: true");
    let applied = host_with("").round_trip(&states, |host| {
        assert_eq!(host.read("/t/a/b/f"), "one\ntwo\n");
        assert_eq!(listing(host, "/t"), "a 750 daemon, a/b 750 daemon, a/b/f 640 daemon");
    });
    assert_eq!(applied.states()[0]["changes"], json!({"diff": "New file", "user": "daemon", "mode": "0640"}));
}

#[test]
fn an_owner_that_shares_its_uid_with_an_earlier_account_converges() {
    let host = host_with("useradd -u 1700 first; useradd -o -u 1700 second");
    for state in ["/t/f file.managed contents: x, user: second", "/t/d file.directory user: second"] {
        host.apply(&sls(state)).expect_changed();
        host.apply(&sls(state)).expect_unchanged();
    }
    assert_eq!(host.sh("stat -c %u /t/f /t/d").lines().collect::<Vec<_>>(), ["1700", "1700"]);
}

#[test]
fn replaced_content_keeps_the_owner_mode_and_extended_attributes() {
    let host = host_with("echo old >f; chown daemon:adm f; chmod 604 f; setfattr -n user.note -v kept f");
    let states = sls("go-spelling file.managed path: /t/f, content: new");
    let previewed = host.preview(&states).states()[0]["changes"].clone();
    let applied = host.round_trip(&states, |host| {
        assert_eq!(host.access("/t/f"), "604 daemon:adm");
        assert_eq!(host.sh("getfattr --only-values -n user.note /t/f"), "kept");
    });
    assert_eq!(previewed, json!({"diff": "--- \n+++ \n@@ -1 +1 @@\n-old\n+new\n"}));
    assert_eq!(applied.states()[0]["changes"], previewed);
}

#[test]
fn an_edit_that_keeps_the_size_and_time_is_noticed() {
    let host = host_with("head -c 9M /dev/urandom >/srv/salt/big; cp -p /srv/salt/big f");
    let states = sls("/t/f file.managed source: salt://big");
    host.apply(&states).expect_unchanged();
    host.sh("printf changed | dd of=/t/f bs=1 seek=9000000 conv=notrunc; touch -r /srv/salt/big /t/f");
    let applied = host.round_trip(&states, |host| _ = host.sh("cmp /t/f /srv/salt/big"));
    assert_eq!(applied.states()[0]["changes"]["diff"], "Replace large file");
}

#[test]
fn a_template_sees_its_context_the_states_arguments_and_accumulated_text() {
    let host = host_with("");
    host.write(
        "/srv/salt/t.j2",
        "{{ name }} {{ source }} {{ mode }} {{ a }}{{ b }}{{ extra }} {{ accumulator.peers }}\n",
    );
    let states = sls("
        one file.accumulated name: peers, filename: /t/f, text: [x, y], require_in: [file: /t/f]
        two file.accumulated name: peers, filename: /t/f, text: [y, z], require_in: [file: /t/f]
        /t/f file.managed source: [salt://none, salt://t.j2], template: jinja, mode: 600, \
            defaults: {a: 1, b: 1}, context: {b: 2}, extra: 3");
    host.round_trip(&states, |host| assert_eq!(host.read("/t/f"), "/t/f salt://t.j2 0600 123 ['x', 'y', 'z']\n"));
}

#[test]
fn content_comes_from_the_pillar_in_any_encoding_and_can_stay_out_of_the_output() {
    let host = host_with("echo old >f");
    host.pillar("app: {key: sécret}");
    let states = sls(
        "/t/f file.managed contents_pillar: app:key, contents_newline: false, encoding: latin-1, show_changes: false",
    );
    let applied = host.apply(&states).expect_changed();
    assert_eq!(host.read_bytes("/t/f"), b"s\xe9cret");
    assert!(!applied.says("cret") && !host.revert().expect_success().says("cret"));
}

#[test]
fn links_are_followed_unless_told_otherwise_and_modes_can_be_kept() {
    let host = host_with("echo old | tee a b; ln -s a to-a; ln -s b to-b; install -m 751 /dev/null /srv/salt/run");
    let states = sls("
        /t/to-a file.managed source: salt://run, mode: keep
        /t/to-b file.managed contents: new, follow_symlinks: false
        /t/b file.managed contents: new, replace: false, mode: 600
        /t/never file.managed contents: new, create: false");
    host.round_trip(&states, |host| {
        assert_eq!(listing(host, "/t"), "a 751 root, b 600 root, to-a>a, to-b 644 root");
        assert_eq!(host.sh("cd /t; cat a b to-b"), "old\nnew");
    });
}

#[test]
fn a_backup_keeps_the_old_content_in_the_cache() {
    let host = host_with("echo old >f");
    host.round_trip(&sls("/t/f file.managed contents: new, backup: minion"), |host| {
        assert_eq!(host.sh("cat $(find /var/cache -path '*/file_backup/t/f_*')"), "old");
    });
}

#[test]
fn what_cannot_be_done_fails_before_anything_changes() {
    let host = host_with("echo old >f; mkdir d; mkfifo pipe; printf 'a\\n{{ nothing }}' >/srv/salt/t.j2");
    assert_refused(
        &host,
        &[
            ("/t/f file.managed contents: new, check_cmd: grep -q old", "check_cmd execution failed"),
            ("/t/new/a file.managed contents: x, makedirs: true, check_cmd: 'false'", "check_cmd execution failed"),
            ("/t/no/parent file.managed contents: x", "Parent directory not present"),
            ("/t/d file.managed contents: x", "is a directory"),
            ("/t/pipe file.managed contents: x", "pipe"),
            ("relative file.managed contents: x", "not an absolute path"),
            ("/t/a file.managed contents: x, user: ghost", "User ghost is not available"),
            ("/t/b file.managed contents: x, mode: 999", "octal"),
            ("/t/c file.managed source: salt://none", "not found in saltenv 'base'"),
            ("/t/e file.managed source: salt://t.j2, template: jinja", "t.j2:2"),
            ("/t/g file.managed contents_pillar: none", "Pillar none does not exist"),
            ("/t/h file.serialize dataset: [1], deserializer_opts: [a: 1]", "does not support the argument"),
            ("/t/i file.managed source: 's3://bucket/key'", "does not support s3://"),
            ("/t/j file.serialize dataset: [1], serializer: xml", "yaml, json"),
            ("lonely file.accumulated filename: /t/f, text: x", "Orphaned accumulator"),
            ("/t/.. file.absent", "Refusing"),
        ],
    );
}

#[test]
fn a_misspelt_argument_gives_a_warning() {
    let reply = host_with("").apply(&sls("/t/f file.managed contents: x, template: jinja, makedir: true"));
    assert!(reply.expect_changed().says("Did you mean 'makedirs'?"));
}

#[test]
fn an_audit_names_the_dimensions_that_drifted() {
    let host = host_with("echo same >f; chmod 666 f");
    host.write("/srv/salt/case.sls", sls("/t/f file.managed contents: same, mode: 600, user: root"));
    let report = host.call(&["state.audit", "case"]).local();
    let dimensions = report["states"][0]["dimensions"].as_array().unwrap();
    let drifted: Vec<_> = dimensions.iter().filter(|it| it["status"] == "DRIFT").collect();
    assert_eq!(drifted, [&json!({"dimension": "mode", "status": "DRIFT", "observed": "0666", "desired": "0600"})]);
}

#[test]
fn data_is_serialized_and_merged() {
    let host = host_with(r#"echo '{"keep": 1, "log": {"file": "x"}}' >m.json"#);
    let states = sls("
        /t/m.json file.serialize serializer: json, merge_if_exists: true, dataset: {log: {level: 2}}, \
            serializer_opts: [indent: null]
        /t/y file.serialize dataset: {b: [1], a: 'yes'}
        /t/toml file.serialize serializer: toml, dataset: {t: {'a b': [1]}, s: x, l: [n: true]}");
    host.round_trip(&states, |host| {
        assert_eq!(host.read("/t/m.json"), "{\"keep\": 1,\"log\": {\"file\": \"x\",\"level\": 2}}\n");
        assert_eq!(host.read("/t/y"), "a: 'yes'\nb:\n- 1\n");
        assert_eq!(host.read("/t/toml"), "s = \"x\"\n\n[t]\n\"a b\" = [ 1,]\n\n[[l]]\nn = true\n\n");
    });
}

#[test]
fn a_template_keeps_its_byte_order_mark_and_gets_accumulated_mappings_plain() {
    let host = host_with("");
    host.write("/srv/salt/marked", "\u{feff}{{ accumulator.parts }}\n");
    host.apply(&sls("parts file.accumulated filename: /t/out, text: {k: v}, require_in: [file: /t/out]
        /t/out file.managed source: salt://marked, template: jinja"))
        .expect_changed();
    assert_eq!(host.read("/t/out"), "\u{feff}[{'k': 'v'}]\n");
}

#[test]
fn content_that_differs_is_found_whatever_the_size_and_the_time() {
    let host = host_with("");
    let sls = "/t/f: {file.managed: [contents: 'port 80']}";
    host.apply(sls).expect_changed();
    for drifted in ["port 81\n", "port 80\nmore\n", "port 80", ""] {
        host.sh("touch -r /t/f /tmp/time");
        host.write("/t/f", drifted).sh("touch -r /tmp/time /t/f");
        host.apply(sls).expect_changed();
        assert_eq!(host.read("/t/f"), "port 80\n");
    }
    host.preview("/proc/version: {file.managed: [contents: '', contents_newline: false]}").expect_pending();
}

/// A long row of files, with further arguments for the state of `/t/100`.
fn long_row(arguments: &str) -> String {
    let content = |number| if number % 2 == 0 { "contents: same" } else { "source: 'salt://same'" };
    let extra = |number| if number == 100 { arguments } else { "" };
    (0..400).map(|n| format!("/t/{n}: {{file.managed: [mode: '0644', {}, {}]}}\n", content(n), extra(n))).collect()
}

#[test]
fn every_kind_of_drift_is_found_in_a_long_row_of_files() {
    let host = host_with("echo same > /srv/salt/same");
    host.apply(&long_row("")).expect_changed();
    let converged = host.sh("stat -c '%n %a %F' /t/*; cat /t/*");
    host.sh("echo SAME | tee /t/60 /t/121; chmod 600 /t/180; rm /t/240; echo more >> /t/300; : > /t/360");
    for (reply, result) in [(host.preview(&long_row("")), json!(null)), (host.apply(&long_row("")), json!(true))] {
        let results = reply.local();
        let changed = results.as_object().unwrap().values().filter(|it| it["changes"] != json!({}));
        let changed: Vec<_> = changed.map(|it| json!([it["name"], it["result"]])).collect();
        assert_eq!(changed.len(), 6, "{changed:?}");
        assert!([60, 121, 180, 240, 300, 360].iter().all(|n| changed.contains(&json!([format!("/t/{n}"), result]))));
    }
    assert_eq!(host.sh("stat -c '%n %a %F' /t/*; cat /t/*"), converged);
}

#[test]
fn what_the_run_itself_writes_is_seen_by_the_files_after_it() {
    let host = host_with("echo same > /srv/salt/same");
    host.apply(&long_row("")).expect_changed();
    for meddling in ["onlyif: 'echo SAME > /t/150'", "name: /t/150, contents_newline: false"] {
        host.apply(&long_row(meddling)).expect_changed();
        assert_eq!(host.read("/t/150"), "same\n", "{meddling}");
    }
}
