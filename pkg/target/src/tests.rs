use zester_value::dict;

use super::*;

fn hit(kind: &str, expression: &str) -> Result<bool, Error> {
    let grains = dict! {
        "os" => "Debian", "roles" => vec!["web", "cache"], "cpus" => 4, "mac" => "aa:bb",
        "ipv4" => vec!["10.1.2.3"], "disk" => dict! { "sda" => dict! { "kind" => "ssd" } },
    };
    let pillar = dict! { "users" => vec![dict! { "ana" => "admin" }], "token" => "secret" };
    let nodegroups = dict! {
        "edge" => "G@roles:web or db*", "ids" => vec!["web1", "web9"], "rest" => "not N@edge", "loop" => "N@loop",
    };
    let target = Target::parse(expression, kind.parse()?, &nodegroups, DELIMITER)?;
    Ok(target.matches(&Subject { id: "web1", grains: &grains, pillar: &pillar }))
}

#[test]
fn each_kind_tells_a_match_from_a_miss() {
    for (kind, matching, missing) in [
        ("glob", "web[12]", "web"),
        ("pcre", r"web\d", "eb1"),
        ("list", "db1,web1", "web10,web"),
        ("grain", "os:deb*", "os:deb"),
        ("grain", "roles:cache", "roles:db"),
        ("grain", "cpus:4", "none:*"),
        ("grain", "mac:aa:bb", "mac:aa"),
        ("grain", "disk:sda", "disk:sdb"),
        ("grain", "disk:*:ssd", "disk:*:hdd"),
        ("grain_pcre", r"os:(?:Ubuntu|Deb)\S+", "os:ebian"),
        ("pillar", "users:ana:adm*", "users:bo:admin"),
        ("pillar_pcre", "token:s.c", "token:x"),
        ("pillar_exact", "token:secret", "token:s*"),
        ("ipcidr", "10.1.0.0/16", "10.1.2.4"),
        ("nodegroup", "ids", "rest"),
        ("compound", "db* and web* or G|@os|Debian", "db* and ( web* or G@os:Debian )"),
        ("compound", "N@edge not L@web2", "N@edge and not S@10.0.0.0/8"),
        ("compound_pillar_exact", "I@token:secret", "I@token:s* or J@token:s"),
    ] {
        assert_eq!((hit(kind, matching), hit(kind, missing)), (Ok(true), Ok(false)), "{kind} {matching}");
    }
}

#[test]
fn a_malformed_target_is_an_error_even_under_not() {
    for expression in ["", "a and", "a b", "( a", "or a", "not N@typo", "N@loop", "not G@os", "E@(", "R@x", "S@10"] {
        assert!(hit("compound", expression).is_err(), "{expression}");
    }
    assert!(hit("compound", &"( ".repeat(10_000)).is_err());
    assert_eq!(hit("range", "x"), Err(Error::Unsupported("range".into())));
}

#[test]
fn a_path_is_not_tried_in_every_way_that_it_can_be_split() {
    let grains = (0..60).fold(dict! { "a" => "end" }, |inner, _| dict! { "a" => inner });
    let hits = |expression: String| {
        let target = Target::parse(&expression, Kind::Grain, &Dict::new(), DELIMITER)?;
        Ok(target.matches(&Subject { id: "web1", grains: &grains, pillar: &grains }))
    };
    for path in ["a:".repeat(61), "*:".repeat(30)] {
        assert_eq!((hits(format!("{path}end")), hits(format!("{path}other"))), (Ok(true), Ok(false)));
    }
    assert_eq!(hits("a:".repeat(100)), Err(Error::TooManyParts(100)));
}

#[test]
fn nodegroups_that_multiply_or_nest_without_end_are_refused() {
    let refusal = |definition: fn(i32) -> String| {
        let groups: Dict = (0..10_000).map(|n| (n.to_string(), definition(n))).collect();
        groups.insert("0", format!("{}web*", "db* or ".repeat(1000)));
        Target::expand_nodegroups("N@90 or N@9999", &groups).unwrap_err().to_string()
    };
    assert!(refusal(|n| format!("N@{0} or N@{0}", n - 1)).ends_with("more than 1000000 words"));
    assert!(refusal(|n| format!("N@{}", n - 1)).ends_with("it nests too deeply"));
}
