//! What an authenticated minion can ask for. A handler learns who asks from the [`Request`] alone.

mod events;
pub mod files;
mod mine;
mod peers;
mod pillar;
mod pushed;
mod tops;
mod views;

use std::sync::Arc;

use files::{FileQuery, FileServer};
use jiff::Timestamp;
use zester_value::{Dict, Value};
use zester_wire::file_view;
use zester_wire::server::Request;

use crate::replay::Freshness;
use crate::roster::Minion;
use crate::{Error, Master, Result, lock};

#[derive(Clone, Copy)]
enum Command {
    Pillar,
    Return,
    File(FileQuery),
    FileBatch,
    MasterOpts,
    MasterTops,
    MineGet,
    Push,
    PeerReturns,
    Change(Change),
    /// Salt's minions ask these as a matter of course, and an empty answer is the true one.
    Nothing,
}

/// The commands that must not take effect twice.
#[derive(Clone, Copy)]
enum Change {
    Event,
    MineUpdate,
    MineDelete,
    MineFlush,
    /// The return of a job that the minion started itself, which makes a new job.
    OwnJob,
    PeerPublish,
    PeerRun,
}

impl Command {
    fn of(request: &Request) -> Result<Option<Self>> {
        Ok(Some(match request.command.as_str() {
            "_pillar" => Self::Pillar,
            "_return" if Master::jid_of(request)?.is_some() => Self::Return,
            "_return" => Self::Change(Change::OwnJob),
            "_minion_event" => Self::Change(Change::Event),
            "_mine" => Self::Change(Change::MineUpdate),
            "_mine_delete" => Self::Change(Change::MineDelete),
            "_mine_flush" => Self::Change(Change::MineFlush),
            "_mine_get" => Self::MineGet,
            "_file_recv" => Self::Push,
            "minion_pub" => Self::Change(Change::PeerPublish),
            "minion_runner" => Self::Change(Change::PeerRun),
            "pub_ret" => Self::PeerReturns,
            "_master_opts" => Self::MasterOpts,
            "_master_tops" | "_ext_nodes" => Self::MasterTops,
            "_register_resources" => Self::Nothing,
            file_view::BATCH => Self::FileBatch,
            other => return Ok(FileQuery::named(other).map(Self::File)),
        }))
    }
}

impl Master {
    /// Gives the whole reply.
    pub(crate) async fn dispatch(self: &Arc<Self>, minion: Arc<Minion>, request: Request) -> Result<Vec<u8>> {
        let request = Arc::new(request);
        let answer = match Command::of(&request)? {
            Some(Command::Pillar) => return self.serve_pillar(&minion, request).await,
            Some(Command::File(query)) => {
                return self.serve_files(&minion, &request, move |files, request| files.answer(query, request)).await;
            }
            Some(Command::FileBatch) => return self.serve_files(&minion, &request, FileServer::answer_batch).await,
            Some(Command::MineGet) => self.on_thread(&minion, &request, Self::mine_get).await?,
            Some(Command::Push) => self.take_piece(&minion, &request).await?.into(),
            Some(Command::PeerReturns) => self.on_thread(&minion, &request, Self::peer_returns).await?,
            Some(Command::Return) => self.take_return(&minion, &request).await?.into(),
            Some(Command::Change(change)) => self.change_once(change, &minion, &request).await?,
            Some(Command::MasterOpts) => self.once_fetched(&minion, &request, Self::master_opts).await?.into(),
            Some(Command::MasterTops) if self.settings.raw.get("master_tops").is_some_and(|tops| tops.is_true()) => {
                self.master_tops(&minion, &request).await?
            }
            Some(Command::MasterTops | Command::Nothing) => Dict::new().into(),
            None => {
                let command: String = request.command.chars().take(80).collect();
                tracing::warn!(minion = %minion.id, ?command, "the command is not supported");
                Dict::new().into()
            }
        };
        Ok(request.reply(&answer)?)
    }

    /// For work whose size the minion decides.
    pub(crate) async fn on_thread<T: Send + 'static>(
        self: &Arc<Self>,
        minion: &Minion,
        request: &Arc<Request>,
        work: impl FnOnce(&Self, &Request) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (turn, request) = (minion.shares.threads.clone().acquire_owned().await?, request.clone());
        self.blocking(move |master| {
            let _turn = turn;
            work(master, &request)
        })
        .await
    }

    fn freshness(&self, minion: &Minion, request: &Request) -> Freshness {
        let (now, window) = (Timestamp::now().as_second(), self.settings.request_server_ttl);
        let freshness = lock(&minion.replays).judge(&request.nonce, request.sent, now, window);
        if freshness == Freshness::Stale {
            let seconds_behind = now.saturating_sub(request.sent);
            tracing::warn!(minion = %minion.id, seconds_behind, "a request is replayed, or the minion's clock is off by more than `request_server_ttl`");
        }
        freshness
    }

    async fn change_once(self: &Arc<Self>, change: Change, minion: &Minion, request: &Arc<Request>) -> Result<Value> {
        let outcome = match (self.freshness(minion, request), change) {
            (Freshness::Stale, _) => return Err(Error::Refused("the request is too old".into())),
            (Freshness::Repeated, Change::PeerPublish | Change::PeerRun) => return Ok(Dict::new().into()),
            (_, Change::PeerPublish) => return self.on_thread(minion, request, Self::peer_publish).await,
            (_, Change::PeerRun) => return self.peer_run(minion, request).await,
            (Freshness::Repeated, _) => Ok(()),
            (_, Change::Event) => return self.on_thread(minion, request, Self::take_events).await,
            (_, Change::MineUpdate) => self.mine_update(request).await,
            (_, Change::MineDelete) => self.mine_delete(request).await,
            (_, Change::MineFlush) => self.store.edit_mine(request.id.clone(), Dict::clear).done().await.map(drop),
            (_, Change::OwnJob) => self.take_return(minion, request).await,
        };
        outcome.inspect_err(|_| lock(&minion.replays).forget(&request.nonce))?;
        Ok(true.into())
    }

    /// The few settings that shape a state run. The rest of the configuration can hold secrets.
    fn master_opts(&self, request: &Request) -> Result<Dict> {
        const SHARED: &str = "top_file_merging_strategy env_order default_top renderer failhard state_top \
            state_events state_top_saltenv nodegroups state_auto_order jinja_env jinja_sls_env jinja_lstrip_blocks jinja_trim_blocks";
        let shared = SHARED.split_whitespace().filter_map(|name| Some((name, self.settings.raw.get(name)?)));
        // Only Salt's minion learns the environments this way, so only it waits for git here.
        let is_ours = request.fields.0.contains(file_view::FIELD);
        let environments = if is_ours { Vec::new() } else { self.files.environments()? };
        let environments = environments.into_iter().map(|name| (name, Vec::<Value>::new()));
        let offer = is_ours.then(|| (file_view::BATCH, true.into()));
        Ok(shared.chain([("file_roots", environments.collect::<Dict>().into())]).chain(offer).collect())
    }
}
