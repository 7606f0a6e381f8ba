//! The journal's record of a job that a step sent. The minions' own journals have what it changed.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use zester_fleet::undo::{Manner, Undone, may_have_changed};
use zester_fleet::{Answers, Order};
use zester_host::undo::{Reverted, Reverting, Sort, Touched, Undo};
use zester_state::prelude::*;
use zester_wire::operator::{Client, RunnerCall, RunnerEnd};
use zester_wire::{Jid, MinionId};

use super::{Notes, for_host, note};
use crate::Seat;
use crate::calling::{Sending, unless_rolled_back};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    /// A minion that has no run of it changed nothing.
    States,
    /// A minion that has no run of it may have changed anything, as a command does.
    Function,
    /// It has a journal of its own on the master.
    Orchestration,
}

#[derive(Serialize, Deserialize)]
pub struct Sent {
    config_dir: PathBuf,
    work: Work,
    function: String,
    /// Unknown only for an orchestration that was cut short.
    jid: Option<Jid>,
    /// Those that it may have changed. Unknown if the step was cut short.
    minions: Option<Vec<MinionId>>,
}

impl Sent {
    fn new(cx: &Context, work: Work, function: &str, jid: Option<Jid>) -> Self {
        Self { config_dir: cx.settings.config_dir.clone(), work, function: function.into(), jid, minions: None }
    }

    /// Records the job, and then sends it.
    pub fn job(cx: &Context, host: Writer, work: Work, sending: &Sending, mut order: Order) -> Result<Answers> {
        let mut follower = Seat::of(cx)?.follower(sending.timeout)?;
        let jid = follower.operator.new_jid()?;
        let function = order.job.calls.first().map(|call| call.function.clone()).unwrap_or_default();
        order.job.continues = Some(jid.clone());
        order.job.must_be_revertible = cx.job_memory::<Notes>().reverts_on_fail.get();
        let answers = host.journalled(Self::new(cx, work, &function, Some(jid)), |record| {
            let answers = follower.gather(order).map_err(|error| for_host(error.into()))?;
            let counts = |answer| if work == Work::States { may_have_changed(answer) } else { answer.may_have_run() };
            record.minions = Some(answers.by_minion.iter().filter(|it| counts(it.1)).map(|it| it.0.clone()).collect());
            Ok(answers)
        })?;
        answers.jid.iter().for_each(|jid| note(cx, "__jid__", jid));
        unless_rolled_back(answers)
    }

    /// `run` gives the id of the orchestration that it ran.
    pub fn orchestration<T>(cx: &Context, host: Writer, run: impl FnOnce() -> Result<(Jid, T)>) -> Result<T> {
        Ok(host.journalled(Self::new(cx, Work::Orchestration, "state.orchestrate", None), |record| {
            let (jid, returned) = run().map_err(for_host)?;
            record.jid = Some(jid);
            Ok(returned)
        })?)
    }

    fn undo_on_minions(&self, seat: &Seat, jid: &Jid, manner: Manner) -> Result<Reverted> {
        let mut follower = seat.follower(None)?;
        let minions = match &self.minions {
            Some(minions) => minions.clone(),
            None => follower.operator.job(jid)?.map(|record| record.minions).unwrap_or_default(),
        };
        if minions.is_empty() {
            return Ok(Reverted::Already);
        }
        let (mut done, mut stays, mut failures) = (Vec::new(), Vec::new(), Vec::new());
        for (minion, undone) in follower.undo(jid, &minions, manner)? {
            match undone {
                Undone::Done { restored, stays: left } => {
                    done.extend(
                        (!restored.is_empty()).then(|| format!("Reverted on {minion}: {}", restored.join(", "))),
                    );
                    stays.extend((!left.is_empty()).then(|| format!("{} on {minion}", left.join(", "))));
                }
                Undone::NoRun if self.work == Work::States => {}
                Undone::NoRun => stays.push(format!("whatever {} did on {minion}", self.function)),
                Undone::Unable => stays.push(format!("job {jid} on {minion}, which keeps no journal")),
                Undone::Failed(steps) => failures.extend(steps.iter().map(|step| format!("on {minion}, {step}"))),
                Undone::Unreachable => failures.push(format!("{minion} does not answer")),
            }
        }
        if failures.is_empty() {
            return Ok(Reverted::in_part(done, stays));
        }
        fail!("{}", failures.into_iter().chain(done).collect::<Vec<_>>().join("\n"))
    }

    fn undo_on_master(seat: &Seat, jid: &Jid, Manner { test, force }: Manner) -> Result<Reverted> {
        let revert = RunnerCall::new(
            Client::Runner,
            "state.revert",
            vec![jid.into()],
            &dict! { "test" => test, "force" => force },
        );
        let value = RunnerEnd::within(&seat.follower(None)?.run_on_master(revert, None)?.1.unwrap_or_default()).value;
        let results = value.get("data").and_then(|data| data.as_dict()?.values().next());
        match Undone::of_results(&results.unwrap_or(value)) {
            Undone::Done { restored, stays } => {
                let done = (!restored.is_empty()).then(|| format!("Reverted in {jid}: {}", restored.join(", ")));
                Ok(Reverted::in_part(done.into_iter().collect(), stays))
            }
            Undone::Failed(steps) => fail!("{}", steps.join("\n")),
            _ => Ok(Reverted::Already),
        }
    }
}

impl Undo for Sent {
    const KIND: &'static str = "sent-job";

    fn subject(&self) -> String {
        self.jid.as_ref().map_or_else(|| self.function.clone(), |jid| format!("job {jid} ({})", self.function))
    }

    fn touched(&self) -> Vec<Touched> {
        let is_idle = self.minions.as_ref().is_some_and(Vec::is_empty);
        (!is_idle).then(|| Sort::Other.whole(self.subject(), "sent")).into_iter().collect()
    }

    fn revert(&self, reverting: &Reverting) -> zester_host::Result<Reverted> {
        let Some(jid) = &self.jid else {
            return Ok(Reverted::NotRevertible(
                "an orchestration that was cut short; `zester-run state.runs` has its id".into(),
            ));
        };
        let (seat, manner) = (
            Seat::beside(&self.config_dir).map_err(for_host)?,
            Manner { test: reverting.test, force: reverting.force },
        );
        match self.work {
            Work::Orchestration => Self::undo_on_master(&seat, jid, manner),
            _ => self.undo_on_minions(&seat, jid, manner),
        }
        .map_err(for_host)
    }
}
