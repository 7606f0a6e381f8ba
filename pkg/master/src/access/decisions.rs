//! The one place that says yes or no. What no rule allows is refused.

use std::sync::Arc;

use zester_fleet::short_form::is_state_function;
use zester_value::{Dict, Value};
use zester_wire::operator::{Client, Command, Publish, RunnerCall};
use zester_wire::{Call, Jid, Targeting};

use super::rights::{Reach, Rights, Rule};
use super::{Caller, Standing};
use crate::bus::Listener;
use crate::roster::Minion;
use crate::targeting::Unknown;
use crate::{Error, Master, Result, lock};

const SINGLE: &str = "state.single";
/// Any state takes these, and they run a command or a function of the caller's choosing.
const REACHING_FURTHER: [&str; 4] = ["onlyif", "unless", "check_cmd", "revert"];

/// The minions that a job is for.
pub struct Grant {
    pub minions: Vec<Arc<Minion>>,
    /// They are to be named, since minions that judged the target for themselves could be others.
    pub is_pinned: bool,
}

/// One way to name what a call does.
struct Reading {
    function: String,
    args: Vec<Value>,
    kwargs: Dict,
    /// Whether the right to it is enough.
    suffices: bool,
}

fn has_slot(value: &Value) -> bool {
    match value {
        Value::Dict(dict) => dict.values().any(|value| has_slot(&value)),
        Value::Str(text) => text.contains("__slot__"),
        other => other.to_vec().is_some_and(|items| items.iter().any(has_slot)),
    }
}

/// A call of one state is both `state.single` and that state, whichever way it is written.
fn readings(call: &Call) -> Vec<Reading> {
    let (mut args, kwargs) = call.split();
    let reading =
        |function: &str, args, suffices| Reading { function: function.into(), args, kwargs: kwargs.clone(), suffices };
    if is_state_function(&call.function) {
        args.insert(0, (&call.function).into());
    } else if call.function != SINGLE {
        return vec![reading(&call.function, args, true)];
    }
    let state = args.first().cloned().or_else(|| kwargs.get("fun")).unwrap_or_default().to_string();
    let stays_within = !REACHING_FURTHER.iter().any(|name| kwargs.get(name).is_some_and(|it| it.as_bool().is_none()))
        && !args.iter().chain([&kwargs.clone().into()]).any(has_slot);
    let own_args = args.iter().skip(1).cloned().chain(kwargs.get("name")).collect();
    vec![reading(&state, own_args, stays_within && is_state_function(&state)), reading(SINGLE, args, true)]
}

fn denied(caller: &Caller, what: impl std::fmt::Display) -> Error {
    let name = caller.name.as_deref().unwrap_or("this user");
    let error = Error::Denied(format!("Authorization error occurred: {name} may not {what}."));
    tracing::warn!(cause = ?error.to_string(), "request denied");
    error
}

/// Asking whether one's own job still runs needs no right.
fn is_probe(calls: &[Call], follower: Option<&Listener>) -> bool {
    let [Call { function, arguments }] = calls else { return false };
    let is_own = |jid: Jid| follower.is_some_and(|follower| lock(&follower.jobs).contains(&jid));
    function == "saltutil.find_job" && matches!(&arguments[..], [jid] if jid.to_string().parse().is_ok_and(is_own))
}

impl Master {
    /// For all but what a job or a runner holds. Blocks.
    pub(crate) fn admit_command(&self, caller: &Caller, command: &Command) -> Result<()> {
        if let Standing::User { token: Some(token), .. } = &caller.standing {
            self.holder_of(token)?;
        }
        let is_allowed = match command {
            _ if caller.is_owner() => true,
            // To have a token is the right to end it.
            Command::SignOn(_) | Command::EndToken(_) => true,
            _ if !caller.has_rights() => {
                let name = caller.name.as_deref().unwrap_or_default();
                return Err(Error::Denied(format!(
                    "permission denied: {name} has no rights here. Run this as root or as the master's user, or log in with -a"
                )));
            }
            Command::Publish(_) | Command::Run(_) | Command::Preview(_) | Command::Events => true,
            Command::Vet(_) | Command::RollOut(..) => true,
            Command::Follow(jid) | Command::Rollout(jid) => {
                let job = || Ok::<_, Error>(self.store.snapshot()?.job(jid)?.map(|record| record.job.user));
                caller.sees_all_jobs() || self.rollout(jid)?.map_or_else(job, |it| Ok(Some(it.user)))? == caller.name
            }
            Command::LatestChange(_) => caller.sees_all_jobs(),
            _ => false,
        };
        if is_allowed { Ok(()) } else { Err(denied(caller, "ask that of the master")) }
    }

    /// Also puts in the job who asked. Blocks.
    pub(crate) fn admit_job(&self, caller: &Caller, job: &mut Publish, follower: Option<&Listener>) -> Result<Grant> {
        let caller = &self.behind_sudo(caller, &job.user);
        job.user = caller.name.clone().unwrap_or_else(|| job.user.clone());
        if !caller.is_owner() {
            // Minions believe the other fields, such as the `id` of a peer that asks.
            job.extra = job.extra.iter().filter(|(name, _)| *name == "metadata").collect();
            let is_own = |jid: &Jid| follower.is_some_and(|follower| lock(&follower.jobs).contains(jid));
            let record = job.continues.as_ref().map(|jid| self.store.snapshot()?.job(jid)).transpose()?.flatten();
            if job.continues.as_ref().is_some_and(|jid| !is_own(jid))
                || record.is_some_and(|it| it.job.user != job.user)
            {
                return Err(denied(caller, "add to another's job"));
            }
        }
        if let Standing::Peer { id, .. } = &caller.standing {
            job.extra.insert("id", id);
            job.target = crate::targeting::without_pillar_patterns(job.target.clone());
        }
        let everyone = || Ok(Grant { minions: self.matching(&job.target, Unknown::Matches)?, is_pinned: false });
        if is_probe(&job.calls, follower) {
            return everyone();
        }
        let calls: Vec<_> = job.calls.iter().map(readings).collect();
        self.refuse_barred(caller, &job.user, calls.iter().flatten().map(|reading| reading.function.as_str()))?;
        let Some(rights) = caller.rights() else { return everyone() };
        let is_peer = matches!(caller.standing, Standing::Peer { .. });
        let allowing = |readings: &[Reading]| {
            let allows = |rule: &Rule, it: &Reading| it.suffices && rule.allows(&it.function, &it.args, &it.kwargs);
            let rules = rights.rules.iter().filter(|rule| readings.iter().any(|reading| allows(rule, reading)));
            rules.map(|rule| rule.reach.clone()).collect::<Vec<_>>()
        };
        let reaches: Vec<_> = calls.iter().map(|readings| allowing(readings)).collect();
        let is_unbounded = reaches.iter().all(|reaches| reaches.contains(&Reach::AnyMinion));
        let grant = match (is_peer || !is_unbounded) && self.needs_minion_data(&job.target)? {
            true => Grant { minions: self.matching(&job.target, Unknown::DoesNotMatch)?, is_pinned: true },
            false => everyone()?,
        };
        for (readings, reaches) in calls.iter().zip(&reaches) {
            let function = readings.first().map_or("", |reading| &reading.function);
            if (is_peer && function.starts_with("publish.")) || !self.covers(reaches, &grant.minions) {
                return Err(denied(caller, format_args!("call {function} with these arguments on this target")));
            }
        }
        Ok(grant)
    }

    /// No right covers a target that matches nothing.
    fn covers(&self, reaches: &[Reach], minions: &[Arc<Minion>]) -> bool {
        reaches.iter().any(|reach| match reach {
            Reach::AnyMinion => true,
            Reach::Minions(target) if !minions.is_empty() => {
                let within =
                    self.matching_among(minions.to_vec(), &Targeting::new(target, "compound"), Unknown::DoesNotMatch);
                within.is_ok_and(|within| within.len() == minions.len())
            }
            _ => false,
        })
    }

    fn behind_sudo(&self, caller: &Caller, user: &str) -> Caller {
        let access = &self.settings.access;
        let is_bound = caller.name.is_none() && access.sudo_acl && !access.publisher_acl.is_empty();
        match user.strip_prefix("sudo_").filter(|_| is_bound) {
            Some(real) => Caller::user(user.into(), self.access.rights_of_local(real), None),
            None => caller.clone(),
        }
    }

    /// `publisher_acl_blacklist`, which holds for root too.
    fn refuse_barred<'a>(
        &self,
        caller: &Caller,
        user: &str,
        mut functions: impl Iterator<Item = &'a str>,
    ) -> Result<()> {
        let caller = &Caller { name: Some(user.into()), ..caller.clone() };
        if self.access.barred_users.iter().any(|barred| barred.matches(user)) {
            return Err(denied(caller, "publish jobs, as `publisher_acl_blacklist` says"));
        }
        match functions.find(|function| self.access.barred_functions.iter().any(|barred| barred.matches(function))) {
            Some(function) => Err(denied(caller, format_args!("call {function}, as `publisher_acl_blacklist` says"))),
            None => Ok(()),
        }
    }

    pub(crate) fn admit_runner(&self, caller: &Caller, runner: &RunnerCall) -> Result<()> {
        let ((args, kwargs), function) = (runner.call.split(), &runner.call.function);
        let allows = |rights: &Arc<Rights>| rights.allow_runner(runner.client, function, &args, &kwargs);
        if caller.rights().is_none_or(allows) {
            return Ok(());
        }
        Err(denied(caller, format_args!("call {} with these arguments", runner.qualified_name())))
    }
}

impl Caller {
    /// Whether other users' jobs and returns are open to it, as they are to whoever may look any job up.
    pub fn sees_all_jobs(&self) -> bool {
        self.rights().is_none_or(|rights| rights.allow_runner(Client::Runner, "jobs.lookup_jid", &[], &Dict::new()))
    }
}
