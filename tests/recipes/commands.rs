//! Commands, their guards and their registers.

use zester_testhost::TestHost;

use crate::*;

const RAN: &str = "succeeded changed not_applicable normal";
const GUARDED: &str = "succeeded none not_applicable guard_satisfied";
const FAILED: &str = "failed possible not_applicable normal";

#[test]
fn a_command_gets_its_exact_arguments_and_a_fixed_environment() {
    let host = TestHost::new();
    host.save(
        r#"id: env, type: command, with: {program: /usr/bin/env, env: {EXTRA: "1"}, register: env}
        id: args, type: command, with: {program: /usr/bin/printf, args: ["[%s]", "$HOME *", "", "__slot__:salt:test.ping()"], register: args}
        id: cwd, type: command, with: {program: /bin/pwd, register: cwd}
        id: out, type: file, depends_on: [env, args, cwd], with: {path: /srv/out, content: "{{ registers.env.stdout }}{{ registers.cwd.stdout }}{{ registers.args.stdout }}"}"#,
    );
    assert_eq!(host.verb("apply", 0).outcomes(), [RAN, RAN, RAN, CHANGED]);
    let expected = "/root EXTRA=1 HOME=/root LANG=C.UTF-8 LC_ALL=C.UTF-8 \
        PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin [$HOME *][][__slot__:salt:test.ping()]";
    assert_eq!(host.sh("sort /srv/out | paste -s -d ' '"), expected);
}

#[test]
fn a_held_guard_meets_dependents_and_follows_no_link() {
    let host = TestHost::new();
    host.sh("ln -s nowhere /srv/dangling; touch /srv/file");
    host.save(
        r#"id: a, type: command, with: {program: /bin/false, creates: /srv/dangling, register: a}
        id: b, type: command, with: {program: /bin/false, removes: /srv/file/below}
        id: c, type: file, depends_on: [a, b], with: {path: /srv/c, content: "{{ registers.a.executed }} {{ registers.a.exit_code }} {{ registers.a.execution }}"}"#,
    );
    assert_eq!(host.verb("plan", 0).outcomes(), [GUARDED, GUARDED, FORESEEN]);
    assert_eq!(host.verb("apply", 0).outcomes(), [GUARDED, GUARDED, CHANGED]);
    assert_eq!(host.read("/srv/c"), "false null succeeded");
}

#[test]
fn success_codes_and_changed_when_judge_the_result() {
    let host = TestHost::new();
    for (script, fields, status, outcome) in [
        ("exit 3", "success_codes: [3]", 0, RAN),
        ("exit 0", "success_codes: [3]", 5, FAILED),
        ("kill -9 $$", "success_codes: [0, 137]", 5, FAILED),
        ("printf no", "changed_when: 'result.stdout == \"yes\"'", 0, "succeeded none not_applicable normal"),
        ("printf yes", "changed_when: 'result.stdout == \"yes\"'", 0, RAN),
        ("true", "changed_when: result.exit_code", 5, FAILED),
        ("printf \"\\377\"", "changed_when: 'result.stdout == \"\"'", 5, FAILED),
        ("seq 300000", "changed_when: '!result.stdout_complete'", 0, RAN),
    ] {
        let applied = host.save(&format!("id: a, {}, {fields}}}", shell(script))).verb("apply", status);
        assert_eq!(applied.outcomes(), [outcome], "{script}");
    }
}

#[test]
fn a_plan_runs_no_command_and_leaves_its_dependents_unknown() {
    let host = TestHost::new();
    host.save(
        "id: a, type: command, with: {program: /bin/touch, args: [/srv/ran], register: a}
        id: b, type: file, depends_on: [a], when: registers.a.changed, with: {path: /srv/b}
        id: c, type: file, depends_on: [b], with: {path: /srv/c}",
    );
    let plan = host.verb("plan", 0);
    assert_eq!([plan.outcomes(), plan.column("unknown")], [[UNKNOWN; 3], ["true"; 3]]);
    assert_eq!(host.verb("audit", 7).column("status"), ["not_auditable", "not_auditable", "drift"]);
    assert!(!host.exists("/srv/ran"));
}
