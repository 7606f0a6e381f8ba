//! Full, read-only and unusual file systems.

use zester_testhost::TestHost;

use crate::scenes::{JOURNAL, kept, latest, managed, statuses};

fn with_small_disk_at(path: &str) -> TestHost {
    let host = TestHost::new();
    host.sh(&format!("mkdir -p {path}; mount -t tmpfs -o size=2m,mode=755 small {path}"));
    host
}

fn fill(host: &TestHost, folder: &str) {
    assert!(host.try_sh(&format!("cat /dev/urandom > {folder}/filler")).says("No space left"));
}

#[test]
fn a_full_journal_stops_the_change_and_names_the_way_out() {
    let host = with_small_disk_at("/var/lib/zester");
    host.apply(&managed("/srv/good", "earlier")).expect_changed();
    host.write("/srv/a", "old\n");
    fill(&host, "/var/lib/zester");
    let before = host.snapshot();
    let failed = host.apply(&format!("{}web: group.present\n/srv/new: file.directory", managed("/srv/a", "new")));
    for state in failed.expect_failure("journal=False").states() {
        assert!(state["comment"].as_str().unwrap().contains("`revert: false`"), "{state}");
    }
    host.assert_is(&before);
    // Not even the failed run's marker fitted, and still the earlier run is not taken for the latest.
    host.revert().expect_unchanged();
    host.assert_is(&before);
}

#[test]
fn a_full_disk_can_be_cleaned_without_the_journal() {
    let host = with_small_disk_at("/var/lib/zester");
    for (sls, args) in [("[revert: false]", &[][..]), ("[]", &["journal=False"])] {
        fill(&host, "/var/lib/zester");
        host.apply_with(&format!("/var/lib/zester/filler: {{file.absent: {sls}}}"), args).expect_changed();
        assert!(!host.exists("/var/lib/zester/filler"));
    }
}

#[test]
fn saving_stops_short_of_filling_the_disk() {
    let host = with_small_disk_at("/var/lib/zester");
    host.sh("mkdir /srv/big; head -c 1000000 /dev/urandom | tee /srv/big/a > /srv/big/b");
    host.apply("/srv/big: file.absent").expect_failure("would nearly fill the disk");
    assert_eq!(host.sh(&format!("ls /srv/big; find {JOURNAL} -name data")), "a\nb");
}

#[test]
fn a_revert_goes_ahead_when_the_journals_disk_has_filled() {
    let host = with_small_disk_at("/var/lib/zester");
    let before = host.write("/srv/a", "old\n").snapshot();
    host.apply(
        &(0..80)
            .map(|number| managed(&format!("/srv/f{number}"), "x"))
            .chain([managed("/srv/a", "new")])
            .collect::<String>(),
    );
    fill(&host, "/var/lib/zester");
    assert!(host.revert().expect_changed().says("will not show this revert's progress"));
    host.assert_is(&before);
}

#[test]
fn a_full_target_keeps_its_old_content_and_a_revert_can_be_resumed() {
    let host = with_small_disk_at("/srv/disk");
    host.write("/srv/disk/a", "old\n").apply(&managed("/srv/disk/a", "new")).expect_changed();
    let good = latest(&host);
    fill(&host, "/srv/disk");
    host.apply(&managed("/srv/disk/a", "newer")).expect_failure("No space left");
    host.revert().expect_unchanged();
    host.call(&["state.revert", &good]).expect_failure("No space left");
    assert_eq!(host.sh("cat /srv/disk/a; ls -A /srv/disk"), "new\na\nfiller");
    host.sh("rm /srv/disk/filler");
    host.call(&["state.revert", &good]).expect_changed();
    assert_eq!(host.read("/srv/disk/a"), "old\n");
}

#[test]
fn a_read_only_target_fails_that_step_alone() {
    let host = with_small_disk_at("/srv/disk");
    host.apply(&[managed("/srv/a", "new"), managed("/srv/disk/a", "new")].concat()).expect_changed();
    host.sh("mount -o remount,ro /srv/disk");
    host.revert().expect_failure("Read-only file system");
    assert!(!host.exists("/srv/a"));
    assert_eq!(statuses(&host), ["partly reverted"]);
    host.sh("mount -o remount,rw /srv/disk");
    host.revert().expect_changed();
    assert_eq!((host.sh("ls -A /srv/disk"), statuses(&host)), (String::new(), vec!["reverted".to_owned()]));

    host.sh("mount -o remount,ro /srv/disk");
    host.apply(&managed("/srv/disk/a", "new")).expect_failure("Read-only file system");
    host.revert().expect_unchanged();
}

#[test]
fn a_home_moves_into_a_journal_on_another_file_system() {
    let host = with_small_disk_at("/var/lib/zester");
    let before = host.snapshot();
    host.apply("cy: {user.present: [createhome: true, home: /srv/homes/cy]}").expect_changed();
    host.sh("mkdir /srv/homes/cy/work; echo thesis > /srv/homes/cy/work/draft");
    host.revert().expect_changed();
    host.assert_is(&before);
    assert!(kept(&host).contains("thesis"));
}

#[test]
fn a_directory_of_an_overlays_lower_layer_is_renamed_and_comes_back() {
    TestHost::new().round_trip("/srv/skel: {file.rename: [source: /etc/skel]}", |host| {
        assert!(host.exists("/srv/skel/.profile") && !host.exists("/etc/skel"));
    });
}

#[test]
fn a_bind_mounted_file_is_written_in_place() {
    let host = TestHost::new();
    host.sh("echo old > /srv/real; touch /srv/mounted; mount --bind /srv/real /srv/mounted");
    host.round_trip(&managed("/srv/mounted", "new"), |host| assert_eq!(host.read("/srv/real"), "new\n"));
}

#[test]
fn a_tree_with_a_mount_point_or_the_journal_in_it_is_not_removed() {
    let host = with_small_disk_at("/srv/tree/disk");
    host.write("/srv/tree/a", "a").write("/srv/tree/disk/b", "b");
    host.apply("/srv/tree: file.absent").expect_failure("/srv/tree/disk is a mount point");
    assert_eq!(host.sh("cat /srv/tree/a /srv/tree/disk/b"), "ab");
    host.apply("/var/lib/zester: file.absent").expect_failure("the journal is in");
}
