//! Running a runner. Those that need the engine itself are here, and the rest in `zester_runners`.

mod journals;
mod pillar;
mod sync;
mod validate;

use zester_config::{MasterSettings, MinionSettings};
use zester_python::{Kind, call_plugin, has_plugin};
use zester_runners::{Seat, ShownAs};
use zester_state::prelude::*;
use zester_state::{Function, Provider, Returned, Sender, Ticket, did_you_mean};
use zester_value::secret::Audience;
use zester_wire::operator::{Behalf, Client, RunnerCall, RunnerEnd, RunnerJob};

use crate::on_master::settings_for;
use crate::{Call, Engine};

pub const FAMILY: Family = Family { functions: &[LIST_RUNNER_FUNCTIONS], ..Family::EMPTY };

const RUNNERS: &[&[Function]] = &[journals::RUNNERS, pillar::RUNNERS, sync::RUNNERS, validate::RUNNERS];

pub struct Ran {
    pub end: RunnerEnd,
    /// The value is the reason why the function gave none.
    pub is_refusal: bool,
    /// The function whose returns, by minion, the value holds.
    pub shown_as: Option<String>,
    /// It left something in its journal.
    pub can_be_undone: bool,
}

/// The built-in ones, sorted.
pub fn runners(client: Client) -> Vec<&'static Function> {
    let own = RUNNERS.iter().copied().flatten().filter(|_| client == Client::Runner);
    let mut all: Vec<_> = zester_runners::functions(client).chain(own).collect();
    all.sort_by_key(|function| function.name);
    all
}

/// The names of the master's built-in runners.
#[function("sys.list_runner_functions")]
fn list_runner_functions(_: &Context) -> Result<Vec<&'static str>> {
    Ok(runners(Client::Runner).iter().map(|function| function.name).collect())
}

/// The master's own host as the minion that its runners see, with the journal of job `jid`.
pub(crate) fn own_settings(master: &MasterSettings, jid: &str) -> MinionSettings {
    MinionSettings {
        config_dir: master.config_dir.clone(),
        cache_dir: master.cache_dir.clone(),
        state_dir: master.state_dir.join("master"),
        journal_dir: journals::folder(master).join(jid),
        pillar_roots: master.pillar_roots.clone(),
        age_identity: master.age_identity.clone(),
        ..settings_for(master, &master.id)
    }
}

/// On a [large stack](crate::on_large_stack).
pub fn run_runner(master: &MasterSettings, RunnerJob { jid, user, runner }: &RunnerJob) -> Ran {
    Seat { settings: master.clone(), behalf: Some(Behalf { user: user.clone(), job: Some(jid.clone()) }) }.take();
    let ((args, kwargs), engine) = (runner.call.split(), Engine::new(own_settings(master, jid.as_str()), None));
    let call = Call { function: runner.call.function.clone(), args, kwargs };
    let ticket = Ticket {
        id: jid.to_string(),
        calls: vec![call.describe()],
        by: user.clone(),
        sender: Sender::Operator,
        peer: None,
    };
    let job = engine.job(ticket, Some(engine.journal()));
    let cx = job.scope();
    let Returned { value, retcode } = enter(&cx, runner, &call);
    let (shown_as, can_be_undone) = (cx.job_memory::<ShownAs>().0.take(), cx.host.has_recorded());
    job.finish();
    journals::tidy(master, jid, can_be_undone);
    let is_unmasked = zester_wire::secrets::asks_for_secrets(&runner.call);
    let (is_refusal, value) = (value.is_err(), value.unwrap_or_else(|error| error.message.into()));
    let value = if is_unmasked { value } else { Audience::Caller.mask_value(&value) };
    Ran { end: RunnerEnd { value, success: !is_refusal && retcode == 0 }, is_refusal, shown_as, can_be_undone }
}

fn enter(cx: &Scope, runner: &RunnerCall, Call { function, args, kwargs }: &Call) -> Returned {
    let built_in = runners(runner.client);
    if let Some(found) = built_in.iter().find(|found| found.name == function) {
        return cx.call_unlisted(found, args.clone(), kwargs);
    }
    let unavailable =
        |why: String| Returned { value: Err(Error::new(format!("'{function}' is not available.{why}"))), retcode: 1 };
    match if runner.client == Client::Runner { has_plugin(cx, Kind::Runners, function) } else { Provider::Nobody(None) }
    {
        Provider::Nobody(Some(reason)) => unavailable(format!(" {reason}")),
        Provider::Nobody(None) => {
            let hint = did_you_mean(function, built_in.iter().map(|function| function.name));
            unavailable(if hint.is_empty() { " `zester-run --doc` lists the functions.".into() } else { hint })
        }
        _ => match call_plugin(cx, Kind::Runners, function, args.clone(), kwargs) {
            Ok((value, retcode)) => Returned { value: Ok(value), retcode },
            Err(fault) => Returned { value: Err(Error::new(fault)), retcode: 1 },
        },
    }
}
