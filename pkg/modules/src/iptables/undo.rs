//! The journalled changes to a table. A revert keeps the rules that others have added, as Docker and fail2ban do.

use serde::{Deserialize, Serialize};
use zester_host::process::Command;
use zester_host::undo::{Reverted, Reverting, Sort, Touched, Undo};
use zester_host::{Result, Writer};

use super::table::{Chain, Table};
use crate::rule_order::{Repair, repairs};

pub enum Action {
    /// At this place, counted from 1, or else at the end.
    Add {
        chain: String,
        place: Option<usize>,
        rule: Vec<String>,
    },
    /// The words are a rule, or its place.
    Delete {
        chain: String,
        words: Vec<String>,
    },
    Flush(Option<String>),
    SetPolicy {
        chain: String,
        policy: String,
    },
    NewChain(String),
    DeleteChain {
        chain: String,
        flushes: bool,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Record {
    /// Of a rule that was not there.
    Added {
        chain: String,
        rule: Vec<String>,
    },
    NewChain(String),
    Policy {
        chain: String,
        before: String,
        after: String,
    },
    Removed {
        only: Option<String>,
        before: Vec<Chain>,
        after: Option<Vec<Chain>>,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Filtered {
    table: Table,
    record: Record,
}

impl Action {
    fn commands(&self, table: &Table) -> Vec<Command> {
        match self {
            Self::Add { chain, place: None, rule } => vec![table.command("-A").arg(chain).args(rule)],
            Self::Add { chain, place: Some(place), rule } => {
                vec![table.command("-I").args([chain, &place.to_string()]).args(rule)]
            }
            Self::Delete { chain, words } => vec![table.command("-D").arg(chain).args(words)],
            Self::Flush(chain) => vec![table.command("-F").args(chain)],
            Self::SetPolicy { chain, policy } => vec![table.command("-P").args([chain, policy])],
            Self::NewChain(chain) => vec![table.command("-N").arg(chain)],
            Self::DeleteChain { chain, flushes } => {
                flushes.then_some("-F").into_iter().chain(["-X"]).map(|verb| table.command(verb).arg(chain)).collect()
            }
        }
    }

    /// An added rule or chain must not be there yet.
    pub fn perform(&self, host: Writer, table: &Table) -> Result<()> {
        let removal = |only: Option<&String>| {
            let before = table.chains(&host, only.map(String::as_str))?;
            Ok::<_, zester_host::Error>(Record::Removed { only: only.cloned(), before, after: None })
        };
        let record = match self {
            Self::Add { chain, rule, .. } => Record::Added { chain: chain.clone(), rule: rule.clone() },
            Self::NewChain(chain) => Record::NewChain(chain.clone()),
            Self::SetPolicy { chain, policy } => {
                let before = table.chain(&host, chain)?.and_then(|found| found.policy).unwrap_or_default();
                Record::Policy { chain: chain.clone(), before, after: policy.clone() }
            }
            Self::Delete { chain, .. } | Self::DeleteChain { chain, .. } => removal(Some(chain))?,
            Self::Flush(chain) => removal(chain.as_ref())?,
        };
        host.journalled(Filtered { table: table.clone(), record }, |filtered| {
            let result = self.commands(table).iter().try_for_each(|command| host.run(command)?.checked().map(drop));
            if let Record::Removed { only, after, .. } = &mut filtered.record {
                *after = Some(table.chains(&host, only.as_deref())?);
            }
            result
        })
    }
}

impl Filtered {
    fn title(&self, chain: &str) -> String {
        format!("{} chain {chain} of table {}", self.table.program(), self.table.name)
    }

    /// In one transaction, so that no packet meets half of the rules.
    fn restore(&self, reverting: &Reverting, lines: &str, done: String) -> Result<Reverted> {
        let command = Command::new(format!("{}-restore", self.table.program())).args(["--wait", "--noflush"]);
        self.run(reverting, &command.stdin(format!("*{}\n{lines}COMMIT\n", self.table.name)), done)
    }

    fn run(&self, reverting: &Reverting, command: &Command, done: String) -> Result<Reverted> {
        let output = if reverting.test { None } else { Some(reverting.writer()?.run(command)?) };
        Ok(match output.filter(|output| !output.succeeded()) {
            Some(output) => Reverted::Conflict(format!("{}: {}", self.subject(), output.stderr.text())),
            None => Reverted::restored(done),
        })
    }

    fn put_back(
        &self,
        reverting: &Reverting,
        only: Option<&str>,
        before: &[Chain],
        after: Option<&[Chain]>,
    ) -> Result<Reverted> {
        let (now, mut made, mut lines, mut count) =
            (self.table.chains(reverting, only)?, String::new(), String::new(), 0);
        for Repair { before: Chain { name, .. }, needs_making, missing, .. } in repairs(before, after, &now) {
            if needs_making {
                made += &format!("-N {name}\n");
            }
            count += missing.len();
            lines.extend(missing.iter().map(|(place, rule)| format!("-I {name} {place} {rule}\n")));
        }
        if made.is_empty() && count == 0 {
            return Ok(Reverted::Already);
        }
        let done = format!("Restored {}, with {count} of its rules", self.subject());
        self.restore(reverting, &(made + &lines), done)
    }
}

impl Undo for Filtered {
    const KIND: &'static str = "iptables";

    fn subject(&self) -> String {
        match &self.record {
            Record::Added { chain, rule } => format!("the rule `{}` in {}", rule.join(" "), self.title(chain)),
            Record::Policy { chain, .. } => format!("the policy of {}", self.title(chain)),
            Record::NewChain(chain) | Record::Removed { only: Some(chain), .. } => self.title(chain),
            Record::Removed { .. } => format!("{} table {}", self.table.program(), self.table.name),
        }
    }

    fn touched(&self) -> Vec<Touched> {
        match &self.record {
            Record::Added { chain, rule } => {
                vec![Sort::Setting.aspect(self.title(chain), rule.join(" "), format!("added {}", rule.join(" ")))]
            }
            Record::NewChain(chain) => vec![Sort::Setting.whole(self.title(chain), "created")],
            Record::Policy { chain, before, after } => {
                vec![Sort::Setting.aspect(self.title(chain), "policy", format!("policy from {before} to {after}"))]
            }
            Record::Removed { before, after, .. } => {
                let is_same =
                    |old: &&Chain| after.iter().flatten().any(|new| new.name == old.name && new.rules == old.rules);
                before
                    .iter()
                    .filter(|old| !is_same(old))
                    .map(|old| Sort::Setting.whole(self.title(&old.name), "rules removed"))
                    .collect()
            }
        }
    }

    fn revert(&self, reverting: &Reverting) -> Result<Reverted> {
        let (table, removed) = (&self.table, format!("Removed {}", self.subject()));
        match &self.record {
            // A rule that iptables refused cannot be asked about either.
            Record::Added { chain, rule } => match table.has(reverting, chain, rule) {
                Ok(true) => self.run(reverting, &table.command("-D").arg(chain).args(rule), removed),
                Err(error) if reverting.finished => Err(error),
                _ => Ok(Reverted::Already),
            },
            Record::NewChain(chain) if table.chain(reverting, chain)?.is_some() => {
                self.run(reverting, &table.command("-X").arg(chain), removed)
            }
            Record::Policy { chain, before, .. }
                if table.chain(reverting, chain)?.and_then(|it| it.policy).is_some_and(|now| now != *before) =>
            {
                self.run(
                    reverting,
                    &table.command("-P").args([chain, before]),
                    format!("Set {} back to {before}", self.subject()),
                )
            }
            Record::Removed { only, before, after } => {
                self.put_back(reverting, only.as_deref(), before, after.as_deref())
            }
            Record::NewChain(_) | Record::Policy { .. } => Ok(Reverted::Already),
        }
    }
}
