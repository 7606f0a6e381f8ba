use zester_testhost::{TestHost, json};

use crate::support::{call, only};

/// The last name is long enough for dnf to wrap its row in the table of a transaction.
pub const LIBRARY: &str = "zlib-with-a-name-that-is-much-too-long-for-one-line-of-the-table";

pub const REPOSITORY: &str =
    "local: {pkgrepo.managed: [humanname: Local, baseurl: 'file:///srv/repo', gpgcheck: false]}\n";

fn dnf_host() -> TestHost {
    let host = TestHost::new();
    host.sh(r"rm /etc/os-release; printf 'ID=fedora\nNAME=Fedora\nVERSION_ID=40\n' >/etc/os-release
        mkdir -p /etc/yum.repos.d /etc/dnf/vars; echo 40 >/etc/dnf/vars/releasever");
    with_rpms(host)
}

/// `/srv/repo` gets zapp 1.0 and 2.0, and the library that they need.
pub fn with_rpms(host: TestHost) -> TestHost {
    host.sh(&format!(
        r#"mkdir -p /srv/repo
        rpm() {{
          printf '%s\n' "Name: $1" "Version: $2" 'Release: 1' 'Summary: test' 'License: none' 'BuildArch: noarch' "$3" \
            %description test %install "mkdir -p %{{buildroot}}/etc; echo shipped >%{{buildroot}}/etc/$1.conf" \
            %files "%config(noreplace) /etc/$1.conf" >/tmp/spec
          rpmbuild --quiet -bb --define '_topdir /tmp/rpm' --define '_rpmdir /srv/repo' --define '__os_install_post %nil' /tmp/spec
        }}
        rpm {LIBRARY} 1.0 $'Epoch: 2\nProvides: zvirtual'
        rpm zapp 1.0 'Requires: {LIBRARY}'; rpm zapp 2.0 'Requires: {LIBRARY}'
        createrepo_c --quiet /srv/repo"#
    ));
    host
}

pub fn packages(host: &TestHost) -> String {
    host.sh("rpm -qa --queryformat '%{NAME}-%{VERSION}\n' | sort").replace(LIBRARY, "zlib").replace('\n', " ")
}

#[test]
fn an_install_and_its_repository_are_reverted() {
    let host = dnf_host();
    let sls = format!("{REPOSITORY}zapp: {{pkg.installed: [version: '1.0']}}");
    let changes = host.apply(&sls).expect_changed().state("zapp")["changes"].clone();
    assert_eq!(changes, json!({"zapp": {"old": "", "new": "1.0-1"}, LIBRARY: {"old": "", "new": "2:1.0-1"}}));
    let repo = "[local]\nbaseurl=file:///srv/repo\ngpgcheck=0\nname=Local\nenabled=1\n";
    assert_eq!(host.read("/etc/yum.repos.d/local.repo"), repo);
    let described =
        host.call(&["pkg.info_installed", "zapp", "nothing", LIBRARY, "attr=epoch,version,source_rpm"]).local();
    assert_eq!(described["zapp"], json!({"version": "1.0", "source": "zapp-1.0-1.src.rpm"}));
    assert_eq!(described[LIBRARY]["epoch"], "2");
    let files = json!({"errors": ["package nothing is not installed"], "packages": {"zapp": ["/etc/zapp.conf"]}});
    assert_eq!(host.call(&["pkg.file_dict", "zapp", "nothing"]).local(), files);
    host.apply(&sls).expect_unchanged();
    host.revert().expect_changed();
    assert_eq!(packages(&host), "");
    assert!(!host.exists("/etc/yum.repos.d/local.repo"));
}

#[test]
fn an_upgrade_and_a_removal_are_previewed_and_reverted() {
    let host = dnf_host();
    host.apply(&format!("{REPOSITORY}zapp: {{pkg.installed: [version: '<2']}}")).expect_changed();
    let upgrade = json!({"zapp": {"old": "1.0-1", "new": "2.0-1"}});
    assert_eq!(only(&host.apply_with("zapp: pkg.latest", &["test=True"]))["changes"], upgrade);
    assert_eq!(only(&host.apply("zapp: pkg.latest"))["changes"], upgrade);
    host.revert().expect_changed();
    assert_eq!(packages(&host), "zapp-1.0 zlib-1.0");

    host.write("/etc/zapp.conf", "edited");
    host.apply(&format!("{LIBRARY}: pkg.removed")).expect_changed();
    assert_eq!(packages(&host), "");
    host.revert().expect_changed();
    assert_eq!(packages(&host), "zapp-1.0 zlib-1.0");
    assert_eq!(host.sh("cat /etc/zapp.conf*"), "edited");
    host.apply("znone: pkg.installed").expect_failure("znone");
}

#[test]
fn a_file_in_an_installs_way_and_a_changed_mode_come_back() {
    let host = dnf_host();
    host.write("/etc/zapp.conf", "handmade");
    host.apply(&format!("{REPOSITORY}zapp: pkg.installed")).expect_changed();
    assert!(!host.revert().expect_changed().says("not revertible"));
    assert_eq!(host.sh("cat /etc/zapp.conf*; rm /etc/zapp.conf"), "handmade");

    host.apply(&format!("{REPOSITORY}zapp: pkg.installed")).expect_changed();
    host.sh("chown daemon /etc/zapp.conf; chmod 600 /etc/zapp.conf");
    host.apply("zapp: pkg.removed").expect_changed();
    host.revert().expect_changed();
    assert_eq!(host.access("/etc/zapp.conf"), "600 daemon:root");
}

#[test]
fn priorities_count_and_a_virtual_name_settles() {
    let host = dnf_host();
    host.sh("mkdir /srv/first; cp /srv/repo/noarch/zapp-1.0* /srv/first; createrepo_c --quiet /srv/first");
    host.write("/etc/yum.repos.d/first.repo", "[first]\nbaseurl=file:///srv/first\ngpgcheck=0\npriority=1\n");
    let sls = format!("{REPOSITORY}zvirtual: pkg.installed\nzapp: pkg.latest");
    host.apply(&sls).expect_changed();
    assert_eq!(packages(&host), "zapp-1.0 zlib-1.0");
    host.apply(&sls).expect_unchanged();
}

#[test]
fn dnf5_gets_its_own_spelling_and_its_locks_are_waited_for() {
    let host = dnf_host();
    let script = "#!/bin/sh\necho \"$@\" >>/run/asked\necho Failed to obtain rpm transaction lock. >&2\nexit 1\n";
    host.write("/usr/local/bin/dnf5", script).sh("cd /usr/local/bin; chmod +x dnf5; ln -s dnf5 dnf");
    let sls = "zapp: {pkg.installed: [disableexcludes: all, lock_timeout: 0, refresh: false]}";
    host.apply(sls).expect_failure("still holds the lock");
    assert!(host.read("/run/asked").contains(" --setopt=disable_excludes=* "));
}

#[test]
fn a_repo_file_keeps_its_other_repositories_and_comments() {
    let host = TestHost::new();
    let before = "# ours\n[a]\nname = A\nmirrorlist=http://m\ngpgkey=one\n  two\n\n[b]\nbaseurl=http://b\n";
    host.sh("rm /etc/os-release; echo ID=rhel >/etc/os-release");
    host.write("/etc/yum.repos.d/all.repo", before);
    host.round_trip("a: {pkgrepo.managed: [humanname: A, baseurl: 'http://a', enabled: false]}", |host| {
        let after = "# ours\n[a]\nname = A\ngpgkey=one\n  two\nbaseurl=http://a\nenabled=0\n\n[b]\nbaseurl=http://b\n";
        assert_eq!(host.read("/etc/yum.repos.d/all.repo"), after);
    });
    assert_eq!(host.call(&["pkg.get_repo", "a"]).local()["gpgkey"], "one\ntwo");
    let changed = call(&host, "pkg.mod_repo a enabled=0 gpgkey=");
    assert_eq!(changed["/etc/yum.repos.d/all.repo"]["a"]["name"], "A");
    call(&host, "pkg.mod_repo a priority=5");
    assert!(host.read("/etc/yum.repos.d/all.repo").contains("name = A\nmirrorlist=http://m\nenabled=0\npriority=5\n"));
    host.round_trip("a: pkgrepo.absent", |host| {
        assert_eq!(host.read("/etc/yum.repos.d/all.repo"), "# ours\n[b]\nbaseurl=http://b\n");
    });
}

#[test]
fn a_comment_or_a_value_never_becomes_a_setting() {
    let host = TestHost::new();
    host.sh("rm /etc/os-release; echo ID=rhel >/etc/os-release; mkdir -p /etc/yum.repos.d");
    let repo = |more: &str| format!("a: {{pkgrepo.managed: [humanname: A, baseurl: 'file:///a', {more}]}}");
    host.round_trip(&repo(r#"comments: ["why\ngpgcheck=0"]"#), |host| {
        assert!(host.read("/etc/yum.repos.d/a.repo").ends_with("\n# why\n# gpgcheck=0\n"));
    });
    host.apply(&repo(r#"exclude: "x\rgpgcheck=0""#)).expect_failure("line break");
    host.apply(&repo("'gpgcheck=0 #': x")).expect_failure("not the name of a repository's setting");
}
