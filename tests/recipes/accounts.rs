//! Users and groups. The accounts suite has the rules of strict mode; these are about how a recipe reports them.

use zester_testhost::TestHost;

use crate::*;

#[test]
fn accounts_are_strict_whatever_the_host_s_mode() {
    let host = TestHost::new();
    host.configure("account_mode: zester").sh("useradd -u 3100 app; groupadd -g 3200 ops");
    for (resource, cause) in [
        ("user, with: {name: app, uid: 3101}", "Changing uid (3100 -> 3101) is refused"),
        ("user, with: {name: other, uid: 3100}", "already taken"),
        ("user, with: {name: root, state: absent}", "it is root"),
        ("group, with: {name: ops, gid: 3201}", "is refused"),
        ("group, with: {name: app, state: absent}", "the primary group of app"),
    ] {
        host.refuses(&format!("id: a, type: {resource}"), cause);
    }
}

#[test]
fn a_recipe_called_from_a_state_leaves_the_other_states_their_mode() {
    let host = TestHost::new();
    host.save("id: a, type: group, with: {name: ops}").sh("useradd -u 3100 app");
    host.apply(&format!("r: {{module.run: [recipe.apply: [{RECIPE}]]}}\napp: {{user.present: [uid: 3101]}}"))
        .expect_success();
    assert_eq!(host.sh("getent group ops >/dev/null; id -u app"), "3101");
}

#[test]
fn an_audit_names_each_dimension_that_differs() {
    let host = TestHost::new();
    host.sh("useradd -u 3100 app; groupadd -g 3200 ops");
    host.seal("hash.age", &password_hash());
    host.save(
        "id: a, type: user, with: {name: app, uid: 3101, group: ops, groups: [adm], shell: /bin/false, home: /srv/app, password_hash: {secret: hash.age}}
        id: b, type: group, with: {name: ops, gid: 3201, system: true}
        id: c, type: user, with: {name: missing}
        id: d, type: group, with: {name: adm, state: absent}",
    );
    let resources = host.verb("audit", 7).resources();
    let found: Vec<_> = resources.iter().map(drift).collect();
    assert_eq!(found, ["group groups home password_hash shell uid", "gid", "state", "state"]);
    let sides = |detail: &Json| [word(&detail["observed"]), word(&detail["desired"])];
    assert!(resources[0]["details"].as_array().unwrap().iter().all(|detail| sides(detail) == ["[redacted]"; 2]));
    assert_eq!(sides(&resources[1]["details"][0]), ["3200", "3201"]);
}

#[test]
fn a_plan_defers_an_account_only_through_a_direct_dependency() {
    let host = TestHost::new();
    let chain = |dependency: &str| {
        format!(
            "id: ops, type: group, with: {{name: ops}}
            id: between, type: directory, depends_on: [ops], with: {{path: /srv}}
            id: file, type: file, depends_on: [{dependency}], with: {{path: /srv/a, group: ops}}"
        )
    };
    assert_eq!(host.save(&chain("ops")).verb("plan", 0).outcomes(), [FORESEEN, UNCHANGED, UNKNOWN]);
    let plan = host.save(&chain("between")).verb("plan", 4).expect_failure("Group ops is not available");
    assert_eq!(plan.local()["status"], "plan_error");
    host.verb("apply", 0);
}

#[test]
fn a_tool_that_fails_possibly_changed_and_one_that_lies_fails_verification() {
    let host = TestHost::new();
    host.sh("useradd old; groupadd ops");
    for (tool, resource) in [
        ("useradd", "user, with: {name: app}"),
        ("usermod", "user, with: {name: old, shell: /bin/false}"),
        ("userdel", "user, with: {name: old, state: absent}"),
        ("groupadd", "group, with: {name: new}"),
        ("groupdel", "group, with: {name: ops, state: absent}"),
    ] {
        host.save(&format!("id: a, type: {resource}"));
        for (script, verification) in [("exit 1", "unknown"), ("exit 0", "failed")] {
            host.wrap(tool, script);
            assert_eq!(host.verb("apply", 5).outcomes(), [format!("failed possible {verification} normal")], "{tool}");
        }
    }
}

#[test]
fn a_password_step_that_fails_after_a_creation_is_changed_and_failed() {
    let host = TestHost::new();
    host.seal("hash.age", &password_hash());
    host.wrap("chpasswd", "cat >&2; exit 1");
    let applied = host.save("id: a, type: user, with: {name: zed, password_hash: {secret: hash.age}}").verb("apply", 5);
    assert_eq!(applied.outcomes(), ["failed changed unknown normal"]);
    assert!(!applied.says("pepper") && !applied.says("zed"), "{applied}");
    host.sh("id zed; rm /usr/local/sbin/chpasswd");
    assert_eq!(host.verb("apply", 0).outcomes(), [CHANGED]);
}

#[test]
fn removing_a_user_says_what_remains_and_what_went_with_it() {
    let host = TestHost::new();
    host.sh("useradd -m app");
    let applied = host
        .save("id: a, type: user, with: {name: app, state: absent}")
        .cycle(|host| assert!(host.exists("/home/app")));
    assert!(applied.says("remain") && applied.says("Its private group app was removed too"), "{applied}");
}
