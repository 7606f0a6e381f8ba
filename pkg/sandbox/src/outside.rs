//! The job's side of a sandbox.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::thread::{self, JoinHandle};

use rustix::thread::{CapabilitySet, capabilities};

use crate::{Doing, FLAG, Layers, ROOT, Result, STAGE, raw, root};

const LONGEST_LOG_LINE: u64 = 64 << 10;

pub trait Environment: FnOnce(SocketAddr) -> Vec<(String, String)> + Send + 'static {}

impl<F: FnOnce(SocketAddr) -> Vec<(String, String)> + Send + 'static> Environment for F {}

/// Dropping it ends all that runs inside, and with that all that was changed there.
pub struct Sandbox {
    /// The first process waits for a byte on it before it starts any other.
    pub channel: UnixStream,
    pub pid: u32,
    /// The view's `/`, for reading.
    pub root: OwnedFd,
    pub layers: Layers,
    /// On the sandbox's loopback.
    pub listener: TcpListener,
    /// How the view differs from the host.
    pub warnings: Vec<String>,
    _keeper: Option<Keeper>,
}

/// The thread that has the namespaces. The kernel kills the first process when this thread ends.
struct Keeper(Option<(mpsc::Sender<()>, JoinHandle<()>)>);

impl Drop for Keeper {
    fn drop(&mut self) {
        if let Some((release, thread)) = self.0.take() {
            drop(release);
            // A panic there has been printed.
            let _ = thread.join();
        }
    }
}

impl Sandbox {
    /// Starts this program again, which has to [enter](crate::enter) when it is given [`FLAG`]. `log` gets each line
    /// of its standard error. `environment` is given the address of the listener, and changes the program's variables.
    pub fn start(most_bytes: u64, log: fn(&str), environment: impl Environment) -> Result<Self> {
        if !capabilities(None).is_ok_and(|held| held.effective.contains(CapabilitySet::SYS_ADMIN)) {
            return Err(io::Error::other("that needs root with CAP_SYS_ADMIN")).to("make namespaces");
        }
        let (said, says) = io::pipe().to("make a pipe")?;
        let relay = move || {
            let (mut said, mut line) = (BufReader::new(said), Vec::new());
            while said.by_ref().take(LONGEST_LOG_LINE).read_until(b'\n', &mut line).is_ok_and(|length| length > 0) {
                log(String::from_utf8_lossy(&std::mem::take(&mut line)).trim());
            }
        };
        let relay = thread::Builder::new().spawn(relay).to("start a thread")?;
        let ((report, reported), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
        let keep = move || match Self::build(most_bytes, says, environment) {
            Ok((sandbox, mut first)) => {
                // Each of these fails only because the other side has finished.
                let _ = (report.send(Ok(sandbox)), released.recv(), first.kill(), first.wait(), relay.join());
            }
            Err(error) => _ = report.send(Err(error)),
        };
        let keeper = Keeper(Some((release, thread::Builder::new().spawn(keep).to("start a thread")?)));
        let sandbox = reported.recv().map_err(io::Error::other).to("build the view")??;
        Ok(Self { _keeper: Some(keeper), ..sandbox })
    }

    fn build(most_bytes: u64, stderr: io::PipeWriter, environment: impl Environment) -> Result<(Self, Child)> {
        raw::leave_namespaces().to("make namespaces")?;
        raw::raise_loopback().to("bring up the loopback")?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).to("listen on the loopback")?;
        let root::Built { uppers, warnings } = root::build(most_bytes)?;
        let layers = File::open(STAGE).and_then(|stage| Layers::new(stage, uppers)).to("read the layers")?;
        let root = File::open(ROOT).to("open the view")?.into();
        let (channel, its_channel) = UnixStream::pair().to("make a socket")?;
        let mut command = Command::new("/proc/self/exe");
        command.arg0("zester-call").arg(FLAG).stdin(OwnedFd::from(its_channel)).stdout(Stdio::null()).stderr(stderr);
        command.envs(environment(listener.local_addr().to("listen on the loopback")?));
        // They speak of the service that the job runs in.
        command.env_remove("INVOCATION_ID").env_remove("NOTIFY_SOCKET");
        let first = command.spawn().to("start the first process")?;
        Ok((Self { channel, pid: first.id(), root, layers, listener, warnings, _keeper: None }, first))
    }

    /// Lets the first process set up its guards, and fails unless all are in place.
    pub fn seal(&mut self) -> io::Result<()> {
        let mut verdict = [0];
        self.channel.write_all(&[0]).and_then(|()| self.channel.read_exact(&mut verdict))?;
        if verdict == [crate::inside::SEALED] {
            return Ok(());
        }
        let mut cause = String::new();
        self.channel.read_to_string(&mut cause).and(Err(io::Error::other(cause)))
    }
}
