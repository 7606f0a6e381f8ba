//! The job as a template sees it.

use std::sync::Arc;

use zester_render::{Environment, Options, Renderer, Source};
use zester_value::{Dict, Value, dict};

use crate::{Context, Error, Result};

impl Environment for Context {
    fn read(&self, path: &str, saltenv: &str) -> std::result::Result<Option<Arc<[u8]>>, String> {
        self.files().read(path, saltenv).map_err(|error| error.to_string())
    }

    fn has_function(&self, name: &str) -> bool {
        self.registry.is_usable(self, name)
    }

    fn function_names(&self) -> Vec<String> {
        self.registry.function_names().into_iter().filter(|name| self.has_function(name)).map(str::to_owned).collect()
    }

    fn call(&self, name: &str, args: Vec<Value>, kwargs: Dict) -> std::result::Result<Value, String> {
        // The template counts as a caller, even where no function is rendering it, as with a master's pillar.
        let depth = self.call_depth.get();
        self.call_depth.set(depth.max(1));
        let returned = Context::call(self, name, args, &kwargs);
        self.call_depth.set(depth);
        self.take_retcode();
        returned.map_err(|error| error.message)
    }
}

impl Context {
    pub fn renderer(&self) -> Result<&Renderer> {
        if let Some(renderer) = self.renderer.get() {
            return Ok(renderer);
        }
        let options = Options::from_settings(&self.opts).map_err(Error::new)?;
        Ok(self.renderer.get_or_init(|| Renderer::new(options)))
    }

    /// The variables that every template gets. As in Salt, `pillar` is a copy that `pillar.get` does not see.
    pub fn template_variables(&self) -> Result<Dict> {
        let kept = self.pillar_variable.borrow().clone();
        let pillar = match kept {
            Some(pillar) => pillar,
            None => Value::from(self.pillar()?).deep_copy().as_dict().cloned().unwrap_or_default(),
        };
        self.pillar_variable.replace(Some(pillar.clone()));
        let grains = self.grains();
        Ok(dict! {
            "grains" => grains.clone(),
            "pillar" => pillar.clone(),
            "facts" => grains,
            "settings" => pillar,
            "opts" => self.opts.clone(),
            "saltenv" => self.saltenv(),
        })
    }

    /// Renders a file's template. `extra` goes on top of the usual variables.
    pub fn render(&self, language: &str, source: Source, extra: &Dict) -> Result<String> {
        let variables = self.template_variables()?;
        variables.extend(extra.iter());
        self.renderer()?.template(language, source, &variables, self).map_err(Error::new)
    }
}
