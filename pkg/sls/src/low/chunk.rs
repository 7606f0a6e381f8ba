//! One call of a state function, after `names` is expanded.

use std::sync::Arc;

use indexmap::IndexMap;
use zester_plan::{Requisite, RequisiteKind, Step};
use zester_value::{Dict, Value, dict};

use super::needs_compiler;
use crate::Error;
use crate::error::Findings;
use crate::high::{Argument, Call};
use crate::limits::{Budget, STATE_COST};
use crate::place::Place;

/// The modules of Salt's core that react to `watch`. In any other, Salt turns it into `require`.
const REACTING_MODULES: [&str; 9] = ["at", "cmd", "etcd", "event", "module", "mount", "pkg", "service", "test"];

#[derive(Clone)]
pub struct Chunk {
    pub id: Arc<str>,
    pub name: Arc<str>,
    pub module: Arc<str>,
    pub function: Arc<str>,
    /// Of two with the same key the later one counts.
    pub arguments: Vec<Argument>,
    /// How many of the arguments all entries of `names` share.
    pub shared: usize,
    /// The position in `names`, from 1, or else 0.
    pub name_order: usize,
    /// Where the ID is declared.
    pub place: Place,
}

impl Chunk {
    /// Pays for the chunks of a call before they are made. Each entry of `names` gets a copy of the other arguments.
    pub fn pay_for(call: &Call, budget: &mut Budget) -> Result<(), Error> {
        let names = call.arguments.iter().filter(|argument| argument.key == "names");
        let count = names.filter_map(|names| Some(names.value.as_list()?.len())).sum::<usize>().max(1);
        budget.spend(count * STATE_COST)?;
        let copies = |argument: &Argument| if argument.key == "names" { 1 } else { count };
        call.arguments.iter().try_for_each(|argument| budget.spend_on_copies(&argument.value, copies(argument)))
    }

    pub fn expand(id: &Arc<str>, place: &Place, mut call: Call, findings: &mut Findings) -> Vec<Self> {
        let Some(function) = call.function.clone() else { return Vec::new() };
        let name = call.get("name").filter(|name| !name.value.is_none()).and_then(|name| {
            let report = |error: Error| match name.value {
                Value::Float(_) => findings.error(error),
                _ => findings.warn(error.note("the ID is used in its place")),
            };
            name_of(&name.value, id, || name.place()).map_err(report).ok()
        });
        if let Some(dropped) = call.get("state").or_else(|| call.get("fun")) {
            let message = format!("The argument '{}' of state '{id}' is reserved, and is skipped", dropped.key);
            findings.warn(Error::new(message).at(&dropped.place()));
        }
        let is_reserved = |argument: &mut Argument| matches!(argument.name(), "name" | "names" | "state" | "fun");
        let reserved: Vec<_> = call.arguments.extract_if(.., is_reserved).collect();
        let (id, name) = (id.clone(), name.unwrap_or_else(|| id.clone()));
        let (Call { module, arguments, .. }, place) = (call, place.clone());
        let shared = arguments.len();
        let chunk = Self { id, name, module, function, arguments, shared, name_order: 0, place };
        let mut named = IndexMap::new();
        for names in reserved.iter().filter(|argument| argument.key == "names") {
            for (index, entry) in names.value.to_vec().unwrap_or_default().iter().enumerate() {
                match chunk.for_entry(entry, &names.place().child(index), named.len() + 1) {
                    Ok(plain) if plain.arguments.len() == shared && named.contains_key(&plain.name) => {}
                    Ok(new) => _ = named.insert(new.name.clone(), new),
                    Err(error) => findings.error(error),
                }
            }
        }
        if named.is_empty() { vec![chunk] } else { named.into_values().collect() }
    }

    /// An entry of `names` is a name, or a name with a list of arguments of its own.
    fn for_entry(&self, entry: &Value, place: &Place, name_order: usize) -> Result<Self, Error> {
        let (name, own) = entry.as_dict().and_then(|entry| entry.iter().next()).unwrap_or((entry.clone(), Value::None));
        let mut chunk = Self { name: name_of(&name, &self.id, || place.clone())?, name_order, ..self.clone() };
        let list = place.child(name);
        let malformed =
            || Error::new(format!("An entry of 'names' in state '{}' needs a list of arguments", self.id)).at(&list);
        let items = if own.is_none() { Vec::new() } else { own.to_vec().ok_or_else(malformed)? };
        for (index, item) in items.iter().enumerate() {
            for (key, value) in item.as_dict().ok_or_else(malformed)?.iter() {
                if key == "name" {
                    chunk.name = name_of(&value, &self.id, || list.child(index))?;
                } else {
                    chunk.arguments.push(Argument::new(key, value, &list, index));
                }
            }
        }
        Ok(chunk)
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.arguments.iter().rfind(|argument| argument.key == key).map(|argument| &argument.value)
    }

    /// The arguments that make up a requisite: the last one written, and those that add to it.
    pub fn lists(&self, kind: RequisiteKind) -> impl Iterator<Item = &Argument> {
        let key = kind.keyword();
        let first = self.arguments.iter().rposition(|argument| argument.key == key && !argument.appends).unwrap_or(0);
        self.arguments.iter().skip(first).filter(move |argument| argument.key == key)
    }

    /// What Salt takes a requisite for when it orders and shows chunks.
    pub fn effective(&self, kind: RequisiteKind) -> RequisiteKind {
        let reacts = REACTING_MODULES.contains(&&*self.module);
        match kind {
            RequisiteKind::Watch if !reacts => RequisiteKind::Require,
            RequisiteKind::WatchAny if !reacts => RequisiteKind::RequireAny,
            _ => kind,
        }
    }

    /// How a message names it.
    pub fn label(&self) -> String {
        let name = if self.name == self.id { String::new() } else { format!(" ({})", self.name) };
        format!("{}: {}{name}", self.module, self.id)
    }

    pub fn to_step(&self, requisites: Vec<Requisite>) -> Step {
        let passed = self.arguments.iter().filter(|it| it.key != "order" && !needs_compiler(it.name()));
        Step {
            module: self.module.clone(),
            function: self.function.clone(),
            id: self.id.clone().into(),
            name: self.name.clone().into(),
            sls: Some(self.place.file.sls.clone()),
            saltenv: self.place.file.saltenv.clone(),
            // A template may change its `context`, which other steps must not see.
            args: passed.map(|argument| (argument.key.clone(), argument.value.deep_copy())).collect(),
            requisites,
            origin: Some(self.place.origin()),
            preview_only: false,
        }
    }

    /// The chunk as `state.show_low_sls` prints it.
    pub fn to_value(&self, order: f64) -> Value {
        let low: Dict = dict! { "state" => self.module.clone(), "name" => self.name.clone() };
        low.extend(self.place.provenance());
        low.insert("__id__", self.id.clone());
        low.extend(self.arguments.iter().map(|argument| (argument.key.clone(), argument.value.clone())));
        for kind in super::DIRECT.into_iter().filter(|kind| self.lists(*kind).next().is_some()) {
            let mut items: Vec<_> = self.lists(kind).flat_map(|list| list.value.to_vec().unwrap_or_default()).collect();
            let shown = self.effective(kind);
            if shown != kind {
                low.remove(kind.keyword());
                items.splice(..0, low.get(shown.keyword()).and_then(|list| list.to_vec()).unwrap_or_default());
            }
            low.insert(shown.keyword(), items);
        }
        low.insert("order", if order.fract() == 0.0 { Value::from(order as i64) } else { order.into() });
        low.insert("fun", self.function.clone());
        low.into()
    }
}

/// Salt puts the ID in place of a name that is not a string. A whole number is plainly meant as its digits.
fn name_of(value: &Value, id: &str, place: impl Fn() -> Place) -> Result<Arc<str>, Error> {
    match value {
        Value::Str(name) | Value::Markup(name) => Ok(name.clone()),
        Value::Int(number) => Ok(number.to_string().into()),
        Value::Bytes(bytes) if let Ok(name) = str::from_utf8(bytes) => Ok(name.into()),
        _ => Err(Error::new(format!("A name in state '{id}' is {}: put it in quotes", value.kind())).at(&place())),
    }
}
