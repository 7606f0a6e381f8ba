//! Changes that one declaration makes to another: `extend`, `use` and `use_in`.

use std::sync::Arc;

use foldhash::HashMap;
use zester_value::Value;

use super::{Argument, Call, Excluded, High, State};
use crate::Error;
use crate::limits::{ADDED_LINK_COST, Budget};
use crate::low::{Reference, direct_kind};

/// What `use` never copies, beside the `_in` forms other than `listen_in`.
const NOT_COPIED: [&str; 8] = ["name", "names", "require", "watch", "prereq", "onfail", "onchanges", "use"];

/// The position of a state, and that of one of its calls.
type CallAt = (usize, usize);

/// Calls by their ID, by their `name` argument and by their file.
#[derive(Default)]
struct Directory {
    ids: HashMap<Arc<str>, Vec<(Arc<str>, CallAt)>>,
    names: HashMap<Arc<str>, Vec<(Arc<str>, CallAt)>>,
    files: HashMap<Arc<str>, Vec<CallAt>>,
}

impl Directory {
    fn new(high: &High) -> Self {
        let mut directory = Self::default();
        for (state_at, (id, state)) in high.states.iter().enumerate() {
            for (call_at, call) in state.calls.iter().enumerate() {
                let entry = (call.module.clone(), (state_at, call_at));
                if let Some(name) = call.get("name") {
                    directory.names.entry(name.value.to_string().into()).or_default().push(entry.clone());
                }
                directory.ids.entry(id.clone()).or_default().push(entry);
                directory.files.entry(state.place.file.sls.clone()).or_default().push((state_at, call_at));
            }
        }
        directory
    }

    fn used(&self, reference: &Reference) -> Vec<CallAt> {
        if reference.is_file() {
            return self.files.get(&reference.name).cloned().unwrap_or_default();
        }
        self.find(reference.module.as_deref(), &reference.name)
    }

    /// An ID hides the calls that have it as their name.
    fn find(&self, module: Option<&str>, name: &str) -> Vec<CallAt> {
        let found = [&self.ids, &self.names].map(|calls| {
            let calls = calls.get(name).into_iter().flatten();
            calls.filter(|(its, _)| module.is_none_or(|module| module == &**its)).map(|(_, at)| *at).collect::<Vec<_>>()
        });
        found.into_iter().find(|found| !found.is_empty()).unwrap_or_default()
    }
}

impl High {
    pub(crate) fn apply_extensions(&mut self) {
        let (mut directory, mut excluded) = (None, Excluded::new(&self.exclusions));
        for (id, extension) in std::mem::take(&mut self.extensions) {
            if extension.calls.is_empty() || excluded.has_file(&extension.place.file.sls) {
                continue;
            }
            let at = self.states.get_index_of(&id).or_else(|| {
                let module = &*extension.calls.first()?.module;
                match directory.get_or_insert_with(|| Directory::new(self)).find(Some(module), &id)[..] {
                    [(state_at, _)] => Some(state_at),
                    _ => None,
                }
            });
            if let Some((_, state)) = at.and_then(|at| self.states.get_index_mut(at)) {
                extension.calls.into_iter().for_each(|call| state.extend(call));
                continue;
            }
            let error = Error::cannot_extend(&id, &extension.place);
            let error = if self.findings.wants_suggestion() { error.suggest(&id, self.states.keys()) } else { error };
            self.findings.error(error);
        }
    }

    /// What a call gains this way it does not pass on.
    pub(crate) fn apply_uses(&mut self) {
        let (mut copies, mut budget) = (Vec::new(), Budget::STATES);
        for (from, to) in self.uses() {
            let (Some(model), Some(user)) = (self.call_at(from), self.call_at(to)) else { continue };
            if let Err(error) = budget.spend(model.arguments.len() * ADDED_LINK_COST) {
                return self.findings.error(error.at(&user.place));
            }
            let is_copied = |key: &str| {
                !NOT_COPIED.contains(&key)
                    && (key == "listen_in" || !crate::low::is_reverse(key))
                    && user.get(key).is_none()
            };
            copies.extend(model.arguments.iter().filter(|it| is_copied(it.name())).map(|it| (to, it.clone())));
        }
        for ((state_at, call_at), argument) in copies {
            if let Some(call) = self.states.get_index_mut(state_at).and_then(|(_, state)| state.calls.get_mut(call_at))
            {
                call.arguments.push(argument);
            }
        }
    }

    fn call_at(&self, (state_at, call_at): CallAt) -> Option<&Call> {
        self.states.get_index(state_at)?.1.calls.get(call_at)
    }

    /// Each call that gives arguments, with the call that takes them.
    fn uses(&mut self) -> Vec<(CallAt, CallAt)> {
        let (mut directory, mut pairs, mut findings) = (None, Vec::new(), std::mem::take(&mut self.findings));
        let mut budget = Budget::LINKS;
        'states: for (state_at, (id, state)) in self.states.iter().enumerate() {
            let calls = state.calls.iter().enumerate();
            let arguments = calls.flat_map(|(at, call)| call.arguments.iter().map(move |it| ((state_at, at), it)));
            for (own, argument) in arguments.filter(|(_, it)| matches!(it.name(), "use" | "use_in")) {
                let directory = directory.get_or_insert_with(|| Directory::new(self));
                for (reference, index) in Reference::list(argument, id, &mut findings) {
                    let found = directory.used(&reference);
                    if found.is_empty() {
                        let message = format!("{} in state '{id}' names no state: {reference}", argument.key);
                        findings.warn(Error::new(message).at(&argument.place().child(index)));
                    }
                    if let Err(error) = budget.spend(found.len() * ADDED_LINK_COST) {
                        findings.error(error.at(&argument.place().child(index)));
                        pairs.clear();
                        break 'states;
                    }
                    let is_use = argument.key == "use";
                    pairs.extend(found.into_iter().map(|other| if is_use { (other, own) } else { (own, other) }));
                }
            }
        }
        self.findings = findings;
        pairs
    }
}

impl State {
    fn extend(&mut self, extension: Call) {
        let Some(call) = self.calls.iter_mut().find(|call| call.module == extension.module) else {
            return self.calls.push(extension);
        };
        call.function = extension.function.or(call.function.take());
        extension.arguments.into_iter().for_each(|argument| call.extend(argument));
    }
}

impl Call {
    /// A requisite adds to the list that is there. Anything else replaces what is there.
    fn extend(&mut self, mut argument: Argument) {
        argument.appends = direct_kind(argument.name()).is_some();
        if !argument.appends {
            let replaces = |key: &Value| *key == argument.key || (*key == "names" && argument.key == "name");
            self.arguments.retain(|old| !replaces(&old.key));
        }
        self.arguments.push(argument);
    }
}
