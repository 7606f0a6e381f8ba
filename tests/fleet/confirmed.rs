//! `revert_unless_confirmed` on a minion that has a network of its own, and a real firewall.

use zester_testhost::{Fleet, TestHost, Vendor, wait_until};

/// Connections that are open already live on, as they do behind most firewalls.
fn firewall(blocked_ports: &str) -> String {
    format!(
        r#"
wall:
  cmd.run:
    - name: nft 'table inet wall {{ chain out {{ type filter hook output priority 0; tcp dport {{ {blocked_ports} }} tcp flags syn drop; }}; }}'
    - revert: nft delete table inet wall
"#
    )
}

fn has_wall(host: &TestHost) -> bool {
    host.sh("nft list tables").contains("wall")
}

fn processes(host: &TestHost, name: &str) -> String {
    host.try_sh(&format!("pgrep -x -r R,S,D '{name}'")).stdout.replace('\n', " ")
}

#[test]
fn a_minion_that_locks_itself_out_takes_the_run_back_even_if_it_is_killed() {
    let (fleet, web1) = (Fleet::new(Vendor::Zester, ""), TestHost::new());
    let master = &fleet.master;
    master.connect(&web1);
    master.wait_for_log("ready");
    master.stop_daemon("TERM");
    master.write("/etc/zester/master", "interface: 10.0.0.1\nauto_accept: true").start_daemon("zester-master");
    for (name, ports) in [("harmless", "9"), ("both", "4505, 4506"), ("jobs", "4505")] {
        master.write(&format!("/srv/salt/{name}.sls"), firewall(ports));
    }
    web1.configure("master: 10.0.0.1\nrandom_reauth_delay: 1").start_daemon("zester-minion");
    fleet.wait_for("web1");
    let apply =
        |sls, seconds| fleet.publish(&["web1", "state.apply", sls, &format!("revert_unless_confirmed={seconds}")]);
    let returned = |jid: &str| fleet.cached_return(jid, "web1").to_string();

    assert!(returned(&apply("harmless", 3600)).contains("is confirmed by a new sign-in") && has_wall(&web1));
    fleet.ask(&["web1", "state.revert"]);

    for sls in ["both", "jobs"] {
        let lapsed = fleet.run(&["-t", "120", "web1", "state.apply", sls, "revert_unless_confirmed=2"]);
        assert!(
            lapsed.expect_failure("no new connection reached the master").says("Rolled back whole: web1")
                && !has_wall(&web1)
        );
    }

    // First the daemon and the job die, and the timer is left. Then the timer dies too.
    for names in ["zester-(minion|job)", "zester-(minion|job|timer)"] {
        let jid = apply("both", 3600);
        wait_until("the run waits", || web1.try_sh("grep -q uptime /var/lib/zester/journal/unconfirmed").status == 0);
        web1.sh("sed -i 's/:3600,/:1,/' /var/lib/zester/journal/unconfirmed");
        let doomed = processes(&web1, names);
        web1.sh(&format!("kill -STOP {doomed}; kill -KILL {doomed}"));
        if names.contains("timer") {
            wait_until("the deadline has passed unwatched", || processes(&web1, names).is_empty());
            assert!(has_wall(&web1));
        } else {
            wait_until("the timer has undone the run", || !has_wall(&web1));
        }
        web1.start_daemon("zester-minion");
        assert!(returned(&jid).contains("was not confirmed in time, and is undone.") && !has_wall(&web1));
        fleet.wait_for("web1");
    }
}
