//! As in Salt, most of these answer with a `result` and a `comment`.

use std::path::PathBuf;

use zester_host::process::Command;
use zester_kit::edit::TextFile;
use zester_state::Function;
use zester_state::prelude::*;

use super::listing::Chain;
use super::rule::{self, Text};
use super::saving;
use super::states::{Hook, Policy};
use super::table::{Chains, Protocol, Table, Word, list};
use super::undo::{Action, Place};

pub const ALL: &[Function] = &[
    APPEND,
    BUILD_RULE,
    CHECK,
    CHECK_CHAIN,
    CHECK_TABLE,
    DELETE,
    DELETE_CHAIN,
    DELETE_TABLE,
    FLUSH,
    GET_POLICY,
    GET_RULE_HANDLE,
    GET_RULES,
    GET_RULES_JSON,
    GET_SAVED_RULES,
    INSERT,
    LIST_TABLES,
    NEW_CHAIN,
    NEW_TABLE,
    SAVE,
    SET_POLICY,
    VERSION,
];

#[derive(Params)]
struct Named {
    /// The table.
    #[param(default = "filter")]
    table: Word,
    /// The chain.
    chain: Word,
}

#[derive(Params)]
struct Of {
    /// The table's family.
    #[param(default = Protocol::V4)]
    family: Protocol,
}

fn answer(result: bool, comment: String) -> Result<Dict> {
    Ok(dict! { "comment" => comment, "result" => result })
}

fn existence(exists: bool, what: String) -> Result<Dict> {
    answer(exists, format!("{what} {}", if exists { "exists" } else { "does not exist" }))
}

/// A chain as the functions name it.
struct Site {
    table: Table,
    chain: String,
    /// Completes "chain ...".
    title: String,
}

impl Site {
    fn new(Named { table, chain }: Named, Of { family }: Of) -> Self {
        let title = format!("{chain} in table {table} in family {family}");
        Self { table: Table::new(&table, family), chain: chain.0, title }
    }

    /// Goes on only if the chain exists.
    fn with(&self, cx: &Context, then: impl FnOnce(Chain) -> Result<Dict>) -> Result<Dict> {
        self.table.chain(&cx.host, &self.chain)?.map_or_else(|| existence(false, format!("Chain {}", self.title)), then)
    }

    fn perform(&self, cx: &Scope, action: Action, done: String) -> Result<Dict> {
        action.perform(cx.writer()?, &self.table)?;
        answer(true, done)
    }

    fn add(&self, cx: &Scope, place: Place, Text(rule): Text) -> Result<Dict> {
        self.with(cx, |found| {
            if !self.table.find(cx, &found, &rule)?.is_empty() {
                return answer(false, format!("Rule {rule} chain {} already exists", self.title));
            }
            let done = format!("Added rule \"{rule}\" chain {}.", self.title);
            self.perform(cx, Action::Add { chain: found.name, place, rule }, done)
        })
    }
}

/// The version of nft.
#[function("nftables.version")]
fn version(cx: &Context) -> Result<String> {
    let output = cx.host.ask(&Command::new("nft").arg("--version").only_reading())?.checked()?;
    Ok(output.stdout.text().split_whitespace().nth(1).unwrap_or_default().into())
}

/// The text of a rule, from a state's arguments, as `rule`.
#[function("nftables.build_rule", no_effect = "name state save")]
fn build_rule(
    _: &Context,
    table: Option<Word>,
    chain: Option<Word>,
    /// Such as `add` or `insert`.
    command: Option<Word>,
    #[param(default)] position: String,
    /// Give the whole command.
    #[param(default)]
    full: bool,
    #[param(flatten)] of: Of,
    #[param(rest)] options: Dict,
) -> Result<Dict> {
    for label in ["name", "state", "save"] {
        options.remove(label);
    }
    let rule = match (rule::build(&options, of.family)?, table, chain, command) {
        (rule, ..) if !full => rule,
        (rule, Some(table), Some(chain), Some(Word(verb))) => {
            let (verb, table) = (verb.to_lowercase(), Table::new(&table, of.family));
            let place =
                if verb == "insert" && !position.is_empty() { format!(" position {position}") } else { "".into() };
            format!("nft {verb} rule {table} {chain}{place} {rule}")
        }
        _ => fail!("'full' needs 'table', 'chain' and 'command'"),
    };
    Ok(
        dict! { "comment" => if rule.is_empty() { "" } else { "Successfully built rule" }, "rule" => rule, "result" => true },
    )
}

/// The lines of the file that `nftables.save` writes, without blank ones and comments.
#[function("nftables.get_saved_rules")]
fn get_saved_rules(cx: &Context, conf_file: Option<PathBuf>) -> Result<Value> {
    let file = TextFile::read(&cx.host, saving::file(conf_file.as_deref()))?;
    if !file.exists {
        fail!("{} does not exist", file.path.display());
    }
    Ok(file
        .text
        .split_inclusive('\n')
        .filter(|line| !line.trim().is_empty() && !line.trim().starts_with('#'))
        .collect())
}

fn in_json(cx: &Context, what: &str) -> Result<Vec<Value>> {
    let Some(text) = list(&cx.host, &["--json", "--numeric"], what)? else { return Ok(Vec::new()) };
    Ok(zester_value::json::load(&text)?.get("nftables").and_then(|all| all.to_vec()).unwrap_or_default())
}

/// The tables of a family.
#[function("nftables.list_tables")]
fn list_tables(cx: &Context, #[param(flatten)] of: Of) -> Result<Value> {
    Ok(in_json(cx, &format!("tables {}", of.family.word()))?.iter().filter_map(|item| item.get("table")).collect())
}

/// The text of each table of a family.
#[function("nftables.get_rules")]
fn get_rules(cx: &Context, #[param(flatten)] of: Of) -> Result<Vec<String>> {
    saving::tables(&cx.host, &of.family.word())
}

/// The tables, chains and rules of a family, as nft describes them in JSON.
#[function("nftables.get_rules_json")]
fn get_rules_json(cx: &Context, #[param(flatten)] of: Of) -> Result<Vec<Value>> {
    in_json(cx, &format!("ruleset {}", of.family.word()))
}

/// Writes the tables of all families to a file, and gives its text.
#[function("nftables.save", no_effect = "family")]
fn save(cx: &Scope, filename: Option<PathBuf>) -> Result<String> {
    saving::save(cx.writer()?, &saving::file(filename.as_deref()))
}

/// Whether a chain has a rule.
#[function("nftables.check")]
fn check(cx: &Context, #[param(flatten)] at: Named, rule: Text, #[param(flatten)] of: Of) -> Result<Dict> {
    let site = Site::new(at, of);
    let what = format!("Rule {} in chain {}", rule.0, site.title);
    site.with(cx, |found| existence(!site.table.find(cx, &found, &rule.0)?.is_empty(), what))
}

/// A rule's `handle`.
#[function("nftables.get_rule_handle")]
fn get_rule_handle(cx: &Context, #[param(flatten)] at: Named, rule: Text, #[param(flatten)] of: Of) -> Result<Dict> {
    let site = Site::new(at, of);
    site.with(cx, |found| match site.table.find(cx, &found, &rule.0)?.first() {
        Some(handle) => Ok(dict! { "result" => true, "handle" => handle.to_string() }),
        None => existence(false, format!("Rule {} in chain {}", rule.0, site.title)),
    })
}

/// Whether a chain exists.
#[function("nftables.check_chain")]
fn check_chain(cx: &Context, #[param(flatten)] at: Named, #[param(flatten)] of: Of) -> Result<Dict> {
    let site = Site::new(at, of);
    site.with(cx, |_| existence(true, format!("Chain {}", site.title)))
}

/// Whether a table exists.
#[function("nftables.check_table")]
fn check_table(cx: &Context, table: Word, #[param(flatten)] of: Of) -> Result<Dict> {
    existence(Table::new(&table, of.family).exists(&cx.host)?, format!("Table {table} in family {}", of.family))
}

/// Creates a table, unless it exists.
#[function("nftables.new_table")]
fn new_table(cx: &Scope, table: Word, #[param(flatten)] of: Of) -> Result<Dict> {
    let (title, table) = (format!("Table {table} in family {}", of.family), Table::new(&table, of.family));
    if table.exists(&cx.host)? {
        return existence(true, title);
    }
    Action::NewTable.perform(cx.writer()?, &table)?;
    answer(true, title + " created")
}

/// Deletes a table with all that is in it.
#[function("nftables.delete_table")]
fn delete_table(cx: &Scope, table: Word, #[param(flatten)] of: Of) -> Result<Dict> {
    let (title, table) = (format!("Table {table} in family {}", of.family), Table::new(&table, of.family));
    if !table.exists(&cx.host)? {
        return existence(false, title);
    }
    Action::DeleteTable.perform(cx.writer()?, &table)?;
    answer(true, title + " deleted")
}

/// Creates a chain.
#[function("nftables.new_chain")]
fn new_chain(
    cx: &Scope,
    #[param(flatten)] at: Named,
    #[param(flatten)] hook: Hook,
    #[param(flatten)] of: Of,
) -> Result<Dict> {
    let site = Site::new(at, of);
    if site.table.chain(&cx.host, &site.chain)?.is_some() {
        return answer(false, format!("Chain {} already exists", site.title));
    }
    let action = Action::NewChain { chain: site.chain.clone(), hook: hook.declaration()? };
    site.perform(cx, action, format!("Chain {} created", site.title))
}

/// Deletes a chain.
#[function("nftables.delete_chain")]
fn delete_chain(cx: &Scope, #[param(flatten)] at: Named, #[param(flatten)] of: Of) -> Result<Dict> {
    let site = Site::new(at, of);
    let done = format!("Chain {} deleted", site.title);
    site.with(cx, |found| site.perform(cx, Action::DeleteChain { chain: found.name, flushes: false }, done))
}

/// Adds a rule at a chain's end, unless the chain has it.
#[function("nftables.append")]
fn append(cx: &Scope, #[param(flatten)] at: Named, rule: Text, #[param(flatten)] of: Of) -> Result<Dict> {
    Site::new(at, of).add(cx, Place::Last, rule)
}

/// Adds a rule first, or before the one whose handle is `position`, unless the chain has it.
#[function("nftables.insert")]
fn insert(
    cx: &Scope,
    #[param(flatten)] at: Named,
    position: Option<u64>,
    rule: Text,
    #[param(flatten)] of: Of,
) -> Result<Dict> {
    Site::new(at, of).add(cx, position.filter(|handle| *handle != 0).map_or(Place::First, Place::Before), rule)
}

/// Deletes a rule, by its handle or its text.
#[function("nftables.delete")]
fn delete(
    cx: &Scope,
    #[param(flatten)] at: Named,
    position: Option<u64>,
    rule: Option<Text>,
    #[param(flatten)] of: Of,
) -> Result<Dict> {
    let site = Site::new(at, of);
    site.with(cx, |found| {
        let (handle, rule) = match (position, rule) {
            (Some(handle), None) => (found.handles.contains(&handle).then_some(handle), format!("handle {handle}")),
            (None, Some(Text(rule))) => (site.table.find(cx, &found, &rule)?.first().copied(), rule),
            _ => fail!("Only specify a position or a rule, not both"),
        };
        let Some(handle) = handle else { return existence(false, format!("Rule {rule} chain {}", site.title)) };
        let done = format!("Deleted rule \"{rule}\" in chain {}.", site.title);
        site.perform(cx, Action::Delete { chain: found.name, handles: vec![handle] }, done)
    })
}

/// Deletes all rules of a chain or a table.
#[function("nftables.flush")]
fn flush(
    cx: &Scope,
    #[param(default = "filter")] table: Word,
    #[param(default)] chain: Chains,
    #[param(flatten)] of: Of,
) -> Result<Dict> {
    if let Chains(Some(chain)) = chain {
        let site = Site::new(Named { table, chain }, of);
        let done = format!("Flushed rules from chain {}.", site.title);
        return site.with(cx, |found| site.perform(cx, Action::Flush(Some(found.name)), done));
    }
    let (title, table) = (format!("{table} in family {}", of.family), Table::new(&table, of.family));
    if !table.exists(&cx.host)? {
        return existence(false, format!("Table {title}"));
    }
    Action::Flush(None).perform(cx.writer()?, &table)?;
    answer(true, format!("Flushed rules from table {title}."))
}

/// The policy of a chain that has a hook.
#[function("nftables.get_policy")]
fn get_policy(cx: &Context, #[param(flatten)] at: Named, #[param(flatten)] of: Of) -> Result<Option<String>> {
    let site = Site::new(at, of);
    Ok(site.table.chain(&cx.host, &site.chain)?.unwrap_or_default().policy().map(str::to_owned))
}

/// Sets the policy of a chain that has a hook.
#[function("nftables.set_policy")]
fn set_policy(cx: &Scope, #[param(flatten)] at: Named, policy: Policy, #[param(flatten)] of: Of) -> Result<bool> {
    let Site { table, chain, .. } = Site::new(at, of);
    Ok(Action::SetPolicy { chain, policy: policy.to_string() }.perform(cx.writer()?, &table).map(|()| true)?)
}
