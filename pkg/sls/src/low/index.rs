//! Finds the chunks that a reference names, without a search through all of them.

use std::cell::OnceCell;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use zester_pattern::glob;

use super::table::Table;
use super::{Chunk, Reference};
use crate::Error;

pub struct Index<'a> {
    chunks: &'a [Chunk],
    includes: &'a HashMap<Arc<str>, Vec<Arc<str>>>,
    ids: Table<'a>,
    /// Names that differ from their chunk's ID.
    names: Table<'a>,
    /// By the file that declares them.
    files: Table<'a>,
    /// By each file on the chain of includes that first led to them.
    includers: Table<'a>,
    /// By module, and by the text of any argument.
    arguments: OnceCell<HashMap<(&'a str, &'a str), Vec<usize>>>,
}

impl<'a> Index<'a> {
    pub fn new(chunks: &'a [Chunk], includes: &'a HashMap<Arc<str>, Vec<Arc<str>>>) -> Self {
        let [mut ids, mut names, mut files, mut includers] = std::array::from_fn(|_| Table::default());
        for (at, chunk) in chunks.iter().enumerate() {
            ids.add(&chunk.id, at);
            if chunk.name != chunk.id {
                names.add(&chunk.name, at);
            }
            files.add(&chunk.place.file.sls, at);
            chunk.place.file.includers().for_each(|file| includers.add(&file.sls, at));
        }
        Self { chunks, includes, ids, names, files, includers, arguments: OnceCell::new() }
    }

    /// What a requisite names, in order. `None` if that does not exist, whereas an SLS file may be empty.
    pub fn targets(&self, reference: &Reference) -> Option<Vec<usize>> {
        let found = if reference.is_file() {
            self.in_file(&reference.name)?
        } else {
            let mut found = self.in_table(&self.ids, reference);
            found.extend(self.in_table(&self.names, reference));
            Some(if found.is_empty() { self.by_function(reference) } else { found })
                .filter(|found| !found.is_empty())?
        };
        Some(sorted(found))
    }

    /// What an `_in` requisite names. There an ID hides equal names, and an SLS file stands for its own states only.
    pub fn reverse_targets(&self, reference: &Reference) -> Vec<usize> {
        if reference.is_file() {
            return sorted(self.files.find(&reference.name));
        }
        let by_id = self.in_table(&self.ids, reference);
        if !by_id.is_empty() && !glob::has_wildcard(&reference.name) {
            return by_id;
        }
        self.targets(reference).unwrap_or_else(|| self.by_argument(reference))
    }

    fn in_table(&self, table: &Table, reference: &Reference) -> Vec<usize> {
        let mut found = table.find(&reference.name);
        found.retain(|at| reference.module.as_ref().is_none_or(|module| *module == self.chunks[*at].module));
        found
    }

    fn in_file(&self, sls: &str) -> Option<Vec<usize>> {
        let mut found = [self.files.find(sls), self.includers.find(sls)].concat();
        if !found.is_empty() || glob::has_wildcard(sls) {
            return Some(found);
        }
        // It has no states, or all that it includes was loaded through another file.
        let (mut waiting, mut seen) = (self.includes.get(sls)?.clone(), HashSet::default());
        while let Some(included) = waiting.pop() {
            if seen.insert(included.clone()) {
                found.extend(self.files.find(&included));
                waiting.extend(self.includes.get(&included).into_iter().flatten().cloned());
            }
        }
        Some(found)
    }

    /// The spelling `group.present:docker`.
    fn by_function(&self, reference: &Reference) -> Vec<usize> {
        let parts = reference.name.split_once(':').and_then(|(call, name)| Some((call.split_once('.')?, name)));
        let (None, Some(((module, function), name))) = (&reference.module, parts) else { return Vec::new() };
        let mut found = self.targets(&Reference { module: Some(module.into()), name: name.into() }).unwrap_or_default();
        found.retain(|at| &*self.chunks[*at].function == function);
        found
    }

    /// Salt's last resort for an `_in` requisite: the one state that has the name as the value of any argument.
    fn by_argument(&self, reference: &Reference) -> Vec<usize> {
        let arguments = self.arguments.get_or_init(|| {
            let mut all = HashMap::<_, Vec<_>>::default();
            for (at, chunk) in self.chunks.iter().enumerate() {
                for text in chunk.arguments.iter().filter_map(|argument| argument.value.as_str()) {
                    all.entry((&*chunk.module, text)).or_default().push(at);
                }
            }
            all
        });
        let found = reference.module.as_deref().and_then(|module| arguments.get(&(module, &*reference.name)));
        let found = sorted(found.cloned().unwrap_or_default());
        let is_one_state = found.windows(2).all(|pair| self.chunks[pair[0]].id == self.chunks[pair[1]].id);
        if is_one_state { found } else { Vec::new() }
    }

    /// Adds to the error for a missing target what was probably meant.
    pub fn suggest(&self, error: Error, reference: &Reference) -> Error {
        if reference.is_file() {
            let mut loaded: Vec<_> = self.includes.keys().collect();
            loaded.sort();
            return error.note("an SLS file has to be included to be a requisite").suggest(&reference.name, loaded);
        }
        let any_module = self.targets(&Reference { module: None, name: reference.name.clone() });
        if let Some(chunk) = any_module.and_then(|found| self.chunks.get(*found.first()?)) {
            return error.note(format!("did you mean '{}: {}'?", chunk.module, reference.name));
        }
        let peers = self.chunks.iter().filter(|chunk| reference.module.as_ref().is_none_or(|it| *it == chunk.module));
        error.suggest(&reference.name, peers.flat_map(|chunk| [&chunk.id, &chunk.name]))
    }
}

fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort_unstable();
    items.dedup();
    items
}
