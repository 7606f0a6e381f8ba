//! A link that a user controls leads only where that user could go.

use zester_testhost::TestHost;

use crate::scenes::managed;

fn with_user() -> TestHost {
    let host = TestHost::new();
    host.sh("useradd -m eve; mkdir /srv/private; echo secret > /srv/private/key; chmod 600 /srv/private/key");
    host
}

fn as_eve(host: &TestHost, script: &str) {
    host.run("runuser", &["-u", "eve", "--", "sh", "-ec", &format!("cd; {script}")]).expect_success();
}

#[test]
fn a_users_link_redirects_no_write_chown_removal_or_read() {
    let host = with_user();
    as_eve(&host, "ln -s /srv/private folder; ln -s /srv/private/key file; ln -s /srv/private/new dangling");
    as_eve(&host, "ln -s ../../srv/private relative; ln -s /srv/private /tmp/shared");
    host.sh("ln -s /home/eve/folder /srv/roots; ln -s /srv/private /home/eve/moved-by-eve");
    let before = host.snapshot();
    for sls in [
        "/home/eve/file: {file.managed: [contents: x]}",
        "/home/eve/file: {file.managed: [user: eve, replace: false]}",
        "/home/eve/dangling: {file.managed: [contents: x]}",
        "/home/eve/folder/new: {file.managed: [contents: x]}",
        "/home/eve/folder/a/b: {file.directory: [makedirs: true]}",
        "/home/eve/relative/key: file.absent",
        "/home/eve/moved-by-eve/key: file.absent",
        "/tmp/shared/key: file.absent",
        "/srv/roots/key: file.absent",
        "/home/eve/copy: {file.managed: [source: /home/eve/file, user: eve]}",
    ] {
        assert!(!host.apply(sls).expect_failure("refusing to follow the link").says("secret"));
        host.assert_is(&before);
    }
}

#[test]
fn a_removed_tree_takes_its_links_and_not_what_they_point_to() {
    let host = with_user();
    as_eve(&host, "mkdir tree; ln -s /srv/private tree/link");
    host.round_trip("/home/eve/tree: file.absent", |host| assert!(host.exists("/srv/private/key")));
}

#[test]
fn roots_links_and_a_users_links_among_their_own_files_are_followed() {
    let host = with_user();
    as_eve(&host, "mkdir -p releases/1; ln -s releases/1 current; echo old > real; ln -s real alias");
    host.sh("ln -s private /srv/way");
    let deep = "/home/eve/current/conf/a: {file.managed: [contents: new, makedirs: true]}\n";
    host.round_trip(&[deep, &managed("/home/eve/alias", "new"), &managed("/srv/way/a", "new")].concat(), |host| {
        assert_eq!(host.sh("cat /home/eve/releases/1/conf/a /home/eve/real /srv/private/a"), "new\nnew\nnew");
    });
}

#[test]
fn a_link_planted_between_a_run_and_its_revert_is_not_followed_even_by_force() {
    let host = with_user();
    as_eve(&host, "mkdir a b; echo mine | tee a/key single mode");
    let mode = "/home/eve/mode: {file.managed: [mode: '0600', replace: false]}\n";
    let files = ["a/key", "b/key", "single"].map(|name| managed(&format!("/home/eve/{name}"), "secret"));
    host.apply(&(files.concat() + mode)).expect_changed();
    as_eve(&host, "for d in a b; do mv $d $d.old; ln -s /srv/private $d; done");
    as_eve(&host, "for f in single mode; do ln -sf /srv/private/key $f; done");
    host.revert().expect_failure("has a link in its path now");
    host.call(&["state.revert", "force=True"]);
    assert_eq!([host.read("/srv/private/key"), host.access("/srv/private/key")], ["secret\n", "600 root:root"]);
    assert_eq!(host.read("/home/eve/single"), "mine\n");
}

#[test]
fn a_link_into_a_processs_files_is_refused() {
    let host = TestHost::new();
    host.apply(&managed("/proc/self/root/srv/a", "new")).expect_failure("into a process's files");
    assert!(!host.exists("/srv/a"));
}
