//! The lists that a zone or a service has, and when two of their items mean the same.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use zester_host::process::split_words;
use zester_state::prelude::*;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum List {
    IcmpBlocks,
    Ports,
    ForwardPorts,
    Services,
    Interfaces,
    Sources,
    RichRules,
    Protocols,
    /// It has one empty item, or none.
    Masquerade,
}

/// A zone or a service as `firewall-cmd` describes it: its title, and under each heading the lines.
pub type Description = (String, Vec<(String, Vec<String>)>);

pub fn descriptions(text: &str) -> Vec<Description> {
    let mut found = Vec::<Description>::new();
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        match (found.last_mut(), line.split_once(':')) {
            (Some((_, fields)), _) if line.starts_with('\t') => {
                fields.last_mut().into_iter().for_each(|(_, lines)| lines.push(line.trim().to_owned()));
            }
            (Some((_, fields)), Some((heading, value))) if line.starts_with(' ') => {
                fields.push((heading.trim().to_owned(), vec![value.trim().to_owned()]));
            }
            _ => found.push((line.trim_end().to_owned(), Vec::new())),
        }
    }
    found
}

/// `80-90/tcp`, by its numbers.
fn range(port: &str) -> Option<(RangeInclusive<u16>, &str)> {
    let (numbers, protocol) = port.split_once('/')?;
    let (low, high) = numbers.split_once('-').unwrap_or((numbers, numbers));
    Some((low.parse().ok()?..=high.parse().ok()?, protocol))
}

/// A rich rule's elements, each with its attributes. firewalld quotes and orders both in a way of its own.
fn elements(rule: &str) -> Vec<(String, Vec<String>)> {
    let mut elements = Vec::<(String, Vec<String>)>::new();
    for word in split_words(rule).unwrap_or_else(|_| vec![rule.to_owned()]) {
        match elements.last_mut() {
            _ if word == "priority=0" => {}
            Some((_, attributes)) if word.eq_ignore_ascii_case("not") => attributes.push("not".to_owned()),
            Some((_, attributes)) if word.contains('=') || word == "limit" => attributes.push(word),
            _ => elements.push((word, Vec::new())),
        }
    }
    elements.iter_mut().for_each(|(_, attributes)| attributes.sort());
    elements.sort();
    elements
}

impl List {
    /// As in `--add-port`.
    pub fn word(self) -> &'static str {
        match self {
            Self::IcmpBlocks => "icmp-block",
            Self::Ports => "port",
            Self::ForwardPorts => "forward-port",
            Self::Services => "service",
            Self::Interfaces => "interface",
            Self::Sources => "source",
            Self::RichRules => "rich-rule",
            Self::Protocols => "protocol",
            Self::Masquerade => "masquerade",
        }
    }

    pub fn flag(self, verb: &str, item: &str) -> String {
        if self == Self::Masquerade {
            format!("--{verb}-masquerade")
        } else {
            format!("--{verb}-{}={item}", self.word())
        }
    }

    pub fn within(self, (_, fields): &Description) -> Vec<String> {
        let lines = |heading: &str| {
            let field = fields.iter().find(|(known, _)| known == heading);
            field.into_iter().flat_map(|(_, lines)| lines).filter(|line| !line.is_empty())
        };
        match self {
            Self::Masquerade => lines("masquerade").filter(|it| *it == "yes").map(|_| String::new()).collect(),
            Self::RichRules => lines("rich rules").cloned().collect(),
            _ => lines(&format!("{}s", self.word())).flat_map(|it| it.split_whitespace()).map(str::to_owned).collect(),
        }
    }

    /// firewalld merges ports into ranges, so one is there if the ranges cover it.
    pub fn covers(self, items: &[String], item: &str) -> bool {
        match (self, range(item)) {
            (Self::Ports, Some((mut ports, protocol))) => {
                let ranges: Vec<_> = items.iter().filter_map(|it| range(it)).filter(|it| it.1 == protocol).collect();
                ports.all(|port| ranges.iter().any(|(range, _)| range.contains(&port)))
            }
            (Self::RichRules, _) => {
                let wanted = elements(item);
                items.iter().any(|it| elements(it) == wanted)
            }
            // A MAC address is listed in upper case.
            (Self::Sources, _) if !item.starts_with("ipset:") => items.iter().any(|it| it.eq_ignore_ascii_case(item)),
            _ => items.iter().any(|it| it == item),
        }
    }
}

/// As firewalld writes it. Without an address the port is the host's own.
pub fn forward_port(source: &str, destination: &str, protocol: &str, address: &str) -> String {
    format!("port={source}:proto={protocol}:toport={destination}:toaddr={address}")
}

/// Its source port, protocol, destination port and address, under these keys.
pub fn forward_port_as(keys: [&str; 4], item: &str) -> Dict {
    keys.into_iter()
        .zip(item.splitn(4, ':').map(|part| part.split_once('=').map_or(part, |(_, value)| value)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_are_compared_by_what_they_mean() {
        let covers = |list: List, items: &[&str], item| {
            list.covers(&Vec::from_iter(items.iter().map(|it| it.to_string())), item)
        };
        assert!(covers(List::Ports, &["80-84/tcp", "85/tcp"], "82-85/tcp"));
        assert!(!covers(List::Ports, &["80-84/tcp", "85/udp"], "82-85/tcp"));
        let listed = [r#"rule family="ipv4" source NOT address="a" destination address="b" accept"#];
        assert!(covers(
            List::RichRules,
            &listed,
            "rule family=ipv4 destination address='b' source not address=a accept"
        ));
        assert!(!covers(
            List::RichRules,
            &listed,
            "rule family=ipv4 source not address=b destination address=a accept"
        ));
    }
}
