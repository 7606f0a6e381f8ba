//! How the top files of a state tree combine.

use foldhash::HashSet;
use indexmap::IndexMap;
use zester_value::{ByContent, Value};

use super::{Entry, Selection, TopFile};
use crate::{Error, Errors, Tree};

/// The top files found in each environment.
type Found = IndexMap<String, Vec<TopFile>>;
/// The entries that count for each environment, by target.
type Merged = IndexMap<String, IndexMap<Value, Entry>>;

impl Tree<'_> {
    /// What the top files assign to this minion. With a `saltenv`, only that environment's own top file counts.
    pub fn top(&self, saltenv: Option<&str>) -> Result<Selection, Errors> {
        let mut selection = Selection::default();
        let variables = self.variables();
        let mut found = Found::new();
        for name in self.top_environments(saltenv)? {
            let files = self.top_files(&name, &variables, &mut selection.findings);
            found.insert(name, files);
        }
        for (name, entries) in self.merge_tops(&found)? {
            if saltenv.is_none_or(|only| only == name) {
                entries.values().try_for_each(|entry| self.select(&name, entry, &mut selection))?;
            }
        }
        selection.findings.check()?;
        Ok(selection)
    }

    fn top_environments(&self, saltenv: Option<&str>) -> Result<Vec<String>, Error> {
        if let Some(only) = saltenv.map(str::to_owned).or_else(|| self.setting("state_top_saltenv")) {
            return Ok(vec![only]);
        }
        let order = self.list_setting("env_order");
        if order.is_empty() { self.environments() } else { Ok(order) }
    }

    fn merge_tops(&self, found: &Found) -> Result<Merged, Error> {
        let mut merged = Merged::new();
        let sections = |saltenv: &str| found.get(saltenv).into_iter().flatten().flatten();
        match self.setting("top_file_merging_strategy").as_deref().unwrap_or("merge") {
            // The top file of `base` speaks for any environment, and the others only for their own, if it does not.
            "merge" => {
                sections("base").for_each(|section| replace(&mut merged, section));
                let others: Vec<_> = found.keys().filter(|saltenv| !merged.contains_key(*saltenv)).collect();
                for saltenv in others {
                    sections(saltenv).filter(|(name, _)| name == saltenv).for_each(|own| replace(&mut merged, own));
                }
            }
            "same" => {
                let fallback = self.setting("default_top").unwrap_or_else(|| "base".to_owned());
                for saltenv in found.keys() {
                    let source = if sections(saltenv).next().is_some() { saltenv } else { &fallback };
                    sections(source).filter(|(name, _)| name == saltenv).for_each(|own| replace(&mut merged, own));
                }
            }
            "merge_all" => {
                found.values().flatten().flatten().for_each(|section| unite(&mut merged, section));
                merged.values_mut().flat_map(IndexMap::values_mut).for_each(without_repeats);
            }
            other => {
                let error = Error::new(format!("Invalid top_file_merging_strategy '{other}'"));
                return Err(error.note("use merge, same or merge_all"));
            }
        }
        Ok(merged)
    }

    fn select(&self, saltenv: &str, entry: &Entry, selection: &mut Selection) -> Result<(), Error> {
        if !self.is_targeted(entry, &mut selection.findings) {
            return Ok(());
        }
        selection.environments.entry(saltenv.to_owned()).or_default();
        for (item, place) in &entry.items {
            let Value::Dict(item) = item else {
                selection.add(saltenv, item, place);
                continue;
            };
            for (key, value) in item.iter().filter(|(key, _)| *key != "match") {
                if key == "subfilter" {
                    let entries = Entry::list(&value, &place.child(key), &mut selection.findings);
                    entries.iter().try_for_each(|entry| self.select(saltenv, entry, selection))?;
                } else if self.has_environment(&key.to_string())? {
                    selection.add(&key.to_string(), &value, place);
                } else {
                    let message = format!("'{key}' in the top file is not an environment, and is skipped");
                    selection.findings.warn(Error::new(message).at(place));
                }
            }
        }
        Ok(())
    }
}

fn replace(merged: &mut Merged, (saltenv, entries): &(String, Vec<Entry>)) {
    for entry in entries {
        merged.entry(saltenv.clone()).or_default().insert(entry.target.clone(), entry.clone());
    }
}

fn unite(merged: &mut Merged, (saltenv, entries): &(String, Vec<Entry>)) {
    for entry in entries {
        let targets = merged.entry(saltenv.clone()).or_default();
        let known = targets.entry(entry.target.clone()).or_insert_with(|| Entry { items: Vec::new(), ..entry.clone() });
        known.items.extend(entry.items.iter().cloned());
    }
}

fn without_repeats(entry: &mut Entry) {
    let mut seen = HashSet::default();
    entry.items.retain(|(item, _)| seen.insert(ByContent(item.clone())));
}
