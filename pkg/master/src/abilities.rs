//! Keeps a safety argument from a minion that would ignore it, and so apply for real.
//!
//! The daemon itself is asked. Cached grains would not do: `salt-call` and `zester-call` send theirs under the same id.

use std::sync::Arc;
use std::time::{Duration, Instant};

use zester_config::SAFETY_FEATURES;
use zester_fleet::rollout::named;
use zester_fleet::short_form::is_state_function;
use zester_value::Value;
use zester_wire::operator::Publish;
use zester_wire::{Call, JobReturn, MinionId, Targeting};

use crate::cluster::Question;
use crate::roster::Minion;
use crate::targeting::Unknown;
use crate::{Error, Master, Result, lock};

/// Options of the command. As arguments, no minion knows them.
const OPTIONS: [&str; 2] = ["rehearse", "rollout"];
/// Execution functions take this one too.
const CONFIRMED: &str = "revert_unless_confirmed";
const REVERT: &str = "state.revert";
/// Of the releases that list none.
const OF_EVERY_ZESTER: [&str; 3] = ["revert_on_fail", REVERT, "strict"];
const GRAINS: [&str; 2] = ["zesterversion", "zester_features"];
const LONGEST_WAIT: Duration = Duration::from_secs(30);

fn needs(job: &Publish) -> Vec<&'static str> {
    let is_given = |call: &Call, name: &str| {
        let (args, kwargs) = call.split();
        let state =
            args.first().filter(|_| call.function == "state.single").map_or(call.function.clone(), Value::to_string);
        // Salt's ini states have a `strict` of their own.
        (name == CONFIRMED || call.function.starts_with("state.") || is_state_function(&call.function))
            && kwargs.get(name).is_some_and(|value| value.is_true())
            && !(name == "strict" && state.starts_with("ini."))
    };
    let arguments = SAFETY_FEATURES.into_iter().filter(|name| !name.contains('.')).chain(OPTIONS);
    let given = arguments.filter(|name| job.calls.iter().any(|call| is_given(call, name)));
    given.chain(job.must_be_revertible.then_some(REVERT)).collect()
}

impl Minion {
    /// `None` if it has not said.
    fn lacks<'a>(&self, needs: &[&'a str]) -> Option<Vec<&'a str>> {
        let abilities = lock(&self.abilities);
        abilities.as_ref().map(|own| needs.iter().copied().filter(|need| !own.iter().any(|it| it == need)).collect())
    }

    /// If the return answers the master's question.
    pub(crate) fn note_abilities(&self, answer: &JobReturn) {
        if lock(&self.asked_abilities).as_ref() != Some(&answer.jid) {
            return;
        }
        let [version, listed] = GRAINS.map(|name| answer.value.get(name).unwrap_or_default());
        let usual = OF_EVERY_ZESTER.into_iter().filter(|_| version.is_true()).map(String::from);
        *lock(&self.abilities) = Some(usual.chain(listed.to_vec().iter().flatten().map(Value::to_string)).collect());
    }
}

impl Master {
    /// Refuses the job if one of `members` would ignore what it needs. Gives the minions to name in place of its target, if
    /// that might reach one who would. Blocks.
    pub(crate) fn able(&self, job: &Publish, members: &[Arc<Minion>]) -> Result<Option<Vec<MinionId>>> {
        let needs = needs(job);
        if needs.is_empty() {
            return Ok(None);
        }
        // Any minion may find that it matches a target which reads its data.
        let reads_data = self.needs_minion_data(&job.target)?;
        let (mut listening, audience) =
            (if reads_data { self.roster.all() } else { members.to_vec() }, self.publisher.audience(&self.gate));
        let (candidates, ids) = (listening.len(), || listening.iter().map(|minion| minion.id.clone()).collect());
        let elsewhere = self.ask_others(|| Question::RollCall(Some(ids())));
        for minion in listening.iter().filter(|_| self.cluster.is_some()) {
            // Only the master that it signed in to can know that it is still the same daemon.
            if elsewhere.seen.contains_key(&minion.id) || !audience.includes(minion) {
                *lock(&minion.abilities) = elsewhere.seen.get(&minion.id).and_then(|seen| seen.abilities.clone());
            }
        }
        listening.retain(|minion| audience.includes(minion) || elsewhere.may_include(&minion.id));
        self.ask_abilities(&listening, &job.user)?;
        let unable: Vec<_> =
            members.iter().filter_map(|it| Some((&it.id, it.lacks(&needs).filter(|all| !all.is_empty())?))).collect();
        if let Some((_, lacking)) = unable.first() {
            let (names, lacking) = (named(unable.iter().map(|(id, _)| *id)), lacking.join(" and "));
            return Err(Error::Refused(format!(
                "Nothing was sent: these minions do not know {lacking}, and would apply without it: {names}. \
                Leave them out of the target, or upgrade them."
            )));
        }
        let is_able = |minion: &Arc<Minion>| minion.lacks(&needs).is_some_and(|lacking| lacking.is_empty());
        // Another master sends the job later, perhaps to more minions than it has named.
        if listening.iter().all(is_able) && (self.cluster.is_none() || listening.len() == candidates) {
            return Ok(None);
        }
        let known = self.matching_among(members.to_vec(), &job.target, Unknown::DoesNotMatch)?;
        Ok(Some(known.into_iter().filter(is_able).map(|minion| minion.id.clone()).collect()))
    }

    fn ask_abilities(&self, minions: &[Arc<Minion>], user: &str) -> Result<()> {
        let unknown: Vec<_> = minions.iter().filter(|minion| lock(&minion.abilities).is_none()).collect();
        if unknown.is_empty() {
            return Ok(());
        }
        let (jid, ids): (_, Vec<_>) = (self.jobs.new_jid(), unknown.iter().map(|minion| minion.id.clone()).collect());
        unknown.iter().for_each(|minion| *lock(&minion.asked_abilities) = Some(jid.clone()));
        // So that the other masters pass the answers on.
        let (follower, _notices) = self.bus.listen();
        lock(&follower.jobs).extend(self.cluster.as_ref().map(|_| jid.clone()));
        let question = Call::new("grains.item", GRAINS.map(Value::from).into());
        self.send(
            zester_wire::Job::new(jid, vec![question], Targeting::list(&ids), user.into(), Default::default()),
            &ids,
        )?;
        let until = Instant::now()
            + self.settings.gather_job_timeout.clamp(self.settings.timeout.min(LONGEST_WAIT), LONGEST_WAIT);
        while Instant::now() < until && unknown.iter().any(|minion| lock(&minion.abilities).is_none()) {
            std::thread::sleep(Duration::from_millis(5));
        }
        Ok(())
    }
}
