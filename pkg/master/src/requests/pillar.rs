//! Each minion's own pillar.

use std::sync::Arc;

use tokio::sync::Semaphore;
use zester_value::secret::{self, Audience};
use zester_value::{Dict, dict};
use zester_wire::server::Request;

use crate::metrics::Counter;
use crate::replay::Freshness;
use crate::roster::Minion;
use crate::store::Data;
use crate::{Master, Result};

/// More than there are cores, because a pillar may wait for a command.
const COMPILING_AT_ONCE: usize = 16;

/// All that a minion has a say in. Its request's `ext` is refused.
pub struct PillarQuery {
    pub id: String,
    pub grains: Dict,
    pub saltenv: Option<String>,
    pub pillarenv: Option<String>,
    pub overrides: Dict,
}

/// Blocks, and reports failures under `_errors`.
pub type PillarCompiler = Box<dyn Fn(PillarQuery) -> Dict + Send + Sync>;

pub struct Pillars {
    compile: PillarCompiler,
    turns: Arc<Semaphore>,
}

impl Pillars {
    pub fn new(compile: PillarCompiler) -> Self {
        Self { compile, turns: Semaphore::new(COMPILING_AT_ONCE).into() }
    }
}

impl Master {
    pub(super) async fn serve_pillar(self: &Arc<Self>, minion: &Minion, request: Arc<Request>) -> Result<Vec<u8>> {
        // A replay gets its answer, which only the minion can read, but does not bring back old grains.
        let updates_cache = self.settings.minion_data_cache && self.freshness(minion, &request) == Freshness::New;
        let turns =
            (minion.shares.pillar.clone().acquire_owned().await?, self.pillar.turns.clone().acquire_owned().await?);
        self.blocking(move |master| {
            let _turns = turns;
            Ok(master.key.pillar_reply(&request, master.compile_pillar(&request, updates_cache))?)
        })
        .await
    }

    fn compile_pillar(&self, request: &Request, updates_cache: bool) -> Dict {
        let (id, fields) = (&request.id, &request.fields);
        if fields.value("ext").is_true() {
            tracing::warn!(minion = %id, "on-demand external pillar is not supported");
            return dict! { "_errors" => vec!["This master does not support on-demand external pillar (pillar.ext)."] };
        }
        let (grains, overrides) = (fields.dict("grains"), fields.dict("pillar_override"));
        grains.insert("id", id);
        if updates_cache {
            self.store.keep(Data::Grains, id.clone(), &grains.clone().into());
        }
        // Overrides are one job's arguments, and may be secret.
        let is_its_usual_pillar = overrides.is_empty();
        let (saltenv, pillarenv) = (fields.optional_text("saltenv"), fields.optional_text("pillarenv"));
        let pillar = (self.pillar.compile)(PillarQuery { id: id.to_string(), grains, saltenv, pillarenv, overrides });
        let decrypted = pillar.remove(secret::PILLAR_KEY);
        if pillar.contains("_errors") {
            tracing::warn!(minion = %id, "the pillar did not compile");
            self.metrics.add(Counter::PillarErrors);
        } else if updates_cache && is_its_usual_pillar {
            self.store.keep(Data::Pillar, id.clone(), &Audience::Caller.mask_value(&pillar.clone().into()));
        }
        pillar.extend(
            decrypted.filter(|_| fields.value(secret::PILLAR_KEY).is_true()).map(|it| (secret::PILLAR_KEY.into(), it)),
        );
        pillar
    }
}
