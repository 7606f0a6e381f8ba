//! Limits on peers that have proven nothing yet, by where they come from.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};

use tokio::sync::Semaphore;
use zester_wire::zmtp::MAX_MESSAGE;

use crate::lock;

const PER_ADDRESS: usize = 256;
/// More for an address with each minion behind it.
const PER_MINION: usize = 16;
/// From all addresses that no minion has used, besides two for each accepted key: after a takeover, all are strangers.
const STRANGERS: usize = 4096;

/// How many bytes of returns are being stored at once. A fleet that ends a highstate together sends far more.
pub const UNPACKED_RETURNS: usize = 2 << 20;

pub struct Gate {
    counts: Mutex<Counts>,
    /// Room for the large first messages of connections, from strangers' addresses and from minions'.
    pub stranger_bytes: Arc<Semaphore>,
    pub known_bytes: Arc<Semaphore>,
    pub return_bytes: Semaphore,
}

#[derive(Default)]
struct Counts {
    minions: Tally,
    connections: Tally,
    strangers: usize,
}

#[derive(Default)]
struct Tally(HashMap<IpAddr, usize>);

impl Tally {
    fn get(&self, address: IpAddr) -> usize {
        self.0.get(&address).copied().unwrap_or(0)
    }

    fn add(&mut self, address: IpAddr) {
        *self.0.entry(address).or_default() += 1;
    }

    fn remove(&mut self, address: IpAddr) {
        match self.get(address) {
            0 | 1 => self.0.remove(&address),
            count => self.0.insert(address, count - 1),
        };
    }
}

/// Counts as an open connection until it is dropped.
pub struct Pass {
    gate: Arc<Gate>,
    address: IpAddr,
    is_stranger: bool,
}

impl Drop for Pass {
    fn drop(&mut self) {
        let mut counts = lock(&self.gate.counts);
        counts.connections.remove(self.address);
        counts.strangers -= usize::from(self.is_stranger);
    }
}

impl Default for Gate {
    fn default() -> Self {
        let (stranger_bytes, known_bytes) = (Semaphore::new(32 << 20).into(), Semaphore::new(2 * MAX_MESSAGE).into());
        Self { counts: Mutex::default(), stranger_bytes, known_bytes, return_bytes: Semaphore::new(UNPACKED_RETURNS) }
    }
}

impl Gate {
    pub fn admit(self: &Arc<Self>, address: IpAddr, accepted_keys: usize) -> Option<Pass> {
        let mut counts = lock(&self.counts);
        let minions = counts.minions.get(address);
        let is_stranger = minions == 0;
        if counts.connections.get(address) >= PER_ADDRESS + PER_MINION * minions
            || is_stranger && counts.strangers >= STRANGERS + 2 * accepted_keys
        {
            return None;
        }
        counts.connections.add(address);
        counts.strangers += usize::from(is_stranger);
        Some(Pass { gate: self.clone(), address, is_stranger })
    }

    /// Whether an accepted minion was last seen there.
    pub fn knows(&self, address: IpAddr) -> bool {
        lock(&self.counts).minions.get(address) > 0
    }

    pub fn relocate(&self, from: Option<IpAddr>, to: Option<IpAddr>) {
        let minions = &mut lock(&self.counts).minions;
        from.into_iter().for_each(|address| minions.remove(address));
        to.into_iter().for_each(|address| minions.add(address));
    }

    pub fn open(&self) -> usize {
        lock(&self.counts).connections.0.values().sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strangers_from_many_addresses_leave_room_for_a_minion() {
        let (gate, home) = (Arc::new(Gate::default()), IpAddr::from([127, 0, 0, 1]));
        gate.relocate(None, Some(home));
        let passes: Vec<_> = (0..10_000u32).filter_map(|n| gate.admit(n.to_be_bytes().into(), 1)).collect();
        assert_eq!(passes.len(), STRANGERS + 2);
        assert!(gate.admit(home, 1).is_some());
        drop(passes);
        assert_eq!(gate.open(), 0);
    }
}
