//! `states/zester`: taking over from salt-minion and upgrading, under real systemd.

use zester_testhost::{Reply, TestHost, Vendor, programs, project, salt_programs, wait_until};

const MINION: &str = "id: web1\nmaster: 127.0.0.1\nacceptance_wait_time: 1\nrandom_reauth_delay: 1\n";
const SWITCH: &str = "/etc/systemd/system/zester-switch.service";
const OUTCOME: &str = "/var/lib/zester-switch/outcome";
/// It runs, and looks for its master where there is none.
const LOST: &str = r"mkdir -p etc/lost; echo 'master: 127.0.0.1:9' >etc/lost/minion
    sed -i 's|^ExecStart=.*|& -c /etc/lost|' usr/lib/systemd/system/zester-minion.service";

fn host_with_states() -> TestHost {
    let host = TestHost::booted();
    host.sh(&format!("rm -r /etc/zester; mkdir /srv/salt; cp -r {}/states/zester /srv/salt", project().display()));
    host
}

/// Puts a .deb in the tree, after `edit` has run among its files. It has the real units and scripts, but only links to
/// the build, which is slow to pack and to send. With `ZESTER_TEST_DIST`, it is made from the .deb in that folder.
fn publish(host: &TestHost, version: &str, edit: &str) {
    let files = match std::env::var("ZESTER_TEST_DIST") {
        Ok(folder) => format!("dpkg-deb --raw-extract {folder}/*_$arch.deb ."),
        Err(_) => format!(
            "install -Dt DEBIAN {0}/{{postinst,prerm}}; install -Dm644 -t usr/lib/systemd/system {0}/*.service
            mkdir usr/bin; ln -s {1}/zester-call usr/bin; ln -s zester-call usr/bin/zester-minion",
            project().join("cmd/dist").display(),
            programs().display()
        ),
    };
    host.sh(&format!(
        "arch=$(dpkg --print-architecture); cd $(mktemp -d); chmod 755 .; {files}; {edit}
        printf 'Package: zester\nVersion: {version}\nArchitecture: %s\nMaintainer: x\nDescription: x\n' $arch >DEBIAN/control
        mkdir -p /srv/salt/zester/packages; dpkg-deb -Zgzip -z1 --build . /srv/salt/zester/packages"
    ));
}

fn apply(host: &TestHost, vendor: Vendor, sls: &str, pillar: &str) -> Reply {
    let pillar = format!("pillar={{zester: {{{pillar}}}}}");
    host.run(&vendor.program(""), &["-t", "600", "web1", "state.apply", sls, &pillar])
}

fn wait_for_answer(host: &TestHost, vendor: Vendor) {
    wait_until("web1 answers", || host.run(&vendor.program(""), &["-t", "3", "web1", "test.ping"]).says("True"));
}

fn standing(host: &TestHost, unit: &str) -> String {
    host.sh(&format!("echo $(systemctl is-active {unit}) $(systemctl is-enabled {unit})"))
}

#[test]
fn a_salt_master_replaces_its_minion_which_comes_back_if_the_new_one_does_not_sign_in() {
    let host = host_with_states();
    let take_over = |pillar| apply(&host, Vendor::Salt, "zester.takeover", pillar);
    let start = format!("ExecStart={}/salt-minion", salt_programs().display());
    host.write("/etc/salt/master", "interface: 127.0.0.1\nworker_threads: 3\nauto_accept: true\n")
        .write("/etc/salt/minion", MINION)
        .write(
            "/etc/systemd/system/salt-minion.service",
            format!("[Service]\n{start}\nKillMode=process\n[Install]\nWantedBy=multi-user.target\n"),
        );
    host.start_daemon(&Vendor::Salt.program("-master"));
    host.sh("systemctl enable --now salt-minion");
    publish(&host, "1.0", LOST);
    publish(&host, "1.1", ":");
    host.wait_for_file("/etc/salt/pki/minion/minion_master.pub");
    wait_for_answer(&host, Vendor::Salt);
    let keys = || host.sh("cd /etc/salt/pki; sha256sum minion/minion.pem master/minions*/*");
    let before = keys();

    let preview =
        ["-t", "600", "web1", "state.apply", "zester.takeover", "pillar={zester: {version: '1.0'}}", "test=True"];
    host.run(&Vendor::Salt.program(""), &preview).expect_success();
    assert!(!host.exists("/usr/bin/zester-call"));

    let begun = take_over("version: '1.0', patience: 1").expect_success();
    assert!(begun.says("takes over when this job has returned"), "{begun}");
    wait_until("the switch has ended", || !host.exists(SWITCH));
    assert!(host.read(OUTCOME).contains("salt-minion is back"), "{}", host.read(OUTCOME));
    assert_eq!(
        [standing(&host, "salt-minion"), standing(&host, "zester-minion")],
        ["active enabled", "inactive disabled"]
    );
    wait_for_answer(&host, Vendor::Salt);

    take_over("version: '1.1'").expect_success();
    wait_until("the switch has ended", || !host.exists(SWITCH));
    assert_eq!(host.read(OUTCOME), "zester-minion has taken over from salt-minion.\n");
    assert_eq!(
        [standing(&host, "salt-minion"), standing(&host, "zester-minion")],
        ["inactive disabled", "active enabled"]
    );
    let again = take_over("version: '1.1'").expect_success();
    assert!(again.says("zester-minion has taken over") && !again.says("changed="), "{again}");
    assert_eq!(keys(), before);

    host.write("/etc/zester/minion", MINION);
    let script = "PUBLIC_KEY=/etc/salt/pki/minion/minion.pub sh /var/lib/zester-switch/switch.sh takeover 1";
    host.write("/run/systemd/system/salt-minion.service.d/idle.conf", "[Service]\nExecStart=\nExecStart=sleep 600\n")
        .try_sh(&format!("systemctl daemon-reload; systemctl start salt-minion; {script}"))
        .expect_failure("zester would not use /etc/salt/pki/minion/minion.pub");
}

#[test]
fn an_upgrade_returns_its_outcome_and_a_broken_one_goes_back() {
    let host = host_with_states();
    let upgrade = |pillar| apply(&host, Vendor::Zester, "zester.upgrade", pillar);
    let installed = || host.sh("dpkg-query --show --showformat='${Version} ${db:Status-Status}' zester");
    let daemon = || host.sh("systemctl show -P MainPID zester-minion");
    host.write("/etc/zester/master", "interface: 127.0.0.1\nauto_accept: true\n").write("/etc/zester/minion", MINION);
    publish(&host, "1.0", ":");
    publish(&host, "1.1", ":");
    publish(&host, "1.2", "ln -sfn true usr/bin/zester-call");
    publish(&host, "1.3", "echo 'echo no luck >&2; exit 1' >>DEBIAN/postinst");
    host.run("zester-minion", &["--signed-in"]).expect_failure("is not running");
    host.sh("dpkg --install /srv/salt/zester/packages/zester_1.0_*; systemctl enable --now zester-minion");
    wait_until("it waits for a master", || host.run("zester-minion", &["--signed-in"]).says("not signed in"));
    host.start_daemon("zester-master");
    wait_for_answer(&host, Vendor::Zester);

    let first = daemon();
    upgrade("version: '1.1; reboot'").expect_failure("Set zester:version");
    upgrade("version: '9.9'").expect_failure("zester_9.9_");
    assert_eq!(daemon(), first);

    let done = upgrade("version: '1.1'").expect_success();
    assert!(done.says(".deb is installed, and has signed in"), "{done}");
    assert!(installed() == "1.1 installed" && daemon() != first);
    assert!(upgrade("version: '1.1'").expect_success().says("zester 1.1 is installed"));

    upgrade("version: '1.3'").expect_failure("no luck");
    assert_eq!(installed(), "1.1 installed");

    // The switch is killed with the broken version in place, as by a reboot, and has to go back all the same.
    let broken = std::thread::scope(|scope| {
        scope.spawn(|| {
            wait_until("the broken version is in", || installed() == "1.2 installed");
            host.sh("systemctl kill --signal=KILL zester-switch");
        });
        upgrade("version: '1.2', patience: 10")
    });
    assert!(broken.expect_failure("did not sign in within 10 s").says(".deb is back"));
    assert_eq!([installed(), standing(&host, "zester-minion")], ["1.1 installed", "active enabled"]);
    wait_for_answer(&host, Vendor::Zester);
    assert!(!host.exists(SWITCH) && host.sh("find /var/lib/zester-switch -name '*.deb'").is_empty());
}
