//! What `exclude` leaves out.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use zester_pattern::glob;
use zester_value::Value;

use super::State;

#[derive(Default)]
pub(crate) struct Excluded {
    ids: HashSet<Value>,
    globs: Vec<String>,
    /// The files that are named outright, and the answer for each that the globs were tried on.
    files: HashMap<Arc<str>, bool>,
}

impl Excluded {
    pub fn new(exclusions: &[Value]) -> Self {
        let mut excluded = Self::default();
        for exclusion in exclusions {
            excluded.ids.extend(exclusion.get("id").filter(Value::is_hashable));
            match exclusion.get("sls").unwrap_or_else(|| exclusion.clone()).as_str() {
                Some(pattern) if glob::has_wildcard(pattern) => excluded.globs.push(pattern.to_owned()),
                Some(sls) => _ = excluded.files.insert(sls.into(), true),
                None => {}
            }
        }
        excluded
    }

    pub fn has_file(&mut self, sls: &Arc<str>) -> bool {
        *self.files.entry(sls.clone()).or_insert_with(|| self.globs.iter().any(|pattern| glob::matches(pattern, sls)))
    }

    pub fn has(&mut self, id: &Arc<str>, state: &State) -> bool {
        self.has_file(&state.place.file.sls) || self.ids.contains(&Value::from(id.clone()))
    }
}
