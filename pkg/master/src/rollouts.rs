//! The roll-outs: admitting them, keeping their records, and a thread for each that is not over.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use zester_fleet::rollout::{self, Driver, Ledger, named};
use zester_fleet::{BatchSize, Patience};
use zester_wire::operator::{Behalf, Operator, OperatorError, Publish, Rollout, RolloutPlan, Stage};
use zester_wire::secrets::Secrets;
use zester_wire::{Call, Jid, MinionId, Targeting};

use crate::access::Caller;
use crate::bus::Listener;
use crate::event::Event;
use crate::jobs::applies_states;
use crate::store::Shelf;
use crate::targeting::Unknown;
use crate::{Error, Master, Result, lock};

const ROLLOUTS: Shelf<Rollout> = Shelf::new("rollout 1");

/// Those that are not over, each with its flag for an abort.
#[derive(Default)]
pub struct Rollouts(Mutex<BTreeMap<Jid, (Rollout, Arc<AtomicBool>)>>);

struct Books {
    master: Arc<Master>,
    behalf: Behalf,
}

impl Ledger for Books {
    fn save(&self, rollout: &Rollout) -> Result<(), String> {
        let (master, id) = (&self.master, &rollout.id);
        let saved = master.store.shelve(ROLLOUTS, id.to_string(), rollout).and_then(|receipt| receipt.wait());
        let mut open = lock(&master.rollouts.0);
        match open.get_mut(id) {
            Some(_) if rollout.stage.is_over() && saved.is_ok() => drop(open.remove(id)),
            Some((shown, _)) => shown.clone_from(rollout),
            None => {}
        }
        drop(open);
        let (tag, cause) = (format!("salt/rollout/{id}/{}", rollout.stage.name()), master.bus.reactor.cause_of(id));
        master.bus.emit(|| Event::Fired { tag: &tag, data: rollout.summary(), cause: cause.as_ref() });
        tracing::info!(%id, "{}", rollout.verdict());
        saved.map(drop).map_err(|error| error.to_string())
    }

    fn connect(&self) -> Result<Operator, OperatorError> {
        let mut operator = Operator::connect(&self.master.settings.sock_dir)?;
        operator.act_for(self.behalf.clone()).map(|()| operator)
    }
}

fn refuse<T>(cause: impl std::fmt::Display) -> Result<T> {
    Err(Error::Refused(format!("The roll-out is refused, and no host was changed: {cause}.")))
}

impl Master {
    /// All that can be known to be wrong is refused here. Blocks.
    pub(crate) fn roll_out(
        self: &Arc<Self>,
        mut job: Publish,
        plan: RolloutPlan,
        caller: &Caller,
        follower: &Listener,
    ) -> Result<Jid> {
        job.must_be_revertible = true;
        let members = self.admit_job(caller, &mut job, None)?.minions;
        let call = match &job.calls[..] {
            [call] if applies_states(call) && call.keywords().get("journal").is_none_or(|it| it.is_true()) => {
                call.clone()
            }
            _ => return refuse("it takes one call that applies states, with neither test=True nor journal=False"),
        };
        let hosts: Vec<_> = members.iter().map(|minion| minion.id.clone()).collect();
        let waves = rollout::split(&plan.waves, &hosts).or_else(refuse)?;
        plan.batch
            .as_ref()
            .map(|size| size.parse::<BatchSize>())
            .transpose()
            .or_else(|cause| refuse(format!("batch: {cause}")))?;
        self.check_hosts(&job.target, &hosts)?;
        self.check_verify(&call, &plan.verify)?;
        // Its own reverts are the master's doing, which only the blacklist can stop.
        let check = (!plan.verify.is_empty()).then(|| (caller.clone(), rollout::check(&call, &plan.verify.join(","))));
        for (caller, call) in
            check.into_iter().chain([(Caller::master(&job.user), Call::new("state.revert", Vec::new()))])
        {
            self.admit_job(&caller, &mut Publish { calls: vec![call], continues: None, ..job.clone() }, None)?;
        }
        job.target = Targeting::list(&hosts);
        let (able, presence) = (self.able(&job, &members)?, self.presence());
        let is_away = |host: &&MinionId| able.as_ref().unwrap_or(&presence.connected).binary_search(host).is_err();
        if hosts.iter().any(|host| is_away(&host)) {
            return refuse(format!("these minions do not answer: {}", named(hosts.iter().filter(is_away))));
        }

        let (id, mut secrets) = (job.continues.take().unwrap_or_else(|| self.jobs.new_jid()), Secrets::default());
        let call = secrets.take_from(&job.calls).pop().unwrap_or(call);
        let (changed, silent, checks, cause, left, log) = Default::default();
        let (user, has_secrets, stage) = (job.user.clone(), !secrets.is_empty(), Stage::Applying);
        let rollout = Rollout {
            id: id.clone(),
            user,
            call,
            has_secrets,
            plan,
            waves,
            wave: 0,
            stage,
            changed,
            silent,
            checks,
            cause,
            left,
            log,
        };
        let aborted = self.hold_hosts(&rollout)?;
        let saved = self.store.shelve(ROLLOUTS, id.to_string(), &rollout).and_then(|receipt| receipt.wait());
        lock(&follower.jobs).insert(id.clone());
        self.bus.reactor.note(&id, caller.cause.as_ref());
        saved.and_then(|_| self.drive(rollout, Some(job), aborted)).inspect_err(|_| {
            lock(&self.rollouts.0).remove(&id);
            self.store.unshelve(ROLLOUTS, id.to_string());
        })?;
        Ok(id)
    }

    fn check_hosts(&self, target: &Targeting, hosts: &[MinionId]) -> Result<()> {
        let known: BTreeSet<_> =
            self.matching(target, Unknown::DoesNotMatch)?.iter().map(|minion| minion.id.clone()).collect();
        let (unknown, unsure): (_, Vec<_>) =
            (self.unknown_names(target)?, hosts.iter().filter(|host| !known.contains(*host)).collect());
        match () {
            () if !unknown.is_empty() => refuse(format!("the master has no accepted key for {}", named(&unknown))),
            () if hosts.is_empty() => refuse("no minion matches the target"),
            () if !unsure.is_empty() => refuse(format!(
                "the master cannot tell whether {} match; `saltutil.refresh_pillar` sends it their grains",
                named(unsure)
            )),
            () => Ok(()),
        }
    }

    /// Without `saltenv` a minion may have one of its own, so any environment will do.
    fn check_verify(&self, call: &Call, names: &[String]) -> Result<()> {
        let asked = call.keywords().get("saltenv").filter(|name| name.is_true());
        let environments = asked.map_or_else(|| self.files.environments(), |name| Ok(vec![name.to_string()]))?;
        for name in names {
            let paths = [".sls", "/init.sls"].map(|ending| name.replace('.', "/") + ending);
            let found =
                environments.iter().flat_map(|saltenv| paths.iter().map(move |path| self.files.has(path, saltenv)));
            if !found.collect::<Result<Vec<_>>>()?.contains(&true) {
                return refuse(format!("there is no SLS '{name}' to verify with"));
            }
        }
        Ok(())
    }

    fn hold_hosts(&self, rollout: &Rollout) -> Result<Arc<AtomicBool>> {
        let (mut open, wanted) = (lock(&self.rollouts.0), BTreeSet::from_iter(rollout.held()));
        for (other, _) in open.values() {
            let shared: Vec<_> = other.held().into_iter().filter(|host| wanted.contains(host)).collect();
            if !shared.is_empty() {
                return refuse(format!("the roll-out {} holds {}", other.id, named(&shared)));
            }
        }
        Ok(open.entry(rollout.id.clone()).or_insert((rollout.clone(), Arc::default())).1.clone())
    }

    fn drive(self: &Arc<Self>, rollout: Rollout, job: Option<Publish>, aborted: Arc<AtomicBool>) -> Result<()> {
        let timeout = rollout.plan.timeout.unwrap_or(self.settings.timeout);
        let patience = Patience { timeout, gather_timeout: self.settings.gather_job_timeout };
        let ledger = Books {
            master: self.clone(),
            behalf: Behalf { user: rollout.user.clone(), job: Some(rollout.id.clone()) },
        };
        let driver = Driver { rollout, job, patience, aborted, ledger };
        Ok(std::thread::Builder::new().name("rollout".into()).stack_size(16 << 20).spawn(|| driver.run()).map(drop)?)
    }

    /// Takes hold of the hosts of those that an earlier master left. Blocks.
    pub(crate) fn recall_rollouts(&self) -> Result<()> {
        let open = self.store.snapshot()?.all_shelved(ROLLOUTS)?.into_iter().filter(|(_, it)| !it.stage.is_over());
        lock(&self.rollouts.0).extend(open.map(|(_, rollout)| (rollout.id.clone(), (rollout, Arc::default()))));
        Ok(())
    }

    /// Call it once, when the operator's socket is bound and has not been served.
    pub(crate) fn resume_rollouts(self: &Arc<Self>) -> Result<()> {
        let open: Vec<_> = lock(&self.rollouts.0).values().cloned().collect();
        open.into_iter().try_for_each(|(rollout, aborted)| self.drive(rollout, None, aborted))
    }

    /// Blocks.
    pub(crate) fn rollout(&self, id: &Jid) -> Result<Option<Rollout>> {
        let open = lock(&self.rollouts.0).get(id).map(|(rollout, _)| rollout.clone());
        if open.is_some() { Ok(open) } else { self.store.snapshot()?.shelved(ROLLOUTS, id.as_str()) }
    }

    /// Blocks.
    pub(crate) fn all_rollouts(&self) -> Result<Vec<Rollout>> {
        Ok(self.store.snapshot()?.all_shelved(ROLLOUTS)?.into_iter().map(|(_, rollout)| rollout).collect())
    }

    pub(crate) fn abort_rollout(&self, id: &Jid) -> bool {
        let open = lock(&self.rollouts.0);
        open.get(id)
            .filter(|(rollout, _)| rollout.stage.goes_forward())
            .map(|(_, aborted)| aborted.store(true, Relaxed))
            .is_some()
    }

    /// Blocks.
    pub(crate) fn prune_rollouts(&self, oldest: &Jid) -> Result<()> {
        let old = self.all_rollouts()?.into_iter().filter(|rollout| rollout.stage.is_over() && rollout.id < *oldest);
        old.for_each(|rollout| drop(self.store.unshelve(ROLLOUTS, rollout.id.to_string())));
        Ok(())
    }
}
