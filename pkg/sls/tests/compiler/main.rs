//! Trees on disk, compiled. Expected orders and values are those of Salt 3008.4, except where a test says otherwise.

#![allow(clippy::disallowed_methods)]
#![cfg(test)]

mod declarations;
mod errors;
mod growth;
mod includes;
mod order;
mod pillar;
mod requisites;
mod stateconf;
mod top;

use std::sync::Arc;

use tempfile::TempDir;
use zester_fileserver::FileSource;
use zester_plan::{Plan, Step};
use zester_render::{Environment, Renderer};
use zester_sls::{Errors, Tree};
use zester_value::{Dict, Value, dict, yaml};

/// Files for the environments `base` and `dev`. A path that starts with `dev:` goes to the second.
struct Files {
    roots: zester_fileserver::Files,
    opts: Dict,
    folder: TempDir,
}

impl Files {
    fn new(files: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().unwrap();
        for (path, text) in files {
            let (saltenv, path) = path.split_once(':').unwrap_or(("base", path));
            let path = folder.path().join(saltenv).join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        let roots = zester_fileserver::Files::of_roots(
            ["base", "dev"].map(|name| (name.to_owned(), vec![folder.path().join(name)])).into(),
        );
        Self { roots, opts: Dict::new(), folder }
    }

    fn with_settings(self, settings: &str) -> Self {
        Self { opts: mapping(settings), ..self }
    }

    fn tree<T>(&self, act: impl FnOnce(Tree) -> T) -> T {
        act(Tree {
            files: &self.roots,
            renderer: &Renderer::default(),
            environment: self,
            id: "web1",
            grains: &dict! { "os" => "Debian", "ipv4" => vec!["10.0.0.5"] },
            pillar: &dict! { "role" => "front" },
            opts: &self.opts,
        })
    }

    fn compile(&self) -> Result<Plan, Errors> {
        self.tree(|tree| tree.compile(&["main".to_owned()], "base"))
    }

    fn plan(&self) -> Plan {
        self.compile().unwrap_or_else(|errors| panic!("{errors}"))
    }

    fn error(&self) -> String {
        self.compile().unwrap_err().to_string()
    }
}

impl Environment for Files {
    fn read(&self, path: &str, saltenv: &str) -> Result<Option<Arc<[u8]>>, String> {
        self.roots.read(path, saltenv).map_err(|error| error.to_string())
    }

    fn has_function(&self, _: &str) -> bool {
        false
    }

    fn call(&self, name: &str, _: Vec<Value>, _: Dict) -> Result<Value, String> {
        Err(format!("no {name}"))
    }
}

fn main_file(text: &str) -> Files {
    Files::new(&[("main.sls", text)])
}

fn mapping(text: &str) -> Dict {
    yaml::load(text).unwrap().as_dict().unwrap().clone()
}

/// The steps' names, in order.
fn names(plan: &Plan) -> String {
    plan.steps.iter().map(|step| step.name.to_string()).collect::<Vec<_>>().join(" ")
}

fn step<'a>(plan: &'a Plan, name: &str) -> &'a Step {
    plan.steps.iter().find(|step| step.name == name).unwrap()
}

/// A step's requisites, each as `kind:name`.
fn links(plan: &Plan, name: &str) -> String {
    let links = step(plan, name).requisites.iter();
    links.map(|it| format!("{}:{}", it.kind.keyword(), plan.steps[it.target].name)).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}
