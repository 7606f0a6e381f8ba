//! Keeping up with the tables: keys, roll-outs, reactions, and returns whose letters were lost.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::Receiver;
use std::time::Instant;

use super::{Cluster, TICK};
use crate::keys::table;
use crate::{Master, Result};

impl Master {
    pub(super) fn do_all_chores(self: &Arc<Self>, cluster: &Cluster, bell: &Receiver<()>) {
        let (mut sessions, mut next_review) = (Vec::new(), Instant::now());
        loop {
            if next_review <= Instant::now() || cluster.has_gap.load(Relaxed) {
                next_review = Instant::now() + TICK;
                cluster.report(self.review_masters(cluster, &mut sessions));
            }
            cluster.report(self.refresh_roster(self.settings.rotate_aes_key));
            cluster.report(self.review_rollouts(cluster));
            cluster.report(self.take_up_reactions(cluster));
            _ = bell.recv_timeout(TICK);
        }
    }

    /// `earlier` are the masters' sessions as of the last time.
    fn review_masters(&self, cluster: &Cluster, earlier: &mut Vec<i32>) -> Result<()> {
        cluster.declare_interest();
        let watching = cluster.watching.load(Relaxed);
        let query = "SELECT pid, id <> $1 AND watches FROM sessions() JOIN masters ON id = master ORDER BY pid";
        let rows = cluster.database.without_queueing(|connection| connection.rows(query, &[&cluster.id]))?;
        let found: Vec<(i32, bool)> =
            rows.iter().map(|row| Ok((row.try_get(0)?, row.try_get(1)?))).collect::<Result<_>>()?;
        let is_watched = found.iter().any(|(_, watches)| *watches);
        // Unless a letter has told of a watcher meanwhile.
        _ = cluster.watching.compare_exchange(watching, is_watched.into(), Relaxed, Relaxed);
        let sessions: Vec<_> = found.into_iter().map(|(pid, _)| pid).collect();
        // A master that has come or gone may have stored returns and told nobody.
        let has_gap = cluster.has_gap.swap(false, Relaxed);
        if std::mem::replace(earlier, sessions) != *earlier || has_gap {
            self.catch_up(has_gap).inspect_err(|_| cluster.has_gap.store(true, Relaxed))?;
        }
        Ok(())
    }

    fn catch_up(&self, with_keys: bool) -> Result<()> {
        if with_keys {
            self.roster.read_again()?;
        }
        let snapshot = self.store.snapshot()?;
        for jid in self.bus.interest().follows {
            snapshot.returns(&jid.parse()?)?.iter().for_each(|answer| self.bus.deliver(answer));
        }
        Ok(())
    }
}

impl Cluster {
    /// Removes what departed masters and deleted keys have left. Blocks.
    pub fn prune(&self) -> Result<()> {
        self.database.with(|connection| {
            connection.script(
                "DELETE FROM masters WHERE id NOT IN (SELECT master FROM sessions());
                DELETE FROM mail WHERE sent < now() - interval '5 minutes';
                DELETE FROM reactions WHERE event IS NULL AND added < now() - interval '1 hour'",
            )?;
            table::prune(connection)
        })
    }
}
