//! Real salt-minions under our master, each on a disposable host.

use std::process::Child;

use zester_testhost::sources::COMMIT;
use zester_testhost::{Json, TestHost, json, salt_programs, wait_until};
use zester_value::Value;
use zester_wire::Jid;
use zester_wire::operator::Notice;

use crate::harness::{PATIENCE, job};
use crate::hosted::{operator, start, start_master};

struct Fleet {
    master: TestHost,
    minions: [TestHost; 2],
    daemons: Vec<Child>,
}

impl Fleet {
    fn start() -> Self {
        let master = TestHost::named("master");
        master.write("/etc/zester/master", "interface: 127.0.0.1\nnodegroups: {front: 'G@role:web'}\n");
        master.write(
            "/etc/zester/master.d/more.conf",
            "gather_job_timeout: 30\nreactor: [app/done: 'salt://react.sls']\npeer: {web1: [grains.get]}",
        );
        master
            .write("/srv/pillar/top.sls", "{base: {'web*': [web]}}")
            .write("/srv/pillar/web.sls", "motto: for-{{ grains['id'] }}");
        master
            .write("/srv/salt/top.sls", "{base: {'web*': [site]}}")
            .write("/srv/salt/motto.jinja", "{{ pillar['motto'] }}\n");
        master.write("/etc/zester/master.d/sources.conf", SOURCES).sh(&format!("{COMMIT}{REPOSITORIES}"));
        master.write("/srv/salt/site.sls", SITE).sh("head -c 1500000 /dev/urandom >/srv/salt/data.bin");
        let minions = ["web1", "db1"].map(|name| master.neighbour(name));
        let mut daemons = vec![start_master(&master)];
        let extras = ["grains: {role: web}", "zmq_filtering: true\nmine_functions: {test.echo: [from-db1]}"];
        for (host, extra) in minions.iter().zip(extras) {
            let basics = "master: 127.0.0.1\nacceptance_wait_time: 1\nrandom_reauth_delay: 1\nrecon_max: 1000\nsign_pub_messages: true";
            host.write("/etc/salt/minion", format!("id: {}\n{basics}\n{extra}\n", host.sh("hostname")));
            daemons.push(start(host.command(salt_programs().join("salt-minion"))));
        }
        Self { master, minions, daemons }
    }

    fn wait_for(&self, minions: Json) {
        wait_until("the minions answer", || {
            let up = self.master.run("zester-run", &["manage.up", "--out=json"]);
            up.status == 0 && up.json() == minions
        });
    }

    fn call(&self, minion: &str, function: &str, arguments: &[&str]) -> (Jid, Value) {
        let mut operator = operator(&self.master).unwrap();
        operator.publish(job(minion, function, arguments.iter().map(|word| (*word).into()).collect())).unwrap();
        let Some(Notice::Return(answer)) = operator.next_notice(PATIENCE).unwrap() else { panic!("no return") };
        assert_eq!(answer.retcode, 0, "{function}: {}", answer.value);
        (answer.jid, answer.value)
    }
}

const SITE: &str = "
/srv/motto: {file.managed: [source: 'salt://motto.jinja', template: jinja]}
/srv/data.bin: {file.managed: [source: 'salt://data.bin']}
";

const SOURCES: &str = "
fileserver_backend: [roots, gitfs]
gitfs_remotes: [/srv/states]
ext_pillar: [git: [master /srv/secrets], file_tree: {root_dir: /srv/tree}]
pillar_cache: true
";
const REPOSITORIES: &str = r#"cd /srv; mkdir -p tree/hosts/web1; echo tree >tree/hosts/web1/of_tree
commit states dev 'echo "/srv/shop: {file.managed: [source: salt://shop.jinja, template: jinja]}" >shop.sls
  echo "{{ saltenv }} {{ pillar.of_git }} {{ pillar.of_tree }}" >shop.jinja'
commit secrets master 'echo "base: {web1: [web]}" >top.sls; echo "of_git: first" >web.sls'"#;

const ORCHESTRATION: &str = "
site: {salt.state: [tgt: 'web*', sls: site]}
act: {salt.function: [name: cmd.run, tgt: web1, arg: [id]]}
tell: {salt.function: [name: event.send, tgt: web1, arg: [app/done]]}
peer: {salt.function: [name: publish.publish, tgt: web1, arg: [db1, grains.get, id], kwarg: {timeout: 120}]}
";
const REACTION: &str = "note: {local.file.touch: [tgt: db1, args: [name: '/srv/reacted-to-{{ data.id }}']]}";

#[test]
fn salt_minions_join_apply_states_and_come_through_a_restart_and_a_rotation() {
    let mut fleet = Fleet::start();
    let key = |args: &[&str]| fleet.master.run("zester-key", args).expect_success();
    wait_until("both keys wait", || key(&["--out=json"]).json()["minions_pre"] == json!(["db1", "web1"]));
    key(&["-y", "-A"]);
    fleet.wait_for(json!(["db1", "web1"]));
    let finger = key(&["-f", "web1", "--out=json"]).json();
    assert_eq!(fleet.call("web1", "key.finger", &[]).1, finger["minions"]["web1"].as_str().unwrap());

    let (jid, _) = fleet.call("web1", "state.apply", &[]);
    assert_eq!(fleet.minions[0].read("/srv/motto"), "for-web1\n");
    assert!(fleet.minions[0].read_bytes("/srv/data.bin") == fleet.master.read_bytes("/srv/salt/data.bin"));
    assert!(fleet.master.run("zester-run", &["jobs.lookup_jid", jid.as_str()]).says("Succeeded: 2 (changed=2)"));
    assert!(!fleet.call("db1", "pillar.items", &[]).1.is_true());
    let front = fleet.master.run("zester-run", &["manage.up", "front", "nodegroup", "timeout=180", "--out=json"]);
    assert_eq!(front.json(), json!(["web1"]));
    fleet.call("db1", "mine.update", &[]);
    wait_until("the mine has it", || {
        fleet.call("web1", "mine.get", &["*", "test.echo"]).1.get("db1") == Some("from-db1".into())
    });

    fleet.call("web1", "state.apply", &["shop", "saltenv=dev"]);
    assert_eq!(fleet.minions[0].read("/srv/shop"), "dev first tree\n");
    fleet.master.sh(&format!(
        "{COMMIT}commit /srv/secrets master 'echo \"of_git: second\" >web.sls'; zester-run git_pillar.update"
    ));
    fleet.call("web1", "saltutil.refresh_pillar", &[]);
    wait_until("the refresh has passed over the cache", || {
        fleet.master.run("zester-run", &["cache.pillar", "web1"]).says("second")
    });

    fleet.master.write("/srv/salt/orch.sls", ORCHESTRATION).write("/srv/salt/react.sls", REACTION);
    let orchestrated = fleet.master.run("zester-run", &["state.orch", "orch", "--out=json"]).expect_success();
    assert!(
        orchestrated.says("No changes made to web1") && orchestrated.says(r#""db1": "db1""#),
        "{}",
        orchestrated.stdout
    );
    fleet.minions[1].wait_for_file("/srv/reacted-to-web1");
    let undone = fleet.master.run("zester-run", &["state.revert", orchestrated.json()["jid"].as_str().unwrap()]);
    assert!(undone.says("on web1, which keeps no journal"), "{}", undone.stdout);

    for safety in ["--revert-on-fail", "--rollout=1,100%", "revert_unless_confirmed=60"] {
        fleet.master.run("zester", &["*", "state.apply", safety]).expect_failure("would apply without it: db1, web1");
    }

    fleet.master.sh("kill -KILL $(cat /run/master.pid)");
    fleet.daemons.remove(0).wait().unwrap();
    fleet.daemons.push(start_master(&fleet.master));
    fleet.wait_for(json!(["db1", "web1"]));
    fleet.master.run("zester-key", &["-y", "-d", "db1"]).expect_success();
    assert_eq!(fleet.call("web1", "test.ping", &[]).1, Value::Bool(true));
}
