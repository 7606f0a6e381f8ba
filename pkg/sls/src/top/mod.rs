//! Top files: which SLS files each minion gets.

mod read;
mod states;

use indexmap::IndexMap;
use zester_target::{DELIMITER, Kind, Subject, Target};
use zester_value::Value;

use crate::error::Findings;
use crate::place::Place;
use crate::{Error, Tree};
pub(crate) use read::{Entry, TopFile};

/// SLS names and globs for each environment, in the order they load.
#[derive(Clone, Default)]
pub struct Selection {
    pub(crate) environments: IndexMap<String, Vec<Chosen>>,
    pub(crate) findings: Findings,
}

#[derive(Clone)]
pub(crate) struct Chosen {
    pub name: String,
    /// Where a top file names it.
    pub place: Option<Place>,
}

impl Selection {
    pub fn of(names: &[String], saltenv: &str) -> Self {
        let chosen = names.iter().map(|name| Chosen { name: name.clone(), place: None }).collect();
        Self { environments: [(saltenv.to_owned(), chosen)].into(), findings: Findings::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.environments.values().all(Vec::is_empty)
    }

    /// Those that have something selected.
    pub fn environments(&self) -> Vec<String> {
        self.environments.iter().filter(|(_, chosen)| !chosen.is_empty()).map(|(name, _)| name.clone()).collect()
    }

    /// Keeps only these names, as `whitelist=` does.
    pub fn retain(&mut self, names: &[String]) {
        self.environments.values_mut().for_each(|chosen| chosen.retain(|chosen| names.contains(&chosen.name)));
    }

    /// Adds names from another source than a top file, before or after its own. Of two mentions the first stays.
    pub fn merge(&mut self, saltenv: &str, names: &[String], go_first: bool) {
        let chosen = self.environments.entry(saltenv.to_owned()).or_default();
        let at = if go_first { 0 } else { chosen.len() };
        chosen.splice(at..at, names.iter().map(|name| Chosen { name: name.clone(), place: None }));
        let mut seen = foldhash::HashSet::default();
        chosen.retain(|chosen| seen.insert(chosen.name.clone()));
    }

    /// What `state.show_top` returns.
    pub fn to_value(&self) -> Value {
        let names = |chosen: &Vec<Chosen>| chosen.iter().map(|chosen| &chosen.name).collect::<Value>();
        Value::Dict(self.environments.iter().map(|(saltenv, chosen)| (saltenv, names(chosen))).collect())
    }

    pub(crate) fn add(&mut self, saltenv: &str, name: &Value, place: &Place) {
        let chosen = Chosen { name: name.to_string(), place: Some(place.clone()) };
        self.environments.entry(saltenv.to_owned()).or_default().push(chosen);
    }
}

impl Tree<'_> {
    /// A target that does not parse matches nobody, as in Salt, so that it does not stop every other minion.
    pub(crate) fn is_targeted(&self, entry: &Entry, findings: &mut Findings) -> bool {
        let matcher = entry.option("match").map_or_else(|| "compound".to_owned(), |name| name.to_string());
        let kind = match matcher.parse::<Kind>() {
            Ok(kind) => kind,
            Err(error) => {
                findings.error(Error::new(format!("Improperly formatted top file matcher: {error}")).at(&entry.place));
                return false;
            }
        };
        let nodegroups = self.opts.get("nodegroups").and_then(|groups| groups.as_dict().cloned()).unwrap_or_default();
        match Target::from_value(&entry.target, kind, &nodegroups, DELIMITER) {
            Ok(target) => target.matches(&Subject { id: self.id, grains: self.grains, pillar: self.pillar }),
            Err(error) => {
                let message = format!("The target '{}' matches no minion: {error}", entry.target);
                findings.warn(Error::new(message).at(&entry.place));
                false
            }
        }
    }
}
