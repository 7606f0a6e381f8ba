use zester_state::Mode;
use zester_state::prelude::*;

use super::rule;
use super::step::{Saving, Step, Within, stepping};
use super::table::Word;
use super::undo::{Action, Place};

stepping!(Append, Delete, Insert);

#[derive(Params)]
struct Ruled {
    /// A label. It is not part of the rule.
    name: String,
    #[param(flatten)]
    within: Within,
    /// The chain.
    chain: Word,
    /// For `insert`, the handle of the rule that it goes before. For `delete` without a rule, the handle of the one to go.
    position: Option<u64>,
    #[param(flatten)]
    saving: Saving,
    /// The rule: `if`, `of`, `proto`, `source`, `destination`, `sport`, `dport`, `sports`, `dports`, `connstate`,
    /// `icmp-type`, `icmpv6-type`, `pkttype`, `counter`, `jump`, `to-port`, `to-source`, `to-destination`, `reject-with`
    /// and `comment`.
    #[param(rest)]
    options: Dict,
}

impl Ruled {
    fn add(&self, cx: &Context, place: Place) -> Result<Check<Step>> {
        let (name, family, table) = (&self.name, self.within.family, self.within.table());
        let rule = rule::build(&self.options, family)?;
        if rule.is_empty() {
            fail!("The rule has no options, such as 'jump'");
        }
        let chain = self.within.needed_chain(cx, &self.chain)?;
        let is_there = chain.as_ref().map(|it| table.find(cx, it, &rule)).transpose()?.is_some_and(|it| !it.is_empty());
        let (is_append, anchor) =
            (matches!(place, Place::Last), if let Place::Before(it) = place { Some(it) } else { None });
        let action = Action::Add { chain: self.chain.0.clone(), place, rule };
        let command = format!("nft {}", action.commands(&table));
        let about = if is_append { format!("({command}) for {family}") } else { format!("for {family} ({command})") };
        if !cx.differs("present", is_there, true) {
            return Ok(Check::holds(format!("nftables rule for {name} already set {about}")));
        } else if let Some((handle, chain)) = anchor.zip(chain).filter(|_| cx.mode() == Mode::Apply)
            && !chain.handles.contains(&handle)
        {
            fail!("No rule of {} has the handle {handle}. Without 'position', the rule goes first", chain.name);
        }
        let verb = if self.saving.save { "Set and Saved" } else { "Set" };
        let step =
            Step::new(name, table, action, format!("{verb} nftables rule for {name} to: {command} for {family}"));
        Step { file: self.saving.file(), ..step }.proposed(format!("nftables rule for {name} needs to be set {about}"))
    }
}

/// Keeps a rule in a chain. A missing one goes at the end.
#[derive(Params)]
pub struct Append {
    #[param(flatten)]
    rule: Ruled,
}

impl Append {
    fn step(&self, cx: &Context) -> Result<Check<Step>> {
        self.rule.add(cx, Place::Last)
    }
}

/// Keeps a rule in a chain. A missing one goes first, or at `position`.
#[derive(Params)]
pub struct Insert {
    #[param(flatten)]
    rule: Ruled,
}

impl Insert {
    fn step(&self, cx: &Context) -> Result<Check<Step>> {
        self.rule.add(cx, self.rule.position.filter(|handle| *handle != 0).map_or(Place::First, Place::Before))
    }
}

/// Deletes a rule, however often the chain has it.
#[derive(Params)]
pub struct Delete {
    #[param(flatten)]
    rule: Ruled,
}

impl Delete {
    fn step(&self, cx: &Context) -> Result<Check<Step>> {
        let Ruled { name, within, chain, position, saving, options } = &self.rule;
        let (family, table, rule) = (within.family, within.table(), rule::build(options, within.family)?);
        let handles = match (within.chain(cx, chain)?, position) {
            (_, None) if rule.is_empty() => fail!("nftables.delete needs a rule's options, or a 'position'"),
            (None, _) => Vec::new(),
            (Some(found), Some(handle)) if rule.is_empty() => {
                found.handles.into_iter().filter(|it| it == handle).collect()
            }
            (Some(found), _) => table.find(cx, &found, &rule)?,
        };
        let command = format!("nft delete rule {table} {chain} {rule}").trim_end().to_owned();
        if !cx.differs("present", !handles.is_empty(), false) {
            return Ok(Check::holds(format!("nftables rule for {name} already absent for {family} ({command})")));
        }
        let verb = if saving.save { "Deleted and Saved" } else { "Delete" };
        let action = Action::Delete { chain: chain.0.clone(), handles };
        let step = Step::new(name, table, action, format!("{verb} nftables rule for {name} {command}"));
        Step { file: saving.file(), ..step }
            .proposed(format!("nftables rule for {name} needs to be deleted for {family} ({command})"))
    }
}
