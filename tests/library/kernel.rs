use zester_testhost::{TestHost, json};

const SCRATCH: &str =
    "/srv/my disk:\n  mount.mounted: [{device: tmpfs}, {fstype: tmpfs}, {mkmnt: true}, {opts: 'OPTS'}]";

#[test]
fn a_mount_is_made_listed_remounted_and_undone() {
    let host = TestHost::new();
    let options = || host.try_sh("findmnt -no OPTIONS '/srv/my disk'").stdout;
    host.round_trip(&SCRATCH.replace("OPTS", "size=1m"), |host| {
        assert!(options().contains("size=1024k"));
        assert!(host.read("/etc/fstab").ends_with("tmpfs\t\t/srv/my\\040disk\ttmpfs\tsize=1m\t0 0\n"));
    });
    assert_eq!(options(), "");

    host.apply(&SCRATCH.replace("OPTS", "size=1m")).expect_changed();
    let first = options();
    host.round_trip(&SCRATCH.replace("OPTS", "size=2m,noexec"), |_| assert!(options().contains("noexec")));
    assert_eq!(options(), first);
}

#[test]
fn revert_does_not_unmount_files_that_live_only_in_memory() {
    let host = TestHost::new();
    host.apply(&SCRATCH.replace("OPTS", "defaults")).expect_changed();
    host.write("/srv/my disk/work", "unsaved");
    host.revert().expect_failure("would destroy");
    assert_eq!(host.read("/srv/my disk/work"), "unsaved");
}

#[test]
fn a_bind_mount_converges_and_comes_back_after_being_unmounted() {
    let host = TestHost::new();
    host.write("/srv/data/file", "x");
    let bound = "/srv/view/:\n  mount.mounted: [{device: /srv/data}, {fstype: none}, {opts: bind}, {mkmnt: true}]";
    host.apply(bound).expect_changed();
    host.apply(bound).expect_unchanged();
    assert!(host.read("/etc/fstab").contains("\t/srv/view\t"));
    host.round_trip("/srv/view:\n  mount.unmounted: [{persist: true}]", |host| {
        assert!(!host.exists("/srv/view/file") && !host.read("/etc/fstab").contains("/srv/view"));
    });
    assert_eq!(host.read("/srv/view/file"), "x");
}

#[test]
fn a_mount_settles_however_the_kernel_shows_it() {
    let host = TestHost::new();
    host.sh("mkdir /srv/first; mount -t mqueue mqueue /srv/first");
    for (kind, options) in
        [("ramfs", "size=1m"), ("tmpfs", "size=5000"), ("tmpfs", "noexec,ro,exec,rw"), ("mqueue", "")]
    {
        let sls =
            format!("/srv/m: {{mount.mounted: [device: {kind}, fstype: {kind}, opts: '{options}', mkmnt: true]}}");
        host.round_trip(&sls, |host| assert_eq!(host.sh("findmnt -no FSTYPE /srv/m"), kind));
    }
}

#[test]
fn a_restriction_that_is_dropped_is_lifted() {
    let host = TestHost::new();
    host.apply(&SCRATCH.replace("OPTS", "nodev,noexec")).expect_changed();
    for options in ["nodev", "nodev,exec"] {
        host.round_trip(&SCRATCH.replace("OPTS", options), |host| {
            assert!(host.sh("findmnt -no OPTIONS '/srv/my disk'").starts_with("rw,nodev,relatime"));
        });
    }
}

#[test]
fn fstab_knows_swap_by_device_keeps_comments_and_refuses_shifted_fields() {
    let host = TestHost::new();
    host.write("/etc/fstab", "/a none swap sw 0 0 # fast\n");
    let line = |name, device, kind| {
        format!("'{device}.': {{mount.mounted: [name: {name}, device: '{device}', fstype: '{kind}', mount: false]}}\n")
    };
    host.round_trip(&(line("none", "/a", "swap") + &line("none", "/b", "swap")), |host| {
        assert_eq!(
            host.read("/etc/fstab"),
            "/a\t\tnone\tswap\tdefaults\t0 0 # fast\n/b\t\tnone\tswap\tdefaults\t0 0\n"
        );
        let second = json!({"device": "/b", "fstype": "swap", "opts": ["defaults"], "dump": "0", "pass": "0"});
        assert_eq!(host.call(&["mount.fstab"]).local()["none_"], second);
    });
    for (device, kind, field) in [("", "xfs", "'device'"), ("#a", "xfs", "'device'"), ("/a", "", "'fstype'")] {
        host.apply(&line("/m", device, kind)).expect_failure(field);
    }
    assert_eq!(host.read("/etc/fstab"), "/a none swap sw 0 0 # fast\n");
}

/// The parameter belongs to the host's own network namespace, and no other is made writable.
#[test]
fn a_kernel_parameter_is_set_kept_and_undone() {
    let host = TestHost::new();
    host.sh("mount --bind /proc/sys/net /proc/sys/net; mount -o remount,bind,rw /proc/sys/net");
    let running = || host.read("/proc/sys/net/ipv4/ip_local_port_range");
    let original = running();
    let state = |value| format!("net.ipv4.ip_local_port_range:\n  sysctl.present: [{{value: {value}}}]");
    host.round_trip(&state("20000 30000"), |host| {
        assert_eq!(running(), "20000\t30000\n");
        assert!(host.read("/etc/sysctl.conf").ends_with("net.ipv4.ip_local_port_range = 20000 30000\n"));
    });
    assert_eq!(running(), original);

    let before = host.snapshot();
    host.apply(&state("nonsense")).expect_failure("Invalid argument");
    host.apply("net.no.such:\n  sysctl.present: [{value: 1}]").expect_failure("does not exist");
    host.assert_is(&before);
}
