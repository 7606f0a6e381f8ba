//! Undefined values, and the "did you mean" for one that turns into an error.
//!
//! Most lookups that miss end in `default` or `is defined`, so a suggestion is worked out only for an error.

use std::sync::Arc;

use zester_value::{Undefined, Value};

use super::import::Module;
use super::{Run, salt};
use crate::error::did_you_mean;
use crate::python::{Namespace, methods};
use crate::syntax::ast::Name;
use crate::wording::Wording;

const MAX_QUOTED_KEY: usize = 80;
const MISSING_FUNCTION: &str = "the function salt[";

/// The latest lookup that found nothing.
pub struct Miss {
    message: Arc<str>,
    wanted: Value,
    /// `None` for a variable.
    owner: Option<Value>,
}

/// The error for using an undefined value. A function's name is code, but any other may be part of a secret.
pub fn undefined_wording(message: &str) -> Wording {
    if message.starts_with(MISSING_FUNCTION) {
        return Wording::public(message);
    }
    Wording::private(message, "a Jinja variable, attribute or item is undefined")
}

impl Run<'_> {
    pub fn undefined(&self, message: impl Into<Arc<str>>) -> Value {
        let lenient = self.setting.renderer.options.allow_undefined;
        Value::Undefined(if lenient { Undefined::Lenient } else { Undefined::Strict(message.into()) })
    }

    pub(super) fn undefined_variable(&mut self, name: &Name) -> Value {
        self.miss(format!("Jinja variable '{name}' is undefined"), name.text.clone().into(), None)
    }

    /// The result of looking up `key` in `owner`, which does not have it.
    pub fn undefined_member(&mut self, owner: &Value, key: &Value) -> Value {
        let shown = match key {
            Value::Str(text) | Value::Markup(text) => {
                format!("'{}'", &text[..text.floor_char_boundary(MAX_QUOTED_KEY)])
            }
            Value::None | Value::Bool(_) | Value::Int(_) | Value::Float(_) => key.to_string(),
            _ => format!("of type {}", key.type_name()),
        };
        let message = if let Some(function) = salt::function_name(owner, key) {
            format!("{MISSING_FUNCTION}'{function}'] is not available")
        } else if let Some(module) = owner.as_object::<Module>() {
            format!("the template '{}' does not export {shown}", module.name)
        } else {
            let kind = if key.as_str().is_some() { "attribute" } else { "element" };
            let owner = if owner.is_none() { "None".into() } else { format!("{} object", owner.type_name()) };
            format!("Jinja variable '{owner}' has no {kind} {shown}")
        };
        self.miss(message, key.clone(), Some(owner.clone()))
    }

    fn miss(&mut self, message: String, wanted: Value, owner: Option<Value>) -> Value {
        let message: Arc<str> = message.into();
        self.last_miss = Some(Miss { message: message.clone(), wanted, owner });
        self.undefined(message)
    }

    pub(super) fn hint_for(&self, message: &str) -> Option<String> {
        let miss = self.last_miss.as_ref().filter(|miss| message.ends_with(&*miss.message))?;
        let wanted = miss.wanted.as_str()?;
        let Some(owner) = &miss.owner else {
            let variables = self.context().keys().map(|key| key.to_string());
            return did_you_mean(
                wanted,
                variables.chain(crate::library::global_names().chain(["salt"]).map(Into::into)),
            );
        };
        if let Some(function) = salt::function_name(owner, &miss.wanted) {
            let env = self.setting.env;
            return env.why_not(&function).or_else(|| did_you_mean(&function, env.function_names()));
        }
        if owner.as_dict().is_some() && matches!(wanted, "iteritems" | "iterkeys" | "itervalues") {
            return Some(format!("this is Python 2: write '{}'", wanted.trim_start_matches("iter")));
        }
        let entries = owner.as_dict().or(owner.as_object::<Module>().map(|module| &module.exports));
        let entries = entries.or(owner.as_object::<Namespace>().map(|namespace| &namespace.0));
        let keys = entries.into_iter().flat_map(|dict| dict.keys()).filter_map(|key| key.as_str().map(str::to_owned));
        did_you_mean(wanted, keys.chain(methods::of(owner).map(|(name, _)| (*name).to_owned())))
    }
}
