use std::cell::RefCell;
use std::io::{self, ErrorKind};
use std::time::Duration;

use bytes::Bytes;
use nix::sys::socket::{setsockopt, sockopt};
use tokio::io::Interest;
use tokio::net::{TcpStream, ToSocketAddrs};
use tokio::time::{Instant, timeout, timeout_at};

use super::codec::{Codec, Incoming, MAX_MESSAGE, Socket};
use super::{reply_payload, request_frames};
use crate::{Error, Result};

pub const HEARTBEAT: Duration = Duration::from_secs(10);
const MISSED_HEARTBEATS: u32 = 3;
const HANDSHAKE_BUDGET: usize = 16 << 10;

thread_local! {
    /// Shared, so that an idle connection holds no buffer.
    static READ_BUFFER: RefCell<Vec<u8>> = RefCell::new(vec![0; 64 << 10]);
}

/// One ZeroMQ connection. It makes progress, heartbeats included, only while one of its methods is awaited.
pub struct Stream {
    tcp: TcpStream,
    codec: Codec,
    budget: usize,
    /// Only the publish connection has heartbeats: nobody listens on a request connection between requests.
    next_heartbeat: Option<Instant>,
    unanswered: u32,
}

impl Stream {
    pub async fn connect(address: impl ToSocketAddrs, socket: Socket, limit: Duration) -> Result<Self> {
        let tcp = timeout(limit, TcpStream::connect(address)).await.map_err(|_| Error::TimedOut)??;
        Self::handshake(tcp, socket, limit).await
    }

    pub async fn handshake(tcp: TcpStream, socket: Socket, limit: Duration) -> Result<Self> {
        tcp.set_nodelay(true)?;
        keep_alive(&tcp).map_err(io::Error::from)?;
        let mut stream =
            Self { tcp, codec: Codec::new(socket), budget: HANDSHAKE_BUDGET, next_heartbeat: None, unanswered: 0 };
        let greet = async {
            while !stream.codec.is_ready() {
                stream.advance().await?;
            }
            stream.flush().await
        };
        timeout(limit, greet).await.map_err(|_| Error::TimedOut)??;
        stream.budget = 2 * MAX_MESSAGE;
        if matches!(socket, Socket::Publisher | Socket::Subscriber) {
            stream.next_heartbeat = Some(Instant::now() + HEARTBEAT);
        }
        Ok(stream)
    }

    /// How many bytes the peer may send towards one message. Past that, [`receive`](Self::receive) reads no more and
    /// fails with [`Error::OverBudget`]; it can go on once the budget is raised.
    pub fn set_budget(&mut self, bytes: usize) {
        self.budget = bytes;
    }

    /// Bytes queued that the peer has not taken yet.
    pub fn backlog(&self) -> usize {
        self.codec.backlog()
    }

    /// Writes what the connection takes at once, and leaves the rest to `receive` or `flush`.
    pub fn queue(&mut self, frames: Vec<Bytes>) -> Result<()> {
        self.codec.send(frames)?;
        self.write()
    }

    pub async fn subscribe(&mut self, topics: &[&str]) -> Result<()> {
        topics.iter().for_each(|topic| self.codec.subscribe(topic));
        self.flush().await
    }

    pub async fn flush(&mut self) -> Result<()> {
        while self.backlog() > 0 {
            self.tcp.writable().await?;
            self.write()?;
        }
        Ok(())
    }

    /// Safe to cancel.
    pub async fn receive(&mut self) -> Result<Incoming> {
        loop {
            if let Some(incoming) = self.codec.next()? {
                return Ok(incoming);
            }
            // A peer that never pauses must not keep the thread to itself.
            tokio::task::coop::consume_budget().await;
            match self.next_heartbeat {
                Some(due) if due <= Instant::now() => self.heartbeat()?,
                Some(due) => timeout_at(due, self.advance()).await.unwrap_or(Ok(()))?,
                None => self.advance().await?,
            }
        }
    }

    /// For a [`Socket::Request`]. After an error the connection is of no more use.
    pub async fn round_trip(&mut self, request: Bytes, limit: Duration) -> Result<Bytes> {
        self.queue(request_frames(request))?;
        reply_payload(timeout(limit, self.receive()).await.map_err(|_| Error::TimedOut)??)
    }

    fn heartbeat(&mut self) -> Result<()> {
        if self.unanswered >= MISSED_HEARTBEATS {
            return Err(Error::TimedOut);
        }
        self.unanswered += u32::from(self.codec.ping());
        self.next_heartbeat = Some(Instant::now() + HEARTBEAT);
        Ok(())
    }

    async fn advance(&mut self) -> Result<()> {
        if self.codec.unfinished > self.budget {
            return Err(Error::OverBudget(self.budget));
        }
        let interest = if self.backlog() > 0 { Interest::READABLE | Interest::WRITABLE } else { Interest::READABLE };
        self.tcp.ready(interest).await?;
        self.write()?;
        self.read()
    }

    fn read(&mut self) -> Result<()> {
        READ_BUFFER.with_borrow_mut(|buffer| {
            let room = buffer.len().min(self.budget.saturating_sub(self.codec.unfinished).max(1));
            match self.tcp.try_read(&mut buffer[..room]) {
                Ok(length) => {
                    self.unanswered = 0;
                    self.codec.feed(&buffer[..length])
                }
                Err(error) => unless_blocked(error),
            }
        })
    }

    fn write(&mut self) -> Result<()> {
        if self.backlog() == 0 {
            return Ok(());
        }
        self.codec.write_with(|chunks| self.tcp.try_write_vectored(chunks)).or_else(unless_blocked)
    }
}

fn unless_blocked(error: io::Error) -> Result<()> {
    if error.kind() == ErrorKind::WouldBlock { Ok(()) } else { Err(error.into()) }
}

fn keep_alive(tcp: &TcpStream) -> nix::Result<()> {
    setsockopt(tcp, sockopt::KeepAlive, &true)?;
    setsockopt(tcp, sockopt::TcpKeepIdle, &60)?;
    setsockopt(tcp, sockopt::TcpKeepInterval, &10)
}
