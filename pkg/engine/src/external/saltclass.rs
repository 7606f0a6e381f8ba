//! The `saltclass` tops: a node's file names classes, which name states and further classes.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use zester_state::convert;
use zester_state::prelude::*;
use zester_value::MAX_DEPTH;

use super::plain_jinja::PlainJinja;
use super::{copy, unreadable, yaml_mapping};

struct Inventory<'a> {
    cx: &'a Scope,
    classes: PathBuf,
    variables: Dict,
    /// The `pillars` so far, which later files see.
    pillar: Dict,
    seen: HashSet<PathBuf>,
    /// Each file after those that it names.
    expanded: Vec<Dict>,
}

pub fn top(cx: &Scope, options: &Value, opts: Dict) -> Result<Dict> {
    let root = options.get("path").map_or(Ok("/srv/saltclass".to_owned()), |path| convert("path", &path))?;
    let (root, id, pillar) = (Path::new(&root), &cx.settings.id, Dict::new());
    let Some(node) = find(&root.join("nodes"), &format!("{id}.yml"), 0)? else { return Ok(Dict::new()) };
    let variables = dict! {
        "__opts__" => opts, "__salt__" => Dict::new(), "__grains__" => cx.grains(), "__pillar__" => pillar.clone(),
        "minion_id" => id,
    };
    let (seen, expanded) = Default::default();
    let mut inventory = Inventory { cx, classes: root.join("classes"), variables, pillar, seen, expanded };
    inventory.expand(&node, 0)?;
    let mut states = Vec::<String>::new();
    for file in &inventory.expanded {
        let new: Vec<_> = names(file, "states")?.into_iter().filter(|name| !states.contains(name)).collect();
        states.extend(new);
    }
    let environment = inventory.expanded.iter().rev().find_map(|file| file.get("environment"));
    Ok(dict! { environment.map_or("base".into(), |name| name.to_string()) => states })
}

/// The id is only compared with names, and never joined to a path.
fn find(folder: &Path, name: &str, depth: usize) -> Result<Option<PathBuf>> {
    let entries = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = entries.map_err(unreadable(folder))?;
    paths.sort();
    if let Some(own) = paths.iter().find(|path| path.file_name().is_some_and(|it| it == name)) {
        return Ok(Some(own.clone()));
    }
    let mut below = paths.iter().filter(|path| depth < MAX_DEPTH && path.is_dir());
    below.find_map(|folder| find(folder, name, depth + 1).transpose()).transpose()
}

fn names(file: &Dict, key: &str) -> Result<Vec<String>> {
    file.get(key).filter(Value::is_true).map_or(Ok(Vec::new()), |names| convert(key, &names))
}

impl Inventory<'_> {
    fn expand(&mut self, path: &Path, depth: usize) -> Result<()> {
        if depth > MAX_DEPTH {
            fail!("classes name each other more than {MAX_DEPTH} deep, at {}", path.display());
        }
        let rendered = PlainJinja::new(self.cx, path.parent().unwrap_or(path)).render(path, &self.variables)?;
        let file = yaml_mapping(&rendered, format_args!("{}, rendered,", path.display()))?;
        if let Some(Value::Dict(pillars)) = file.get("pillars") {
            zester_value::merge::update(&self.pillar, &copy(&pillars), true);
        }
        for class in names(&file, "classes").map_err(|error| error.context(path.display()))? {
            for path in self.files_of(&class)? {
                if self.seen.insert(path.clone()) {
                    self.expand(&path, depth + 1)?;
                }
            }
        }
        self.expanded.push(file);
        Ok(())
    }

    /// A class's name may be a glob. As in Salt, one that no file has is left out, since names are made from grains.
    fn files_of(&self, class: &str) -> Result<Vec<PathBuf>> {
        if class.split('/').any(|part| matches!(part, "" | "..")) || class.starts_with('.') {
            fail!("a class's name leads outside {}", self.classes.display());
        }
        let (nested, mut files) = (class.replace('.', "/"), Vec::new());
        for pattern in [format!("{class}.yml"), format!("{nested}.yml"), format!("{nested}/init.yml")] {
            files
                .extend(zester_config::expand_glob(&self.classes.join(pattern))?.into_iter().filter(|it| it.is_file()));
        }
        if files.is_empty() {
            self.cx.warn(format!("saltclass: there is no class '{class}'"));
        }
        files.truncate(if zester_pattern::glob::has_wildcard(class) { files.len() } else { 1 });
        Ok(files)
    }
}
