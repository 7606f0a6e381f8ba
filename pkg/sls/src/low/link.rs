//! Turns the `_in` requisites round, and resolves every requisite to chunks.

use foldhash::HashSet;
use zester_plan::{Requisite, RequisiteKind};
use zester_value::dict;

use super::index::Index;
use super::reference::reverse_kind;
use super::{Chunk, DIRECT, Reference, direct_kind};
use crate::Error;
use crate::error::Findings;
use crate::high::Argument;
use crate::limits::{ADDED_LINK_COST, Budget};

pub struct Linker<'a> {
    pub chunks: &'a [Chunk],
    pub index: Index<'a>,
    pub findings: &'a mut Findings,
    pub budget: Budget,
}

impl Linker<'_> {
    /// The arguments that the `_in` requisites of `sources` add, each with the chunk that gets it.
    pub fn reversed(&mut self, sources: impl Iterator<Item = usize>) -> Vec<(usize, Argument)> {
        let (mut added, mut seen, mut known_names) = (Vec::new(), HashSet::default(), HashSet::default());
        for chunk in sources.map(|at| &self.chunks[at]) {
            for (position, argument) in chunk.arguments.iter().enumerate() {
                let Some(kind) = reverse_kind(argument.name()) else { continue };
                let source = if position < chunk.shared { &chunk.id } else { &chunk.name };
                for (reference, index) in Reference::list(argument, &chunk.id, self.findings) {
                    let targets = self.index.reverse_targets(&reference);
                    if targets.is_empty() {
                        let is_known = known_names.contains(&reference.name);
                        self.missing_reverse(chunk, argument, (&reference, index), is_known);
                        continue;
                    }
                    known_names.insert(reference.name);
                    let targets: Vec<_> = targets
                        .into_iter()
                        .filter(|target| seen.insert((*target, kind, &chunk.module, source)))
                        .collect();
                    if let Err(error) = self.budget.spend(targets.len() * ADDED_LINK_COST) {
                        self.findings.error(error.at(&argument.place().child(index)));
                        return Vec::new();
                    }
                    for target in targets {
                        let mut turned = argument.clone();
                        let item = dict! { chunk.module.clone() => source.clone() };
                        (turned.key, turned.value, turned.appends) = (kind.keyword().into(), vec![item].into(), true);
                        added.push((target, turned));
                    }
                }
            }
        }
        added
    }

    /// Where Salt carries on without a word, so that working trees have these, it is only a warning.
    fn missing_reverse(&mut self, chunk: &Chunk, argument: &Argument, item: (&Reference, usize), is_known: bool) {
        let reference = item.0;
        if reference.is_file() && self.index.targets(reference).is_some() {
            return;
        }
        if is_known || reference.module.is_none() || reference.is_file() || argument.key == "listen_in" {
            let warning = self.missing(chunk, argument, item);
            return self.findings.warn(warning);
        }
        let error = Error::cannot_extend(&reference.name, &argument.place().child(item.1));
        let error = self
            .with_suggestion(error.note(format!("'{}' has {} '{reference}'", chunk.label(), argument.key)), reference);
        self.findings.error(error);
    }

    fn missing(&mut self, chunk: &Chunk, argument: &Argument, (reference, index): (&Reference, usize)) -> Error {
        let is_sensitive = ["sensitive", "no_log"].into_iter().any(|flag| chunk.get(flag).is_some());
        let (kind, name, sls) = (&argument.key, if is_sensitive { &chunk.id } else { &chunk.name }, chunk.place.sls());
        let message = format!(
            "Referenced state does not exist for requisite [{kind}: ({reference})] in state [{name}] in SLS [{sls}]"
        );
        self.with_suggestion(Error::new(message).at(&argument.place().child(index)), reference)
    }

    fn with_suggestion(&mut self, error: Error, reference: &Reference) -> Error {
        if self.findings.wants_suggestion() { self.index.suggest(error, reference) } else { error }
    }

    /// A chunk's requisites of these kinds. Targets are positions among the chunks.
    pub fn requisites(&mut self, at: usize, with_listen: bool) -> Vec<Requisite> {
        let chunk = &self.chunks[at];
        let (mut requisites, mut targets) = (Vec::new(), Vec::new());
        let written: Vec<_> = chunk.arguments.iter().filter_map(|argument| direct_kind(argument.name())).collect();
        let counts = |kind: &RequisiteKind| written.contains(kind) && (with_listen || *kind != RequisiteKind::Listen);
        for kind in DIRECT.into_iter().filter(counts) {
            chunk.lists(kind).for_each(|list| self.resolve(at, kind, list, &mut targets));
            targets.sort_unstable();
            targets.dedup();
            requisites.extend(targets.drain(..).map(|target| Requisite { kind, target }));
        }
        requisites
    }

    fn resolve(&mut self, at: usize, kind: RequisiteKind, list: &Argument, all: &mut Vec<usize>) {
        let chunk = &self.chunks[at];
        for (reference, index) in Reference::list(list, &chunk.id, self.findings) {
            if self.budget.is_passed() {
                break;
            }
            let Some(mut targets) = self.index.targets(&reference) else {
                let error = self.missing(chunk, list, (&reference, index));
                self.findings.error(error);
                continue;
            };
            if let Err(error) = self.budget.spend(targets.len()) {
                self.findings.error(error.at(&list.place().child(index)));
            }
            // To require only itself is a cycle. To be caught by its own glob or file, or to watch itself, is a slip.
            let is_slip = || {
                targets.len() > 1
                    || reference.is_file()
                    || zester_pattern::glob::has_wildcard(&reference.name)
                    || matches!(kind, RequisiteKind::Watch | RequisiteKind::WatchAny)
            };
            if targets.contains(&at) && kind != RequisiteKind::Listen && is_slip() {
                // A file that includes the state would bring in the state's neighbours too, so only its own count.
                if reference.is_file() {
                    targets = self.index.reverse_targets(&reference);
                }
                targets.retain(|target| *target != at);
                let message =
                    format!("State '{}' is a target of its own {}, which is skipped", chunk.label(), list.key);
                let warning = Error::new(message).at(&list.place().child(index));
                let reach =
                    || format!("only the states written in '{}' count, and not those it includes", reference.name);
                self.findings.warn(if reference.is_file() { warning.note(reach()) } else { warning });
            }
            all.extend(targets);
        }
    }
}
