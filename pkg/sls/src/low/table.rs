//! Chunks by a text key, found by that key or by a glob.

use std::cell::{OnceCell, RefCell};

use foldhash::HashMap;
use zester_pattern::glob;

#[derive(Default)]
pub struct Table<'a> {
    chunks: HashMap<&'a str, Vec<usize>>,
    /// The keys sorted from their first byte, and from their last. The first glob makes them.
    sorted: OnceCell<[Vec<&'a str>; 2]>,
    /// The keys that each glob has matched.
    matched: RefCell<HashMap<String, Vec<&'a str>>>,
}

impl<'a> Table<'a> {
    pub fn add(&mut self, key: &'a str, chunk: usize) {
        self.chunks.entry(key).or_default().push(chunk);
    }

    pub fn find(&self, pattern: &str) -> Vec<usize> {
        let mut found = self.chunks.get(pattern).cloned().unwrap_or_default();
        if glob::has_wildcard(pattern) {
            let mut matched = self.matched.borrow_mut();
            let keys = matched.entry(pattern.to_owned()).or_insert_with(|| {
                self.candidates(pattern).iter().copied().filter(|key| glob::matches(pattern, key)).collect()
            });
            found.extend(keys.iter().flat_map(|key| &self.chunks[key]));
        }
        found
    }

    /// The keys that start as the glob does, or those that end as it does, whichever are fewer.
    fn candidates(&self, pattern: &str) -> &[&'a str] {
        let [by_start, by_end] = self.sorted.get_or_init(|| {
            let [mut by_start, mut by_end] = std::array::from_fn(|_| Vec::from_iter(self.chunks.keys().copied()));
            by_start.sort_unstable();
            by_end.sort_unstable_by(|one, other| one.bytes().rev().cmp(other.bytes().rev()));
            [by_start, by_end]
        });
        let (prefix, suffix) = glob::literal_ends(pattern);
        let starting = &by_start[by_start.partition_point(|key| *key < prefix)..];
        let starting = &starting[..starting.partition_point(|key| key.starts_with(prefix))];
        let ending = &by_end[by_end.partition_point(|key| key.bytes().rev().lt(suffix.bytes().rev()))..];
        let ending = &ending[..ending.partition_point(|key| key.ends_with(suffix))];
        if starting.len() <= ending.len() { starting } else { ending }
    }
}
