//! Work that goes on through a fault, and notes what it was promised.

use std::collections::BTreeSet;
use std::fs::File;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
use zester_testhost::wait_until;
use zester_value::dict;
use zester_wire::client::{BlockingClient, Endpoint, Identity, IdentityOptions};
use zester_wire::crypto::PrivateKey;
use zester_wire::operator::{KeyChange, Publish};
use zester_wire::{Call, Jid, MinionId, Targeting};

use super::Site;

const SENDERS: usize = 6;
const BETWEEN_RETURNS: Duration = Duration::from_millis(100);
const BETWEEN_JOBS: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Load {
    is_over: AtomicBool,
    /// By master.
    acknowledged: [AtomicUsize; 2],
}

/// Ends the load even if the test fails.
struct Stop<'a>(&'a Load);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.is_over.store(true, Relaxed);
    }
}

impl Load {
    /// Simulated minions send returns to both masters, and both masters send jobs to `web*`, each of which adds a line to
    /// `/run/ran`. Gives the returns that were acknowledged, as `JID MINION`.
    pub fn during(site: &Site, work: impl FnOnce(&Self)) -> BTreeSet<String> {
        let (load, key) = (&Self::default(), &PrivateKey::generate(2048).unwrap());
        let ids: Vec<MinionId> = (0..SENDERS).map(|number| format!("load{number}").parse().unwrap()).collect();
        let install =
            |id: &MinionId| KeyChange::Install { id: id.clone(), pem: key.public().unwrap().to_pem().unwrap() };
        site.operator(0).unwrap().change_keys(ids.iter().map(install).collect()).unwrap();
        std::thread::scope(|scope| {
            let stop = Stop(load);
            let senders = ids
                .iter()
                .enumerate()
                .map(|(number, id)| scope.spawn(move || load.send_returns(site, number % 2, id, key)));
            let senders: Vec<_> = senders.collect();
            [0, 1].into_iter().for_each(|master| drop(scope.spawn(move || load.send_jobs(site, master))));
            work(load);
            drop(stop);
            senders.into_iter().flat_map(|sender| sender.join().unwrap()).collect()
        })
    }

    pub fn await_progress(&self, master: usize) {
        let before = self.acknowledged[master].load(Relaxed);
        wait_until("returns are stored", || self.acknowledged[master].load(Relaxed) > before + SENDERS);
    }

    #[expect(clippy::disallowed_methods, reason = "the test keeps a simulated minion's keys")]
    fn send_returns(&self, site: &Site, master: usize, id: &MinionId, key: &PrivateKey) -> Vec<String> {
        let network = File::open(format!("/proc/{}/ns/net", site.database.pid())).unwrap();
        move_into_link_name_space(network.as_fd(), Some(LinkNameSpaceType::Network)).unwrap();
        let (pki, mut acknowledged) = (tempfile::tempdir().unwrap(), Vec::new());
        let identity = Arc::new(Identity::with_key(IdentityOptions::new(id.clone(), pki.path().into()), key.clone()));
        let mut client = BlockingClient::new(Endpoint::new(&format!("127.0.0.{}", master + 1), 4506), identity, None);
        while !self.is_over.load(Relaxed) {
            let jid = Jid::now();
            if client.request("_return", &dict! { "jid" => &jid, "fun" => "test.ping", "return" => true }).is_ok() {
                acknowledged.push(format!("{jid} {id}"));
                self.acknowledged[master].fetch_add(1, Relaxed);
            }
            std::thread::sleep(BETWEEN_RETURNS);
        }
        acknowledged
    }

    fn send_jobs(&self, site: &Site, master: usize) {
        for number in (0..).take_while(|_| !self.is_over.load(Relaxed)) {
            let call = Call::new("cmd.run", vec![format!("echo job-{master}-{number} | tee -a /run/ran").into()]);
            _ = site
                .operator(master)
                .map(|mut it| it.publish(Publish::new(Targeting::new("web*", "glob"), vec![call])));
            std::thread::sleep(BETWEEN_JOBS);
        }
    }
}
