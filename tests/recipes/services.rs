//! Services, handlers and daemon-reload, under real systemd.

use zester_testhost::debs::{build_debs, use_local_repository};
use zester_testhost::{TestHost, json};

use crate::*;

/// It refuses a configuration that says `bad`, and logs each one that it reads to `/run/app.log`.
const UNIT: &str = "[Service]
ExecStartPre=sh -c '! grep bad /etc/app.conf && echo start $$(cat /etc/app.conf) >>/run/app.log'
ExecStart=sleep infinity
ExecReload=sh -c 'echo reload $$(cat /etc/app.conf) >>/run/app.log'
[Install]
WantedBy=multi-user.target
";
const HANDLERS: &str =
    "handlers: [{id: restart, service: app, action: restart}, {id: reload, service: app, action: reload}]";
const DROP_IN: &str =
    r#"id: unit, type: file, with: {path: /etc/systemd/system/app.service.d/a.conf, content: "[Service]\nNice=1\n"}"#;

fn booted() -> TestHost {
    let host = TestHost::booted();
    host.write("/etc/app.conf", "old").write("/etc/systemd/system/multi-user.target.wants/.keep", "");
    host
}

fn running_app() -> TestHost {
    let host = booted();
    host.write("/etc/systemd/system/app.service", UNIT);
    host.sh("mkdir /etc/systemd/system/app.service.d; systemctl daemon-reload; systemctl start app; : >/run/app.log");
    host
}

fn status(host: &TestHost) -> String {
    host.try_sh("echo $(systemctl is-active app) $(systemctl is-enabled app)").stdout.trim().to_owned()
}

fn configuring(content: &str) -> String {
    format!(
        "id: conf, type: file, notify: [reload, restart], with: {{path: /etc/app.conf, content: {content}}}\n{HANDLERS}\n"
    )
}

fn listed(reply: &Reply, list: &str, keys: [&str; 2]) -> Vec<String> {
    reply.local()[list].as_array().unwrap().iter().map(|entry| keys.map(|key| word(&entry[key])).join(" ")).collect()
}

#[test]
fn a_handler_runs_once_at_the_end_and_only_after_a_change() {
    let host = running_app();
    let more = format!(
        "id: other, type: file, notify: [restart], with: {{path: /srv/other}}
        id: last, {}, creates: /run/done}}",
        shell("echo last | tee /run/done >>/run/app.log")
    );
    let plan = host.save(&(configuring("new") + &more)).verb("plan", 0);
    assert_eq!(plan.local()["handlers_pending"], json!(["restart", "reload"]));
    assert_eq!(listed(&host.verb("apply", 0), "handlers", ["id", "state"]), ["restart Succeeded", "reload Succeeded"]);
    assert_eq!(host.verb("apply", 0).local()["handlers"], json!([]));
    assert_eq!(host.read("/run/app.log"), "last\nstart new\nreload new\n");
}

#[test]
fn no_handler_runs_after_a_failure() {
    let host = running_app();
    let applied =
        host.save(&(configuring("new") + "id: bad, type: command, with: {program: /bin/false}")).verb("apply", 5);
    assert_eq!(applied.local()["handlers_pending"], json!(["restart", "reload"]));
    assert_eq!(host.read("/run/app.log"), "");
}

#[test]
fn a_failed_handler_stops_the_rest_and_revert_on_fail_brings_the_service_back() {
    let host = running_app();
    let applied = host.save(&configuring("bad")).call(&["recipe.apply", RECIPE, "revert_on_fail=True"]);
    assert_eq!((applied.status, listed(&applied, "handlers", ["id", "state"])), (5, vec!["restart Failed".into()]));
    assert_eq!(applied.local()["handlers_pending"], json!(["reload"]));
    assert_eq!([status(&host), host.read("/run/app.log")], ["active disabled", "start old\n"]);
}

#[test]
fn a_revert_has_the_service_read_its_old_configuration() {
    let host = running_app();
    host.save(&configuring("new").replace("[reload, restart]", "[reload]")).cycle(|_| ());
    assert_eq!(host.read("/run/app.log"), "reload new\nreload old\n");
}

#[test]
fn a_new_unit_is_read_before_its_service_is_enabled_and_started() {
    let host = booted();
    host.write("/srv/salt/app.service", UNIT).save(
        "id: unit, type: file, with: {path: /etc/systemd/system/app.service, source: app.service}
        id: app, type: service, with: {name: app, state: running, enabled: true}",
    );
    assert_eq!(host.verb("plan", 0).outcomes(), [FORESEEN, UNKNOWN]);
    let applied = host.cycle(|host| assert_eq!(status(host), "active enabled"));
    assert_eq!(listed(&applied, "manager_reloads", ["causes", "consumer"]), [r#"["unit"] app"#]);
    assert_eq!(host.sh("systemctl show -P LoadState app"), "not-found");
}

#[test]
fn an_owed_reload_comes_before_a_handler_or_at_the_end_but_not_for_a_mode() {
    let host = running_app();
    let reloads = |lines: &str| listed(&host.save(lines).verb("apply", 0), "manager_reloads", ["phase", "execution"]);
    assert_eq!(reloads(DROP_IN), ["end succeeded"]);
    assert_eq!(reloads(&DROP_IN.replace("path:", "mode: '0640', path:")), [""; 0]);
    assert_eq!(
        reloads(&format!("{}, notify: [restart]\n{HANDLERS}", DROP_IN.replace("=1", "=2"))),
        ["handlers succeeded"]
    );
    assert_eq!(host.sh("systemctl show -P Nice app"), "2");
    host.revert().expect_success();
    assert_eq!(host.sh("systemctl show -P Nice app; ps -o ni= $(systemctl show -P MainPID app) | xargs"), "1\n1");

    host.sh("echo Nice=3 >>/etc/systemd/system/app.service.d/a.conf");
    let audit = host.save("id: app, type: service, with: {name: app, state: running}").verb("audit", 7);
    assert_eq!(drift(&audit.resources()[0]), "manager_reload");
}

#[test]
fn a_failed_reload_fails_the_run_and_revert_on_fail_undoes_it() {
    let host = running_app();
    host.wrap("systemctl", r#"case "$*" in *daemon-reload*) rm /run/fail && exit 1; esac; exec $real "$@""#);
    let before = host.snapshot();
    for (lines, phase) in
        [(DROP_IN.to_owned(), "end"), (format!("{DROP_IN}, notify: [restart]\n{HANDLERS}"), "handlers")]
    {
        let applied = host.write("/run/fail", "").save(&lines).call(&["recipe.apply", RECIPE, "revert_on_fail=True"]);
        assert_eq!((applied.status, applied.outcomes()), (5, vec![CHANGED.into()]));
        assert_eq!(listed(&applied, "manager_reloads", ["phase", "execution"]), [format!("{phase} failed")]);
        assert!(
            applied.local()["revert"].as_object().unwrap().values().all(|undone| undone["result"] == true),
            "{applied}"
        );
        host.assert_is(&before);
    }
    assert_eq!(host.read("/run/app.log"), "");
}

#[test]
fn missing_masked_and_static_units_are_refused_and_a_failed_one_is_reset() {
    let host = running_app();
    host.write("/etc/systemd/system/fixed.service", "[Service]\nExecStart=true\n");
    host.sh("ln -s /dev/null /etc/systemd/system/hidden.service; systemctl daemon-reload");
    let service = |fields: &str| format!("id: a, type: service, with: {{name: {fields}}}");
    host.refuses(&service("missing, state: stopped"), "There is no unit missing");
    host.refuses(&service("hidden, state: running"), "is masked");
    host.refuses(&service("fixed, enabled: true"), "is static");

    host.write("/etc/app.conf", "bad").sh("systemctl stop app");
    let applied = host.save(&service("app, state: running, enabled: true")).verb("apply", 5);
    assert_eq!([&applied.outcomes()[0], &status(&host)], ["failed changed unknown normal", "failed enabled"]);
    assert_eq!(host.save(&service("app, state: stopped, enabled: false")).verb("apply", 0).outcomes(), [CHANGED]);
    assert_eq!(status(&host), "inactive disabled");
}

#[test]
fn the_unit_of_a_package_is_unknown_in_a_plan_and_found_in_an_apply() {
    let host = booted();
    use_local_repository(&host);
    host.write("/tmp/tool/usr/lib/systemd/system/app.service", UNIT);
    build_debs(&host, "deb tool 1");
    host.sh("apt-get update");
    host.save(
        "id: tool, type: package, with: {name: tool, state: present}
        id: app, type: service, depends_on: [tool], with: {name: app, state: running}",
    );
    assert_eq!(host.verb("plan", 0).outcomes(), [FORESEEN, UNKNOWN]);
    assert_eq!(host.verb("apply", 0).outcomes(), [CHANGED; 2]);
    assert_eq!(status(&host), "active disabled");
}
