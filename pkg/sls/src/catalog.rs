//! A tree's files for the length of one compilation: their names, listed once, and how many have been rendered.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::ops::Bound;
use std::rc::Rc;

use foldhash::HashMap;
use zester_pattern::glob;
use zester_value::Dict;

use crate::limits::{Budget, MAX_SUGGESTIONS};
use crate::place::Place;
use crate::tree::ENDINGS;
use crate::{Error, Tree};

pub(crate) struct Catalog<'a> {
    tree: &'a Tree<'a>,
    names: RefCell<HashMap<String, Rc<BTreeSet<String>>>>,
    files: RefCell<Budget>,
    suggestions: Cell<usize>,
}

impl<'a> Catalog<'a> {
    pub fn new(tree: &'a Tree<'a>) -> Self {
        Self { tree, names: RefCell::default(), files: Budget::FILES.into(), suggestions: Cell::new(0) }
    }

    pub fn names(&self, saltenv: &str) -> Result<Rc<BTreeSet<String>>, Error> {
        let mut known = self.names.borrow_mut();
        if let Some(names) = known.get(saltenv) {
            return Ok(names.clone());
        }
        Ok(known.entry(saltenv.to_owned()).or_insert(Rc::new(self.tree.available(saltenv)?)).clone())
    }

    /// The names that a glob matches. A plain name, or a glob that matches nothing, stands for itself.
    pub fn expand(&self, pattern: &str, saltenv: &str) -> Result<Vec<String>, Error> {
        let mut found = Vec::new();
        if glob::has_wildcard(pattern) {
            let (names, prefix) = (self.names(saltenv)?, glob::literal_ends(pattern).0);
            let candidates = names.range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
            let candidates = candidates.take_while(|name| name.starts_with(prefix));
            found.extend(candidates.filter(|name| glob::matches(pattern, name)).cloned());
        }
        if found.is_empty() {
            found.push(pattern.to_owned());
        }
        Ok(found)
    }

    /// Adds to the error for a missing file the name that was probably meant.
    pub fn suggest(&self, error: Error, sls: &str, saltenv: &str) -> Error {
        if self.suggestions.replace(self.suggestions.get() + 1) >= MAX_SUGGESTIONS {
            return error;
        }
        let names = self.names(saltenv).unwrap_or_default();
        match sls.strip_suffix(".sls").map(|stem| stem.replace('/', ".")).filter(|stem| names.contains(stem)) {
            Some(stem) => error.note(format!("did you mean '{stem}'?")),
            None => error.suggest(sls, names.iter()),
        }
    }

    /// Renders the file that an SLS name stands for, if there is one.
    pub fn open(
        &self,
        sls: &str,
        saltenv: &str,
        variables: &Dict,
        included_at: Option<&Place>,
    ) -> Result<Option<Place>, Error> {
        self.files.borrow_mut().spend(1)?;
        let stem = sls.replace('.', "/");
        let paths = ENDINGS.iter().map(|ending| format!("{}{ending}", stem.trim_end_matches('/')));
        self.tree.open_first(paths, sls, saltenv, variables, included_at)
    }
}
