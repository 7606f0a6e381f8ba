//! Files, functions and variables for templates to use.

use std::collections::HashMap;
use std::sync::Arc;

use zester_render::{Document, Environment, Error, Options, Renderer, Source, sls_variables};
use zester_value::{Dict, Value, dict, yaml};

#[derive(Default)]
pub struct World {
    pub renderer: Renderer,
    pub lacks_host: bool,
    files: HashMap<String, Arc<[u8]>>,
}

impl World {
    pub fn with_options(options: Options) -> Self {
        Self { renderer: Renderer::new(options), ..Self::default() }
    }

    pub fn with(mut self, path: &str, contents: impl AsRef<[u8]>) -> Self {
        self.files.insert(path.into(), contents.as_ref().into());
        self
    }

    pub fn template(&self, text: &str) -> Result<String, Error> {
        self.renderer.template("jinja", source(text), &variables(), self)
    }

    pub fn document(&self, text: &str) -> Result<Document, Error> {
        self.renderer.document(source(text), "jinja|yaml", &variables(), self)
    }
}

pub fn source(text: &str) -> Source<'_> {
    Source { name: "app/init.sls", saltenv: "base", text }
}

pub fn variables() -> Dict {
    let variables = sls_variables("app", "app/init.sls");
    variables.insert("pillar", yaml::load_ordered("{a: {z: 1, k: 1}, password: 'hunter2: ['}").unwrap());
    variables.insert("grains", dict! { "os" => "Debian" });
    variables.insert("saltenv", "base");
    variables
}

impl Environment for World {
    fn read(&self, path: &str, _saltenv: &str) -> Result<Option<Arc<[u8]>>, String> {
        Ok(self.files.get(path).cloned())
    }

    fn has_function(&self, name: &str) -> bool {
        self.function_names().iter().any(|known| known == name)
    }

    fn has_host(&self) -> bool {
        !self.lacks_host
    }

    fn function_names(&self) -> Vec<String> {
        ["test.echo", "test.arg", "test.render"].map(Into::into).into()
    }

    fn call(&self, name: &str, args: Vec<Value>, kwargs: Dict) -> Result<Value, String> {
        match (name, &args[..]) {
            ("test.echo", [value]) => Ok(value.clone()),
            ("test.arg", _) => Ok(dict! { "args" => args, "kwargs" => kwargs }.into()),
            ("test.render", [path]) => {
                let text = String::from_utf8_lossy(self.files.get(&path.to_string()).ok_or("no such file")?);
                self.template(&text).map(Value::from).map_err(|error| error.message)
            }
            _ => Err("wrong arguments".into()),
        }
    }
}

/// Runs `test` on a stack as large as the engine's.
pub fn on_large_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(zester_render::STACK_SIZE).spawn(test).unwrap().join().unwrap();
}
