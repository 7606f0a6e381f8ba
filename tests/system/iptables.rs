//! The rules are those of the disposable host's own network.

use zester_testhost::json;

use crate::support::{call, host_with};

const SITE: &str = r#"
web: iptables.chain_present
ssh: {iptables.append: [chain: INPUT, jump: ACCEPT, proto: tcp, dport: 22, connstate: NEW, comment: 'it''s "ssh" -j DROP', save: true]}
jump: {iptables.insert: [chain: INPUT, position: -1, jump: web, protocol: tcp, dports: [80, 443], source: '!10.0.0.0/8', save: true]}
many: {iptables.append: [rules: [{name: a, chain: web, jump: LOG, log-prefix: 'web: '}, {name: b, chain: web, jump: ACCEPT}]]}
six: {iptables.append: [family: ipv6, chain: INPUT, jump: ACCEPT, if: lo]}
closed: {iptables.set_policy: [chain: FORWARD, policy: DROP, save: true]}
"#;

#[test]
fn rules_are_added_in_their_places_saved_and_taken_back() {
    let host = host_with("iptables");
    host.sh("iptables -A INPUT -i lo -j ACCEPT");
    let rules = || host.sh("iptables -S; ip6tables -S INPUT");
    let before = rules();
    host.round_trip(SITE, |host| {
        let wanted = r#"-P INPUT ACCEPT
-P FORWARD DROP
-P OUTPUT ACCEPT
-N web
-A INPUT -i lo -j ACCEPT
-A INPUT ! -s 10.0.0.0/8 -p tcp -m multiport --dports 80,443 -j web
-A INPUT -p tcp -m state --state NEW -m tcp --dport 22 -m comment --comment "it\'s \"ssh\" -j DROP" -j ACCEPT
-A web -j LOG --log-prefix "web: "
-A web -j ACCEPT
-P INPUT ACCEPT
-A INPUT -i lo -j ACCEPT"#;
        assert_eq!(rules(), wanted);
        host.sh("iptables -F; iptables-restore </etc/iptables/rules.v4");
    });
    assert_eq!(rules(), before);
    host.apply("bad: {iptables.delete: [chain: INPUT, dprot: 22, jump: DROP]}").expect_failure("dprot");

    let with_rule = |line: &str, rule: &str| host.call(&[line.split(' ').collect(), vec![rule]].concat()).local();
    assert_eq!(call(&host, "iptables.new_chain filter own"), true);
    assert_eq!(with_rule("iptables.append filter own", "rule=-p tcp ! --dport 1 -m comment --comment 'a b'"), true);
    assert_eq!(with_rule("iptables.insert filter own 1", "rule=-j DROP"), "");
    assert_eq!(with_rule("iptables.append filter own", "rule=-j DROP"), false);
    call(&host, "iptables.set_policy filter FORWARD DROP");
    assert_eq!(call(&host, "iptables.get_policy filter FORWARD"), "DROP");
    let own = call(&host, "iptables.get_rules")["filter"]["own"].take();
    let commented =
        json!({"protocol": ["tcp"], "match": ["tcp", "comment"], "destination_port": ["! 1"], "comment": ["a b"]});
    assert_eq!((&own["rules"], &own["rules_comment"]["a b"]), (&json!([{"jump": ["DROP"]}, commented]), &commented));
    call(&host, "iptables.save");
    assert_eq!(call(&host, "iptables.get_saved_policy filter FORWARD"), "DROP");
    call(&host, "iptables.delete filter own 1");
    assert!(!rules().contains("-A own -j DROP"));
    host.call(&["iptables.delete_chain", "filter", "own"]).expect_failure("iptables");
    call(&host, "iptables.flush filter own");
    call(&host, "iptables.delete_chain filter own");
    assert_eq!(call(&host, "iptables.check_chain filter own"), false);
    assert_eq!(call(&host, "iptables.build_rule protocol=tcp dport=22 jump=ACCEPT"), "-p tcp --dport 22 --jump ACCEPT");
}

#[test]
fn removed_rules_come_back_in_their_order_among_those_of_others() {
    let host = host_with("iptables");
    host.sh(r#"iptables -N old; iptables -A old -m comment --comment "it's \"old\"" -j DROP; iptables -A OUTPUT -d 10.9.9.9 -j old
        for port in 1 2 3; do iptables -A INPUT -p tcp --dport $port -j ACCEPT; done"#);
    let before = host.sh("iptables -S");
    host.apply("old: iptables.chain_absent").expect_failure("a rule in OUTPUT jumps to it");
    let sls = "two: {iptables.delete: [chain: INPUT, proto: tcp, dport: 2, jump: ACCEPT]}
out: {iptables.flush: [chain: OUTPUT]}\nold: iptables.chain_absent";
    host.round_trip(sls, |host| {
        assert_eq!(host.sh("iptables -S | grep -c '^-[AN]'; iptables -I INPUT -s 10.1.1.1 -j DROP"), "2")
    });
    assert_eq!(host.sh("iptables -D INPUT 1; iptables -S"), before);
    host.round_trip("all: iptables.flush", |host| assert!(!host.sh("iptables -S").contains("-A")));
    assert_eq!(host.sh("iptables -S"), before);

    host.apply("new: iptables.chain_present").expect_changed();
    let made = host.call(&["state.runs"]).local()[0]["id"].as_str().unwrap().to_owned();
    host.call(&["iptables.append", "filter", "new", "rule=-j DROP"]).expect_success();
    host.call(&["state.revert", &made]).expect_failure("has built on it");
    host.call(&["state.revert", &format!("since={made}")]).expect_changed();
    assert_eq!(host.sh("iptables -S"), before);
    assert_eq!(host.call(&["iptables.check", "filter", "INPUT", "rule=-p tcp --dport 3 -j ACCEPT"]).local(), true);
}
