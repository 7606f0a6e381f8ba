//! The states that `master_tops` assign.

use zester_value::Value;
use zester_wire::server::Request;
use zester_wire::worker::Task;

use crate::roster::Minion;
use crate::{Master, Result};

impl Master {
    /// SLS names by environment, or else the reason why not, as text.
    pub(super) async fn master_tops(&self, minion: &Minion, request: &Request) -> Result<Value> {
        let grains = request.fields.dict("opts").get("grains").and_then(|grains| grains.as_dict().cloned());
        let task = Task::Tops { id: request.id.to_string(), grains: grains.unwrap_or_default() };
        Ok(self
            .render_for(minion, &task)
            .await?
            .unwrap_or_else(|cause| format!("The master_tops failed: {cause}").into()))
    }
}
