//! The rules of Sinter's resource model that hold for every type.

use zester_testhost::{TestHost, json};

use crate::*;

#[test]
fn a_resource_needs_an_id_and_a_known_type() {
    let host = TestHost::new();
    host.write(RECIPE, "version: 1\nresources: [{type: file, with: {path: /srv/a}}]");
    host.verb("validate", 2).expect_failure("'id' is required");
    host.save("id: a, with: {path: /srv/a}").verb("validate", 2).expect_failure("'type' is required");
    host.save("id: a, type: cron, with: {}").verb("validate", 2).expect_failure("'type' must be");
}

#[test]
fn an_id_is_unique_among_resources_and_handlers() {
    let (host, file) = (TestHost::new(), "id: a, type: file, with: {path: /srv/a}");
    for twin in ["id: a, type: file, with: {path: /srv/b}", "handlers: [{id: a, service: s, action: reload}]"] {
        host.save(&format!("{file}\n{twin}")).verb("validate", 2).expect_failure("the id 'a' is used twice");
    }
}

#[test]
fn a_loop_makes_a_numbered_instance_of_each_item() {
    let host = TestHost::new();
    host.save(
        r#"id: part, type: file, loop: [a, 7], with: {path: "/srv/{{ item }}", content: "is {{ item }}"}
        id: never, type: file, loop: [], with: {path: "/srv/{{ item }}"}"#,
    );
    let applied = host.cycle(|host| assert_eq!([host.read("/srv/a"), host.read("/srv/7")], ["is a", "is 7"]));
    assert_eq!([applied.column("id"), applied.column("loop_index")], [["part[0]", "part[1]"], ["0", "1"]]);
}

#[test]
fn depending_on_a_bare_loop_id_is_invalid() {
    let host = TestHost::new();
    host.save(
        r#"id: part, type: file, loop: [a], with: {path: "/srv/{{ item }}"}
        id: late, type: file, depends_on: [part], with: {path: /srv/b}"#,
    );
    host.verb("validate", 2).expect_failure("resource 'late': 'part' is a loop");
}

#[test]
fn an_unquoted_instance_id_gets_the_advice_to_quote_it() {
    let host = TestHost::new();
    host.write(RECIPE, "version: 1\nresources:\n  - id: late\n    depends_on: [other, tool[0]]\n");
    host.verb("apply", 2).expect_failure("case.yaml:4: ").expect_failure("quote the instance id: \"tool[0]\"");
}

#[test]
fn register_inside_a_loop_is_invalid() {
    let host = TestHost::new();
    host.save("id: a, type: command, loop: [1], with: {program: /bin/true, register: out}");
    host.verb("validate", 2).expect_failure("'register' cannot be used in a loop");
}

#[test]
fn resources_run_in_declaration_order_subject_to_dependencies() {
    let host = TestHost::new();
    let step = |id: &str, after: &str| {
        format!("id: {id}, depends_on: [{after}], {}}}\n", shell(&format!("printf {id} >>/run/order")))
    };
    host.save(&[step("a", "c"), step("b", ""), step("c", ""), step("d", "")].concat()).verb("apply", 0);
    assert_eq!(host.read("/run/order"), "bcad");
}

#[test]
fn a_failed_resource_blocks_all_that_remain() {
    let host = TestHost::new();
    host.save(
        "id: first, type: file, with: {path: /srv/a}
        id: bad, type: command, with: {program: /bin/false}
        id: unrelated, type: file, with: {path: /srv/b}",
    );
    let applied = host.verb("apply", 5);
    assert_eq!(applied.outcomes(), [CHANGED, "failed possible not_applicable normal", BLOCKED]);
    assert_eq!(applied.local()["status"], "apply_failed");
    assert!(host.exists("/srv/a") && !host.exists("/srv/b"));
}

#[test]
fn an_indeterminate_resource_blocks_all_that_remain() {
    let host = TestHost::new();
    host.save(
        "id: slow, type: command, with: {program: /bin/sleep, args: ['600'], timeout_seconds: 1}
        id: late, type: file, with: {path: /srv/b}",
    );
    let applied = host.verb("apply", 6);
    assert_eq!(applied.outcomes(), ["indeterminate possible not_applicable normal", BLOCKED]);
    assert_eq!(applied.local()["status"], "indeterminate");
}

#[test]
fn a_false_condition_skips_the_resource_and_blocks_its_dependents_without_failing() {
    let host = TestHost::new();
    host.save(
        r#"id: a, type: file, when: 'facts.hostname != "web1"', with: {path: /srv/a, content: "{{ vars.unset }}"}
        id: b, type: file, depends_on: [a], with: {path: /srv/b}
        id: c, type: file, depends_on: [b], with: {path: /srv/c}
        id: d, type: file, depends_on: [a], when: 'false', with: {path: /srv/d}
        id: e, type: file, when: 'facts.os.family == "debian"', with: {path: /srv/e}"#,
    );
    let [skipped, blocked] =
        ["skipped_by_condition", "blocked_by_dependency"].map(|why| format!("not_run none not_performed {why}"));
    assert_eq!(host.verb("apply", 0).outcomes(), [&skipped, &blocked, &blocked, &skipped, CHANGED]);
    assert_eq!(host.sh("echo /srv/?"), "/srv/e");
    assert_eq!(
        host.verb("audit", 7).column("status"),
        ["not_applicable", "drift", "drift", "not_applicable", "compliant"]
    );
}

#[test]
fn a_resource_is_observed_again_just_before_its_change() {
    let host = TestHost::booted();
    host.write(
        "/etc/systemd/system/app.service",
        "[Service]\nExecStart=sleep infinity\n[Install]\nWantedBy=basic.target\n",
    );
    // Someone else enables the unit as soon as the first observation has its answer.
    host.sh("systemctl daemon-reload");
    host.wrap(
        "systemctl",
        r#"echo "$*" >>/run/calls; $real "$@"; status=$?
        case "$*" in *is-enabled*) $real --quiet enable app; esac; exit $status"#,
    );
    let applied = host.save("id: app, type: service, with: {name: app, enabled: true}").verb("apply", 0);
    assert_eq!(applied.outcomes(), [UNCHANGED]);
    assert!(!host.read("/run/calls").contains(" enable "));
}

#[test]
fn a_failed_observation_is_never_reported_as_a_change() {
    let host = TestHost::new();
    host.refuses("id: app, type: service, with: {name: app, state: running}", "cannot be observed");
    let audit = host.verb("audit", 6);
    assert_eq!((audit.column("status"), &audit.local()["status"]), (vec!["error".into()], &json!("indeterminate")));
}

#[test]
fn an_audit_goes_on_after_an_error_and_counts_each_status() {
    let host = TestHost::new();
    host.write("/srv/a", "old").save(
        "id: error, type: service, with: {name: app, state: running}
        id: drift, type: file, depends_on: [error], with: {path: /srv/a, content: new, mode: '0600', owner: daemon}
        id: fine, type: directory, with: {path: /srv}
        id: run, type: command, with: {program: /bin/touch, args: [/srv/ran]}",
    );
    let audit = host.verb("audit", 6);
    let counts =
        json!({"total": 4, "compliant": 1, "drifted": 1, "not_auditable": 1, "not_applicable": 0, "errors": 1});
    assert_eq!(audit.local()["summary"], counts);
    assert_eq!(drift(&audit.resources()[1]), "content mode owner");
    assert!(!host.exists("/srv/ran"));
}

#[test]
fn the_default_output_is_a_labelled_line_for_each_resource() {
    let host = TestHost::new();
    host.write("/srv/a", "same\nold\n").save(
        r#"id: a, type: file, notify: [bounce], with: {path: /srv/a, content: "same\nnew\e[2J\n"}
        id: b, type: command, with: {program: /bin/false}
        id: c, type: directory, with: {path: /srv}
        handlers: [{id: bounce, service: app, action: restart}]"#,
    );
    let labels =
        |text: &str| text.lines().filter_map(|line| line.split_whitespace().next()).collect::<Vec<_>>().join(" ");
    let plan = host.shown("plan").stdout;
    assert_eq!(labels(&plan), "local: CHANGED - + ? ok pending plan:", "{plan}");
    assert!(!plan.contains('\x1b'));
    assert_eq!(labels(&host.shown("apply").stdout), "local: CHANGED - + FAILED It blocked pending apply:");
    assert_eq!(labels(&host.shown("audit").stdout), "local: PASS NOT_AUDITABLE PASS audit:");
}
