//! The roll-outs: admitting them, keeping their records, and a thread for each that is not over.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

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

pub const ROLLOUTS: Shelf<Rollout> = Shelf::new("rollout 1");
const BETWEEN_TRIES: Duration = Duration::from_millis(250);
const TAKEN_OVER: &str = "another master has taken the roll-out over";

/// Those that this master drives.
#[derive(Default)]
pub struct Rollouts(Mutex<BTreeMap<Jid, (Rollout, Signals)>>);

/// To a roll-out's thread.
#[derive(Clone, Default)]
pub struct Signals {
    aborted: Arc<AtomicBool>,
    /// Another master drives it now.
    lost: Arc<AtomicBool>,
}

impl Signals {
    pub fn abort(&self) {
        self.aborted.store(true, Relaxed);
    }

    pub fn lose(&self) {
        self.lost.store(true, Relaxed);
        self.abort();
    }
}

impl Rollouts {
    pub fn ids(&self) -> Vec<String> {
        lock(&self.0).keys().map(Jid::to_string).collect()
    }

    pub fn signals(&self, id: &Jid) -> Option<Signals> {
        lock(&self.0).get(id).map(|(_, signals)| signals.clone())
    }
}

struct Books {
    master: Arc<Master>,
    behalf: Behalf,
    signals: Signals,
    /// How often it has been saved in a shared database.
    step: Cell<i64>,
}

impl Books {
    /// It waits for a shared database: until that answers, another master may be going the other way.
    fn store(&self, rollout: &Rollout) -> Result<()> {
        let Some(cluster) = &self.master.cluster else {
            return self.master.store.shelve(ROLLOUTS, rollout.id.to_string(), rollout)?.wait().map(drop);
        };
        self.step.update(|step| step + 1);
        loop {
            match cluster.save_rollout(rollout, self.step.get()) {
                Ok(true) => return Ok(()),
                Ok(false) => {
                    self.signals.lose();
                    return Err(Error::Refused(TAKEN_OVER.into()));
                }
                Err(Error::Database(_)) => std::thread::sleep(BETWEEN_TRIES),
                Err(error) => return Err(error),
            }
        }
    }
}

impl Drop for Books {
    fn drop(&mut self) {
        if let Some(id) = self.behalf.job.as_ref().filter(|_| !self.is_in_charge()) {
            tracing::warn!(%id, "{TAKEN_OVER}");
            lock(&self.master.rollouts.0).remove(id);
        }
    }
}

impl Ledger for Books {
    fn save(&self, rollout: &Rollout) -> Result<(), String> {
        let (master, id) = (&self.master, &rollout.id);
        let saved = self.store(rollout).map_err(|error| error.to_string());
        if !self.is_in_charge() {
            return saved;
        }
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
        saved
    }

    fn is_in_charge(&self) -> bool {
        !self.signals.lost.load(Relaxed)
    }

    fn connect(&self) -> Result<Operator, OperatorError> {
        let mut operator = Operator::connect(&self.master.settings.sock_dir)?;
        operator.act_for(self.behalf.clone()).map(|()| operator)
    }
}

fn refuse<T>(cause: impl std::fmt::Display) -> Result<T> {
    Err(Error::Refused(format!("The roll-out is refused, and no host was changed: {cause}.")))
}

fn check_apart(other: &Rollout, wanted: &BTreeSet<MinionId>) -> Result<()> {
    let shared: Vec<_> = other.held().into_iter().filter(|host| wanted.contains(host)).collect();
    if shared.is_empty() { Ok(()) } else { refuse(format!("the roll-out {} holds {}", other.id, named(&shared))) }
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
        self.cluster.iter().try_for_each(|cluster| cluster.database.check_is_up()).or_else(refuse)?;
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
        let wanted = BTreeSet::from_iter(rollout.held());
        let signals = self.hold_hosts(&rollout, &wanted)?;
        let saved = match &self.cluster {
            Some(cluster) => cluster.add_rollout(&rollout, |other| check_apart(other, &wanted)),
            None => self.store.shelve(ROLLOUTS, id.to_string(), &rollout).and_then(|receipt| receipt.wait()).map(drop),
        };
        lock(&follower.jobs).insert(id.clone());
        self.bus.reactor.note(&id, caller.cause.as_ref());
        saved.and_then(|()| self.drive(rollout, Some(job), signals, 0)).inspect_err(|_| {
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

    fn hold_hosts(&self, rollout: &Rollout, wanted: &BTreeSet<MinionId>) -> Result<Signals> {
        let mut open = lock(&self.rollouts.0);
        open.values().try_for_each(|(other, _)| check_apart(other, wanted))?;
        Ok(open.entry(rollout.id.clone()).or_insert((rollout.clone(), Signals::default())).1.clone())
    }

    /// From another master, as of that `step`.
    pub(crate) fn adopt_rollout(self: &Arc<Self>, rollout: Rollout, step: i64, is_aborted: bool) -> Result<()> {
        let (id, signals) =
            (rollout.id.clone(), Signals { aborted: Arc::new(is_aborted.into()), ..Signals::default() });
        lock(&self.rollouts.0).insert(id.clone(), (rollout.clone(), signals.clone()));
        self.drive(rollout, None, signals, step).inspect_err(|_| drop(lock(&self.rollouts.0).remove(&id)))
    }

    /// Keeps a master that was cut off from sending the rest of a wave which another has since reverted. Blocks.
    pub(crate) fn check_still_drives(&self, id: &Jid) -> Result<()> {
        match self.cluster.as_ref().zip(self.rollouts.signals(id)) {
            Some((cluster, _)) if !cluster.drives(id)? => Err(Error::Refused(TAKEN_OVER.into())),
            _ => Ok(()),
        }
    }

    fn drive(self: &Arc<Self>, rollout: Rollout, job: Option<Publish>, signals: Signals, step: i64) -> Result<()> {
        let timeout = rollout.plan.timeout.unwrap_or(self.settings.timeout);
        let patience = Patience { timeout, gather_timeout: self.settings.gather_job_timeout };
        let ledger = Books {
            master: self.clone(),
            behalf: Behalf { user: rollout.user.clone(), job: Some(rollout.id.clone()) },
            signals: signals.clone(),
            step: step.into(),
        };
        let driver = Driver { rollout, job, patience, aborted: signals.aborted, ledger };
        crate::start_thread("rollout", || driver.run())
    }

    /// Takes hold of the hosts of those that an earlier master left. Blocks.
    pub(crate) fn recall_rollouts(&self) -> Result<()> {
        let open = self.store.snapshot()?.all_shelved(ROLLOUTS)?.into_iter().filter(|(_, it)| !it.stage.is_over());
        lock(&self.rollouts.0).extend(open.map(|(_, rollout)| (rollout.id.clone(), (rollout, Signals::default()))));
        Ok(())
    }

    /// Call it once, when the operator's socket is bound and has not been served.
    pub(crate) fn resume_rollouts(self: &Arc<Self>) -> Result<()> {
        let open: Vec<_> = lock(&self.rollouts.0).values().cloned().collect();
        open.into_iter().try_for_each(|(rollout, signals)| self.drive(rollout, None, signals, 0))
    }

    /// Blocks.
    pub(crate) fn rollout(&self, id: &Jid) -> Result<Option<Rollout>> {
        let open = lock(&self.rollouts.0).get(id).map(|(rollout, _)| rollout.clone());
        match &self.cluster {
            _ if open.is_some() => Ok(open),
            Some(cluster) => Ok(cluster.rollouts(Some(id))?.pop()),
            None => self.store.snapshot()?.shelved(ROLLOUTS, id.as_str()),
        }
    }

    /// Blocks.
    pub(crate) fn all_rollouts(&self) -> Result<Vec<Rollout>> {
        match &self.cluster {
            Some(cluster) => cluster.rollouts(None),
            None => Ok(self.store.snapshot()?.all_shelved(ROLLOUTS)?.into_iter().map(|(_, rollout)| rollout).collect()),
        }
    }

    /// Whether it was still going forward. Blocks.
    pub(crate) fn abort_rollout(&self, id: &Jid) -> Result<bool> {
        if !self.rollout(id)?.is_some_and(|rollout| rollout.stage.goes_forward()) {
            return Ok(false);
        }
        self.cluster.iter().try_for_each(|cluster| cluster.abort_rollout(id))?;
        self.rollouts.signals(id).inspect(Signals::abort);
        Ok(true)
    }

    /// Blocks.
    pub(crate) fn prune_rollouts(&self, oldest: &Jid) -> Result<()> {
        if let Some(cluster) = &self.cluster {
            return cluster.prune_rollouts(oldest);
        }
        let old = self.all_rollouts()?.into_iter().filter(|rollout| rollout.stage.is_over() && rollout.id < *oldest);
        old.for_each(|rollout| drop(self.store.unshelve(ROLLOUTS, rollout.id.to_string())));
        Ok(())
    }
}
