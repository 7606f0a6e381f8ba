use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use bytes::Bytes;

use super::codec::{Codec, Socket};
use super::{reply_payload, request_frames};
use crate::{Error, Result};

/// A REQ socket for programs without an async runtime.
pub struct BlockingStream {
    tcp: TcpStream,
    codec: Codec,
}

impl BlockingStream {
    pub fn connect(address: impl ToSocketAddrs, timeout: Duration) -> Result<Self> {
        let mut outcome = Err(io::Error::new(ErrorKind::NotFound, "the name has no address"));
        for address in address.to_socket_addrs()? {
            outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, timeout));
        }
        let mut stream = Self { tcp: outcome?, codec: Codec::new(Socket::Request) };
        stream.tcp.set_nodelay(true)?;
        let started = Instant::now();
        while !stream.codec.is_ready() {
            stream.advance(started, timeout)?;
        }
        Ok(stream)
    }

    pub fn round_trip(&mut self, request: Bytes, timeout: Duration) -> Result<Bytes> {
        self.queue(request)?;
        self.reply(timeout)
    }

    pub fn queue(&mut self, request: Bytes) -> Result<()> {
        self.codec.send(request_frames(request))
    }

    /// Sends all that is queued, and waits for the next reply.
    pub fn reply(&mut self, timeout: Duration) -> Result<Bytes> {
        let started = Instant::now();
        loop {
            match self.codec.next()? {
                Some(incoming) => return reply_payload(incoming),
                None => self.advance(started, timeout)?,
            }
        }
    }

    /// One write if anything waits to be sent, or else one read.
    fn advance(&mut self, started: Instant, timeout: Duration) -> Result<()> {
        let left = Some(timeout.checked_sub(started.elapsed()).filter(|left| !left.is_zero()).ok_or(Error::TimedOut)?);
        let mut buffer = [0; 64 << 10];
        let outcome = if self.codec.backlog() > 0 {
            self.tcp.set_write_timeout(left)?;
            self.codec.write_with(|chunks| self.tcp.write_vectored(chunks)).map(|()| None)
        } else {
            self.tcp.set_read_timeout(left)?;
            self.tcp.read(&mut buffer).map(Some)
        };
        match outcome {
            Ok(Some(length)) => self.codec.feed(&buffer[..length]),
            Err(error) if !matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => Err(error.into()),
            _ => Ok(()),
        }
    }
}
