//! A child of the master. It does the tasks that come over its standard input, until that closes.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use serde::de::DeserializeOwned;
use zester_config::MasterSettings;
use zester_runners::{Seat, reactions};
use zester_state::Ticket;
use zester_wire::operator::{Decoder, encode};
use zester_wire::worker::{Opening, Outcome, PillarQuery, Task};

use crate::on_master::{master_tops, without_pillar};
use crate::runners::{own_settings, run_runner};
use crate::{Engine, PillarRequest, compile_pillar, on_large_stack};

pub struct MasterWorker {
    pub settings: MasterSettings,
    link: Link,
}

struct Link {
    socket: UnixStream,
    decoder: Decoder,
}

impl Link {
    fn receive<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        let mut buffer = [0; 32 << 10];
        loop {
            if let Some(message) = self.decoder.take()? {
                return Ok(Some(message));
            }
            match self.socket.read(&mut buffer) {
                Ok(0) => return Ok(None),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                read => self.decoder.feed(&buffer[..read?]),
            }
        }
    }
}

impl MasterWorker {
    pub fn from_master() -> io::Result<Self> {
        // Started through a file descriptor, it would be listed by that number.
        _ = nix::sys::prctl::set_name(c"zester-worker");
        let mut link = Link { socket: io::stdin().as_fd().try_clone_to_owned()?.into(), decoder: Decoder::default() };
        // A program that a template starts must not inherit the way to the master.
        nix::unistd::dup2_stdin(File::open("/dev/null")?)?;
        let Opening { config_dir, settings } = link.receive()?.ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(Self { settings: MasterSettings::handed_down(config_dir, settings).map_err(io::Error::other)?, link })
    }

    pub fn run(mut self) -> io::Result<()> {
        Seat { settings: self.settings.clone(), behalf: None }.take();
        on_large_stack(|| {
            while let Some(task) = self.link.receive()? {
                let outcome = self.perform(&task);
                match (self.link.socket.write_all(&encode(&outcome)?), task, outcome) {
                    // The master that started the runner has gone, and the next one keeps the return.
                    (Err(_), Task::Run(job), Outcome::Ended(end)) => {
                        let master = zester_wire::operator::Operator::connect(&self.settings.sock_dir);
                        return master.and_then(|mut master| master.end_run(job, end)).map_err(io::Error::other);
                    }
                    (sent, ..) => sent?,
                }
            }
            Ok(())
        })?
    }

    fn perform(&self, task: &Task) -> Outcome {
        let master = &self.settings;
        match task {
            Task::Pillar(PillarQuery { id, grains, saltenv, pillarenv, overrides }) => {
                let (saltenv, pillarenv) = (saltenv.as_deref(), pillarenv.as_deref());
                Outcome::Data(
                    compile_pillar(master, &PillarRequest { id, grains, saltenv, pillarenv, overrides }).into(),
                )
            }
            Task::Tops { id, grains } => Outcome::Data(master_tops(master, id, grains)),
            Task::React { files, event, is_untrusted } => {
                let engine = Engine::new(without_pillar(own_settings(master, "")), None);
                let (reactions, faults) =
                    reactions::render(&engine.job(Ticket::default(), None).scope(), files, event, *is_untrusted);
                Outcome::Reactions(reactions, faults)
            }
            Task::CheckPassword(password) => zester_login::check(master, password)
                .map_or_else(|error| Outcome::Failed(error.to_string()), Outcome::Groups),
            Task::Run(job) => Outcome::Ended(run_runner(master, job).end),
        }
    }
}
