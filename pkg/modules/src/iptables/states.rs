use zester_host::process::which;
use zester_state::prelude::*;
use zester_state::{Arguments, Mode};

use super::rule::Rule;
use super::saving::Saving;
use super::table::{Chain, Place, Table};
use super::undo::Action;

/// What to do about one rule or chain. With no action, only the file is out of date.
pub struct Step {
    name: String,
    table: Table,
    action: Option<Action>,
    saving: Option<Saving>,
    done: String,
}

impl Step {
    fn new(name: &str, table: Table, action: Action, done: String) -> Self {
        Self { name: name.into(), table, action: Some(action), saving: None, done }
    }

    fn proposed(self, preview: String) -> Check<Vec<Self>> {
        let file = self.saving.as_ref().map(|saving| Effect::Entry(saving.path.clone()));
        Check::differs(vec![self], preview, Dict::new()).foreseeing(file)
    }
}

fn perform(steps: Vec<Step>, is_list: bool, cx: &Context, host: Writer) -> Result<Report> {
    let (mut names, mut comments) = (Vec::new(), Vec::new());
    let changes = |names: &[String]| match names {
        [] => Dict::new(),
        [name] if !is_list => dict! { "locale" => name },
        _ => dict! { "locale" => names.to_vec() },
    };
    for Step { name, table, action, saving, done } in steps {
        // Two rules of one list may be the same.
        let is_due = |action: &&Action| !matches!(action, Action::Add { chain, rule, .. } if is_list && table.has(&host, chain, rule).is_ok_and(|has| has));
        let performed = action.as_ref().filter(is_due).map(|action| action.perform(host, &table)).transpose();
        performed.map_err(|error| Error::from(error).with_changes(changes(&names)))?;
        names.push(name);
        let saved = saving
            .map(|saving| saving.perform(cx, host))
            .transpose()
            .map_err(|error| error.with_changes(changes(&names)))?;
        comments.extend([done].into_iter().chain(saved));
    }
    Ok(Report::new(comments.join("\n"), changes(&names)))
}

/// An earlier state of a preview may install it.
fn is_yet_to_come(cx: &Context, table: &Table) -> bool {
    let is_missing = cx.mode() == Mode::Test && which(table.program()).is_none();
    is_missing.then(|| cx.warn(format!("This fails unless {} is installed by then", table.program()))).is_some()
}

fn find_chain(cx: &Context, table: &Table, name: &str) -> Result<Option<Chain>> {
    if is_yet_to_come(cx, table) { Ok(None) } else { Ok(table.chain(&cx.host, name)?) }
}

/// A position below zero counts from the end, where -1 is before the last rule.
pub fn place_in(cx: &Context, table: &Table, chain: &str, position: i64) -> Result<usize> {
    let count = if position < 0 { find_chain(cx, table, chain)?.map_or(0, |chain| chain.rules.len()) } else { 0 };
    match position {
        0 => fail!("'position' counts from 1"),
        1.. => Ok(position as usize),
        _ => Ok((count + 1).saturating_sub(position.unsigned_abs() as usize).max(1)),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Verb {
    Append,
    Insert,
    Delete,
}

#[derive(Params)]
struct Ruled {
    /// A label. It is not part of the rule.
    name: String,
    #[param(flatten)]
    place: Place,
    /// The chain.
    chain: Option<String>,
    /// For `insert` and `delete`: the rule's place in the chain, from 1.
    position: Option<i64>,
    /// Also write all rules to the file that the next boot loads, or to this path.
    #[param(default)]
    save: Value,
    /// Several rules, each a mapping of these arguments.
    rules: Option<Vec<Dict>>,
    /// The rule: each is an option of iptables, such as `protocol`, `dport`, `source`, `match`, `connstate` or `jump`.
    #[param(rest)]
    options: Dict,
}

impl Ruled {
    fn check_all(&self, cx: &Context, verb: Verb) -> Result<Check<Vec<Step>>> {
        let Some(rules) = &self.rules else { return self.check(cx, verb) };
        let (mut steps, mut comments) = (Vec::new(), Vec::new());
        for rule in rules {
            let inner = Self::parse(&mut Arguments::new("iptables' rules", Vec::new(), rule.iter()))?;
            comments.push(match inner.check(cx, verb)? {
                Check::Holds(report) => report.comment,
                Check::Differs(more, report) => {
                    steps.extend(more);
                    report.comment
                }
            });
        }
        Ok(if steps.is_empty() {
            Check::holds(comments.join("\n"))
        } else {
            Check::differs(steps, comments.join("\n"), Dict::new())
        })
    }

    fn action(&self, cx: &Context, verb: Verb, chain: String, rule: &Rule) -> Result<Option<Action>> {
        let (table, words) = (self.place.table(), rule.words.clone());
        let is_there = match self.position {
            _ if is_yet_to_come(cx, &table) => false,
            Some(place) if verb == Verb::Delete && words.is_empty() => {
                find_chain(cx, &table, &chain)?.is_some_and(|found| (1..=found.rules.len() as i64).contains(&place))
            }
            _ if words.is_empty() => fail!("The rule has no options, such as 'jump'"),
            _ => table.has(&cx.host, &chain, &words)?,
        };
        if !cx.differs("present", is_there, verb != Verb::Delete) {
            return Ok(None);
        }
        Ok(Some(match (verb, self.position) {
            (Verb::Append, _) => Action::Add { chain, place: None, rule: words },
            (Verb::Insert, None) => fail!("iptables.insert needs 'position'"),
            (Verb::Insert, Some(position)) => {
                Action::Add { place: Some(place_in(cx, &table, &chain, position)?), chain, rule: words }
            }
            (Verb::Delete, Some(place)) if words.is_empty() => Action::Delete { chain, words: vec![place.to_string()] },
            (Verb::Delete, _) => Action::Delete { chain, words },
        }))
    }

    fn check(&self, cx: &Context, verb: Verb) -> Result<Check<Vec<Step>>> {
        let (name, table, rule) = (&self.name, self.place.table(), Rule::new(&self.options)?);
        let Some(chain) = self.chain.clone() else { fail!("Error: Chain needs to be specified") };
        let (family, saving) = (table.family(), Saving::new(cx, &table, &self.save)?);
        let command = full_command(&table, ["-A", "-I", "-D"][verb as usize], &chain, self.position, &rule);
        let about = if verb == Verb::Append {
            format!("({command}) for {family}")
        } else {
            format!("for {family} ({command})")
        };
        let (holds, needs) = if verb == Verb::Delete { ("absent", "deleted") } else { ("set", "set") };
        let action = self.action(cx, verb, chain, &rule)?;
        let is_unsaved = || {
            Ok::<_, Error>(
                verb != Verb::Delete && saving.as_ref().map(|it| it.due(cx)).transpose()?.flatten().is_some(),
            )
        };
        let done = match (&action, saving.is_some(), verb) {
            (None, ..) if !cx.differs("saved", !is_unsaved()?, true) => {
                return Ok(Check::holds(format!("iptables rule for {name} already {holds} {about}")));
            }
            (None, ..) => format!("Saved iptables rule {name} for {family}\n{command}"),
            (_, true, Verb::Delete) => format!("Deleted and saved iptables rule {name} for {family}\n{command}"),
            (_, false, Verb::Delete) => format!("Delete iptables rule for {name} {command}"),
            (_, true, _) => format!("Set and saved iptables rule {name} for {family}\n{command}"),
            (_, false, _) => format!("Set iptables rule for {name} to: {command} for {family}"),
        };
        let preview =
            format!("iptables rule for {name} needs to be {} {about}", if action.is_some() { needs } else { "saved" });
        Ok(Step { name: name.clone(), table, action, saving, done }.proposed(preview))
    }
}

/// As Salt shows it.
pub fn full_command(table: &Table, flag: &str, chain: &str, position: Option<i64>, rule: &Rule) -> String {
    let program = which(table.program()).unwrap_or_else(|| table.program().into());
    let position = position.map(|position| position.to_string()).unwrap_or_default();
    format!("{} --wait -t {} {flag} {chain} {position} {rule}", program.display(), table.name).trim_end().into()
}

/// Keeps a rule in a chain. A missing one goes at the end.
#[derive(Params)]
pub struct Append {
    #[param(flatten)]
    rule: Ruled,
}

impl State for Append {
    type Change = Vec<Step>;

    fn check(&self, cx: &Context) -> Result<Check<Vec<Step>>> {
        self.rule.check_all(cx, Verb::Append)
    }

    fn apply(&self, steps: Vec<Step>, cx: &Context, host: Writer) -> Result<Report> {
        perform(steps, self.rule.rules.is_some(), cx, host)
    }
}

/// Keeps a rule in a chain. A missing one goes at `position`.
#[derive(Params)]
pub struct Insert {
    #[param(flatten)]
    rule: Ruled,
}

impl State for Insert {
    type Change = Vec<Step>;

    fn check(&self, cx: &Context) -> Result<Check<Vec<Step>>> {
        self.rule.check_all(cx, Verb::Insert)
    }

    fn apply(&self, steps: Vec<Step>, cx: &Context, host: Writer) -> Result<Report> {
        perform(steps, self.rule.rules.is_some(), cx, host)
    }
}

/// Deletes a rule. With `position` and no options, it deletes whichever rule is there, on every run.
#[derive(Params)]
pub struct Delete {
    #[param(flatten)]
    rule: Ruled,
}

impl State for Delete {
    type Change = Vec<Step>;

    fn check(&self, cx: &Context) -> Result<Check<Vec<Step>>> {
        self.rule.check_all(cx, Verb::Delete)
    }

    fn apply(&self, steps: Vec<Step>, cx: &Context, host: Writer) -> Result<Report> {
        perform(steps, self.rule.rules.is_some(), cx, host)
    }
}

/// Keeps a chain.
#[derive(Params)]
pub struct ChainPresent {
    /// The chain's name.
    name: String,
    #[param(flatten)]
    place: Place,
}

impl State for ChainPresent {
    type Change = Vec<Step>;

    fn check(&self, cx: &Context) -> Result<Check<Vec<Step>>> {
        let (name, table) = (&self.name, self.place.table());
        let (start, within, family) =
            (format!("iptables {name} chain"), format!("in {} table", table.name), table.family());
        if !cx.differs("exists", find_chain(cx, &table, name)?.is_some(), true) {
            return Ok(Check::holds(format!("{start} is already exist {within} for {family}")));
        }
        let step = Step::new(
            name,
            table,
            Action::NewChain(name.clone()),
            format!("{start} {within} create success for {family}"),
        );
        Ok(step.proposed(format!("{start} {within} needs to be set for {family}")))
    }

    fn apply(&self, steps: Vec<Step>, cx: &Context, host: Writer) -> Result<Report> {
        perform(steps, false, cx, host)
    }
}

/// Deletes a chain with its rules.
#[derive(Params)]
pub struct ChainAbsent {
    /// The chain's name.
    name: String,
    #[param(flatten)]
    place: Place,
}

impl State for ChainAbsent {
    type Change = Vec<Step>;

    fn check(&self, cx: &Context) -> Result<Check<Vec<Step>>> {
        let (name, table) = (&self.name, self.place.table());
        let (start, within, family) =
            (format!("iptables {name} chain"), format!("in {} table", table.name), table.family());
        let found = find_chain(cx, &table, name)?;
        if !cx.differs("exists", found.is_some(), false) {
            return Ok(Check::holds(format!("{start} is already absent {within} for {family}")));
        } else if found.is_some_and(|chain| chain.policy.is_some()) {
            fail!("{name} is a built-in chain, which cannot be deleted");
        }
        // Salt would empty a chain that is in use, and only then fail.
        let jumps =
            |rule: &String| ["-j", "-g"].iter().any(|flag| format!(" {rule}").ends_with(&format!(" {flag} {name}")));
        let user = table.chains(&cx.host, None)?.into_iter().find(|chain| chain.rules.iter().any(jumps));
        if let Some(user) = user.filter(|_| cx.mode() == Mode::Apply) {
            fail!("Failed to delete {name} chain {within}: a rule in {} jumps to it", user.name);
        }
        let action = Action::DeleteChain { chain: name.clone(), flushes: true };
        let step = Step::new(name, table, action, format!("{start} {within} delete success for {family}"));
        Ok(step.proposed(format!("{start} {within} needs to be removed {family}")))
    }

    fn apply(&self, steps: Vec<Step>, cx: &Context, host: Writer) -> Result<Report> {
        perform(steps, false, cx, host)
    }
}

/// Keeps a built-in chain's policy.
#[derive(Params)]
#[params(lenient)]
pub struct SetPolicy {
    /// A label.
    name: String,
    #[param(flatten)]
    place: Place,
    /// The chain.
    chain: String,
    /// `ACCEPT` or `DROP`.
    policy: String,
    /// Also write all rules to the file that the next boot loads, or to this path.
    #[param(default)]
    save: Value,
}

impl State for SetPolicy {
    type Change = Vec<Step>;

    fn check(&self, cx: &Context) -> Result<Check<Vec<Step>>> {
        let (Self { name, chain, policy, .. }, table) = (self, self.place.table());
        let (family, saving) = (table.family(), Saving::new(cx, &table, &self.save)?);
        let start = format!("iptables default policy for chain {chain} on table {} for {family}", table.name);
        if !cx.differs("policy", find_chain(cx, &table, chain)?.and_then(|found| found.policy), Some(policy.clone())) {
            return Ok(Check::holds(format!("{start} already set to {policy}")));
        }
        let verb = if saving.is_some() { "Set and saved" } else { "Set" };
        let action = Action::SetPolicy { chain: chain.clone(), policy: policy.clone() };
        let step =
            Step::new(name, table, action, format!("{verb} default policy for {chain} to {policy} family {family}"));
        Ok(Step { saving, ..step }.proposed(format!("{start} needs to be set to {policy}")))
    }

    fn apply(&self, steps: Vec<Step>, cx: &Context, host: Writer) -> Result<Report> {
        perform(steps, false, cx, host)
    }
}

/// Deletes all rules of a chain or a table.
#[derive(Params)]
#[params(lenient)]
pub struct Flush {
    /// A label.
    name: String,
    #[param(flatten)]
    place: Place,
    /// The chain. The default is all of the table's.
    chain: Option<String>,
}

impl State for Flush {
    type Change = Vec<Step>;

    fn check(&self, cx: &Context) -> Result<Check<Vec<Step>>> {
        let (table, chain) = (self.place.table(), self.chain.clone().filter(|chain| !chain.is_empty()));
        let what = format!(
            "iptables rules in {} table {} chain {} family",
            table.name,
            chain.as_deref().unwrap_or(""),
            table.family()
        );
        let chains = if is_yet_to_come(cx, &table) { Vec::new() } else { table.chains(&cx.host, chain.as_deref())? };
        if !cx.differs("rules", chains.iter().map(|chain| chain.rules.len() as i64).sum(), 0) {
            return Ok(Check::holds(format!("There are no {what}")));
        }
        Ok(Step::new(&self.name, table, Action::Flush(chain), format!("Flush {what}"))
            .proposed(format!("{what} needs to be flushed")))
    }

    fn apply(&self, steps: Vec<Step>, cx: &Context, host: Writer) -> Result<Report> {
        perform(steps, false, cx, host)
    }
}
