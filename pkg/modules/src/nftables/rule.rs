//! A rule's text, from a state's arguments.

use zester_state::did_you_mean;
use zester_state::prelude::*;

use super::table::Protocol;

/// The statements that `jump` may name. Any other single word is a chain.
const STATEMENTS: &str = "accept drop reject return continue queue log counter notrack masquerade redirect snat dnat";

const OPTIONS: &str = "if of proto protocol connstate icmp-type icmpv6-type pkttype counter saddr source daddr \
    destination dport sport dports sports jump j target redirect-to to-port to-ports to-source to-destination \
    reject-with comment match";

/// A rule as an operator wrote it, which can be nothing more than one rule.
pub struct Text(pub String);

fn is_one_statement(text: &str) -> bool {
    let unquoted: String = text.split('"').step_by(2).collect();
    let depth =
        |depth: usize, mark| if mark == '}' { depth.checked_sub(1) } else { Some(depth + usize::from(mark == '{')) };
    !text.contains(char::is_control)
        && text.matches('"').count().is_multiple_of(2)
        && !unquoted.contains([';', '#', '\\'])
        && unquoted.chars().try_fold(0, depth) == Some(0)
}

impl FromArg for Text {
    fn expected() -> String {
        "one rule on one line, without ';' or '#'".to_owned()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        let text = String::from_arg(value)?.trim().to_owned();
        (!text.is_empty() && is_one_statement(&text)).then_some(Self(text))
    }
}

/// Its words, without what makes no difference to a packet: braces, quotes, `meta` and the comment.
pub fn essence(rule: &str) -> Vec<&str> {
    let rule = rule.rsplit_once(" comment \"").map_or(rule, |(rule, _)| rule);
    rule.split([' ', ',', '{', '}', '"']).filter(|word| !word.is_empty() && *word != "meta").collect()
}

struct Options<'a>(&'a Dict);

impl Options<'_> {
    /// The first of these that is given. A list has commas between its items.
    fn get(&self, names: &[&str]) -> Result<Option<String>> {
        let mut given = names.iter().filter_map(|name| Some((name, self.0.get(name).filter(|it| !it.is_none())?)));
        let Some((name, value)) = given.next() else { return Ok(None) };
        let text = zester_state::convert::<Vec<String>>(name, &value)?.join(", ");
        match given.next() {
            Some((other, _)) => fail!("Give only one of '{name}' and '{other}'"),
            None if text.trim().is_empty() || !is_one_statement(&text) => {
                fail!("'{name}' cannot be empty, or hold a line break, a ';', a '#' or an open quote or brace")
            }
            None => Ok(Some(text)),
        }
    }

    fn matches(&self, family: Protocol) -> Result<Vec<String>> {
        let mut parts = Vec::new();
        for (name, key) in [("if", "iifname"), ("of", "oifname")] {
            parts.extend(self.get(&[name])?.map(|value| format!("meta {key} {}", as_set(value))));
        }
        let keys = [("connstate", "ct state"), ("icmp-type", "icmp type"), ("icmpv6-type", "icmpv6 type")];
        for (name, key) in keys.into_iter().chain([("pkttype", "meta pkttype")]) {
            parts.extend(self.get(&[name])?.map(|value| format!("{key} {{ {} }}", value.to_lowercase())));
        }
        parts.extend(self.0.get("counter").filter(|it| it.as_bool() != Some(false)).map(|_| "counter".to_owned()));
        for names in [["saddr", "source"], ["daddr", "destination"]] {
            let Some(address) = self.get(&names)? else { continue };
            let header = match family.word() {
                word if ["ip", "ip6"].contains(&&*word) => word,
                _ => if address.contains(':') { "ip6" } else { "ip" }.to_owned(),
            };
            parts.push(format!("{header} {} {}", names[0], as_set(address)));
        }
        let protocol = self.get(&["proto", "protocol"])?.map(|it| it.to_lowercase()).filter(|it| it != "all");
        let mut is_implied = self.0.contains("icmp-type") || self.0.contains("icmpv6-type");
        for name in ["dport", "sport", "dports", "sports"] {
            let Some(ports) = self.get(&[name])? else { continue };
            let Some(protocol) = &protocol else { fail!("'{name}' needs 'proto'") };
            parts.push(format!("{protocol} {} {{ {} }}", name.trim_end_matches('s'), ports.replace(':', "-")));
            is_implied = true;
        }
        parts.extend(protocol.filter(|_| !is_implied).map(|protocol| format!("meta l4proto {}", as_set(protocol))));
        Ok(parts)
    }

    fn statements(&self) -> Result<Vec<String>> {
        let mut verdict = self.get(&["jump", "j", "target"])?.map(|given| match given.to_lowercase() {
            word if STATEMENTS.split(' ').any(|known| known == word) => word,
            _ if given.contains(' ') => given,
            _ => format!("jump {given}"),
        });
        // These are statements by themselves, or complete the one that `jump` names.
        for (names, statement, link) in [
            (&["redirect-to", "to-port", "to-ports"][..], "redirect", "to"),
            (&["to-source"], "snat", "to"),
            (&["to-destination"], "dnat", "to"),
            (&["reject-with"], "reject", "with"),
        ] {
            let Some(value) = self.get(names)? else { continue };
            let start = match verdict.take() {
                Some(given) if given.ends_with(&format!(" {link}")) => given,
                Some(given) if given.starts_with(statement) || given == "masquerade" => format!("{given} {link}"),
                Some(given) => format!("{given} {statement} {link}"),
                None => format!("{statement} {link}"),
            };
            let colon = if start.starts_with("masquerade") && !value.starts_with(':') { ":" } else { "" };
            verdict = Some(format!("{start} {colon}{value}"));
        }
        let comment = self.0.get("comment").filter(Value::is_true).map(|comment| comment.to_string());
        if comment.as_ref().is_some_and(|it| it.contains(|letter: char| letter == '"' || letter.is_control())) {
            fail!("nft takes no double quote or line break in a comment");
        }
        Ok(verdict.into_iter().chain(comment.map(|comment| format!("comment \"{comment}\""))).collect())
    }
}

fn as_set(value: String) -> String {
    if value.contains(',') && !value.contains('{') { format!("{{ {value} }}") } else { value }
}

/// In Salt's order, so that a rule which Salt added is recognised. Empty if there are no options.
pub fn build(options: &Dict, family: Protocol) -> Result<String> {
    if let Some(unknown) = options.keys().find(|key| !OPTIONS.split_whitespace().any(|known| *key == known)) {
        let hint = did_you_mean(&unknown.to_string(), OPTIONS.split_whitespace());
        fail!("'{unknown}' is not an option of an nftables rule.{hint}");
    }
    Ok([Options(options).matches(family)?, Options(options).statements()?].concat().join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_become_one_rule_or_are_refused() {
        let built = |yaml| build(zester_value::json::load(yaml).unwrap().as_dict().unwrap(), Protocol::Inet);
        for (options, rule) in [
            (r#"{"proto": "tcp", "jump": "DROP"}"#, "meta l4proto tcp drop"),
            (r#"{"source": ["::1", "::2"], "jump": "web"}"#, "ip6 saddr { ::1, ::2 } jump web"),
            (r#"{"jump": "snat to", "to-source": "10.0.0.1"}"#, "snat to 10.0.0.1"),
            (r#"{"jump": "REJECT", "reject-with": "tcp reset"}"#, "reject with tcp reset"),
            (r#"{"proto": "udp", "sport": "1:9", "to-port": 53}"#, "udp sport { 1-9 } redirect to 53"),
        ] {
            assert_eq!(built(options).unwrap(), rule);
        }
        for options in
            [r#"{"jump": "accept; flush ruleset"}"#, r#"{"if": "a }"}"#, r#"{"dport": 1}"#, r#"{"dprot": 1}"#]
        {
            assert!(built(options).is_err(), "{options}");
        }
    }
}
