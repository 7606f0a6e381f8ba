//! A disposable host shares the machine's kernel, so the programs that would change that are stand-ins here.

use zester_testhost::{TestHost, json};

use crate::support::{call, stand_in};

#[test]
fn modules_are_loaded_with_what_they_need_listed_and_taken_back() {
    let host = TestHost::new();
    stand_in(&host, "lsmod", "echo Module Size Used by; ls /run/loaded | sed 's/$/ 16384 0/'");
    stand_in(&host, "rmmod", "[[ $2 != bridge || ! -e /run/loaded/br_netfilter ]] && rm /run/loaded/$2");
    stand_in(
        &host,
        "modprobe",
        r#"[[ $1 == -- ]] && exec touch /run/loaded/$2
        [[ $3 == br_netfilter ]] && echo 'insmod /lib/modules/any/bridge.ko.xz '; echo "insmod /lib/modules/any/$3.ko""#,
    );
    host.sh("mkdir -p /run/loaded /etc/modules-load.d /lib/modules/$(uname -r)/kernel; cd /lib/modules/$(uname -r)
        touch kernel/{bridge.ko.xz,br_netfilter.ko,snd-pcm.ko} /run/loaded/floppy; echo kernel/fs/ext4.ko >modules.builtin
        printf '# br_netfilter\nfloppy' | tee /etc/modules >/etc/modules-load.d/salt_managed.conf");
    let sls = "wanted: {kmod.present: [mods: [br_netfilter, snd-pcm, ext4], persist: true]}\nfloppy: {kmod.absent: [persist: true]}";
    let applied = host.round_trip(sls, |host| {
        assert_eq!(call(host, "kmod.mod_list"), json!(["br_netfilter", "bridge", "snd_pcm"]));
        assert_eq!(host.read("/etc/modules-load.d/salt_managed.conf"), "br_netfilter\n#floppy\nsnd_pcm\next4\n");
    });
    assert_eq!(applied.state("wanted")["changes"]["bridge"], "loaded");
    assert_eq!(host.sh("ls /run/loaded"), "floppy");
    host.preview("nonsense: kmod.present").expect_failure("unavailable");
    let partly = host.apply("some: {kmod.present: [mods: [nonsense, bridge]]}").expect_failure("unavailable");
    assert_eq!(partly.state("some")["changes"], json!({"bridge": "loaded"}));
    assert_eq!(call(&host, "kmod.remove bridge"), json!(["bridge"]));
    assert_eq!(call(&host, "kmod.lsmod"), json!([{"module": "floppy", "size": "16384", "depcount": "0", "deps": []}]));
}

#[test]
fn a_device_is_formatted_only_if_it_is_empty_and_its_settings_come_back() {
    let host = TestHost::new();
    host.sh(r"truncate -s 4M /srv/{image,parted}
        printf '\0\0\2\0\x83\0\0\0\1\0\0\0\0\4\0\0' | dd of=/srv/parted seek=446 bs=1 conv=notrunc status=none
        printf '\x55\xaa' | dd of=/srv/parted seek=510 bs=1 conv=notrunc status=none");
    let formatted = |more: &str| format!("/srv/image: {{blockdev.formatted: [{more}]}}");
    host.preview(&formatted("")).expect_pending();
    assert_eq!(host.apply(&formatted("")).state("/srv/image")["changes"], json!({"old": "", "new": "ext4"}));
    host.apply(&formatted("")).expect_unchanged();
    assert!(host.revert().says("not revertible"));
    host.apply(&formatted("fs_type: ext2")).expect_failure("holds ext4");
    host.apply("/srv/parted: blockdev.formatted").expect_failure("holds a dos partition table");
    host.apply(&formatted("fs_type: nonsense")).expect_failure("Invalid fs_type");
    host.apply(&formatted("fs_type: ext2, force: true")).expect_changed();
    assert_eq!(call(&host, "disk.fstype /srv/image"), "ext2");

    stand_in(
        &host,
        "blockdev",
        "case $1 in --get*) cat /run/${1#--get};; --setro) echo 1 >/run/ro;;
        --setrw) echo 0 >/run/ro;; --setra) echo $(($2 / 8 * 8)) >/run/ra;; esac",
    );
    // No driver has this number, and nothing opens it.
    host.sh("mknod /dev/pretended b 4000 0; echo 256 >/run/ra; echo 0 >/run/ro");
    let tuned = "/dev/pretended: {blockdev.tuned: [read-ahead: 1027, read-write: false]}";
    let applied = host.round_trip(tuned, |host| assert_eq!(host.sh("cat /run/r[ao]"), "1024\n1"));
    assert_eq!(applied.state("/dev/pretended")["changes"]["read-write"], "Changed from True to False");
    assert_eq!(host.sh("cat /run/r[ao]"), "256\n0");
    assert_eq!(call(&host, "disk.tune /dev/pretended read-ahead=8"), json!({"getra": "8"}));
    host.apply("/srv/image: {blockdev.tuned: [read-only: true]}").expect_failure("Not a block device");
}

#[test]
fn the_host_is_renamed_and_the_programs_for_its_power_and_clock_get_the_right_words() {
    let host = TestHost::new();
    let before = host.snapshot();
    call(&host, "system.set_computer_name db1");
    assert_eq!(
        host.sh("hostname; cat /etc/hostname; tail -n 1 /etc/hosts"),
        "db1\ndb1\n127.0.1.1 web1.example.test db1"
    );
    host.revert().expect_changed();
    assert_eq!(call(&host, "system.get_computer_name"), "web1");
    host.assert_is(&before);
    let description = r#"Ana's "$HOME" \ `x`"#;
    host.call(&["system.set_computer_desc", description]).expect_success();
    assert_eq!(call(&host, "system.get_computer_desc"), description);
    assert_eq!(host.sh(r#". /etc/machine-info; printf %s "$PRETTY_HOSTNAME""#), description);

    for program in ["shutdown", "halt", "poweroff", "init", "date", "hwclock"] {
        stand_in(&host, program, &format!("echo {program} $* >>/run/asked"));
    }
    host.preview("x: {module.run: [system.reboot: []]}").expect_pending();
    host.call(&["system.reboot", "at_time=-c"]).expect_failure("minutes");
    for line in
        ["reboot", "shutdown 5", "poweroff", "init 3", "set_system_date_time 2030 1 1 5 30 0 utc_offset='+0530'"]
    {
        call(&host, &format!("system.{line}"));
    }
    let asked = "shutdown -r now\nshutdown -h +5\npoweroff\ninit 3\ndate --set=@1893456000\nhwclock --test --systohc\nhwclock --systohc\n";
    assert_eq!(host.read("/run/asked"), asked);
    host.call(&["system.set_system_date", "13/13/13"]).expect_failure("Invalid date format");
}
