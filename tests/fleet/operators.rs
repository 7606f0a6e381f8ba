//! Real accounts on the master: `user`, `publisher_acl`, PAM, and pepper through the API.

use zester_testhost::{Fleet, Vendor, json, programs, salt_programs, wait_until};

const SETTINGS: &str = "
publisher_acl: {ana: [test.ping, {'web*': [user.present]}]}
external_auth: {pam: {'ops%': ['test.*', '@jobs', {'@runner': [manage.up]}]}}
rest_cherrypy: {host: 127.0.0.1, port: 8000, disable_ssl: true}
netapi_enable_clients: [local, runner]
";

/// The build's folder may be closed to other users.
fn install(fleet: &Fleet) {
    fleet.master.sh(&format!("mkdir /opt/z; cd {}; cp zester zester-call zester-run /opt/z", programs().display()));
}

#[test]
fn users_get_their_rights_by_account_by_password_and_by_token() {
    let mut fleet = Fleet::new(Vendor::Zester, SETTINGS);
    fleet.add("web1", Vendor::Zester, "");
    fleet.form();
    install(&fleet);
    let master = &fleet.master;
    master.sh("groupadd ops; useradd -m ana; useradd -m bo; useradd -G ops cy; echo cy:sesame-9 | chpasswd");
    let as_user =
        |user: &str, line: &str| master.try_sh(&format!("cd /; runuser -u {user} -- /opt/z/{line} --out=json"));
    assert_eq!(as_user("ana", "zester web1 test.ping").json(), json!({ "web1": true }));
    as_user("ana", "zester web1 user.present deploy -b 1").expect_success();
    assert_eq!(fleet.minion("web1").call(&["state.runs"]).local()[0]["by"], "ana");
    as_user("ana", "zester web1 cmd.run id").expect_failure("ana may not call cmd.run");
    as_user("ana", "zester-run jobs.list_jobs").expect_failure("ana may not call runner.jobs.list_jobs");
    as_user("bo", "zester web1 test.ping").expect_failure("bo has no rights here");
    assert_ne!(master.try_sh("runuser -u ana -- cat /var/lib/zester/master/cache.redb").status, 0);

    as_user("bo", "zester -a pam --username cy --password wrong web1 test.ping")
        .expect_failure("Authentication failure");
    as_user("bo", "zester -T -a pam --username cy --password sesame-9 web1 test.ping").expect_success();
    assert_eq!(master.access("/home/bo/.zester_token"), "600 bo:bo");
    assert_eq!(as_user("bo", "zester-run manage.up").json(), json!(["web1"]));

    master.sh("setsid zester-api >/run/api.log 2>&1 &");
    let tools = salt_programs().join("../../pepper");
    let pepper = |line: &str| {
        let login = "--non-interactive -u http://127.0.0.1:8000 -a pam --username cy --password sesame-9";
        master.try_sh(&format!(
            "PYTHONPATH={0} {1}/python -S {0}/bin/pepper {login} {line}",
            tools.display(),
            salt_programs().display()
        ))
    };
    wait_until("the API listens", || master.try_sh("curl -s --noproxy '*' 127.0.0.1:8000").status == 0);
    assert_eq!(pepper("'web*' test.echo hello").json()["return"][0]["web1"]["ret"], "hello");
    assert_eq!(pepper("--client runner manage.up").json()["return"][0]["data"]["return"], json!(["web1"]));
    assert_eq!(pepper("web1 cmd.run id").status, 1);

    master.sh("usermod --expiredate 1 cy");
    assert_eq!(pepper("web1 test.ping").status, 1);
}

#[test]
fn a_master_that_ran_as_root_goes_on_as_its_user() {
    let fleet = Fleet::of(&["web1"]);
    let (master, earlier) = (&fleet.master, fleet.publish(&["web1", "test.echo", "before"]));
    fleet.cached_return(&earlier, "web1");
    master.stop_daemon("TERM");
    master.write("/etc/zester/master.d/user.conf", "user: hub\n");
    master.run("zester-master", &[]).expect_failure("names hub, and there is no such account");
    master
        .write("/srv/pillar/top.sls", "{base: {'*': [who]}}")
        .write("/srv/pillar/who.sls", "who: {{ salt.cmd.run('id -un') }}");
    master.sh("useradd --system --create-home hub");
    master.start_daemon("zester-master");
    fleet.wait_for("web1");
    assert_eq!(fleet.ask(&["web1", "pillar.get", "who"]), json!({ "web1": "hub" }));
    assert_eq!(fleet.cached_return(&earlier, "web1"), "before");
    assert_eq!(master.sh("ps -o user= -p $(cat /run/daemon.pid); zester-run salt.cmd cmd.run 'id -un'"), "hub\nhub");
}
