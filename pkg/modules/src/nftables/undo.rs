//! The journalled changes to a table. A revert keeps the rules that others have added, as Docker and fail2ban do.

use serde::{Deserialize, Serialize};
use zester_host::undo::{Reverted, Reverting, Sort, Touched, Undo};
use zester_host::{Error, Host, Result, Writer};

use super::listing::{Chain, Listing};
use super::rule::essence;
use super::table::{Table, script};
use crate::rule_order::{Repair, repairs};

pub enum Place {
    First,
    /// Before the rule with this handle.
    Before(u64),
    Last,
}

pub enum Action {
    NewTable,
    DeleteTable,
    /// `hook` is as nft declares one, or empty.
    NewChain {
        chain: String,
        hook: String,
    },
    DeleteChain {
        chain: String,
        flushes: bool,
    },
    SetPolicy {
        chain: String,
        policy: String,
    },
    Add {
        chain: String,
        place: Place,
        rule: String,
    },
    Delete {
        chain: String,
        handles: Vec<u64>,
    },
    Flush(Option<String>),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Record {
    NewTable,
    /// With its text.
    DeletedTable(String),
    NewChain(String),
    Policy {
        chain: String,
        before: String,
        after: String,
    },
    /// Of a rule that was not there: as it was given, and once it is added as nft lists it.
    Added {
        chain: String,
        rule: String,
    },
    Removed {
        only: Option<String>,
        before: Vec<Chain>,
        after: Option<Vec<Chain>>,
    },
    /// nft refused the change, and so made no part of it.
    Nothing,
}

#[derive(Serialize, Deserialize)]
pub struct Filtered {
    table: Table,
    record: Record,
}

fn policy_command(table: &Table, chain: &str, policy: &str) -> String {
    format!("add chain {table} {chain} {{ policy {policy}; }}")
}

impl Action {
    pub fn commands(&self, table: &Table) -> String {
        match self {
            Self::NewTable => format!("create table {table}"),
            Self::DeleteTable => format!("delete table {table}"),
            Self::NewChain { chain, hook } => format!("create chain {table} {chain} {hook}"),
            Self::DeleteChain { chain, flushes: false } => format!("delete chain {table} {chain}"),
            Self::DeleteChain { chain, .. } => format!("flush chain {table} {chain}\ndelete chain {table} {chain}"),
            Self::SetPolicy { chain, policy } => policy_command(table, chain, policy),
            Self::Add { chain, place: Place::First, rule } => format!("insert rule {table} {chain} {rule}"),
            Self::Add { chain, place: Place::Before(handle), rule } => {
                format!("insert rule {table} {chain} position {handle} {rule}")
            }
            Self::Add { chain, place: Place::Last, rule } => format!("add rule {table} {chain} {rule}"),
            Self::Delete { chain, handles } => {
                handles.iter().map(|handle| format!("delete rule {table} {chain} handle {handle}\n")).collect()
            }
            Self::Flush(Some(chain)) => format!("flush chain {table} {chain}"),
            Self::Flush(None) => format!("flush table {table}"),
        }
    }

    fn record(&self, host: &Host, table: &Table) -> Result<Record> {
        let removal = |only: Option<&String>| {
            let before = table.chains(host, only.map(String::as_str))?;
            Ok::<_, Error>(Record::Removed { only: only.cloned(), before, after: None })
        };
        Ok(match self {
            Self::NewTable => Record::NewTable,
            Self::DeleteTable => table.text(host)?.map_or(Record::Nothing, Record::DeletedTable),
            Self::NewChain { chain, .. } => Record::NewChain(chain.clone()),
            Self::SetPolicy { chain, policy } => {
                let before = table.chain(host, chain)?.and_then(|found| found.policy().map(str::to_owned));
                let before =
                    before.ok_or_else(|| Error::Refused(format!("{table} has no chain {chain} with a hook")))?;
                Record::Policy { chain: chain.clone(), before, after: policy.clone() }
            }
            Self::Add { chain, rule, .. } => Record::Added { chain: chain.clone(), rule: rule.clone() },
            Self::Delete { chain, .. } | Self::DeleteChain { chain, .. } => removal(Some(chain))?,
            Self::Flush(chain) => removal(chain.as_ref())?,
        })
    }

    /// What is added must not be there yet.
    pub fn perform(&self, host: Writer, table: &Table) -> Result<()> {
        host.journalled(Filtered { table: table.clone(), record: self.record(&host, table)? }, |filtered| {
            let echoes = matches!(self, Self::Add { .. }).then_some(["--echo", "--handle"]);
            let output = host.run(&script(&self.commands(table)).args(echoes.into_iter().flatten()))?;
            match &mut filtered.record {
                record if output.retcode() == 1 => *record = Record::Nothing,
                Record::Removed { only, after, .. } => *after = Some(table.chains(&host, only.as_deref())?),
                Record::Added { chain, rule } => {
                    let handle = |line: &str| line.rsplit_once(" # handle ")?.1.parse::<u64>().ok();
                    let handle = output.stdout.text().lines().rev().find_map(handle);
                    let Chain { rules, handles, .. } = table.chain(&host, chain)?.unwrap_or_default();
                    if let Some((listed, _)) = rules.into_iter().zip(handles).find(|(_, it)| Some(*it) == handle) {
                        *rule = listed;
                    }
                }
                _ => {}
            }
            output.checked().map(drop)
        })
    }
}

impl Filtered {
    fn title(&self, chain: Option<&str>) -> String {
        let table = &self.table;
        chain.map_or_else(|| format!("nftables table {table}"), |chain| format!("nftables chain {table} {chain}"))
    }

    /// In one transaction, so that no packet meets half of the rules.
    fn run(&self, reverting: &Reverting, commands: &str, done: String) -> Result<Reverted> {
        let output = if reverting.test { None } else { Some(reverting.writer()?.run(&script(commands))?) };
        Ok(match output.filter(|output| !output.succeeded()) {
            Some(output) => Reverted::Conflict(format!("{}: {}", self.subject(), output.stderr.text())),
            None => Reverted::restored(done),
        })
    }

    /// nft would delete a table or a chain with all that others have put in it.
    fn take_away(&self, reverting: &Reverting, is_empty: Option<bool>, action: &Action) -> Result<Reverted> {
        match is_empty {
            None => Ok(Reverted::Already),
            Some(false) => Ok(Reverted::Conflict(format!("{} is not empty", self.subject()))),
            Some(true) => self.run(reverting, &action.commands(&self.table), format!("Removed {}", self.subject())),
        }
    }

    fn put_back(
        &self,
        reverting: &Reverting,
        only: Option<&str>,
        before: &[Chain],
        after: Option<&[Chain]>,
    ) -> Result<Reverted> {
        let (table, now) = (&self.table, self.table.chains(reverting, only)?);
        let (mut made, mut added) = (Vec::new(), Vec::new());
        for Repair { before: Chain { name, heading, .. }, now, needs_making, missing } in repairs(before, after, &now) {
            if needs_making {
                made.push(format!("add chain {table} {name} {{\n{}\n}}", heading.join("\n")));
            }
            for (earlier, (place, rule)) in missing.into_iter().enumerate() {
                let next = now.and_then(|chain| chain.handles.get(place - 1 - earlier));
                let place = next.map_or(Place::Last, |handle| Place::Before(*handle));
                added.push(Action::Add { chain: name.clone(), place, rule: rule.clone() }.commands(table));
            }
        }
        if made.is_empty() && added.is_empty() {
            return Ok(Reverted::Already);
        }
        let done = format!("Restored {}, with {} of its rules", self.subject(), added.len());
        self.run(reverting, &[made, added].concat().join("\n"), done)
    }
}

impl Undo for Filtered {
    const KIND: &'static str = "nftables";

    fn subject(&self) -> String {
        match &self.record {
            Record::Added { chain, rule } => format!("the rule `{rule}` in {}", self.title(Some(chain))),
            Record::Policy { chain, .. } => format!("the policy of {}", self.title(Some(chain))),
            Record::NewChain(chain) => self.title(Some(chain)),
            Record::Removed { only, .. } => self.title(only.as_deref()),
            Record::NewTable | Record::DeletedTable(_) | Record::Nothing => self.title(None),
        }
    }

    fn touched(&self) -> Vec<Touched> {
        let within = match &self.record {
            Record::Nothing => return Vec::new(),
            Record::NewTable => return vec![Sort::Setting.whole(self.title(None), "created")],
            Record::DeletedTable(_) => return vec![Sort::Setting.whole(self.title(None), "removed")],
            Record::NewChain(chain) => vec![Sort::Setting.whole(self.title(Some(chain)), "created")],
            Record::Added { chain, rule } => {
                vec![Sort::Setting.aspect(self.title(Some(chain)), rule, format!("added {rule}"))]
            }
            Record::Policy { chain, before, after } => {
                vec![Sort::Setting.aspect(
                    self.title(Some(chain)),
                    "policy",
                    format!("policy from {before} to {after}"),
                )]
            }
            Record::Removed { before, after, .. } => {
                let is_same =
                    |old: &&Chain| after.iter().flatten().any(|new| new.name == old.name && new.rules == old.rules);
                let changed = before.iter().filter(|old| !is_same(old));
                changed.map(|old| Sort::Setting.whole(self.title(Some(&old.name)), "rules removed")).collect()
            }
        };
        [within, vec![Sort::Setting.used(self.title(None), "holds it")]].concat()
    }

    fn revert(&self, reverting: &Reverting) -> Result<Reverted> {
        let (table, subject) = (&self.table, self.subject());
        match &self.record {
            Record::Nothing => Ok(Reverted::Already),
            Record::NewTable => {
                let found = table.text(reverting)?.map(|text| Listing::parse(&text));
                let is_empty = found.map(|found| found.chains.is_empty() && found.objects.is_empty());
                self.take_away(reverting, is_empty, &Action::DeleteTable)
            }
            Record::DeletedTable(text) => match table.text(reverting)? {
                None => self.run(reverting, text, format!("Restored {subject}")),
                Some(now) if now == *text => Ok(Reverted::Already),
                Some(_) => Ok(Reverted::Conflict(format!("{subject} has been made again"))),
            },
            Record::NewChain(chain) => {
                let is_empty = table.chain(reverting, chain)?.map(|found| found.rules.is_empty());
                self.take_away(reverting, is_empty, &Action::DeleteChain { chain: chain.clone(), flushes: false })
            }
            Record::Policy { chain, before, .. } => match table.chain(reverting, chain)?.unwrap_or_default().policy() {
                Some(now) if now != before => self.run(
                    reverting,
                    &policy_command(table, chain, before),
                    format!("Set {subject} back to {before}"),
                ),
                _ => Ok(Reverted::Already),
            },
            Record::Added { chain, rule } => {
                let found = table.chain(reverting, chain)?.unwrap_or_default();
                let exact = found.rules.iter().rposition(|it| it == rule);
                let alike = || found.rules.iter().rposition(|it| !reverting.finished && essence(it) == essence(rule));
                let Some(at) = exact.or_else(alike) else { return Ok(Reverted::Already) };
                let action = Action::Delete { chain: chain.clone(), handles: vec![found.handles[at]] };
                self.run(reverting, &action.commands(table), format!("Removed {subject}"))
            }
            Record::Removed { only, before, after } => {
                self.put_back(reverting, only.as_deref(), before, after.as_deref())
            }
        }
    }
}
