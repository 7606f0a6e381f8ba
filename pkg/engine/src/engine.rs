use std::rc::Rc;
use std::sync::Arc;

use zester_config::MinionSettings;
use zester_fileserver::{FileSource, Files};
use zester_host::undo::{Journal, Retention, new_run_id};
use zester_state::run::Progress;
use zester_state::{
    Callable, Context, Error, Job, MasterLink, Provider, Returned, Sender, Setup, Sources, Ticket, did_you_mean,
};
use zester_value::secret::Audience;
use zester_value::{Dict, Value};

use crate::{Watchdog, is_state_function, registry};

const LONGEST_DESCRIBED: usize = 200;

/// One call of a function, with its arguments already parsed.
#[derive(Clone, Default)]
pub struct Call {
    pub function: String,
    pub args: Vec<Value>,
    pub kwargs: Dict,
}

/// Where a job comes from.
pub enum Origin {
    /// Someone typed it on this host.
    Local,
    /// A master sent it on behalf of a user. It `is_shared` unless its target is this minion's very name.
    Published { jid: String, user: String, is_shared: bool, peer: Option<String> },
    /// The minion started it unasked, for this cause.
    Unattended { jid: String, cause: String },
}

pub struct Return {
    /// If the function could not give one, the reason.
    pub value: Value,
    /// 0 for success.
    pub retcode: i32,
    /// False if the function could not give a value.
    pub success: bool,
    pub outputter: Option<&'static str>,
}

/// Use it on a [large stack](crate::on_large_stack).
pub struct Engine {
    pub(crate) settings: Arc<MinionSettings>,
    pub(crate) watchdog: Option<Rc<dyn Watchdog>>,
    master: Option<Rc<dyn MasterLink>>,
    progress: Option<Progress>,
}

impl Engine {
    /// Without a master, files and pillar come from the settings' own roots.
    pub fn new(settings: impl Into<Arc<MinionSettings>>, master: Option<Rc<dyn MasterLink>>) -> Self {
        Self { settings: settings.into(), watchdog: None, master, progress: None }
    }

    /// Without one, `revert_unless_confirmed` is refused.
    pub fn with_watchdog(self, watchdog: Rc<dyn Watchdog>) -> Self {
        Self { watchdog: Some(watchdog), ..self }
    }

    pub fn with_progress(self, progress: Progress) -> Self {
        Self { progress: Some(progress), ..self }
    }

    /// A local job of one function.
    pub fn call(&self, call: Call) -> Return {
        self.call_as(new_run_id(), call)
    }

    /// The same, with an id from the caller.
    pub fn call_as(&self, id: String, call: Call) -> Return {
        let call = call.spelt_out();
        let job = self.job(Ticket { id, ..Origin::Local.ticket(vec![call.describe()]) }, Some(self.journal()));
        self.make_all(job, vec![call]).swap_remove(0)
    }

    /// Makes the calls in turn, as one run.
    pub fn run(&self, origin: Origin, calls: Vec<Call>) -> Vec<Return> {
        let calls: Vec<_> = calls.into_iter().map(Call::spelt_out).collect();
        let job = self.job(origin.ticket(calls.iter().map(Call::describe).collect()), Some(self.journal()));
        self.make_all(job, calls)
    }

    fn make_all(&self, job: Rc<Job>, calls: Vec<Call>) -> Vec<Return> {
        let arming = calls.iter().position(Call::asks_confirmation).map(|asker| (asker, self.prepare_arming(&job)));
        let mut returns: Vec<_> =
            calls.into_iter().enumerate().map(|(position, call)| call.make(&job, position)).collect();
        job.finish();
        if let Some((asker, arming)) = arming {
            job.unlock();
            self.conclude(&arming, &mut returns[asker]);
        }
        returns
    }

    /// A scope that previews, outside any run.
    pub fn observer(&self) -> zester_state::Scope {
        self.job(Ticket::default(), None).scope().nested(crate::states::previewing())
    }

    pub(crate) fn journal(&self) -> Journal {
        let limits = &self.settings.journal;
        let retention = Retention { runs: limits.max_runs, age: limits.max_age, bytes: limits.max_bytes };
        Journal::new(&self.settings.journal_dir, retention)
    }

    #[expect(clippy::disallowed_methods, reason = "the engine is what starts jobs")]
    pub(crate) fn job(&self, ticket: Ticket, journal: Option<Journal>) -> Rc<Job> {
        let files: Rc<dyn FileSource> = match &self.master {
            Some(master) => master.clone(),
            None => Rc::new(Files::open(&self.settings.file_roots, &self.settings.sources)),
        };
        let grains = |cx: &Context| zester_modules::grains(&cx.settings);
        let sources = Sources { files, master: self.master.clone(), grains, pillar: crate::pillar::load };
        let (settings, progress) = (self.settings.clone(), self.progress.clone());
        Job::new(Setup { settings, registry: registry(), sources, journal, ticket, progress })
    }
}

impl Origin {
    fn ticket(self, calls: Vec<String>) -> Ticket {
        match self {
            Self::Local => Ticket { id: new_run_id(), calls, by: local_user(), sender: Sender::Operator, peer: None },
            Self::Published { jid, user, is_shared, peer } => {
                Ticket { id: jid, calls, by: user, sender: Sender::Master { is_shared }, peer }
            }
            Self::Unattended { jid, cause } => Ticket { id: jid, calls, by: cause, sender: Sender::Minion, peer: None },
        }
    }
}

/// In the form that a master gives a job's user.
fn local_user() -> String {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let user = match (variable("SUDO_USER"), zester_host::process::own_uid()) {
        (Some(user), _) => format!("sudo_{user}"),
        (None, 0) => "root".to_owned(),
        (None, uid) => variable("LOGNAME").unwrap_or_else(|| format!("uid {uid}")),
    };
    format!("{user} (local)")
}

impl Call {
    /// A state function becomes `state.single`.
    pub fn spelt_out(mut self) -> Self {
        if is_state_function(&self.function) {
            self.args.insert(0, std::mem::replace(&mut self.function, "state.single".to_owned()).into());
        }
        self
    }

    /// The function and what it acts on. Further arguments, and states given as text, may hold secrets.
    pub(crate) fn describe(&self) -> String {
        let named = || ["mods", "fun", "name", "path"].into_iter().find_map(|name| self.kwargs.get(name));
        let first = self.args.first().cloned().or_else(named).filter(|_| self.function != "state.template_str");
        match first.as_ref().and_then(Value::as_str) {
            Some(first) if first.len() <= LONGEST_DESCRIBED && !first.contains('\n') => {
                format!("{} {first}", self.function)
            }
            _ => self.function.clone(),
        }
    }

    pub(crate) fn make(self, job: &Rc<Job>, position: usize) -> Return {
        if let Err(refusal) = self.arm_unless_state_run(job) {
            return Return::failure(refusal, 0);
        }
        let Self { function, args, kwargs } = self;
        let Returned { value, retcode } = job.call(position, &function, args, &kwargs);
        let is_unmasked = function.starts_with("pillar.") && kwargs.get("unmask").is_some_and(|flag| flag.is_true());
        let value = value.map(|value| if is_unmasked { value } else { Audience::Caller.mask_value(&value) });
        match (registry().function(&function), value) {
            (function, Ok(value)) => {
                let retcode = if retcode == 0 { reports_failure(&value).into() } else { retcode };
                Return { retcode, value, success: true, outputter: function.and_then(|it| it.outputter) }
            }
            (None, _) if job.scope().provider(Callable::Function, &function) == Provider::Nobody(None) => {
                Return::failure(unknown(&function), retcode)
            }
            (_, Err(error)) => Return::failure(error, retcode),
        }
    }
}

impl Return {
    fn failure(error: Error, retcode: i32) -> Self {
        Self {
            value: Audience::Caller.mask(&error.message).into_owned().into(),
            retcode: if retcode == 0 { 1 } else { retcode },
            success: false,
            outputter: None,
        }
    }
}

fn unknown(function: &str) -> Error {
    let hint = match registry().state(function) {
        Some(_) => format!(" For the state of that name, call `state.single {function} NAME`."),
        None => did_you_mean(function, registry().function_names().into_iter().chain(registry().state_names())),
    };
    Error::new(format_args!("'{function}' is not available.{hint}"))
}

/// As in Salt, a mapping whose `result` or `success` is false is a failure.
fn reports_failure(value: &Value) -> bool {
    ["result", "success"].iter().any(|key| value.get(key) == Some(false.into()))
}
