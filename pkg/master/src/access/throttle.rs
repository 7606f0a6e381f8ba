//! The limit on failed logins.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::{Error, Result, lock};

const WINDOW: Duration = Duration::from_secs(60);
const FOR_ONE_NAME: usize = 10;
const FOR_ONE_SOURCE: usize = 100;
const SOURCES: usize = 10_000;

/// By source: when, and as whom. A name is counted within its source, so that a stranger cannot lock a user out.
#[derive(Default)]
pub struct Throttle(Mutex<HashMap<String, Vec<(Instant, String)>>>);

impl Throttle {
    pub fn check(&self, source: &str, name: &str) -> Result<()> {
        let mut failures = lock(&self.0);
        failures.retain(|_, own| {
            own.retain(|(at, _)| at.elapsed() < WINDOW);
            !own.is_empty()
        });
        let own = failures.get(source).map_or(&[][..], Vec::as_slice);
        let as_name = own.iter().filter(|(_, tried)| tried == name).count();
        if as_name >= FOR_ONE_NAME || own.len() >= FOR_ONE_SOURCE {
            return Err(Error::Busy("too many logins have failed: wait a minute".into()));
        }
        Ok(())
    }

    pub fn note_failure(&self, source: &str, name: &str) {
        let mut failures = lock(&self.0);
        if failures.len() < SOURCES || failures.contains_key(source) {
            failures.entry(source.into()).or_default().push((Instant::now(), name.into()));
        }
    }
}
