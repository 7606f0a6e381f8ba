//! The job inside the sandbox.

use std::cell::Cell;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::rc::Rc;
use std::sync::{Arc, Mutex, PoisonError};

use zester_config::MinionSettings;
use zester_fileserver::{FileSource, Listing};
use zester_host::http::Proxying;
use zester_host::rehearsal::RealHost;
use zester_host::services::{Activity, Service};
use zester_state::prelude::*;
use zester_state::run::rehearsal::{Outside, Sight};
use zester_state::{Job, MasterLink, Setup, Sources, Ticket};
use zester_value::{Deferred, msgpack};

use super::channel::{Channel, field, texts};
use super::files::RemoteFiles;
use super::network::PROXY_USER;
use crate::{Call, Engine, Return, on_large_stack, registry};

pub const ACTIVITIES: [Activity; 4] = [Activity::Running, Activity::InBetween, Activity::Stopped, Activity::Failed];

/// Grains are read on demand, from places that have no context.
static CHANNEL: Mutex<Option<Channel>> = Mutex::new(None);

pub fn ask(what: &str, request: Dict) -> Result<Value> {
    request.insert("what", what);
    let request = msgpack::pack(&request.into());
    let mut channel = CHANNEL.lock().unwrap_or_else(PoisonError::into_inner);
    let Some(channel) = channel.as_mut() else { fail!("this job is no rehearsal") };
    let answer = channel.send(request).and_then(|()| channel.receive())?;
    answer.get("error").map_or_else(|| Ok(field(&answer, "value")), |error| Err(Error::new(error)))
}

/// Takes the order from the job outside, and carries it out.
pub fn perform(socket: UnixStream) -> std::io::Result<()> {
    let mut channel = Channel::new(socket);
    let order = channel.receive()?;
    *CHANNEL.lock().unwrap_or_else(PoisonError::into_inner) = Some(channel);
    let outcome = on_large_stack(|| {
        let Return { value, retcode, success, .. } = carry_out(&order).unwrap_or_else(|error| Return {
            value: error.message.into(),
            retcode: 1,
            success: false,
            outputter: None,
        });
        ask("end", dict! { "value" => value, "retcode" => retcode, "success" => success })
            .map_err(|error| error.message)
    })?;
    outcome.map(drop).map_err(std::io::Error::other)
}

fn carry_out(order: &Value) -> Result<Return> {
    let (text, dict) =
        (|name| field(order, name).to_string(), |name| field(order, name).as_dict().cloned().unwrap_or_default());
    let settings = Arc::new(MinionSettings::restore(Path::new(&text("config_dir")), dict("settings"), dict("grains"))?);
    let remote = Rc::new(Remote::default());
    let master = field(order, "has_master").is_true().then(|| remote.clone() as Rc<dyn MasterLink>);
    let sources =
        Sources { files: remote.clone(), master, grains: |_| Dict::deferred(Arc::new(Grains("facts"))), pillar };
    let call = Call {
        function: text("function"),
        args: field(order, "args").to_vec().unwrap_or_default(),
        kwargs: dict("kwargs"),
    };
    let ticket = Ticket { id: text("id"), calls: vec![call.function.clone()], by: text("by"), ..Ticket::default() };
    // It is the view's copy of the journal, which knows where secrets are in files.
    let journal = Some(Engine::new(settings.clone(), None).journal());
    #[expect(clippy::disallowed_methods, reason = "the engine is what starts jobs")]
    let job = Job::new(Setup { settings, registry: registry(), sources, journal, ticket, progress: None });

    let cx = job.scope();
    let credentials = Some((PROXY_USER.to_owned(), text("pass")));
    let downloads = Proxying { address: Some(text("proxy")), credentials, exempt: Vec::new() };
    cx.host.become_rehearsal(RealHost { has_systemd: field(order, "has_systemd").is_true(), service, downloads });
    let cache = cx.host.cache("rehearsal")?;
    remote.files.cache.get_or_init(|| cache);
    cx.set_grains(Some(Dict::deferred(Arc::new(Grains("grains")))));
    cx.rehearse_within(remote, texts(&field(order, "warnings")));
    Ok(call.make(&job, 0))
}

/// The request that gives them: with or without those of the tree's Python.
struct Grains(&'static str);

impl Deferred for Grains {
    fn load(&self, key: Option<&str>) -> Vec<(Value, Value)> {
        // It fails only if the job outside has gone, and then this one is being killed.
        ask(self.0, dict! { "key" => key })
            .ok()
            .and_then(|grains| Some(grains.as_dict()?.iter().collect()))
            .unwrap_or_default()
    }
}

fn pillar(cx: &Scope) -> Result<Dict> {
    let [saltenv, pillarenv] = ["saltenv", "pillarenv"].map(|name| cx.opts.get(name).unwrap_or_default());
    asked_pillar(saltenv.as_str(), pillarenv.as_str(), cx.pillar_overrides())
}

fn asked_pillar(saltenv: Option<&str>, pillarenv: Option<&str>, overrides: &Dict) -> Result<Dict> {
    let pillar =
        ask("pillar", dict! { "saltenv" => saltenv, "pillarenv" => pillarenv, "overrides" => overrides.clone() })?;
    Ok(pillar.as_dict().cloned().unwrap_or_default())
}

fn service(name: &str) -> zester_host::Result<Service> {
    let found = ask("service", dict! { "name" => name }).map_err(|error| zester_host::Error::Refused(error.message))?;
    let activity = field(&found, "activity").as_i64().and_then(|at| ACTIVITIES.get(usize::try_from(at).ok()?));
    Ok(Service {
        name: name.to_owned(),
        id: field(&found, "id").to_string(),
        exists: field(&found, "exists").is_true(),
        activity: activity.copied().unwrap_or(Activity::Stopped),
        is_stale: false,
    })
}

/// The job outside, and through it the master.
#[derive(Default)]
struct Remote {
    files: RemoteFiles,
    /// Of the package sources that it was last told of.
    fingerprint: Cell<Option<u64>>,
}

impl Outside for Remote {
    fn predict(&self, request: Dict) -> Result<Value> {
        ask("predict", request)
    }

    fn call(&self, function: &str, args: Vec<Value>, kwargs: &Dict) -> Result<(Value, i32)> {
        let returned = ask("call", dict! { "function" => function, "args" => args, "kwargs" => kwargs.clone() })?;
        Ok((
            field(&returned, "value"),
            field(&returned, "retcode").as_i64().and_then(|it| it.try_into().ok()).unwrap_or(1),
        ))
    }

    fn look(&self, cx: &Context, has_written: bool, hides_diffs: bool) -> Result<Sight> {
        let fingerprint = has_written.then(|| cx.host.repositories_fingerprint().ok()).flatten();
        let is_new = fingerprint.is_some() && self.fingerprint.replace(fingerprint) != fingerprint;
        let sources = is_new.then(|| cx.host.package_source_urls());
        let sight =
            ask("look", dict! { "has_written" => has_written, "hides_diffs" => hides_diffs, "sources" => sources })?;
        Ok(Sight {
            files: field(&sight, "files").as_dict().cloned().unwrap_or_default(),
            diff: field(&sight, "diff").to_string(),
            withheld: texts(&field(&sight, "withheld")),
            is_full: field(&sight, "is_full").is_true(),
        })
    }
}

impl MasterLink for Remote {
    fn pillar(&self, _: &Dict, saltenv: Option<&str>, pillarenv: Option<&str>, overrides: &Dict) -> Result<Dict> {
        asked_pillar(saltenv, pillarenv, overrides)
    }

    /// The master's cache is the real minion's, and stays as it is.
    fn distrust_cached_pillar(&self) -> Result<()> {
        Ok(())
    }

    fn request(&self, command: &str, fields: Dict) -> Result<Value> {
        ask("master", dict! { "command" => command, "fields" => fields })
    }
}

impl FileSource for Remote {
    fn environments(&self) -> zester_fileserver::Result<Vec<String>> {
        self.files.environments()
    }

    fn listing(&self, saltenv: &str) -> zester_fileserver::Result<Arc<Listing>> {
        self.files.listing(saltenv)
    }

    fn fetch(&self, path: &str, saltenv: &str) -> zester_fileserver::Result<Option<std::path::PathBuf>> {
        self.files.fetch(path, saltenv)
    }

    fn local_folders(&self, name: &str, saltenv: &str) -> Vec<std::path::PathBuf> {
        self.files.local_folders(name, saltenv)
    }

    fn mode(&self, path: &str, saltenv: &str) -> zester_fileserver::Result<Option<u32>> {
        self.files.mode(path, saltenv)
    }
}
