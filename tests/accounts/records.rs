//! Unusual values in the account files, and unusual tools.

use zester_testhost::json;

use crate::{Accounts, group, host, user};

#[test]
fn a_password_of_marks_alone_is_stored_as_it_is() {
    let host = host("zester", "useradd ana");
    for (name, field) in [("new", "!!"), ("ana", "!!"), ("ana", "!"), ("ana", "!*"), ("ana", "*")] {
        let sls = user(name, &format!("password: '{field}'"));
        host.apply(&sls).expect_changed();
        assert_eq!(host.field("shadow", name, 1), field);
        host.apply(&sls).expect_unchanged();
    }
    host.apply(&user("new", "password: '*'; enforce_password: false")).expect_changed();
}

#[test]
fn a_day_may_be_a_date() {
    let host = host("zester", "useradd ana");
    host.round_trip(&user("ana", "expire: 2030-01-01; date: '1970-01-11'"), |host| {
        assert_eq!([2, 7].map(|index| host.field("shadow", "ana", index)), ["10", "21915"]);
    });
    host.call(&["shadow.set_expire", "ana", "1971-01-01"]).expect_success();
    assert_eq!(host.field("shadow", "ana", 7), "365");
    host.refuses(&user("ana", "expire: '2030-02-30'"), "YYYY-MM-DD");
}

#[test]
fn a_home_that_is_a_device_is_left_alone() {
    let host = host("salt", "useradd -d /dev/null old");
    host.round_trip(&(user("old", "shell: /bin/false") + &user("new", "home: /dev/null")), |host| {
        assert_eq!(host.field("passwd", "new", 5), "/dev/null");
        assert_eq!(host.sh("stat -c '%F %U' /dev/null"), "character special file root");
    });
}

#[test]
fn a_malformed_line_is_named_and_stops_only_its_own_account() {
    let host = host(
        "zester",
        "useradd ana; sed -i '/^ana:/d; 1i ana:!:1:2' /etc/shadow
         sed -i '2i bob:x:none:100::/:/bin/sh' /etc/passwd; sed -i '3i crew:x:4000:ana:extra' /etc/group",
    );
    host.refuses(&user("ana", "password: '*'"), "line 1 of /etc/shadow");
    host.refuses(&user("bob", ""), "line 2 of /etc/passwd");
    host.refuses("bob: user.absent", "line 2 of /etc/passwd");
    for sls in [&group("crew", ""), "crew: group.absent", &user("new", "groups: [crew]")] {
        host.refuses(sls, "line 3 of /etc/group");
    }
    host.apply(&user("new", "")).expect_changed();
}

#[test]
fn mindays_fails_before_any_change_where_chage_lacks_it() {
    let host = host("zester", "");
    host.wrap("chage", "$real \"$@\" | sed /mindays/d");
    let before = host.account_files();
    host.apply(&user("ana", "mindays: 1")).expect_failure("'mindays' cannot be set");
    assert_eq!(host.account_files(), before);
}

#[test]
fn the_list_of_all_users_has_their_groups() {
    let host = host("zester", "useradd -G users,staff ana");
    let users = host.call(&["user.getent"]).local();
    let ana = users.as_array().unwrap().iter().find(|user| user["name"] == "ana").unwrap();
    assert_eq!(ana["groups"], json!(["ana", "staff", "users"]));
}
