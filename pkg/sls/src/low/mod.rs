//! From high data to chunks in the order they run.

mod chunk;
mod cycle;
mod index;
mod link;
mod order;
mod reference;
mod table;

use zester_plan::{Plan, Requisite, RequisiteKind};
use zester_value::Value;

use crate::high::Excluded;
use crate::limits::Budget;
use crate::{Error, Errors, High};
use chunk::Chunk;
use index::Index;
use link::Linker;
use order::Turn;
use reference::DIRECT;
pub(crate) use reference::{Reference, direct_kind, is_reverse, needs_compiler};

struct Low {
    chunks: Vec<Chunk>,
    /// For each chunk, with targets among the chunks.
    requisites: Vec<Vec<Requisite>>,
    turns: Vec<Turn>,
}

impl High {
    pub fn plan(mut self) -> Result<Plan, Errors> {
        // A file that did not load would be reported again by every requisite on its states.
        self.findings.check()?;
        let low = self.lower();
        self.findings.check()?;
        Ok(low.into_plan(self.findings.warnings()))
    }

    /// Every step that could be made, and every fault. With faults, the plan is for inspection only.
    pub fn survey(mut self) -> (Plan, Vec<Error>) {
        let low = self.lower();
        (low.into_plan(self.findings.warnings()), self.findings.errors())
    }

    /// What `state.show_lowstate` returns.
    pub fn low_chunks(mut self) -> Result<Value, Errors> {
        self.findings.check()?;
        let low = self.lower();
        self.findings.check()?;
        Ok(low.to_value())
    }

    /// What `state.show_low_sls` returns. As in Salt, that is before `extend`, `exclude`, `use` and the `_in` forms.
    pub fn declared_chunks(mut self) -> Result<Value, Errors> {
        self.check_functions();
        self.findings.check()?;
        let chunks = self.chunks().into_iter().map(|(chunk, _)| chunk).collect();
        let low = self.link(chunks, false);
        self.findings.check()?;
        Ok(low.to_value())
    }

    /// Turns the states into chunks, each with whether it is excluded.
    fn chunks(&mut self) -> Vec<(Chunk, bool)> {
        let mut chunks = Vec::with_capacity(self.states.len());
        let (mut excluded, mut budget) = (Excluded::new(&self.exclusions), Budget::STATES);
        for (id, state) in std::mem::take(&mut self.states) {
            let is_excluded = excluded.has(&id, &state);
            for call in state.calls {
                if let Err(error) = Chunk::pay_for(&call, &mut budget) {
                    self.findings.error(error.at(&state.place));
                    return Vec::new();
                }
                let expanded = Chunk::expand(&id, &state.place, call, &mut self.findings);
                chunks.extend(expanded.into_iter().map(|it| (it, is_excluded)));
            }
        }
        chunks
    }

    fn lower(&mut self) -> Low {
        self.apply_extensions();
        self.check_functions();
        self.apply_uses();
        let (mut chunks, excluded): (Vec<_>, Vec<_>) = self.chunks().into_iter().unzip();
        // An `_in` requisite may name an excluded state, but an excluded state gives none.
        if chunks.iter().flat_map(|chunk| &chunk.arguments).any(|argument| is_reverse(argument.name())) {
            let index = Index::new(&chunks, &self.includes);
            let mut linker = Linker { chunks: &chunks, index, findings: &mut self.findings, budget: Budget::LINKS };
            for (target, argument) in linker.reversed((0..chunks.len()).filter(|at| !excluded[*at])) {
                chunks[target].arguments.push(argument);
            }
        }
        let kept = chunks.into_iter().zip(excluded).filter(|(_, is_excluded)| !is_excluded).map(|(chunk, _)| chunk);
        self.link(kept.collect(), true)
    }

    fn link(&mut self, chunks: Vec<Chunk>, with_listen: bool) -> Low {
        let index = Index::new(&chunks, &self.includes);
        let mut linker = Linker { chunks: &chunks, index, findings: &mut self.findings, budget: Budget::LINKS };
        let mut requisites: Vec<_> = (0..chunks.len()).map(|at| linker.requisites(at, with_listen)).collect();
        if linker.budget.is_passed() {
            requisites.fill(Vec::new());
        }
        let turns = order::turns(&chunks, &requisites).unwrap_or_else(|cycle| {
            self.findings.error(cycle);
            (0..chunks.len()).map(|chunk| Turn { chunk, is_preview: false, order: 0.0 }).collect()
        });
        Low { chunks, requisites, turns }
    }
}

impl Low {
    fn to_value(&self) -> Value {
        self.turns.iter().map(|turn| self.chunks[turn.chunk].to_value(turn.order)).collect()
    }

    fn into_plan(mut self, warnings: Vec<String>) -> Plan {
        self.turns.retain(|turn| !turn.is_preview);
        let mut positions = vec![0; self.chunks.len()];
        self.turns.iter().enumerate().for_each(|(position, turn)| positions[turn.chunk] = position);
        let mut steps = Vec::with_capacity(self.turns.len());
        let mut prerequired = Vec::new();
        for turn in &self.turns {
            let mut requisites = std::mem::take(&mut self.requisites[turn.chunk]);
            requisites.iter_mut().for_each(|requisite| requisite.target = positions[requisite.target]);
            let step = self.chunks[turn.chunk].to_step(requisites);
            prerequired.extend(step.targets(RequisiteKind::Prereq).map(|later| (later, steps.len())));
            steps.push(step);
        }
        for (later, target) in prerequired {
            steps[later].requisites.push(Requisite { kind: RequisiteKind::Prerequired, target });
        }
        zester_value::spent::discard(self);
        Plan { steps, warnings }
    }
}
