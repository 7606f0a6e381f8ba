use zester_testhost::{TestHost, json};

/// The real programs would reach the machine's kernel. These keep a table that lies over the kernel's.
fn host_with_pretended_swap() -> TestHost {
    let host = TestHost::new();
    host.write(
        "/run/swapon",
        "#!/bin/bash\nblkid -t TYPE=swap \"${!#}\" || { echo not swap >&2; exit 1; }
        [[ $1 == -- ]] && priority=-2 || priority=${1#*=}; echo \"${!#} file 1020 0 $priority\" >>/proc/swaps",
    );
    host.write("/run/swapoff", "#!/bin/bash\nleft=$(grep -v \"^${!#} \" /proc/swaps); echo \"$left\" >/proc/swaps");
    host.sh(r#"for name in swapon swapoff; do install /run/$name "$(command -v $name)"; done
        echo Filename Type Size Used Priority >/run/swaps; mount --bind /run/swaps /proc/swaps"#);
    host
}

#[test]
fn swap_is_switched_on_listed_and_taken_back() {
    let host = host_with_pretended_swap();
    host.sh("cd /srv; truncate -s 1M area plain; mkswap -q area; ln -s area link; : >/etc/fstab");
    let swaps = || host.call(&["mount.swaps"]).local();
    let applied = host.round_trip("/srv/link: mount.swap", |host| {
        assert_eq!(swaps(), json!({"/srv/area": {"type": "file", "size": "1020", "used": "0", "priority": "-2"}}));
        assert_eq!(host.read("/etc/fstab"), "/srv/link\t\tnone\tswap\tdefaults\t0 0\n");
    });
    assert_eq!(applied.state("/srv/link")["comment"], "Swap /srv/link activated. Added new entry to the fstab.");
    assert_eq!(swaps(), json!({}));
    host.apply("/srv/plain: mount.swap").expect_failure("not swap");
    assert_eq!(host.read("/etc/fstab"), "");

    host.write("/etc/fstab", "/srv/area none swap sw,pri=5 0 0\n");
    assert_eq!(host.call(&["mount.swapon", "/srv/area", "5"]).local()["new"], true);
    host.apply("/srv/link: mount.swap").expect_unchanged();
    assert_eq!(host.call(&["mount.swapoff", "/srv/area"]).local(), true);
    host.revert().expect_changed();
    assert_eq!(swaps()["/srv/area"]["priority"], "5");
}

#[test]
fn lines_of_fstab_are_kept_by_state_and_by_function() {
    let host = TestHost::new();
    let uuid = "UUID=0c0c0c0c-1111-4222-8333-444444444444";
    host.sh(&format!("mkdir /srv/m; truncate -s 2M /srv/image; mkfs.ext2 -q -U {} /srv/image", &uuid[5..]));
    host.write("/etc/fstab", format!("{uuid} /old ext2 ro 0 2 # data\n"));
    let sls = "tmpfs: {mount.fstab_present: [fs_file: /srv/m/, fs_vfstype: tmpfs, fs_mntops: [noexec, size=1m]]}
/srv/image: {mount.fstab_present: [fs_file: /new, fs_vfstype: ext2, mount_by: uuid, mount: false]}";
    host.round_trip(sls, |host| {
        let lines =
            format!("{uuid}\t\t/new\text2\tdefaults\t0 0 # data\ntmpfs\t\t/srv/m\ttmpfs\tnoexec,size=1m\t0 0\n");
        assert_eq!(host.read("/etc/fstab"), lines);
        assert!(host.sh("findmnt -no OPTIONS /srv/m").contains("noexec"));
    });
    host.apply("/dev/other: {mount.fstab_absent: [fs_file: /old]}").expect_unchanged();
    host.apply("/srv/none: {mount.fstab_present: [fs_file: /m, fs_vfstype: xfs, mount_by: label]}")
        .expect_failure("cannot be converted to label");
    host.round_trip("/srv/image: {mount.fstab_absent: [fs_file: /old, mount_by: uuid]}", |host| {
        assert_eq!(host.read("/etc/fstab"), "");
    });

    let call = |line: &str| host.call(&line.split(' ').collect::<Vec<_>>()).expect_success().local();
    for (more, answer) in [("nodev test=True", "new"), ("nodev", "new"), ("ro not_change=True", "present")] {
        assert_eq!(call(&format!("mount.set_fstab /srv/m tmpfs tmpfs {more}")), answer);
    }
    call("mount.mount /srv/m");
    host.call(&["mount.mount", "/srv/m"]).expect_failure("already mounted");
    call("mount.remount /srv/m tmpfs opts=ro");
    assert_eq!(call("mount.active extended=True")["/srv/m"]["opts"], json!(["ro", "nodev", "relatime"]));
    assert_eq!(call("mount.get_mount_from_path /srv/m/not/there"), "/srv/m");
    assert_eq!(call("mount.get_device_from_path /srv/m"), "tmpfs");
    call("mount.umount /srv/m lazy=True");
    assert_eq!(call("mount.is_mounted /srv/m"), false);
    call("mount.rm_fstab /srv/m tmpfs");
    assert_eq!(host.read("/etc/fstab"), format!("{uuid} /old ext2 ro 0 2 # data\n"));
}
