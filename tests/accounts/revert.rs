//! Undoing changes to accounts: exactly, only ours, and never over someone else's work.

use zester_testhost::{TestHost, wait_until};

use crate::{Accounts, group, hash, host, state, user};

fn lived_in() -> TestHost {
    let setup = format!(
        "groupadd -g 3001 red; groupadd -g 3002 green
         useradd first; useradd -m -u 2001 -c 'Ana Ü,1' -s /bin/sh -p '{}' -G red,green ana; useradd -G red last
         gpasswd -A ana green; chage -d 18000 -m 3 -M 70 -I 4 -E 2060-01-01 ana; usermod -v 900000-900009 ana
         echo mail | install -o ana -g mail -m 660 /dev/stdin /var/mail/ana
         cd /home/ana; echo a | install -o ana -g ana -m 4750 /dev/stdin tool; ln -s /etc/shadow link; touch roots
         install -o 2222 /dev/null theirs; setfattr -n user.note -v kept .bashrc",
        hash('a')
    );
    host("zester", &setup)
}

fn mentions_ana(host: &TestHost) -> bool {
    host.account_files().split([':', ',', '\n']).any(|word| word == "ana")
}

#[test]
fn a_purged_user_comes_back_byte_for_byte_with_its_home_and_mail() {
    lived_in().round_trip(&state("user.absent", "ana", "purge: true"), |host| {
        assert!(!mentions_ana(host) && !host.exists("/home/ana") && !host.exists("/var/mail/ana"));
    });
}

#[test]
fn renumbering_is_undone_in_the_home_and_the_spool_for_just_the_files_it_touched() {
    lived_in().round_trip(&user("ana", "uid: 2222; gid: red"), |host| {
        assert_eq!(host.sh("stat -c %u /home/ana/tool /var/mail/ana | uniq"), "2222");
    });
}

#[test]
fn only_the_changed_attributes_go_back() {
    let host = lived_in();
    host.apply(&user("ana", "shell: /bin/bash; maxdays: 10; groups: [adm, green]; remove_groups: true"))
        .expect_changed();
    host.sh("usermod -c Later -aG users ana; chage -m 9 ana; gpasswd -a first adm; gpasswd -a first red");
    host.revert().expect_changed();
    assert!(host.record("passwd", "ana").ends_with(":Later:/home/ana:/bin/sh"));
    assert!(host.record("shadow", "ana").contains(":18000:9:70:"));
    assert_eq!([host.groups_of("ana"), host.groups_of("first")], ["ana green red users", "adm first red"]);
}

#[test]
fn a_later_edit_is_a_conflict_that_force_saves_and_overwrites() {
    let host = lived_in();
    host.apply(&(group("ops", "") + &user("ana", &format!("shell: /bin/bash; password: {}", hash('b')))))
        .expect_changed();
    host.sh(&format!("usermod -p '{}' ana", hash('c')));
    host.revert().expect_failure("ana's record in /etc/shadow has been changed");
    assert_eq!([host.field("passwd", "ana", 6), host.record("group", "ops")], ["/bin/bash", ""]);
    let forced = host.call(&["state.revert", "force=True"]).expect_changed();
    assert!(!forced.says("ccccc") && !forced.says("aaaaa"), "{forced}");
    assert_eq!(host.field("shadow", "ana", 1), hash('a'));
    host.sh("grep -rq '^/etc/shadow: ana:.*ccccc' /var/lib/zester");
}

#[test]
fn a_created_home_is_moved_into_the_journal_and_one_that_was_there_stays() {
    let host = host("salt", "mkdir /home/bo; touch /home/bo/old");
    let before = host.snapshot();
    host.apply(&(user("ana", "home: /srv/deep/er/ana") + &user("bo", ""))).expect_changed();
    host.write("/srv/deep/er/ana/thesis", "years of work");
    host.revert().expect_changed();
    host.assert_is(&before);
    assert_eq!(host.sh("find /var/lib/zester -name thesis -exec cat {} +"), "years of work");
}

#[test]
fn a_mail_spool_that_useradd_made_goes_with_the_user() {
    let host = host("zester", "echo CREATE_MAIL_SPOOL=yes >>/etc/default/useradd");
    host.round_trip(&user("ana", ""), |host| assert!(host.exists("/var/mail/ana")));
}

#[test]
fn a_created_user_that_is_in_use_stays_with_its_home() {
    let edits = [
        ("usermod -s /bin/dash ana", "/etc/passwd has been changed"),
        ("gpasswd -a ana adm", "ana has since been added to adm"),
        ("useradd -g ana guest", "ana is now the primary group of guest"),
    ];
    for (edit, conflict) in edits {
        let host = host("salt", "");
        host.apply(&user("ana", "")).expect_changed();
        host.sh(edit);
        let edited = host.snapshot();
        host.revert().expect_failure(conflict);
        host.assert_is(&edited);
        host.call(&["state.revert", "force=True"]).expect_changed();
        assert!(!mentions_ana(&host) && !host.exists("/home/ana"));
    }
}

#[test]
fn a_created_user_with_a_process_stays() {
    let host = host("zester", "");
    host.apply(&user("ana", "")).expect_changed();
    host.occupy("ana");
    host.revert().expect_failure("ana is running process");
}

#[test]
fn a_removed_user_and_its_home_never_come_back_under_an_id_that_was_given_away() {
    let host = lived_in();
    host.apply(&state("user.absent", "ana", "purge: true")).expect_changed();
    host.sh("useradd -u 2001 -N heir");
    host.call(&["state.revert", "force=True"]).expect_failure("uid 2001 now belongs to heir");
    assert!(!host.exists("/home/ana"));
    host.sh("usermod -u 2050 heir");
    host.revert().expect_failure("heir now has ana's range in /etc/subuid");
    host.call(&["state.revert", "force=True"]).expect_changed();
    assert_eq!(host.record("subuid", "ana"), "ana:900000:10");
    assert_eq!(host.access("/home/ana/tool"), "4750 ana:ana");
}

#[test]
fn a_preview_follows_changes_that_depend_on_each_other() {
    let host = lived_in();
    let sls =
        state("user.absent", "ana", "") + &group("ops", "") + &user("bo", "uid: 2001; gid: ops; createhome: true");
    host.apply(&(sls + &group("red", "addusers: [bo]"))).expect_changed();
    let applied = host.snapshot();
    let preview = host.call(&["state.revert", "test=True"]).expect_pending();
    assert!(preview.says("Would have removed group ops") && preview.says("+ana:[redacted]:18000:"), "{preview}");
    assert!(preview.says("Would have restored user ana"), "{preview}");
    host.assert_is(&applied);
}

/// A script for a tool's wrapper that kills the run, and nothing else.
const KILL: &str = "kill -KILL $PPID";

#[test]
fn a_run_killed_before_or_after_any_tool_reverts() {
    let secret = format!("password: {}; maxdays: 5", hash('b'));
    let sls = group("ops", "members: [first]")
        + &user("bo", &format!("createhome: true; groups: [ops]; {secret}"))
        + &group("red", "gid: 3005")
        + &user("last", "uid: 2500; shell: /bin/bash; groups: [green]; remove_groups: true")
        + &state("user.absent", "ana", "purge: true")
        + &state("group.absent", "green", "");
    let host = lived_in();
    let before = host.snapshot();
    for tool in ["groupadd", "gpasswd", "useradd", "chpasswd", "chage", "groupmod", "usermod", "userdel", "groupdel"] {
        for script in [KILL.to_owned(), format!(r#"$real "$@"; {KILL}"#)] {
            host.wrap(tool, &script);
            assert_eq!(host.apply(&sls).status, 137, "{tool}: {script}");
            host.sh(&format!("rm /usr/local/sbin/{tool}"));
            host.revert().expect_success();
            host.assert_is(&before);
        }
    }
}

#[test]
fn a_revert_waits_for_a_tool_that_outlived_its_run() {
    let host = host("zester", "");
    host.wrap("useradd", &format!(r#"{KILL}; until [ -e /run/gate ]; do sleep 0.05; done; $real "$@""#));
    let before = host.snapshot();
    host.apply(&user("ana", "createhome: true"));
    let mut revert = host.command("zester-call").args(["--local", "--out=quiet", "state.revert"]).spawn().unwrap();
    let waiting = "[ $(ls -l /proc/$(pidof zester-call)/fd | grep -c pwd.lock) = 1 ]";
    wait_until("the revert waits", || host.try_sh(waiting).status == 0);
    host.write("/run/gate", "");
    assert!(revert.wait().unwrap().success());
    host.assert_is(&before);
}

#[test]
fn after_a_kill_an_account_unlike_the_planned_one_is_someone_elses() {
    let host = host("zester", "");
    host.wrap("useradd", KILL);
    host.apply(&user("ana", "uid: 2001"));
    host.sh("/usr/sbin/useradd -u 2002 ana");
    host.revert().expect_failure("has been changed");
    assert_eq!(host.field("passwd", "ana", 2), "2002");
}

#[test]
fn a_revert_killed_between_two_files_can_be_run_again() {
    let host = lived_in();
    let before = host.snapshot();
    for nth in 1..=6 {
        host.apply(&state("user.absent", "ana", "")).expect_changed();
        let paths = crate::ACCOUNT_FILES.split(' ').map(|file| format!("-P {file}+ ")).collect::<String>();
        let inject = format!("-e trace=/rename -e inject=/rename:signal=KILL:when={nth}");
        assert_eq!(
            host.try_sh(&format!("strace -fo /dev/null {paths} {inject} zester-call --local state.revert")).status,
            137
        );
        host.revert().expect_changed();
        host.assert_is(&before);
    }
}
