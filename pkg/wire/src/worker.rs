//! What the master asks of its child processes, which render and run all that it does not.
//!
//! The child's standard input is a socket, framed like the operator's. An [`Opening`] comes first, and then each
//! [`Task`] gets one [`Outcome`].

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use zester_value::{Dict, Value};

use crate::fields::packed;
use crate::operator::{Event, Password, Publish, RunnerCall, RunnerEnd, RunnerJob};

pub const PROGRAM: &str = "zester-call";
/// As the program's first argument, it makes the others those of `zester-master`.
pub const FLAG: &str = "--for-zester-master";

/// The settings as the master read them when it started.
#[derive(Serialize, Deserialize)]
pub struct Opening {
    pub config_dir: PathBuf,
    #[serde(with = "packed")]
    pub settings: Dict,
}

#[derive(Serialize, Deserialize)]
pub enum Task {
    Pillar(PillarQuery),
    Tops {
        id: String,
        #[serde(with = "packed")]
        grains: Dict,
    },
    React {
        files: Vec<String>,
        event: Event,
        is_untrusted: bool,
    },
    CheckPassword(Password),
    Run(RunnerJob),
}

/// All that a minion has a say in.
#[derive(Serialize, Deserialize)]
pub struct PillarQuery {
    pub id: String,
    #[serde(with = "packed")]
    pub grains: Dict,
    pub saltenv: Option<String>,
    pub pillarenv: Option<String>,
    #[serde(with = "packed")]
    pub overrides: Dict,
}

#[derive(Serialize, Deserialize)]
pub enum Outcome {
    /// A pillar, with its faults under `_errors`; or tops, or as text why there are none.
    Data(#[serde(with = "packed")] Value),
    /// With a line for each that cannot be made.
    Reactions(Vec<Reaction>, Vec<String>),
    /// Of a user whose password is right.
    Groups(Option<Vec<String>>),
    Ended(RunnerEnd),
    Failed(String),
}

#[derive(Serialize, Deserialize)]
pub enum Reaction {
    Publish(Publish),
    Run(RunnerCall),
}
