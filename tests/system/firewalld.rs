//! The firewall is that of the disposable host's own network.

use zester_testhost::{json, wait_until};

use crate::support::{call, host_with_unpacked};

const SITE: &str = r#"
master: {firewalld.service: [ports: [4505/tcp]]}
office:
  firewalld.present: [default: true, masquerade: true, services: [master], sources: [10.0.0.0/8], port_fwd: ['80:8080:tcp']]
public:
  firewalld.present:
    - interfaces: [eth9]
    - ports: [81/tcp, 443/tcp]
    - prune_ports: true
    - rich_rules: [rule family=ipv4 source address=192.0.2.0/24 port protocol=tcp port=5432 accept]
    - prune_rich_rules: true
"#;

#[test]
fn zones_and_services_are_configured_and_come_back_in_their_order() {
    let host = host_with_unpacked("firewalld");
    assert!(host.apply_with(SITE, &["test=True"]).expect_pending().says("unless firewalld is running"));
    host.write(
        "/etc/firewalld/zones/public.xml",
        r#"<zone><port port="80-90" protocol="tcp"/>
        <rule><service name="smtp"/><drop/></rule><rule><service name="ftp"/><accept/></rule></zone>"#,
    );
    // The link is what the package's own script makes.
    host.sh("cd /usr/share/polkit-1/actions; ln -s org.fedoraproject.FirewallD1.{server.policy.choice,policy}
        python3 -m compileall -q /usr/lib/python3/dist-packages/firewall
        mkdir -p /run/dbus; dbus-daemon --system --fork; firewalld --nopid");
    wait_until("firewalld is running", || host.run("firewall-cmd", &["--state"]).status == 0);
    let rules = || host.sh("nft list ruleset");
    let before = rules();
    let applied = host.round_trip(SITE, |_| {
        let now = rules();
        assert!(["dport 4505 ", "dport 81 ", "dport 5432 ", "to :8080"].iter().all(|part| now.contains(part)), "{now}");
        assert!(!now.contains("80-90") && !now.contains("dport 25 "));
    });
    assert_eq!(
        applied.state("public")["changes"]["ports"],
        json!({"old": ["80-90/tcp"], "new": ["81/tcp", "443/tcp"]})
    );
    assert_eq!(rules(), before);
    host.apply("public: {firewalld.present: [ports: [nonsense, 7/tcp], prune_ports: true]}")
        .expect_failure("INVALID_PORT");
    assert!(host.read("/etc/firewalld/zones/public.xml").contains("80-90"));
    assert_eq!(rules(), before);

    call(&host, "firewalld.add_port public 70-85/tcp permanent=False");
    assert_eq!(call(&host, "firewalld.list_ports public permanent=False"), json!(["70-90/tcp"]));
    host.revert().expect_changed();
    assert_eq!(host.sh("firewall-cmd --list-ports"), "80-90/tcp");
    assert_eq!(call(&host, "firewalld.add_port_fwd public 22 2222"), "success");
    assert_eq!(call(&host, "firewalld.list_port_fwd public")[0]["Destination port"], "2222");
}
