//! Bounds on what one compilation may cost, since a few lines can stand for any number of files, states or links.

use zester_value::{MAX_DEPTH, Value};

use crate::Error;

pub const MAX_INCLUDE_DEPTH: usize = 100;
/// A search for what was meant reads every name, so a tree with a great many faults gets only this many.
pub const MAX_SUGGESTIONS: usize = 20;

/// What a state costs beside its arguments, in values.
pub const STATE_COST: usize = 20;
/// What a link costs that an `_in` requisite or a `use` adds, in plain links.
pub const ADDED_LINK_COST: usize = 5;
/// A value stands for this much text.
const BYTES_PER_VALUE: usize = 32;

/// What is left of a limit. Once it is passed, it refuses everything.
#[derive(Clone, Copy)]
pub struct Budget {
    left: Option<usize>,
    limit: usize,
    /// The words before and after the limit.
    refusal: [&'static str; 2],
}

impl Budget {
    pub const FILES: Self = Self::new(50_000, ["The tree renders more than", "files"]);
    pub const STATES: Self = Self::new(20_000_000, ["The states and their arguments come to more than", "values"]);
    pub const LINKS: Self = Self::new(20_000_000, ["The requisites make more than", "links between states"]);
    pub const PILLAR: Self = Self::new(8_000_000, ["The pillar's files come to more than", "values"]);

    const fn new(limit: usize, refusal: [&'static str; 2]) -> Self {
        Self { left: Some(limit), limit, refusal }
    }

    pub fn is_passed(&self) -> bool {
        self.left.is_none()
    }

    pub fn spend(&mut self, cost: usize) -> Result<(), Error> {
        self.left = self.left.and_then(|left| left.checked_sub(cost));
        let [before, after] = self.refusal;
        self.left.map(drop).ok_or_else(|| Error::new(format!("{before} {} {after}", self.limit)))
    }

    /// Pays for `count` copies of some data, which share its text.
    pub fn spend_on_copies(&mut self, data: &Value, count: usize) -> Result<(), Error> {
        self.walk(data, 0, &|_| count)
    }

    /// Pays for data as it is when written out.
    pub fn spend_on_data(&mut self, data: &Value) -> Result<(), Error> {
        self.walk(data, 0, &|value| 1 + value.as_bytes().map_or(0, <[u8]>::len) / BYTES_PER_VALUE)
    }

    fn walk(&mut self, value: &Value, depth: usize, cost: &impl Fn(&Value) -> usize) -> Result<(), Error> {
        self.spend(cost(value))?;
        let mut below = |item: &Value| self.walk(item, depth + 1, cost);
        match value {
            _ if depth > MAX_DEPTH => Ok(()),
            Value::List(list) => list.items().iter().try_for_each(below),
            Value::Dict(dict) => dict.table().iter().try_for_each(|(key, item)| below(key).and_then(|()| below(item))),
            _ => Ok(()),
        }
    }
}
