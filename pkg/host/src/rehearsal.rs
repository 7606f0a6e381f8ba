//! What the host layer does otherwise inside a rehearsal.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use crate::http::Proxying;
use crate::services::{Activity, Service};
use crate::{Host, Result};

/// Set for every program in a rehearsal.
pub const VARIABLE: &str = "ZESTER_REHEARSAL";

/// How close a state's rehearsal was to a real run, from the closest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fidelity {
    Rehearsed,
    Simulated,
    NotRehearsed,
}

impl Fidelity {
    pub fn word(self) -> &'static str {
        match self {
            Self::Rehearsed => "rehearsed",
            Self::Simulated => "simulated",
            Self::NotRehearsed => "not rehearsed",
        }
    }
}

/// What a rehearsal needs of the host around it.
pub struct RealHost {
    pub has_systemd: bool,
    pub service: fn(&str) -> Result<Service>,
    /// The way out for the sources that zester fetches itself.
    pub downloads: Proxying,
}

pub(crate) struct Rehearsal {
    pub real: RealHost,
    /// Of the services that were started or stopped in simulation, by their ids.
    pub activities: RefCell<HashMap<String, Activity>>,
    pub may_have_written: Cell<bool>,
    departures: RefCell<Vec<(Fidelity, String)>>,
}

impl Host {
    /// For the rest of the job.
    pub fn become_rehearsal(&self, real: RealHost) {
        let (activities, may_have_written, departures) = Default::default();
        self.rehearsal.get_or_init(|| Rehearsal { real, activities, may_have_written, departures });
    }

    pub fn is_rehearsal(&self) -> bool {
        self.rehearsal.get().is_some()
    }

    /// How a source is fetched, if this is a rehearsal. It reaches any host, so use it only to fetch.
    pub fn rehearsal_downloads(&self) -> Option<Proxying> {
        self.rehearsal.get().map(|rehearsal| rehearsal.real.downloads.clone())
    }

    /// Says in what a rehearsal has departed from a real run. Outside one it does nothing.
    pub fn depart(&self, fidelity: Fidelity, how: String) {
        let mut departures = self.rehearsal.get().map(|rehearsal| rehearsal.departures.borrow_mut());
        departures
            .iter_mut()
            .filter(|all| all.iter().all(|(_, known)| *known != how))
            .for_each(|all| all.push((fidelity, how.clone())));
    }

    pub fn take_departures(&self) -> Vec<(Fidelity, String)> {
        self.rehearsal.get().map(|rehearsal| rehearsal.departures.take()).unwrap_or_default()
    }

    /// Whether the rehearsal has changed a file or run a command since the last call.
    pub fn take_may_have_written(&self) -> bool {
        self.rehearsal.get().is_some_and(|rehearsal| rehearsal.may_have_written.take())
    }
}
