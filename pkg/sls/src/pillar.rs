//! One minion's pillar, from the pillar tree.

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use zester_value::merge::{self, Merger, Strategy};
use zester_value::{Dict, MAX_DEPTH, Value, dict};

use crate::catalog::Catalog;
use crate::error::Findings;
use crate::limits::Budget;
use crate::place::Place;
use crate::top::{Entry, Selection};
use crate::tree::content;
use crate::{Error, Tree};

#[derive(Clone, Debug, Default)]
pub struct PillarRequest {
    /// The only environment to read. Without one, all are read.
    pub pillarenv: Option<String>,
    /// The run's environment, for `pillarenv_from_saltenv` and the merge strategy `none`.
    pub saltenv: Option<String>,
    /// `pillar=` from a command line.
    pub overrides: Option<Dict>,
}

#[derive(Clone, Debug, Default)]
pub struct Pillar {
    /// What could be compiled.
    pub data: Dict,
    /// Each with its place and the kind of its cause. None quotes a file's text or a value.
    pub errors: Vec<Error>,
    /// The same faults without their causes, fit to send to a minion.
    pub safe_errors: Vec<String>,
    pub warnings: Vec<String>,
}

impl Pillar {
    /// The data, with `_errors` if there are any. `safe` is the setting `pillar_safe_render_error`.
    pub fn into_dict(self, safe: bool) -> Dict {
        let errors = if safe { self.safe_errors } else { self.errors.iter().map(Error::to_string).collect() };
        if !errors.is_empty() {
            self.data.insert("_errors", errors);
        }
        self.data
    }
}

/// The entries of each environment, in the order in which they apply.
type Top = IndexMap<String, IndexMap<Value, Entry>>;

impl Tree<'_> {
    /// The top files merged: each target with its `match` and its SLS names.
    pub fn pillar_top(&self, request: &PillarRequest) -> Result<Dict, Vec<Error>> {
        let mut compiler = Compiler::new(self);
        let top = compiler.top(request).map_err(|error| vec![error.discreet()])?;
        if compiler.findings.error_count() > 0 {
            return Err(compiler.findings.errors().into_iter().map(Error::discreet).collect());
        }
        let items = |entry: &Entry| {
            let matcher = entry.option("match").map(|kind| dict! { "match" => kind }.into());
            let names = entry.items.iter().map(|(item, _)| item.clone()).filter(|item| item.as_dict().is_none());
            (entry.target.clone(), matcher.into_iter().chain(names).collect::<Value>())
        };
        Ok(top.iter().map(|(saltenv, entries)| (saltenv, entries.values().map(items).collect::<Dict>())).collect())
    }

    pub fn compile_pillar(&self, request: &PillarRequest) -> Pillar {
        let (mut compiler, data) = (Compiler::new(self), Dict::new());
        let outcome = compiler.compile(request, &data);
        outcome.unwrap_or_else(|error| compiler.findings.error(error));
        let Compiler { findings, mut safe_errors, .. } = compiler;
        if findings.error_count() > safe_errors.len() {
            safe_errors.push("Rendering Primary Top file failed. Please see master log for details.".to_owned());
        }
        let errors = findings.errors().into_iter().map(Error::discreet).collect();
        Pillar { data, errors, safe_errors, warnings: findings.warnings() }
    }
}

struct Compiler<'a> {
    tree: &'a Tree<'a>,
    catalog: Catalog<'a>,
    budget: Budget,
    variables: Dict,
    strategy: Strategy,
    merge_lists: bool,
    /// Environments and names under `ignore_missing`.
    optional: HashSet<(String, String)>,
    /// The files of the current environment: the defaults that each was rendered with, and its own data.
    rendered: HashMap<String, (Dict, Dict)>,
    findings: Findings,
    safe_errors: Vec<String>,
}

impl<'a> Compiler<'a> {
    fn new(tree: &'a Tree<'a>) -> Self {
        Self {
            tree,
            catalog: Catalog::new(tree),
            budget: Budget::PILLAR,
            variables: tree.variables(),
            strategy: Strategy::default(),
            merge_lists: tree.flag("pillar_merge_lists", false),
            optional: HashSet::default(),
            rendered: HashMap::default(),
            findings: Findings::default(),
            safe_errors: Vec::new(),
        }
    }

    fn compile(&mut self, request: &PillarRequest, data: &Dict) -> Result<(), Error> {
        let selection = self.select(request)?;
        // The overrides go first for the order of keys and list items, and last to win.
        let overrides = request.overrides.as_ref().filter(|overrides| !overrides.is_empty());
        overrides.inspect(|overrides| merge::update(data, &copy(overrides), false));
        let mut merger = self.merger(data);
        for (saltenv, chosen) in selection.environments {
            if !self.tree.has_environment(&saltenv)? {
                let message = format!("No matching pillar environment for environment '{saltenv}' found");
                self.fail(message.clone(), Error::new(message));
                continue;
            }
            self.rendered.clear();
            let mut done = HashSet::default();
            for chosen in chosen.iter().filter(|chosen| done.insert(&chosen.name)) {
                for sls in self.catalog.expand(&chosen.name, &saltenv)? {
                    if let Some(more) = self.file(&sls, &saltenv, &Dict::new(), chosen.place.as_ref()) {
                        merger.add(&more);
                    }
                }
            }
        }
        overrides.inspect(|overrides| merger.add(overrides));
        Ok(())
    }

    fn merger(&self, data: &Dict) -> Merger {
        Merger::new(data.clone(), self.strategy, self.merge_lists)
    }

    fn fail(&mut self, safe: String, error: Error) {
        let before = self.findings.error_count();
        self.findings.error(error);
        if self.findings.error_count() > before {
            self.safe_errors.push(safe);
        }
    }

    /// Also settles the merge strategy, which has a say in it.
    fn top(&mut self, request: &PillarRequest) -> Result<Top, Error> {
        if let Some(name) = self.tree.setting("pillar_source_merging_strategy") {
            self.strategy =
                name.parse().map_err(|error| Error::new(format!("pillar_source_merging_strategy: {error}")))?;
        }
        let from_saltenv = request.saltenv.clone().filter(|_| self.tree.flag("pillarenv_from_saltenv", false));
        let only = request.pillarenv.clone().or(from_saltenv).or_else(|| self.tree.setting("pillarenv"));
        let environments = match &only {
            Some(only) => vec![only.clone()],
            None if self.strategy == Strategy::None => vec![request.saltenv.as_deref().unwrap_or("base").to_owned()],
            None => self.tree.environments()?,
        };
        let mut merged = Top::new();
        for saltenv in environments {
            let files = self.tree.top_files(&saltenv, &self.variables, &mut self.findings);
            for (name, entries) in files.into_iter().flatten() {
                merged.entry(name).or_default().extend(entries.into_iter().map(|entry| (entry.target.clone(), entry)));
            }
        }
        merged.retain(|name, _| only.as_ref().is_none_or(|only| only == name));
        let order = self.tree.list_setting("env_order");
        merged.sort_by_cached_key(|name, _| order.iter().position(|listed| listed == name).unwrap_or(usize::MAX));
        for entries in merged.values_mut() {
            entries.sort_by_cached_key(|_, entry| {
                entry.option("order").and_then(|order| order.to_string().parse::<i64>().ok()).unwrap_or(0)
            });
        }
        Ok(merged)
    }

    fn select(&mut self, request: &PillarRequest) -> Result<Selection, Error> {
        let mut selection = Selection::default();
        for (saltenv, entries) in self.top(request)? {
            entries.values().for_each(|entry| self.select_entry(&saltenv, entry, &mut selection));
        }
        Ok(selection)
    }

    fn select_entry(&mut self, saltenv: &str, entry: &Entry, selection: &mut Selection) {
        let is_targeted = self.tree.is_targeted(entry, &mut self.findings);
        let is_optional = entry.option("ignore_missing").is_some_and(|flag| flag.is_true());
        for (name, place) in entry.items.iter().filter(|(item, _)| item.as_dict().is_none()) {
            if is_optional {
                self.optional.insert((saltenv.to_owned(), name.to_string()));
            }
            if is_targeted {
                selection.add(saltenv, name, place);
            }
        }
    }

    /// A file's data with that of its includes. `None` if it is missing or broken.
    fn file(&mut self, sls: &str, saltenv: &str, defaults: &Dict, named_at: Option<&Place>) -> Option<Dict> {
        if self.budget.is_passed() {
            return None;
        }
        let variables = self.variables.shallow_copy();
        variables.extend(defaults.iter());
        let outcome = match self.catalog.open(sls, saltenv, &variables, named_at) {
            Ok(Some(root)) => self.with_includes(&root, defaults),
            Ok(None) if self.optional.contains(&(saltenv.to_owned(), sls.to_owned())) => return None,
            Ok(None) => {
                let message =
                    format!("Specified SLS '{sls}' in environment '{saltenv}' is not available on the salt master");
                let error = named_at.iter().fold(Error::new(&message), |error, place| error.at(place));
                self.fail(message, self.catalog.suggest(error, sls, saltenv));
                return None;
            }
            Err(error) => Err(error),
        };
        let safe = || format!("Rendering SLS '{sls}' failed. Please see master log for details.");
        outcome.map_err(|error| self.fail(safe(), error)).ok()
    }

    fn with_includes(&mut self, root: &Place, defaults: &Dict) -> Result<Dict, Error> {
        let own = content(root)?.shallow_copy();
        let includes = own.remove("include");
        self.budget.spend_on_data(&own.clone().into()).map_err(|error| error.at(root))?;
        self.rendered.insert(root.sls().to_owned(), (defaults.clone(), own.clone()));
        let Some(includes) = includes else { return Ok(own) };
        let place = root.child("include");
        let Some(includes) = includes.to_vec() else {
            let message = format!("Include Declaration in SLS '{}' is not formed as a list", root.sls());
            return Err(Error::new(message).at(&place));
        };
        place.check_include_depth()?;
        let mut parts = Vec::new();
        let mut defaults = defaults.clone();
        for (index, include) in includes.iter().enumerate() {
            parts.extend(self.include(include, &place.child(index), &mut defaults)?);
        }
        parts.insert(if self.tree.flag("pillar_includes_override_sls", false) { 0 } else { parts.len() }, own);
        let merged = Dict::ordered();
        let mut merger = self.merger(&merged);
        parts.iter().for_each(|part| merger.add(part));
        Ok(merged)
    }

    /// `name`, or `name: {key: ..., defaults: ...}`. As in Salt, the defaults last until an entry has others.
    fn include(&mut self, include: &Value, place: &Place, defaults: &mut Dict) -> Result<Vec<Dict>, Error> {
        let (name, options) = match include.as_dict().and_then(|include| include.iter().next()) {
            Some((name, options)) => {
                *defaults = options.get("defaults").and_then(|given| given.as_dict().cloned()).unwrap_or_default();
                (name.to_string(), options)
            }
            None if include.as_list().is_some() => {
                return Err(Error::new(format!("An include in SLS '{}' is a list, not a name", place.sls())).at(place));
            }
            None => (include.to_string(), Value::None),
        };
        let key = options.get("key").filter(Value::is_true).map(|key| key.to_string());
        if key.as_ref().is_some_and(|key| key.split(':').count() > MAX_DEPTH) {
            return Err(Error::new(format!("The key of an include nests more than {MAX_DEPTH} levels deep")).at(place));
        }
        let saltenv = &*place.file.saltenv;
        let mut parts = Vec::new();
        for sls in self.included_names(&name, place)? {
            let is_open = || place.sls() == sls || place.file.includers().any(|file| *file.sls == sls);
            let data = match self.rendered.get(&sls) {
                Some((used, own)) if options.get("defaults").is_none() || used == defaults || is_open() => {
                    self.budget.spend_on_data(&own.clone().into()).map_err(|error| error.at(place))?;
                    Some(own.clone())
                }
                _ => self.file(&sls, saltenv, defaults, Some(place)),
            };
            let nest = |data| {
                key.iter().flat_map(|key| key.rsplit(':')).fold(data, |data, part| [(part, data)].into_iter().collect())
            };
            parts.extend(data.filter(|data| !data.is_empty()).map(nest));
        }
        Ok(parts)
    }

    /// Salt also looks for a relative name at the top of the tree, which we do only if it is not beside the file.
    fn included_names(&self, name: &str, place: &Place) -> Result<Vec<String>, Error> {
        let saltenv = &*place.file.saltenv;
        let at_top = name.trim_start_matches('.').replace('/', ".");
        let beside = place.file.resolve(name).map_or_else(|| at_top.clone(), |name| name.replace('/', "."));
        let names = self.catalog.expand(&beside, saltenv)?;
        if beside != at_top {
            let available = self.catalog.names(saltenv)?;
            if !names.iter().any(|name| available.contains(name)) && available.contains(&at_top) {
                return Ok(vec![at_top]);
            }
        }
        Ok(names)
    }
}

fn copy(dict: &Dict) -> Dict {
    Value::from(dict.clone()).deep_copy().as_dict().cloned().unwrap_or_default()
}
