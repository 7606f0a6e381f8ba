//! The timer process and the new connection that a run with `revert_unless_confirmed` needs.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use zester_config::{MasterAddress, MinionSettings};
use zester_engine::Watchdog;
use zester_wire::client::{BlockingClient, Endpoint};

use crate::order::{Order, Task};
use crate::{Result, link, worker};

pub struct Timers {
    pub settings: Arc<MinionSettings>,
    pub has_master: bool,
    /// Whether standard error is the daemon's log. A timer must not keep a terminal or a pipe open.
    pub shares_log: bool,
}

impl Watchdog for Timers {
    fn start_timer(&self, run: &str) -> io::Result<()> {
        let mut timer = Command::new("/proc/self/exe");
        timer.arg0(worker::PROGRAM).arg(worker::FLAG).current_dir("/").stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut timer = timer.stderr(if self.shares_log { Stdio::inherit() } else { Stdio::null() }).spawn()?;
        let order = Order::pack(&Task::Time { run: run.into() }, &self.settings, None);
        timer.stdin.take().ok_or(ErrorKind::BrokenPipe)?.write_all(&order)?;
        timer.stdout.take().ok_or(ErrorKind::BrokenPipe)?.read_exact(&mut [0])
    }

    fn has_master(&self) -> bool {
        self.has_master
    }

    /// On threads, since not even a name lookup may outlast the deadline.
    fn reaches_master(&self, within: Duration) -> bool {
        let (reached, first) = mpsc::channel();
        for address in self.settings.masters.clone() {
            let (settings, reached) = (self.settings.clone(), reached.clone());
            _ = std::thread::Builder::new().spawn(move || {
                let tried = connect_afresh(&settings, &address);
                tried.inspect_err(|error| tracing::info!("master {address}: {error}")).map(|()| reached.send(()))
            });
        }
        drop(reached);
        first.recv_timeout(within).is_ok()
    }
}

/// To both ports: a minion that cannot hear jobs is cut off too.
fn connect_afresh(settings: &MinionSettings, address: &MasterAddress) -> Result<()> {
    let endpoint = Endpoint { request_timeout: settings.auth_timeout, ..link::endpoint(settings, address) };
    let session = BlockingClient::new(endpoint, link::identity(settings)?, None).sign_in()?;
    let mut ports = (&*address.host, session.publish_port).to_socket_addrs()?;
    let is_open = ports.any(|port| TcpStream::connect_timeout(&port, settings.auth_timeout).is_ok());
    if is_open { Ok(()) } else { Err(io::Error::other("its publish port takes no connection").into()) }
}
