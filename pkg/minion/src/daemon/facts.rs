//! The grains and pillar that targets are matched against. Jobs read their own, afresh.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use tokio::io::AsyncWriteExt;
use tokio::net::UnixListener;
use tokio::sync::Mutex;
use tokio::task::spawn_local;
use zester_target::{Subject, Target};
use zester_value::{Dict, Value, msgpack};
use zester_wire::{Fields, Job};

use super::Daemon;
use crate::order::Task;

/// Grains and pillar stay packed, which takes a fraction of the memory.
#[derive(Default)]
pub(super) struct Latest {
    grains: RefCell<Option<Vec<u8>>>,
    pillar: RefCell<Option<Vec<u8>>>,
    nodegroups: RefCell<Dict>,
    /// In a blackout, the functions that may still run.
    blackout: RefCell<Option<Vec<Value>>>,
    pub is_stale: Cell<bool>,
    refreshing: Mutex<()>,
}

/// Empty data will not do for data that is missing: `not I@role:db` would match it.
fn unpacked(packed: &RefCell<Option<Vec<u8>>>, is_needed: bool, what: &str) -> Result<Dict, String> {
    if !is_needed {
        return Ok(Dict::new());
    }
    let data = packed.borrow().as_ref().and_then(|bytes| msgpack::unpack(bytes).ok()?.as_dict().cloned());
    data.ok_or_else(|| format!("this minion could not read its {what}"))
}

impl Latest {
    pub fn is_target(&self, id: &str, job: &Job) -> Result<bool, String> {
        let (expression, nodegroups) = (&job.target.expression, self.nodegroups.borrow());
        let parse = |kind| Target::from_value(expression, kind, &nodegroups, &job.target.delimiter);
        let target = job.target.kind.parse().and_then(parse).map_err(|error| error.to_string())?;
        let grains = unpacked(&self.grains, target.reads_grains(), "grains")?;
        let pillar = unpacked(&self.pillar, target.reads_pillar(), "pillar")?;
        Ok(target.matches(&Subject { id, grains: &grains, pillar: &pillar }))
    }

    pub fn is_blacked_out(&self, function: &str) -> bool {
        let forbids = |allowed: &Vec<Value>| !allowed.iter().any(|name| *name == function);
        function != "saltutil.refresh_pillar" && self.blackout.borrow().as_ref().is_some_and(forbids)
    }

    pub fn grains(&self) -> Dict {
        unpacked(&self.grains, true, "grains").unwrap_or_default()
    }
}

impl Daemon {
    /// False if the pillar could not be read. The last good one then stays, and so does the schedule.
    pub(super) async fn refresh_facts(self: &Rc<Self>) -> bool {
        let facts = &self.facts;
        let _alone = facts.refreshing.lock().await;
        let report = self.work(Task::Survey).await.inspect_err(|cause| tracing::error!("cannot read grains: {cause}"));
        let survey = report.ok().and_then(|report| Fields::of(msgpack::unpack(&report).ok()?).ok());
        let is_complete = survey.as_ref().is_some_and(|survey| survey.0.contains("pillar"));
        facts.is_stale.set(!is_complete);
        let Some(survey) = survey else { return false };
        facts.grains.replace(survey.bytes("grains").ok());
        if is_complete || facts.pillar.borrow().is_none() {
            facts.pillar.replace(survey.bytes("pillar").ok());
            facts.nodegroups.replace(survey.dict("nodegroups"));
            facts.blackout.replace(survey.value("blackout").to_vec());
            self.tables.surveyed.replace(survey.bytes("tables").ok());
        }
        _ = self.reload_tables();
        is_complete
    }

    pub(super) async fn answer_refresh_requests(self: Rc<Self>, listener: UnixListener) {
        loop {
            let Ok((mut asker, _)) = listener.accept().await else {
                tokio::time::sleep(std::time::Duration::from_secs(1)).await;
                continue;
            };
            let daemon = self.clone();
            spawn_local(async move { asker.write_u8(daemon.refresh_facts().await.into()).await });
        }
    }
}
