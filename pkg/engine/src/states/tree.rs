//! The state tree as this job sees it.

use zester_sls::{Errors, High, Selection, Tree};
use zester_state::prelude::*;

use super::{master, sync};

/// What the `state.*` functions return in place of results.
pub type Faults = Vec<String>;

/// The top file that `state.top` names, which beats the settings.
#[derive(Default)]
pub struct ChosenTop(pub std::cell::RefCell<Option<String>>);

/// `sync_mods=`.
#[derive(Default)]
pub struct AskedToSync(pub std::cell::Cell<bool>);

/// Gives `work` the tree, unless the pillar has faults: states rendered from half a pillar could do harm.
pub fn with_tree<T>(
    cx: &Scope,
    work: impl FnOnce(Tree) -> std::result::Result<T, Errors>,
) -> std::result::Result<T, Faults> {
    let fault = |error: Error| vec![error.message];
    master::adopt_settings(cx).map_err(fault)?;
    sync::before_tree(cx).map_err(fault)?;
    if let Some(top) = &*cx.plan_memory::<ChosenTop>().0.borrow() {
        cx.opts.insert("state_top", top.trim_start_matches("salt://"));
    }
    let pillar = cx.pillar().map_err(fault)?;
    if cx.opts.get("metadata_server_grains").is_some_and(|flag| flag.is_true()) {
        return Err(vec!["The setting metadata_server_grains is not supported, so grains would be missing.".into()]);
    }
    if let Some(fault) = zester_python::grains_fault(cx) {
        return Err(vec![format!("The tree's _grains cannot be computed. {fault}")]);
    }
    let faults = crate::pillar::errors(&pillar);
    if !faults.is_empty() {
        return Err(["Pillar failed to render with the following messages:".to_owned()]
            .into_iter()
            .chain(faults)
            .collect());
    }
    let tree = Tree {
        files: cx.files(),
        renderer: cx.renderer().map_err(fault)?,
        environment: cx,
        id: &cx.settings.id,
        grains: &cx.grains(),
        pillar: &pillar,
        opts: &cx.opts,
    };
    work(tree).map_err(|errors| errors.messages())
}

/// SLS names: a list, or one string with commas.
#[derive(Clone, Default)]
pub struct Names(pub Vec<String>);

impl FromArg for Names {
    fn expected() -> String {
        "names, in a list or separated by commas".to_owned()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        let words = Vec::<String>::from_arg(value)?;
        let names = words.iter().flat_map(|word| word.split(',')).map(str::trim).filter(|name| !name.is_empty());
        Some(Self(names.map(str::to_owned).collect()))
    }
}

/// The named files, or with no names those of the top file.
pub fn select(cx: &Scope, tree: Tree, Names(names): &Names) -> std::result::Result<Selection, Errors> {
    let saltenv = cx.opts.get("saltenv").unwrap_or_default();
    if names.is_empty() {
        let mut selection = tree.top(saltenv.as_str())?;
        master::add_tops(cx, tree, &mut selection).map_err(|error| zester_sls::Error::new(error.message))?;
        Ok(selection)
    } else {
        Ok(Selection::of(names, saltenv.as_str().unwrap_or("base")))
    }
}

/// Which states of a tree to run.
#[derive(Default, Params)]
pub struct Extent {
    /// States to leave out: SLS names, or mappings with `sls` or `id`.
    exclude: Option<Value>,
    /// Of the top file's SLS names, keep only these.
    whitelist: Option<Names>,
}

impl Extent {
    pub fn load(&self, cx: &Scope, names: &Names) -> std::result::Result<High, Faults> {
        let syncs = cx.plan_memory::<AskedToSync>().0.get() || (names.0.is_empty() && cx.settings.python.autoload);
        let load = |tree: Tree, mut selection: Selection| {
            self.whitelist.iter().for_each(|Names(kept)| selection.retain(kept));
            (!selection.is_empty()).then(|| tree.load(&selection))
        };
        let first = with_tree(cx, |tree| {
            let selection = select(cx, tree, names)?;
            let mut environments = selection.environments();
            environments.extend(environments.is_empty().then(|| cx.saltenv().to_string()));
            let has_new_grains = sync::before_run(cx, &environments, syncs);
            Ok((!has_new_grains.map_err(|error| zester_sls::Error::new(error.message))?).then(|| load(tree, selection)))
        })?;
        // With new grains the pillar is another, and the top file may match differently.
        let high = first.map_or_else(|| with_tree(cx, |tree| Ok(load(tree, select(cx, tree, names)?))), Ok)?;
        let mut high = high
            .ok_or_else(|| vec![format!("No Top file or master_tops data matches found for '{}'.", cx.settings.id)])?;
        self.exclude.iter().for_each(|exclusions| high.exclude(exclusions));
        Ok(high)
    }

    pub fn plan(&self, cx: &Scope, names: &Names) -> super::execute::Compiled {
        super::disable::refuse(cx, names)?;
        self.load(cx, names)?.plan().map_err(|errors| errors.messages())
    }
}
