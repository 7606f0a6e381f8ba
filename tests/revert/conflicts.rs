//! Revert never goes over someone else's work.

use zester_testhost::TestHost;

use crate::scenes::{kept, managed, statuses};

#[test]
fn an_edited_file_is_left_alone_until_force_saves_it() {
    let host = TestHost::new();
    let before = host.write("/srv/a", "old\n").snapshot();
    host.apply(&[managed("/srv/b", "new"), managed("/srv/a", "new")].concat()).expect_changed();
    host.write("/srv/a", "edited\n");
    host.call(&["state.revert", "test=True"]).expect_failure("conflict");
    host.revert().expect_failure("conflict: /srv/a has been changed");
    assert!(host.read("/srv/a") == "edited\n" && !host.exists("/srv/b"));
    assert_eq!(statuses(&host), ["partly reverted"]);

    assert!(host.call(&["state.revert", "force=True"]).expect_changed().says("/kept/1/a"));
    host.assert_is(&before);
    assert_eq!((kept(&host), statuses(&host)), ("edited".to_owned(), vec!["reverted".to_owned()]));
}

#[test]
fn a_created_directory_goes_only_if_it_is_empty() {
    let host = TestHost::new();
    host.apply("/srv/d/a: {file.managed: [contents: new, makedirs: true]}").expect_changed();
    host.write("/srv/d/theirs", "work");
    host.revert().expect_failure("/srv/d is not empty");
    assert_eq!(host.sh("ls /srv/d"), "theirs");
    host.call(&["state.revert", "force=True"]).expect_changed();
    assert!(!host.exists("/srv/d") && kept(&host) == "work");
}

#[test]
fn only_the_attributes_that_the_run_changed_are_put_back() {
    let host = TestHost::new();
    host.write("/srv/a", "old").apply("/srv/a: {file.managed: [mode: '0600', replace: false]}").expect_changed();
    host.write("/srv/a", "edited").sh("chgrp adm /srv/a");
    host.revert().expect_changed();
    assert_eq!((host.read("/srv/a"), host.access("/srv/a")), ("edited".to_owned(), "644 root:adm".to_owned()));
}

#[test]
fn a_tree_is_not_restored_into_one_that_someone_made_in_its_place() {
    let host = TestHost::new();
    host.write("/srv/d/a", "old").apply("/srv/d: file.absent").expect_changed();
    host.write("/srv/d/b", "theirs");
    host.revert().expect_failure("/srv/d has been created");
    assert_eq!(host.sh("ls /srv/d"), "b");
    host.call(&["state.revert", "force=True"]).expect_changed();
    assert_eq!(host.sh("ls /srv/d"), "a\nb");
}

#[test]
fn a_home_stays_while_its_user_does() {
    let host = TestHost::new();
    host.apply("cy: {user.present: [createhome: true]}").expect_changed();
    host.sh("usermod -c 'Taken over' cy");
    host.revert().expect_failure("conflict");
    assert!(host.exists("/home/cy") && host.sh("id -un cy") == "cy");
}

#[test]
fn content_that_a_user_wrote_never_gets_roots_old_privileges() {
    let host = TestHost::new();
    host.sh("for name in was plain; do echo program > /srv/$name; done; chmod 4755 /srv/was");
    let handed_over = |name| format!("/srv/{name}: {{file.managed: [user: daemon, replace: false]}}\n");
    host.apply(&[handed_over("was"), handed_over("plain")].concat()).expect_changed();
    host.sh("runuser -u daemon -- sh -c 'echo mine | tee /srv/was /srv/plain; chmod 4755 /srv/plain'");
    host.revert().expect_failure("must not get the old privileges");
    assert!(host.call(&["state.revert", "force=True"]).says("not revertible"));
    assert_eq!([host.access("/srv/was"), host.access("/srv/plain")], ["755 daemon:root", "755 root:root"]);
}
