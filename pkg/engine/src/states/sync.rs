//! `saltutil.sync_*`, and the same in a highstate.

use std::cell::Cell;

use zester_config::PythonSettings;
use zester_python::Kind;
use zester_state::prelude::*;

use super::previewing;
use super::tree::{Names, select, with_tree};

pub const FAMILY: Family = Family {
    functions: &[
        REFRESH_BEACONS,
        REFRESH_MODULES,
        SYNC_ALL,
        SYNC_BEACONS,
        SYNC_GRAINS,
        SYNC_MODULES,
        SYNC_RENDERERS,
        SYNC_RETURNERS,
        SYNC_STATES,
        SYNC_UTILS,
    ],
    rehearsed: Rehearsed::Yes,
    ..Family::EMPTY
};

/// The other folders, `salt://_KIND`, that Salt's minion copies and loads.
pub const NOT_LOADED: &str = "clouds engines executors log_handlers matchers output proxymodules returners \
    sdb serializers thorium";

#[derive(Params)]
struct Request {
    /// The environments to copy from. The default is those that the top file matches, or else `base`.
    saltenv: Option<Names>,
    /// Read the grains and the pillar again afterwards.
    #[param(default = true)]
    refresh: bool,
    /// Copy only these: names, or a mapping of kinds to names.
    extmod_whitelist: Option<Value>,
    /// Copy all but these.
    extmod_blacklist: Option<Value>,
    /// Have the master compile the pillar, even if its `pillar_cache` has one.
    #[param(default)]
    clean_pillar_cache: bool,
}

/// A top file may itself call for a sync.
#[derive(Default)]
struct ReadingTop(Cell<bool>);

impl Request {
    fn environments(&self, cx: &Scope) -> Vec<String> {
        let reading = cx.job_memory::<ReadingTop>();
        let names = match &self.saltenv {
            Some(Names(names)) => names.clone(),
            None if reading.0.replace(true) => Vec::new(),
            None => {
                let cx = &cx.nested(previewing());
                let top = with_tree(cx, |tree| select(cx, tree, &Names::default()));
                reading.0.set(false);
                // The sync may be what mends it.
                let failed = |_| cx.warn(format!("The top file cannot be read, so only {} is synced.", cx.saltenv()));
                top.map_err(failed).map(|top| top.environments()).unwrap_or_default()
            }
        };
        if names.is_empty() { vec![cx.saltenv().to_string()] } else { names }
    }

    /// What was copied of each kind.
    fn sync<'a>(&self, cx: &Scope, kinds: impl IntoIterator<Item = &'a str>) -> Result<Dict> {
        before_tree(cx)?;
        let (environments, copied) = (self.environments(cx), Dict::new());
        zester_python::use_environments(cx, &environments);
        for name in kinds {
            let names = match Kind::ON_MINIONS.into_iter().find(|kind| kind.name() == name) {
                Some(kind) => {
                    let settings = limited_python(cx, name, &self.extmod_whitelist, &self.extmod_blacklist)?;
                    zester_python::sync(cx, kind, &environments, &settings)?.copied
                }
                None => warn_if_present(cx, name, &environments).map(|()| Vec::new())?,
            };
            copied.insert(name, names);
        }
        if self.refresh && copied.contains(Kind::Grains.name()) {
            cx.call_as_module(
                "saltutil.refresh_grains",
                Vec::new(),
                &dict! { "clean_pillar_cache" => self.clean_pillar_cache },
            )?;
        }
        if self.refresh && copied.get(Kind::Beacons.name()).is_some_and(|names| names.is_true()) {
            refresh_beacons(cx)?;
        }
        Ok(copied)
    }
}

/// The settings with a call's own lists, each of which is names of this `kind`, or a mapping of kinds to names.
pub fn limited_python(cx: &Context, kind: &str, only: &Option<Value>, never: &Option<Value>) -> Result<PythonSettings> {
    let by_kind = |given: &Option<Value>| match given {
        None => Ok(None),
        Some(Value::Dict(kinds)) => Ok(Some(kinds.clone())),
        Some(names) => {
            zester_state::convert("the list of modules", names).map(|Names(all)| Some(dict! { kind => all }))
        }
    };
    Ok(cx.settings.python.limited_to(by_kind(only)?, by_kind(never)?))
}

fn warn_if_present(cx: &Context, kind: &str, environments: &[String]) -> Result<()> {
    let folder = format!("_{kind}/");
    for saltenv in environments {
        if cx.files().listing(saltenv)?.files.iter().any(|path| path.starts_with(&folder)) {
            cx.warn(format!("salt://{folder} is not loaded: Python in that folder is not supported"));
        }
    }
    Ok(())
}

/// Without a master, fetches the git remotes. Their `_grains` come before the pillar and the top file.
pub fn before_tree(cx: &Scope) -> Result<()> {
    if zester_python::use_newest(cx)? {
        cx.call_as_module("saltutil.refresh_grains", Vec::new(), &Dict::new())?;
    }
    Ok(())
}

/// Gets the Python of a run's environments ready. Says whether that changed the grains, and with them the pillar.
pub fn before_run(cx: &Scope, environments: &[String], syncs: bool) -> Result<bool> {
    let mut has_new_grains = zester_python::use_environments(cx, environments);
    if syncs && cx.sources.master.is_some() {
        for kind in Kind::ON_MINIONS {
            let synced = zester_python::sync(cx, kind, environments, &cx.settings.python)?;
            has_new_grains |= kind == Kind::Grains && synced.has_changed;
            if kind == Kind::Beacons && synced.has_changed {
                refresh_beacons(cx)?;
            }
        }
        NOT_LOADED.split_whitespace().try_for_each(|kind| warn_if_present(cx, kind, environments))?;
    }
    if has_new_grains {
        cx.call_as_module("saltutil.refresh_grains", Vec::new(), &Dict::new())?;
    }
    Ok(has_new_grains)
}

/// Has the running minion read its beacons again, and restart those that have changed.
#[function("saltutil.refresh_beacons")]
fn refresh_beacons(cx: &Context) -> Result<Value> {
    cx.query("saltutil.refresh_pillar", Vec::new(), &Dict::new())
}

/// Has the job import the tree's Python afresh. Each job starts that way.
#[function("saltutil.refresh_modules", no_effect = "async")]
fn refresh_modules(cx: &Context) -> Result<bool> {
    zester_python::reload(cx);
    Ok(true)
}

/// Copies the tree's Python from the master, and lists what was new. Without a master it is read where it is.
#[function("saltutil.sync_all")]
fn sync_all(cx: &Scope, #[param(flatten)] request: Request) -> Result<Dict> {
    let mut kinds: Vec<_> = Kind::ON_MINIONS.map(Kind::name).into_iter().chain(NOT_LOADED.split_whitespace()).collect();
    kinds.sort_unstable();
    request.sync(cx, kinds)
}

macro_rules! sync_functions {
    ($(#[doc = $doc:literal] $function:ident $name:literal $kind:literal,)+) => {$(
        #[doc = $doc]
        #[function($name)]
        fn $function(cx: &Scope, #[param(flatten)] request: Request) -> Result<Option<Value>> {
            Ok(request.sync(cx, [$kind])?.get($kind))
        }
    )+};
}

sync_functions! {
    /// As `saltutil.sync_all`, for `_beacons`.
    sync_beacons "saltutil.sync_beacons" "beacons",
    /// As `saltutil.sync_all`, for `_grains`.
    sync_grains "saltutil.sync_grains" "grains",
    /// As `saltutil.sync_all`, for `_modules`.
    sync_modules "saltutil.sync_modules" "modules",
    /// As `saltutil.sync_all`, for `_renderers`.
    sync_renderers "saltutil.sync_renderers" "renderers",
    /// Copies nothing, and warns if the tree has `_returners`.
    sync_returners "saltutil.sync_returners" "returners",
    /// As `saltutil.sync_all`, for `_states`.
    sync_states "saltutil.sync_states" "states",
    /// As `saltutil.sync_all`, for `_utils`.
    sync_utils "saltutil.sync_utils" "utils",
}
