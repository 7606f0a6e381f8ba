//! `state.orchestrate`, and taking an orchestration back.

use zester_testhost::{Fleet, Json, Reply, json, wait_until};

const SITE: &str = "
/srv/app: {file.managed: [contents: '{{ pillar.version }}']}
";

const DEPLOY: &str = "
web: {salt.state: [tgt: 'web*', sls: site, batch: 1, pillar: {version: web}, require: [salt: database]]}
database: {salt.state: [tgt: 'role:db', tgt_type: grain, sls: [site], pillar: {version: {{ pillar.version }}}]}
again: {salt.runner: [name: state.orch, mods: inner, require: [salt: web]]}
/srv/deployed: {file.managed: [contents: done, require: [salt: again]]}
{% if pillar.get('fail') %}
check: {salt.function: [name: file.file_exists, tgt: web1, arg: [/srv/missing], require: [file: /srv/deployed]]}
never: {salt.function: [name: file.touch, tgt: web1, arg: [/srv/never], order: last]}
{% endif %}
";

/// It builds on the earlier step, so only the reverse order can undo both.
const INNER: &str = "more: {salt.state: [tgt: db1, sls: site, pillar: {version: later}]}";

fn run(fleet: &Fleet, args: &[&str]) -> Reply {
    fleet.master.run("zester-run", &[&["--out=json"], args].concat())
}

fn steps(reply: &Reply) -> Vec<Json> {
    reply.json()["data"]["master_master"].as_object().unwrap().values().cloned().collect()
}

fn step(reply: &Reply, id: &str) -> Json {
    steps(reply).into_iter().find(|step| step["__id__"] == id).unwrap()
}

#[test]
fn an_orchestration_is_previewed_run_and_undone_across_its_hosts() {
    let fleet = Fleet::of(&["db1", "web1", "web2"]);
    let (master, hosts) = (&fleet.master, ["db1", "web1", "web2"].map(|name| fleet.minion(name)));
    master.write("/srv/salt/site.sls", SITE).write("/srv/salt/deploy.sls", DEPLOY).write("/srv/salt/inner.sls", INNER);
    hosts[0].write("/srv/app", "old\n");
    let state = || (hosts.map(|host| host.try_sh("cat /srv/app /srv/never").stdout), master.exists("/srv/deployed"));
    let before = state();

    let preview = run(&fleet, &["state.orchestrate", "deploy", "pillar={version: v7}", "test=True"]).expect_success();
    assert!(steps(&preview).iter().all(|step| step["result"].is_null()) && state() == before, "{}", preview.stdout);

    let deployed = run(&fleet, &["state.orchestrate", "deploy", "pillar={version: v7}"]).expect_success();
    let (jid, after) = (deployed.json()["jid"].as_str().unwrap().to_owned(), state());
    assert_eq!(after, (["later\n", "web\n", "web\n"].map(String::from), true));
    assert_eq!(step(&deployed, "web")["comment"], "States ran successfully. Updating web1, web2.");
    assert!(deployed.stderr.contains(&format!("zester-run state.revert {jid}")));
    assert_eq!(hosts[1].call(&["state.runs"]).local()[0]["id"], step(&deployed, "web")["__jid__"]);
    assert!(master.run("zester-run", &["state.runs"]).says(&jid));

    run(&fleet, &["state.revert", &jid, "test=True"]);
    assert_eq!(state(), after);
    hosts[2].stop_daemon("KILL");
    let partly = run(&fleet, &["state.revert", &jid]).expect_failure("web2 does not answer");
    assert_eq!(
        steps(&partly).iter().map(|step| step["__id__"].clone()).collect::<Json>(),
        json!(["/srv/deployed", "again", "web", "database"])
    );
    hosts[2].start_daemon("zester-minion");
    fleet.wait_for("web2");
    run(&fleet, &["state.revert", &jid]).expect_success();
    assert_eq!(state(), before);

    let failing = ["state.orch", "deploy", "pillar={version: v8, fail: true}", "revert_on_fail=True"];
    let shown = master.run("zester-run", &failing).expect_failure("The orchestration was rolled back whole");
    assert!(
        shown.says("\n              Summary for db1\n")
            && shown.says("Running function file.file_exists failed on minions: web1")
    );
    assert_eq!(state(), before);
    run(&fleet, &["state.revert", "20240131100000000001"]).expect_failure("no orchestration and no job");
}

const STEPS: &str = "
tolerated: {salt.state: [tgt: '*', sls: picky, allow_fail: 1]}
excused: {salt.state: [tgt: '*', sls: picky, fail_minions: db1]}
refused: {salt.state: [tgt: '*', sls: absent]}
nobody: {salt.state: [tgt: none, sls: picky, expect_minions: false]}
dry: {salt.state: [tgt: web1, sls: site, pillar: {version: 1}, test: true]}
judged: {salt.function: [name: test.echo, tgt: web1, arg: [''], fail_function: test.echo]}
command: {salt.function: [name: cmd.run, tgt: web1, arg: [touch /run/waiting]]}
both: {salt.parallel_runners: [runners: {up: [name: manage.up], test.arg: [kwarg: {a: 1}]}]}
keys: {salt.wheel: [name: key.list, match: accepted]}
heard: {salt.wait_for_event: [name: 'app/*', id_list: [web1], timeout: 180]}
";

#[test]
fn steps_take_salts_arguments_and_several_orchestrations_run_at_once() {
    let fleet = Fleet::of(&["db1", "web1"]);
    let master = &fleet.master;
    master.write("/srv/salt/site.sls", SITE).write("/srv/salt/steps.sls", STEPS);
    master.write(
        "/srv/salt/picky.sls",
        "it: {test.configurable_test_state: [changes: false, result: {{ grains.id != 'db1' }}]}",
    );
    let mut command = master.command("zester-run");
    let mut waiting = command.args(["--out=json", "--out-file=/run/result", "state.orch", "steps"]).spawn().unwrap();
    fleet.minion("web1").wait_for_file("/run/waiting");
    wait_until("it has heard", || {
        run(
            &fleet,
            &["state.orchestrate_single", "salt.runner", "event.send", "kwarg={tag: app/up, data: {id: web1}}"],
        )
        .expect_success();
        waiting.try_wait().unwrap().is_some()
    });
    let reply = master.try_sh("cat /run/result");
    let results: Json = steps(&reply).iter().map(|step| step["result"].clone()).collect();
    assert_eq!(results, json!([true, true, false, true, null, false, true, true, true, true]), "{}", reply.stdout);
    assert!(
        step(&reply, "refused")["comment"].as_str().unwrap().contains("Minion db1 returned errors: No matching sls")
    );
    assert_eq!(
        step(&reply, "both")["changes"]["ret"],
        json!({ "up": ["db1", "web1"], "test.arg": { "args": [], "kwargs": { "a": 1 } } })
    );
    assert_eq!(step(&reply, "keys")["changes"]["return"], json!({ "minions": ["db1", "web1"] }));
    assert!(!fleet.minion("web1").exists("/srv/app"));
    let undone = run(&fleet, &["state.revert", reply.json()["jid"].as_str().unwrap()]);
    assert!(undone.says("not revertible: whatever cmd.run did on web1"), "{}", undone.stdout);

    let runner = "import salt.client\n\ndef roll():\n    return [salt.client.LocalClient().cmd('web*', 'test.echo', ['a']), __salt__['manage.up']()]\n";
    master.write("/srv/salt/_runners/own.py", runner);
    assert_eq!(run(&fleet, &["own.roll"]).json(), json!([{ "web1": "a" }, ["db1", "web1"]]));
}
