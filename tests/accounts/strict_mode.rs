//! The mode in which an account change never surprises.

use zester_testhost::json;

use crate::{Accounts, group, host, only, state, user};

const APP: &str = "groupadd -g 3001 red; groupadd -g 3002 green; groupadd -g 3003 blue
    useradd -m -u 2001 -s /bin/sh -G red app";

#[test]
fn a_group_a_user_and_a_directory_are_previewed_created_and_reverted() {
    let arguments = "uid: 890; group: app; groups: [adm]; shell: /usr/sbin/nologin; home: /var/lib/app; system: true";
    let sls = group("app", "gid: 890; system: true")
        + &user("app", &format!("{arguments}; require: [{{group: app}}]"))
        + &state("file.directory", "/var/lib/app", "user: app; mode: '0750'; require: [{user: app}]");
    let host = host("strict", "");
    host.round_trip(&sls, |host| assert_eq!(host.access("/var/lib/app"), "750 app:root"));
    let expected = [
        "groupadd --gid=890 --system -- app",
        "useradd --uid=890 --gid=890 --shell=/usr/sbin/nologin --home-dir=/var/lib/app --groups=adm --system -M -- app",
    ];
    assert_eq!(host.traced(&sls, &[]).1, expected);
    assert_eq!(host.traced(&sls, &[]).1, [""; 0]);
}

#[test]
fn strict_comes_from_a_state_an_argument_or_a_flag_and_nothing_loosens_a_host() {
    let (lax, renumber, refusal) = (host("salt", APP), "uid: 2002; allow_uid_change: true", "refused in strict mode");
    lax.refuses(&user("app", &format!("{renumber}; strict: true")), refusal);
    lax.apply_with(&user("app", renumber), &["strict=true"]).expect_failure(refusal);
    lax.apply_with(&user("app", &format!("{renumber}; strict: false")), &["--strict"]).expect_failure(refusal);
    lax.call(&["user.present", "app", "uid=2002", "strict=true"]).expect_failure(refusal);
    host("strict", APP).apply_with(&user("app", "uid: 2002; strict: false"), &["strict=false"]).expect_failure(refusal);
}

#[test]
fn a_name_has_a_narrow_form() {
    let host = host("strict", "");
    for name in ["App", "9app", "a.b", "app$", "é", &"a".repeat(33)] {
        host.refuses(&user(name, ""), "must match [a-z_][a-z0-9_-]*");
    }
    host.refuses(&user("app", "groups: [Staff]"), "'groups' must match");
    host.apply(&user(&format!("_{}-9", "a".repeat(29)), "")).expect_changed();
}

#[test]
fn a_uid_is_from_1_to_4294967294() {
    let host = host("strict", "");
    for uid in ["0", "4294967295", "-1"] {
        host.refuses(&user("app", &format!("uid: {uid}")), "'uid' must be");
    }
    host.preview(&user("app", "uid: 4294967294")).expect_pending();
}

#[test]
fn home_and_shell_obey_the_path_rules_even_when_computed() {
    let host = host("strict", "");
    for path in ["rel", "/", "/a/", "/a//b", "/a/./b", "/a/../b", "/a:b", "/a,b", r"/a\tb", r"/a\0"] {
        host.apply(&user("app", &format!("home: \"{path}\""))).expect_failure("'home' m");
    }
    host.refuses(&user("app", "shell: {{ '/bin/' ~ '../sh' }}"), "'shell' may not");
    host.apply(&user("app", "shell: /not/in/etc/shells")).expect_changed();
}

#[test]
fn other_arguments_are_errors() {
    let host = host("strict", APP);
    let others = ["password: x", "password_lock: true", "expire: 1", "persist_home: true", "unique: false"];
    for argument in others.into_iter().chain(["optional_groups: [red]", "remove_groups: true", "primary_group: red"]) {
        host.refuses(&user("app", argument), "is refused in strict mode");
    }
    host.refuses(&user("app", "move_home: true"), "invalid keyword argument");
    host.refuses(&state("user.absent", "app", "purge: true"), "refused in strict mode");
    host.refuses(&state("user.absent", "app", "force: true"), "refused in strict mode");
    host.refuses(&state("user.absent", "app", "password_hash: {secret: a.age}"), "'password_hash' is an invalid");
    host.apply(&user("app", "gid: 3002; createhome: false; fullname: App; remove_groups: false")).expect_changed();
}

#[test]
fn create_home_and_system_matter_only_at_creation() {
    let host = host("strict", "");
    host.apply(&(user("with", "create_home: true") + &user("without", ""))).expect_changed();
    assert!(host.exists("/home/with") && !host.record("group", "without").is_empty());
    host.apply(&user("without", "create_home: true; system: true")).expect_unchanged();
    assert!(!host.exists("/home/without"));
}

#[test]
fn one_usermod_adds_only_missing_groups_and_never_moves_the_home() {
    let host = host("strict", APP);
    let (reply, commands) =
        host.traced(&user("app", "group: blue; groups: [green]; shell: /bin/bash; home: /srv/a"), &[]);
    reply.expect_changed();
    assert_eq!(commands, ["usermod --gid=3003 --shell=/bin/bash --home=/srv/a -a -G green -- app"]);
    assert_eq!(host.groups_of("app"), "blue green red");
    assert!(host.exists("/home/app") && !host.exists("/srv/a"));
}

#[test]
fn renumbering_a_used_uid_a_namesake_group_and_a_missing_group_are_refused() {
    let host = host("strict", APP);
    host.refuses(&user("app", "uid: 2002; shell: /bin/bash"), "Changing uid (2001 -> 2002) is refused");
    host.refuses(&user("new", "uid: 2001"), "already taken by user app");
    host.refuses(&user("red", ""), "declare 'group: red'");
    host.refuses(&user("new", "group: nosuch"), "not present: nosuch");
    host.refuses(&user("new", "gid: 3999"), "not present: 3999");
    host.refuses(&user("app", "groups: [nosuch]"), "not present: nosuch");
    host.refuses(&user("new", "group: red; groups: [red]"), "may not repeat the primary group");
    host.refuses(&user("new", "gid: 3001; groups: [red]"), "may not repeat the primary group");
    host.preview(&(group("new", "") + &user("new", "require: [{group: new}]"))).expect_failure("declare 'group: new'");
}

#[test]
fn a_preview_defers_only_to_a_direct_requisite_that_creates_the_account() {
    let (host, ops) = (host("strict", ""), group("ops", ""));
    host.preview(&(ops.clone() + &user("new", "group: ops; require: [{group: ops}]"))).expect_pending();
    let chain = ops.clone() + &state("test.nop", "link", "require: [{group: ops}]");
    let earlier = [
        chain + &user("new", "group: ops; require: [{test: link}]"),
        ops.clone() + &user("new", "groups: [ops]"),
        state("group.absent", "ops", "") + &user("new", "group: ops; require: [{group: ops}]"),
    ];
    earlier.iter().for_each(|sls| drop(host.preview(sls).expect_failure("has to be a direct requisite")));
    host.preview(&(ops + &state("file.directory", "/srv/ops", "group: ops"))).expect_failure("ops");
    host.apply(&earlier[0]).expect_changed();
}

#[test]
fn removal_keeps_the_files_and_says_so() {
    let host = host("strict", &format!("{APP}; install -o app /dev/null /var/mail/app"));
    let (reply, commands) = host.traced(&state("user.absent", "app", ""), &[]);
    assert_eq!(commands, ["userdel -- app"]);
    assert!(reply.says("all files owned by uid 2001 remain") && only(&reply)["changes"]["app group"] == "removed");
    assert!(host.exists("/home/app") && host.exists("/var/mail/app"));
}

#[test]
fn root_and_the_accounts_behind_the_run_are_never_removed() {
    let host = host("strict", &format!("{APP}; useradd -o -u 0 toor"));
    host.refuses(&state("user.absent", "root", ""), "it is root");
    host.refuses(&state("user.absent", "toor", ""), "it is root");
    for prefix in ["SUDO_USER=app", "SUDO_UID=2001"] {
        host.try_sh(&format!("{prefix} zester-call --local user.absent app")).expect_failure("started this run");
    }
    assert_eq!(host.field("passwd", "app", 2), "2001");
}

#[test]
fn a_failed_command_is_a_possible_change_and_dependents_do_not_run() {
    let host = host("strict", APP);
    host.occupy("app");
    let sls = user("app", "home: /srv/a") + &group("later", "require: [{user: app}]");
    let failed = host.apply(&sls).expect_failure("used by process").state("user.present-app");
    assert_eq!((&failed["possibly_changed"], &failed["changes"]), (&json!(true), &json!({})));
    assert_eq!(host.record("group", "later"), "");
    assert_eq!(only(&host.apply(&state("user.absent", "app", "")))["possibly_changed"], true);
}

#[test]
fn a_command_that_succeeds_without_effect_fails_verification() {
    let host = host("strict", APP);
    ["useradd", "usermod", "userdel", "groupadd", "groupdel"].into_iter().for_each(|tool| host.wrap(tool, "exit 0"));
    host.apply(&user("app", "shell: /bin/bash")).expect_failure("could not be changed: shell");
    host.apply(&user("new", "")).expect_failure("Failed to create new user new");
    host.apply(&group("new", "")).expect_failure("Failed to create new group new");
    host.apply(&state("user.absent", "app", "")).expect_failure("still there");
    host.apply(&state("group.absent", "blue", "")).expect_failure("still there");
}

#[test]
fn a_group_is_never_modified_and_a_used_one_never_removed() {
    let host = host("strict", APP);
    host.refuses(&group("red", "gid: 3009"), "(3001 -> 3009) is refused");
    host.refuses(&group("new", "gid: 3001"), "already taken by group red");
    host.refuses(&group("new", "gid: 0"), "'gid' must be from 1");
    host.refuses(&group("red", "members: []"), "'members' is refused");
    host.refuses(&state("group.absent", "root", ""), "refused in strict mode");
    host.refuses(&state("group.absent", "app", ""), "primary group of app");
}
