use zester_testhost::TestHost;
use zester_testhost::debs::apt_host;

use crate::scenes::{expect_whole, force, host_with_installer, traced};

const KEPT: &str = "cat /var/lib/zester/journal/*/kept/*/private.key";

#[test]
fn a_traced_installer_reverts_to_the_byte_and_never_over_a_later_edit() {
    let host = host_with_installer();
    let (before, times) = (host.snapshot(), "stat -c '%y %h' /srv/app/{app.conf,old/twin}");
    let (sls, old_times) = (traced("bash /srv/salt/install.sh"), host.sh(times));
    host.preview(&sls).expect_pending();
    expect_whole(host.apply(&sls));
    assert_eq!(host.read("/srv/app/lib/libapp.so.1"), "library\npatched\n");
    let history = host.call(&["state.show_run"]);
    assert!(history.says("+port = 8080") && history.says("/opt/vendor") && !history.says("vendor:!"), "{history}");

    host.sh("cp -p /srv/app/app.conf /tmp; echo mine >>/srv/app/app.conf");
    let edited = host.snapshot();
    host.revert().expect_failure("/srv/app/app.conf has been changed");
    host.assert_is(&edited);
    host.sh("cp -p /tmp/app.conf /srv/app");

    let installed = host.snapshot();
    host.call(&["state.revert", "test=True"]).expect_pending();
    host.assert_is(&installed);
    expect_whole(host.revert());
    host.assert_is(&before);
    assert_eq!((host.sh(times), host.sh(KEPT)), (old_times, "key".into()));
}

#[test]
fn named_trees_are_saved_around_a_state_and_bad_ones_are_refused_before_any_change() {
    let host = host_with_installer();
    let before = host.snapshot();
    let sls = |paths: &str| {
        format!(
            "/srv/first: {{file.managed: [contents: x]}}\njob: {{cmd.run: [name: 'sed /useradd/d /srv/salt/install.sh | \
             bash', creates: /opt/vendor, capture: {paths}]}}"
        )
    };
    for (paths, fault) in [
        ("[srv/app]", "'srv/app' is not an absolute path"),
        ("[/srv/*]", "is a pattern"),
        ("[/]", "overlaps the journal"),
        ("[/sys/kernel]", "holds no ordinary files"),
        ("[]", "true, false, or a list of absolute paths"),
        ("{a: b}", "true, false, or a list of absolute paths"),
    ] {
        assert!(host.apply(&sls(paths)).expect_failure(fault).says("case.sls:2"));
        assert!(!host.exists("/srv/first"));
    }
    host.sh("ln -s /srv/data /tmp/link");
    let sls = sls("[/srv/app, /opt/vendor/bin, /tmp/link]");
    host.apply(&sls).expect_changed();
    host.apply(&sls).expect_unchanged();
    expect_whole(host.revert());
    host.assert_is(&before);
    assert_eq!(host.sh(KEPT), "key");
}

#[test]
fn the_setting_traces_each_command_that_has_no_other_undo() {
    let host = TestHost::new();
    host.configure("capture: true\ncapture_ignore: [/srv/spool]").sh("mkdir /srv/spool");
    host.apply(
        "
plain: {cmd.run: [name: touch /srv/plain /srv/spool/mail]}
called: {module.run: [cmd.run: [touch /srv/called]]}
declined: {cmd.run: [name: touch /srv/declined, capture: false]}
own: {cmd.run: [name: touch /srv/own /srv/beside, revert: rm /srv/own]}
ana: user.present
",
    )
    .expect_changed();
    // An account's own undo is not put off by a later change to the same files.
    host.sh("useradd later");
    let reverted = host.revert().expect_changed();
    assert_eq!(reverted.state("declined")["not_revertible"], true);
    assert!(reverted.state("plain")["not_revertible"].is_null(), "{reverted}");
    let left = host.sh("cd /srv; ls -d plain called declined own beside spool/* 2>/dev/null || id -un later");
    assert_eq!(left, "beside\ndeclined\nspool/mail\nlater");

    let runs = || host.call(&["state.runs"]).local().as_array().unwrap().len();
    host.apply("idle: {cmd.run: [name: echo changed=no, stateful: true]}").expect_unchanged();
    assert_eq!(runs(), 1);

    let unable = |sls: &str| {
        host.write("/srv/salt/case.sls", sls)
            .try_sh("setpriv --bounding-set -sys_ptrace zester-call --local state.apply case")
    };
    unable(&traced("touch /srv/new")).expect_failure("tracing needs root with CAP_SYS_PTRACE");
    assert!(!host.exists("/srv/new"));
    assert!(unable("touch /srv/new: cmd.run").expect_success().says("The command was not captured"));
    assert!(host.revert().says("not revertible") && host.exists("/srv/new"));
    host.write("/etc/zester/minion", "capture_ignore: [spool]").call(&["test.ping"]).expect_failure("absolute paths");
}

#[test]
fn what_a_packages_scripts_did_goes_with_the_package() {
    let host = apt_host(
        r#"mkdir -p /tmp/shop/{DEBIAN,opt/shop}; echo code >/tmp/shop/opt/shop/code
        printf '#!/bin/sh\nuseradd --system shop; echo made >/opt/shop/settings; echo shop >>/etc/shells\n' >/tmp/shop/DEBIAN/postinst
        chmod +x /tmp/shop/DEBIAN/postinst; deb shop 1"#,
    );
    let (before, sls) =
        (host.snapshot().without("/var/lib/dpkg").without("/var/lib/apt"), "shop: {pkg.installed: [capture: true]}");
    host.apply(sls).expect_changed();
    host.call(&["state.revert", "test=True"]).expect_pending();
    expect_whole(host.revert());
    assert_eq!(before.differences(&host.snapshot().without("/var/lib/dpkg").without("/var/lib/apt")), [""; 0]);

    host.apply(sls).expect_changed();
    host.sh("echo mine >>/etc/shells");
    assert!(host.revert().expect_changed().says("scripts did to other files, since /etc/shells has been changed"));
    assert!(!host.exists("/opt/shop/code") && host.read("/etc/shells").ends_with("shop\nmine\n"));
    force(&host).expect_unchanged();
}

#[test]
fn a_secret_that_a_command_writes_is_in_no_diff() {
    let host = host_with_installer();
    let sls = "job: {cmd.run: [name: 'cat >>/srv/app/app.conf', stdin: open-sesame, capture: true]}";
    host.apply(sls).expect_changed();
    for reply in [host.call(&["state.show_run"]), host.revert().expect_changed()] {
        assert!(!reply.says("open-sesame"), "{reply}");
    }
    assert_eq!(host.read("/srv/app/app.conf"), "port = 80\n");
}
