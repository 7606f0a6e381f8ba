//! The journalled changes to a table. A revert keeps the rules that others have added, as Docker and fail2ban do.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use zester_host::process::Command;
use zester_host::undo::{Reverted, Reverting, Sort, Touched, Undo};
use zester_host::{Result, Writer};

use super::table::{Chain, Table};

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

/// The rules of `before` that `after` lacks and `now` still does, each with the place, counted from 1, at which it goes
/// back in when they are inserted in this order: right after the last earlier rule that is still there.
fn reinsertions<'a>(before: &'a [String], after: &[String], now: &[String]) -> Vec<(usize, &'a String)> {
    let mut missing = HashMap::<&String, isize>::new();
    let mut kept = missing.clone();
    before.iter().for_each(|rule| *missing.entry(rule).or_default() += 1);
    after.iter().for_each(|rule| *kept.entry(rule).or_default() += 1);
    let mut places = HashMap::<&String, Vec<usize>>::new();
    now.iter().enumerate().for_each(|(place, rule)| places.entry(rule).or_default().push(place));
    for (rule, count) in &mut missing {
        *count -= kept.get(rule).copied().unwrap_or(0).max(places.get(rule).map_or(0, |all| all.len() as isize));
    }
    let (mut passed, mut survivors, mut found) = (0, after.iter().peekable(), Vec::new());
    for rule in before {
        let has_survived = survivors.next_if_eq(&rule).is_some();
        match missing.get_mut(rule).filter(|count| **count > 0 && !has_survived) {
            Some(count) => {
                *count -= 1;
                found.push((passed + found.len() + 1, rule));
            }
            None => {
                let place = places.get(rule).and_then(|all| all.get(all.partition_point(|place| *place < passed)));
                passed = place.map_or(passed, |place| place + 1);
            }
        }
    }
    found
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
        for Chain { name, rules, .. } in before {
            let [after, now] =
                [after.unwrap_or(&now), &now].map(|chains| chains.iter().find(|chain| chain.name == *name));
            let missing = reinsertions(rules, after.map_or(&[], |it| &it.rules), now.map_or(&[], |it| &it.rules));
            // A preview has not yet brought back the chain that a later step deleted.
            if now.is_none() && (after.is_none() || !missing.is_empty()) {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_go_back_in_their_order_around_those_that_others_added() {
        for (before, after, now, wanted) in [
            ("abc", "", "", "abc"),
            ("abc", "ac", "xacy", "xabcy"),
            ("abc", "ab", "axby", "axbcy"),
            ("abc", "ac", "c", "bc"),
            ("abab", "aab", "aab", "abab"),
            ("abc", "", "xb", "axbc"),
            ("abc", "ac", "abc", "abc"),
        ] {
            let [before, after, mut now] =
                [before, after, now].map(|rules| rules.chars().map(String::from).collect::<Vec<_>>());
            for (place, rule) in reinsertions(&before, &after, &now) {
                now.insert(place - 1, rule.clone());
            }
            assert_eq!(now.concat(), wanted);
        }
    }
}
