//! High data: the states as they are declared, by ID.

mod exclude;
mod extend;
mod load;
mod parse;

use std::sync::Arc;

use foldhash::HashMap;
use indexmap::IndexMap;
use zester_value::{Dict, Value, dict};

use crate::Errors;
use crate::error::Findings;
use crate::place::Place;
pub(crate) use exclude::Excluded;

/// The rendered files of one run, and whatever is wrong with them.
#[derive(Default)]
pub struct High {
    pub(crate) states: IndexMap<Arc<str>, State, foldhash::fast::RandomState>,
    extensions: Vec<(Arc<str>, State)>,
    pub(crate) exclusions: Vec<Value>,
    /// Every loaded file, with the names that it includes.
    pub(crate) includes: HashMap<Arc<str>, Vec<Arc<str>>>,
    pub(crate) findings: Findings,
}

/// All that is declared under one ID.
pub(crate) struct State {
    pub place: Place,
    pub calls: Vec<Call>,
}

/// One module's function with its arguments.
#[derive(Clone)]
pub(crate) struct Call {
    pub module: Arc<str>,
    pub function: Option<Arc<str>>,
    /// How many arguments come before the function in the list that `state.show_sls` prints.
    function_at: usize,
    pub arguments: Vec<Argument>,
    pub place: Place,
}

#[derive(Clone)]
pub(crate) struct Argument {
    pub key: Value,
    pub value: Value,
    /// Whether this list adds to an earlier one with the same key, and does not replace it.
    pub appends: bool,
    /// The list that it is written in, and its position there.
    list: Place,
    index: usize,
}

impl Argument {
    pub fn new(key: impl Into<Value>, value: impl Into<Value>, list: &Place, index: usize) -> Self {
        Self { key: key.into(), value: value.into(), appends: false, list: list.clone(), index }
    }

    pub fn name(&self) -> &str {
        self.key.as_str().unwrap_or_default()
    }

    pub fn place(&self) -> Place {
        self.list.child(self.index).child(&self.key)
    }
}

impl Call {
    pub fn get(&self, key: &str) -> Option<&Argument> {
        self.arguments.iter().rfind(|argument| argument.key == key)
    }

    fn to_value(&self) -> Value {
        let entry = |argument: &Argument| Value::from(dict! { &argument.key => &argument.value });
        let mut items: Vec<_> = self.arguments.iter().map(entry).collect();
        if let Some(function) = &self.function {
            items.insert(self.function_at.min(items.len()), function.clone().into());
        }
        items.into()
    }
}

impl State {
    fn to_value(&self) -> Value {
        let body: Dict = self.calls.iter().map(|call| (call.module.clone(), call.to_value())).collect();
        body.extend(self.place.provenance());
        body.into()
    }
}

impl Place {
    /// The entries that say which file a state comes from.
    pub(crate) fn provenance(&self) -> impl Iterator<Item = (Value, Value)> + use<> {
        let entries = dict! { "__sls__" => self.file.sls.clone(), "__env__" => self.file.saltenv.clone() };
        if self.file.included_at.is_some() {
            entries
                .insert("__sls_included_from__", self.file.includers().map(|file| file.sls.clone()).collect::<Value>());
        }
        entries.iter()
    }
}

impl High {
    /// Leaves out more states: `{sls: glob}`, `{id: name}` or an SLS name, in a list or separated by commas.
    pub fn exclude(&mut self, exclusions: &Value) {
        match exclusions {
            Value::None => {}
            Value::Str(names) => self.exclusions.extend(names.split(',').map(|name| name.trim().into())),
            other => self.exclusions.extend(other.to_vec().unwrap_or_else(|| vec![other.clone()])),
        }
    }

    /// What `state.show_sls` returns: the states before `extend` and `exclude`.
    pub fn to_value(mut self) -> Result<Value, Errors> {
        self.check_functions();
        self.findings.check()?;
        let all: Dict = self.states.iter().map(|(id, state)| (id.clone(), state.to_value())).collect();
        if !self.extensions.is_empty() {
            let extensions = self.extensions.iter().map(|(id, state)| dict! { id.clone() => state.to_value() });
            all.insert("__extend__", extensions.collect::<Value>());
        }
        if !self.exclusions.is_empty() {
            all.insert("__exclude__", self.exclusions);
        }
        Ok(all.into())
    }

    pub(crate) fn check_functions(&mut self) {
        for (id, state) in &self.states {
            for call in state.calls.iter().filter(|call| call.function.is_none()) {
                let message = format!("No function declared in state '{id}' in SLS '{}'", call.place.sls());
                let hint = format!("write '{}.FUNCTION', and put arguments in a list below it", call.module);
                self.findings.error(crate::Error::new(message).at(&call.place).note(hint));
            }
        }
    }
}
