//! `sensitive: true` on states of any module.

use zester_testhost::{Fleet, Reply, TestHost};

use crate::{Accounts, hash, user};

const SECRET: &str = "s3cr3t";

const STATES: &str = r#"
{% for function, arguments in [
  ('file.managed', 'name: /srv/old, contents: new s3cr3t'),
  ('file.managed', 'name: /srv/s3cr3t, contents: x'),
  ('file.replace', 'name: /srv/old, pattern: new, repl: s3cr3t'),
  ('file.managed', 'name: /no/s3cr3t/file, contents: x'),
  ('file.managed', 'name: /srv/checked, contents: x, check_cmd: echo s3cr3t && false'),
  ('file.managed', 'name: /srv/wrong, mode: s3cr3t, s3cr3t: 1'),
  ('cmd.run', 'name: cat /srv/old, revert: echo s3cr3t'),
  ('cmd.run', 'name: echo s3cr3t >&2 && false, retry: {attempts: 2, interval: 0}'),
  ('cmd.run', 'name: echo, unless: echo s3cr3t && false, cwd: /s3cr3t'),
  ('module.run', 'test.echo: [s3cr3t]'),
  ('module.run', 'state.single: [cmd.run, echo s3cr3t]'),
  ('user.present', 'name: s3cr3t, createhome: true'),
  ('ssh_auth.present', 'name: AAAA s3cr3t, user: s3cr3t'),
  ('nosuch.function', 'name: s3cr3t'),
] %}
step{{ loop.index }}:
  {{ function }}:
    - sensitive: true
    {% for key, value in (('{' ~ arguments ~ '}') | load_yaml).items() %}
    - {{ key }}: {{ value | json }}
    {% endfor %}
{% endfor %}
/s3cr3t/as/id:
  file.managed: [{contents: x}, {sensitive: true}]
dependent:
  test.nop: [{require: [{file: /s3cr3t/as/id}]}]
watcher:
  test.nop: [{watch: [{file: step2}]}]
"#;

#[track_caller]
fn assert_hides(reply: &Reply) {
    assert!(reply.says("redacted") && !reply.says(SECRET), "{reply}");
}

#[test]
fn no_result_error_log_audit_or_revert_shows_a_value() {
    let host = TestHost::new();
    host.write("/srv/old", "old s3cr3t\n").write("/srv/salt/case.sls", STATES);
    let run = |call: &str| host.try_sh(&format!("zester-call --local -l trace {call}"));
    for call in ["state.apply case test=True", "state.audit case", "state.apply case", "state.revert test=True"] {
        assert_hides(&run(call));
    }
    assert_eq!(host.read("/srv/old"), "s3cr3t s3cr3t\n");
    for call in ["state.validate case", "state.runs"] {
        assert!(!run(call).says(SECRET), "{call}: {}", run(call));
    }
    host.write("/srv/s3cr3t", "edited");
    assert_hides(&run("state.revert").expect_failure("conflict"));
    assert_hides(&run("state.revert force=True").expect_success());
    assert_eq!(host.read("/srv/old"), "old s3cr3t\n");
}

#[test]
fn a_sensitive_state_still_drives_its_requisites_and_others_stay_readable() {
    let sls = "a:\n  cmd.run: [{name: echo s3cr3t}, {sensitive: true}]\nb:\n  cmd.run: [{name: echo plain}, {onchanges: [a]}]";
    let reply = TestHost::new().apply(sls).expect_changed();
    assert_hides(&reply);
    assert_eq!(reply.state("b")["changes"]["stdout"], "plain");
}

#[test]
fn showing_a_tree_hides_the_arguments_of_its_sensitive_states() {
    let host = TestHost::new();
    let command = |id, flag| format!("{id}:\n  cmd.run: [{{name: echo s3cr3t}}, {{{flag}: true}}]\n");
    host.write("/srv/salt/case.sls", command("a", "sensitive") + &command("b", "no_log"));
    assert_hides(&host.call(&["state.show_sls", "case"]));
    assert_hides(&host.call(&["state.show_low_sls", "case"]));
}

#[test]
fn a_tree_that_does_not_compile_quotes_no_hash_and_no_sensitive_file() {
    let host = TestHost::new();
    for arguments in ["password: $6$salt$s3cr3t {{ nosuch.name }}", "sensitive: true; password: *s3cr3t"] {
        let failed = host.apply(&user("ana", arguments)).expect_failure("case.sls:");
        assert!(!failed.says(SECRET), "{failed}");
    }
}

#[test]
fn an_ad_hoc_state_is_hidden_in_the_list_of_runs() {
    let host = TestHost::new();
    assert_hides(&host.call(&["file.managed", "/srv/s3cr3t", "contents=s3cr3t", "sensitive=true"]).expect_changed());
    assert!(!host.call(&["state.runs"]).says(SECRET));
}

#[test]
fn nothing_secret_reaches_the_master_and_an_audit_spans_the_fleet() {
    let fleet = Fleet::of(&["web1"]);
    let (master, minion) = (&fleet.master, fleet.minion("web1"));
    minion.seal("hash.age", &hash('s'));
    master.write("/srv/salt/hash.age", minion.read_bytes("/srv/salt/hash.age"));
    minion.write("/srv/token", SECRET).sh("rm /srv/salt/hash.age /run/plain");
    let command = "show:\n  cmd.run: [{name: cat /srv/token}, {sensitive: true}, {fire_event: true}]\n";
    master.write("/srv/salt/case.sls", user("app", "password_hash: {secret: hash.age}") + command);

    assert_eq!(fleet.run(&["web1", "state.audit", "case"]).status, 7);
    let applied = fleet.run(&["web1", "state.apply", "case"]).expect_success();
    assert_eq!(minion.field("shadow", "app", 1), hash('s'));
    assert_eq!(fleet.run(&["web1", "state.audit", "case"]).status, 0);
    let ad_hoc = fleet.run(&["web1", "user.present", "bo", &format!("password={}", hash('s'))]).expect_success();
    assert!(ad_hoc.stderr.contains("password_hash"), "{ad_hoc}");
    for reply in [applied, ad_hoc, fleet.run(&["web1", "state.revert"]).expect_success()] {
        assert!(!reply.says(SECRET) && !reply.says("sssss"), "{reply}");
    }
    let search = |host: &TestHost, folders| host.try_sh(&format!("grep -rlsE 'sssss|s3cr3t' {folders}")).stdout;
    assert_eq!(search(master, "/var/cache/zester /var/lib/zester /var/log") + &search(minion, "/var/cache/zester"), "");
    assert!([master, minion].iter().all(|host| !host.daemon_log().contains("sssss")));
}
