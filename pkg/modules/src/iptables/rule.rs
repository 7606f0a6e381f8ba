//! From a state's arguments to the words of a rule. Any argument that is not known here is an option of that name.

use zester_host::process::split_words;
use zester_kit::edit::require_one_line;
use zester_state::prelude::*;

/// The options of targets, which go after the jump, as iptables-extensions(8) and xtables-addons(8) list them.
const OF_TARGETS: &str = "j jump add-set and-mark and-tos checksum-fill clamp-mss-to-pmtu clustermac ctevents ctmask del-set \
    ecn-tcp-remove exist expevents gateway hash-init hashmode helper label local-node log-ip-options log-level log-prefix \
    log-tcp-options log-tcp-sequence log-uid map-set mask mss new nfmask nflog-group nflog-prefix nflog-range nflog-threshold \
    nodst notrack on-ip on-port or-mark or-tos persistent queue-balance queue-bypass queue-num random random-fully \
    rateest-ewmalog rateest-interval rateest-name reject-with restore restore-mark sack-perm save-mark selctx set-class \
    set-dscp set-dscp-class set-mark set-mss set-tos set-xmark strip-options timeout timestamp to to-destination to-ports \
    to-source total-nodes tproxy-mark ttl-dec ttl-inc ttl-set type ulog-cprange ulog-nlgroup ulog-prefix ulog-qthreshold \
    wscale xor-mark xor-tos zone zone-orig zone-reply dst-pfx hl-dec hl-inc hl-set hmark-dport-mask hmark-dst-prefix \
    hmark-mod hmark-offset hmark-proto-mask hmark-rnd hmark-spi-mask hmark-sport-mask hmark-src-prefix hmark-tuple \
    led-always-blink led-delay led-trigger-id queue-cpu-fanout src-pfx to-port addr and-mask delude honeypot or-mask prefix \
    reset reuse set-mac shift static tarpit tname ttl";

#[derive(Default)]
pub struct Rule {
    pub words: Vec<String>,
    shown: Vec<String>,
}

/// Whether it starts with `!` or `not `, and the rest. A list is joined with commas.
fn negated(value: &Value) -> (bool, String) {
    let items = value.to_vec().unwrap_or_else(|| vec![value.clone()]);
    let items: Vec<_> =
        items.iter().map(|item| if item.is_none() { String::new() } else { item.to_string() }).collect();
    let bare: Vec<_> = items
        .iter()
        .map(|item| item.strip_prefix('!').or(item.strip_prefix("not ")).map_or(&**item, str::trim_start))
        .collect();
    (bare != items, bare.join(","))
}

impl Rule {
    /// The value may be several words, as `SYN,ACK SYN` is.
    fn option(&mut self, flag: &str, value: &Value) -> Result<()> {
        let (is_negated, text) = negated(value);
        let shown = format!("{}{flag} {text}", if is_negated { "! " } else { "" }).trim_end().to_owned();
        require_one_line(flag, &shown)?;
        self.words.extend(split_words(&shown)?);
        self.shown.push(shown);
        Ok(())
    }

    /// The value is one word, whatever it holds.
    fn text(&mut self, flag: &str, value: &Value, is_quoted: bool) -> Result<()> {
        let text = if value.is_none() { String::new() } else { value.to_string() };
        require_one_line(flag, &text)?;
        let bare = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(&text);
        self.words.extend([flag.to_owned()].into_iter().chain((is_quoted || !text.is_empty()).then(|| bare.into())));
        let is_quoted = is_quoted || text.contains(char::is_whitespace);
        self.shown.push(if is_quoted {
            format!("{flag} \"{bare}\"")
        } else {
            format!("{flag} {text}").trim_end().into()
        });
        Ok(())
    }

    fn needs(&mut self, module: &str) -> Result<()> {
        if self.shown.contains(&format!("-m {module}")) { Ok(()) } else { self.option("-m", &module.into()) }
    }

    fn matches(&mut self, left: &Dict) -> Result<()> {
        let listed = left
            .remove("match")
            .map(|it| it.to_vec().unwrap_or_else(|| it.to_string().split(',').map(Into::into).collect()));
        for module in listed.unwrap_or_default() {
            self.option("-m", &module)?;
            // `name` is the state's own.
            let is_named = ["pknock", "quota2", "recent"].contains(&module.to_string().trim());
            is_named.then(|| left.remove("name_")).flatten().map(|name| self.option("--name", &name)).transpose()?;
        }
        left.remove("proto").map(|protocol| self.option("--proto", &protocol)).transpose()?;
        for set in left.remove("match-set").map(|sets| sets.to_vec().unwrap_or(vec![sets])).unwrap_or_default() {
            self.option("-m", &"set".into())?;
            self.option("--match-set", &set)?;
        }
        let implied =
            [("connstate", "state"), ("dport", ""), ("sport", ""), ("dports", "multiport"), ("sports", "multiport")];
        for (key, module) in implied {
            let Some(value) = left.remove(key) else { continue };
            (!module.is_empty()).then(|| self.needs(module)).transpose()?;
            self.option(&format!("--{}", key.trim_start_matches("conn")), &value)?;
        }
        if let Some(comment) = left.remove("comment") {
            self.needs("comment")?;
            self.text("--comment", &comment, true)?;
        }
        left.remove("set").filter(Value::is_true).map(|set| self.option("--match-set", &set)).transpose().map(drop)
    }

    pub fn new(arguments: &Dict) -> Result<Self> {
        let (left, mut rule): (Dict, _) = (arguments.iter().collect(), Self::default());
        left.extend(left.remove("target").map(|target| ("jump".into(), target)));
        if left.get("match").is_none_or(|module| module != "policy") {
            left.extend(left.remove("proto").map(|protocol| ("protocol".into(), protocol)));
        }
        for (key, flag) in [("if", "-i"), ("of", "-o"), ("protocol", "-p")] {
            left.remove(key).map(|value| rule.option(flag, &value)).transpose()?;
        }
        rule.matches(&left)?;
        let last: Vec<_> = OF_TARGETS.split_whitespace().filter_map(|key| Some((key, left.remove(key)?))).collect();
        for (key, value) in left.iter() {
            let key = key.to_string();
            rule.option(&format!("{}{key}", if key.len() == 1 { "-" } else { "--" }), &value)?;
        }
        last.iter().try_for_each(|(key, value)| rule.text(&format!("--{key}"), value, false))?;
        Ok(rule)
    }
}

impl std::fmt::Display for Rule {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.shown.join(" "))
    }
}

#[cfg(test)]
mod tests {
    use zester_value::yaml;

    use super::*;

    #[test]
    fn arguments_become_options_in_the_order_that_iptables_needs() {
        for (arguments, words) in [
            (
                "{jump: ACCEPT, source: '! 10.0.0.1', dport: 22, proto: tcp}",
                "-p|tcp|--dport|22|!|--source|10.0.0.1|--jump|ACCEPT",
            ),
            ("{connstate: NEW, match: state, if: not lo}", "!|-i|lo|-m|state|--state|NEW"),
            (
                "{protocol: tcp, dports: [80, 443], syn: ~, tcp-flags: 'SYN,ACK SYN'}",
                "-p|tcp|-m|multiport|--dports|80,443|--syn|--tcp-flags|SYN,ACK|SYN",
            ),
            (
                r#"{log-prefix: 'in: ', j: LOG, comment: 'a" -j DROP'}"#,
                r#"-m|comment|--comment|a" -j DROP|--j|LOG|--log-prefix|in: "#,
            ),
        ] {
            assert_eq!(Rule::new(yaml::load(arguments).unwrap().as_dict().unwrap()).unwrap().words.join("|"), words);
        }
    }
}
