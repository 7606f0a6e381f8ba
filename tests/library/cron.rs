use zester_testhost::{TestHost, json};

const MARK: &str = "# Lines below here are managed by Salt, do not edit";

#[test]
fn jobs_and_variables_are_written_as_salt_writes_them_and_reverted() {
    let host = TestHost::new();
    host.sh("echo '1 2 * * * by hand' | crontab -");
    let sls = "
nightly:
  cron.present: [{name: backup --all}, {special: '@daily'}, {identifier: backup}]
date > /tmp/now:
  cron.present: [{minute: 5}, {comment: the time}, {commented: true}]
MAILTO:
  cron.env_present: [{value: ''}]
";
    host.round_trip(sls, |host| {
        let managed = "MAILTO=\"\"\n# the time SALT_CRON_IDENTIFIER:date > /tmp/now\n#DISABLED#5 * * * * date > /tmp/now\n\
            # SALT_CRON_IDENTIFIER:backup\n@daily backup --all";
        assert_eq!(host.sh("crontab -l"), format!("1 2 * * * by hand\n{MARK}\n{managed}"));
    });
}

#[test]
fn an_identifier_lets_the_command_change_and_a_random_field_stays() {
    let host = TestHost::new();
    let job = |command| format!("job:\n  cron.present: [{{name: {command}}}, {{identifier: job}}, {{minute: random}}]");
    host.apply(&job("old")).expect_changed();
    let first = host.sh("crontab -l");
    host.apply(&job("new")).expect_changed();
    assert_eq!(host.sh("crontab -l"), first.replace("old", "new"));
}

#[test]
fn removal_keeps_every_other_line() {
    let host = TestHost::new();
    host.sh(&format!("printf '{MARK}\\nA=1\\n1\\t1 * * * caf\\351\\n2 2 * * * gone\\n# last words\\n' | crontab -"));
    host.round_trip("gone: cron.absent\nA: cron.env_absent", |host| {
        assert_eq!(host.sh("crontab -l | iconv -f latin1 -t utf8"), format!("{MARK}\n1 1 * * * café\n# last words"));
    });
}

#[test]
fn a_schedule_that_cron_refuses_fails_and_changes_nothing() {
    let host = TestHost::new();
    let before = host.snapshot();
    host.apply("job:\n  cron.present: [{minute: 99}]").expect_failure("bad minute");
    host.apply("job:\n  cron.present: [{name: \"a\\n* * * * * b\"}]").expect_failure("single line");
    host.assert_is(&before);
}

#[test]
fn a_value_that_would_become_something_else_is_refused() {
    let host = TestHost::new();
    let before = host.snapshot();
    for (state, text) in [
        ("cron.env_present: [name: '1 1 * * * echo #', value: x]", "variable's name"),
        ("cron.env_present: [name: 'A=B', value: x]", "variable's name"),
        ("cron.env_present: [value: \"x\\ry\"]", "single line"),
        ("cron.present: [name: \"x\\0y\"]", "NUL"),
        ("cron.present: [minute: '#']", "one job"),
        ("cron.present: [minute: '@daily']", "one job"),
        ("cron.present: [special: daily]", "one job"),
        ("cron.present: [comment: 'SALT_CRON_IDENTIFIER:other']", "identifier"),
    ] {
        host.apply(&format!("job: {{{state}}}")).expect_failure(text);
    }
    host.assert_is(&before);
}

#[test]
fn comments_stay_as_they_are_written() {
    let host = TestHost::new();
    let old = "# SALT_CRON_IDENTIFIER:off\n#1 1 * * * off";
    let kept = "##\n# SALT_CRON_IDENTIFIER:copy\n# 2 2 * * * copy --all\n2 2 * * * copy";
    host.write("/run/tab", format!("{MARK}\n{kept}\n{old}\n# SALT_CRON_IDENTIFIER:on\n@daily on\n"))
        .sh("crontab /run/tab");
    host.apply("copy: {cron.present: [minute: 2, hour: 2]}").expect_unchanged();
    host.round_trip(
        "on-: {cron.absent: [identifier: 'on']}\nnew: {cron.present: [comment: \"#1\\n\\n  2\"]}",
        |host| {
            let new = "# #1\n# \n#   2 SALT_CRON_IDENTIFIER:new\n* * * * * new";
            assert_eq!(host.sh("crontab -l"), format!("{MARK}\n{kept}\n{new}\n{old}"));
        },
    );
}

#[test]
fn a_job_that_is_there_twice_settles() {
    let host = TestHost::new();
    host.sh(&format!("printf '{MARK}\\n1 1 * * * twin\\n2 2 * * * twin\\n' | crontab -"));
    host.round_trip("twin: cron.absent", |host| assert_eq!(host.sh("crontab -l"), MARK));
    host.round_trip("twin: {cron.present: [minute: 3]}", |host| assert!(host.sh("crontab -l").contains("2 2 * * *")));
}

#[test]
fn suses_spool_is_used_and_an_unknown_one_is_left_alone() {
    let host = TestHost::new();
    let script = "#!/bin/sh\ntab=$(echo /var/spool/cron/*/root)\nif [ $3 = -l ]; then cat $tab; else cat >$tab; fi\n";
    host.write("/usr/local/bin/crontab", script).sh("chmod +x /usr/local/bin/crontab; rm -r /var/spool/cron");
    host.write("/var/spool/cron/tabs/root", "@daily old\n");
    host.round_trip("new: cron.present", |host| {
        assert!(host.read("/var/spool/cron/tabs/root").starts_with("@daily old\n#"))
    });
    host.sh("mv /var/spool/cron/{tabs,elsewhere}");
    host.apply("new: cron.present").expect_failure("knows no other place");
    assert_eq!(host.read("/var/spool/cron/elsewhere/root"), "@daily old\n");
}

#[test]
fn a_crontab_is_listed() {
    let host = TestHost::new();
    let managed = "A=1\n# why SALT_CRON_IDENTIFIER:b\n#DISABLED#@daily b\n1 2 3 4 5 c\n";
    host.write("/run/tab", format!("# mine\n{MARK}\n{managed}")).sh("crontab /run/tab");
    let listed = json!({
        "pre": ["# mine"],
        "env": [{"name": "A", "value": "1"}],
        "special": [{"spec": "@daily", "cmd": "b", "identifier": "b", "comment": "why", "commented": true}],
        "crons": [{"minute": "1", "hour": "2", "daymonth": "3", "month": "4", "dayweek": "5", "cmd": "c",
            "identifier": null, "comment": null, "commented": false}],
    });
    assert_eq!(host.call(&["cron.list_tab", "root"]).local(), listed);
}

#[test]
fn a_whole_crontab_comes_from_a_file_however_that_was_saved() {
    let host = TestHost::new();
    host.sh("echo '1 2 * * * by hand' | crontab -u daemon -");
    host.write("/srv/salt/table", "\u{feff}# caf\u{e9}\r\n@daily backup {{ what }} {{ user }}");
    let file = |more: &str| format!("salt://table: {{cron.file: [user: daemon, {more}]}}");
    host.round_trip(&file("template: jinja, context: {what: all}"), |host| {
        assert_eq!(host.sh("crontab -u daemon -l"), "# caf\u{e9}\n@daily backup all daemon");
    });
    host.apply(&file("replace: false")).expect_unchanged();
    host.round_trip("salt://table: {cron.file: [replace: false]}", |host| {
        assert!(host.sh("crontab -l").contains("{{"))
    });
    host.write("/srv/salt/table", "61 * * * * never\n").apply(&file("backup: minion")).expect_failure("bad minute");
    assert_eq!(host.sh("crontab -u daemon -l"), "1 2 * * * by hand");
    host.apply("salt://table: {cron.file: [user: nobody-at-all]}").expect_failure("nobody-at-all");
    assert_eq!(host.write("/srv/own", "@reboot true").call(&["cron.write_cron_file", "bin", "/srv/own"]).local(), true);
    assert_eq!(host.sh("crontab -u bin -l"), "@reboot true");
}
