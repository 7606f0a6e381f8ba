//! What the two ends say once the agent runs: an [`Order`], then requests with their answers, then the [`Ending`].

use std::collections::BTreeMap;
use std::io::{self, Read, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use zester_value::{Dict, Value, msgpack};
use zester_wire::operator::{Decoder, encode};

/// What a line of ours starts with, among whatever a login prints.
pub const MARK: &str = "zester-ssh: ";
/// The agent's first line. Both ends must be of one release.
pub const READY: &str = concat!("ready ", env!("CARGO_PKG_VERSION"));
const LARGEST_MESSAGE: u32 = 128 << 20;

/// A value that is read within the limits that a master sets for a minion's.
#[derive(Clone, Default)]
pub struct Data(pub Value);

impl Data {
    pub fn of(value: impl Into<Value>) -> Self {
        Self(value.into())
    }

    pub fn dict(&self) -> Dict {
        self.0.as_dict().cloned().unwrap_or_default()
    }

    pub fn bytes(&self) -> &[u8] {
        self.0.as_bytes().unwrap_or_default()
    }
}

impl Serialize for Data {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_bytes(&msgpack::pack(&self.0))
    }
}

impl<'de> Deserialize<'de> for Data {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        msgpack::unpack(<&[u8]>::deserialize(input)?).map(Self).map_err(de::Error::custom)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Order {
    pub jid: String,
    pub user: String,
    /// Whether other hosts get the same job.
    pub is_shared: bool,
    pub function: String,
    pub args: Data,
    pub kwargs: Data,
    /// Settings that the host's own override, and those that override the host's.
    pub defaults: Data,
    pub settings: Data,
    pub grains: Data,
    /// The answer to `_master_opts`.
    pub master_opts: Data,
    pub has_tops: bool,
    pub has_python: bool,
    pub wipes: bool,
    /// What the host looked up for this call last time, as it is now.
    pub foreseen: Vec<(Lookup, Found)>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Name {
    pub saltenv: String,
    pub path: String,
}

/// A question whose answer holds for the whole job.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Lookup {
    Environments,
    Listing(String),
    File(Name),
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Found {
    Environments(Vec<String>),
    Listing {
        files: Vec<String>,
        dirs: Vec<String>,
        empty_dirs: Vec<String>,
        links: BTreeMap<String, String>,
    },
    /// A large one's content is asked for apart.
    File {
        mode: u32,
        content: Option<Data>,
    },
    NoFile,
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// With the files that the job expects to need next.
    Look(Lookup, Vec<Name>),
    /// Answered with pieces, of which the last is empty.
    Content(Name),
    Pillar {
        grains: Data,
        saltenv: Option<String>,
        pillarenv: Option<String>,
        overrides: Data,
    },
    Tops {
        grains: Data,
    },
    MineGet(Data),
    MineStore(Data),
    Unseal(Data),
    End(Ending),
}

#[derive(Serialize, Deserialize)]
pub enum Answer {
    /// What was looked up, and some of the files that are expected.
    Found(Vec<(Lookup, Found)>),
    Data(Data),
    Fault(String),
}

#[derive(Serialize, Deserialize)]
pub struct Ending {
    pub value: Data,
    pub retcode: i32,
    pub success: bool,
    pub outputter: Option<String>,
    /// The run undoes itself unless it is confirmed.
    pub is_awaited: bool,
    pub looked_up: Vec<Lookup>,
}

pub fn send(out: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    out.write_all(&encode(message)?)
}

pub fn receive<T: DeserializeOwned>(input: &mut impl Read) -> io::Result<T> {
    let (mut length, mut body, mut decoder) = ([0; 4], Vec::new(), Decoder::default());
    input.read_exact(&mut length)?;
    if u32::from_be_bytes(length) > LARGEST_MESSAGE {
        let cause = format!("a message is garbled, or larger than {} MiB", LARGEST_MESSAGE >> 20);
        return Err(io::Error::new(io::ErrorKind::InvalidData, cause));
    }
    input.take(u32::from_be_bytes(length).into()).read_to_end(&mut body)?;
    decoder.feed(&length);
    decoder.feed(&body);
    decoder.take()?.ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
}

#[cfg(test)]
mod tests {
    use zester_value::dict;

    use super::*;

    #[test]
    fn a_damaged_request_is_an_error_or_a_request_and_never_a_panic() {
        let (mut whole, mut random) = (Vec::new(), fastrand::Rng::with_seed(20));
        send(&mut whole, &Request::Tops { grains: Data::of(dict! { "roles" => vec!["web", "db"] }) }).unwrap();
        let Ok(Request::Tops { grains }) = receive(&mut &whole[..]) else { panic!("not what was sent") };
        assert_eq!(grains.0.to_string(), "{'roles': ['web', 'db']}");
        assert!((0..whole.len()).all(|cut| receive::<Request>(&mut &whole[..cut]).is_err()));
        let refused = (0..2000).filter(|_| {
            let mut damaged = whole.clone();
            damaged[random.usize(..whole.len())] = random.u8(..);
            receive::<Request>(&mut &damaged[..]).is_err()
        });
        assert!(refused.count() > 1000);
    }
}
