//! The states that thin directories out, and some small ones.

use zester_testhost::{TestHost, json};

use crate::{assert_refused, host_with, sls};

fn listed(host: &TestHost) -> String {
    host.sh("cd /t; find . -mindepth 1 -printf '%P\n' | sort | xargs")
}

#[test]
fn only_empty_directories_are_pruned() {
    let host = host_with("mkdir -p a/b/c full/empty; touch full/file");
    assert_refused(&host, &[("/t/full file.pruned", "Failed to remove directory /t/full")]);
    host.round_trip(&sls("/t file.pruned ignore_errors: true"), |host| assert_eq!(listed(host), "full full/file"));
    let result = host.call(&["file.rmdir", "/t/a", "recurse=True", "verbose=True"]).expect_success().local();
    assert_eq!(result, json!({"errors": [], "deleted": ["/t/a/b/c", "/t/a/b", "/t/a"], "result": true}));
}

#[test]
fn tidying_takes_only_what_is_old_or_large_and_no_directory_that_holds_something_newer() {
    let host =
        host_with("mkdir d e; seq 999 >big; touch d/new keep.log; touch -d '9 days ago' old d/old e/old keep.log d e");
    let tidy = |arguments, left| {
        let state = sls(&format!("/t file.tidied time_comparison: mtime, exclude: [keep], {arguments}"));
        host.round_trip(&state, |host| assert_eq!(listed(host), left));
    };
    tidy("age: 7, rmdirs: true", "big d d/new keep.log");
    tidy("size: 1K", "d d/new d/old e e/old keep.log old");
    tidy("size: 1K, age: 7, matches: ['big', 'o']", "d d/new e keep.log");
}

#[test]
fn backups_are_thinned_out_by_the_times_in_their_names() {
    let host = host_with("touch notes db-{2024-12-31,2025-01-05,2025-01-20,2025-02-01,2025-02-02,2025-02-03}.sql");
    let state =
        sls("/t file.retention_schedule strptime_format: db-%Y-%m-%d.sql, retain: {most_recent: 1, first_of_month: 2}");
    host.round_trip(&state, |host| {
        assert_eq!(listed(host), "db-2025-01-05.sql db-2025-02-01.sql db-2025-02-03.sql notes")
    });
    assert_refused(&host, &[("/t file.retention_schedule retain: {first_of_mnth: 2}", "is no rule")]);
}

#[test]
fn nodes_and_encoded_files_are_made() {
    let host = host_with("mkfifo -m 666 loose; echo old >bin");
    let states = sls("/t/null file.mknod ntype: c, major: 1, minor: 3, mode: '0640', group: daemon
        /t/loose file.mknod ntype: p
        /t/bin file.decode encoded_data: 'AP8 K'");
    host.round_trip(&states, |host| {
        assert_eq!(host.sh("stat -c '%A %t %T %G' /t/null /t/loose"), "crw-r----- 1 3 daemon\nprw------- 0 0 root");
        assert_eq!(host.read_bytes("/t/bin"), b"\0\xff\n");
    });
    assert_refused(
        &host,
        &[("/t/bin file.mknod ntype: p", "is not a fifo pipe"), ("/t/x file.decode encoded_data: '***'", "not base64")],
    );
}

#[test]
fn what_the_archive_functions_pack_is_journalled() {
    let host = host_with("mkdir src out; echo a >src/a.txt; echo b >src/é.txt; echo old >all.tar.gz");
    let before = host.snapshot();
    let call = |words: &[&str]| host.call(words).expect_success().local();
    assert_eq!(call(&["archive.tar", "czvf", "all.tar.gz", "src/a*", "cwd=/t"]), json!(["src/a.txt"]));
    call(&["archive.gunzip", "/t/all.tar.gz"]);
    call(&["archive.gzip", "/t/src/a.txt", "options=-9"]);
    assert_eq!(call(&["archive.zip", "/t/all.zip", "src/é.txt, all.tar", "cwd=/t"]), json!(["src/é.txt", "all.tar"]));
    assert_eq!(call(&["archive.unzip", "/t/all.zip", "/t/out", "excludes=all.tar"]), json!(["src/é.txt"]));
    host.call(&["archive.tar", "xf", "/t/missing.tar"]).expect_failure("tar failed with status 2");
    host.sh("rm /t/out/src/é.txt; rmdir /t/out/src");
    assert!(host.call(&["state.revert", "since=1h"]).expect_changed().says("not revertible: what unzip unpacked"));
    host.assert_is(&before);
}

#[test]
fn sources_with_odd_names_and_places_are_taken_as_salt_takes_them() {
    let host =
        host_with("echo odd >'/srv/salt/a? b'; echo '{{ 1 }}' >self; mkdir /srv/salt/d; echo bar >'/srv/salt/|bar'");
    host.round_trip(&sls("/t/odd file.managed source: 'salt://|a? b'"), |host| {
        assert_eq!(host.read("/t/odd"), "odd\n")
    });
    host.round_trip(&sls("/t/all file.recurse source: 'salt://', include_pat: '*bar'"), |host| {
        assert_eq!(host.read("/t/all/|bar"), "bar\n")
    });
    assert_refused(
        &host,
        &[("/t/self file.managed source: /t/./self, template: jinja", "cannot be the same as destination")],
    );
}

#[test]
fn a_link_is_left_out_where_an_earlier_source_has_changed_the_kind_of_its_target() {
    let host = host_with(
        "cd /srv/salt; mkdir -p top/file base/dir; echo x | tee top/dir top/file/x base/file base/dir/x base/same
        for target in dir file same; do ln -s $target base/to-$target; done",
    );
    host.apply(&sls("/t file.recurse source: ['salt://top', 'salt://base'], merge: true, keep_symlinks: true"))
        .expect_changed();
    assert_eq!(listed(&host), "dir file file/x same to-same");
}
