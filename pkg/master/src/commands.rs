//! What the master does for each command on the operator's socket.

use std::sync::Arc;

use zester_value::Dict;
use zester_wire::operator::{self, Command, HOOK_TAG, MinionData, Notice, Reply};
use zester_wire::{MinionId, Targeting};

use crate::access::Caller;
use crate::allowance::EACH_SECOND;
use crate::bus::{Listener, Watch};
use crate::cluster::Question;
use crate::event::{Event, MAX_TAG};
use crate::store::Data;
use crate::targeting::Unknown;
use crate::{Error, Master, Result, lock};

impl From<MinionData> for Data {
    fn from(data: MinionData) -> Self {
        match data {
            MinionData::Grains => Self::Grains,
            MinionData::Pillar => Self::Pillar,
            MinionData::Mine => Self::Mine,
        }
    }
}

impl Master {
    /// Blocks.
    pub(crate) fn obey(self: &Arc<Self>, command: Command, caller: &mut Caller, operator: &Listener) -> Result<Reply> {
        self.admit_command(caller, &command)?;
        let may_rotate = !matches!(command, Command::KeysChanged { rotate: false });
        self.refresh_roster(may_rotate && self.settings.rotate_aes_key)?;
        let done = |()| Reply::Done;
        Ok(match command {
            Command::Publish(publish) => Reply::Published(self.publish(publish, caller, Some(operator))?),
            Command::Follow(jid) => {
                lock(&operator.jobs).insert(jid.clone());
                self.cluster.iter().for_each(|cluster| cluster.declare_interest());
                let earlier = self.store.snapshot()?.returns(&jid)?;
                earlier.into_iter().for_each(|answer| operator.reply(&Reply::Notice(Notice::Return(answer))));
                Reply::Done
            }
            Command::Preview(target) => Reply::Minions(self.ids(&target, Unknown::DoesNotMatch)?),
            Command::LatestChange(target) => Reply::Job(
                self.store.snapshot()?.latest_change(&self.ids(&target, Unknown::Matches)?.into_iter().collect())?,
            ),
            Command::Job(jid) => Reply::Job(self.store.snapshot()?.job(&jid)?),
            Command::Returns(jid) => Reply::Returns(self.store.snapshot()?.returns(&jid)?),
            Command::Jobs => Reply::Jobs(self.store.snapshot()?.jobs()?),
            Command::Grains(target) => Reply::Grains(self.cached(Data::Grains, &target, Unknown::Matches)?),
            Command::Cached(data, target) => Reply::Data(self.cached(data.into(), &target, Unknown::DoesNotMatch)?),
            Command::Uncache { data, target, key } => done(self.uncache(data.into(), &target, key)?),
            Command::Mine { target, functions } => Reply::Data(self.read_mine(&target, &functions, None)?),
            Command::PillarCache { target, pillarenv } => {
                Reply::Data(self.show_pillar_cache(&self.matching(&target, Unknown::DoesNotMatch)?, pillarenv)?)
            }
            Command::ClearPillarCache { target, pillarenv } => {
                done(self.clear_pillar_cache(&target, pillarenv.as_deref())?)
            }
            Command::ForgetListings(environments) => Reply::Names(self.files.forget_listings(&environments)),
            Command::Presence => Reply::Presence(self.presence()),
            Command::Events => {
                let own_jobs = caller.name.clone().filter(|_| !caller.sees_all_jobs());
                *lock(&operator.watch) = own_jobs.map_or(Watch::All, |user| Watch::JobsOf(user, Default::default()));
                self.ask_others(|| Question::Watch);
                Reply::Done
            }
            Command::Fire(event) => done(self.fire(event, caller)?),
            Command::KeysChanged { .. } => Reply::Done,
            Command::Keys => Reply::Keys(self.all_keys()?),
            Command::ChangeKeys(changes) => done(self.change_keys(changes, caller)?),
            Command::Vet(mut job) => {
                let members = self.admit_job(caller, &mut job, Some(operator))?.minions;
                done(self.able(&job, &members).map(drop)?)
            }
            Command::RollOut(job, plan) => Reply::Jid(self.roll_out(job, plan, caller, operator)?),
            Command::Rollout(id) => Reply::Rollouts(self.rollout(&id)?.into_iter().collect()),
            Command::Rollouts => Reply::Rollouts(self.all_rollouts()?),
            Command::AbortRollout(id) => Reply::Changed(self.abort_rollout(&id)?),
            Command::Reactors => Reply::Reactors(self.bus.reactor.rules.all()),
            Command::SetReactor { tag, files } => {
                let is_changed = self.bus.reactor.rules.set(&tag, files.clone())?;
                self.tell_others(|| Question::SetReactor { tag, files })?;
                Reply::Changed(is_changed)
            }
            Command::CopyStore => done(self.store.leave_copy()?),
            Command::NewJid => Reply::Jid(self.jobs.new_jid()),
            Command::Run(runner) => Reply::Running(self.start_runner(runner, caller, Some(operator))?.0),
            Command::BeginRun(runner) => Reply::Running(self.begin_run(runner, caller)?),
            Command::EndRun(job, end) => done(self.end_run(&job, end)?),
            Command::ActFor(behalf) => {
                caller.cause = behalf.job.and_then(|jid| self.bus.reactor.cause_of(&jid));
                caller.name = Some(behalf.user);
                Reply::Done
            }
            Command::EndToken(token) => Reply::Changed(self.end_token(&token)?),
            Command::SignOn(_) => return Err(Error::Refused("a login is the connection's to handle".into())),
        })
    }

    fn ids(&self, target: &Targeting, unknown: Unknown) -> Result<Vec<MinionId>> {
        Ok(self.matching(target, unknown)?.iter().map(|minion| minion.id.clone()).collect())
    }

    fn cached(&self, data: Data, target: &Targeting, unknown: Unknown) -> Result<Dict> {
        let (snapshot, ids) = (self.store.snapshot()?, self.ids(target, unknown)?);
        ids.iter().zip(snapshot.data(data, &ids)).map(|(id, value)| Ok((id, value?))).collect()
    }

    fn uncache(&self, data: Data, target: &Targeting, key: Option<String>) -> Result<()> {
        let forget = |id| match key.clone() {
            Some(key) => self.store.edit_mine(id, move |mine| drop(mine.remove(&key))),
            None => self.store.forget(data, id),
        };
        let receipts: Vec<_> = self.ids(target, Unknown::DoesNotMatch)?.into_iter().map(forget).collect();
        receipts.into_iter().try_for_each(|receipt| receipt.wait().map(drop))
    }

    fn clear_pillar_cache(&self, target: &Targeting, pillarenv: Option<&str>) -> Result<()> {
        let minions = self.ids(target, Unknown::DoesNotMatch)?;
        self.clear_own_pillar_cache(&minions, pillarenv)?;
        self.tell_others(|| Question::ClearPillarCache { minions, pillarenv: pillarenv.map(Into::into) })
    }

    pub(crate) fn clear_own_pillar_cache(&self, minions: &[MinionId], pillarenv: Option<&str>) -> Result<()> {
        let Some(cache) = &self.pillar_cache else { return Ok(()) };
        minions.iter().try_for_each(|id| cache.clear(id, pillarenv))
    }

    fn fire(&self, event: operator::Event, caller: &Caller) -> Result<()> {
        if event.tag.is_empty() || event.tag.len() > MAX_TAG || event.tag.contains(char::is_control) {
            return Err(Error::Refused(format!("a tag is 1 to {MAX_TAG} bytes of printable text")));
        }
        if event.tag.starts_with(HOOK_TAG) && !lock(&self.hooks).take() {
            return Err(Error::Busy(format!("webhooks are called more than {EACH_SECOND} times a second")));
        }
        let data = event.data.as_dict().cloned().unwrap_or_default();
        self.bus.emit(|| Event::Fired { tag: &event.tag, data, cause: caller.cause.as_ref() });
        Ok(())
    }
}
