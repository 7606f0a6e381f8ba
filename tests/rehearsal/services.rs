//! Services are simulated from what the host's systemd says, and it is told nothing.

use zester_testhost::{TestHost, json};

use crate::rehearse;

const SITE: &str = r#"
nginx:
  pkg.installed: [sources: [{% for name in ['nginx-common', 'nginx'] %}{{ name }}: /srv/{{ name }}.deb, {% endfor %}]]
  service.running: [enable: true, watch: [site]]
site:
  file.managed: [name: /etc/nginx/conf.d/site.conf, contents: "server { listen 8080; {{ pillar.directive }} }", require: [pkg: nginx]]
"#;

const UNITS: &str = r#"
/etc/systemd/system/broken.service: {file.managed: [contents: "[Service]\nExecStart=/usr/bin/missing"]}
broken: service.running
/etc/worker.conf: {file.managed: [contents: new]}
worker: {service.running: [watch: [/etc/worker.conf]]}
disable: {service.disabled: [name: worker]}
stop: {service.dead: [name: worker]}
systemctl stop worker: cmd.run
grep -o 'zester-rehearsal' /proc/self/cgroup | head -n 1: cmd.run
"#;

#[test]
fn a_bad_nginx_setting_is_caught_and_no_service_is_touched() {
    let host = TestHost::booted();
    host.sh("rm -rf /etc/apt/{sources.list,sources.list.d/*,apt.conf.d/*} /var/lib/apt/lists/*");
    let debs = std::env::var("ZESTER_TEST_DEBS").expect("`make test` sets ZESTER_TEST_DEBS");
    for deb in std::fs::read_dir(debs)
        .unwrap()
        .flatten()
        .filter(|deb| deb.file_name().display().to_string().starts_with("nginx"))
    {
        let name = deb.file_name().display().to_string();
        host.write(&format!("/srv/{}.deb", name.split('_').next().unwrap()), std::fs::read(deb.path()).unwrap());
    }
    host.write(
        "/etc/systemd/system/worker.service",
        "[Service]\nExecStart=/bin/sleep infinity\n[Install]\nWantedBy=multi-user.target\n",
    );
    host.sh("dpkg --purge --force-depends nginx nginx-core nginx-common 2>/dev/null; systemctl enable --now worker; systemctl start dbus");
    let worker = || host.sh("systemctl show worker -p MainPID -p UnitFileState");
    let running = worker();

    host.pillar("directive: no_such_directive;");
    host.apply_with(SITE, &["test=True"]).expect_pending();
    let caught = rehearse(&host, SITE).expect_failure("no_such_directive");
    let results: Vec<_> = caught.states().iter().map(|state| state["result"].clone()).collect();
    assert_eq!(results, [true, true, false], "{caught}");

    let rehearsed = rehearse(&host, UNITS);
    let brief = |id| json!([rehearsed.state(id)["result"], rehearsed.state(id)["rehearsal"]["fidelity"]]);
    assert_eq!(
        json!(["broken", "worker", "disable", "stop", "systemctl stop worker"].map(brief)),
        json!([
            [false, "simulated"],
            [true, "simulated"],
            [true, "rehearsed"],
            [true, "simulated"],
            [false, "rehearsed"]
        ]),
        "{rehearsed}"
    );
    assert!(
        rehearsed.says("/usr/bin/missing") && rehearsed.state("worker")["comment"] == "Service restarted",
        "{rehearsed}"
    );
    assert!(
        rehearsed.state("disable")["rehearsal"]["files"].to_string().contains("multi-user.target.wants"),
        "{rehearsed}"
    );
    assert_eq!(rehearsed.states().last().unwrap()["changes"]["stdout"], "zester-rehearsal", "{rehearsed}");
    assert_eq!(worker(), running);
}
