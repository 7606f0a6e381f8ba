use zester_testhost::{TestHost, json};

use crate::dnf::{self, LIBRARY, REPOSITORY, with_rpms};
use crate::support::{call, host_with_unpacked, latest_run, only};

fn zypper_host() -> TestHost {
    let host = host_with_unpacked("zypper");
    // Debian's rpm keeps its database in the home, where zypper does not look.
    host.sh("rm /etc/os-release; printf 'ID=opensuse-leap\nID_LIKE=suse\nVERSION_ID=15.6\n' >/etc/os-release
        echo '%_dbpath /var/lib/rpm' >/root/.rpmmacros");
    let host = with_rpms(host);
    // zypper fails to read a database from which every package has been removed.
    host.sh(r"printf '%s\n' 'Name: base' 'Version: 1' 'Release: 1' 'Summary: test' 'License: none' %description test %files >/tmp/spec
        rpmbuild --quiet -bb --define '_topdir /tmp/base' /tmp/spec; rpm --install /tmp/base/RPMS/*/*.rpm");
    host
}

fn packages(host: &TestHost) -> String {
    dnf::packages(host).trim_start_matches("base-1").trim().to_owned()
}

#[test]
fn packages_are_installed_upgraded_held_and_removed_and_each_is_taken_back() {
    let host = zypper_host();
    host.write("/etc/zapp.conf", "handmade");
    let sls = format!("{REPOSITORY}zapp: {{pkg.installed: [version: '1.0']}}\nzvirtual: pkg.installed");
    let changes = host.apply(&sls).expect_changed().state("zapp")["changes"].take();
    assert_eq!(changes, json!({"zapp": {"old": "", "new": "1.0-1"}, LIBRARY: {"old": "", "new": "2:1.0-1"}}));
    let first = latest_run(&host);
    host.apply(&sls).expect_unchanged();

    let upgrade = json!({"zapp": {"old": "1.0-1", "new": "2.0-1"}});
    assert_eq!(call(&host, "pkg.list_upgrades"), json!({"zapp": "2.0-1"}));
    assert_eq!(call(&host, "pkg.list_repo_pkgs za*"), json!({"zapp": ["2.0-1", "1.0-1"]}));
    assert_eq!(only(&host.apply_with("zapp: pkg.latest", &["test=True"]))["changes"], upgrade);
    assert_eq!(only(&host.apply("zapp: pkg.latest"))["changes"], upgrade);
    host.revert().expect_changed();
    assert_eq!(packages(&host), "zapp-1.0 zlib-1.0");

    host.apply("zapp: pkg.held").expect_changed();
    let held = latest_run(&host);
    host.apply("zapp: {pkg.installed: [version: '2.0']}").expect_failure("remove lock");
    host.call(&["state.revert", &held]).expect_changed();
    assert_eq!(call(&host, "pkg.list_holds"), json!([]));

    host.apply(&format!("{LIBRARY}: pkg.removed")).expect_changed();
    assert_eq!(packages(&host), "");
    host.revert().expect_changed();
    assert_eq!(packages(&host), "zapp-1.0 zlib-1.0");
    assert_eq!(host.sh("grep -v '^#' /var/lib/zypp/AutoInstalled"), LIBRARY);

    assert!(!host.call(&["state.revert", &first]).expect_changed().says("not revertible"));
    assert_eq!(
        (packages(&host), host.sh("cat /etc/zapp.conf*; ls /etc/zypp/repos.d || true")),
        ("".into(), "handmade".into())
    );
}

#[test]
fn repositories_files_and_the_lock_are_zyppers() {
    let host = zypper_host();
    let added = call(&host, "pkg.mod_repo local url=file:///srv/repo gpgcheck=False refresh=True gpgautoimport=True");
    assert_eq!((&added["autorefresh"], &added["alias"]), (&json!(true), &json!("local")));
    assert!(host.sh("zypper --xmlout repos").contains(r#"enabled="1" autorefresh="1" gpgcheck="0""#));
    assert_eq!(call(&host, "pkg.refresh_db"), json!({"local": false}));
    host.apply("znone: pkg.installed").expect_failure("No provider of 'znone' found");

    let file = "zapp: {pkg.installed: [sources: [zapp: /srv/repo/noarch/zapp-1.0-1.noarch.rpm], skip_verify: true, lock_timeout: 0]}";
    host.write("/run/zypp.pid", "1\n").apply(file).expect_failure("still holds the lock");
    host.write("/run/zypp.pid", "").apply(file).expect_changed();
    assert_eq!(call(&host, "pkg.upgrade dist_upgrade=True"), json!({"zapp": {"old": "1.0-1", "new": "2.0-1"}}));
    assert_eq!(call(&host, "pkg.del_repo local")["local"], true);
    assert!(host.revert().expect_changed().says("local.repo"));
}
