use zester_testhost::json;

use crate::{SOME_FAILED, Site};

const ROSTER: &str = "\u{feff}{% for number in [1, 2] %}\r
web{{ number }}: {host: 127.0.0.1}\r
{% endfor %}\r
db1: {host: 127.0.0.1, user: root, pasword: x}";

impl Site {
    #[track_caller]
    fn reached(&self, words: &str) -> String {
        let returns = self.json(&format!("-r {words} true")).expect_success().json();
        returns.as_object().unwrap().keys().cloned().collect::<Vec<_>>().join(" ")
    }
}

#[test]
fn rosters_targets_the_saltfile_and_raw_commands_are_salts() {
    let site @ Site { operator, host } = &Site::new();
    operator.write("/etc/zester/roster", ROSTER);
    operator.write("/etc/zester/master", "ssh_list_nodegroups: {pair: [web2, db1]}");
    for (target, ids) in
        [("'web*'", "web1 web2"), ("-E 'w.*2'", "web2"), ("-L web1,db1", "db1 web1"), ("-N pair", "db1 web2")]
    {
        assert_eq!(site.reached(&format!("--max-procs 1 {target}")), ids);
    }
    assert_eq!(
        site.json("-H").json()["/etc/zester/roster"],
        json!({"db1": "127.0.0.1", "web1": "127.0.0.1", "web2": "127.0.0.1"})
    );
    assert!(site.ssh("-r db1 true").says("the roster's `pasword` has no effect"));
    site.ssh("'mail*' test.ping").expect_failure("No matching targets found");
    site.ssh("-L mail1 test.ping").expect_failure("has no such host");
    site.ssh("-G os:Debian test.ping").expect_failure("a roster has no grain targets");
    site.ssh("--roster scan '*' test.ping").expect_failure("the roster `scan` is not supported");
    site.ssh("--roster-file /srv/none '*' test.ping").expect_failure("/srv/none");
    site.ssh("web1 cmd.run reboot --test").expect_failure("--test is for states");
    operator.write("/srv/cautious", "zester-ssh: {rehearse: true}");
    site.ssh("--saltfile /srv/cautious web1 state.apply").expect_failure("`rehearse` works only as a flag");
    operator.write("/srv/broken", "web1:\n  passwd: \"hunter2\n");
    let broken = site.ssh("--roster-file /srv/broken '*' test.ping").expect_failure("/srv/broken");
    assert!(broken.says("/srv/broken:2") && !broken.says("hunter2"), "{broken}");

    let raw = site.json("-r web1 'hostname; echo no >&2;' exit 3");
    let (returned, error) = (&raw.json()["web1"], "The command resulted in a non-zero exit code");
    assert_eq!(returned, &json!({"stdout": "web1\n", "stderr": "no\n", "retcode": 3, "parsed": null, "_error": error}));
    assert_eq!(raw.status, SOME_FAILED);

    operator
        .write("/srv/site/Saltfile", "salt-ssh: {config_dir: etc, raw_shell: true, output: yaml, ssh_user: nobody}");
    operator
        .write("/srv/site/etc/master", "roster_defaults: {host: 127.0.0.1}")
        .write("/srv/site/etc/roster", "app: {}");
    let in_site = |words: &str| operator.try_sh(&format!("cd /srv/site; zester-ssh {words}"));
    in_site("app 'id -un'").expect_failure("nobody@127.0.0.1: Permission denied");
    assert!(in_site("--user root app 'id -un'").expect_success().stdout.starts_with("app:\n  "));

    operator
        .write("/root/.ssh/config", "Host alias *.example\n  HostName 127.0.0.1\n")
        .write("/etc/zester/roster.d/filed", "host: alias");
    for (kind, ids) in [("sshconfig", "alias"), ("sshknownhosts", "127.0.0.1"), ("dir", "filed")] {
        assert_eq!(site.reached(&format!("--roster {kind} '*'")), ids);
    }

    operator.sh("rm /etc/zester/roster");
    assert_eq!(site.reached("--update-roster --passwd hunter2 root@alias"), "alias");
    assert_eq!(site.reached("'*'"), "alias");
    assert!(!operator.read("/etc/zester/roster").contains("hunter2"));

    operator.write("/srv/flight.sh", "printf '%s|' \"$@\" >>/srv/flown\r\n");
    site.add_to_roster("new: {host: 127.0.0.1, ssh_pre_flight: /srv/flight.sh, ssh_pre_flight_args: 'a \"b; c\"'}");
    ["new", "new", "--pre-flight new"].into_iter().for_each(|target| assert_eq!(site.reached(target), "new"));
    assert_eq!(host.read("/srv/flown"), "a|b; c|a|b; c|");
    assert!(!host.exists("/var/cache/zester"));
}
