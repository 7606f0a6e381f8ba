//! One job's Python: its files, its worker, and one request at a time to it.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Instant;

use foldhash::{HashMap, HashSet};
use zester_config::SaltLibrary;
use zester_state::{Context, Provider, Scope};
use zester_value::{Dict, Value, dict};

use crate::callbacks::{self, Reply};
use crate::folders::Files;
use crate::values::{Sets, decode, encode};
use crate::worker::Worker;
use crate::{Fault, Kind};

/// How deep the engine and Python may call each other. Each level takes about ten of Python's thousand frames.
const MAX_DEPTH: usize = 32;

#[derive(Default)]
pub struct Session {
    /// Whose roots are read, the strongest first, where there is no master.
    pub environments: RefCell<Vec<String>>,
    files: RefCell<[Option<Rc<Files>>; Kind::ALL.len()]>,
    pub providers: RefCell<HashMap<(Kind, String), Provider>>,
    /// The built-in modules of whose replacement there has been a warning.
    pub replaced: RefCell<HashSet<(Kind, String)>>,
    pub has_extensions: Cell<Option<bool>>,
    /// An unknown name has had its one sync.
    pub has_synced: Cell<bool>,
    /// Without a master, the job has fetched its git remotes.
    pub has_fetched: Cell<bool>,
    /// That brought other `_grains`, and the grains have not been computed again.
    pub has_stale_grains: Cell<bool>,
    /// Why the custom grains are missing.
    pub grains_fault: RefCell<Option<Fault>>,
    /// Counts the signs that Python did something of which the journal knows nothing.
    pub direct_acts: Cell<u64>,
    /// The pillar that the worker has, and a number for it.
    pub pillar: RefCell<(u64, Dict)>,
    /// The objects that the worker holds for templates, by their handles.
    objects: Dict,
    worker: RefCell<Option<Rc<Worker>>>,
    is_configured: Cell<bool>,
    depth: Cell<usize>,
}

/// Has the next use look at the folders again, and import each file afresh.
pub fn reload(cx: &Context) {
    let session = Session::of(cx);
    session.forget_files();
    session.providers.take();
    session.has_extensions.take();
    session.is_configured.set(false);
}

impl Session {
    pub fn of(cx: &Context) -> Rc<Self> {
        cx.job_memory()
    }

    pub fn forget_files(&self) {
        self.files.take();
    }

    pub fn files(&self, cx: &Context, kind: Kind) -> Rc<Files> {
        let find = || {
            let usual = cx.settings.saltenv.iter().cloned().chain(["base".to_owned()]);
            Files::find(cx, kind, &self.environments.borrow().iter().cloned().chain(usual).collect::<Vec<_>>()).into()
        };
        self.files.borrow_mut()[kind as usize].get_or_insert_with(find).clone()
    }

    /// Whether Python is waiting for the engine.
    pub fn is_busy(&self) -> bool {
        self.depth.get() > 0
    }

    pub fn ask(&self, cx: &Scope, operation: &str, details: Dict, sets: Sets) -> Result<Value, Fault> {
        if self.depth.get() >= MAX_DEPTH {
            return Err(Fault::Other(format!("Python and zester call each other more than {MAX_DEPTH} deep")));
        }
        self.depth.update(|depth| depth + 1);
        let answer = self.worker(cx).and_then(|worker| self.converse(cx, &worker, operation, details, sets));
        self.depth.update(|depth| depth - 1);
        answer
    }

    fn worker(&self, cx: &Scope) -> Result<Rc<Worker>, Fault> {
        let known = self.worker.borrow().clone();
        let worker = match known {
            Some(worker) if !worker.has_ended() => worker,
            ended => {
                if ended.is_some() && self.is_configured.take() {
                    // Salt's own functions are loaded only as they are looked up.
                    self.providers.take();
                    cx.warn("The Python worker was started again, so __context__ is lost.");
                }
                self.worker.borrow_mut().insert(Worker::start(cx)?.into()).clone()
            }
        };
        if !self.is_configured.get() {
            self.converse(cx, &worker, "configure", self.configuration(cx), Sets::AsLists)?;
            self.is_configured.set(true);
        }
        Ok(worker)
    }

    fn configuration(&self, cx: &Context) -> Dict {
        let described = |kind: Kind| {
            let files = self.files(cx, kind);
            let modules: Value =
                files.modules.iter().map(|(name, path)| vec![Value::from(name), path.into()]).collect();
            (kind.name(), dict! { "folders" => files.folders.clone(), "files" => modules })
        };
        let salt = match cx.settings.python.salt {
            SaltLibrary::Auto => "auto",
            SaltLibrary::Shim => "shim",
            SaltLibrary::Installed => "installed",
        };
        dict! { "kinds" => Kind::ALL.into_iter().map(described).collect::<Dict>(), "salt" => salt }
    }

    /// Serves the worker's own requests until it answers this one.
    fn converse(
        &self,
        cx: &Scope,
        worker: &Worker,
        operation: &str,
        details: Dict,
        sets: Sets,
    ) -> Result<Value, Fault> {
        let deadline = cx.settings.python.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        worker.send("ask", vec![operation.into(), encode(&details.into())?].into())?;
        // Python can catch anything, so this is remembered here.
        let mut withheld = None;
        loop {
            let message = worker.receive(deadline).inspect_err(|_| self.note_direct_act(cx))?;
            if message.has_acted {
                self.note_direct_act(cx);
            }
            let decoded = |sets| decode(&message.content, sets, &self.objects).ok_or_else(|| worker.unreadable());
            match (message.kind.as_str(), withheld.clone()) {
                (Some("ask"), _) => {}
                (_, Some(function)) => return Err(Fault::Withheld(function)),
                (Some("ok"), None) => return decoded(sets),
                _ => return Err(Fault::described(&message.content)),
            }
            match callbacks::serve(cx, self, &decoded(Sets::AsLists)?) {
                Reply::Value(value) => match encode(&value) {
                    Ok(value) => worker.send("ok", value),
                    Err(fault) => worker.send("error", fault.to_string().into()),
                },
                Reply::Error(message) => worker.send("error", message.into()),
                Reply::Withheld(function) => worker.send("withheld", (&*withheld.get_or_insert(function)).into()),
            }?;
        }
    }

    pub fn note_direct_act(&self, cx: &Context) {
        self.direct_acts.update(|count| count + 1);
        cx.host.forget_cached();
    }
}
