//! Under load, masters and their database stop and are cut apart, each time in the middle of a roll-out.

use std::collections::BTreeSet;

use zester_testhost::{Vendor, wait_until};
use zester_wire::operator::Stage;

use super::Site;
use super::load::Load;

const HOSTS: [&str; 2] = ["web1", "web2"];
const SITE: &str = "
/srv/app: {file.managed: [contents: new]}
gate: {test.nop: [onlyif: 'echo >>/run/applying; while [ -e /run/hold ]; do sleep 0.2; done']}
";
const AWAY: &str = "Until it is back";

impl Site {
    /// `verdict` is `drop` for a cut in which packets just stop.
    fn cut(&self, masters: &[usize], verdict: &str) {
        let rules = masters
            .iter()
            .map(|master| format!("ip daddr 127.0.0.1{0} {verdict}; ip saddr 127.0.0.1{0} {verdict};", master + 1));
        self.database.sh(&format!(
            "nft 'table ip cut {{ chain input {{ type filter hook input priority 0; {} }}; }}'",
            rules.collect::<String>()
        ));
    }

    fn mend(&self) {
        self.database.sh("nft delete table ip cut");
    }

    fn outages(&self, master: usize) -> usize {
        self.master(master).daemon_log().matches(AWAY).count()
    }

    /// Returns once these masters have noticed.
    fn outage(&self, masters: &[usize], cause: impl FnOnce()) {
        let before = [0, 1].map(|master| self.outages(master));
        cause();
        wait_until("the outage is noticed", || masters.iter().all(|master| self.outages(*master) > before[*master]));
    }

    fn stage(&self, master: usize, id: &str) -> Option<Stage> {
        Some(self.operator(master)?.rollout(&id.parse().unwrap()).ok()?.stage)
    }

    fn has_both_hosts(&self, master: usize) -> bool {
        let presence = self.operator(master).and_then(|mut master| master.presence().ok());
        presence.is_some_and(|presence| presence.connected.iter().map(|id| id.as_str()).eq(HOSTS))
    }

    fn driver(&self, id: &str) -> String {
        self.sql(&format!(
            "SELECT name FROM zester.rollouts JOIN zester.masters ON masters.id = driver WHERE rollouts.id = '{id}'"
        ))
    }

    /// Starts a roll-out at the first master, and has `fault` strike while web1, its first wave, applies it. Gives its last stage.
    fn roll_out_through(&self, load: &Load, fault: impl FnOnce(&str)) -> Stage {
        let hosts = HOSTS.map(|name| self.fleet.minion(name));
        [0, 1].into_iter().for_each(|master| load.await_progress(master));
        wait_until("both hosts are there", || self.has_both_hosts(0) && self.has_both_hosts(1));
        hosts.iter().for_each(|host| drop(host.sh("echo old >/srv/app; : >/run/applying")));
        hosts[0].sh("touch /run/hold");
        let id = self.fleet.publish(&["web*", "state.apply", "site", "--rollout", "1,100%"]);
        wait_until("the first wave has begun", || !hosts[0].read("/run/applying").is_empty());
        fault(&id);
        hosts[0].sh("rm -f /run/hold");
        let mut stage = None;
        wait_until("it is over", || {
            stage = self.stage(1, &id);
            stage.is_some_and(Stage::is_over) && stage == self.stage(0, &id)
        });
        let expected = if stage == Some(Stage::RolledOut) { "new" } else { "old" };
        assert!(hosts.iter().all(|host| host.sh("cat /srv/app") == expected && host.read("/run/applying").len() <= 1));
        stage.unwrap()
    }
}

#[test]
fn no_acknowledged_return_is_lost_no_job_runs_twice_and_a_rollout_finishes_or_reverts() {
    let mut site = Site::start("database_timeout: 4\ngather_job_timeout: 60");
    site.write("/srv/salt/site.sls", SITE);
    site.fleet.add("web1", Vendor::Zester, "master: [127.0.0.1, 127.0.0.2]\nmaster_type: failover");
    site.fleet.add("web2", Vendor::Zester, "master: [127.0.0.2, 127.0.0.1]\nmaster_type: failover");
    site.accept(0, 2);
    site.fleet.wait_for("*");
    let site = &site;
    let web1 = site.fleet.minion("web1");
    let acknowledged = Load::during(site, |load| {
        // The roll-out's master is cut off, and its successor reverts. It must not send the second wave when it is back.
        let stage = site.roll_out_through(load, |id| {
            site.outage(&[0], || site.cut(&[0], "drop"));
            site.fleet.run(&["web1", "state.apply", "site"]).expect_failure(
                "Nothing was sent: a state job has to be recorded first: cannot use the database 127.0.0.11:5499/site",
            );
            load.await_progress(1);
            wait_until("the second master has taken over", || site.driver(id) == "second_master");
            site.operator(1).unwrap().abort_rollout(&id.parse().unwrap()).unwrap();
            web1.sh("rm /run/hold");
            site.mend();
            site.master(0).wait_for_log("another master has taken the roll-out over");
        });
        assert!(stage == Stage::RolledBack && site.fleet.minion("web2").read("/run/applying").is_empty());

        // The other master is cut off, and is told so.
        site.roll_out_through(load, |_| {
            site.outage(&[1], || site.cut(&[1], "reject"));
            load.await_progress(0);
            site.mend();
            load.await_progress(1);
        });

        // The database crashes. A master goes on with its own minions, which keep their returns.
        site.roll_out_through(load, |_| {
            site.outage(&[0, 1], || site.postgres("stop -m immediate"));
            let answers = [0, 1].map(|master| site.master(master).run("zester", &["web*", "test.echo", "still here"]));
            assert!(answers.iter().any(|answer| answer.says("still here")), "{}", answers[0]);
            web1.sh("rm /run/hold");
            site.postgres("start");
        });

        // A restart that no master has time to notice.
        site.roll_out_through(load, |_| site.postgres("restart"));

        // The roll-out's master dies, and its minions go to the other.
        let stage = site.roll_out_through(load, |id| {
            site.master(0).stop_daemon("KILL");
            wait_until("the second master has taken over", || site.driver(id) == "second_master");
            web1.sh("rm /run/hold");
            wait_until("it is over", || site.stage(1, id).is_some_and(Stage::is_over));
            site.start_master(0);
        });
        assert_eq!(stage, Stage::RolledOut);
    });

    let stored = site.sql("SELECT jid || ' ' || minion FROM zester.returns");
    let stored: BTreeSet<_> = stored.lines().map(String::from).collect();
    assert!(acknowledged.len() > 100 && acknowledged.is_subset(&stored), "{:?}", acknowledged.difference(&stored));
    for name in HOSTS {
        let returned = format!(
            "SELECT substring(encode(value, 'escape') FROM 'job-[01]-[0-9]+') FROM zester.returns WHERE minion = '{name}'"
        );
        let sorted = |text: String| {
            let mut lines: Vec<_> = text.split_whitespace().map(String::from).collect();
            lines.sort();
            lines
        };
        let ran = || sorted(site.fleet.minion(name).read("/run/ran"));
        assert!(ran().len() > 5 && ran().windows(2).all(|pair| pair[0] != pair[1]), "{:?}", ran());
        wait_until("each job that ran has its return", || sorted(site.sql(&returned)) == ran());
    }
}
