//! Orchestration: an ordinary run on the master, whose `salt.*` states send jobs and journal them.

mod function;
mod runner;
mod sent;
mod state;
mod wait;

use std::cell::RefCell;

use zester_host::undo::kind;
use zester_state::Function;
use zester_state::prelude::*;

pub const FAMILY: Family = Family {
    states: &[
        state::<function::SaltFunction>("salt.function"),
        state::<runner::ParallelRunners>("salt.parallel_runners"),
        state::<runner::Runner>("salt.runner"),
        state::<state::SaltState>("salt.state"),
        state::<wait::WaitForEvent>("salt.wait_for_event"),
        state::<runner::Wheel>("salt.wheel"),
    ],
    undo: &[kind::<sent::Sent>()],
    // Even a preview of these publishes jobs. Inside a rehearsal they find no master.
    rehearsed: zester_state::Rehearsed::Yes,
    ..Family::EMPTY
};

pub const RUNNERS: &[Function] =
    &[ORCH, ORCH_SHOW_SLS, ORCHESTRATE, ORCHESTRATE_HIGH, ORCHESTRATE_SHOW_SLS, ORCHESTRATE_SINGLE, SLS];

/// What the orchestration and its steps tell each other.
#[derive(Default)]
struct Notes {
    /// By step: the fields that Salt's result has besides the usual ones.
    fields: RefCell<Dict>,
    reverts_on_fail: std::cell::Cell<bool>,
}

fn note(cx: &Context, name: &str, value: impl Into<Value>) {
    let (notes, Some(frame)) = (cx.job_memory::<Notes>(), cx.frame()) else { return };
    let (fields, tag) = (notes.fields.borrow(), Value::from(frame.step.tag()));
    let own = fields.lookup(&tag).and_then(|own| own.as_dict().cloned()).unwrap_or_default();
    own.insert(name, value);
    fields.insert(tag, own);
}

/// The host layer's errors are what `Writer::journalled` passes on.
fn for_host(error: Error) -> zester_host::Error {
    zester_host::Error::Refused(error.message)
}

fn listed<'a>(names: impl IntoIterator<Item = &'a zester_wire::MinionId>) -> String {
    names.into_iter().map(|name| name.as_str()).collect::<Vec<_>>().join(", ")
}

#[derive(Params)]
#[params(unsupported = "pillar_enc", no_effect = "orchestration_jid queue")]
struct Manner {
    saltenv: Option<String>,
    /// Show what would change, on the master and on the minions.
    test: Option<bool>,
    exclude: Option<Value>,
    #[param(secret)]
    pillar: Option<Dict>,
    pillarenv: Option<String>,
    /// At the first failure that no `onfail` step handles, undo every step so far on every host.
    #[param(default)]
    revert_on_fail: bool,
}

impl Manner {
    /// The results under the master's id, and whether all went well.
    fn run(self, cx: &Scope, function: &str, args: Vec<Value>, more: Dict) -> Result<(Dict, bool)> {
        let Self { saltenv, test, exclude, pillar, pillarenv, revert_on_fail } = self;
        let (notes, revert) = (cx.job_memory::<Notes>(), revert_on_fail.then_some(true));
        notes.reverts_on_fail.set(revert_on_fail);
        let given = dict! {
            "saltenv" => saltenv, "test" => test, "exclude" => exclude, "pillar" => pillar, "pillarenv" => pillarenv,
            "revert_on_fail" => revert,
        };
        let returned =
            cx.call_for_status(function, args, &more.iter().chain(given.iter().filter(|it| !it.1.is_none())).collect());
        let results = returned.value?;
        for (tag, fields) in notes.fields.take().iter() {
            let result = results.as_dict().and_then(|all| all.lookup(&tag));
            result
                .as_ref()
                .and_then(Value::as_dict)
                .zip(fields.as_dict())
                .inspect(|(result, more)| result.extend(more.iter()));
        }
        let verdict = results.as_dict().and_then(|all| all.values().next_back()?.get("rollback"));
        if let Some((verdict, said)) = verdict.as_ref().and_then(|it| Some((it.as_dict()?, it.get("comment")?))) {
            verdict.insert("comment", said.to_string().replacen("The host", "The orchestration", 1));
        }
        cx.set_retcode((returned.retcode != 0).into());
        Ok((dict! { &cx.settings.id => results }, returned.retcode == 0))
    }
}

macro_rules! orchestrations {
    ($($run:ident $name:literal),+; $($show:ident $show_name:literal),+) => {
        $(
            /// Runs SLS files on the master. `zester-run state.revert JID` undoes that, on every host.
            #[function($name)]
            fn $run(cx: &Scope, mods: Value, #[param(flatten)] manner: Manner) -> Result<Dict> {
                let (data, succeeded) = manner.run(cx, "state.sls", vec![mods], Dict::new())?;
                let (retcode, jid) = (i32::from(!succeeded), &cx.ticket().id);
                Ok(dict! { "data" => data, "outputter" => "highstate", "retcode" => retcode, "jid" => jid })
            }
        )+
        $(
            /// What an orchestration's SLS files render to.
            #[function($show_name)]
            fn $show(cx: &Scope, mods: Value, #[param(flatten)] manner: Manner) -> Result<Dict> {
                Ok(manner.run(cx, "state.show_sls", vec![mods], Dict::new())?.0)
            }
        )+
    };
}

orchestrations! {
    orchestrate "state.orchestrate", orch "state.orch", sls "state.sls";
    orchestrate_show_sls "state.orchestrate_show_sls", orch_show_sls "state.orch_show_sls"
}

/// Runs one state on the master.
#[function("state.orchestrate_single")]
fn orchestrate_single(
    cx: &Scope,
    fun: String,
    name: Value,
    #[param(flatten)] manner: Manner,
    #[param(rest)] kwargs: Dict,
) -> Result<Dict> {
    Ok(manner.run(cx, "state.single", vec![fun.into(), name], kwargs)?.0)
}

/// Runs states that are given as data on the master.
#[function("state.orchestrate_high")]
fn orchestrate_high(cx: &Scope, data: Dict, #[param(flatten)] manner: Manner) -> Result<Dict> {
    Ok(manner.run(cx, "state.high", vec![data.into()], Dict::new())?.0)
}
