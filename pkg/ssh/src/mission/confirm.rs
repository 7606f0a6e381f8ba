//! `revert_unless_confirmed`: a run stays only if a new connection and login still work after it.

use std::time::{Duration, Instant};

use zester_config::Setting;
use zester_engine::{CONFIRMATION_ARGUMENT, Call, Return};

use super::Mission;
use super::visit::Purpose;
use crate::Host;

/// It doubles up to the longest, so that refused logins do not get the operator banned.
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);

impl Mission {
    pub(super) fn confirm(&self, host: &Host, call: &Call, returned: &mut Return) {
        let allowed = call.kwargs.get(CONFIRMATION_ARGUMENT).and_then(|it| Duration::parse(&it)).unwrap_or_default();
        let (started, mut pause, jid) = (Instant::now(), FIRST_PAUSE, &self.jid);
        let left = || allowed.saturating_sub(started.elapsed());
        let confirming = Call { function: "state.confirm".into(), args: vec![jid.into()], ..Call::default() };
        let mut may_be_confirmed = false;
        let (is_confirmed, comment) = loop {
            let failure = match self.visit(&host.within(left()), &confirming, Purpose::Confirmation) {
                Ok((ending, _)) if ending.success => {
                    break (true, format!("Run {jid} is confirmed by a new SSH connection."));
                }
                Ok((ending, _)) => break (false, ending.value.0.to_string()),
                Err(failure) => failure,
            };
            may_be_confirmed |= failure.may_have_run();
            std::thread::sleep(pause.min(left()));
            pause = (pause * 2).min(LONGEST_PAUSE);
            if left().is_zero() {
                let fate = if may_be_confirmed {
                    "may or may not be confirmed"
                } else {
                    "was not confirmed, and undoes itself"
                };
                let (seconds, failure) = (allowed.as_secs(), failure.to_string());
                break (
                    false,
                    format!("Run {jid} {fate}: no new connection worked within {seconds} s. {}", failure.trim()),
                );
            }
        };
        returned.settle(is_confirmed, comment);
    }
}
