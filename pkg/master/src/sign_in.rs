//! Sign-ins. Anyone can send one and each costs private-key operations, so they queue.

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::sync::Semaphore;
use zester_config::MasterSettings;
use zester_wire::crypto;
use zester_wire::server::{MasterKey, Refusal, SignInRequest, Voucher};

use crate::event::{Event, Verdict};
use crate::keys::{KeyState, Policy};
use crate::metrics::Counter;
use crate::{Error, Master, Result, autosign, lock};

/// Holds the sign-ins of keys that are not accepted to 100 a second.
const STRANGER_PAUSE: Duration = Duration::from_millis(10);

/// Strangers have a queue of their own, so that no number of them delays an accepted minion.
pub struct Lanes {
    accepted: Semaphore,
    strangers: Semaphore,
}

impl Default for Lanes {
    fn default() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self { accepted: Semaphore::new(cores), strangers: Semaphore::new(1) }
    }
}

/// The master's key, with what vouches for it. Keys that are missing are made.
pub fn master_key(settings: &MasterSettings) -> Result<MasterKey> {
    let (rules, folder) = (&settings.admission, &settings.pki_dir);
    let key = MasterKey::new(crypto::load_or_create_keys(folder, "master", settings.keysize)?)?;
    let voucher = match (rules.signs_key, rules.uses_signature_file) {
        (false, _) => None,
        (true, false) => {
            Some(Voucher::Key(crypto::load_or_create_keys(folder, &rules.signing_key_name, settings.keysize)?))
        }
        (true, true) => {
            let path = rules.signature_file(folder);
            let missing = || Error::file(&path)("there is no such file; `zester-key --gen-signature` makes it");
            Some(Voucher::Signature(crypto::read_pem(&path)?.ok_or_else(missing)?))
        }
    };
    Ok(key.vouched_for_by(voucher))
}

impl Master {
    pub(crate) async fn sign_in(self: &Arc<Self>, request: SignInRequest, address: IpAddr) -> Result<Vec<u8>> {
        let member = self.roster.accepted(&request.id).filter(|minion| minion.key == request.key);
        let _own_turn = match &member {
            Some(minion) => Some(minion.shares.sign_in.acquire().await?),
            None => None,
        };
        let is_stranger = member.is_none() && !self.settings.auto_accept;
        let _turn = if is_stranger { &self.lanes.strangers } else { &self.lanes.accepted }.acquire().await?;
        if is_stranger {
            tokio::time::sleep(STRANGER_PAUSE).await;
        }
        self.blocking(move |master| master.answer_sign_in(&request, address)).await
    }

    fn answer_sign_in(&self, request: &SignInRequest, address: IpAddr) -> Result<Vec<u8>> {
        // Taken before the key is checked, so that a minion deleted meanwhile cannot get the next one.
        let publish_key = self.publisher.sequence().key.clone();
        let judge = || autosign::judge(&self.settings, &request.id, &request.autosign_grains);
        let policy = Policy { judge: &judge, max_pending: self.settings.max_pending_keys };
        let member = || self.roster.accepted(&request.id).filter(|minion| minion.key == request.key);
        // An accepted minion signs in without the shared database, which may be away.
        let state = if self.cluster.is_some() && member().is_some() {
            Some(KeyState::Accepted)
        } else {
            self.roster.keys.offer(&request.id, &request.key, policy)?
        };
        if state == Some(KeyState::Accepted) && member().is_none() {
            self.roster.catch_up()?;
        }
        let member = member();
        let (verdict, admitted) = match (state, member) {
            (Some(KeyState::Accepted), Some(minion)) if self.has_room_for(&minion) => (Verdict::Accepted, Ok(minion)),
            (Some(KeyState::Accepted), Some(_)) | (None, _) => (Verdict::Full, Err(Refusal::Full)),
            (Some(KeyState::Pending | KeyState::Accepted), _) => (Verdict::Pending, Err(Refusal::Pending)),
            (Some(KeyState::Denied), _) => (Verdict::Denied, Err(Refusal::Rejected)),
            (Some(KeyState::Rejected), _) => (Verdict::Rejected, Err(Refusal::Rejected)),
        };
        self.report_sign_in(request, address, verdict);
        let minion = match admitted {
            Ok(minion) => minion,
            Err(refusal) => return Ok(self.key.refuse(request, refusal)?),
        };
        minion.has_signed_in.store(true, Relaxed);
        // It may be another daemon now.
        lock(&minion.abilities).take();
        // A sign-in proves nothing about who sent it, so it does not move a minion.
        if lock(&minion.address).is_none() {
            self.locate(&minion, address);
        }
        let session = self.roster.session_key(&minion, false)?;
        Ok(self.key.admit(request, &session, &publish_key, self.settings.publish_port)?)
    }

    fn has_room_for(&self, minion: &crate::roster::Minion) -> bool {
        if self.settings.max_minions == 0 {
            return true;
        }
        let audience = self.publisher.audience(&self.gate);
        let others = self.roster.all().into_iter().filter(|other| other.id != minion.id);
        others.filter(|other| other.has_signed_in.load(Relaxed) && audience.includes(other)).count()
            < self.settings.max_minions
    }

    fn report_sign_in(&self, request: &SignInRequest, address: IpAddr, verdict: Verdict) {
        let minion = &request.id;
        match verdict {
            Verdict::Denied => {
                tracing::warn!(%minion, %address, "sign-in denied: the master holds another key for this id")
            }
            Verdict::Full => {
                tracing::warn!(%minion, %address, "sign-in refused: `max_minions` or `max_pending_keys` is reached")
            }
            _ => tracing::info!(%minion, %address, act = verdict.act(), "sign-in"),
        }
        self.metrics.add(if verdict == Verdict::Accepted { Counter::SignIns } else { Counter::RefusedSignIns });
        self.bus.emit(|| Event::SignIn { minion, key: &request.key, verdict });
    }
}
