//! From files to a [`Recipe`].

mod files;
mod links;
mod resource;

use std::collections::HashSet;

use zester_fileserver::{FileSource, SaltUrl};
use zester_plan::Origin;
use zester_value::Value;

use crate::document::{self, Node};
use crate::model::{Handler, Recipe, Var};
use crate::schema::HANDLER_SERVICE;
use crate::{Result, invalid};
use files::Files;

const MAX_INCLUDE_DEPTH: usize = 64;

impl Recipe {
    /// `location` is a path on this host or a `salt://` URL, which may name another `saltenv`.
    pub fn load(location: &str, roots: &dyn FileSource, saltenv: &str) -> Result<Self> {
        let saltenv = SaltUrl::parse(location).and_then(|url| url.saltenv).unwrap_or(saltenv);
        let (files, entry) = Files::starting_at(location, roots, saltenv);
        let mut loader = Loader {
            files,
            recipe: Self { saltenv: saltenv.into(), ..Self::default() },
            seen: HashSet::new(),
            declarations: Vec::new(),
        };
        loader.file(&entry, &Origin { file: location.into(), line: None }, 0)?;
        let Loader { files, mut recipe, declarations, .. } = loader;
        let mut ids = HashSet::new();
        let declared = declarations.iter().map(|node| Ok((node.required("id")?.text("'id'")?, &node.origin)));
        for declared in declared.chain(recipe.handlers.iter().map(|handler| Ok((handler.id.as_str(), &handler.origin))))
        {
            let (id, origin) = declared?;
            if id.contains(|c: char| c.is_control() || "[]{}".contains(c)) {
                return Err(invalid(origin, "an id may not have brackets, braces or control characters"));
            }
            if !ids.insert(id.to_owned()) {
                return Err(invalid(origin, format!("the id '{id}' is used twice")));
            }
        }
        let mut unused = Vec::new();
        for node in &declarations {
            let (instances, empty_loop) = resource::instances(node, &recipe.vars, &files)?;
            recipe.resources.extend(instances);
            unused.extend(empty_loop);
        }
        links::resolve(&mut recipe, &ids, &mut unused)?;
        recipe.sealed = files.sealed.take().into_values().collect();
        Ok(recipe)
    }
}

struct Loader<'a> {
    files: Files<'a>,
    recipe: Recipe,
    seen: HashSet<String>,
    /// Read last, when every file's variables are known.
    declarations: Vec<Node>,
}

impl Loader<'_> {
    fn file(&mut self, path: &str, named_at: &Origin, depth: usize) -> Result<()> {
        if !self.seen.insert(self.files.canonical(path)) || depth > MAX_INCLUDE_DEPTH {
            return Err(invalid(named_at, format!("{path} is included twice, or too deeply")));
        }
        let root = document::parse(&path.into(), &self.files.read(path, named_at)?)?;
        root.keep_to("a recipe", &["version", "vars", "include", "resources", "handlers", "targets", "backup"])?;
        let version = root.required("version")?;
        if version.value().as_i64() != Some(1) {
            return Err(version.invalid("'version' must be 1"));
        }
        for (key, instead) in [
            ("targets", "the master's targets choose the hosts"),
            ("backup", "the journal keeps what state.revert needs"),
        ] {
            self.recipe
                .warnings
                .extend(root.get(key).map(|node| format!("{}: '{key}' is left out, since {instead}", node.origin)));
        }
        for included in root.list("include")? {
            self.file(&files::beside(path, included.text("an include")?), &included.origin, depth + 1)?;
        }
        for (name, node) in root.get("vars").map_or(Ok(&[][..]), |vars| vars.entries("'vars'"))? {
            self.var(name, node)
                .map_err(|invalid| invalid.concealed_if(node.may_be_sensitive()).about(format!("variable '{name}'")))?;
        }
        self.declarations.extend_from_slice(root.list("resources")?);
        for node in root.list("handlers")? {
            let id = node.required("id")?.text("'id'")?;
            self.recipe.handlers.push(handler(id, node).map_err(|invalid| invalid.about(format!("handler '{id}'")))?);
        }
        Ok(())
    }

    fn var(&mut self, name: &str, node: &Node) -> Result<()> {
        node.keep_to("a variable", &["value", "sensitive"])?;
        let var = Var { value: node.required("value")?.value(), is_sensitive: node.flag("sensitive")? };
        if matches!(var.value, Value::None) {
            return Err(node.invalid("'value' may not be null"));
        }
        match self.recipe.vars.insert(name.to_owned(), var) {
            Some(_) => Err(node.invalid("it is declared twice, and nothing overrides")),
            None => Ok(()),
        }
    }
}

fn handler(id: &str, node: &Node) -> Result<Handler> {
    node.keep_to("a handler", &["id", "service", "action", "sensitive"])?;
    let (service, action) = (node.required("service")?.text("'service'")?, node.required("action")?.text("'action'")?);
    HANDLER_SERVICE.check(&service.into()).map_err(|cause| node.invalid(cause))?;
    if !matches!(action, "restart" | "reload") {
        return Err(node.invalid("'action' must be restart or reload"));
    }
    let (origin, is_sensitive) = (node.origin.clone(), node.flag("sensitive")?);
    Ok(Handler { id: id.to_owned(), origin, service: service.to_owned(), action: action.to_owned(), is_sensitive })
}
