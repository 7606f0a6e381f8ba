//! What comes back is exactly what was there.

use zester_testhost::TestHost;

use crate::scenes::{ACCOUNTS, FILES, JOURNAL, furnished, kept, managed, populate};

#[test]
fn files_links_and_trees_come_back_with_all_their_attributes() {
    let host = furnished();
    host.sh(r"cd /srv/old; mkfifo pipe; mknod null c 1 3; printf 'x\0y' > $'odd\xff\nname'
        setfacl -m u:daemon:rw,d:g:adm:rx sub; setfattr -n user.binary -v 0xff00fe twin; chown -h 5:6 link
        touch -d 2001-02-03 twin sub");
    let facts =
        || host.sh("cd /srv; stat -c '%n %h %Y %t:%T' old old/sub old/twin old/sub/data old/null site/app.conf");
    let (before, facts_before) = (host.snapshot(), facts());
    host.apply(FILES).expect_changed();
    assert_eq!(host.sh("getfattr --only-values -n user.note /srv/site/app.conf 2>/dev/null"), "kept");
    assert_eq!(host.sh("stat -c %U /srv/site/tool"), "daemon");
    host.revert().expect_changed();
    host.assert_is(&before);
    assert_eq!(facts(), facts_before);
}

#[test]
fn accounts_come_back_with_their_homes_and_a_new_home_is_kept() {
    let host = furnished();
    populate(&host);
    host.sh("cd /srv/home/bo; touch roots future; chown 2012 future");
    let before = host.snapshot();
    host.apply(ACCOUNTS).expect_changed();
    assert!(!host.exists("/srv/home/ana") && host.sh("stat -c %u /srv/home/bo/notes") == "2012");
    host.write("/srv/home/cy/draft", "thesis");
    host.revert().expect_changed();
    host.assert_is(&before);
    assert!(kept(&host).contains("thesis"));
}

#[test]
fn a_default_acl_does_not_reach_a_restored_file() {
    let host = TestHost::new();
    host.sh("mkdir /srv/d; echo old > /srv/d/a; setfacl -m d:u:daemon:rwx /srv/d");
    host.round_trip("/srv/d/a: file.absent", |host| assert!(!host.exists("/srv/d/a")));
}

#[test]
fn a_sparse_file_is_saved_and_restored_without_its_holes_being_filled() {
    let host = TestHost::new();
    host.sh(
        "echo head > /srv/image; truncate -s 20M /srv/image; echo middle >> /srv/image; truncate -s 40M /srv/image",
    );
    let digest = host.sh("sha256sum /srv/image");
    host.apply("/srv/image: file.absent").expect_changed();
    host.revert().expect_changed();
    assert_eq!(host.sh("sha256sum /srv/image"), digest);
    assert_eq!(host.sh(&format!("du -cm /srv/image {JOURNAL} | tail -1")), "1\ttotal");
}

#[test]
fn a_revert_needs_neither_the_sls_nor_the_pillar() {
    let host = TestHost::new();
    let before = host.snapshot();
    host.apply(&managed("/srv/a", "new")).expect_changed();
    host.pillar("{{ broken").sh("rm -r /srv/salt");
    host.revert().expect_changed();
    host.assert_is(&before);
}

#[test]
fn a_preview_of_a_revert_shows_diffs_and_changes_nothing() {
    let host = furnished();
    host.apply(FILES).expect_changed();
    let journal = || host.sh(&format!("find {JOURNAL} -type f -exec sha256sum {{}} +"));
    let (applied, journal_before) = (host.snapshot(), journal());
    let preview = host.call(&["state.revert", "test=True"]).expect_pending();
    assert!(preview.states().iter().all(|state| state["result"].is_null()), "{preview}");
    assert_eq!(preview.state("again")["changes"]["diff"], "--- \n+++ \n@@ -1 +1 @@\n-three\n+two\n");
    assert_eq!(preview.state("/srv/site/app.conf")["changes"]["diff"], "--- \n+++ \n@@ -1 +1 @@\n-two\n+one\n");
    assert_eq!(preview.state("/srv/old")["comment"], "Would have restored /srv/old");
    host.assert_is(&applied);
    assert_eq!(journal(), journal_before);
}

#[test]
fn a_revert_hides_what_its_run_hid() {
    let host = TestHost::new();
    host.sh("echo old-secret | tee /srv/hidden-name /srv/quiet /srv/edited-name");
    host.apply(
        "one: {file.managed: [name: /srv/hidden-name, contents: new-secret, sensitive: true]}
two: {file.managed: [name: /srv/quiet, contents: new-secret, show_changes: false]}
three: {file.managed: [name: /srv/edited-name, contents: new-secret, sensitive: true]}",
    )
    .expect_changed();
    host.write("/srv/edited-name", "later-secret");
    for args in [&["test=True"][..], &[], &["force=True"]] {
        let reply = host.call(&[&["-l", "debug", "state.revert"], args].concat());
        assert!(reply.says("[redacted]") && !reply.says("-secret") && !reply.says("-name"), "{reply}");
    }
    assert_eq!(host.sh("sort -u /srv/hidden-name /srv/quiet /srv/edited-name"), "old-secret");
}

#[test]
fn a_hard_link_and_new_times_are_undone() {
    let host = TestHost::new();
    host.sh("cd /srv; echo same | tee original twin stamp; touch -d @1000000000 twin stamp");
    let facts = || host.sh("stat -c '%h %Y' /srv/twin /srv/stamp");
    let before = facts();
    host.apply("/srv/twin: {file.hardlink: [target: /srv/original, force: true]}\n/srv/stamp: file.touch")
        .expect_changed();
    assert!(facts().starts_with("2 ") && !facts().contains("1000000000"));
    host.revert().expect_changed();
    assert_eq!(facts(), before);
}
