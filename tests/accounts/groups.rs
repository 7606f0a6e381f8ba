use zester_testhost::json;

use crate::{Accounts, group, host, only, state};

const CREW: &str = "groupadd -g 3001 crew; useradd -G crew a; useradd -G crew b; useradd c; useradd -N -g crew d";

#[test]
fn a_group_is_created_with_its_gid_and_members() {
    let sls = group("ops", "gid: 3100; members: [c, a]") + &group("sys1", "system: true; addusers: b");
    let created = host("zester", CREW).round_trip(&sls, |host| {
        assert_eq!(host.record("group", "ops"), "ops:x:3100:c,a");
        assert!(host.field("group", "sys1", 2).parse::<u32>().unwrap() < 1000);
    });
    let ops = created.state("group.present-ops");
    assert_eq!(ops["changes"], json!({"name": "ops", "passwd": "x", "gid": 3100, "members": ["c", "a"]}));
    assert_eq!(ops["details"], json!({"action": "created", "group": "ops"}));
}

#[test]
fn members_are_exact_while_addusers_and_delusers_leave_others_alone() {
    let host = host("zester", CREW);
    for (arguments, members) in [("members: [c, b]", "c,b"), ("members: []", ""), ("addusers: c; delusers: a", "b,c")] {
        host.round_trip(&group("crew", arguments), |host| assert_eq!(host.field("group", "crew", 3), members));
    }
    host.apply(&group("crew", "gid: 0; members: [b, a]; system: true")).expect_unchanged();
    host.refuses(&group("crew", "members: [a]; addusers: [c]"), "Conflicting options");
    host.refuses(&group("crew", "addusers: [c]; delusers: [c]"), "added and deleted simultaneously");
}

#[test]
fn renumbering_takes_primary_users_along_and_back() {
    let host = host("zester", CREW);
    host.round_trip(&group("crew", "gid: 3002"), |host| assert_eq!(host.field("passwd", "d", 3), "3002"));
    host.apply(&group("crew", "gid: 100")).expect_failure("already taken by group users");
    host.round_trip(&group("alias", "gid: 3001; non_unique: true"), |_| {});
}

#[test]
fn an_unknown_member_fails_and_what_did_change_is_reported() {
    let host = host("zester", CREW);
    let failed = host.apply(&group("crew", "addusers: [ghost, c]")).expect_failure("ghost");
    assert_eq!(only(&failed)["changes"]["members"], json!(["a", "b", "c"]));
    assert_eq!(only(&failed)["changes"]["Failed"], json!({"addusers": ["ghost", "c"]}));
    host.revert().expect_changed();
    assert_eq!(host.field("group", "crew", 3), "a,b");
}

#[test]
fn a_creation_that_loses_a_race_modifies() {
    let host = host("zester", CREW);
    host.wrap("groupadd", r#"$real -g 3200 ops; exec $real "$@""#);
    assert_eq!(only(&host.apply(&group("ops", "members: [a]")))["details"]["action"], "modified");
    host.revert().expect_changed();
    assert_eq!(host.record("group", "ops"), "ops:x:3200:");
}

#[test]
fn a_removed_group_comes_back_in_its_place_with_its_password_and_administrators() {
    let host = host("zester", &format!("groupadd ops; {CREW}; gpasswd -A a -M b,c ops; groupmod -p sealed ops"));
    host.round_trip(&state("group.absent", "ops", ""), |host| assert_eq!(host.record("gshadow", "ops"), ""));
    host.apply(&state("group.absent", "crew", "")).expect_failure("primary group of d");
}
