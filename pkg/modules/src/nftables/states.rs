//! The states for chains and tables.

use zester_state::Mode;
use zester_state::prelude::*;

use super::listing::Chain;
use super::rule;
use super::step::{Saving, Step, Within, stepping, table_exists};
use super::table::{Chains, Protocol, Table, Word};
use super::undo::Action;

stepping!(ChainAbsent, ChainPresent, Flush, SetPolicy, TableAbsent, TablePresent);

/// What makes a chain a base chain. Give all three, or none.
#[derive(Params)]
pub struct Hook {
    /// `filter`, `nat` or `route`.
    table_type: Option<Word>,
    /// Where packets enter it, such as `input`.
    hook: Option<rule::Text>,
    /// A number, or a name such as `filter`.
    priority: Option<rule::Text>,
}

impl Hook {
    pub fn declaration(&self) -> Result<String> {
        match (&self.table_type, &self.hook, &self.priority) {
            (None, None, None) => Ok(String::new()),
            (Some(kind), Some(hook), Some(priority)) => {
                Ok(format!("{{ type {kind} hook {} priority {}; }}", hook.0, priority.0))
            }
            _ => fail!("Table_type, hook, and priority required."),
        }
    }
}

/// Keeps a chain. One that exists keeps its hook.
#[derive(Params)]
pub struct ChainPresent {
    /// The chain's name.
    name: Word,
    #[param(flatten)]
    within: Within,
    #[param(flatten)]
    hook: Hook,
}

impl ChainPresent {
    fn step(&self, cx: &Context) -> Result<Check<Step>> {
        let (name, hook, Within { table, family }) = (&self.name, self.hook.declaration()?, &self.within);
        let found = self.within.chain(cx, name)?;
        if !cx.differs("exists", found.is_some(), true) {
            if !hook.is_empty() && found.is_some_and(|found| found.policy().is_none()) {
                cx.warn(format!("The chain {name} has no hook, and cannot be given one while it exists"));
            }
            return Ok(Check::holds(format!("nftables {name} chain is already exist in {table} table for {family}")));
        } else if cx.mode() == Mode::Apply && !table_exists(cx, &self.within.table())? {
            fail!("Failed to create {name} chain in {table} table: Table {table} in family {family} does not exist");
        }
        let done = format!("nftables {name} chain in {table} table create success for {family}");
        Step::new(name, self.within.table(), Action::NewChain { chain: name.0.clone(), hook }, done)
            .proposed(format!("nftables chain {name} would be created in table {table} for family {family}"))
    }
}

/// Deletes a chain with its rules.
#[derive(Params)]
pub struct ChainAbsent {
    /// The chain's name.
    name: Word,
    #[param(flatten)]
    within: Within,
}

impl ChainAbsent {
    fn step(&self, cx: &Context) -> Result<Check<Step>> {
        let (name, Within { table, family }) = (&self.name, &self.within);
        if !cx.differs("exists", self.within.chain(cx, name)?.is_some(), false) {
            return Ok(Check::holds(format!("nftables {name} chain is already absent in {table} table for {family}")));
        }
        let done = format!("nftables {name} chain in {table} table delete success for {family}");
        Step::new(name, self.within.table(), Action::DeleteChain { chain: name.0.clone(), flushes: true }, done)
            .proposed(format!("nftables chain {name} would be deleted from table {table} for family {family}"))
    }
}

choices!(
    pub enum Policy {
        Accept = "accept",
        Drop = "drop",
    }
);

/// Keeps the policy of a chain that has a hook.
#[derive(Params)]
#[params(lenient)]
pub struct SetPolicy {
    /// A label.
    name: String,
    #[param(flatten)]
    within: Within,
    /// The chain.
    chain: Word,
    /// What becomes of a packet that no rule decides on.
    policy: Policy,
    #[param(flatten)]
    saving: Saving,
}

impl SetPolicy {
    fn step(&self, cx: &Context) -> Result<Check<Step>> {
        let (Self { name, chain, within, saving, .. }, policy) = (self, self.policy.to_string());
        let (found, family) = (within.needed_chain(cx, chain)?, within.family);
        let start = format!("nftables default policy for chain {chain} on table {} for {family}", within.table);
        if found.as_ref().is_some_and(|found| found.policy().is_none()) {
            fail!("The chain {chain} has no hook, and so no policy");
        } else if !cx.differs("policy", found.as_ref().and_then(Chain::policy), Some(&policy)) {
            return Ok(Check::holds(format!("{start} already set to {policy}")));
        }
        let verb = if saving.save { "Set and saved" } else { "Set" };
        let done = format!("{verb} default policy for {chain} to {policy} family {family}");
        let preview = format!("{start} needs to be set to {policy}");
        let step = Step::new(name, within.table(), Action::SetPolicy { chain: chain.0.clone(), policy }, done);
        Step { file: saving.file(), ..step }.proposed(preview)
    }
}

/// Deletes all rules of a chain or a table.
#[derive(Params)]
#[params(lenient)]
pub struct Flush {
    /// A label.
    name: String,
    #[param(flatten)]
    within: Within,
    /// The chain. The default is all of the table's.
    #[param(default)]
    chain: Chains,
    /// Succeed if the table or the chain is missing.
    #[param(default)]
    ignore_absence: bool,
}

impl Flush {
    fn step(&self, cx: &Context) -> Result<Check<Step>> {
        let (table, family, only) = (self.within.table(), self.within.family, self.chain.0.clone().map(|it| it.0));
        let (name, chain, exists) = (&table.name, only.as_deref().unwrap_or(""), table_exists(cx, &table)?);
        let chains = if exists { table.chains(&cx.host, only.as_deref())? } else { Vec::new() };
        let lack = match only {
            _ if !exists => Some(format!("table {name} in family {family}, table does not exist.")),
            Some(_) if chains.is_empty() => {
                Some(format!("chain {chain} in table {name} in family {family}, chain does not exist."))
            }
            _ => None,
        };
        match lack.filter(|_| !self.ignore_absence) {
            Some(lack) if cx.mode() == Mode::Apply => fail!("Failed to flush {lack}"),
            Some(lack) => cx.warn(format!("As the host is now, this would fail to flush {lack}")),
            None => {}
        }
        let what = format!("nftables rules in {name} table {chain} chain {family} family");
        if !cx.differs("rules", chains.iter().map(|chain| chain.rules.len() as i64).sum(), 0) {
            return Ok(Check::holds(format!("There are no {what}")));
        }
        Step::new(&self.name, table, Action::Flush(only), format!("Flush {what}"))
            .proposed(format!("{what} would be flushed"))
    }
}

/// Keeps a table.
#[derive(Params)]
#[params(lenient)]
pub struct TablePresent {
    /// The table's name.
    name: Word,
    /// Its family.
    #[param(default = Protocol::V4)]
    family: Protocol,
}

impl TablePresent {
    fn step(&self, cx: &Context) -> Result<Check<Step>> {
        let (Self { name, family }, table) = (self, Table::new(&self.name, self.family));
        if !cx.differs("exists", table_exists(cx, &table)?, true) {
            return Ok(Check::holds(format!("nftables table {name} already exists in family {family}")));
        }
        Step::new(
            name,
            table,
            Action::NewTable,
            format!("nftables table {name} successfully created in family {family}"),
        )
        .proposed(format!("nftables table {name} would be created in family {family}"))
    }
}

/// Deletes a table with all that is in it.
#[derive(Params)]
#[params(lenient)]
pub struct TableAbsent {
    /// The table's name.
    name: Word,
    /// Its family.
    #[param(default = Protocol::V4)]
    family: Protocol,
}

impl TableAbsent {
    fn step(&self, cx: &Context) -> Result<Check<Step>> {
        let (Self { name, family }, table) = (self, Table::new(&self.name, self.family));
        if !cx.differs("exists", table_exists(cx, &table)?, false) {
            return Ok(Check::holds(format!("nftables table {name} is already absent from family {family}")));
        }
        let done = format!("nftables table {name} successfully deleted from family {family}");
        Step::new(name, table, Action::DeleteTable, done)
            .proposed(format!("nftables table {name} would be deleted from family {family}"))
    }
}
