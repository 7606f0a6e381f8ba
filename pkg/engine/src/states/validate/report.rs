//! A validation's findings: a verdict, and the gaps ranked by how many states each blocks.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use zester_plan::Step;
use zester_state::STAND_IN_REFUSAL;
use zester_state::prelude::*;

use crate::states::execute::DOES_NOT_COMPILE;

const FOR_A_FUNCTION: &str = "Write it in the tree's _states or _modules, name its module in the setting \
    `salt_modules`, or install its Salt extension.";
const FOR_A_SLIP: &str = "Correct the name, if that is what was meant.";
const FOR_A_LACK: &str = "Do without it, or keep Salt on the hosts that need it.";
const FOR_AN_ERROR: &str = "Mend the tree or its pillar.";

/// A state that has a fault.
pub struct Site {
    pub number: usize,
    /// As it may be shown.
    pub id: String,
    pub place: String,
}

/// One cause, wherever it shows.
#[derive(Default)]
struct Gap {
    states: BTreeSet<usize>,
    /// A file that does not compile has no states to count.
    blocks_a_file: bool,
    places: Vec<String>,
    advice: Option<&'static str>,
}

#[derive(Default)]
pub struct Survey {
    /// For each state, however many files include it.
    numbers: HashMap<(String, String), usize>,
    /// For each state, those that cannot run without it.
    needed_by: HashMap<usize, BTreeSet<usize>>,
    gaps: BTreeMap<String, Gap>,
    errors: Vec<String>,
    unsupported: Vec<String>,
    /// Functions that zester lacks.
    missing: BTreeSet<String>,
    pub warnings: Vec<String>,
    /// What only the minion itself could tell.
    unchecked: BTreeSet<String>,
}

fn first_line(message: &str) -> &str {
    message.lines().next().unwrap_or_default()
}

/// Every part of zester words what it lacks as "not supported" or "does not support".
fn is_worded_as_lack(message: &str) -> bool {
    first_line(message).contains("not support")
}

fn lacks_function(message: &str) -> bool {
    message.starts_with("zester has no ") || first_line(message).ends_with("'] is not available")
}

pub fn is_lack(message: &str) -> bool {
    is_worded_as_lack(message) || lacks_function(message)
}

/// The first `file:line` in a message.
fn place_in(message: &str) -> Option<&str> {
    let mut words = message.split_whitespace().map(|word| word.trim_matches([':', '(', ')', ',']));
    words.find(|word| word.rsplit_once(':').is_some_and(|(_, line)| line.parse::<u32>().is_ok()))
}

/// A function that many templates miss is one gap.
fn cause_of(message: &str) -> &str {
    let line = first_line(message);
    line.find("the function salt[").filter(|_| lacks_function(line)).and_then(|at| line.get(at..)).unwrap_or(line)
}

impl Survey {
    /// And whether the state is new.
    pub fn number(&mut self, step: &Step) -> (usize, bool) {
        let (next, origin) = (self.numbers.len(), step.origin.as_ref().map(ToString::to_string));
        let number = *self.numbers.entry((step.tag(), origin.unwrap_or_default())).or_insert(next);
        (number, number == next)
    }

    pub fn note_need(&mut self, state: usize, needed: usize) {
        self.needed_by.entry(needed).or_default().insert(state);
    }

    /// Faults that keep a whole file, or the whole tree, from compiling.
    pub fn whole_files(&mut self, faults: Vec<String>) {
        for fault in faults {
            if let Some(gap) = self.add(&fault, fault.clone()) {
                gap.blocks_a_file = true;
            }
        }
    }

    pub fn fault(&mut self, text: &str, site: &Site) {
        if let Some(gap) = self.add(text, site.describe(text)) {
            gap.add(site);
        }
    }

    pub fn lacks(&mut self, text: &str, site: &Site) {
        self.missing.insert(text.to_owned());
        self.gaps.entry(text.to_owned()).or_default().add(site);
    }

    pub fn warn(&mut self, text: &str, site: &Site) {
        self.warnings.push(site.describe(text));
    }

    /// A fault that belongs to no state.
    pub fn apart(&mut self, text: String, place: String, advice: &'static str) {
        if let Some(gap) = self.add(&text, text.clone()) {
            (gap.places, gap.advice) = (vec![place], Some(advice));
        }
    }

    fn add(&mut self, text: &str, listed: String) -> Option<&mut Gap> {
        if text.contains(STAND_IN_REFUSAL) {
            self.unchecked.insert(listed);
            return None;
        }
        if is_worded_as_lack(text) { &mut self.unsupported } else { &mut self.errors }.push(listed);
        let gap = self.gaps.entry(cause_of(text).to_owned()).or_default();
        gap.places.extend(place_in(text).map(str::to_owned));
        Some(gap)
    }

    /// These states, and all that need them.
    fn blocked_by(&self, states: impl IntoIterator<Item = usize>) -> usize {
        let (mut blocked, mut pending) = (HashSet::new(), Vec::from_iter(states));
        while let Some(state) = pending.pop() {
            if blocked.insert(state) {
                pending.extend(self.needed_by.get(&state).into_iter().flatten());
            }
        }
        blocked.len()
    }

    fn ranked(&self) -> Vec<Dict> {
        let count = |gap: &Gap| (!gap.blocks_a_file).then(|| self.blocked_by(gap.states.iter().copied()));
        let mut gaps: Vec<_> = self.gaps.iter().map(|(what, gap)| (count(gap), what, gap)).collect();
        gaps.sort_by_key(|(blocks, ..)| blocks.map(Reverse));
        let entry = |(blocks, what, gap): (Option<usize>, &String, &Gap)| {
            let (kind, usual) = match (lacks_function(what), is_worded_as_lack(what)) {
                (true, _) if what.contains("Did you mean") => ("unsupported", FOR_A_SLIP),
                (true, _) => ("unsupported", FOR_A_FUNCTION),
                (_, true) => ("unsupported", FOR_A_LACK),
                _ => ("error", FOR_AN_ERROR),
            };
            let (places, advice) = (once_each(gap.places.clone()), gap.advice.unwrap_or(usual));
            dict! { "what" => what, "kind" => kind, "blocks" => blocks, "places" => places, "advice" => advice }
        };
        gaps.into_iter().map(entry).collect()
    }

    fn verdict(&self) -> String {
        let counted = |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        let states = counted(self.numbers.len(), "state");
        let blocked = self.blocked_by(self.gaps.values().flat_map(|gap| &gap.states).copied());
        let (gaps, unchecked) = (counted(self.gaps.len(), "gap"), counted(self.unchecked.len(), "part"));
        match (self.gaps.is_empty(), self.gaps.values().any(|gap| gap.blocks_a_file)) {
            (true, _) if self.unchecked.is_empty() => format!("Ready: nothing stands in the way of {states}."),
            (true, _) => format!("Undecided: no gap in {states}, but only the minion can check {unchecked} more."),
            (false, true) => format!("Not ready: {gaps}. The tree does not compile, and more may lie behind that."),
            (false, false) => format!("Not ready: {gaps}, blocking {blocked} of {states}."),
        }
    }

    pub fn report(mut self, cx: &Scope) -> Dict {
        for (lack, gap) in self.gaps.iter().filter(|(what, _)| self.missing.contains(*what)) {
            self.unsupported.push(format!("{lack}\n    used at {}", once_each(gap.places.clone()).join(", ")));
        }
        let is_sound = self.gaps.is_empty() && self.unchecked.is_empty();
        cx.set_retcode(if is_sound { 0 } else { DOES_NOT_COMPILE });
        let (verdict, gaps) = (self.verdict(), self.ranked());
        self.warnings.extend(self.unchecked);
        dict! {
            "result" => is_sound,
            "verdict" => verdict,
            "states" => self.numbers.len(),
            "gaps" => gaps,
            "errors" => once_each(self.errors),
            "unsupported" => once_each(self.unsupported),
            "warnings" => once_each(self.warnings),
        }
    }
}

/// The entries of a `names` list repeat each other's faults, as do files that include the same one.
fn once_each(mut texts: Vec<String>) -> Vec<String> {
    let mut seen = HashSet::new();
    texts.retain(|text| !text.is_empty() && seen.insert(text.clone()));
    texts
}

impl Gap {
    fn add(&mut self, site: &Site) {
        self.states.insert(site.number);
        self.places.push(site.place.clone());
    }
}

impl Site {
    fn describe(&self, text: &str) -> String {
        format!("{text}\n    in state '{}' at {}", self.id, self.place)
    }
}
