//! A line as every kind of target. Further lines are the nodegroups `1`, `2` and so on.

use zester_target::{DELIMITER, Kind, Subject, Target};
use zester_value::{Dict, dict};

const KINDS: [Kind; 8] = [
    Kind::Glob,
    Kind::Pcre,
    Kind::List,
    Kind::Grain,
    Kind::PillarExact,
    Kind::Ipcidr,
    Kind::Nodegroup,
    Kind::CompoundPillarExact,
];

pub fn run(input: &[u8]) {
    let Ok(input) = str::from_utf8(input) else { return };
    let mut lines = input.lines();
    let expression = lines.next().unwrap_or_default();
    let nodegroups: Dict = lines.zip(1..).map(|(line, number)| (number.to_string(), line)).collect();
    let data = dict! {
        "os" => "Debian", "ipv4" => vec!["10.1.2.3"], "ipv6" => vec!["fd00::1"], "cpus" => 4,
        "a" => dict! { "a" => vec![dict! { "a" => dict! { "a" => "é:a" } }] },
    };
    let subject = Subject { id: "web1.example", grains: &data, pillar: &data };
    let hits = |expression: &str, kind, nodegroups: &Dict| {
        Target::parse(expression, kind, nodegroups, DELIMITER).ok().map(|target| target.matches(&subject))
    };
    for kind in KINDS {
        hits(expression, kind, &nodegroups);
    }
    // The master decides whom to expect, and each minion decides for itself from the expanded form.
    if let Some(on_master) = hits(expression, Kind::Compound, &nodegroups) {
        let expanded = Target::expand_nodegroups(expression, &nodegroups).unwrap();
        assert_eq!(hits(&expanded, Kind::Compound, &Dict::new()), Some(on_master), "{expanded}");
    }
}
