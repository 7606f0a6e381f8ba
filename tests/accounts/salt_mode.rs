//! Salt's defaults, and the arguments that come from Salt.

use zester_testhost::{TestHost, json};

use crate::{Accounts, hash, host, only, user};

const BO: &str = "groupadd -g 3001 red; groupadd -g 3002 green; useradd -m -u 2001 -G red bo; chage -d 18000 bo";

#[test]
fn homes_are_made_groups_are_exact_and_optional_groups_are_joined() {
    host("salt", BO).round_trip(
        &(user("new", "") + &user("bo", "groups: [users]; optional_groups: [green, no]")),
        |host| {
            assert!(host.exists("/home/new/.bashrc"));
            assert_eq!(host.groups_of("bo"), "bo green users");
        },
    );
}

#[test]
fn a_minion_on_salts_own_configuration_is_in_salt_mode() {
    let host = TestHost::new();
    host.sh("mv /etc/zester /etc/salt");
    assert!(only(&host.apply(&user("new", "")))["warnings"].is_null() && host.exists("/home/new"));
}

#[test]
fn ids_change_only_when_allowed_and_the_former_group_is_kept() {
    let host = host("salt", BO);
    host.refuses(&user("bo", "uid: 2002"), "Changing uid (2001 -> 2002) not permitted, set allow_uid_change");
    host.refuses(&user("bo", "gid: green"), "-> 3002) not permitted, set allow_gid_change");
    host.round_trip(&user("bo", "uid: 2002; gid: green; allow_uid_change: true; allow_gid_change: true"), |host| {
        assert_eq!(host.sh("id -u bo; id -gn bo"), "2002\ngreen");
        assert_eq!(host.groups_of("bo"), "bo green red");
    });
}

#[test]
fn an_explicit_argument_means_the_same_in_zester_mode() {
    let host = host("zester", BO);
    host.refuses(&user("bo", "uid: 2002; allow_uid_change: false"), "not permitted");
    host.round_trip(&user("bo", "home: /srv/homes/bo; createhome: true"), |host| {
        assert_eq!(host.access("/srv/homes/bo"), "755 bo:bo");
    });
}

#[test]
fn a_preview_has_no_changes_and_takes_any_missing_group_as_pending() {
    let preview = only(&host("salt", "").preview(&user("new", "groups: [later]")).expect_pending());
    assert_eq!(preview["comment"], "User new set to be added (pending groups: later)");
    assert!(preview["changes"] == json!({}) && preview["warnings"].is_null());
}

#[test]
fn ageing_and_a_lock_are_all_set_by_the_first_run() {
    let arguments =
        "date: 19000; mindays: 2; maxdays: 90; warndays: 0; inactdays: 5; expire: 30000; password_lock: true";
    host("salt", "").round_trip(&user("new", &format!("password: {}; {arguments}", hash('a'))), |host| {
        assert_eq!(host.record("shadow", "new"), format!("new:!{}:19000:2:90:0:5:30000:", hash('a')));
    });
}

#[test]
fn locking_unlocking_and_emptying_keep_the_day_of_the_last_change() {
    let host = host("salt", &format!("{BO}; usermod -p '{}' -e 2050-01-01 bo; chage -d 18000 bo", hash('a')));
    let steps = [("password_lock: true", format!("!{}", hash('a'))), ("password_lock: false", hash('a'))];
    for (argument, field) in steps.into_iter().chain([("empty_password: true; expire: -1", String::new())]) {
        host.apply(&user("bo", argument)).expect_changed();
        assert!(host.record("shadow", "bo").starts_with(&format!("bo:{field}:18000:")), "{argument}");
    }
    assert_eq!(host.field("shadow", "bo", 7), "");
}

#[test]
fn unlocking_never_leaves_an_account_without_a_password() {
    let host = host("salt", BO);
    assert!(host.apply(&user("bo", "password_lock: false")).expect_unchanged().says("no password to unlock"));
    assert_eq!(host.field("shadow", "bo", 1), "!");
}

#[test]
fn a_password_that_is_not_enforced_is_set_only_once() {
    let host = host("salt", BO);
    host.apply(&user("bo", &format!("password: {}; enforce_password: false", hash('a')))).expect_changed();
    host.apply(&user("bo", &format!("password: {}; enforce_password: false", hash('b')))).expect_unchanged();
    assert_eq!(host.field("shadow", "bo", 1), hash('a'));
}

#[test]
fn hash_password_makes_a_hash_that_openssl_confirms_and_accepts_any_that_matches() {
    let (host, sls) = (host("salt", BO), user("bo", "password: 'open: sésame'; hash_password: true"));
    host.round_trip(&sls, |host| {
        let stored = host.field("shadow", "bo", 1);
        let salt = stored.split('$').nth(2).unwrap();
        assert_eq!(host.sh(&format!("openssl passwd -6 -salt {salt} 'open: sésame'")), stored);
    });
    host.sh("echo 'bo:open: sésame' | chpasswd -c YESCRYPT");
    host.apply(&sls).expect_unchanged();
    host.apply(&user("bo", "password: other; hash_password: true")).expect_changed();
}

#[test]
fn one_part_of_the_comment_changes_and_the_rest_keep_their_bytes() {
    let host = host("salt", &format!(r"{BO}; usermod -c $'J\xf6rg,1,,,a,b' bo"));
    let applied = host.round_trip(&user("bo", "workphone: 555"), |host| {
        host.sh(r"LC_ALL=C grep -aqF $':J\xf6rg,1,555,,a,b:' /etc/passwd");
    });
    assert_eq!(only(&applied)["changes"], json!({"workphone": "555"}));
    host.refuses(&user("bo", "fullname: 'Doe, Bo'"), "Unsupported char ',' in Doe, Bo");
}

#[test]
fn usergroup_and_unique_shape_a_new_user() {
    let sls = user("plain", "usergroup: false") + &user("twin", "uid: 2001; unique: false; nologinit: true");
    let host = host("salt", BO);
    host.round_trip(&(sls + &user("green", "groups: [green, red]")), |host| {
        assert_eq!(host.record("group", "plain"), "");
        assert_eq!([host.field("passwd", "twin", 2), host.field("passwd", "green", 3)], ["2001", "3002"]);
    });
    host.apply(&user("thief", "uid: 2001")).expect_failure("uid 2001 is already taken by user bo");
}

#[test]
fn a_new_user_is_listed_in_its_primary_group_only_along_with_others() {
    let host = host("salt", BO);
    host.apply(&(user("a", "gid: green; groups: [green]") + &user("b", "gid: green; groups: [green, red]")))
        .expect_changed();
    assert_eq!(host.field("group", "green", 3), "b");
}

#[test]
fn persist_home_moves_the_home_even_while_renumbering() {
    let host = host("salt", BO);
    for extra in ["", "uid: 2005; allow_uid_change: true"] {
        host.round_trip(&user("bo", &format!("home: /srv/new/bo; persist_home: true; {extra}")), |host| {
            assert!(host.access("/srv/new/bo/.bashrc").ends_with("bo:bo") && !host.exists("/home/bo"));
        });
    }
}

#[test]
fn a_new_user_gets_its_namesake_among_the_optional_groups_as_the_primary_one() {
    let host = host("salt", "groupadd -g 2345 ana");
    host.apply(&user("ana", "optional_groups: [ana, daemon, missing]")).expect_changed();
    assert_eq!(host.sh("id -g ana; id -Gn ana"), "2345\nana daemon");
}
