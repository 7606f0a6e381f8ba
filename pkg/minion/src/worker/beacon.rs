//! Being one beacon, for as long as the daemon lives.

use std::io::{self, Write};

use nix::sys::prctl;
use nix::sys::signal::Signal;
use zester_engine::Engine;
use zester_value::secret::Audience;
use zester_value::{Value, dict, msgpack};

use crate::{Error, Result};

pub fn watch(engine: &Engine, name: &str, definition: &Value) -> Result<()> {
    _ = std::fs::write("/proc/self/comm", "zester-beacon");
    prctl::set_pdeathsig(Signal::SIGKILL).map_err(io::Error::from)?;
    let mut daemon = io::stdout();
    let mut send = |tag, data| {
        let event = msgpack::pack(&Audience::Record.mask_value(&dict! { "tag" => tag, "data" => data }.into()));
        daemon.write_all(&u32::try_from(event.len()).map_err(io::Error::other)?.to_be_bytes())?;
        daemon.write_all(&event).and_then(|()| daemon.flush())
    };
    let ended = zester_beacons::watch(&engine.observer(), name, definition, &mut send);
    ended
        .map_err(|error| Error::Beacon { name: name.into(), cause: Audience::Record.mask(&error.message).into_owned() })
}
