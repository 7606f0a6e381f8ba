use zester_testhost::{json, wait_until};

use crate::{SOME_FAILED, Site, assert_says, results};

const SITE: &str = "
/srv/app/token:
  file.managed: [{source: 'salt://token.jinja'}, {template: jinja}, {makedirs: true}]
/srv/app/many:
  file.recurse: [{source: 'salt://many'}, {file_mode: keep}]
/srv/app/large:
  file.managed: [{source: 'salt://large'}]
";

#[test]
fn a_host_with_busybox_and_no_python_takes_states_keeps_no_secret_and_reverts() {
    let site @ Site { operator, host } = &Site::new();
    host.sh("rm -f /usr/bin/python*; mkdir /srv/box; busybox --install -s /srv/box; ln -sf busybox /bin/sh");
    host.write("/etc/zester/minion", "journal_dir: /var/lib/zester/moved\n");
    site.add_to_roster("box: {host: 127.0.0.1, set_path: /srv/box}\n");
    operator.write("/srv/salt/top.sls", "base: {'web*': [site]}").write("/srv/salt/site.sls", SITE);
    operator.write("/srv/salt/token.jinja", "{# a remark #}{{ grains.host }} {{ pillar.token }}");
    operator.write("/srv/pillar/top.sls", "base: {web1: [own], db1: [others]}");
    operator.write("/srv/pillar/own.sls", "token: for-{{ grains.id }}\nspare: unused-secret");
    operator.write("/srv/pillar/others.sls", "theirs: 1");
    operator.sh(
        "cd /srv/salt; mkdir many; for n in {1..30}; do echo $n >many/$n; done; chmod 750 many/7; seq 400000 >large",
    );
    let before = host.snapshot();

    assert_eq!(site.json("box test.ping").expect_success().json(), json!({"box": true}));
    let copy = || host.sh("stat -c '%i %a' /var/cache/zester/ssh /var/cache/zester/ssh/*/zester-call");
    let (first_copy, logins) = (copy(), site.logins());
    assert!(first_copy.lines().all(|line| line.ends_with(" 700")), "{first_copy}");

    assert!(site.ssh("root@127.0.0.1 user.present deploy uid=1500").expect_success().says("Succeeded: 1 (changed=1)"));
    assert_eq!(host.sh("id -u deploy"), "1500");
    assert_eq!(results(&site.ask("state.apply --test"))[0]["result"], json!(null));
    assert!(!host.exists("/srv/app"));
    site.ask("state.apply");
    assert_eq!(host.read("/srv/app/token").trim(), "web1 for-web1");
    assert_eq!(host.sh("cat /srv/app/many/* | wc -l; stat -c %a /srv/app/many/7"), "30\n750");
    assert_eq!(host.read("/srv/app/large"), operator.read("/srv/salt/large"));
    assert_eq!((site.logins() - logins, copy()), (3, first_copy));

    operator.write("/srv/salt/many/3", "newer");
    site.ask("state.apply");
    assert_eq!(host.read("/srv/app/many/3"), "newer");
    assert_eq!(site.traces_of("unused-secret") + &site.traces_of("a remark"), "");
    assert_eq!(site.traces_of("for-web1"), "/srv/app/token");

    host.write("/etc/zester/grains", "id: db1\n");
    assert_eq!(site.ask("pillar.ls"), json!(["token", "spare"]));
    host.sh("rm /etc/zester/grains");

    let runs = site.ask("state.runs");
    assert_eq!(runs[0]["by"], "root (ssh)", "{runs}");
    assert!(site.ssh("web1 state.history /srv/app/many/3").expect_success().says(runs[0]["id"].as_str().unwrap()));
    site.ask("state.revert");
    assert_eq!(host.read("/srv/app/many/3"), "3\n");
    // The journal is the one that the host's own minion has.
    for run in [1, 2] {
        host.call(&["state.revert", runs[run]["id"].as_str().unwrap()]).expect_success();
    }
    host.assert_is(&before);

    let failed = site.json("web1 test.fail_without_changes boom");
    assert_eq!((failed.status, &results(&failed.json()["web1"])[0]["result"]), (SOME_FAILED, &json!(false)));
    site.ssh("web1 event.send tag").expect_failure("events need a master");

    site.ask("test.ping --wipe");
    assert!(!host.exists("/var/cache/zester/ssh") && host.exists("/var/lib/zester/moved"));
}

#[test]
fn python_the_mine_git_recipes_and_rehearsals_work_as_under_a_master() {
    let site @ Site { operator, host } = &Site::new();
    site.add_to_roster(
        "db1: {host: 127.0.0.1, grains: {role: db}, minion_opts: {colour: red}, mine_functions: {\
           role: [{mine_function: grains.get}, role], guarded: {mine_function: test.ping, allow_tgt: 'db*'}}}",
    );
    operator.write("/srv/salt/_modules/shop.py", "def hello():\n    return __grains__['rack'] + ' by python'\n");
    operator.write("/srv/salt/_grains/rack.py", "def rack():\n    return {'rack': 'r7'}\n");
    assert_eq!(site.ask("shop.hello"), "r7 by python");
    assert_eq!(site.traces_of("by python"), "");
    operator.sh("rm -r /srv/salt/_*");

    host.write("/etc/zester/minion", "grains: {role: none}");
    operator
        .write("/srv/salt/role.sls", "{% do salt.saltutil.refresh_grains() %}{{ salt.grains.get('role') }}: test.nop");
    assert_eq!(results(&site.json("db1 state.apply role").expect_success().json()["db1"])[0]["name"], "db");
    assert_eq!(site.json("db1 config.get colour").json(), json!({"db1": "red"}));
    assert_eq!(site.ask("mine.get 'db*' role,guarded,test.ping"), json!({"role": {"db1": "db"}}));

    operator.write("/srv/salt/files/motd", "hello\n");
    operator.write("/srv/salt/motd.sls", "/srv/motd: {file.managed: [{source: 'salt://files/motd'}]}");
    let rehearsed = results(&site.ask("state.apply motd --rehearse"));
    assert_eq!(rehearsed[0]["rehearsal"]["files"], json!({"/srv/motd": "created"}), "{rehearsed:?}");
    assert!(!host.exists("/srv/motd"));

    let recipe = "version: 1\nresources: [{id: a, type: file, with: {path: /srv/key, content: {secret: key.age}}}]";
    operator.write("/srv/book/r.yaml", recipe);
    operator.write("/srv/book/grab.sls", "/srv/grabbed: {file.managed: [{contents: {secret: key.age}}]}");
    operator.sh(
        "age-keygen -o /etc/zester/identity; printf sealed-text | age -e -i /etc/zester/identity >/srv/book/key.age",
    );
    assert_eq!(site.ssh("--file-root /srv/book web1 recipe.audit salt://r.yaml").status, 7);
    site.ask("--file-root /srv/book recipe.apply salt://r.yaml");
    assert_eq!(site.traces_of("sealed-text"), "/srv/key");
    site.ssh("--file-root /srv/book web1 state.apply grab").expect_failure("secret unavailable");
    site.ssh("web1 recipe.apply r.yaml").expect_failure("--file-root");

    operator.write("/etc/zester/master", "fileserver_backend: [gitfs]\ngitfs_remotes: ['file:///srv/repo']\n");
    operator.sh("git init -qb master /srv/repo");
    for text in ["first", "second"] {
        operator.sh(&format!(
            "cd /srv/repo; printf {text} >f; git add f; git -c user.name=t -c user.email=t@t commit -qm f"
        ));
        assert_eq!(site.ask("cp.get_file_str salt://f"), text);
    }
}

#[test]
fn a_run_stays_only_if_a_new_connection_works() {
    let site @ Site { operator, host } = &Site::new();
    // A connection that ssh keeps open outlives a lock-out, and so proves nothing.
    operator.write("/root/.ssh/config", "ControlMaster auto\nControlPath /run/shared\nControlPersist 600\n");
    let kept = results(&site.ask("file.managed /srv/kept contents=x revert_unless_confirmed=600"));
    assert_eq!(kept[0]["confirmation"]["confirmed"], true, "{kept:?}");
    assert_eq!(site.logins(), 2);
    assert_says(&site.ask("state.confirm"), "waits for no confirmation");

    let reply = site.json("web1 file.absent /root/.ssh/authorized_keys revert_unless_confirmed=2");
    let last = results(&reply.json()["web1"]).pop().unwrap();
    assert_eq!((reply.status, &last["result"]), (SOME_FAILED, &json!(false)), "{reply}");
    assert_eq!(last["confirmation"]["confirmed"], false);
    wait_until("the host takes the run back", || host.exists("/root/.ssh/authorized_keys"));
    assert!(host.exists("/srv/kept"));
}
