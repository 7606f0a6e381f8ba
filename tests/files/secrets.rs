//! Files whose content is encrypted with `age`, in a tree or in its pillar.

use zester_testhost::TestHost;

use crate::{host_with, sls};

const SEAL: &str = "mkdir -p /etc/zester /srv/pillar; age-keygen -o /etc/zester/identity 2>/dev/null
    seal() { age -r $(age-keygen -y /etc/zester/identity) \"$@\"; }";

/// The pillar's `db:password` is `opensesame`, and its `key` has two lines.
fn host_with_sealed_pillar() -> TestHost {
    host_with(&format!(
        r#"{SEAL}; cd /srv/pillar; echo "base: {{'*': [db]}}" >top.sls
        {{ printf '#!yaml|age\ndb:\n  user: app\n  password: |\n'; echo opensesame | seal -a | sed 's/^/    /'
           echo 'key: |'; printf 'opensesame, line one\nsesame, line two\n' | seal -a | sed 's/^/  /'; }} >db.sls"#
    ))
}

#[test]
fn a_secret_is_written_byte_for_byte_and_shown_by_nothing_later() {
    let host =
        host_with(&format!(r"{SEAL}; printf 'sesame\377\r\n' | seal >/srv/salt/key.age; echo 'old sesame' >key"));
    let state = sls("/t/key file.managed contents: {secret: key.age}, mode: 600");
    let mut replies = vec![host.preview(&state).expect_pending(), host.apply(&state).expect_changed()];
    assert_eq!(host.read_bytes("/t/key"), b"sesame\xff\r\n");
    replies.push(host.apply(&state).expect_unchanged());
    host.sh(r"printf 'new sesame' | age -r $(age-keygen -y /etc/zester/identity) >/srv/salt/key.age");
    replies.push(host.apply(&state).expect_changed());
    replies.push(host.apply(&sls("/t/key file.managed contents: public")).expect_changed());
    let runs = host.call(&["state.runs"]).local();
    let ids = runs.as_array().unwrap().iter().map(|run| run["id"].as_str().unwrap());
    replies.extend(ids.map(|id| host.call(&["state.show_run", id]).expect_success()));
    replies.push(host.call(&["state.history", "/t/key"]).expect_success());
    replies.push(host.call(&["state.revert", "since=1h", "test=True"]).expect_success());
    replies.push(host.call(&["state.revert", "since=1h"]).expect_success());
    assert_eq!(host.read("/t/key"), "old sesame\n");
    replies.iter().for_each(|reply| assert!(!reply.says("sesame"), "{reply}"));
}

#[test]
fn a_secret_that_cannot_be_opened_fails_by_name_and_writes_nothing() {
    let host = host_with(&format!("{SEAL}; echo sesame | seal >/srv/salt/key.age; echo old >key"));
    let state = sls("/t/key file.managed contents: {secret: key.age}");
    host.apply(&sls("/t/key file.managed contents: {secret: other.age}")).expect_failure("does not exist (case.sls:1)");
    host.apply(&sls("/t/key file.append text: {secret: key.age}")).expect_failure("works only as the whole `contents`");
    host.sh("rm /etc/zester/identity");
    host.apply(&state).expect_failure("/etc/zester/identity");
    host.sh("age-keygen -o /etc/zester/identity");
    host.apply(&state).expect_failure("not encrypted to the identity /etc/zester/identity");
    assert_eq!(host.read("/t/key"), "old\n");
}

#[test]
fn a_decrypted_pillar_value_reaches_the_host_and_no_output() {
    let host = host_with_sealed_pillar();
    host.write("/srv/salt/conf.jinja", "user={{ pillar.db.user }}\npassword={{ pillar.db.password }}\n");
    host.write("/t/conf", "empty\n").write("/t/key", "empty\n");
    let states = sls("/t/conf file.managed source: 'salt://conf.jinja', template: jinja
        /t/key file.managed contents_pillar: key
        loud cmd.run name: 'echo {{ pillar.db.password }}; cat /t/key; echo {{ pillar.db.password }} | base64; false'");
    let applied = host.apply_with(&states, &["-l", "debug"]).expect_failure("<redacted>");
    assert_eq!(host.read("/t/conf"), "user=app\npassword=opensesame\n");
    assert_eq!(host.read("/t/key"), "opensesame, line one\nsesame, line two\n");
    let mut replies = vec![applied, host.call(&["pillar.items"]), host.call(&["state.show_sls", "case"])];
    assert_eq!(host.call(&["pillar.get", "db:password", "unmask=True"]).local(), "opensesame");

    // The history is read when nothing is left to tell what was secret.
    host.sh("rm -r /srv/pillar/*");
    replies.extend([host.call(&["state.show_run"]), host.call(&["state.history", "/t/conf"]), host.revert()]);
    assert_eq!(host.read("/t/conf"), "empty\n");
    replies.iter().for_each(|reply| assert!(!reply.says("sesame") && !reply.says("b3BlbnNlc2FtZ"), "{reply}"));
}

#[test]
fn a_pillar_that_cannot_be_decrypted_stops_the_run() {
    let host = host_with_sealed_pillar();
    host.sh("rm /etc/zester/identity; age-keygen -o /etc/zester/identity");
    let failed =
        host.apply(&sls("/t/key file.managed contents_pillar: key")).expect_failure("not encrypted to the identity");
    assert!(failed.says("db.sls") && failed.says("db:password") && !host.exists("/t/key"), "{failed}");
}

#[test]
fn a_pipe_below_the_first_line_does_not_leave_the_secrets_encrypted() {
    let host = host_with_sealed_pillar();
    host.sh("sed -i '1i ---' /srv/pillar/db.sls");
    host.apply(&sls("/t/key file.managed contents_pillar: key"))
        .expect_failure("db.sls:2: a renderer pipe counts only");
    assert!(!host.exists("/t/key"));
}

#[test]
fn encrypt_gives_text_that_a_pillar_file_can_hold() {
    let host = host_with(SEAL);
    let sealed = host.sh("printf sesame | zester-call --local --out=newline_values_only secrets.encrypt /dev/stdin -");
    host.pillar(&format!("#!yaml|age\nurl: |\n  db://app:{}@db1\n", sealed.replace('\n', "\n  ")));
    assert_eq!(host.call(&["pillar.get", "url", "unmask=True"]).local(), "db://app:sesame@db1");
}
