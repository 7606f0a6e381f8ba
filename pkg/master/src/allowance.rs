//! The limit on the rate of one sender's events.

use std::time::Instant;

const BURST: f64 = 5000.0;
pub const EACH_SECOND: f64 = 500.0;

/// How many more it may send right now.
pub struct Allowance {
    left: f64,
    at: Instant,
}

impl Default for Allowance {
    fn default() -> Self {
        Self { left: BURST, at: Instant::now() }
    }
}

impl Allowance {
    pub fn take(&mut self) -> bool {
        let since = std::mem::replace(&mut self.at, Instant::now()).elapsed();
        self.left = BURST.min(self.left + since.as_secs_f64() * EACH_SECOND);
        let has_one = self.left >= 1.0;
        self.left -= f64::from(u8::from(has_one));
        has_one
    }
}
