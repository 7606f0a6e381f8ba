//! A connection that makes requests: how much it may send, and who it turns out to be.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpStream;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout, timeout_at};
use zester_wire::Error::{File, Sha1Banned};
use zester_wire::server::{self, Message, Request, SealedRequest};
use zester_wire::zmtp::{Bytes, Incoming, MAX_MESSAGE, Socket, Stream};

use super::gate::UNPACKED_RETURNS;
use crate::metrics::Counter;
use crate::roster::Minion;
use crate::{Error, Master, Result};

/// What any connection may send towards one message. Beyond that it borrows from a pool.
const FREE_BYTES: usize = 16 << 10;
const FIRST_LOAN: usize = 256 << 10;
const STRANGER_MESSAGE: usize = 1 << 20;
/// Decrypting more than this would hold up the other connections of the thread.
const INLINE_BYTES: usize = 64 << 10;
/// For each of: using up a loan, working out a reply, and taking it.
const DEADLINE: Duration = Duration::from_secs(120);
/// How many times `handshake_timeout` a stranger may stay without authenticating.
const STRANGER_STAY: u32 = 6;

struct Connection {
    master: Arc<Master>,
    stream: Stream,
    address: IpAddr,
    /// The byte share of the minion that last authenticated here. Each request is still checked by itself.
    share: Option<Arc<Semaphore>>,
}

pub async fn serve(master: Arc<Master>, tcp: TcpStream, address: IpAddr) -> Result<()> {
    let patience = master.settings.handshake_timeout;
    let stream = Stream::handshake(tcp, Socket::Router, patience).await?;
    let stay_until = Instant::now() + patience * STRANGER_STAY;
    let mut connection = Connection { master, stream, address, share: None };
    loop {
        let stay = connection.is_stranger().then_some(stay_until);
        let (mut frames, _loans) = connection.receive(stay).await?;
        let payload =
            frames.pop().filter(|_| frames.len() <= 4).ok_or_else(|| Error::Refused("too many frames".into()))?;
        // Boxed, so that an idle connection does not hold room for the largest handler.
        frames.push(timeout(DEADLINE, Box::pin(connection.answer(payload))).await??.into());
        connection.stream.queue(frames)?;
        timeout(DEADLINE, connection.stream.flush()).await??;
    }
}

impl Connection {
    fn is_stranger(&self) -> bool {
        self.share.is_none() && !self.master.gate.knows(self.address)
    }

    async fn receive(&mut self, mut deadline: Option<Instant>) -> Result<(Vec<Bytes>, Vec<OwnedSemaphorePermit>)> {
        let (mut loans, mut borrowed, stay) = (Vec::new(), 0, deadline);
        loop {
            self.stream.set_budget(FREE_BYTES + borrowed);
            let received = match deadline {
                Some(deadline) => timeout_at(deadline, self.stream.receive()).await?,
                None => self.stream.receive().await,
            };
            match received {
                Ok(Incoming::Message(frames)) => return Ok((frames, loans)),
                Ok(_) => return Err(Error::Refused("a subscription on the request port".into())),
                Err(zester_wire::Error::OverBudget(_)) => {}
                Err(error) => return Err(error.into()),
            }
            let until = *deadline.insert(stay.unwrap_or_else(|| Instant::now() + DEADLINE));
            let loan = timeout_at(until, self.borrow(borrowed)).await??;
            borrowed += loan.num_permits();
            loans.push(loan);
        }
    }

    /// Doubles what the connection has `borrowed`.
    async fn borrow(&self, borrowed: usize) -> Result<OwnedSemaphorePermit> {
        let (pool, most) = match &self.share {
            Some(share) => (share, 2 * MAX_MESSAGE),
            None if self.is_stranger() => (&self.master.gate.stranger_bytes, STRANGER_MESSAGE),
            None => (&self.master.gate.known_bytes, 2 * MAX_MESSAGE),
        };
        let too_much = || Error::Wire(zester_wire::Error::OverBudget(borrowed));
        match borrowed {
            0 => Ok(pool.clone().acquire_many_owned(FIRST_LOAN as u32).await?),
            _ if borrowed >= most => Err(too_much()),
            // Waiting while holding a loan could leave every borrower waiting for the others.
            _ => pool.clone().try_acquire_many_owned(borrowed as u32).map_err(|_| too_much()),
        }
    }

    async fn answer(&mut self, payload: Bytes) -> Result<Vec<u8>> {
        let is_large = payload.len() > INLINE_BYTES;
        let outcome = match Message::parse(&payload) {
            Ok(Message::SignIn(request)) => self.master.sign_in(request, self.address).await,
            Ok(Message::Sealed(sealed)) => {
                drop(payload);
                self.answer_sealed(sealed, is_large).await
            }
            Err(error) => Err(error.into()),
        };
        let address = self.address;
        match outcome {
            Err(error @ (Error::Refused(_) | Error::Wire(_) | Error::Target(_))) => {
                // Those that only the operator can mend must show at the usual level.
                if matches!(error, Error::Wire(Sha1Banned(_) | File { .. })) {
                    tracing::warn!(%address, cause = ?error.to_string(), "request refused");
                } else {
                    tracing::info!(%address, cause = ?error.to_string(), "request refused");
                }
                self.master.metrics.add(Counter::RefusedRequests);
                Ok(server::refusal())
            }
            // An outage is logged once, and not for each minion.
            outcome @ Err(Error::Database(_)) => outcome,
            // The fault is the master's. Hanging up has the minion try again, where a refusal would have it sign in.
            outcome => {
                outcome.inspect_err(|error| tracing::error!(%address, cause = ?error.to_string(), "request failed"))
            }
        }
    }

    async fn answer_sealed(&mut self, sealed: SealedRequest, is_large: bool) -> Result<Vec<u8>> {
        let unknown = || Error::Refused(format!("{} has no accepted key", sealed.claimed_id));
        let minion = self.master.roster.accepted(&sealed.claimed_id).ok_or_else(unknown)?;
        let sealed = Arc::new(sealed);
        let mut request = self.open(&minion, &sealed, is_large).await?;
        self.share = Some(minion.shares.bytes.clone());
        self.master.locate(&minion, self.address);
        self.master.metrics.add(Counter::Requests);
        let needed = if request.command == "_return" { request.size.min(UNPACKED_RETURNS) as u32 } else { 0 };
        let _room = match self.master.gate.return_bytes.try_acquire_many(needed) {
            Ok(room) => room,
            // It waits as it came, which is a fraction of its size unpacked.
            Err(_) => {
                drop(request);
                let room = self.master.gate.return_bytes.acquire_many(needed).await?;
                request = self.open(&minion, &sealed, is_large).await?;
                room
            }
        };
        drop(sealed);
        self.master.dispatch(minion, request).await
    }

    async fn open(&self, minion: &Arc<Minion>, sealed: &Arc<SealedRequest>, is_large: bool) -> Result<Request> {
        let (minion, sealed) = (minion.clone(), sealed.clone());
        let open = move |master: &Master| master.authenticate(&minion, &sealed);
        if is_large { self.master.blocking(open).await } else { open(&self.master) }
    }
}

impl Master {
    fn authenticate(&self, minion: &Minion, sealed: &SealedRequest) -> Result<Request> {
        let open = |before| {
            sealed.open(&self.roster.session_key(minion, before)?, &minion.key, &minion.proof).map_err(Error::from)
        };
        match open(false) {
            Err(Error::Wire(zester_wire::Error::WrongKey)) => open(true),
            opened => opened,
        }
    }
}
