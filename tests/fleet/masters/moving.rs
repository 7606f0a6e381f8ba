//! From the embedded store to the database, and from the database of an earlier release.

use zester_testhost::{Vendor, json, wait_until};
use zester_wire::Targeting;
use zester_wire::operator::Credentials;

use super::{Site, url};

const SETTINGS: &str = "timeout: 60\nexternal_auth: {file: {'^filename': /etc/users, ana: [test.ping]}}";

#[test]
fn a_migration_moves_everything_and_can_be_run_again() {
    let mut site = Site::prepare(SETTINGS);
    site.start_master(0);
    site.fleet.add("web1", Vendor::Zester, "mine_functions: {test.ping: []}");
    site.fleet.form();
    let first = site.master(0);
    first.sh("cd /etc/zester/pki/master; for copy in minions/gone minions/twin minions_pre/new minions_rejected/bad; do cp minions/web1 $copy; done");
    let rollout =
        site.fleet.publish(&["web1", "state.single", "file.managed", "/srv/app", "contents=new", "--rollout", "1"]);
    assert_eq!(site.runner(0, &["rollout.status", &rollout, "wait=True"])["stage"], "rolled_out");
    let token = site.log_in(0);
    wait_until("the mine is filled", || site.runner(0, &["mine.get", "*", "test.ping"]) == json!({"web1": true}));
    let questions: [&[&str]; 4] =
        [&["jobs.list_job", &rollout], &["rollout.list"], &["cache.grains", "web1"], &["mine.get", "*", "test.ping"]];
    let known = |master| (site.keys(master, &["-P"]), questions.map(|question| site.runner(master, question)));
    let before = known(0);
    first.run("zester-run", &["store.migrate"]).expect_failure("set `database: postgresql://...`");

    // While the master still runs on its embedded store. The second has a key pair of its own.
    [0, 1].into_iter().for_each(|master| site.point_at(master, &url(master)));
    let report = site.runner(0, &["store.migrate"]);
    assert!(
        report["keys"] == 5 && report["tokens"] == 1 && report["rollouts"] == 1 && report["comment"].is_string(),
        "{report}"
    );
    site.start_master(1);
    assert_eq!(known(1), before);
    assert_eq!(site.operator(1).unwrap().sign_on(Credentials::Token(token.clone())).unwrap().name, "ana");

    // Both sides change. What was deleted on either stays deleted.
    site.ask(0, &["web1", "test.ping"]);
    first.stop_daemon("TERM");
    first.sh(
        "cd /etc/zester/pki/master; mv minions_pre/new minions; rm minions_rejected/bad; cp master.pub minions/twin",
    );
    site.master(1).sh("zester-key -y -d gone; zester-key -y -r twin --include-accepted");
    site.operator(1).unwrap().end_token(&token).unwrap();
    let report = site.runner(0, &["store.migrate"]);
    assert!(report["keys"] == 2 && report["conflicting_keys"] == json!(["twin"]) && report["returns"] != 0, "{report}");
    first.sh("cd /etc/zester/pki/master; cp minions/web1 minions/twin");
    site.start_master(0);
    let nothing = json!({"keys": 0, "jobs": 0, "returns": 0, "minion_data": 0, "tokens": 0, "rollouts": 0});
    assert_eq!(site.runner(0, &["store.migrate"]), nothing);
    let keys =
        json!({"minions": ["new", "web1"], "minions_denied": [], "minions_pre": [], "minions_rejected": ["twin"]});
    assert_eq!(site.keys(0, &["-L"]), keys);
    assert!(site.operator(0).unwrap().sign_on(Credentials::Token(token)).is_err());

    // The run from before the move is still the one that a bare revert finds.
    site.fleet.wait_for("web1");
    site.ask(1, &["web1", "state.revert"]);
    assert!(!site.fleet.minion("web1").exists("/srv/app"));
}

#[test]
fn a_database_of_schema_1_opens_whole() {
    let site = Site::prepare(&format!("{SETTINGS}\nkeep_jobs_seconds: 0"));
    site.database.write("/run/dump", format!("SET ROLE site;\n{}", include_str!("schema-1.sql")));
    site.database.sh("runuser -u postgres -- psql -p 5499 -d site -v ON_ERROR_STOP=1 -f /run/dump");
    site.master(0).write("/srv/left.sls", "note: {runner.event.send: [args: [tag: site/noted]]}");
    site.point_at(0, &url(0));
    site.start_master(0);
    let run = "20261229153009453164";
    assert_eq!(site.keys(0, &["-L"])["minions"], json!(["new", "web1"]));
    assert_eq!(
        site.runner(0, &["jobs.lookup_jid", run])["web1"]["file_|-/srv/app_|-/srv/app_|-managed"]["result"],
        true
    );
    assert_eq!(site.runner(0, &["rollout.status", run])["stage"], "rolled_out");
    assert_eq!(site.runner(0, &["mine.get", "role:web", "test.ping", "tgt_type=grain"]), json!({"web1": true}));
    let mut operator = site.operator(0).unwrap();
    assert_eq!(operator.latest_change(&Targeting::new("*", "glob")).unwrap().unwrap().job.jid.as_str(), run);
    assert_eq!(operator.sign_on(Credentials::Token("token-of-ana".into())).unwrap().name, "ana");
    site.master(0).wait_for_log("user=\"Reactor\"");

    // Pruning leaves nothing of them. Keys in folders that the database lacks are not passed over in silence.
    site.master(0).sh("zester-key -y -D; sed -i 's/seconds: 0/seconds: 1/' /etc/zester/master
        cd /etc/zester/pki/master; mkdir minions; cp master.pub minions/web1");
    site.master(0).stop_daemon("TERM");
    site.start_master(0);
    site.master(0).wait_for_log("`zester-run store.migrate` copies those");
    let left = "SELECT FROM zester.jobs WHERE applies_states UNION ALL SELECT FROM zester.returns WHERE minion = 'web1'
        UNION ALL SELECT FROM zester.changes UNION ALL SELECT FROM zester.rollouts UNION ALL SELECT FROM zester.minion_data";
    wait_until("they are pruned", || site.sql(&format!("SELECT count(*) FROM ({left}) AS rows")) == "0");
}
