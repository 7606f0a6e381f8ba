//! As in Salt, several of these give an empty text when they succeed.

use zester_host::process::{Command, split_words};
use zester_state::Function;
use zester_state::prelude::*;

use super::dump;
use super::rule::Rule;
use super::saving::Saving;
use super::states::{full_command, place_in};
use super::table::{Protocol, Table};
use super::undo::Action;

pub const ALL: &[Function] = &[
    APPEND,
    BUILD_RULE,
    CHECK,
    CHECK_CHAIN,
    DELETE,
    DELETE_CHAIN,
    FLUSH,
    GET_POLICY,
    dump::GET_RULES,
    dump::GET_SAVED_POLICY,
    dump::GET_SAVED_RULES,
    INSERT,
    NEW_CHAIN,
    SAVE,
    SET_POLICY,
    VERSION,
];

#[derive(Params)]
struct Named {
    /// The table.
    #[param(default = "filter")]
    table: String,
    /// The chain.
    chain: String,
}

#[derive(Params)]
struct Version {
    /// `ipv4` or `ipv6`.
    #[param(default = Protocol::V4)]
    family: Protocol,
}

impl Version {
    fn table(&self, name: &str) -> Table {
        Table::new(name, self.family)
    }

    fn perform(&self, cx: &Scope, table: &str, action: Action) -> Result<String> {
        action.perform(cx.writer()?, &self.table(table))?;
        Ok(String::new())
    }
}

/// The version of iptables.
#[function("iptables.version")]
fn version(cx: &Context, #[param(flatten)] of: Version) -> Result<String> {
    let output = cx.host.ask(&Command::new(of.table("").program()).arg("--version").only_reading())?.checked()?;
    Ok(output.stdout.text().split_whitespace().nth(1).unwrap_or_default().into())
}

/// The text of a rule, from a state's arguments.
#[function("iptables.build_rule", no_effect = "name state save")]
fn build_rule(
    _: &Context,
    #[param(default = "filter")] table: String,
    chain: Option<String>,
    /// Such as `A` or `insert`.
    command: Option<String>,
    position: Option<i64>,
    /// Give the whole command.
    #[param(default)]
    full: bool,
    #[param(flatten)] of: Version,
    #[param(rest)] options: Dict,
) -> Result<String> {
    let rule = Rule::new(&options)?;
    match (chain, command) {
        _ if !full => Ok(rule.to_string()),
        (Some(chain), Some(verb)) => {
            let flag = format!("{}{verb}", if verb.len() == 1 { "-" } else { "--" });
            Ok(full_command(&of.table(&table), &flag, &chain, position, &rule))
        }
        _ => fail!("'full' needs 'chain' and 'command'"),
    }
}

/// Whether a chain has a rule.
#[function("iptables.check")]
fn check(cx: &Context, #[param(flatten)] at: Named, rule: String, #[param(flatten)] of: Version) -> Result<bool> {
    Ok(of.table(&at.table).has(&cx.host, &at.chain, &split_words(&rule)?)?)
}

/// Whether a chain exists.
#[function("iptables.check_chain")]
fn check_chain(cx: &Context, #[param(flatten)] at: Named, #[param(flatten)] of: Version) -> Result<bool> {
    Ok(of.table(&at.table).chain(&cx.host, &at.chain)?.is_some())
}

/// A built-in chain's policy.
#[function("iptables.get_policy")]
fn get_policy(cx: &Context, #[param(flatten)] at: Named, #[param(flatten)] of: Version) -> Result<Option<String>> {
    Ok(of.table(&at.table).chain(&cx.host, &at.chain)?.map(|chain| chain.policy.unwrap_or_else(|| "-".into())))
}

/// Sets a built-in chain's policy.
#[function("iptables.set_policy")]
fn set_policy(
    cx: &Scope,
    #[param(flatten)] at: Named,
    policy: String,
    #[param(flatten)] of: Version,
) -> Result<String> {
    of.perform(cx, &at.table, Action::SetPolicy { chain: at.chain, policy })
}

/// Creates a chain.
#[function("iptables.new_chain")]
fn new_chain(cx: &Scope, #[param(flatten)] at: Named, #[param(flatten)] of: Version) -> Result<bool> {
    if of.table(&at.table).chain(&cx.host, &at.chain)?.is_some() {
        fail!("The chain {} exists already", at.chain);
    }
    of.perform(cx, &at.table, Action::NewChain(at.chain)).map(|_| true)
}

/// Deletes an empty chain.
#[function("iptables.delete_chain")]
fn delete_chain(cx: &Scope, #[param(flatten)] at: Named, #[param(flatten)] of: Version) -> Result<bool> {
    of.perform(cx, &at.table, Action::DeleteChain { chain: at.chain, flushes: false }).map(|_| true)
}

fn add(cx: &Scope, at: Named, place: Option<usize>, rule: &str, of: &Version) -> Result<bool> {
    let rule = split_words(rule)?;
    if of.table(&at.table).has(&cx.host, &at.chain, &rule)? {
        return Ok(false);
    }
    of.perform(cx, &at.table, Action::Add { chain: at.chain, place, rule }).map(|_| true)
}

/// Adds a rule at a chain's end. It gives false if the chain has it already.
#[function("iptables.append")]
fn append(cx: &Scope, #[param(flatten)] at: Named, rule: String, #[param(flatten)] of: Version) -> Result<bool> {
    add(cx, at, None, &rule, &of)
}

/// Adds a rule at a position. It gives false if the chain has it already.
#[function("iptables.insert")]
fn insert(
    cx: &Scope,
    #[param(flatten)] at: Named,
    position: i64,
    rule: String,
    #[param(flatten)] of: Version,
) -> Result<Value> {
    let place = place_in(cx, &of.table(&at.table), &at.chain, position)?;
    Ok(if add(cx, at, Some(place), &rule, &of)? { "".into() } else { false.into() })
}

/// Deletes a rule, by its position or its text.
#[function("iptables.delete")]
fn delete(
    cx: &Scope,
    #[param(flatten)] at: Named,
    position: Option<u32>,
    rule: Option<String>,
    #[param(flatten)] of: Version,
) -> Result<String> {
    let words = match (position, rule) {
        (Some(position), None) => vec![position.to_string()],
        (None, Some(rule)) => split_words(&rule)?,
        _ => fail!("Give a position or a rule, and not both"),
    };
    of.perform(cx, &at.table, Action::Delete { chain: at.chain, words })
}

/// Deletes all rules of a chain or a table.
#[function("iptables.flush")]
fn flush(
    cx: &Scope,
    #[param(default = "filter")] table: String,
    chain: Option<String>,
    #[param(flatten)] of: Version,
) -> Result<String> {
    of.perform(cx, &table, Action::Flush(chain.filter(|chain| !chain.is_empty())))
}

/// Writes the running rules to the file that the next boot loads.
#[function("iptables.save")]
fn save(cx: &Scope, filename: Option<String>, #[param(flatten)] of: Version) -> Result<Option<String>> {
    let saving = Saving::new(cx, &of.table(""), &filename.map_or(true.into(), Into::into))?;
    saving.map(|saving| saving.perform(cx, cx.writer()?)).transpose()
}
