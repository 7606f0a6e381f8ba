//! One end of a ZeroMQ connection. It does no I/O, and between messages it holds no buffer.

use std::collections::VecDeque;
use std::io::{self, IoSlice};
use std::mem::take;

use bytes::{Buf, Bytes, BytesMut};

use super::frame::{self, COMMAND, Frame, MORE, malformed};
use crate::{Error, Result};

pub const MAX_MESSAGE: usize = 128 << 20;
const MAX_FRAMES: usize = 16;
/// For the frames that come before a payload.
const ENVELOPE: usize = 4096;
const LONGEST_COMMAND: usize = 16 << 10;
const LONGEST_PING_CONTEXT: usize = 16;
/// Generous for the heartbeats that both ends send in one interval.
const HEARTBEAT_ALLOWANCE: usize = 512;
const CHUNKS_OF_A_WRITE: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Socket {
    Request,
    Router,
    Subscriber,
    Publisher,
}

impl Socket {
    /// Its own name, and those of the sockets that it talks to.
    fn names(self) -> (&'static str, &'static [&'static str]) {
        match self {
            Self::Request => ("REQ", &["REP", "ROUTER"]),
            Self::Router => ("ROUTER", &["REQ", "DEALER", "ROUTER"]),
            Self::Subscriber => ("SUB", &["PUB", "XPUB"]),
            Self::Publisher => ("PUB", &["SUB", "XSUB"]),
        }
    }
}

#[derive(Debug)]
pub enum Incoming {
    Message(Vec<Bytes>),
    Subscribe(Bytes),
    Unsubscribe(Bytes),
}

#[derive(PartialEq, Eq)]
enum Awaited {
    Greeting,
    Ready,
    Messages,
}

pub struct Codec {
    socket: Socket,
    awaited: Awaited,
    /// ZMTP 3.0 has no heartbeats, and no commands for subscribing.
    is_peer_recent: bool,
    input: BytesMut,
    /// Of the message that is arriving.
    frames: Vec<Bytes>,
    output: VecDeque<Bytes>,
    backlog: usize,
    /// Bytes read since the last whole message, commands included.
    pub unfinished: usize,
}

impl Codec {
    /// Its whole side of the handshake is ready to be written, so that this takes one round trip.
    pub fn new(socket: Socket) -> Self {
        let (is_peer_recent, input, frames, output, backlog, unfinished) = Default::default();
        let mut codec =
            Self { socket, awaited: Awaited::Greeting, is_peer_recent, input, frames, output, backlog, unfinished };
        codec.queue(frame::greeting());
        codec.queue_frame(COMMAND, frame::ready(socket.names().0));
        codec
    }

    pub fn is_ready(&self) -> bool {
        self.awaited == Awaited::Messages
    }

    /// No bytes at all mean that the peer has closed the connection.
    pub fn feed(&mut self, bytes: &[u8]) -> Result<()> {
        if bytes.is_empty() {
            return Err(Error::Closed);
        }
        self.unfinished = self.unfinished.saturating_add(bytes.len());
        self.input.extend_from_slice(bytes);
        if self.awaited == Awaited::Greeting
            && let Some(is_recent) = frame::take_greeting(&mut self.input)?
        {
            (self.awaited, self.is_peer_recent) = (Awaited::Ready, is_recent);
        }
        if self.awaited == Awaited::Ready
            && let Some(introduction) = self.take_frame(LONGEST_COMMAND)?
        {
            self.check_peer(&introduction)?;
            (self.awaited, self.unfinished) = (Awaited::Messages, self.input.len());
        }
        Ok(())
    }

    fn check_peer(&self, Frame { flags, body }: &Frame) -> Result<()> {
        let (name, properties) = frame::named(body)?;
        if flags & COMMAND == 0 || name != b"READY" {
            return Err(malformed("the peer refuses the handshake"));
        }
        let (theirs, (own, partners)) = (frame::socket_type(properties)?, self.socket.names());
        if !partners.iter().any(|partner| partner.as_bytes() == theirs) {
            return Err(Error::Framing(format!("the peer's socket does not talk to a {own}; is the port right?")));
        }
        Ok(())
    }

    fn take_frame(&mut self, longest: usize) -> Result<Option<Frame>> {
        let frame = frame::take_frame(&mut self.input, longest)?;
        if self.input.is_empty() {
            self.input = BytesMut::new();
        }
        Ok(frame)
    }

    #[expect(clippy::should_implement_trait, reason = "more may follow `None`, after the next `feed`")]
    pub fn next(&mut self) -> Result<Option<Incoming>> {
        while self.is_ready() {
            let room = MAX_MESSAGE + ENVELOPE - self.frames.iter().map(Bytes::len).sum::<usize>();
            let Some(Frame { flags, body }) = self.take_frame(room)? else { break };
            let incoming = if flags & COMMAND == 0 { self.add(body, flags & MORE != 0)? } else { self.obey(&body)? };
            if incoming.is_some() {
                return Ok(incoming);
            }
        }
        Ok(None)
    }

    fn add(&mut self, body: Bytes, has_more: bool) -> Result<Option<Incoming>> {
        self.frames.push(body);
        if has_more {
            return if self.frames.len() < MAX_FRAMES {
                Ok(None)
            } else {
                Err(malformed("a message has too many frames"))
            };
        }
        self.unfinished = self.input.len();
        let frames = take(&mut self.frames);
        Ok(Some(match (self.socket, &frames[..]) {
            (Socket::Publisher, [frame]) if frame.first() == Some(&1) => Incoming::Subscribe(frame.slice(1..)),
            (Socket::Publisher, [frame]) if frame.first() == Some(&0) => Incoming::Unsubscribe(frame.slice(1..)),
            _ => Incoming::Message(frames),
        }))
    }

    /// As the protocol asks, a command that is not known is passed over.
    fn obey(&mut self, command: &Bytes) -> Result<Option<Incoming>> {
        match frame::named(command)? {
            (b"SUBSCRIBE", topic) => return Ok(Some(Incoming::Subscribe(command.slice_ref(topic)))),
            (b"CANCEL", topic) => return Ok(Some(Incoming::Unsubscribe(command.slice_ref(topic)))),
            // What is on its way shows life as well as an answer would.
            (b"PING", [_, _, context @ ..]) if self.backlog == 0 => {
                self.queue_frame(COMMAND, frame::command("PONG", &context[..context.len().min(LONGEST_PING_CONTEXT)]));
            }
            (b"ERROR", _) => return Err(malformed("the peer reports an error")),
            _ => {}
        }
        Ok(None)
    }

    fn queue(&mut self, bytes: Bytes) {
        self.backlog += bytes.len();
        self.output.extend(Some(bytes).filter(|bytes| !bytes.is_empty()));
    }

    /// The body is shared and not copied: one job goes to thousands of connections.
    fn queue_frame(&mut self, flags: u8, body: Bytes) {
        self.queue(frame::header(flags, body.len()));
        self.queue(body);
    }

    pub fn send(&mut self, frames: Vec<Bytes>) -> Result<()> {
        let (size, count) = (frames.iter().map(Bytes::len).sum(), frames.len());
        if size > MAX_MESSAGE {
            return Err(Error::TooLarge { size, limit: MAX_MESSAGE });
        }
        for (body, position) in frames.into_iter().zip(1..) {
            self.queue_frame(if position < count { MORE } else { 0 }, body);
        }
        Ok(())
    }

    pub fn subscribe(&mut self, topic: &str) {
        if self.is_peer_recent {
            self.queue_frame(COMMAND, frame::command("SUBSCRIBE", topic.as_bytes()));
        } else {
            self.queue_frame(0, [&[1], topic.as_bytes()].concat().into());
        }
    }

    /// Sends a heartbeat. False if the peer is too old to know them.
    pub fn ping(&mut self) -> bool {
        self.unfinished = self.unfinished.saturating_sub(HEARTBEAT_ALLOWANCE);
        if self.is_peer_recent {
            self.queue_frame(COMMAND, frame::command("PING", &[0, 0]));
        }
        self.is_peer_recent
    }

    pub fn backlog(&self) -> usize {
        self.backlog
    }

    pub fn write_with(&mut self, write: impl FnOnce(&[IoSlice]) -> io::Result<usize>) -> io::Result<()> {
        let chunks: Vec<_> = self.output.iter().take(CHUNKS_OF_A_WRITE).map(|chunk| IoSlice::new(chunk)).collect();
        let mut written = write(&chunks)?;
        self.backlog -= written;
        while let Some(whole) = self.output.pop_front_if(|chunk| chunk.len() <= written) {
            written -= whole.len();
        }
        match self.output.front_mut() {
            Some(begun) => begun.advance(written),
            None => self.output = VecDeque::new(),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Moves all that `from` has to say, in writes of random sizes.
    fn carry(from: &mut Codec, to: &mut Codec, random: &mut fastrand::Rng) -> Result<Vec<Incoming>> {
        let mut arrived = Vec::new();
        while from.backlog() > 0 {
            let mut bytes = Vec::new();
            from.write_with(|chunks| {
                bytes = chunks.iter().flat_map(|chunk| chunk.iter().copied()).take(random.usize(1..400)).collect();
                Ok(bytes.len())
            })?;
            to.feed(&bytes)?;
            while let Some(incoming) = to.next()? {
                arrived.push(incoming);
            }
        }
        Ok(arrived)
    }

    fn joined(one: Socket, other: Socket, random: &mut fastrand::Rng) -> Result<(Codec, Codec)> {
        let (mut one, mut other) = (Codec::new(one), Codec::new(other));
        carry(&mut one, &mut other, random)?;
        carry(&mut other, &mut one, random).map(|_| (one, other))
    }

    #[test]
    fn messages_arrive_whole_however_they_are_cut_and_leave_no_buffer_behind() {
        let random = &mut fastrand::Rng::with_seed(1);
        let (mut client, mut server) = joined(Socket::Request, Socket::Router, random).unwrap();
        for _ in 0..200 {
            let lengths: Vec<_> = (0..random.usize(1..4)).map(|_| [0, 1, 255, 256, 3000][random.usize(..5)]).collect();
            let frames: Vec<Bytes> = lengths.iter().map(|length| vec![random.u8(..); *length].into()).collect();
            client.send(frames.clone()).unwrap();
            let arrived = carry(&mut client, &mut server, random).unwrap();
            assert!(matches!(&arrived[..], [Incoming::Message(got)] if *got == frames));
            assert_eq!([client.output.capacity(), server.input.capacity(), server.frames.capacity()], [0; 3]);
        }
    }

    #[test]
    fn a_heartbeat_is_answered_and_a_subscription_is_heard_in_both_versions() {
        let random = &mut fastrand::Rng::with_seed(2);
        let (mut minion, mut master) = joined(Socket::Subscriber, Socket::Publisher, random).unwrap();
        assert!(minion.ping());
        carry(&mut minion, &mut master, random).unwrap();
        assert_eq!(master.output.iter().flatten().copied().collect::<Vec<_>>(), b"\x04\x05\x04PONG");
        for is_recent in [true, false] {
            minion.is_peer_recent = is_recent;
            minion.subscribe("web1");
            let heard = carry(&mut minion, &mut master, random).unwrap();
            assert!(matches!(&heard[..], [Incoming::Subscribe(topic)] if topic == "web1"));
        }
    }

    #[test]
    fn the_wrong_port_and_the_wrong_protocol_are_named() {
        let refusal = joined(Socket::Request, Socket::Publisher, &mut fastrand::Rng::with_seed(3)).err().unwrap();
        assert!(refusal.to_string().contains("is the port right?"), "{refusal}");
        let refusal = Codec::new(Socket::Request).feed(b"SSH-2.0").unwrap_err();
        assert!(refusal.to_string().contains("does not speak ZeroMQ"), "{refusal}");
    }
}
