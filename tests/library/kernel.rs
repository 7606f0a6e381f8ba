use zester_testhost::TestHost;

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
    let bound = "/srv/view:\n  mount.mounted: [{device: /srv/data}, {fstype: none}, {opts: bind}, {mkmnt: true}]";
    host.apply(bound).expect_changed();
    host.apply(bound).expect_unchanged();
    host.round_trip("/srv/view:\n  mount.unmounted: [{persist: true}]", |host| {
        assert!(!host.exists("/srv/view/file") && !host.read("/etc/fstab").contains("/srv/view"));
    });
    assert_eq!(host.read("/srv/view/file"), "x");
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
