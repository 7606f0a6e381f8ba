//! A secret's way from the master's pillar to a minion.

use zester_testhost::{Fleet, Vendor};

const SEAL: &str = r#"age-keygen -o /etc/zester/identity 2>/dev/null; mkdir -p /srv/pillar; cd /srv/pillar
    echo "base: {'web*': [db]}" >top.sls; printf '#!yaml|age\npassword: |\n' >db.sls
    printf opensesame | age -a -r $(age-keygen -y /etc/zester/identity) | sed 's/^/  /' >>db.sls"#;

const SITE: &str = "
/srv/db.conf: {file.managed: [contents: 'password={{ pillar.password }}']}
cat /srv/db.conf; false: cmd.run
";

#[test]
fn the_master_decrypts_and_nothing_keeps_the_value() {
    let mut fleet = Fleet::new(Vendor::Zester, "log_level: debug");
    fleet.master.write("/srv/salt/site.sls", SITE).sh(SEAL);
    for (name, vendor) in [("web1", Vendor::Zester), ("web2", Vendor::Salt), ("db1", Vendor::Zester)] {
        fleet.add(name, vendor, "").write("/srv/db.conf", "empty\n");
    }
    fleet.form();
    let mut replies = vec![fleet.run(&["web*", "state.apply", "site"]), fleet.run(&["*", "pillar.items"])];
    assert_eq!(["web1", "web2"].map(|name| fleet.minion(name).read("/srv/db.conf")), ["password=opensesame\n"; 2]);
    replies.extend(["state.show_run", "state.revert"].map(|function| fleet.run(&["web1", function]).expect_success()));
    replies.iter().for_each(|reply| assert!(!reply.says("opensesame") && !reply.says("__zester"), "{reply}"));

    assert_eq!(fleet.ask(&["web1", "pillar.get", "password", "unmask=True"])["web1"], "opensesame");

    let kept = "grep -rla opensesame /var/lib/zester /var/cache/zester /var/log /run/*.log 2>/dev/null || true";
    assert!(
        !fleet.master.daemon_log().contains("opensesame") && !fleet.minion("web1").daemon_log().contains("opensesame")
    );
    assert_eq!(fleet.master.sh(kept), "");
    assert!(fleet.master.sh("grep -rla '<redacted>' /var/lib/zester").contains("cache.redb"));

    fleet.master.sh("rm /etc/zester/identity");
    fleet.run(&["web1", "state.apply", "site"]).expect_failure("/etc/zester/identity");
    assert_eq!(fleet.minion("web1").read("/srv/db.conf"), "empty\n");
}
