//! Journals that a loss of power cut short, or that something damaged.

use zester_testhost::{TestHost, project};

use crate::scenes::{JOURNAL, kept, latest, managed, statuses};

fn log_path(host: &TestHost) -> String {
    host.sh(&format!("ls {JOURNAL}/*/log"))
}

fn three_files() -> (TestHost, Vec<u8>) {
    let host = TestHost::new();
    host.sh("for name in a b c; do echo old > /srv/$name; done");
    host.apply(&["/srv/a", "/srv/b", "/srv/c"].map(|path| managed(path, "new")).concat()).expect_changed();
    let log = host.read_bytes(&log_path(&host));
    (host, log)
}

#[test]
fn a_log_cut_at_or_inside_any_record_undoes_exactly_the_changes_it_still_has() {
    let (host, log) = three_files();
    let path = log_path(&host);
    let ends = (1..=log.len()).filter(|&end| log[end - 1] == b'\n');
    for cut in ends.flat_map(|end| [end - 9, end - 1, end]).chain([0]) {
        let whole_lines = log[..cut].split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n"));
        let recorded = whole_lines.filter(|line| String::from_utf8_lossy(line).contains(r#"{"intent""#)).count();
        // The file grows in blocks of zeros, so a cut may be followed by some.
        host.write(&path, [&log[..cut], &vec![0; cut % 2 * 100]].concat());
        host.sh("for name in a b c; do echo new > /srv/$name; done");
        host.revert().expect_success();
        let expected = ["old\n".repeat(recorded), "new\n".repeat(3 - recorded)].concat();
        assert_eq!(host.sh("cat /srv/a /srv/b /srv/c"), expected.trim_end(), "cut at {cut}");
    }
}

#[test]
fn damage_in_the_middle_is_reported_and_nothing_is_guessed() {
    let (host, mut log) = three_files();
    let (id, applied, middle) = (latest(&host), host.snapshot(), log.len() / 2);
    log[middle] ^= 1;
    host.write(&log_path(&host), log);
    host.revert().expect_failure("is damaged at line");
    host.assert_is(&applied);
    assert_eq!(statuses(&host), ["damaged"]);
    host.call(&["state.forget", &id]).expect_success();
    assert!(statuses(&host).is_empty());
}

#[test]
fn damaged_saved_content_is_never_published() {
    let (host, _) = three_files();
    host.sh(&format!("printf X | dd of=$(ls {JOURNAL}/*/data) conv=notrunc status=none"));
    host.revert().expect_failure("the content for /srv/a is damaged");
    assert_eq!(host.sh("cat /srv/a /srv/b /srv/c; ls -A /srv | grep -c zester- || true"), "new\nold\nold\n0");
    assert_eq!(statuses(&host), ["partly reverted"]);
}

#[test]
fn a_later_format_is_refused_by_name() {
    let (host, _) = three_files();
    host.sh(&format!("sed -i '1s/1/2/' {}", log_path(&host)));
    host.revert().expect_failure("is in journal format 2");
}

#[test]
fn a_new_file_that_a_loss_of_power_left_blank_is_no_conflict() {
    let host = TestHost::new();
    host.apply(&[managed("/srv/lost", "new"), managed("/srv/emptied", "new")].concat()).expect_changed();
    host.sh("touch -r /srv/lost /tmp/time; : > /srv/lost; touch -r /tmp/time /srv/lost
        : > /srv/emptied; touch -d tomorrow /srv/emptied");
    host.revert().expect_failure("/srv/emptied has been changed");
    assert!(!host.exists("/srv/lost") && host.exists("/srv/emptied"));
}

/// Makes `/srv/new` with three files and runs `more`, then cuts the log before the record of the step `lost`.
fn lose_records(host: &TestHost, more: &str, lost: &str) {
    let files = ["a", "b", "c"].map(|name| managed(&format!("/srv/new/{name}"), &format!("text-{name}"))).concat();
    host.apply(&format!("/srv/new: file.directory\n{files}{more}")).expect_changed();
    host.sh(&format!(r#"sed -i '\|{{"step":{{[^}}]*"id":"{lost}"|,$d' {}"#, log_path(host)));
}

fn reboot(host: &TestHost) {
    host.sh("echo another-boot > /run/boot_id; mount --bind /run/boot_id /proc/sys/kernel/random/boot_id");
}

#[test]
fn announced_files_whose_records_a_loss_of_power_took_are_undone_and_kept() {
    let host = TestHost::new();
    let original = host.snapshot();
    lose_records(&host, "/srv/deep/er/d: {file.managed: [makedirs: true]}\n/srv/e: file.managed", "/srv/new/b");
    let staging = host.sh(&format!(r#"grep -o '"staging":"[^"]*","paths"' {} | cut -d'"' -f4"#, log_path(&host)));
    host.sh(&format!("mv /srv/e /srv/{staging}"));
    reboot(&host);
    host.call(&["state.revert", "test=True"]).expect_pending();
    assert_eq!(host.sh("ls /srv/new"), "a\nb\nc");
    assert!(host.revert().expect_changed().says("/kept/"));
    host.assert_is(&original);
    assert!(["text-b", "text-c"].iter().all(|text| kept(&host).contains(text)));
}

#[test]
fn a_run_that_was_only_killed_never_claims_what_it_announced() {
    let host = TestHost::new();
    lose_records(&host, "", "/srv/new/b");
    // Until a reboot the log has every record, so these are someone else's files.
    host.apply("nothing: test.nop").expect_unchanged();
    reboot(&host);
    assert_eq!(statuses(&host), ["interrupted"]);
    host.revert().expect_failure("/srv/new is not empty");
    assert_eq!(host.sh("ls /srv/new"), "b\nc");
}

#[test]
fn the_first_run_after_a_loss_of_power_settles_what_is_the_interrupted_ones() {
    let host = TestHost::new();
    lose_records(&host, "", "/srv/new/b");
    host.sh("rm /srv/new/c");
    reboot(&host);
    host.apply("nothing: test.nop").expect_unchanged();
    host.sh("echo edited > /srv/new/b; echo theirs > /srv/new/c");
    host.revert().expect_failure("/srv/new/b has been changed");
    assert_eq!(host.sh("cat /srv/new/*"), "edited\ntheirs");
}

#[test]
fn an_announcement_vouches_for_nothing_once_a_later_record_is_synced() {
    let host = TestHost::new();
    let skipped = "/srv/new/theirs: {file.managed: [create: false]}\n";
    lose_records(&host, &format!("{skipped}echo data > /srv/new/theirs: cmd.run\n'true': cmd.run"), "true");
    reboot(&host);
    host.revert().expect_failure("/srv/new is not empty");
    assert_eq!(host.sh("ls /srv/new"), "theirs");
}

/// The kept log of an earlier release, as if written just now and cut after its directory's records.
const DATED_NOW: &str = r#"
import sys, time, zlib
header, *lines = open(sys.argv[1]).read().replace("1798198466", str(int(time.time()))).splitlines()[:5]
print(header, *(f"{zlib.crc32(line[9:].encode()):08x} {line[9:]}" for line in lines), sep="\n")
"#;

#[test]
fn files_that_an_earlier_release_left_to_their_directorys_record_are_still_found() {
    let host = TestHost::new();
    let original = host.snapshot();
    host.apply("/srv/fresh/file: {file.managed: [contents: text-a, makedirs: true, dir_mode: '0755']}")
        .expect_changed();
    let fixture = project().join("tests/revert/format-1/covered.log");
    host.write("/tmp/date.py", DATED_NOW).write("/tmp/covered.log", std::fs::read(fixture).unwrap());
    host.sh(&format!(
        "until python3 /tmp/date.py /tmp/covered.log >{log}; touch /srv/fresh/file
            grep -q $(stat -c %Z /srv/fresh/file) {log}; do :; done",
        log = log_path(&host)
    ));
    reboot(&host);
    host.revert().expect_changed();
    host.assert_is(&original);
    assert!(kept(&host).contains("text-a"));
}
