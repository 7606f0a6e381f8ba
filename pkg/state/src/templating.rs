//! The job as a template sees it.

use std::sync::Arc;

use zester_render::{Environment, Foreign, ForeignFault, Options, Renderer, Source};
use zester_value::{Dict, Undefined, Value, dict};

use crate::{Callable, Caller, Context, Error, Provider, Result, Scope};

impl Environment for Scope {
    fn decrypt(&self, sealed: &[u8]) -> std::result::Result<Vec<u8>, String> {
        self.decrypt_age(sealed)
    }

    fn decrypt_gpg(&self, armoured: &str) -> std::result::Result<Option<Vec<u8>>, String> {
        self.decrypt_pgp(armoured)
    }

    fn note_secret(&self, text: &str) {
        self.note_decrypted(text);
    }

    fn read(&self, path: &str, saltenv: &str) -> std::result::Result<Option<Arc<[u8]>>, String> {
        self.files().read(path, saltenv).map_err(|error| error.to_string())
    }

    fn has_function(&self, name: &str) -> bool {
        match self.provider(Callable::Function, name) {
            Provider::BuiltIn => self.registry.is_usable(self, name),
            provider => provider == Provider::Extension,
        }
    }

    fn why_not(&self, name: &str) -> Option<String> {
        if let Provider::Nobody(reason) = self.provider(Callable::Function, name) { reason } else { None }
    }

    /// One that does not load is known too, so that using it gives the reason.
    fn has_renderer(&self, name: &str) -> bool {
        self.provider(Callable::Renderer, name) != Provider::Nobody(None)
    }

    fn render(&self, stage: Foreign) -> std::result::Result<Value, ForeignFault> {
        let kind = format!("the renderer '{}' is not available", stage.renderer);
        match (self.provider(Callable::Renderer, stage.renderer), self.registry.extensions) {
            (Provider::Extension, Some(extensions)) => extensions.render(self, stage),
            (Provider::Nobody(Some(reason)), _) => {
                Err(ForeignFault { message: format!("{kind}. {reason}"), kind, line: None })
            }
            _ => Err(ForeignFault { message: kind.clone(), kind, line: None }),
        }
    }

    fn function_names(&self) -> Vec<String> {
        let built_in = self.registry.function_names().into_iter().filter(|name| self.has_function(name));
        let others = self.extension_catalogue(Callable::Function).keys().map(|name| name.to_string());
        built_in.map(str::to_owned).chain(others).collect()
    }

    fn call(&self, name: &str, args: Vec<Value>, kwargs: Dict) -> std::result::Result<Value, String> {
        // The template counts as a caller, even where no function is rendering it, as with a master's pillar.
        self.for_template(name, self.call_at(self.call.depth.max(1) + 1, Caller::Template, name, args, &kwargs).value)
    }

    fn operate(&self, operation: &str, args: Vec<Value>, kwargs: Dict) -> std::result::Result<Value, String> {
        self.for_template("a Python object's method", self.operate_on_objects(operation, args, &kwargs).value)
    }
}

impl Scope {
    /// In a preview, a function that would change the host has no result. The template goes on unless it needs one.
    fn for_template(&self, name: &str, returned: Result<Value>) -> std::result::Result<Value, String> {
        match returned {
            Err(error) if error.is_withheld => {
                self.notify(format!("A template would call {name}, which changes the host. This preview left it out."));
                Ok(Value::Undefined(Undefined::Strict(format!("{error}, and it has no result").into())))
            }
            returned => returned.map_err(|error| error.message),
        }
    }
}

impl Context {
    pub fn renderer(&self) -> Result<&Renderer> {
        if let Some(renderer) = self.run.renderer.get() {
            return Ok(renderer);
        }
        let options = Options::from_settings(&self.opts).map_err(Error::new)?;
        Ok(self.run.renderer.get_or_init(|| Renderer::new(options)))
    }

    /// The variables that every template gets. As in Salt, `pillar` is a copy that `pillar.get` does not see.
    pub fn template_variables(&self) -> Result<Dict> {
        let original = Value::from(self.pillar()?);
        let copy = || original.deep_copy().as_dict().cloned().unwrap_or_default();
        let (pillar, grains) = (self.run.pillar.variable.borrow_mut().get_or_insert_with(copy).clone(), self.grains());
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
        let (variables, renderer) = (self.template_variables()?, self.renderer()?);
        variables.extend(extra.iter());
        renderer.template(language, source, &variables, &Scope::of(self.clone())).map_err(Error::new)
    }
}
