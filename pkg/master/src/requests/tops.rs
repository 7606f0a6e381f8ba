//! The states that `master_tops` assign.

use zester_value::{Dict, Value};
use zester_wire::server::Request;

use crate::{Master, Result};

/// From a minion's id and grains to SLS names by environment, or else to the reason why not, as text. It blocks.
pub type TopsSource = Box<dyn Fn(&str, &Dict) -> Value + Send + Sync>;

impl Master {
    pub(super) fn master_tops(&self, request: &Request) -> Result<Value> {
        let grains = request.fields.dict("opts").get("grains").and_then(|grains| grains.as_dict().cloned());
        Ok((self.tops)(request.id.as_str(), &grains.unwrap_or_default()))
    }
}
