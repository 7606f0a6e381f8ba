//! ZeroMQ's wire protocol over TCP.

mod blocking;
mod codec;
mod frame;
mod stream;

pub use blocking::BlockingStream;
pub use bytes::Bytes;
pub use codec::{Codec, Incoming, MAX_MESSAGE, Socket};
pub use stream::{HEARTBEAT, Stream};

use crate::{Error, Result};

/// Requests and replies are an empty frame and then the payload.
fn request_frames(payload: Bytes) -> Vec<Bytes> {
    vec![Bytes::new(), payload]
}

fn reply_payload(incoming: Incoming) -> Result<Bytes> {
    match incoming {
        Incoming::Message(frames) => frames.into_iter().next_back(),
        _ => None,
    }
    .ok_or_else(|| Error::Framing("a reply was expected".into()))
}
