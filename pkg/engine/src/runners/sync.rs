//! `saltutil.sync_*` on the master, which reads the roots of `base` where they are and needs this for other Python.

use zester_python::Kind;
use zester_state::Function;
use zester_state::prelude::*;

use crate::states::Names;

pub const RUNNERS: &[Function] = &[
    SYNC_ALL,
    SYNC_GRAINS,
    SYNC_MODULES,
    SYNC_PILLAR,
    SYNC_RENDERERS,
    SYNC_RUNNERS,
    SYNC_STATES,
    SYNC_TOPS,
    SYNC_UTILS,
];

#[derive(Params)]
struct Request {
    /// The environments to copy from. The default is `base`.
    saltenv: Option<Names>,
    extmod_whitelist: Option<Value>,
    extmod_blacklist: Option<Value>,
}

impl Request {
    fn sync(&self, cx: &Scope, kind: Kind) -> Result<Vec<String>> {
        cx.writer()?;
        let environments = self.saltenv.clone().map_or_else(|| vec!["base".into()], |Names(names)| names);
        let settings = crate::states::limited_python(cx, kind.name(), &self.extmod_whitelist, &self.extmod_blacklist)?;
        Ok(zester_python::sync_on_master(cx, kind, &environments, &settings)?.copied)
    }
}

/// Copies the tree's Python for the master's own use, and lists what was new.
#[function("saltutil.sync_all")]
fn sync_all(cx: &Scope, #[param(flatten)] request: Request) -> Result<Dict> {
    Kind::ALL.into_iter().map(|kind| Ok((kind.name(), request.sync(cx, kind)?))).collect()
}

macro_rules! sync_functions {
    ($($function:ident $name:literal $kind:ident,)+) => {$(
        /// As `saltutil.sync_all`, for one folder.
        #[function($name)]
        fn $function(cx: &Scope, #[param(flatten)] request: Request) -> Result<Vec<String>> {
            request.sync(cx, Kind::$kind)
        }
    )+};
}

sync_functions! {
    sync_grains "saltutil.sync_grains" Grains,
    sync_modules "saltutil.sync_modules" Modules,
    sync_pillar "saltutil.sync_pillar" Pillar,
    sync_renderers "saltutil.sync_renderers" Renderers,
    sync_runners "saltutil.sync_runners" Runners,
    sync_states "saltutil.sync_states" States,
    sync_tops "saltutil.sync_tops" Tops,
    sync_utils "saltutil.sync_utils" Utils,
}
