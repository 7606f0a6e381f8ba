use zester_testhost::TestHost;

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
