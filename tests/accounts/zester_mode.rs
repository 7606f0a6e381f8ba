//! The default mode.

use zester_testhost::{TestHost, json};

use crate::{Accounts, group, hash, host, only, state, user};

const ANA: &str = "groupadd -g 3001 red; groupadd -g 3002 green; groupadd -g 3003 blue
    useradd -m -u 2001 -s /bin/sh -c Ana -G red ana";

#[test]
fn the_name_defaults_to_the_id_and_createhome_makes_the_home() {
    let sls = "appuser:\n  user.present:\n    - shell: /bin/bash\n    - home: /home/appuser\n    - createhome: true\n";
    let created = host("zester", "").round_trip(sls, |host| {
        assert!(host.record("passwd", "appuser").ends_with(":/home/appuser:/bin/bash"));
        assert!(host.access("/home/appuser/.bashrc").ends_with("appuser:appuser"));
    });
    assert_eq!(only(&created)["details"], json!({"action": "created", "username": "appuser"}));
    assert_eq!(only(&created)["changes"]["shell"], "/bin/bash");
}

#[test]
fn a_system_account_gets_a_low_uid() {
    let sls = user("prometheus", "system: true; shell: /usr/sbin/nologin; home: /var/lib/prometheus; createhome: true");
    host("zester", "").round_trip(&sls, |host| {
        assert!(host.field("passwd", "prometheus", 2).parse::<u32>().unwrap() < 1000);
        assert!(host.exists("/var/lib/prometheus"));
    });
}

#[test]
fn a_full_declaration_takes_one_useradd_and_a_string_requisite() {
    let host = host("zester", "groupadd -g 1500 staffers; groupadd wheel");
    let arguments =
        "uid: 1500; gid: 1500; home: /opt/deploy; shell: /bin/bash; createhome: true; fullname: Deploy User;
        groups: [docker, wheel]; optional_groups: [sudo]; require: ['group.present:docker']";
    let (reply, commands) = host.traced(&(user("deploy", arguments) + "docker: group.present\n"), &[]);
    reply.expect_changed();
    assert_eq!(commands.iter().map(|it| it.split(' ').next().unwrap()).collect::<Vec<_>>(), ["groupadd", "useradd"]);
    assert_eq!(host.record("passwd", "deploy"), "deploy:x:1500:1500:Deploy User:/opt/deploy:/bin/bash");
    assert_eq!(host.groups_of("deploy"), "docker staffers wheel");
}

#[test]
fn a_user_is_created_and_purged_ad_hoc() {
    let host = host("zester", "");
    let words = ["user.present", "deploy", "uid=1500", "home=/opt/deploy", "shell=/bin/bash", "createhome=true"];
    host.call(&words).expect_changed();
    assert!(host.access("/opt/deploy").ends_with("deploy:deploy"));
    host.call(&["user.present", "deploy", "groups=staff"]).expect_changed();
    assert_eq!(host.groups_of("deploy"), "deploy staff");
    host.call(&["user.absent", "deploy", "purge=true"]).expect_changed();
    assert!(!host.exists("/opt/deploy") && host.record("passwd", "deploy").is_empty());
}

#[test]
fn no_home_is_made_by_default_and_1_and_0_are_booleans() {
    let host = host("zester", "");
    host.apply(&(user("a", "") + &user("b", "createhome: 0") + &user("c", "createhome: 1"))).expect_changed();
    assert_eq!(["/home/a", "/home/b", "/home/c"].map(|home| host.exists(home)), [false, false, true]);
}

#[test]
fn a_gid_is_an_integer_a_string_of_digits_or_a_name_and_never_negative() {
    let host = host("zester", ANA);
    for (gid, expected) in [("3001", "3001"), ("'3002'", "3002"), ("blue", "3003")] {
        host.apply(&user("ana", &format!("gid: {gid}"))).expect_changed();
        assert_eq!(host.field("passwd", "ana", 3), expected);
    }
    for gid in ["-1", "'-5'", "1.5", "[red]", "4294967296"] {
        host.refuses(&user("ana", &format!("gid: {gid}")), "'gid' must be a group's name or a non-negative gid");
    }
}

#[test]
fn a_named_gid_beats_primary_group_which_beats_a_numeric_gid() {
    let host = host("zester", ANA);
    host.apply(&user("ana", "gid: green; primary_group: blue")).expect_changed();
    assert_eq!(host.field("passwd", "ana", 3), "3002");
    host.apply(&user("ana", "gid: 3002; primary_group: blue")).expect_changed();
    assert_eq!(host.groups_of("ana"), "blue red");
}

#[test]
fn a_list_is_one_string_or_mixed_scalars_and_never_nested() {
    let host = host("zester", &format!("{ANA}; echo 77:x:3077: >>/etc/group; echo '77:!::' >>/etc/gshadow"));
    host.apply(&user("ana", "groups: green")).expect_changed();
    host.apply(&user("ana", "groups: [blue, 77]")).expect_changed();
    assert_eq!(host.groups_of("ana"), "77 ana blue green red");
    host.refuses(&user("ana", "groups: [red, [green]]"), "'groups' must be");
    host.refuses(&user("ana", "groups: [{red: 1}]"), "'groups' must be");
}

#[test]
fn unset_zero_and_empty_attributes_are_not_compared_and_start_no_program() {
    let host = host("zester", ANA);
    for arguments in ["", "uid: 0; gid: 0; home: ''; shell: ''; fullname: ''", "uid: 2001; gid: ana; groups: [red]"] {
        let (reply, commands) = host.traced(&user("ana", arguments), &[]);
        assert!(only(&reply.expect_unchanged())["details"].is_null() && commands.is_empty(), "{commands:?}");
    }
    assert_eq!(host.call(&["state.runs"]).local(), json!([]));
}

#[test]
fn one_usermod_gets_only_the_attributes_that_drifted() {
    let host = host("zester", ANA);
    let sls = user("ana", "uid: 2002; gid: ana; home: /home/ana; shell: /bin/bash; fullname: Ana; groups: [red, blue]");
    let (reply, commands) = host.traced(&sls, &[]);
    assert_eq!(commands, ["usermod --uid=2002 --shell=/bin/bash -a -G blue -- ana"]);
    assert_eq!(only(&reply)["changes"], json!({"groups": ["ana", "blue", "red"], "shell": "/bin/bash", "uid": 2002}));
    assert_eq!(only(&reply)["details"], json!({"action": "modified", "username": "ana"}));
}

#[test]
fn other_groups_stay_unless_remove_groups_is_set_and_optional_ones_are_only_kept() {
    let host = host("zester", ANA);
    host.apply(&user("ana", "groups: [green, users]; optional_groups: [blue, nosuch]")).expect_changed();
    assert_eq!(host.groups_of("ana"), "ana green red users");
    host.apply(&user("ana", "remove_groups: true")).expect_unchanged();
    host.round_trip(&user("ana", "groups: [green]; optional_groups: [red, blue]; remove_groups: true"), |host| {
        assert_eq!(host.groups_of("ana"), "ana green red");
    });
}

#[test]
fn a_missing_primary_group_is_drift_and_fails_before_usermod() {
    let (host, sls) = (host("zester", ANA), user("ana", "gid: nosuch; shell: /bin/bash"));
    assert!(host.preview(&sls).expect_pending().says("Applying this would fail"));
    let (reply, commands) = host.traced(&sls, &[]);
    reply.expect_failure("group(s) are not present: nosuch");
    assert!(commands.is_empty());
}

#[test]
fn accounts_that_an_earlier_state_would_create_or_remove_count_in_a_preview() {
    let host = host("zester", "useradd -u 2001 -N -g $(groupadd old; echo old) leaver");
    let sls = group("ops", "gid: 3100") + &state("user.absent", "leaver", "") + &state("group.absent", "old", "");
    let sls = sls + &user("ana", "uid: 2001; gid: 3100; groups: [ops]") + &group("dev", "members: [ana]");
    let sls = sls + &state("file.managed", "/srv/own", "user: ana; group: ops; contents: x");
    let preview = host.preview(&sls).expect_pending();
    assert!(preview.states().iter().all(|state| state["result"].is_null() && state["warnings"].is_null()), "{preview}");
    host.round_trip(&sls, |host| assert!(host.access("/srv/own").ends_with("ana:ops")));
}

#[test]
fn a_password_is_compared_and_never_shown_and_an_empty_one_is_drift() {
    let host = host("zester", &format!("{ANA}; passwd -d ana"));
    let sls = user("ana", &format!("password: {}", hash('p')));
    assert!(!host.preview(&sls).says("ppp"));
    let applied = host.round_trip(&sls, |host| assert_eq!(host.field("shadow", "ana", 1), hash('p')));
    assert_eq!(only(&applied)["changes"]["passwd"], "XXX-REDACTED-XXX");
    assert_eq!(host.field("shadow", "ana", 1), "");
}

#[test]
fn a_creation_that_loses_a_race_modifies_and_revert_keeps_the_winners_account() {
    let host = host("zester", "");
    host.wrap("useradd", r#"$real -m -s /bin/dash ana; exec $real "$@""#);
    let applied = host.apply(&user("ana", "shell: /bin/bash; createhome: true")).expect_changed();
    assert_eq!(only(&applied)["details"]["action"], "modified");
    host.revert().expect_changed();
    assert_eq!(host.field("passwd", "ana", 6), "/bin/dash");
    assert!(host.exists("/home/ana/.bashrc"));
}

#[test]
fn a_busy_account_lock_is_retried() {
    let host = host("zester", "");
    let busy = "echo 'useradd: cannot lock /etc/passwd; try again later.' >&2; exit 1";
    host.wrap("useradd", &format!(r#"mkdir /run/tried && {{ {busy}; }}; exec $real "$@""#));
    host.apply(&user("ana", "uid: 2001")).expect_changed();
    assert_eq!(host.field("passwd", "ana", 2), "2001");
}

#[test]
fn values_that_could_be_options_or_break_a_record_are_refused() {
    let host = host("zester", "");
    for name in ["'-o'", "'a:b'", "'a,b'", "'../a'", "''"] {
        host.refuses(&format!("x:\n  user.present:\n    - name: {name}\n"), "'name' m");
    }
    let arguments = ["shell: -x", "home: '/a:b'", r#"fullname: "a\nb""#, "groups: ['-r']", "groups: 'a,b'", "gid: -x"];
    for argument in arguments.into_iter().chain([r#"password: "x\nroot:y""#, "uid: 4294967295", "maxdays: -2"]) {
        host.refuses(&user("ana", argument), &format!("'{}' m", argument.split(':').next().unwrap()));
    }
    host.refuses(&user("ana", "group: users"), "write 'primary_group'");
    host.refuses(&user("ana", "shel: /bin/sh"), "Did you mean 'shell'?");
    host.apply(&user("ana", "fullname: --root")).expect_changed();
    assert_eq!(host.field("passwd", "ana", 4), "--root");
}

#[test]
fn only_an_unset_mode_warns_where_salt_would_differ() {
    let host = TestHost::new();
    host.sh(ANA);
    let warnings = |sls: &str| only(&host.preview(sls))["warnings"].clone();
    let cases = [
        ("createhome", user("new", "")),
        ("remove_groups", user("ana", "groups: [blue]")),
        ("optional_groups", user("ana", "optional_groups: [blue]")),
        ("allow_uid_change", user("ana", "uid: 2002; groups: []")),
        ("allow_gid_change", user("ana", "gid: blue")),
    ];
    for (argument, sls) in &cases {
        let warned = warnings(sls);
        assert_eq!(warned.as_array().map(Vec::len), Some(1), "{sls}");
        assert!(
            [&format!("'{argument}'"), "account_mode"].iter().all(|it| warned.to_string().contains(it)),
            "{warned}"
        );
    }
    assert!(warnings(&user("ana", "shell: /bin/bash; groups: [red, blue]")).is_null());
    assert!(warnings(&user("new", "createhome: false")).is_null());
    assert!(warnings(&cases[0].1).to_string().contains("No home is made; Salt would make /home/new."));
    assert!(warnings(&user("new", "home: /srv")).is_null());
    let ad_hoc = only(&host.call(&["user.present", "deploy"]));
    assert!(ad_hoc["warnings"].is_null());
    assert_eq!(ad_hoc["comment"], "New user deploy created, without a home directory");
    host.configure("account_mode: zester");
    assert!(warnings(&cases[0].1).is_null());
}

#[test]
fn absent_leaves_the_home_and_is_a_no_op_for_a_missing_user() {
    let host = host("zester", "useradd -m olduser");
    let removed = host.round_trip("olduser:\n  user.absent: []\n", |host| {
        assert!(host.record("passwd", "olduser").is_empty() && host.exists("/home/olduser"));
    });
    assert_eq!(only(&removed)["changes"], json!({"olduser group": "removed", "olduser": "removed"}));
    assert_eq!(only(&removed)["details"], json!({"action": "deleted", "username": "olduser", "purge": false}));
}

#[test]
fn purge_removes_the_home_and_the_mail_after_a_required_command() {
    let host = host("zester", "useradd -m appuser; install -o appuser /dev/null /var/mail/appuser");
    let stop = "stop-app-service:\n  cmd.run:\n    - name: id appuser\n";
    let sls = state("user.absent", "appuser", "purge: true; require: ['cmd.run:stop-app-service']") + stop;
    let (reply, commands) = host.traced(&sls, &[]);
    assert_eq!(reply.expect_changed().state("user.absent-appuser")["details"]["purge"], true);
    assert_eq!(commands.last().unwrap(), "userdel -r -- appuser");
    assert!(!host.exists("/home/appuser") && !host.exists("/var/mail/appuser"));
}

#[test]
fn purge_keeps_a_home_that_is_shared_or_someone_elses() {
    let host = host("zester", "useradd -m a; useradd -d /home/a b; mkdir /srv/roots; useradd -d /srv/roots c");
    assert!(host.apply(&state("user.absent", "a", "purge: true; force: true")).expect_changed().says("the home of b"));
    assert!(host.apply(&state("user.absent", "c", "purge: true")).expect_changed().says("belongs to someone else"));
    assert!(host.exists("/home/a/.bashrc") && host.exists("/srv/roots"));
}

#[test]
fn a_watch_does_not_make_a_converged_account_change() {
    let (host, watch) = (host("zester", ANA), "watch: [{test: poke}]");
    let sls = state("user.absent", "ghost", watch) + &user("ana", watch) + "poke: test.succeed_with_changes\n";
    let (reply, commands) = host.traced(&sls, &[]);
    assert!(reply.status == 0 && commands.is_empty(), "{reply}");
}

#[test]
fn force_removes_a_user_that_has_a_process() {
    let host = host("zester", ANA);
    host.occupy("ana");
    host.apply(&state("user.absent", "ana", "purge: true")).expect_failure("used by process");
    assert!(host.exists("/home/ana/.bashrc"));
    host.apply(&state("user.absent", "ana", "force: true")).expect_changed();
    assert_eq!(host.record("passwd", "ana"), "");
}
