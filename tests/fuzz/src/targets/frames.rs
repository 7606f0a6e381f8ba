//! What a ZeroMQ peer sends, from its greeting on, to each kind of socket. It arrives whole, and then in small reads.

use zester_wire::zmtp::{Codec, Socket};

pub fn run(input: &[u8]) {
    for socket in [Socket::Request, Socket::Router, Socket::Subscriber, Socket::Publisher] {
        if let (Ok(whole), Ok(in_pieces)) = (receive(socket, input, 1 << 16), receive(socket, input, 7)) {
            assert_eq!(whole, in_pieces);
        }
    }
}

fn receive(socket: Socket, input: &[u8], read_size: usize) -> zester_wire::Result<Vec<String>> {
    let (mut codec, mut received) = (Codec::new(socket), Vec::new());
    for read in input.chunks(read_size) {
        codec.feed(read)?;
        while let Some(incoming) = codec.next()? {
            received.push(format!("{incoming:?}"));
        }
        while codec.backlog() > 0 {
            codec.write_with(|chunks| Ok(chunks.iter().map(|chunk| chunk.len()).sum()))?;
        }
    }
    Ok(received)
}
