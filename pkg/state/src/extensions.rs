//! Functions, states, grains and renderers that are not built in, and that only a running job can know of.

use zester_plan::Step;
use zester_render::{Foreign, ForeignFault};
use zester_value::{Dict, Value};

use crate::run::Outcome;
use crate::{Context, Mode, Nesting, Result, Scope};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Callable {
    Function,
    State,
    Renderer,
}

/// Whose a name is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Provider {
    BuiltIn,
    Extension,
    /// With the reason, if there is more to say than that it is unknown.
    Nobody(Option<String>),
}

/// Who calls an execution function.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    Template,
    Other,
}

/// A state's arguments.
pub struct StateCall {
    pub function: String,
    pub arguments: Dict,
    /// Those that the runner reads, such as `runas`.
    pub globals: Dict,
}

/// Makes a scope in which to load code. Nothing can be changed through it.
pub type Loading<'a> = &'a dyn Fn() -> Scope;

pub trait Extensions: Sync {
    /// It is asked at every call, so it has to be cheap where there are no extensions.
    fn provider(&self, cx: &Context, loading: Loading, kind: Callable, name: &str, is_built_in: bool) -> Provider;

    /// Each name with its documentation.
    fn catalogue(&self, cx: &Scope, kind: Callable) -> Dict;

    fn call(&self, cx: &Scope, caller: Caller, name: &str, args: Vec<Value>, kwargs: &Dict) -> Result<Value>;

    /// Whether the state takes these arguments.
    fn check_state(&self, cx: &Scope, call: &StateCall) -> Result<()>;

    /// With `react`, the reaction to a watched change, which is `None` if the state has none.
    fn run_state(&self, cx: &Scope, call: &StateCall, react: bool) -> Result<Option<Outcome>>;

    fn render(&self, cx: &Scope, stage: Foreign) -> std::result::Result<Value, ForeignFault>;

    /// Grains to put over the core ones, in order.
    fn grains(&self, cx: &Context, loading: Loading) -> Vec<Dict>;

    /// A real run has taken this step.
    fn after_step(&self, cx: &Context, step: &Step, has_changed: bool);
}

impl Context {
    /// With a pillar of its own, since the grains may not be complete yet.
    fn before_pillar(&self) -> Scope {
        let pillar = Some(self.pillar_overrides().clone());
        Scope::of(self.nested(Nesting { mode: Mode::Test, pillar, ..Nesting::default() }))
    }

    /// Why the settings keep a job, a template or an SLS from naming this.
    pub fn refusal(&self, kind: Callable, name: &str) -> Option<String> {
        match kind {
            Callable::Function => self.job.modules.refusing(name),
            Callable::State => self.job.modules.refusing_state(name),
            Callable::Renderer => None,
        }
    }

    pub fn provider(&self, kind: Callable, name: &str) -> Provider {
        self.refusal(kind, name)
            .map_or_else(|| self.provider_for_modules(kind, name), |why| Provider::Nobody(Some(why)))
    }

    /// For a module's own code, which the whitelists do not bind.
    pub fn provider_for_modules(&self, kind: Callable, name: &str) -> Provider {
        if let Some(why) = self.job.modules.disabling(name).filter(|_| kind == Callable::Function) {
            return Provider::Nobody(Some(why));
        }
        let is_built_in = match kind {
            Callable::Function => self.registry.function(name).is_some(),
            Callable::State => self.registry.state(name).is_some(),
            Callable::Renderer => false,
        };
        self.provider_given(kind, name, is_built_in)
    }

    pub(crate) fn provider_given(&self, kind: Callable, name: &str, is_built_in: bool) -> Provider {
        if let Some(why) = self.job.modules.refusing_state(name).filter(|_| kind == Callable::State) {
            return Provider::Nobody(Some(why));
        }
        match self.registry.extensions {
            Some(extensions) => extensions.provider(self, &|| self.previewing(), kind, name, is_built_in),
            None if is_built_in => Provider::BuiltIn,
            None => Provider::Nobody(None),
        }
    }

    pub(crate) fn previewing(&self) -> Scope {
        Scope::of(self.nested(Nesting { mode: Mode::Test, ..Nesting::default() }))
    }

    /// Whether the execution function is built in or an extension's.
    pub fn has_callable(&self, name: &str) -> bool {
        !matches!(self.provider(Callable::Function, name), Provider::Nobody(_))
    }

    /// The names that extensions bring, each with its documentation.
    pub fn extension_catalogue(&self, kind: Callable) -> Dict {
        self.registry.extensions.map(|extensions| extensions.catalogue(&self.previewing(), kind)).unwrap_or_default()
    }

    /// Makes `core` the job's grains, with the extensions' own over all that is not `configured`.
    pub fn complete_grains(&self, core: Dict, configured: &Dict) -> Dict {
        self.set_grains(Some(core.clone()));
        let custom = self.registry.extensions.map(|extensions| extensions.grains(self, &|| self.before_pillar()));
        let is_deep = self.settings.raw.get("grains_deep_merge").is_some_and(|flag| flag.is_true());
        for more in custom.iter().flatten().chain(custom.iter().filter(|all| !all.is_empty()).map(|_| configured)) {
            let more = Value::from(more.clone()).deep_copy().as_dict().cloned().unwrap_or_default();
            if is_deep { zester_value::merge::update(&core, &more, false) } else { core.extend(more.iter()) }
        }
        core
    }
}
