//! Reading one table.

use serde::{Deserialize, Serialize};
use zester_host::process::{Command, Output};
use zester_host::{Host, Result};
use zester_state::{Params, choices};

choices!(
    pub enum Protocol {
        V4 = "ipv4",
        V6 = "ipv6",
    }
);

#[derive(Params)]
pub struct Place {
    /// The table.
    #[param(default = "filter")]
    pub table: String,
    /// `ipv4` or `ipv6`.
    #[param(default = Protocol::V4)]
    pub family: Protocol,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Table {
    pub name: String,
    pub is_v6: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Chain {
    pub name: String,
    /// Only the built-in ones have one.
    pub policy: Option<String>,
    /// As `iptables-restore` reads them, after the chain's name.
    pub rules: Vec<String>,
}

impl crate::rule_order::Chain for Chain {
    fn name(&self) -> &str {
        &self.name
    }

    fn rules(&self) -> &[String] {
        &self.rules
    }
}

impl Place {
    pub fn table(&self) -> Table {
        Table::new(&self.table, self.family)
    }
}

/// iptables has several wordings for it, by version and back end.
fn lacks_chain(output: &Output) -> bool {
    let text = output.stderr.text();
    ["No chain/target/match", "does not exist", "Couldn't load target", "is incompatible"]
        .iter()
        .any(|it| text.contains(it))
        && !text.contains("Table does not exist")
        && !text.contains("table '")
}

impl Table {
    pub fn new(name: &str, family: Protocol) -> Self {
        Self { name: name.into(), is_v6: matches!(family, Protocol::V6) }
    }

    pub fn program(&self) -> &'static str {
        if self.is_v6 { "ip6tables" } else { "iptables" }
    }

    pub fn family(&self) -> &'static str {
        if self.is_v6 { "ipv6" } else { "ipv4" }
    }

    pub fn command(&self, verb: &str) -> Command {
        Command::new(self.program()).args(["--wait", "-t", &self.name, verb]).env("LC_ALL", "C")
    }

    /// One chain, if it exists, or all.
    pub fn chains(&self, host: &Host, only: Option<&str>) -> Result<Vec<Chain>> {
        let mut chains = Vec::<Chain>::new();
        // Listing by name cannot tell a missing chain from one that another program wrote with nft.
        for line in host.ask(&self.command("-S").only_reading())?.checked()?.stdout.text().lines() {
            let mut words = line.splitn(3, ' ');
            let [verb, name, rest] = [(); 3].map(|()| words.next().unwrap_or_default());
            match verb {
                _ if only.is_some_and(|only| only != name) => {}
                "-P" | "-N" => chains.push(Chain {
                    name: name.into(),
                    policy: (verb == "-P").then(|| rest.into()),
                    rules: Vec::new(),
                }),
                "-A" => chains
                    .iter_mut()
                    .filter(|chain| chain.name == name)
                    .take(1)
                    .for_each(|chain| chain.rules.push(rest.into())),
                _ => {}
            }
        }
        Ok(chains)
    }

    pub fn chain(&self, host: &Host, name: &str) -> Result<Option<Chain>> {
        Ok(self.chains(host, Some(name))?.pop())
    }

    /// A rule that iptables cannot read is an error. One that names a missing chain is just not there.
    pub fn has(&self, host: &Host, chain: &str, rule: &[String]) -> Result<bool> {
        let output = host.ask(&self.command("-C").arg(chain).args(rule).only_reading())?;
        if output.retcode() == 1 || lacks_chain(&output) { Ok(false) } else { output.checked().map(|_| true) }
    }
}
