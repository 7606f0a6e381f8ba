use crate::{assert_refused, host_with, sls};

const TREES: &str = "mkdir -p old/gone; seq 9 >old/a; seq 5 >'old/b c'; echo x >old/gone/x; cp -a old new; cp -a old app
    sed -i s/5/five/ new/a 'new/b c'; diff -u old/a new/a >/srv/salt/one.patch || true; diff -ru old new >/srv/salt/edits.patch || true
    rm -r new/gone; mkdir new/sub; echo y >new/sub/y; diff -Nru old new >/srv/salt/all.patch || true";

#[test]
fn a_patch_is_applied_once_and_taken_back() {
    let host = host_with(TREES);
    host.round_trip(&sls("/t/app/a file.patch source: 'salt://one.patch'"), |host| {
        drop(host.sh("cmp /t/app/a /t/new/a"))
    });
    host.round_trip(&sls("/t/app file.patch source: 'salt://edits.patch', options: -p1"), |host| {
        drop(host.sh("cmp /t/{app,new}/'b c'"))
    });
    host.round_trip(&sls("/t/app file.patch source: 'salt://all.patch', strip: 1"), |host| {
        drop(host.sh("diff -r /t/app /t/new"))
    });
}

#[test]
fn a_patch_that_does_not_fit_changes_nothing_but_its_reject_file() {
    let host = host_with(&format!("{TREES}; echo other >'app/b c'"));
    assert_refused(
        &host,
        &[
            ("/t/app file.patch source: 'salt://all.patch', strip: 1", "would not apply cleanly"),
            ("/t/old file.patch source: 'salt://all.patch', options: -o /t/x", "not allowed: -o"),
        ],
    );
    let before = host.snapshot();
    host.apply(&sls("/t/app file.patch source: 'salt://all.patch', strip: 1, reject_file: /t/rej"))
        .expect_failure("saving rejects");
    assert!(host.read("/t/rej").contains("+five"));
    assert_eq!(before.without("/t/rej").differences(&host.snapshot().without("/t/rej")), Vec::<String>::new());
}
