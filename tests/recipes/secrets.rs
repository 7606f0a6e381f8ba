//! Sensitive values, and encrypted ones.

use zester_testhost::TestHost;

use crate::*;

const WORD: &str = "hunter2";

/// Every verb as text with the fullest log and as JSON, the list of runs, and the revert.
#[track_caller]
fn assert_never_shown(host: &TestHost) {
    let mut replies = Vec::new();
    for verb in ["validate", "plan", "audit", "apply"] {
        replies.push(host.shown(verb));
        if verb == "apply" {
            replies.extend([host.call(&["state.runs"]), host.call(&["-l", "trace", "state.revert", "test=True"])]);
            replies.push(host.call(&["-l", "trace", "state.revert"]));
        }
        replies.push(host.call(&[&format!("recipe.{verb}"), RECIPE, "-l", "trace"]));
    }
    replies.iter().for_each(|reply| assert!(!reply.says(WORD), "{reply}"));
}

#[test]
fn a_sensitive_resource_is_redacted_in_every_output_and_error() {
    let host = TestHost::new();
    host.write("/srv/hunter2", "old hunter2\n").save(&format!(
        "id: file, type: file, sensitive: true, with: {{path: /srv/hunter2, content: new hunter2}}
        id: link, type: link, sensitive: true, with: {{path: /srv/link, target: hunter2}}
        id: user, type: user, sensitive: true, with: {{name: hunter2}}
        id: run, sensitive: true, {}}}",
        shell("echo hunter2 >&2; false")
    ));
    let planned = &host.verb("plan", 0).resources()[0];
    assert_eq!(
        (word(&planned["diff"]), word(&planned["reason"])),
        (r#"{"type":"redacted"}"#.into(), "<redacted>".into())
    );
    assert_never_shown(&host);
    assert_eq!(host.read("/srv/hunter2"), "new hunter2");
}

#[test]
fn values_derived_from_a_sensitive_variable_are_sensitive() {
    let host = TestHost::new();
    host.write("/srv/salt/body.txt", "key={{ vars.key }}").save(
        r#"id: body, type: template, with: {path: /srv/a, source: body.txt}
        id: echo, type: command, with: {program: /bin/echo, args: ["{{ vars.key }}"], register: echo}
        id: copy, type: file, depends_on: [echo], with: {path: /srv/b, content: "{{ registers.echo.stdout }}"}
        id: test, type: file, when: 'vars.key != ""', with: {path: /srv/c}
        id: open, type: file, with: {path: /srv/d}
        vars: {key: {value: hunter2, sensitive: true}}"#,
    );
    assert_eq!(host.verb("plan", 0).column("sensitive"), ["true", "true", "true", "true", "false"]);
    assert_never_shown(&host);
    assert_eq!(host.sh("cat /srv/a /srv/b; stat -c %a /srv/b"), "key=hunter2hunter2\n600");
}

#[test]
fn a_parse_error_quotes_nothing_sensitive() {
    let (host, good) = (TestHost::new(), "id: a, type: file, with: {path: /srv/a}");
    for lines in [
        "id: a, type: file, sensitive: true, with: {path: /srv/a, content: 'x{{hunter2}}'}",
        "id: a, type: file, sensitive: true, with: {path: /srv/a, content: '{{ vars.hunter2 }}'}",
        "id: a, type: file, sensitive: true, with: {path: /srv/a, content: x,hunter2}",
        "id: a, type: file, sensitive: true, with: {path: /srv/a, content: x,hunter2,hunter2}",
        "id: a, type: file, sensitive: true, when: vars.a == hunter2, with: {path: /srv/a}",
        "id: a, type: file, with: {path: /srv/a, source: '{{ vars.key }}'}\nvars: {key: {value: hunter2, sensitive: true}}",
        "id: a, type: file, with: {path: '/{{ vars.key }}'}\nvars: {key: {value: hunter2, sensitive: true}}",
        &format!("{good}\nvars: {{key: {{value: x,hunter2, sensitive: true}}}}"),
        &format!("{good}\nvars: {{key: {{value: *hunter2, sensitive: true}}}}"),
        &format!("{good}\nvars: {{key: {{value: \"hunter2, sensitive: true}}}}"),
    ] {
        let reply = host.save(lines).verb("validate", 2).expect_failure("case.yaml:");
        assert!(!reply.says(WORD), "{reply}");
    }
    let reply = host
        .write("/srv/salt/a.toml", "version = 1\nvars.key.value = hunter2\n")
        .call(&["recipe.validate", "salt://a.toml"]);
    assert!(reply.says("a.toml:2") && !reply.says(WORD), "{reply}");
}

#[test]
fn a_resource_with_an_encrypted_secret_is_sensitive_whatever_it_declares() {
    let host = TestHost::new();
    host.seal("keys/a.age", "hunter2\0\n");
    host.save("id: a, type: file, sensitive: false, with: {path: /srv/a, content: {secret: keys/a.age}}");
    let applied =
        host.cycle(|host| assert_eq!([host.read("/srv/a"), host.access("/srv/a")], ["hunter2\0\n", "600 root:root"]));
    assert_eq!(applied.column("sensitive"), ["true"]);
    assert_never_shown(&host);
}

#[test]
fn without_a_key_only_validation_absence_and_a_missing_file_can_be_judged() {
    let host = TestHost::new();
    host.seal("a.age", WORD);
    host.sh("rm /etc/zester/identity");
    host.refuses("id: a, type: file, with: {path: /srv/a, content: {secret: a.age}}", "secret unavailable");
    host.verb("validate", 0);
    host.verb("audit", 7);
    host.write("/srv/a", WORD).verb("audit", 6);
    host.save("id: a, type: file, with: {path: /srv/a, state: absent, content: {secret: a.age}}").verb("apply", 0);
}

#[test]
fn validation_refuses_a_secret_that_is_a_link_or_no_age_file() {
    let host = TestHost::new();
    host.seal("keys/a.age", WORD);
    host.sh("cd /srv/salt; ln -s keys/a.age link.age; ln -s keys folder; echo plain >plain.age");
    for (secret, cause) in [
        ("link.age", "symbolic link"),
        ("folder/a.age", "symbolic link"),
        ("plain.age", "not an age file"),
        ("missing.age", "cannot be read"),
        ("../salt/keys/a.age", "plain relative path"),
    ] {
        host.save(&format!("id: a, type: file, with: {{path: /srv/a, content: {{secret: {secret}}}}}"));
        host.verb("validate", 2).expect_failure(cause);
        host.call(&["recipe.validate", "salt://case.yaml"]).expect_failure(cause);
    }
}

#[test]
fn a_handler_that_a_sensitive_resource_notifies_is_sensitive() {
    let host = TestHost::new();
    host.save(
        "id: a, type: file, sensitive: true, notify: [bounce], with: {path: /srv/a}
        handlers: [{id: bounce, service: hunter2, action: restart}]",
    );
    let applied = host.verb("apply", 5);
    assert!(applied.local()["handlers"][0]["service"] == "<redacted>" && !applied.says(WORD), "{applied}");
}
