//! A revert acts on the same thing, and not on whatever has its name or number now.

use zester_testhost::TestHost;

use crate::scenes::{JOURNAL, managed, statuses};

#[test]
fn a_file_system_that_is_not_there_leaves_the_run_for_later() {
    let host = TestHost::new();
    host.sh(
        "mkdir /srv/{data,disk}; mount -t tmpfs disk /srv/disk; mount --bind /srv/disk /srv/data; echo x >/srv/data/db",
    );
    let home = "cy: {user.present: [home: /srv/data/cy, createhome: true]}\n";
    host.apply(&format!("/srv/data/db: file.absent\n{home}{}", managed("/srv/data/new", "x"))).expect_changed();
    host.sh("umount /srv/data");
    host.call(&["state.revert", "force=True"]).expect_failure("/srv/data is not mounted");
    host.sh("mount -t tmpfs disk /srv/data");
    host.revert().expect_failure("another file system is mounted at /srv/data");
    assert_eq!(host.sh("ls -A /srv/data; umount /srv/data; ls -A /srv/data; mount --bind /srv/disk /srv/data"), "");
    host.revert().expect_changed();
    assert_eq!((host.sh("ls -A /srv/disk"), statuses(&host)), ("db".to_owned(), vec!["reverted".to_owned()]));
}

#[test]
fn files_do_not_go_to_an_ids_next_holder() {
    for (newcomer, moves_on) in [("useradd -N -u 1700 eve", "userdel eve"), ("groupadd -g 1700 eve", "groupdel eve")] {
        let host = TestHost::new();
        host.sh("useradd -u 1700 al; install -d -o al -g al -m 770 /srv/al; install -o al /dev/null /srv/al/key");
        host.apply("al: user.absent\n/srv/al: file.absent").expect_changed();
        host.sh(newcomer);
        for flag in ["test=True", "force=True"] {
            host.call(&["state.revert", flag]).expect_failure("/srv/al would go to eve");
        }
        assert!(!host.exists("/srv/al"));
        host.sh(moves_on);
        host.revert().expect_changed();
        assert_eq!(host.access("/srv/al"), "770 al:al");
    }
}

#[test]
fn every_name_of_a_file_gets_its_attributes_back_or_the_revert_says_not() {
    let sls =
        "one: {file.managed: [name: /srv/a, mode: '0666', replace: false]}\n/srv/a: {file.managed: [contents: new]}";
    let host = TestHost::new();
    host.sh("echo key >/srv/a; chmod 600 /srv/a; ln /srv/a /srv/b; mkdir /srv/far");
    host.apply(sls).expect_changed();
    for flag in ["test=True", "test=False"] {
        assert!(!host.call(&["state.revert", flag]).expect_success().says("not revertible"));
    }
    assert_eq!(host.sh("stat -c '%a %h' /srv/a /srv/b; mv /srv/b /srv/far"), "600 2\n600 2");
    host.apply(sls).expect_changed();
    for flag in ["test=True", "test=False"] {
        assert!(host.call(&["state.revert", flag]).says("not revertible: the new attributes of the other names"));
    }
}

#[test]
fn many_edits_of_one_file_save_only_what_each_changes() {
    let host = TestHost::new();
    host.sh("head -c 300k /dev/urandom | base64 | cat -n >/srv/list");
    let before = host.snapshot();
    let sls = r"{% for i in range(1, 30) %}
a{{ i }}: {file.append: [name: /srv/list, text: entry {{ i }}.]}
r{{ i }}: {file.replace: [name: /srv/list, pattern: '^ *({{ i }}|{{ 5000 - i }})\t', repl: 'x\1 ', backup: false]}
{% endfor %}";
    host.apply(sls).expect_changed();
    let saved: usize = host.sh(&format!("du -sk {JOURNAL} | cut -f1")).parse().unwrap();
    assert!(saved < 1200, "58 edits of 440 KiB took {saved} KiB");
    host.revert().expect_changed();
    host.assert_is(&before);
}
