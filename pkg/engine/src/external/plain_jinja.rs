//! Jinja as `stack` and `saltclass` run it: with files from one folder, and no error for an undefined name.

use std::path::Path;
use std::sync::Arc;

use zester_render::{Environment, Options, Renderer, Source};
use zester_state::prelude::*;

use super::{decoded, read};

/// What a template can call to look a path such as `a:b` up.
pub const TRAVERSE: &str = "__stack__.traverse";

pub struct PlainJinja<'a> {
    cx: &'a Scope,
    folder: &'a Path,
    renderer: Renderer,
    filter: Option<fn(&Value) -> Value>,
}

impl<'a> PlainJinja<'a> {
    pub fn new(cx: &'a Scope, folder: &'a Path) -> Self {
        let renderer = Renderer::new(Options { allow_undefined: true, ..Options::default() });
        Self { cx, folder, renderer, filter: None }
    }

    /// With `filter` applied to what `grains.*` and `config.*` give.
    pub fn filtering(self, filter: fn(&Value) -> Value) -> Self {
        Self { filter: Some(filter), ..self }
    }

    /// An error quotes nothing of the file. Jinja drops the final newline.
    pub fn render(&self, path: &Path, variables: &Dict) -> Result<String> {
        let (bytes, name) = (read(path)?, path.to_string_lossy());
        let text = decoded(&bytes, &name)?;
        let rendered = self.renderer.template("jinja", Source { name: &name, saltenv: "base", text }, variables, self);
        let mut rendered = rendered.map_err(|error| Error::new(error.discreet()))?;
        rendered.truncate(rendered.len() - usize::from(text.ends_with('\n') && rendered.ends_with('\n')));
        Ok(rendered)
    }
}

impl Environment for PlainJinja<'_> {
    fn read(&self, name: &str, _: &str) -> std::result::Result<Option<Arc<[u8]>>, String> {
        let path = self.folder.join(name);
        let is_inside = path.starts_with(self.folder) && name.split('/').all(|part| part != "..");
        (is_inside && path.is_file()).then(|| read(&path).map(Into::into).map_err(|error| error.message)).transpose()
    }

    fn has_function(&self, name: &str) -> bool {
        self.cx.has_function(name)
    }

    fn call(&self, name: &str, args: Vec<Value>, kwargs: Dict) -> std::result::Result<Value, String> {
        if name == TRAVERSE {
            let argument = |index: usize, name| args.get(index).cloned().or_else(|| kwargs.get(name));
            let (Some(data), Some(key)) = (argument(0, "data"), argument(1, "key")) else {
                return Err("it takes data and a key".into());
            };
            let delimiter = argument(3, "delimiter").map_or(":".into(), |delimiter| delimiter.to_string());
            return Ok(data.traverse(&key.to_string(), &delimiter).or(argument(2, "default")).unwrap_or_default());
        }
        let value = Environment::call(self.cx, name, args, kwargs)?;
        let filter = self.filter.filter(|_| name.starts_with("grains.") || name.starts_with("config."));
        Ok(filter.map_or_else(|| value.clone(), |filter| filter(&value)))
    }
}
