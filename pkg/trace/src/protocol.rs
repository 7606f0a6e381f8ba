//! What the tracer and the job say to each other: a JSON value on each line.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// How much of a path a call may change. Each takes in those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reach {
    Attributes,
    /// The entry may come, go or get other content.
    Entry,
    /// So may all that is below it.
    Tree,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Touch {
    /// Absolute, and free of links up to its last part.
    pub path: OsString,
    pub reach: Reach,
    pub is_removal: bool,
}

/// The command waits until the job has answered.
#[derive(Debug, Serialize, Deserialize)]
pub enum Event {
    /// It is traced, and has not started yet.
    Attached {
        pid: u32,
    },
    /// It cannot be traced, and has not started yet.
    NotAttached(String),
    Touch(Touch),
    /// It may have changed files unseen, for this reason.
    Gap(String),
    /// Something outside the trace worked for it, or may yet.
    Beyond(String),
    /// It has asked this service for something.
    Asked(String),
    /// The last event, unless the tracer is killed.
    End,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Answer {
    /// The job needs to hear no more of the touched path, up to this reach.
    pub settled: Option<Reach>,
    /// The tracer is to end, and a command that has not started is not to start.
    pub stop: bool,
    /// A file for the tracer to create if the command outlives the job.
    pub marker: Option<OsString>,
}

pub(crate) struct Channel(BufReader<UnixStream>);

impl Channel {
    pub fn new(socket: UnixStream) -> Self {
        Self(BufReader::new(socket))
    }

    pub fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        self.0.get_mut().write_all(&line)
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut line = Vec::new();
        self.0.read_until(b'\n', &mut line)?;
        Ok(serde_json::from_slice(&line)?)
    }
}
