//! Each minion's own pillar.

use std::sync::Arc;

use zester_value::secret::{self, Audience};
use zester_value::{Dict, Value, dict};
use zester_wire::server::Request;
use zester_wire::worker::{Outcome, PillarQuery, Task};

use crate::metrics::Counter;
use crate::replay::Freshness;
use crate::roster::Minion;
use crate::store::Data;
use crate::workers::Patience;
use crate::{Error, Master, Result};

impl Master {
    pub(super) async fn serve_pillar(self: &Arc<Self>, minion: &Minion, request: Arc<Request>) -> Result<Vec<u8>> {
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

    async fn compile_pillar(&self, minion: &Minion, request: &Request, updates_cache: bool) -> Result<Dict> {
        let (id, fields) = (&request.id, &request.fields);
        let failed = |cause: String| dict! { "_errors" => vec![cause] };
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
        let task = Task::Pillar(PillarQuery { id: id.to_string(), grains, saltenv, pillarenv, overrides });
        let pillar = match self.render_for(minion, &task).await? {
            Ok(Value::Dict(pillar)) => pillar,
            other => failed(format!("The pillar did not compile: {}", other.err().unwrap_or_default())),
        };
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
