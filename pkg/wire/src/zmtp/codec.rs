//! The one place that knows `omq-proto`. It does no I/O.

use std::io::{self, IoSlice};

use bytes::Bytes;
use omq_proto::proto::command::Command;
use omq_proto::proto::connection::{Connection, ConnectionConfig, Event, Role};
use omq_proto::{Message, SocketType};

use crate::{Error, Result};

pub const MAX_MESSAGE: usize = 128 << 20;
/// What holding on to one read costs besides its bytes.
const READ_OVERHEAD: usize = 64;
/// Generous for the heartbeats that both ends send in one interval.
const HEARTBEAT_ALLOWANCE: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Socket {
    Request,
    Router,
    Subscriber,
    Publisher,
}

#[derive(Debug)]
pub enum Incoming {
    Message(Vec<Bytes>),
    Subscribe(Bytes),
    Unsubscribe(Bytes),
}

pub struct Codec {
    connection: Connection,
    socket: Socket,
    /// Bytes read since the last whole message. The codec's own limit misses frames slipped between commands.
    pub unfinished: usize,
}

fn framing(error: omq_proto::Error) -> Error {
    Error::Framing(error.to_string())
}

impl Codec {
    pub fn new(socket: Socket) -> Self {
        let (role, kind) = match socket {
            Socket::Request => (Role::Client, SocketType::Req),
            Socket::Subscriber => (Role::Client, SocketType::Sub),
            Socket::Router => (Role::Server, SocketType::Router),
            Socket::Publisher => (Role::Server, SocketType::Pub),
        };
        let config = ConnectionConfig::new(role, kind).max_message_size(MAX_MESSAGE + 4096);
        Self { connection: Connection::new(config), socket, unfinished: 0 }
    }

    pub fn is_ready(&self) -> bool {
        self.connection.is_ready()
    }

    pub fn wants_input(&self) -> bool {
        self.connection.accepts_input()
    }

    /// No bytes at all mean that the peer has closed the connection.
    pub fn feed(&mut self, bytes: &[u8]) -> Result<()> {
        if bytes.is_empty() {
            return Err(Error::Closed);
        }
        self.unfinished = self.unfinished.saturating_add(bytes.len() + READ_OVERHEAD);
        self.connection.handle_input(Bytes::copy_from_slice(bytes)).map_err(framing)
    }

    #[expect(clippy::should_implement_trait, reason = "more may follow `None`, after the next `feed`")]
    pub fn next(&mut self) -> Result<Option<Incoming>> {
        if self.connection.has_pending_input() {
            self.connection.resume_input().map_err(framing)?;
        }
        while let Some(event) = self.connection.poll_event() {
            match event {
                Event::Command(Command::Subscribe(topic)) => return Ok(Some(Incoming::Subscribe(topic))),
                Event::Command(Command::Cancel(topic)) => return Ok(Some(Incoming::Unsubscribe(topic))),
                Event::Message(message) => return Ok(Some(self.finish(&message))),
                _ => {}
            }
        }
        Ok(self.connection.poll_message().map(|message| self.finish(&message)))
    }

    fn finish(&mut self, message: &Message) -> Incoming {
        self.unfinished = 0;
        let frames: Vec<Bytes> = (0..message.len()).filter_map(|index| message.part_bytes(index)).collect();
        // ZMTP 3.0 has no command for subscribing.
        match (self.socket, &frames[..]) {
            (Socket::Publisher, [frame]) if frame.first() == Some(&1) => Incoming::Subscribe(frame.slice(1..)),
            (Socket::Publisher, [frame]) if frame.first() == Some(&0) => Incoming::Unsubscribe(frame.slice(1..)),
            _ => Incoming::Message(frames),
        }
    }

    pub fn send(&mut self, frames: Vec<Bytes>) -> Result<()> {
        let size = frames.iter().map(Bytes::len).sum();
        if size > MAX_MESSAGE {
            return Err(Error::TooLarge { size, limit: MAX_MESSAGE });
        }
        self.connection.send_message(&Message::multipart(frames)).map_err(framing)
    }

    pub fn subscribe(&mut self, topic: &str) -> Result<()> {
        self.connection.send_command(&Command::Subscribe(Bytes::copy_from_slice(topic.as_bytes()))).map_err(framing)
    }

    /// Sends a heartbeat. False if the peer is too old to know them.
    pub fn ping(&mut self) -> Result<bool> {
        self.unfinished = self.unfinished.saturating_sub(HEARTBEAT_ALLOWANCE);
        if self.connection.peer_minor() == 0 {
            return Ok(false);
        }
        self.connection.send_command(&Command::Ping { ttl_deciseconds: 0, context: Bytes::new() }).map_err(framing)?;
        Ok(true)
    }

    pub fn backlog(&self) -> usize {
        self.connection.pending_transmit_size()
    }

    pub fn write_with(&mut self, write: impl FnOnce(&[IoSlice]) -> io::Result<usize>) -> io::Result<()> {
        let written = write(&self.connection.transmit_chunks_capped(64))?;
        self.connection.advance_transmit(written);
        Ok(())
    }
}
