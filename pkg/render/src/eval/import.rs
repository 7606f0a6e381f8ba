//! `include`, `import` and Salt's `import_yaml`.

use std::fmt;
use std::sync::Arc;

use zester_value::{Dict, Object, Value};

use super::Run;
use crate::fault::{Fault, Result, fail};
use crate::output::Output;
use crate::paths::{folder_of, resolve};
use crate::python::{object, usable};
use crate::syntax::ast::{Binding, Expression, Format, Template};
use crate::wording::{Wording, words};
use crate::{data, python};

/// An imported template.
pub struct Module {
    pub name: Arc<str>,
    pub exports: Dict,
    pub out: Output,
}

impl Object for Module {
    fn type_name(&self) -> &'static str {
        "TemplateModule"
    }
}

impl fmt::Display for Module {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "<TemplateModule '{}'>", self.name)
    }
}

#[derive(Default)]
pub struct Imports {
    templates: foldhash::HashMap<String, Arc<Template>>,
    /// Those imported without context, which run once.
    modules: foldhash::HashMap<Arc<str>, Value>,
    /// The folder and the name of the file loaded last. Salt shows them to an import without context.
    latest: Option<(String, String)>,
}

fn is_relative(name: &str) -> bool {
    matches!(name.split('/').next(), Some("." | ".."))
}

impl Run<'_> {
    fn read_template(&mut self, path: String, how: &'static str) -> Result<Option<Arc<Template>>> {
        if let Some(template) = self.imports.templates.get(&path) {
            return Ok(Some(template.clone()));
        }
        self.spend(1000)?;
        let setting = self.setting;
        let Some(bytes) =
            setting.env.read(&path, setting.saltenv).map_err(|error| Fault::new(Wording::public(error)))?
        else {
            return Ok(None);
        };
        let parsed = setting.renderer.cache.imported(&path, &bytes, setting.syntax);
        let template = parsed.map_err(|error| Fault::from(error).via(how, &self.template.name, self.line))?;
        self.imports.templates.insert(path, template.clone());
        Ok(Some(template))
    }

    fn find_template(&mut self, name: &Value, how: &'static str) -> Result<Option<Arc<Template>>> {
        let Some(name) = usable(name)?.as_str() else {
            fail!("a template's name must be a string, not {}", name.type_name())
        };
        if is_relative(name) {
            return self.find_relative(name, how);
        }
        let Some(path) = resolve("", name.strip_prefix("salt://").unwrap_or(name)) else { return Ok(None) };
        let is_new = !self.imports.templates.contains_key(&path);
        let template = self.read_template(path, how)?;
        if let (Some(template), true) = (&template, is_new) {
            self.imports.latest = Some((folder_of(&template.name).to_owned(), name.to_owned()));
        }
        Ok(template)
    }

    /// Salt looks beside the file loaded last. Beside the file that asks is what people mean, so that comes first.
    fn find_relative(&mut self, name: &str, how: &'static str) -> Result<Option<Arc<Template>>> {
        let own = folder_of(&self.template.name).to_owned();
        let latest = self.imports.latest.as_ref().map(|(folder, _)| folder.clone());
        let top = self.setting.variables.get("tpldir").map(|folder| folder.to_string());
        for folder in [Some(own), latest, top].into_iter().flatten() {
            let Some(path) = resolve(&folder, name) else { continue };
            if let Some(template) = self.read_template(path, how)? {
                self.imports.latest = Some((folder, name.to_owned()));
                return Ok(Some(template));
            }
        }
        Ok(None)
    }

    pub(super) fn required_template(&mut self, name: &Value, how: &'static str) -> Result<Arc<Template>> {
        self.find_template(name, how)?.ok_or_else(|| self.not_found(name))
    }

    fn not_found(&self, name: &Value) -> Fault {
        let shown = python::repr(name).unwrap_or_default();
        let saltenv = self.setting.saltenv;
        Fault::new(words!("template {shown} was not found in saltenv '{saltenv}'"))
    }

    pub(super) fn include(&mut self, names: &Expression, ignore_missing: bool, with_context: bool) -> Result<()> {
        let names = self.evaluate(names)?;
        let choices = names.to_vec().map_or_else(
            || vec![names.clone()],
            |choices| choices.into_iter().filter(|name| !matches!(name, Value::Undefined(_))).collect(),
        );
        for name in &choices {
            let Some(template) = self.find_template(name, "included")? else { continue };
            if with_context {
                return self
                    .visit_inline("included", &template, |this| this.nested(|this| this.whole_template(&template)));
            }
            let module = self.shared_module(&template)?;
            let text = &object::<Module>(&module)?.out.text;
            self.spend_on_text(text.len())?;
            return self.out.write(text, self.line, false);
        }
        if ignore_missing { Ok(()) } else { Err(self.not_found(&names)) }
    }

    pub(super) fn import(&mut self, name: &Expression, with_context: bool, binding: &Binding) -> Result<()> {
        let name = self.evaluate(name)?;
        let template = self.required_template(&name, "imported")?;
        let module = if with_context {
            self.in_snapshot(|this| this.module(&template))?
        } else {
            self.shared_module(&template)?
        };
        match binding {
            Binding::Module(name) => self.scopes.define(name, module, false),
            Binding::Data(name, format) => {
                let data = self.load_data(*format, &object::<Module>(&module)?.out);
                let data = data.map_err(|fault| fault.via("imported", &self.template.name, self.line))?;
                self.scopes.set(name, data);
            }
            Binding::Names(names) => {
                for (exported, name) in names {
                    let value = self.attribute(&module, &exported.text)?;
                    self.scopes.define(name, value, false);
                }
            }
        }
        Ok(())
    }

    fn module(&mut self, template: &Arc<Template>) -> Result<Value> {
        let (exports, out) = self.capture_in(Output::traced(template), |this| {
            this.visit("imported", template, |this| {
                this.nested(|this| this.whole_template(template).map(|()| this.scopes.exports()))
            })
        })?;
        Ok(Value::Object(Arc::new(Module { name: template.name.clone(), exports, out })))
    }

    fn shared_module(&mut self, template: &Arc<Template>) -> Result<Value> {
        if let Some(module) = self.imports.modules.get(&template.name) {
            return Ok(module.clone());
        }
        let module = self.scoped(None, |this| {
            if let Some((folder, file)) = this.imports.latest.clone() {
                this.scopes.set(&"tplfile".into(), file.into());
                this.scopes.set(&"tpldot".into(), folder.replace('/', ".").into());
                this.scopes.set(&"tpldir".into(), if folder.is_empty() { ".".into() } else { folder.into() });
            }
            this.module(template)
        })?;
        self.imports.modules.insert(template.name.clone(), module.clone());
        Ok(module)
    }

    /// Parses rendered text. A mistake in it is reported at the template's line.
    pub fn load_data(&mut self, format: Format, out: &Output) -> Result<Value> {
        self.spend(out.text.len() / 4)?;
        let parsed = match format {
            Format::Yaml => data::yaml(&out.text),
            Format::Json => data::json(&out.text),
            Format::Text => Ok(out.text.as_str().into()),
        };
        parsed.map_err(|mistake| mistake.traced(out).map_or_else(|| Fault::new(mistake.untraced()), Fault::from))
    }
}
