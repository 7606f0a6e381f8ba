use std::rc::Rc;
use std::sync::Arc;

use zester_config::MinionSettings;
use zester_fileserver::{FileSource, Roots};
use zester_host::undo::new_run_id;
use zester_state::run::Progress;
use zester_state::{Context, Error, MasterLink, Result, Sources, did_you_mean};
use zester_value::{Dict, Value};

use crate::states::journal::{self, Job};
use crate::{is_state_function, registry};

/// One call of a function, with its arguments already parsed.
#[derive(Clone, Default)]
pub struct Call {
    pub function: String,
    pub args: Vec<Value>,
    pub kwargs: Dict,
    /// The job's id. Without one, the time is used.
    pub jid: Option<String>,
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
    settings: Arc<MinionSettings>,
    master: Option<Rc<dyn MasterLink>>,
    progress: Option<Progress>,
}

impl Engine {
    /// Without a master, files and pillar come from the settings' own roots.
    pub fn new(settings: impl Into<Arc<MinionSettings>>, master: Option<Rc<dyn MasterLink>>) -> Self {
        Self { settings: settings.into(), master, progress: None }
    }

    pub fn with_progress(self, progress: Progress) -> Self {
        Self { progress: Some(progress), ..self }
    }

    pub fn call(&self, mut call: Call) -> Return {
        if is_state_function(&call.function) {
            call.args.insert(0, std::mem::replace(&mut call.function, "state.single".to_owned()).into());
        }
        let cx = self.context(&call);
        let Call { function, args, kwargs, .. } = call;
        let outputter = registry().function(&function).and_then(|function| function.outputter);
        let returned = known(&function).and_then(|()| cx.call(&function, args, &kwargs));
        journal::end_call(&cx, returned.is_err());
        match returned {
            Ok(value) => Return { retcode: retcode(&cx, &value), value, success: true, outputter },
            Err(error) => {
                let retcode = Some(cx.take_retcode()).filter(|retcode| *retcode != 0).unwrap_or(1);
                Return { value: error.message.into(), retcode, success: false, outputter: None }
            }
        }
    }

    /// What a target is matched against.
    pub fn grains_and_pillar(&self) -> (Dict, Result<Dict>) {
        let cx = self.context(&Call::default());
        (cx.grains(), cx.pillar())
    }

    fn context(&self, call: &Call) -> Context {
        let jid = call.jid.clone().unwrap_or_else(new_run_id);
        let host = journal::host_for(&self.settings, call, &jid);
        let files: Rc<dyn FileSource> = match &self.master {
            Some(master) => master.clone(),
            None => Rc::new(Roots::new(self.settings.file_roots.clone())),
        };
        let grains = |cx: &Context| zester_modules::grains(&cx.settings);
        let sources = Sources { files, master: self.master.clone(), grains, pillar: crate::pillar::load };
        let cx = Context::new(self.settings.clone(), host, registry(), sources, jid);
        cx.scratch::<Job>().published.set(call.jid.is_some());
        cx.progress.replace(self.progress.clone());
        cx
    }
}

fn known(function: &str) -> Result<()> {
    if registry().function(function).is_some() {
        return Ok(());
    }
    let hint = match registry().state(function) {
        Some(_) => format!(" For the state of that name, call `state.single {function} NAME`."),
        None => did_you_mean(function, registry().function_names().into_iter().chain(registry().state_names())),
    };
    Err(Error::new(format_args!("'{function}' is not available.{hint}")))
}

/// As in Salt, a mapping whose `result` or `success` is false is a failure.
fn retcode(cx: &Context, value: &Value) -> i32 {
    match cx.take_retcode() {
        0 => ["result", "success"].iter().any(|key| value.get(key) == Some(false.into())).into(),
        retcode => retcode,
    }
}
