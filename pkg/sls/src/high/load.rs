//! Renders the selected files and all that they include.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashSet;
use indexmap::map::Entry;
use zester_value::{Dict, Value};

use super::parse::Parser;
use super::{Argument, High, State};
use crate::catalog::Catalog;
use crate::place::Place;
use crate::top::Chosen;
use crate::tree::content;
use crate::{Error, Selection, Tree};

/// The `order` that the first state without one gets.
const FIRST_ORDER: i64 = 10_000;

impl Tree<'_> {
    fn loader(&self, high: High) -> Loader<'_> {
        Loader {
            tree: self,
            catalog: Catalog::new(self),
            variables: self.variables(),
            loaded: HashSet::default(),
            next_order: self.flag("state_auto_order", true).then_some(FIRST_ORDER),
            high,
        }
    }

    /// The states of one file that is not in the tree, and so stands alone.
    pub fn load_alone(&self, name: &str, bytes: &[u8], saltenv: &str) -> High {
        let mut loader = self.loader(High::default());
        let outcome = self.open(name, bytes, name, saltenv, &loader.variables, None).and_then(|root| {
            let content = content(&root)?;
            match ["include", "exclude", "extends"].into_iter().find(|key| content.contains(key)) {
                Some(key) => Err(Error::new(format!(
                    "The '{key}' declaration found on '{name}' is invalid when rendering single templates"
                ))),
                None => loader.declarations(&root),
            }
        });
        loader.report(outcome);
        loader.high
    }

    pub fn load(&self, selection: &Selection) -> High {
        let mut loader = self.loader(High { findings: selection.findings.clone(), ..High::default() });
        for (saltenv, chosen) in &selection.environments {
            for chosen in chosen {
                let outcome = loader.chosen(chosen, saltenv);
                loader.report(outcome);
            }
        }
        loader.high
    }
}

struct Loader<'a> {
    tree: &'a Tree<'a>,
    catalog: Catalog<'a>,
    variables: Dict,
    /// Environments and names.
    loaded: HashSet<(String, String)>,
    next_order: Option<i64>,
    high: High,
}

impl Loader<'_> {
    fn report(&mut self, outcome: Result<(), Error>) {
        outcome.unwrap_or_else(|error| self.high.findings.error(error));
    }

    fn chosen(&mut self, chosen: &Chosen, saltenv: &str) -> Result<(), Error> {
        let error = |message| chosen.place.iter().fold(Error::new(message), Error::at);
        if !self.tree.has_environment(saltenv)? {
            let error = error(format!("No matching salt environment for environment '{saltenv}' found"));
            return Err(error.suggest(saltenv, self.tree.environments()?));
        }
        for sls in self.catalog.expand(&chosen.name, saltenv)? {
            if !self.file(&sls, saltenv, None) {
                let error = error(format!("No matching sls found for '{sls}' in env '{saltenv}'"));
                return Err(self.catalog.suggest(error, &sls, saltenv));
            }
        }
        Ok(())
    }

    /// Loads a file unless it is loaded already, and says whether it exists.
    fn file(&mut self, sls: &str, saltenv: &str, included_at: Option<&Place>) -> bool {
        let bare = sls.trim_end_matches('.');
        if bare != sls {
            // Either spelling is a requisite for the states of both.
            for (one, other) in [(bare, sls), (sls, bare)] {
                self.high.includes.entry(one.into()).or_default().push(other.into());
            }
        }
        let key = (saltenv.to_owned(), bare.to_owned());
        if self.loaded.contains(&key) {
            return true;
        }
        let Some(opened) = self.catalog.open(sls, saltenv, &self.variables, included_at).transpose() else {
            return false;
        };
        self.loaded.insert(key);
        self.high.includes.entry(sls.into()).or_default();
        let outcome = opened.and_then(|root| self.declarations(&root));
        self.report(outcome);
        true
    }

    fn declarations(&mut self, root: &Place) -> Result<(), Error> {
        let content = content(root)?;
        let first = self.high.states.len();
        for (key, value) in content.iter() {
            let place = root.child(&key);
            let outcome = match key.as_str() {
                Some("include") => Ok(()),
                Some("extend") => self.extensions(&value, &place),
                Some("exclude") => self.exclusions(&value, &place),
                Some(private) if private.starts_with("__") => Ok(()),
                _ => self.state(&key, &value, place).and_then(|(id, state)| self.declare(id, state)),
            };
            self.report(outcome);
        }
        let own = first..self.high.states.len();
        if let Some(includes) = content.get("include") {
            let outcome = self.includes(&includes, &root.child("include"));
            self.report(outcome);
        }
        self.number(own);
        Ok(())
    }

    fn state(&mut self, key: &Value, body: &Value, place: Place) -> Result<(Arc<str>, State), Error> {
        let (Value::Str(id) | Value::Markup(id)) = key else {
            let (sls, kind) = (place.sls(), key.type_name());
            let message = format!("ID '{key}' in SLS '{sls}' is not formed as a string, but is type {kind}");
            return Err(Error::new(message).at(&place).note("put it in quotes"));
        };
        Ok((id.clone(), Parser { id, place, findings: &mut self.high.findings }.state(body)))
    }

    fn declare(&mut self, id: Arc<str>, state: State) -> Result<(), Error> {
        match self.high.states.entry(id) {
            Entry::Vacant(entry) => _ = entry.insert(state),
            Entry::Occupied(entry) => {
                let (id, first) = (entry.key(), &entry.get().place);
                let [one, other] = [first, &state.place].map(|place| format!("{}:{}", place.file.saltenv, place.sls()));
                let message = format!(
                    "Detected conflicting IDs, SLS IDs need to be globally unique.\n    \
                     The conflicting ID is '{id}' and is found in SLS '{one}' and SLS '{other}'"
                );
                return Err(Error::new(message).at(&state.place).note(format!("first at {}", first.origin())));
            }
        }
        Ok(())
    }

    fn extensions(&mut self, extensions: &Value, place: &Place) -> Result<(), Error> {
        let Value::Dict(extensions) = extensions else {
            return Err(Error::new(format!("Extension value in SLS '{}' is not a dictionary", place.sls())).at(place));
        };
        for (key, body) in extensions.iter() {
            let extension = self.state(&key, &body, place.child(&key))?;
            self.high.extensions.push(extension);
        }
        Ok(())
    }

    fn exclusions(&mut self, exclusions: &Value, place: &Place) -> Result<(), Error> {
        for (index, exclusion) in list(exclusions, "Exclude", place)?.into_iter().enumerate() {
            if exclusion.as_str().is_none() && exclusion.get("sls").or_else(|| exclusion.get("id")).is_none() {
                let warning = Error::new("An exclusion that is not 'sls: NAME' or 'id: NAME' is skipped");
                self.high.findings.warn(warning.at(&place.child(index)));
            }
            self.high.exclusions.push(exclusion);
        }
        Ok(())
    }

    fn includes(&mut self, includes: &Value, place: &Place) -> Result<(), Error> {
        place.check_include_depth()?;
        for (index, include) in list(includes, "Include", place)?.iter().enumerate() {
            let outcome = self.include(include, &place.child(index));
            self.report(outcome);
        }
        Ok(())
    }

    /// `name` or `saltenv: name`.
    fn include(&mut self, include: &Value, place: &Place) -> Result<(), Error> {
        let within = || format!("within SLS '{}:{}'", place.file.saltenv, place.sls());
        let (saltenv, name) = match include.as_dict().and_then(|include| include.iter().last()) {
            Some((saltenv, name)) => (saltenv.to_string(), name),
            None => (place.file.saltenv.to_string(), include.clone()),
        };
        let Some(name) = name.as_str() else {
            return Err(Error::new(format!("An include {} is {}, not a name", within(), name.kind())).at(place));
        };
        if saltenv != *place.file.saltenv && !self.tree.has_environment(&saltenv)? {
            let message = format!("Nonexistent saltenv '{saltenv}' found in include of '{name}' {}", within());
            return Err(Error::new(message).at(place).suggest(&saltenv, self.tree.environments()?));
        }
        let Some(pattern) = place.file.resolve(name) else {
            let message = format!("Attempted relative include of '{name}' {} goes beyond top level package", within());
            return Err(Error::new(message).at(place));
        };
        // Salt names the file that `.` or `..` stands for with a final dot.
        let pattern = if name.trim_start_matches('.').is_empty() { pattern + "." } else { pattern };
        for sls in self.catalog.expand(&pattern, &saltenv)? {
            self.high.includes.entry(place.file.sls.clone()).or_default().push(sls.as_str().into());
            if !self.file(&sls, &saltenv, Some(place)) {
                let message = format!(
                    "Specified SLS {sls} in saltenv {saltenv} is not available on the salt master or through a \
                     configured fileserver"
                );
                return Err(self.catalog.suggest(Error::new(message).at(place), &sls, &saltenv));
            }
        }
        Ok(())
    }

    /// Numbers a file's states after those of its includes, which therefore run first.
    fn number(&mut self, own: Range<usize>) {
        let (Some(next), Some(states)) = (&mut self.next_order, self.high.states.get_range_mut(own)) else { return };
        for call in states.values_mut().flat_map(|state| &mut state.calls).filter(|call| call.get("order").is_none()) {
            call.arguments.push(Argument::new("order", *next, &call.place, call.arguments.len()));
            *next += 1;
        }
    }
}

fn list(value: &Value, what: &str, place: &Place) -> Result<Vec<Value>, Error> {
    let message = || format!("{what} Declaration in SLS {} is not formed as a list", place.sls());
    value.to_vec().ok_or_else(|| Error::new(message()).at(place))
}
