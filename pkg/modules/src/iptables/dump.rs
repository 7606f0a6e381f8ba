//! What `iptables-save` writes, as data.

use std::path::PathBuf;

use zester_host::process::{Command, split_words};
use zester_kit::edit::TextFile;
use zester_state::prelude::*;

use super::saving::usual_file;
use super::table::{Protocol, Table};

/// Salt's names for the options that are not simply their long form.
const NAMES: [(&str, &str); 11] = [
    ("-p", "protocol"),
    ("-s", "source"),
    ("-d", "destination"),
    ("-j", "jump"),
    ("-g", "goto"),
    ("-i", "in-interface"),
    ("-o", "out-interface"),
    ("-f", "fragment"),
    ("-m", "match"),
    ("--sport", "source_port"),
    ("--dport", "destination_port"),
];

/// Each option with its values, one for each time that it is given. A negated one starts with `! `.
fn options(words: &[String]) -> Dict {
    let (mut given, mut is_negated) = (Vec::<(&str, Vec<&str>)>::new(), false);
    for word in words {
        match given.last_mut() {
            Some(("comment" | "log-prefix", values)) if values.is_empty() => values.push(word),
            _ if word == "!" => is_negated = true,
            _ if word.starts_with('-') => {
                let name = NAMES.iter().find(|(flag, _)| flag == word).map_or(word.trim_start_matches('-'), |it| it.1);
                given.push((name, Vec::from_iter(std::mem::take(&mut is_negated).then_some("!"))));
            }
            last => last.into_iter().for_each(|(_, values)| values.push(word)),
        }
    }
    let of = |name: &str| given.iter().filter(|it| it.0 == name).map(|it| it.1.join(" ")).collect::<Vec<_>>();
    given.iter().map(|(name, _)| (*name, of(name))).collect()
}

fn parse(text: &str) -> Result<Dict> {
    let (tables, mut chains) = (Dict::new(), Dict::new());
    for line in text.lines().filter(|line| !line.starts_with('#')) {
        match &split_words(line)?[..] {
            [table] if table.starts_with('*') => {
                chains = Dict::new();
                tables.insert(&table[1..], chains.clone());
            }
            [chain, policy, counters] if chain.starts_with(':') => {
                let (packets, bytes) = counters.trim_matches(['[', ']']).split_once(':').unwrap_or_default();
                let described = dict! {
                    "policy" => policy, "packet count" => packets, "byte count" => bytes,
                    "rules" => List::new(), "rules_comment" => Dict::new(),
                };
                chains.insert(&chain[1..], described);
            }
            [verb, chain, words @ ..] if verb == "-A" => {
                let part = |key| chains.get(chain).and_then(|chain| chain.get(key));
                let (Some(Value::List(rules)), Some(Value::Dict(commented))) = (part("rules"), part("rules_comment"))
                else {
                    fail!("A rule is in the chain {chain}, which is not declared");
                };
                let rule = options(words);
                let comment = rule.get("comment").and_then(|all| all.to_vec()?.into_iter().next());
                commented.extend(comment.map(|comment| (comment, rule.clone().into())));
                rules.push(Value::from(rule));
            }
            _ => {}
        }
    }
    Ok(tables)
}

/// The running rules, by table and chain.
#[function("iptables.get_rules")]
fn get_rules(cx: &Context, #[param(default = Protocol::V4)] family: Protocol) -> Result<Dict> {
    let program = format!("{}-save", Table::new("", family).program());
    parse(&cx.host.ask(&Command::new(program).only_reading())?.checked()?.stdout.text())
}

/// The rules in a file, or in the one that the next boot loads.
#[function("iptables.get_saved_rules")]
fn get_saved_rules(
    cx: &Context,
    conf_file: Option<PathBuf>,
    #[param(default = Protocol::V4)] family: Protocol,
) -> Result<Dict> {
    let file = TextFile::read(&cx.host, conf_file.map_or_else(|| usual_file(cx, &Table::new("", family)), Ok)?)?;
    if !file.exists {
        fail!("{} does not exist", file.path.display());
    }
    parse(&file.text).map_err(|error| error.context(file.path.display()))
}

/// A chain's policy in such a file.
#[function("iptables.get_saved_policy")]
fn get_saved_policy(
    cx: &Context,
    #[param(default = "filter")] table: String,
    chain: String,
    conf_file: Option<PathBuf>,
    #[param(default = Protocol::V4)] family: Protocol,
) -> Result<Option<Value>> {
    Ok(get_saved_rules(cx, conf_file, family)?.get(&table).and_then(|chains| chains.get(&chain)?.get("policy")))
}
