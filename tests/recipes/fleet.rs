//! Recipes from a master.

use zester_testhost::Fleet;

use crate::*;

const URL: &str = "salt://app/main.yaml";

#[test]
fn includes_templates_and_secrets_come_from_the_master_and_a_bare_revert_undoes_them() {
    let fleet = Fleet::of(&["web1"]);
    let (master, minion) = (&fleet.master, fleet.minion("web1"));
    master.seal("base/keys/a.age", "hunter2");
    minion.write("/etc/zester/identity", master.read("/etc/zester/identity")).sh("chmod 600 /etc/zester/identity");
    master.write(
        "/srv/salt/base/part.yaml",
        recipe("id: key, type: file, with: {path: /srv/key, content: {secret: keys/a.age}}"),
    );
    master.write("/srv/salt/app/body.txt", "on {{ facts.hostname }}");
    let main = "id: body, type: template, with: {path: /srv/body, source: body.txt}
        id: raw, type: file, with: {path: /srv/raw, source: ./body.txt}
        include: [../base/part.yaml]";
    master.write("/srv/salt/app/main.yaml", recipe(main));
    let before = minion.snapshot();

    let applied = fleet.run(&["web1", "recipe.apply", URL]).expect_success();
    assert!(applied.says("CHANGED body (template)") && !applied.says("hunter2"), "{applied}");
    assert_eq!(minion.sh("paste /srv/{key,body,raw}"), "hunter2\ton web1\ton {{ facts.hostname }}");
    assert_eq!(master.try_sh("grep -rs hunter2 /var/cache/zester /var/lib/zester /run/daemon.log").stdout, "");
    // Neither a run that changed nothing nor a plan is the one to undo.
    fleet.run(&["web1", "recipe.apply", URL]).expect_success();
    fleet.run(&["web1", "recipe.plan", URL]).expect_success();
    fleet.run(&["web1", "state.revert"]).expect_success();
    minion.assert_is(&before);
}

#[test]
fn the_exit_status_is_the_most_severe_of_the_fleet() {
    let fleet = Fleet::of(&["web1", "web2"]);
    let status =
        |verb: &str| fleet.run(&["--revert-on-fail", "web*", verb, URL][usize::from(verb != "recipe.apply")..]).status;
    let save = |lines: &str| fleet.master.write("/srv/salt/app/main.yaml", recipe(lines));
    save("id: a");
    assert_eq!(status("recipe.validate"), 2);
    save("id: a, type: file, with: {path: /srv/a}\nid: b, type: directory, with: {path: /srv/b}");
    fleet.minion("web2").write("/srv/b", "");
    assert_eq!(["recipe.validate", "recipe.plan", "recipe.apply", "recipe.audit"].map(status), [0, 4, 5, 7]);
    assert_eq!(["web1", "web2"].map(|name| fleet.minion(name).exists("/srv/a")), [true, false]);
    save("id: a, type: service, with: {name: app, state: running}");
    assert_eq!(status("recipe.audit"), 6);
}
