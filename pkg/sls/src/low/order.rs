//! The order in which Salt 3008 runs chunks.
//!
//! Of the chunks whose requisites have run, the next is the one with the lowest `order`. A chunk counts the `order` of
//! those that wait directly for it as its own, if that is lower.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;

use zester_plan::{Requisite, RequisiteKind};
use zester_value::Value;

use super::{Chunk, cycle};
use crate::Error;

/// Added to `order: last` and to negative orders.
const FAR: f64 = 1_000_000.0;

/// A chunk's turn. The target of a `prereq` has two: its preview, and later its run.
#[derive(Clone, Copy)]
pub struct Turn {
    pub chunk: usize,
    pub is_preview: bool,
    pub order: f64,
}

#[derive(Default)]
struct Node {
    chunk: usize,
    preview: Option<usize>,
    before: Vec<(usize, RequisiteKind)>,
    after: Vec<(usize, RequisiteKind)>,
}

/// The first nodes are the chunks, and the rest are previews.
struct Graph<'a> {
    chunks: &'a [Chunk],
    nodes: Vec<Node>,
    /// Each chunk's `order`, before `names` and negative numbers are allowed for.
    written: Vec<Option<f64>>,
    /// Each chunk's order once it is final.
    settled: Vec<Option<f64>>,
    /// The order of a chunk that has none.
    cap: f64,
}

pub fn turns(chunks: &[Chunk], requisites: &[Vec<Requisite>]) -> Result<Vec<Turn>, Error> {
    let orders = chunks.iter().filter_map(|chunk| chunk.get("order")?.as_i64());
    let cap = orders.fold(1, |cap, order| if order >= cap { order.saturating_add(100) } else { cap });
    let nodes = (0..chunks.len()).map(|chunk| Node { chunk, ..Node::default() }).collect();
    let written = chunks.iter().map(|chunk| Some(as_number(chunk.get("order")?, cap as f64))).collect();
    let mut graph = Graph { chunks, nodes, written, settled: vec![None; chunks.len()], cap: cap as f64 };
    for (at, requisites) in requisites.iter().enumerate() {
        let mut linked: Vec<_> = requisites.iter().map(|it| (chunks[at].effective(it.kind), it.target)).collect();
        linked.sort_by_key(|(kind, _)| super::DIRECT.iter().position(|listed| listed == kind));
        linked.into_iter().for_each(|(kind, target)| graph.link(at, kind, target));
    }
    graph.sort()
}

fn as_number(order: &Value, cap: f64) -> f64 {
    match order {
        Value::Bool(flag) => f64::from(*flag),
        word if *word == "first" => 0.0,
        word if *word == "last" => cap + FAR,
        other => other.as_f64().unwrap_or(cap),
    }
}

/// A chunk that others wait for in several ways looks only at the waiting ones of at least the rank seen so far.
fn rank(kind: RequisiteKind) -> Option<usize> {
    use RequisiteKind::*;
    [Onfail, OnfailAny, OnfailAll, Require, RequireAny, Onchanges, OnchangesAny, Watch, WatchAny, Prereq]
        .iter()
        .position(|ranked| *ranked == if kind == Prerequired { Require } else { kind })
}

impl<'a> Graph<'a> {
    fn edge(&mut self, earlier: usize, later: usize, kind: RequisiteKind) {
        self.nodes[earlier].after.push((later, kind));
        self.nodes[later].before.push((earlier, kind));
    }

    fn link(&mut self, at: usize, kind: RequisiteKind, target: usize) {
        let (source, last) = match kind {
            RequisiteKind::Listen => return,
            RequisiteKind::Prereq => (self.preview(target), Some(target)),
            _ => (target, None),
        };
        let own_preview = self.nodes[at].preview;
        let laters = if last.is_some() { [Some(at), own_preview] } else { [own_preview, Some(at)] };
        laters.into_iter().flatten().for_each(|later| self.edge(source, later, kind));
        if let Some(target) = last {
            self.edge(at, target, RequisiteKind::Prerequired);
        }
    }

    /// The node that previews a chunk. It waits for what the chunk waits for.
    fn preview(&mut self, chunk: usize) -> usize {
        if let Some(preview) = self.nodes[chunk].preview {
            return preview;
        }
        let preview = self.nodes.len();
        self.nodes.push(Node { chunk, ..Node::default() });
        self.nodes[chunk].preview = Some(preview);
        for (earlier, kind) in self.nodes[chunk].before.clone() {
            if kind != RequisiteKind::Prereq {
                self.edge(earlier, preview, kind);
            }
        }
        preview
    }

    fn ready(&mut self, node: usize) -> Reverse<Ready<'a>> {
        let at = self.nodes[node].chunk;
        let order = self.settled[at].unwrap_or_else(|| {
            let order = self.written[at].unwrap_or(self.cap) + self.chunks[at].name_order as f64 / 10_000.0;
            if order < 0.0 { order + self.cap + FAR } else { order }
        });
        self.settled[at] = Some(order);
        let (mut urgency, mut highest) = (order, None);
        for (later, kind) in &self.nodes[node].after {
            if rank(*kind) >= highest {
                highest = rank(*kind);
                let later = self.nodes[*later].chunk;
                urgency = urgency.min(self.settled[later].or(self.written[later]).unwrap_or(f64::INFINITY));
            }
        }
        Reverse(Ready { urgency, order, chunk: &self.chunks[at], node })
    }

    fn sort(mut self) -> Result<Vec<Turn>, Error> {
        let mut waits: Vec<_> = self.nodes.iter().map(|node| node.before.len()).collect();
        let mut ready: BinaryHeap<_> =
            (0..waits.len()).filter(|node| waits[*node] == 0).map(|it| self.ready(it)).collect();
        let mut turns = Vec::with_capacity(waits.len());
        while let Some(Reverse(Ready { node, order, .. })) = ready.pop() {
            turns.push(Turn { chunk: self.nodes[node].chunk, is_preview: node >= self.chunks.len(), order });
            for position in 0..self.nodes[node].after.len() {
                let (later, _) = self.nodes[node].after[position];
                waits[later] -= 1;
                if waits[later] == 0 {
                    ready.push(self.ready(later));
                }
            }
        }
        if turns.len() == waits.len() {
            return Ok(turns);
        }
        let chunk = |node: usize| &self.chunks[self.nodes[node].chunk];
        let edges = cycle::first(self.nodes.len(), |node| &self.nodes[node].after).into_iter();
        Err(cycle::error(&edges.map(|(earlier, kind, later)| (chunk(earlier), kind, chunk(later))).collect::<Vec<_>>()))
    }
}

struct Ready<'a> {
    urgency: f64,
    order: f64,
    chunk: &'a Chunk,
    node: usize,
}

impl Ready<'_> {
    fn label(&self) -> impl Iterator<Item = u8> {
        [&self.chunk.module, &self.chunk.name, &self.chunk.function].into_iter().flat_map(|part| part.bytes())
    }

    fn tag(&self) -> impl Iterator<Item = u8> {
        self.chunk.id.bytes().chain(*b"_|-")
    }
}

impl Ord for Ready<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.urgency.total_cmp(&other.urgency).then(self.order.total_cmp(&other.order)))
            .then_with(|| self.label().cmp(other.label()))
            .then_with(|| self.tag().cmp(other.tag()))
            .then(self.node.cmp(&other.node))
    }
}

impl PartialOrd for Ready<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Ready<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Ready<'_> {}
