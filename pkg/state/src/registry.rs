use foldhash::HashMap;
use zester_host::undo::{Kind, Kinds, Revert, StepChanges, Undone};
use zester_value::{Dict, Value};

use crate::run::Prepared;
use crate::{Arguments, Context, Extensions, Result, Scope, Signature, State, did_you_mean};

/// An execution function, as `#[function]` declares it.
pub struct Function {
    pub name: &'static str,
    pub outputter: Option<&'static str>,
    pub signature: fn() -> Signature,
    /// It takes a [`Context`], and not a [`Scope`].
    pub only_reads: bool,
    /// It only reads here, and is not declared with `changes_other_hosts`.
    pub changes_nothing: bool,
    pub call: fn(&Scope, &mut Arguments) -> Result<Value>,
}

/// A [`State`] under its name.
pub struct StateFunction {
    pub name: &'static str,
    pub signature: fn() -> Signature,
    pub(crate) auditable: bool,
    pub(crate) takes_check_cmd: bool,
    pub(crate) writes_its_name: bool,
    pub(crate) is_sensitive: fn(&Dict) -> bool,
    pub(crate) revert: fn(&mut Revert, &StepChanges) -> Vec<Undone>,
    pub(crate) prepare: fn(&Context, &mut Arguments) -> Result<Box<dyn Prepared>>,
}

pub const fn state<S: State + 'static>(name: &'static str) -> StateFunction {
    StateFunction {
        name,
        signature: S::signature,
        auditable: S::AUDITABLE,
        takes_check_cmd: S::TAKES_CHECK_CMD,
        writes_its_name: S::WRITES_ITS_NAME,
        is_sensitive: S::is_sensitive,
        revert: S::revert,
        prepare: |cx, arguments| {
            let state = S::parse(arguments)?;
            arguments.finish(S::signature, cx)?;
            Ok(Box::new(state))
        },
    }
}

/// All that one folder brings to a program. Fill in what it lacks with `..Family::EMPTY`.
pub struct Family {
    pub states: &'static [StateFunction],
    pub functions: &'static [Function],
    /// The kinds of record that its changes leave in the journal, beyond those of files.
    pub undo: &'static [Kind],
    pub needs: &'static [Need],
    pub rehearsed: Rehearsed,
}

/// What a rehearsal does with a family.
#[derive(Clone, Copy)]
pub enum Rehearsed {
    /// Its states are predicted on the real host, as by `test=True`, and its functions run as in a preview.
    No,
    /// As `No`, but the real host answers the functions that match these globs. They must have no effect at all.
    Reading(&'static [&'static str]),
    /// It runs for real in the throwaway view. That suits what needs only files and programs.
    Yes,
}

impl Rehearsed {
    pub fn asks_host(self, function: &str) -> bool {
        matches!(self, Self::Reading(globs) if globs.iter().any(|glob| zester_pattern::glob::matches(glob, function)))
    }
}

impl Family {
    pub const EMPTY: Self = Self { states: &[], functions: &[], undo: &[], needs: &[], rehearsed: Rehearsed::No };
}

/// What a module's execution functions cannot work without. Templates test for a function to learn whether a tool is
/// installed, so while this is not met they see none of the module's.
pub struct Need {
    pub module: &'static str,
    pub is_met: fn(&Context) -> bool,
}

/// The families that a program has assembled.
pub struct Registry {
    pub(crate) extensions: Option<&'static dyn Extensions>,
    families: Vec<&'static Family>,
    needs: Vec<&'static Need>,
    undo: Kinds,
    states: HashMap<&'static str, &'static StateFunction>,
    functions: HashMap<&'static str, &'static Function>,
}

impl Registry {
    pub fn new(families: impl Iterator<Item = &'static Family> + Clone) -> Self {
        Self {
            extensions: None,
            families: families.clone().collect(),
            needs: families.clone().flat_map(|family| family.needs).collect(),
            undo: families.clone().flat_map(|family| family.undo).copied().collect(),
            states: families.clone().flat_map(|family| family.states).map(|state| (state.name, state)).collect(),
            functions: families.flat_map(|family| family.functions).map(|function| (function.name, function)).collect(),
        }
    }

    pub fn with_extensions(self, extensions: &'static dyn Extensions) -> Self {
        Self { extensions: Some(extensions), ..self }
    }

    pub fn undo_kinds(&self) -> Kinds {
        self.undo.clone()
    }

    /// Whether the execution function exists, and this host has what it needs.
    pub fn is_usable(&self, cx: &Context, name: &str) -> bool {
        let module = name.split_once('.').map_or(name, |(module, _)| module);
        self.functions.contains_key(name) && self.needs.iter().all(|need| need.module != module || (need.is_met)(cx))
    }

    /// Of the family that has this state function.
    pub fn state_rehearsed(&self, name: &str) -> Rehearsed {
        let family = self.families.iter().find(|family| family.states.iter().any(|state| state.name == name));
        family.map_or(Rehearsed::No, |family| family.rehearsed)
    }

    /// Of the family that has this execution function.
    pub fn function_rehearsed(&self, name: &str) -> Rehearsed {
        let family = self.families.iter().find(|family| family.functions.iter().any(|function| function.name == name));
        family.map_or(Rehearsed::No, |family| family.rehearsed)
    }

    pub fn state(&self, name: &str) -> Option<&'static StateFunction> {
        self.states.get(name).copied()
    }

    pub fn function(&self, name: &str) -> Option<&'static Function> {
        self.functions.get(name).copied()
    }

    /// Sorted.
    pub fn state_names(&self) -> Vec<&'static str> {
        sorted(self.states.keys())
    }

    /// Sorted.
    pub fn function_names(&self) -> Vec<&'static str> {
        sorted(self.functions.keys())
    }

    pub(crate) fn unknown_function(&self, name: &str) -> String {
        format!("'{name}' is not available.{}", did_you_mean(name, self.function_names()))
    }
}

fn sorted<'a>(names: impl Iterator<Item = &'a &'static str>) -> Vec<&'static str> {
    let mut names: Vec<_> = names.copied().collect();
    names.sort_unstable();
    names
}
