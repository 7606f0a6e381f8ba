//! The rules are those of the disposable host's own network.

use zester_testhost::TestHost;

use crate::support::{call, latest_run};

const SITE: &str = r#"
site: {nftables.table_present: [family: inet]}
input: {nftables.chain_present: [table: site, family: inet, table_type: filter, hook: input, priority: -10]}
web: {nftables.chain_present: [table: site, family: inet]}
known: {nftables.append: [table: site, family: inet, chain: input, connstate: 'RELATED,ESTABLISHED', jump: ACCEPT]}
ports: {nftables.append: [table: site, family: inet, chain: input, proto: tcp, dports: '443,http', source: 10.0.0.1/8,
  counter: true, jump: web, comment: 'a; b # c']}
local: {nftables.insert: [table: site, family: inet, chain: input, if: lo, jump: accept]}
closed: {nftables.set_policy: [table: site, family: inet, chain: input, policy: DROP, save: true]}
"#;

#[test]
fn a_table_is_built_saved_and_taken_back() {
    let host = TestHost::new();
    let rules = || host.sh("nft --stateless list ruleset").replace('\t', "");
    host.round_trip(SITE, |host| {
        let wanted = r#"table inet site {
chain input {
type filter hook input priority filter - 10; policy drop;
iifname "lo" accept
ct state { established, related } accept
counter ip saddr 10.0.0.0/8 tcp dport { 80, 443 } jump web comment "a; b # c"
}

chain web {
}
}"#;
        assert_eq!(rules(), wanted);
        host.sh("nft flush ruleset; nft --file /etc/nftables");
        assert_eq!(rules(), wanted);
        assert!(!host.call(&["state.revert", "test=True"]).expect_success().says("conflict"));
    });
    assert_eq!(rules(), "");

    host.apply("filter: nftables.table_present\nc: nftables.chain_present").expect_changed();
    let made = latest_run(&host);
    for (arguments, cause) in [
        ("chain: c, proto: tcp, dport: nonsense", "nonsense"),
        ("chain: c, jump: 'accept; flush ruleset'", "';'"),
        ("chain: 'c; flush ruleset', jump: accept", "one word"),
        ("chain: none, jump: accept", "does not exist"),
        ("chain: c, position: 9, jump: accept", "handle 9"),
    ] {
        host.apply(&format!("bad: {{nftables.insert: [{arguments}]}}")).expect_failure(cause);
    }
    host.sh("nft add rule filter c accept");
    host.call(&["state.revert", &made]).expect_failure("is not empty");
    assert!(rules().contains("accept"));
}

#[test]
fn what_was_removed_comes_back_in_its_order_among_the_rules_of_others() {
    let host = TestHost::new();
    host.write("/srv/rules", r#"table ip filter {
        set friends { type ipv4_addr; elements = { 10.0.0.1 } }
        chain old { type filter hook output priority 5; policy drop; ip daddr @friends accept comment "old"; }
        chain used { drop; }
        chain input { tcp dport 1 accept; tcp dport { 3, 2 } accept; tcp dport 4 jump used; tcp dport 5 jump { counter; drop; }; }
    }"#);
    let rules = || host.sh("nft --stateless list ruleset | sort; nft --stateless list chain filter input");
    host.sh("nft --file /srv/rules");
    let before = rules();
    host.apply("used: nftables.chain_absent").expect_failure("busy");
    let sls =
        "two: {nftables.delete: [chain: input, proto: tcp, dports: '3,2', jump: accept]}\nold: nftables.chain_absent";
    host.round_trip(sls, |host| {
        assert_eq!(host.sh("nft insert rule filter input udp dport 9; nft list ruleset | grep -c accept"), "1")
    });
    assert!(
        host.sh("nft list chain filter input").contains("udp dport 9\n\t\ttcp dport 1 accept\n\t\ttcp dport { 2, 3 }")
    );
    assert_eq!(host.call(&["nftables.delete", "filter", "input", "rule=udp dport 9"]).local()["result"], true);
    assert_eq!(rules(), before);
    host.round_trip("all: {nftables.flush: [chain: '']}", |_| assert!(!rules().contains("dport")));
    assert_eq!(rules(), before);
    host.round_trip("filter: nftables.table_absent", |host| assert_eq!(host.sh("nft list ruleset"), ""));
    assert_eq!(rules(), before);

    let ask = |function, rule: &str| host.call(&[function, "filter", "input", &format!("rule={rule}")]).local();
    assert_eq!(ask("nftables.append", "ip saddr @friends tcp dport ssh accept")["result"], true);
    assert_eq!(ask("nftables.insert", "ip saddr @friends tcp dport ssh accept")["result"], false);
    let handle = ask("nftables.get_rule_handle", "ip saddr @friends tcp dport 22 accept")["handle"].take();
    call(&host, &format!("nftables.delete filter input position={}", handle.as_str().unwrap()));
    assert_eq!(rules(), before);
    assert_eq!(call(&host, "nftables.get_policy filter old"), "drop");
    assert_eq!(call(&host, "nftables.list_tables")[0]["name"], "filter");
    host.call(&["nftables.check_table", "filter", "ipv6"]).expect_failure("does not exist");
    assert_eq!(call(&host, "nftables.build_rule proto=tcp dport=22 jump=accept")["rule"], "tcp dport { 22 } accept");
}
