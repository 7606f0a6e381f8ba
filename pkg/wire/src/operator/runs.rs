//! Jobs that run on the master itself.

use serde::{Deserialize, Serialize};
use zester_value::{Dict, Value, argument};

use crate::fields::packed;
use crate::{Call, Jid};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Client {
    Runner,
    Wheel,
}

impl Client {
    pub fn name(self) -> &'static str {
        match self {
            Self::Runner => "runner",
            Self::Wheel => "wheel",
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunnerCall {
    pub client: Client,
    pub call: Call,
}

impl RunnerCall {
    pub fn new(client: Client, function: &str, args: Vec<Value>, kwargs: &Dict) -> Self {
        Self { client, call: Call::new(function, argument::join(args, kwargs)) }
    }

    /// As the job cache and events name it: `runner.jobs.active`.
    pub fn qualified_name(&self) -> String {
        format!("{}.{}", self.client.name(), self.call.function)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunnerJob {
    pub jid: Jid,
    pub user: String,
    pub runner: RunnerCall,
}

impl RunnerJob {
    /// Its events add `/new` and `/ret`.
    pub fn tag(&self) -> String {
        let kind = if self.runner.client == Client::Wheel { "wheel" } else { "run" };
        format!("salt/{kind}/{}", self.jid)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunnerEnd {
    /// If the function could not give one, the reason.
    #[serde(with = "packed")]
    pub value: Value,
    pub success: bool,
}

impl RunnerEnd {
    pub fn failure(reason: impl ToString) -> Self {
        Self { value: reason.to_string().into(), success: false }
    }

    /// From a runner's return, as the master delivers and keeps it.
    pub fn within(returned: &Value) -> Self {
        Self {
            value: returned.get("return").unwrap_or_default(),
            success: returned.get("success") == Some(true.into()),
        }
    }
}
