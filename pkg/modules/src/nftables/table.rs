//! Reading one table.

use std::fmt;

use serde::{Deserialize, Serialize};
use zester_host::process::{Command, Output, which};
use zester_host::{Error, Host, Result};
use zester_state::{Context, FromArg, choices};
use zester_value::Value;

use super::listing::{Chain, Listing};
use super::rule::essence;

choices!(
    pub enum Protocol {
        V4 = "ipv4",
        Ip4 = "ip4",
        Ip = "ip",
        V6 = "ipv6",
        Ip6 = "ip6",
        Inet = "inet",
        Arp = "arp",
        Bridge = "bridge",
        Netdev = "netdev",
    }
);

impl Protocol {
    /// As nft spells it.
    pub fn word(self) -> String {
        match self {
            Self::V4 | Self::Ip4 => Self::Ip,
            Self::V6 => Self::Ip6,
            other => other,
        }
        .to_string()
    }
}

/// A table's or a chain's name, or any other one word. nft has no quotes for these.
#[derive(Clone)]
pub struct Word(pub String);

impl FromArg for Word {
    fn expected() -> String {
        "one word of letters, digits and the marks _-./".to_owned()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "_-./".contains(letter);
        String::from_arg(value).filter(|word| !word.is_empty() && word.chars().all(is_allowed)).map(Self)
    }
}

/// One chain, or all of a table's if the name is empty.
#[derive(Default)]
pub struct Chains(pub Option<Word>);

impl FromArg for Chains {
    fn expected() -> String {
        Word::expected()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        if *value == "" { Some(Self(None)) } else { Word::from_arg(value).map(|name| Self(Some(name))) }
    }
}

impl fmt::Display for Word {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

/// It displays as nft's commands name it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Table {
    pub family: String,
    pub name: String,
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.family, self.name)
    }
}

/// Runs these commands as one transaction.
pub fn script(commands: &str) -> Command {
    Command::new("nft").args(["--file", "-"]).stdin(format!("{commands}\n"))
}

/// `None` if there is no such thing. A host without nft has nothing that a preview could see.
pub fn list(host: &Host, flags: &[&str], what: &str) -> Result<Option<String>> {
    let output = host.ask(&Command::new("nft").args(flags).arg(format!("list {what}")).only_reading())?;
    if !output.succeeded() && output.stderr.text().contains("No such file or directory") {
        return Ok(None);
    }
    whole(output).map(Some)
}

fn whole(output: Output) -> Result<String> {
    let listed = output.checked()?.stdout;
    if listed.dropped > 0 { Err(Error::Refused("the table is too large to read".into())) } else { Ok(listed.text()) }
}

/// An earlier state of a preview may install it.
pub fn is_yet_to_come(cx: &Context) -> bool {
    let is_missing = cx.mode() == zester_state::Mode::Test && which("nft").is_none();
    is_missing.then(|| cx.warn("This fails unless nft is installed by then")).is_some()
}

impl Table {
    pub fn new(name: &Word, family: Protocol) -> Self {
        Self { family: family.word(), name: name.0.clone() }
    }

    pub fn exists(&self, host: &Host) -> Result<bool> {
        let tables = list(host, &[], &format!("tables {}", self.family))?.unwrap_or_default();
        Ok(tables.lines().any(|line| line == format!("table {self}")))
    }

    /// All of it, as `nft --file` reads it.
    pub fn text(&self, host: &Host) -> Result<Option<String>> {
        list(host, &["--stateless"], &format!("table {self}"))
    }

    /// One chain, if it exists, or all.
    pub fn chains(&self, host: &Host, only: Option<&str>) -> Result<Vec<Chain>> {
        let what = only.map_or_else(|| format!("table {self}"), |chain| format!("chain {self} {chain}"));
        Ok(Listing::parse(&list(host, &["--handle", "--stateless"], &what)?.unwrap_or_default()).chains)
    }

    pub fn chain(&self, host: &Host, name: &str) -> Result<Option<Chain>> {
        Ok(self.chains(host, Some(name))?.pop())
    }

    /// The handles of a chain's rules that say what `rule` says. A rule that nft cannot read is an error.
    pub fn find(&self, cx: &Context, chain: &Chain, rule: &str) -> Result<Vec<u64>> {
        let alike = |rule: &str| -> Vec<u64> {
            let wanted = essence(rule);
            chain.rules.iter().zip(&chain.handles).filter(|(it, _)| essence(it) == wanted).map(|it| *it.1).collect()
        };
        let as_written = alike(rule);
        if !as_written.is_empty() {
            return Ok(as_written);
        }
        match self.as_listed(&cx.host, rule) {
            Ok(listed) => Ok(alike(&listed)),
            Err(cause) => {
                let trial = script(&format!("add rule {self} {} {rule}", chain.name)).arg("--check");
                let trial = cx.host.ask(&trial.only_reading())?;
                // No rule can name a chain or a set that is missing.
                if !trial.stderr.text().contains("No such file or directory") {
                    trial.checked()?;
                    cx.warn(format!("The rule is recognised only if it is written as nft lists it, since {cause}"));
                }
                Ok(Vec::new())
            }
        }
    }

    /// nft sorts, merges and respells what it is given, and only the kernel shows the result. So the rule is added to an
    /// empty likeness of the table, in a network namespace that ends with the command.
    fn as_listed(&self, host: &Host, rule: &str) -> Result<String> {
        let found = Listing::parse(&list(host, &["--terse"], &format!("table {self}"))?.unwrap_or_default());
        let chains: String = found.chains.iter().map(|chain| format!("chain {} {{\n}}\n", chain.name)).collect();
        let objects: String = found.objects.into_iter().filter(|it| !it.starts_with("flowtable ")).collect();
        let likeness = format!("table {self} {{\n{chains}{objects}}}\n");
        let trial = format!("{likeness}add chain {self} zester-trial\nadd rule {self} zester-trial {rule}\n");
        let steps = format!("\"$0\" --file - && \"$0\" --handle --stateless list chain {self} zester-trial");
        let nft = which("nft").unwrap_or_else(|| "nft".into());
        let command = Command::new("unshare").args(["--net", "/bin/sh", "-c", &steps]).arg(nft).stdin(trial);
        let listed = Listing::parse(&whole(host.ask(&command.only_reading())?)?).chains.pop();
        listed.and_then(|mut chain| chain.rules.pop()).ok_or_else(|| Error::Refused("nft listed no rule".into()))
    }
}
