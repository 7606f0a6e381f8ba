//! Each minion's own pillar.

use std::sync::Arc;

use zester_value::merge::Merger;
use zester_value::secret::{self, Audience};
use zester_value::{Dict, Value, dict};
use zester_wire::server::Request;
use zester_wire::worker::{Outcome, PillarQuery, Task};

use crate::metrics::Counter;
use crate::pillar_cache::Environments;
use crate::replay::Freshness;
use crate::roster::Minion;
use crate::store::Data;
use crate::workers::Patience;
use crate::{Error, Master, Result};

fn failed(cause: String) -> Dict {
    dict! { "_errors" => vec![cause] }
}

impl Master {
    pub(super) async fn serve_pillar(self: &Arc<Self>, minion: &Arc<Minion>, request: Arc<Request>) -> Result<Vec<u8>> {
        // A replay gets its answer, which only the minion can read, but does not bring back old grains.
        let updates_cache = self.settings.minion_data_cache && self.freshness(minion, &request) == Freshness::New;
        let pillar = self.compile_pillar(minion, &request, updates_cache).await?;
        self.on_thread(minion, &request, |master, request| Ok(master.key.pillar_reply(request, pillar)?)).await
    }

    /// The data, or why the worker gave none.
    pub(super) async fn render_for(&self, minion: &Minion, task: &Task) -> Result<Result<Value, String>> {
        let (_own_turn, turn) = (minion.shares.pillar.acquire().await?, self.workers.pillars.enter().await?);
        match self.workers.ask(turn, task, Patience::shared(self.settings.render_timeout)).await {
            Ok(Outcome::Data(data)) => Ok(Ok(data)),
            Ok(_) => Ok(Err("the worker gave no data".into())),
            Err(Error::Worker(cause)) => {
                tracing::error!(minion = %minion.id, cause, "rendering failed");
                Ok(Err(cause))
            }
            Err(error) => Err(error),
        }
    }

    async fn rendered_pillar(&self, minion: &Minion, query: PillarQuery) -> Result<Dict> {
        Ok(match self.render_for(minion, &Task::Pillar(query)).await? {
            Ok(Value::Dict(pillar)) => pillar,
            other => failed(format!("The pillar did not compile: {}", other.err().unwrap_or_default())),
        })
    }

    /// One that failed is not kept, nor one that was compiled with overrides.
    async fn cached_pillar(
        self: &Arc<Self>,
        minion: &Arc<Minion>,
        request: &Arc<Request>,
        query: PillarQuery,
    ) -> Result<Dict> {
        let Some(cache) = self.pillar_cache.clone() else { return self.rendered_pillar(minion, query).await };
        let environments = Environments { saltenv: query.saltenv.clone(), pillarenv: query.pillarenv.clone() };
        let (owner, wanted, reader) = (minion.clone(), environments.clone(), cache.clone());
        let look = move |_: &Self, request: &Request| {
            if request.fields.value("clean_cache").is_true() {
                reader.clear(&owner.id, None)?;
            }
            Ok((reader.get(&owner, |it| *it == wanted)?, reader.clearings(&owner.id)))
        };
        let (cached, clearings) = self.on_thread(minion, request, look).await?;
        if let Some(pillar) = cached {
            let setting = |name| self.settings.raw.get(name).unwrap_or_default();
            let strategy = setting("pillar_source_merging_strategy").to_string().parse().unwrap_or_default();
            Merger::new(pillar.clone(), strategy, setting("pillar_merge_lists").is_true()).add(&query.overrides);
            return Ok(pillar);
        }
        let (is_usual, owner) = (query.overrides.is_empty(), minion.clone());
        let pillar = self.rendered_pillar(minion, query).await?;
        if is_usual && !pillar.contains("_errors") {
            let kept = pillar.clone();
            let keep = move |_: &Self, _: &Request| cache.put(&owner, environments, &kept, clearings);
            _ = self
                .on_thread(minion, request, keep)
                .await
                .inspect_err(|error| tracing::error!("pillar_cache: {error}"));
        }
        Ok(pillar)
    }

    /// For an operator: by minion, and without what was decrypted. Blocks.
    pub(crate) fn show_pillar_cache(&self, minions: &[Arc<Minion>], pillarenv: Option<String>) -> Result<Dict> {
        let (shown, Some(cache)) = (Dict::new(), &self.pillar_cache) else { return Ok(Dict::new()) };
        for minion in minions {
            let Some(pillar) = cache.get(minion, |it| it.pillarenv == pillarenv)? else { continue };
            pillar.remove(secret::PILLAR_KEY);
            shown.insert(&minion.id, Audience::Caller.mask_value(&pillar.into()));
        }
        Ok(shown)
    }

    async fn compile_pillar(
        self: &Arc<Self>,
        minion: &Arc<Minion>,
        request: &Arc<Request>,
        updates_cache: bool,
    ) -> Result<Dict> {
        let (id, fields) = (&request.id, &request.fields);
        if fields.value("ext").is_true() {
            tracing::warn!(minion = %id, "on-demand external pillar is not supported");
            return Ok(failed("This master does not support on-demand external pillar (pillar.ext).".into()));
        }
        let (grains, overrides) = (fields.dict("grains"), fields.dict("pillar_override"));
        grains.insert("id", id);
        if updates_cache {
            self.store.keep(Data::Grains, id.clone(), &grains.clone().into());
        }
        // Overrides are one job's arguments, and may be secret.
        let is_its_usual_pillar = overrides.is_empty();
        let (saltenv, pillarenv) = (fields.optional_text("saltenv"), fields.optional_text("pillarenv"));
        let query = PillarQuery { id: id.to_string(), grains, saltenv, pillarenv, overrides };
        let pillar = self.cached_pillar(minion, request, query).await?;
        let decrypted = pillar.remove(secret::PILLAR_KEY);
        // Salt's minions repeat them in their returns, which pass through here.
        let texts = decrypted.as_ref().and_then(Value::to_vec).unwrap_or_default();
        texts.iter().filter_map(Value::as_str).for_each(secret::note_decrypted);
        if pillar.contains("_errors") {
            tracing::warn!(minion = %id, "the pillar did not compile");
            self.metrics.add(Counter::PillarErrors);
        } else if updates_cache && is_its_usual_pillar {
            self.store.keep(Data::Pillar, id.clone(), &Audience::Caller.mask_value(&pillar.clone().into()));
        }
        pillar.extend(
            decrypted.filter(|_| fields.value(secret::PILLAR_KEY).is_true()).map(|it| (secret::PILLAR_KEY.into(), it)),
        );
        Ok(pillar)
    }
}
