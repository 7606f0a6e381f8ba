use zester_testhost::{TestHost, json, wait_until};

use crate::support::{assert_says, only};

/// It refuses a configuration that says `bad`, and logs each one that it reads to `/run/app.log`.
const UNIT: &str = "[Service]
ExecStartPre=sh -c '! grep bad /etc/app.conf && echo start $$(cat /etc/app.conf) >>/run/app.log'
ExecStart=sleep infinity
ExecReload=sh -c 'echo reload $$(cat /etc/app.conf) >>/run/app.log'
[Install]
WantedBy=multi-user.target
Alias=nickname.service
";

fn with_app() -> TestHost {
    let host = TestHost::booted();
    host.write("/lib/systemd/system/app.service", UNIT).write("/etc/app.conf", "old\n");
    host.sh(
        "mkdir /etc/systemd/system/multi-user.target.wants; touch /etc/systemd/system/multi-user.target.wants/.keep",
    );
    host
}

fn status(host: &TestHost) -> String {
    host.try_sh("echo $(systemctl is-active app) $(systemctl is-enabled app)").stdout.trim().to_owned()
}

fn configured(contents: &str, arguments: &str) -> String {
    format!("/etc/app.conf: {{file.managed: [contents: {contents}]}}\napp: {{service.running: [{arguments}]}}")
}

#[test]
fn every_state_is_previewed_applied_and_reverted() {
    let host = with_app();
    let round_trip = |sls: &str, expected: &str| {
        let before = status(&host);
        let applied = host.round_trip(sls, |host| assert_eq!(status(host), expected));
        assert_eq!(status(&host), before, "after reverting {sls}");
        only(&applied)
    };
    let started = round_trip("app: {service.running: [enable: true]}", "active enabled");
    assert_eq!(started["changes"], json!({"app": true}));
    assert_eq!(started["comment"], "Service app has been enabled, and is running");
    round_trip("app: service.enabled", "inactive enabled");
    assert_eq!(
        round_trip("app: service.masked", "inactive masked")["changes"],
        json!({"masked": {"old": false, "new": true}})
    );
    host.sh("systemctl enable --now app");
    assert_eq!(round_trip("app: service.dead", "inactive enabled")["changes"], json!({"app": false}));
    round_trip("app: {service.dead: [enable: false]}", "inactive disabled");
    round_trip("nickname: service.disabled", "active disabled");
    host.sh("systemctl disable --now app; systemctl mask app");
    round_trip("app: service.unmasked", "inactive disabled");
    host.apply("app: service.running").expect_failure("masked");
    round_trip("app: {service.running: [unmask: true]}", "active disabled");
}

#[test]
fn revert_restarts_or_reloads_a_service_after_its_configuration_is_back() {
    let host = with_app();
    host.sh("systemctl start app");
    for arguments in
        ["watch: [/etc/app.conf]", "listen: [/etc/app.conf], reload: true", "watch: [/etc/app.conf], enable: true"]
    {
        host.round_trip(&configured("new", arguments), |_| {});
    }
    let log = "start old, start new, start old, reload new, reload old, start new, start old";
    assert_eq!(host.sh("cat /run/app.log").replace('\n', ", "), log);
}

#[test]
fn a_bad_configuration_is_explained_and_revert_on_fail_brings_the_service_back() {
    let host = with_app();
    host.sh("systemctl start app");
    let reply = host.apply_with(&configured("bad-setting", "watch: [/etc/app.conf]"), &["revert_on_fail=True"]);
    assert_says(&reply.expect_failure("Job for app.service failed"), "Restarted service app");
    assert_eq!((status(&host), host.read("/etc/app.conf")), ("active disabled".into(), "old\n".into()));
}

#[test]
fn a_failure_quotes_the_services_log_unless_the_run_has_secrets() {
    let host = with_app();
    wait_until("the log is quoted", || {
        host.apply(&configured("bad-setting", "")).state("app").to_string().contains("bad-setting")
    });
    let reply = host.apply(&configured("bad-secret, sensitive: true", "")).expect_failure("Job for app.service failed");
    assert!(!reply.says("bad-se"), "{reply}");
}

#[test]
fn revert_starts_no_service_that_was_stopped_before_the_run_or_since() {
    let host = with_app();
    host.apply(&configured("new", "listen: [/etc/app.conf]")).expect_changed();
    host.revert().expect_changed();
    assert_eq!(status(&host), "inactive disabled");
    host.apply(&configured("bad", "watch: [/etc/app.conf]")).expect_failure("failed");
    host.revert().expect_changed();
    assert_eq!(status(&host), "inactive disabled");
    host.sh("systemctl start app");
    host.apply(&configured("new", "watch: [/etc/app.conf]")).expect_changed();
    host.sh("systemctl stop app");
    host.revert().expect_changed();
    assert_eq!(status(&host), "inactive disabled");
}

#[test]
fn systemd_reads_a_new_drop_in_and_forgets_it_on_revert() {
    let host = with_app();
    host.sh("systemctl start app");
    let environment = || host.sh("tr '\\0' '\\n' </proc/$(systemctl show -P MainPID app)/environ");
    let sls = r#"
drop-in: {file.managed: [name: /etc/systemd/system/app.service.d/a.conf, makedirs: true, contents: "[Service]\nEnvironment=EXTRA=1"]}
app: {service.running: [watch: [drop-in]]}"#;
    host.round_trip(sls, |_| wait_until("the drop-in is in use", || environment().contains("EXTRA=1")));
    wait_until("the drop-in is out of use", || !environment().contains("EXTRA=1"));
}

#[test]
fn missing_static_and_crashing_units_get_true_answers() {
    let host = with_app();
    host.apply("nope: service.running").expect_failure("The named service nope is not available");
    host.preview("nope: service.running").expect_pending();
    host.apply("nope: service.dead\nnone: service.disabled").expect_unchanged();
    host.apply("systemd-journald: {service.running: [enable: true]}").expect_unchanged();
    host.apply("'app*': service.dead").expect_failure("not the name of a service");
    host.apply("app: {service.running: [enabled: true]}").expect_failure("option was intended?");
    host.write("/etc/systemd/system/crash.service", "[Service]\nExecStart=false\nRestart=always\nRestartSec=1h\n");
    host.apply("crash: {service.running: [init_delay: 2]}").expect_failure("Service crash failed to start");
    host.apply("crash: service.dead").expect_changed();
}

#[test]
fn the_execution_functions_act_and_answer() {
    let host = with_app();
    let call = |function: &str| host.call(&[&format!("service.{function}"), "app"]).local();
    assert_eq!(["available", "missing", "status", "enabled", "disabled"].map(call), [true, false, false, false, true]);
    assert_eq!(["start", "enable", "reload", "restart", "status", "enabled"].map(call), [true; 6]);
    assert_eq!(host.read("/run/app.log"), "start old\nreload old\nstart old\n");
    assert_eq!(host.call(&["service.status", "ap[p]"]).local(), json!({"app": true}));
    assert_eq!(["stop", "disable", "mask", "masked", "unmask"].map(call), [true; 5]);
    assert_eq!(status(&host), "inactive disabled");
}

#[test]
fn without_systemd_running_the_init_scripts_are_used_as_salt_uses_them() {
    let host = TestHost::new();
    host.write(
        "/etc/init.d/app",
        "#!/bin/sh\n### BEGIN INIT INFO\n# Provides: app\n# Default-Start: 2 3 4 5\n# Default-Stop: 0 1 6\n### END INIT INFO
        case $1 in status) test -e /run/app;; stop) rm /run/app;; *) echo $1 >>/run/app;; esac\n",
    );
    host.sh("chmod +x /etc/init.d/app; update-rc.d app defaults");
    assert_says(&host.apply("app: service.running").expect_unchanged(), "Running in OFFLINE mode. Nothing to do");
    host.apply("app: service.unmasked").expect_unchanged();
    host.round_trip("app: service.masked", |host| assert!(host.exists("/etc/systemd/system/app.service")));
    assert_eq!(host.call(&["service.restart", "nope"]).expect_failure("unrecognized service").local(), false);
    host.round_trip("app: service.disabled", |host| assert!(!host.exists("/etc/rc2.d/S01app")));
    host.sh("rm /usr/bin/systemctl");
    host.round_trip("app: service.running", |host| assert_eq!(host.read("/run/app"), "start\n"));
    assert!(!host.exists("/run/app"));
}

#[test]
fn an_indirect_unit_is_switched_through_its_socket() {
    let host = with_app();
    host.write("/lib/systemd/system/door.service", "[Service]\nExecStart=true\n[Install]\nAlso=door.socket\n");
    let socket = "[Socket]\nListenStream=/run/door\n[Install]\nWantedBy=multi-user.target\n";
    host.write("/lib/systemd/system/door.socket", socket);
    let socket = |host: &TestHost| host.try_sh("systemctl is-enabled door.socket").stdout;
    host.round_trip("door: service.enabled", |host| assert_eq!(socket(host), "enabled\n"));
    host.sh("systemctl enable door");
    host.round_trip("door: service.disabled", |host| assert_eq!(socket(host), "disabled\n"));
}

#[test]
fn services_are_listed_by_how_they_stand_and_described() {
    let host = with_app();
    let lists = |function: &str| host.call(&[function]).local().as_array().unwrap().contains(&json!("app"));
    let all =
        || ["service.get_running", "service.get_enabled", "service.get_disabled", "service.get_static"].map(lists);
    assert_eq!(all(), [false, false, true, false]);
    host.sh("systemctl enable --now app");
    assert_eq!(all(), [true, true, false, false]);
    let shown = host.call(&["service.show", "app"]).local();
    assert_eq!([&shown["ActiveState"], &shown["ExecStart"]["argv[]"]], ["active", "sleep infinity"]);
    assert_eq!(host.call(&["service.execs"]).local()["app"], shown["ExecStart"]["path"]);
}
