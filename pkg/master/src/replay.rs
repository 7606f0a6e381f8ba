//! Tells a request that changes something from a copy of an earlier one.

use std::collections::VecDeque;
use std::time::Duration;

use zester_wire::crypto::Nonce;

const REMEMBERED: usize = 128;

#[derive(Debug, PartialEq, Eq)]
pub enum Freshness {
    New,
    /// Minions do repeat a request whose reply was lost.
    Repeated,
    /// Too far from the master's time to tell.
    Stale,
}

/// One minion's latest nonces.
#[derive(Default)]
pub struct ReplayGuard {
    seen: VecDeque<(Nonce, i64)>,
    /// The newest time among the nonces that had to make room.
    forgotten: i64,
}

impl ReplayGuard {
    /// Times are Unix seconds. A `window` of zero leaves only the nonces.
    pub fn judge(&mut self, nonce: &Nonce, sent: i64, now: i64, window: Duration) -> Freshness {
        let is_outside = |time: i64| !window.is_zero() && time.abs_diff(now) > window.as_secs();
        if self.seen.iter().any(|(seen, _)| seen == nonce) {
            return Freshness::Repeated;
        }
        if is_outside(sent) || !window.is_zero() && sent < self.forgotten {
            return Freshness::Stale;
        }
        self.seen.retain(|(_, time)| !is_outside(*time));
        if self.seen.len() >= REMEMBERED {
            self.forgotten = self.seen.pop_front().map_or(0, |(_, time)| time).max(self.forgotten);
        }
        self.seen.push_back((nonce.clone(), sent));
        Freshness::New
    }

    /// Lets a request that failed be tried again.
    pub fn forget(&mut self, nonce: &Nonce) {
        self.seen.retain(|(seen, _)| seen != nonce);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_is_not_new_again_once_its_nonce_has_made_room() {
        let (mut guard, window) = (ReplayGuard::default(), Duration::from_secs(900));
        let nonces: Vec<_> = (0..REMEMBERED + 2).map(|_| Nonce::random().unwrap()).collect();
        for (nonce, sent) in nonces.iter().zip(1000..) {
            assert_eq!(guard.judge(nonce, sent, sent, window), Freshness::New);
        }
        assert_eq!(guard.judge(&nonces[0], 1000, 1200, window), Freshness::Stale);
        assert_eq!(guard.judge(&nonces[5], 1005, 1200, window), Freshness::Repeated);
    }
}
