//! Python, as the runner and the templates reach it.

use zester_plan::Step;
use zester_render::{Foreign, ForeignFault};
use zester_state::prelude::*;
use zester_state::run::Outcome;
use zester_state::{Callable, Caller, Extensions, Loading, Provider, StateCall};

use crate::session::Session;
use crate::values::Sets;
use crate::{Fault, Kind, calls, lookup, reload, states};

pub struct Python;

/// Why the tree's grains could not be computed at all. What depends on grains should not go on without them.
pub fn grains_fault(cx: &Context) -> Option<Fault> {
    Session::of(cx).grains_fault.borrow().clone()
}

impl Extensions for Python {
    fn provider(&self, cx: &Context, loading: Loading, kind: Callable, name: &str, is_built_in: bool) -> Provider {
        match kind {
            Callable::Renderer if name == "py" => Provider::Extension,
            Callable::Renderer => lookup::provider(cx, loading, kind.into(), &format!("{name}.render"), false),
            _ => lookup::provider(cx, loading, kind.into(), name, is_built_in),
        }
    }

    fn catalogue(&self, cx: &Scope, kind: Callable) -> Dict {
        calls::catalogue(cx, kind.into())
    }

    fn call(&self, cx: &Scope, caller: Caller, name: &str, args: Vec<Value>, kwargs: &Dict) -> Result<Value> {
        calls::call(cx, caller, name, args, kwargs)
    }

    fn check_state(&self, cx: &Scope, call: &StateCall) -> Result<()> {
        states::check(cx, call)
    }

    fn run_state(&self, cx: &Scope, call: &StateCall, react: bool) -> Result<Option<Outcome>> {
        let mut outcome = states::run(cx, call, react)?;
        outcome.iter_mut().flat_map(|outcome| outcome.warnings.drain(..)).for_each(|warning| cx.warn(warning));
        Ok(outcome)
    }

    fn render(&self, cx: &Scope, stage: Foreign) -> std::result::Result<Value, ForeignFault> {
        let Foreign { renderer, options, content, source, variables } = stage;
        // These are other names for `grains` and `pillar`, and would double what is sent.
        let is_sent = |key: &Value| {
            !matches!(key.as_str(), Some("facts" | "settings"))
                || ["grains", "pillar"].iter().all(|twin| variables.get(twin) != variables.lookup(key))
        };
        let variables: Dict = variables.iter().filter(|(key, _)| is_sent(key)).collect();
        let details = dict! {
            "renderer" => renderer, "options" => options, "content" => content, "file" => source.name,
            "variables" => variables,
        };
        Session::of(cx).ask(cx, "render", details, Sets::AsLists).map_err(|fault| {
            let (fault, line) = match fault {
                Fault::Raised { kind, message, file: Some(file), line } if file == source.name => {
                    (Fault::Raised { kind, message, file: None, line: None }, line)
                }
                other => (other, None),
            };
            ForeignFault { kind: fault.discreet().to_string(), message: fault.to_string(), line }
        })
    }

    fn grains(&self, cx: &Context, loading: Loading) -> Vec<Dict> {
        let session = Session::of(cx);
        session.grains_fault.take();
        if session.files(cx, Kind::Grains).modules.is_empty() {
            return Vec::new();
        }
        let found = session.ask(&loading(), "grains", Dict::new(), Sets::AsLists).unwrap_or_else(|fault| {
            cx.warn(format!("The tree's own grains are missing. {fault}"));
            session.grains_fault.replace(Some(fault));
            Value::None
        });
        found.to_vec().unwrap_or_default().iter().filter_map(Value::as_dict).cloned().collect()
    }

    fn after_step(&self, cx: &Context, step: &Step, has_changed: bool) {
        let asks = |name| step.args.get(name).is_some_and(|flag| flag.is_true());
        let may_bring_python = || match &*step.module {
            "pkg" | "pip" => true,
            "file" => {
                matches!(&*step.function, "recurse" | "symlink")
                    || step.name.as_str().is_some_and(|name| name.ends_with(".py") || name.ends_with(".pth"))
            }
            _ => false,
        };
        if asks("force_reload_modules") || (has_changed && (asks("reload_modules") || may_bring_python())) {
            reload(cx);
        }
    }
}
