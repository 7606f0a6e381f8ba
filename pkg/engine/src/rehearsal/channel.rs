//! Messages between the two jobs. Each takes along the secrets that its sender has newly learnt, so both mask all.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;

use zester_value::{Value, msgpack, secret};

pub struct Channel {
    socket: UnixStream,
    /// How many of this process's secrets the other side has.
    shared: usize,
}

pub fn field(message: &Value, name: &str) -> Value {
    message.get(name).unwrap_or_default()
}

pub fn texts(list: &Value) -> Vec<String> {
    list.to_vec().iter().flatten().map(Value::to_string).collect()
}

impl Channel {
    pub fn new(socket: UnixStream) -> Self {
        Self { socket, shared: 0 }
    }

    /// `message` is packed by the caller, since that may have to ask for grains.
    pub fn send(&mut self, message: Vec<u8>) -> io::Result<()> {
        let noted = secret::noted_since(self.shared);
        self.shared += noted.len();
        let noted =
            noted.into_iter().map(|(is_decrypted, text)| Value::from(vec![is_decrypted.into(), Value::from(text)]));
        let packed = msgpack::pack(&vec![Value::Bytes(message.into()), noted.collect()].into());
        self.socket.write_all(&(packed.len() as u64).to_le_bytes())?;
        self.socket.write_all(&packed)
    }

    pub fn receive(&mut self) -> io::Result<Value> {
        let (mut length, mut packed) = ([0; 8], Vec::new());
        self.socket.read_exact(&mut length)?;
        (&self.socket).take(u64::from_le_bytes(length)).read_to_end(&mut packed)?;
        let parts = msgpack::unpack(&packed).map_err(io::Error::other)?.to_vec().unwrap_or_default();
        let [Value::Bytes(message), noted] = &parts[..] else { return Err(io::ErrorKind::InvalidData.into()) };
        for pair in noted.to_vec().iter().flatten().filter_map(Value::to_vec) {
            if let [is_decrypted, Value::Str(text)] = &pair[..] {
                secret::note(is_decrypted.is_true(), text);
                self.shared += 1;
            }
        }
        msgpack::unpack(message).map_err(io::Error::other)
    }
}
