use std::collections::VecDeque;

use foldhash::HashSet;
use zester_value::{Dict, Value};

use crate::catalog::Catalog;
use crate::error::Findings;
use crate::place::Place;
use crate::tree::content;
use crate::{Error, Tree};

/// A target and what is listed under it.
#[derive(Clone)]
pub(crate) struct Entry {
    pub target: Value,
    pub items: Vec<(Value, Place)>,
    pub place: Place,
}

impl Entry {
    /// An item such as `match: grain`.
    pub fn option(&self, name: &str) -> Option<Value> {
        self.items.iter().rev().find_map(|(item, _)| item.get(name))
    }

    /// The entries of a mapping from targets to lists.
    pub fn list(targets: &Value, place: &Place, findings: &mut Findings) -> Vec<Self> {
        let Value::Dict(targets) = targets else {
            if !targets.is_none() {
                findings.error(Error::new("The top file matches are not formatted as a dict").at(place));
            }
            return Vec::new();
        };
        let entry = |(target, items): (Value, Value)| {
            let place = place.child(&target);
            let Some(items) = items.to_vec() else {
                let message =
                    format!("Malformed topfile: state declarations for matcher '{target}' are not formed as a list");
                findings.error(Error::new(message).at(&place));
                return None;
            };
            let items = items.into_iter().enumerate().map(|(index, item)| (item, place.child(index)));
            Some(Self { target, items: items.filter(|(item, _)| !item.is_none()).collect(), place })
        };
        targets.iter().filter_map(entry).collect()
    }
}

/// The sections of one top file: an environment and its entries.
pub(crate) type TopFile = Vec<(String, Vec<Entry>)>;

impl Tree<'_> {
    /// The top file of an environment, and those that it includes.
    pub(crate) fn top_files(&self, saltenv: &str, variables: &Dict, findings: &mut Findings) -> Vec<TopFile> {
        let mut files = Vec::new();
        if let Err(error) = self.read_top_files(saltenv, variables, &mut files, findings) {
            findings.error(error);
        }
        files
    }

    fn read_top_files(
        &self,
        saltenv: &str,
        variables: &Dict,
        files: &mut Vec<TopFile>,
        findings: &mut Findings,
    ) -> Result<(), Error> {
        let path = self.setting("state_top").unwrap_or_else(|| "top.sls".to_owned());
        let path = path.trim_start_matches("salt://").trim_start_matches('/');
        let paths = std::iter::once(path.to_owned()).chain(path.strip_suffix(".sls").map(|stem| format!("{stem}.zy")));
        let mut waiting: VecDeque<_> = self.open_first(paths, "", saltenv, variables, None)?.into_iter().collect();
        let (catalog, mut included) = (Catalog::new(self), HashSet::default());
        while let Some(root) = waiting.pop_front() {
            let sections = content(&root)?;
            let place = root.child("include");
            let includes = sections.get("include").filter(Value::is_true).map(|list| list.to_vec().ok_or(()));
            let includes =
                includes.transpose().map_err(|()| Error::new("The top file's include is not a list").at(&place))?;
            place.check_include_depth()?;
            for (index, pattern) in includes.unwrap_or_default().iter().enumerate() {
                let place = place.child(index);
                for sls in catalog.expand(&pattern.to_string(), saltenv)? {
                    if !included.insert(sls.clone()) {
                        continue;
                    }
                    match catalog.open(&sls, saltenv, variables, Some(&place))? {
                        Some(root) => waiting.push_back(root),
                        None => findings
                            .warn(Error::new(format!("The included top file '{sls}' does not exist")).at(&place)),
                    }
                }
            }
            let sections = sections.iter().filter(|(name, _)| *name != "include");
            let section =
                |(name, targets): (Value, _)| (name.to_string(), Entry::list(&targets, &root.child(name), findings));
            files.push(sections.map(section).collect());
        }
        Ok(())
    }
}
