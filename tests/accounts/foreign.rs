//! Accounts that only another identity source provides: here, libnss-extrausers.

use crate::{Accounts, group, host, state, user};

const DIRECTORY: &str = "mkdir -p /var/lib/extrausers; cd /var/lib/extrausers
    echo remote:x:5001:5001:Remote:/home/remote:/bin/sh >passwd
    printf 'remotes:x:5001:\\nauditors:x:5002:ana\\n' >group
    sed -i -E 's/^(passwd|group):.*/\\1: files extrausers/' /etc/nsswitch.conf
    getent passwd remote; useradd ana; useradd bo";

#[test]
fn strict_mode_refuses_them_and_audit_calls_that_an_error() {
    let host = host("strict", DIRECTORY);
    let users = [user("remote", ""), state("user.absent", "remote", ""), user("ana", "groups: [auditors]")];
    for sls in users.into_iter().chain([user("new", "group: remotes"), group("remotes", "")]) {
        host.refuses(&sls, "another identity source");
        assert_eq!(host.call(&["state.audit", "case"]).status, 6, "{sls}");
    }
    host.refuses(&state("group.absent", "auditors", ""), "another identity source");
}

#[test]
fn other_modes_see_them_and_never_shadow_them() {
    let host = host("zester", DIRECTORY);
    let converged =
        user("remote", "uid: 5001; gid: remotes") + &group("remotes", "") + &user("ana", "groups: auditors");
    host.apply(&converged).expect_unchanged();
    assert_eq!(host.call(&["user.info", "remote"]).local()["fullname"], "Remote");
    assert!(host.call(&["user.list_users"]).says("remote") && host.call(&["user.list_groups", "ana"]).says("auditors"));
    let before = host.account_files();
    for sls in [user("remote", "shell: /bin/bash"), user("bo", "groups: auditors"), group("remotes", "gid: 5009")] {
        host.apply(&sls).expect_failure("another identity source");
    }
    host.apply(&state("user.absent", "remote", "")).expect_failure("remove it there");
    assert_eq!(host.account_files(), before);
}

#[test]
fn they_can_join_local_groups_own_files_and_be_a_primary_group() {
    let sls = user("remote", "groups: [adm]; createhome: true") + &user("new", "gid: remotes");
    host("zester", DIRECTORY).round_trip(&sls, |host| {
        assert_eq!([host.groups_of("remote"), host.groups_of("new")], ["adm remotes", "remotes"]);
        assert_eq!(host.access("/home/remote"), "755 remote:remotes");
    });
}

#[test]
fn local_creates_a_local_account_of_the_same_name() {
    let host = host("salt", DIRECTORY);
    host.apply(&state("user.absent", "remote", "local: true")).expect_unchanged();
    host.round_trip(&(user("remote", "local: true; uid: 2500") + &group("auditors", "local: true")), |host| {
        assert!(host.record("passwd", "remote").contains(":2500:") && host.exists("/home/remote/.bashrc"));
        assert_eq!(host.field("passwd", "remote", 5), "/home/remote");
        assert_ne!(host.record("group", "auditors"), "");
    });
}
