//! A subscriber's connection. Anyone may subscribe: jobs are encrypted.

use std::net::IpAddr;
use std::sync::Arc;

use tokio::net::TcpStream;
use tokio::sync::mpsc::unbounded_channel;
use zester_wire::zmtp::{Bytes, Incoming, Socket, Stream};

use crate::metrics::Counter;
use crate::publisher::Subscriber;
use crate::{Error, Master, Result};

const INPUT_BUDGET: usize = 16 << 10;
const MAX_SUBSCRIPTIONS: usize = 16;
/// The queues share one copy of each job, so this also bounds all of them together.
const MAX_BACKLOG: usize = 32 << 20;
const MINION_TOPIC_LENGTH: usize = 40;

pub async fn serve(master: Arc<Master>, tcp: TcpStream, address: IpAddr) -> Result<()> {
    let mut stream = Stream::handshake(tcp, Socket::Publisher, master.settings.handshake_timeout).await?;
    stream.set_budget(INPUT_BUDGET);
    let (seat, (jobs, mut queue)) = (master.publisher.seat(), unbounded_channel::<Bytes>());
    let (mut subscriptions, mut takes_all, mut name) = (0, false, None);
    let unsubscribed = tokio::time::sleep(master.settings.handshake_timeout);
    tokio::pin!(unsubscribed);
    loop {
        tokio::select! {
            () = &mut unsubscribed, if subscriptions == 0 => return Err(zester_wire::Error::TimedOut.into()),
            Some(job) = queue.recv() => {
                if stream.backlog() > MAX_BACKLOG {
                    tracing::warn!(%address, "a subscriber is dropped: it does not take its jobs");
                    master.metrics.add(Counter::DroppedSubscribers);
                    return Ok(());
                }
                // A salt-minion with `zmq_filtering` names topics, and expects one before each job.
                stream.queue(if takes_all { vec![job] } else { vec![Bytes::from_static(b"broadcast"), job] })?;
            }
            incoming = stream.receive() => {
                let Incoming::Subscribe(topic) = incoming? else { return Ok(()) };
                subscriptions += 1;
                if subscriptions > MAX_SUBSCRIPTIONS {
                    return Err(Error::Refused("too many subscriptions".into()));
                }
                takes_all |= topic.is_empty();
                name = name.or((topic.len() == MINION_TOPIC_LENGTH).then(|| Bytes::copy_from_slice(&topic)));
                seat.take(Subscriber { address, topic: name.clone(), jobs: jobs.clone() });
            }
        }
    }
}
