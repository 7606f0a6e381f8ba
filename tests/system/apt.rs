use zester_testhost::{TestHost, json, wait_until};

use crate::support::{apt_host, assert_says, build_debs, only, use_local_repository};

const APP: &str = "deb zlib 1.0; deb zapp 1.0 'Depends: zlib'; deb zapp 2.0 'Depends: zlib'; deb ztool 1.0";

/// Every package that dpkg knows, as `ii name=version`.
fn packages(host: &TestHost) -> String {
    let listed = host.sh("dpkg-query -W -f='${db:Status-Abbrev}${Package}=${Version}\n' | sed '/ dpkg=/d'");
    listed.replace('\n', ", ")
}

fn apt_get(host: &TestHost, arguments: &str) {
    host.sh(&format!("apt-get -q update; apt-get -qy {arguments}"));
}

#[test]
fn revert_removes_what_an_install_brought_and_nothing_else() {
    let host = apt_host(APP);
    apt_get(&host, "install ztool");
    let sls = "app: {pkg.installed: [pkgs: [zapp, ztool]]}";
    let expected = json!({"zapp": {"old": "", "new": "2.0"}, "zlib": {"old": "", "new": "1.0"}});
    assert_eq!(only(&host.preview(sls).expect_pending())["changes"], expected);
    assert_eq!(only(&host.apply(sls).expect_changed())["changes"], expected);
    assert_says(&host.apply(sls).expect_unchanged(), "All specified packages are already installed");
    assert_says(&host.call(&["state.revert", "test=True"]), "zapp, zlib");
    assert_eq!(packages(&host), "ii zapp=2.0, ii zlib=1.0, ii ztool=1.0");
    host.revert().expect_changed();
    assert_eq!(packages(&host), "ii ztool=1.0");
    assert!(!host.exists("/etc/zapp.conf"));
}

#[test]
fn a_run_refreshes_once_and_a_converged_one_starts_no_process() {
    let host = apt_host(APP);
    host.write("/etc/apt/apt.conf.d/count", r#"APT::Update::Pre-Invoke {"echo >>/tmp/refreshes";};"#);
    let sls =
        "zlib: pkg.installed\nzapp: {pkg.installed: [version: '<2', hold: true, refresh: true]}\nzold: pkg.purged";
    host.apply(sls).expect_changed();
    assert_eq!(host.read("/tmp/refreshes"), "\n");
    host.sh("strace -f -e trace=execve -o /tmp/trace zester-call --local state.apply case");
    assert_eq!(host.read("/tmp/trace").matches("execve(").count(), 1);
}

#[test]
fn versions_are_chosen_by_operator_wildcard_and_without_their_epoch() {
    let host = apt_host("for version in 1:1.0-1 1:1.5-1 1:2.0-1; do deb zapp $version; done");
    for (arguments, version) in [
        ("version: '1.0-1'", "1:1.0-1"),
        ("version: '>1:1.0-1, <1:2'", "1:1.5-1"),
        ("version: latest", "1:2.0-1"),
        ("version: '1.0*'", "1:1.0-1"),
    ] {
        let sls = format!("zapp: {{pkg.installed: [{arguments}]}}");
        host.apply(&sls).expect_changed();
        assert_eq!(packages(&host), format!("ii zapp={version}"));
        host.apply(&sls).expect_unchanged();
    }
    host.apply("zapp: {pkg.installed: [version: '0.9', allow_updates: true]}").expect_unchanged();
    host.apply("zapp: {pkg.installed: [version: '3']}").expect_failure("(available: 1:2.0-1, 1:1.5-1, 1:1.0-1)");
}

#[test]
fn an_unknown_or_hostile_name_fails_and_changes_nothing() {
    let host = apt_host(APP);
    apt_get(&host, "install ztool");
    host.apply("z.pp: pkg.installed").expect_failure("Unable to locate package z.pp");
    host.apply("ztool-: pkg.installed").expect_failure("not the name of a package");
    host.apply("--purge: pkg.installed").expect_failure("not the name of a package");
    host.apply("znone: pkg.latest").expect_failure("No information found for 'znone'.");
    assert_says(&host.preview("znone: pkg.installed").expect_pending(), "this would fail");
    assert_eq!(packages(&host), "ii ztool=1.0");
}

#[test]
fn revert_brings_back_the_earlier_version_with_its_hold() {
    let host = apt_host(APP);
    apt_get(&host, "install zapp=1.0; apt-mark hold zapp");
    let expected = json!({"zapp": {"old": "1.0", "new": "2.0"}});
    assert_eq!(only(&host.preview("zapp: pkg.latest"))["changes"], expected);
    assert_eq!(only(&host.apply("zapp: pkg.latest"))["changes"], expected);
    assert_eq!(packages(&host), "hi zapp=2.0, ii zlib=1.0");
    assert_says(&host.apply("zapp: pkg.latest").expect_unchanged(), "Package zapp is already up-to-date");
    host.revert().expect_changed();
    assert_eq!(packages(&host), "hi zapp=1.0, ii zlib=1.0");
}

#[test]
fn a_version_that_is_gone_is_reported_as_not_revertible() {
    let host = apt_host(APP);
    apt_get(&host, "install zapp=1.0");
    build_debs(&host, "rm /srv/repo/zapp_1.0.deb");
    host.apply("all: {pkg.uptodate: [refresh: true]}").expect_changed();
    assert_says(&host.revert().expect_success(), "not revertible");
    assert_eq!(packages(&host), "ii zapp=2.0, ii zlib=1.0");
}

#[test]
fn revert_leaves_packages_that_someone_has_changed_or_built_on() {
    let host = apt_host(&format!("{APP}; deb zplugin 1.0 'Depends: zlib'"));
    host.apply("zapp: {pkg.installed: [version: '1.0']}").expect_changed();
    apt_get(&host, "install zplugin");
    host.revert().expect_failure("would also change zplugin");
    apt_get(&host, "install zapp zplugin-");
    host.revert().expect_failure("package zapp is at 2.0");
    assert_eq!(packages(&host), "ii zapp=2.0, ii zlib=1.0, rc zplugin=1.0");
    host.call(&["state.revert", "force=True"]).expect_changed();
    assert_eq!(packages(&host), "rc zplugin=1.0");
}

#[test]
fn revert_never_runs_a_purge_that_could_delete_data() {
    let host = apt_host(
        r#"mkdir -p /tmp/zdb/DEBIAN; printf '#!/bin/sh\n[ $1 != purge ] || rm -r /srv/data\n' >/tmp/zdb/DEBIAN/postrm
        chmod +x /tmp/zdb/DEBIAN/postrm; deb zdb 1.0; deb ztool 1.0"#,
    );
    host.apply("both: {pkg.installed: [pkgs: [zdb, ztool]]}").expect_changed();
    host.write("/srv/data/rows", "precious").write("/etc/ztool.conf", "edited");
    assert_says(&host.revert().expect_changed(), "Kept the configuration and data of zdb, ztool");
    assert_eq!((host.read("/srv/data/rows"), host.read("/etc/ztool.conf")), ("precious".into(), "edited".into()));
}

#[test]
fn a_purge_is_reverted_with_dependants_marks_and_edited_configuration() {
    let host = apt_host(APP);
    apt_get(&host, "install zapp=1.0; echo edited >/etc/zlib.conf; chmod 640 /etc/zlib.conf");
    let predicted = only(&host.preview("zlib: pkg.purged"))["changes"].clone();
    assert_eq!(only(&host.apply("zlib: pkg.purged").expect_changed())["changes"], predicted);
    assert_eq!(predicted["installed"]["zapp"], json!({"old": "1.0", "new": ""}));
    assert!(!host.exists("/etc/zlib.conf"));
    host.apply("zlib: pkg.purged").expect_unchanged();
    host.revert().expect_changed();
    assert_eq!(packages(&host), "ii zapp=1.0, ii zlib=1.0");
    assert_eq!(host.sh("apt-mark showauto; cat /etc/zlib.conf; stat -c %a /etc/zlib.conf"), "zlib\nedited\n640");
}

/// What is below the folders that the packages use, with modes, owners and contents.
fn files(host: &TestHost) -> String {
    host.sh("find /opt /etc/z*.conf* -printf '%p %m %U:%G\n' -type f -exec cat {} \\; 2>/dev/null || true")
}

const WITH_FILES: &str = "mkdir -p /tmp/zapp/opt/zapp/{empty,py}; cd /tmp/zapp/opt/zapp; touch py/mod.py
    for v in 1.0 2.0; do echo $v | tee run tool >/dev/null; (cd /tmp/zapp; mkdir -p DEBIAN; md5sum opt/zapp/{run,tool} >DEBIAN/md5sums); deb zapp $v; done";

#[test]
fn what_an_install_overwrote_comes_back() {
    for arguments in ["[]", "[force_conf_new: true]"] {
        let host = apt_host(WITH_FILES);
        host.sh("mkdir -p /opt/zapp/empty; echo handmade | tee /opt/zapp/run /etc/zapp.conf; chown 1:2 /opt/zapp/run");
        let before = files(&host);
        host.apply(&format!("zapp: {{pkg.installed: {arguments}}}")).expect_changed();
        host.sh(
            "cd /opt/zapp/py; python3 -c 'import mod'; test -d __pycache__; cp ../run /tmp/run; echo theirs >../run",
        );
        host.revert().expect_failure("/opt/zapp/run has been written since");
        host.sh("cat /tmp/run >/opt/zapp/run");
        assert_says(&host.call(&["state.revert", "test=True"]).expect_pending(), "Would have restored /opt/zapp/run");
        assert!(!host.revert().expect_changed().says("not revertible"));
        assert_eq!((files(&host), packages(&host)), (before, String::new()));
    }
}

#[test]
fn local_changes_to_a_packages_files_come_back_with_it() {
    for sls in ["zapp: pkg.purged", "zapp: pkg.removed", "zapp: {pkg.latest: [force_conf_new: true]}"] {
        for conffile in ["chown 1 /etc/zapp.conf; chmod 600 /etc/zapp.conf", "rm /etc/zapp.conf"] {
            let host = apt_host(WITH_FILES);
            apt_get(&host, "install zapp=1.0");
            host.sh(&format!("{conffile}; cd /opt/zapp; echo patched >run; chmod 755 tool; chown 1 empty"));
            let before = files(&host).lines().map(str::to_owned).collect::<std::collections::BTreeSet<_>>();
            host.apply(sls).expect_changed();
            host.revert().expect_changed();
            assert_eq!(
                files(&host).lines().map(str::to_owned).collect::<std::collections::BTreeSet<_>>(),
                before,
                "{sls}"
            );
        }
    }
}

#[test]
fn marks_alternatives_and_the_files_of_a_removed_package_come_back() {
    let host = apt_host(&format!(
        r#"{APP}; mkdir -p /tmp/zalt/DEBIAN; cd /tmp/zalt/DEBIAN
        printf '#!/bin/sh\nupdate-alternatives --install /opt/zed zed /bin/true 1; useradd zalt || true' >postinst
        printf '#!/bin/sh\nupdate-alternatives --remove zed /bin/true' >prerm; chmod +x p*; deb zalt 1.0"#
    ));
    host.apply("zalt: pkg.installed").expect_changed();
    assert_says(&host.revert(), "not revertible: the user zalt, which a package's script made");
    apt_get(&host, "install zalt zapp; update-alternatives --install /opt/zed zed /bin/false 9");
    host.sh("update-alternatives --set zed /bin/true; apt-get -qy remove zapp; echo edited >/etc/zapp.conf");
    host.apply("zalt: pkg.removed").expect_changed();
    host.call(&["pkg.install", "pkgs=[zlib, ztool]"]).expect_success();
    host.call(&["pkg.purge", "zapp"]).expect_success();
    assert_eq!(
        host.call(&["state.history", "zalt"]).local()[0]["steps"][0]["changes"][0]["change"],
        "was at 1.0, left absent"
    );
    host.call(&["state.revert", "since=1h"]).expect_changed();
    assert_eq!(
        host.sh("readlink /etc/alternatives/zed; apt-mark showauto; cat /etc/zapp.conf"),
        "/bin/true\nzlib\nedited"
    );
}

#[test]
fn the_purge_of_a_removed_package_is_undone_in_dpkgs_records_too() {
    let host = apt_host(WITH_FILES);
    apt_get(&host, "install zapp; echo edited >/etc/zapp.conf; apt-get -qy remove zapp");
    let records = || host.sh("cd /var/lib/dpkg; ls updates; cat info/zapp.* status /etc/zapp.conf | md5sum");
    let before = records();
    host.apply("zapp: pkg.purged").expect_changed();
    assert!(!host.revert().expect_changed().says("not revertible"));
    assert_eq!(records(), before);
}

#[test]
fn a_package_that_comes_back_leaves_its_service_as_it_was() {
    let host = TestHost::booted();
    use_local_repository(&host);
    build_debs(
        &host,
        r"mkdir -p /tmp/zd/{DEBIAN,lib/systemd/system}; cd /tmp/zd
        printf '[Service]\nExecStart=sleep 999\n[Install]\nWantedBy=multi-user.target\n' >lib/systemd/system/zd.service
        printf '#!/bin/sh\nsystemctl daemon-reload; systemctl enable --now zd' >DEBIAN/postinst; chmod +x DEBIAN/postinst; deb zd 1.0",
    );
    apt_get(&host, "install zd; systemctl disable --now zd");
    host.apply("zd: pkg.purged").expect_changed();
    host.revert().expect_changed();
    assert_eq!(host.try_sh("systemctl is-enabled zd || systemctl is-active zd").stdout, "disabled\ninactive\n");
}

#[test]
fn removal_honours_a_version_and_leaves_the_configuration() {
    let host = apt_host(APP);
    apt_get(&host, "install ztool");
    host.apply("ztool: {pkg.removed: [version: '>1.0']}").expect_unchanged();
    assert_eq!(only(&host.apply("ztool: pkg.removed"))["changes"], json!({"ztool": {"old": "1.0", "new": ""}}));
    assert_eq!(packages(&host), "rc ztool=1.0");
    host.apply("ztool: pkg.removed").expect_unchanged();
    host.revert().expect_changed();
    assert_eq!(packages(&host), "ii ztool=1.0");
}

#[test]
fn a_file_from_the_roots_is_installed_with_its_dependencies() {
    let host = apt_host(APP);
    build_debs(&host, "mkdir -p /srv/salt; mv /srv/repo/zapp_2.0.deb /srv/salt/app");
    host.apply("a: {pkg.installed: [sources: [ztool: 'salt://app']]}").expect_failure("holds the package 'zapp'");
    let sls = "a: {pkg.installed: [sources: [zapp: 'salt://app']]}";
    host.apply(sls).expect_changed();
    assert_eq!(packages(&host), "ii zapp=2.0, ii zlib=1.0");
    host.apply(sls).expect_unchanged();
    host.revert().expect_changed();
    assert_eq!(packages(&host), "");
}

/// A package with this maintainer script.
fn with_script(name: &str, script: &str) -> TestHost {
    apt_host(&format!(
        "mkdir -p /tmp/zapp/DEBIAN; printf '#!/bin/sh\n{script}\n' >/tmp/zapp/DEBIAN/{name}
        chmod +x /tmp/zapp/DEBIAN/{name}; deb zlib 1.0; deb zapp 1.0 'Depends: zlib'"
    ))
}

#[test]
fn an_install_that_fails_half_way_is_reported_and_reverted() {
    let host = with_script("postinst", "exit 1");
    let failed = host.apply("zapp: pkg.installed").expect_failure("Problem encountered installing");
    assert_eq!(only(&failed)["changes"], json!({"zlib": {"old": "", "new": "1.0"}}));
    assert_eq!(packages(&host), "iF zapp=1.0, ii zlib=1.0");
    host.revert().expect_changed();
    assert_eq!(packages(&host), "");
}

#[test]
fn a_run_killed_together_with_apt_and_dpkg_is_reverted() {
    for moment in ["preinst", "postinst"] {
        let host = with_script(moment, "kill -KILL $(cat /tmp/job) $(cut -d\" \" -f4 /proc/$PPID/stat) $PPID");
        host.write("/srv/salt/case.sls", "zapp: pkg.installed");
        assert_ne!(host.try_sh("echo $$ >/tmp/job; exec zester-call --local state.apply case").status, 0);
        assert_ne!(host.sh("ls /var/lib/dpkg/updates"), "", "dpkg was not cut short in {moment}");
        host.revert().expect_changed();
        assert_eq!(packages(&host), "");
    }
}

#[test]
fn a_held_lock_is_waited_for_but_not_for_ever() {
    let host = with_script("postinst", "touch /tmp/busy; until [ -e /tmp/go ]; do sleep 0.1; done");
    build_debs(&host, "deb ztool 1.0");
    host.sh("apt-get -q update; apt-get -qy install zapp >/dev/null 2>&1 &");
    wait_until("apt has the lock", || host.exists("/tmp/busy"));
    host.apply("ztool: {pkg.installed: [lock_timeout: 1]}").expect_failure("still holds the lock");
    let sls = "go: {cmd.run: [name: 'sleep 1; touch /tmp/go', bg: true]}\nztool: pkg.installed";
    assert_eq!(host.apply(sls).expect_changed().state("ztool")["changes"], json!({"ztool": {"old": "", "new": "1.0"}}));
}

#[test]
fn holds_are_set_replaced_and_reverted() {
    let host = apt_host(APP);
    apt_get(&host, "install zlib ztool; apt-mark hold ztool");
    let sls = "zlib: {pkg.held: [replace: true]}";
    host.preview(sls).expect_pending();
    host.apply(sls).expect_changed();
    host.apply(sls).expect_unchanged();
    assert_eq!(packages(&host), "hi zlib=1.0, ii ztool=1.0");
    host.revert().expect_changed();
    assert_eq!(packages(&host), "ii zlib=1.0, hi ztool=1.0");
    host.apply("any: {pkg.unheld: [all: true]}").expect_changed();
    assert_eq!(host.sh("apt-mark showhold"), "");
}

#[test]
fn an_audit_names_the_package_that_drifted() {
    let host = apt_host(APP);
    apt_get(&host, "install zapp=1.0");
    host.write("/srv/salt/case.sls", "a: {pkg.installed: [pkgs: [zlib, zapp: '2.0']]}");
    let dimensions = host.call(&["state.audit", "case"]).local()["states"][0]["dimensions"].clone();
    assert_eq!(dimensions[0]["status"], "PASS");
    assert_eq!(
        dimensions[1],
        json!({"dimension": "package zapp", "status": "DRIFT", "observed": "1.0", "desired": "zapp=2.0"})
    );
}

#[test]
fn the_execution_functions_answer_in_salts_shapes() {
    let host = apt_host(APP);
    let call = |args: &[&str]| host.call(args).expect_success().local();
    assert_eq!(call(&["pkg.latest_version", "zapp", "znone"]), json!({"zapp": "2.0", "znone": ""}));
    assert_eq!(call(&["pkg.list_repo_pkgs", "zapp"]), json!({"zapp": ["2.0", "1.0"]}));
    assert_eq!(call(&["pkg.install", "zapp", "version='1.0'"])["zapp"], json!({"old": "", "new": "1.0"}));
    assert_eq!(call(&["pkg.version", "zapp"]), "1.0");
    assert_eq!(call(&["pkg.version", "z*"]), json!({"zapp": "1.0", "zlib": "1.0"}));
    assert_eq!(call(&["pkg.owner", "/etc/zlib.conf"]), "zlib");
    assert_eq!(call(&["pkg.list_upgrades"]), json!({"zapp": "2.0"}));
    assert_eq!(call(&["pkg.hold", "zapp"])["zapp"]["changes"], json!({"old": "install", "new": "hold"}));
    assert_eq!(call(&["pkg.upgrade"]), json!({}));
    assert_eq!(call(&["pkg.unhold", "zapp"])["zapp"]["comment"], "Package zapp is no longer being held.");
    assert_eq!(call(&["pkg.install", "zapp"]), json!({"zapp": {"old": "1.0", "new": "2.0"}}));
    assert_eq!(call(&["pkg.install", "zapp", "reinstall=True"]), json!({"zapp": {"old": "2.0", "new": "2.0"}}));
    assert_eq!(call(&["pkg.remove", "za*"]), json!({"zapp": {"old": "2.0", "new": ""}}));
    assert_eq!(call(&["pkg.list_pkgs", "removed=True"]), json!({"zapp": "2.0"}));
    assert_eq!(call(&["pkg.autoremove", "list_only=True"]), json!(["zlib"]));
    assert_eq!(call(&["pkg.version_cmp", "1:1.0-1", "2.0-1"]), 1);
}

#[test]
fn an_install_from_the_command_line_is_a_run() {
    let host = apt_host(APP);
    host.call(&["pkg.install", "zapp", "refresh=True"]).expect_success();
    assert_eq!(host.call(&["state.runs"]).local()[0]["status"], "complete");
    host.revert().expect_changed();
    assert_eq!(packages(&host), "");
}

#[test]
fn under_systemd_apt_runs_outside_our_unit() {
    let host = TestHost::booted();
    use_local_repository(&host);
    build_debs(&host, "deb ztool 1.0");
    host.write("/etc/apt/apt.conf.d/note", r#"DPkg::Pre-Invoke {"grep ^0: /proc/self/cgroup >/run/apt-group";};"#);
    host.sh("systemd-run --service-type=oneshot $(command -v zester-call) --local pkg.installed ztool");
    assert!(host.exists("/etc/ztool.conf") && host.sh("cat /run/apt-group").ends_with(".scope"));
}

#[test]
fn reverting_an_install_that_failed_to_download_leaves_dpkg_alone() {
    let host = apt_host(APP);
    host.sh("apt-get -q update; rm /srv/repo/ztool_1.0.deb; echo earlier > /var/lib/dpkg/status-old");
    host.apply("ztool: pkg.installed").expect_failure("ztool");
    host.revert().expect_success();
    assert_eq!(host.read("/var/lib/dpkg/status-old"), "earlier\n");
}

#[test]
fn a_virtual_name_stands_for_its_provider_and_a_real_one_does_not() {
    let host = apt_host("deb zpost 1 'Provides: zmailer (= 1), zreal'; deb zreal 1");
    for function in ["installed", "latest"] {
        let sls = format!("zmailer: pkg.{function}");
        assert_eq!(only(&host.apply(&sls).expect_changed())["changes"], json!({"zpost": {"old": "", "new": "1"}}));
        host.apply(&sls).expect_unchanged();
        host.revert().expect_changed();
    }
    host.apply("zpost: pkg.installed").expect_changed();
    assert_eq!(only(&host.apply("zreal: pkg.installed"))["changes"], json!({"zreal": {"old": "", "new": "1"}}));
}

#[test]
fn the_configuration_of_a_removed_package_is_purged() {
    let host = apt_host("deb zgone 1");
    host.sh("apt-get -qq update; apt-get -qq install zgone; apt-get -qq remove zgone");
    host.apply("zgone: pkg.removed").expect_unchanged();
    host.apply("zgone: pkg.purged").expect_changed();
    assert!(!host.exists("/etc/zgone.conf"));
    host.apply("zgone: pkg.purged").expect_unchanged();
}
