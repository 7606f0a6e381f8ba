//! The sandbox's first process. It shuts itself in, starts the one that works, and reaps orphans.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;

use nix::errno::Errno;
use nix::sys::prctl;
use nix::sys::signal::Signal;
use nix::unistd::{ForkResult, Pid};
use rustix::mount::{MountFlags, UnmountFlags};
use rustix::thread::{self, CapabilitySet, CapabilitySets};

use crate::root::{bind, in_view, mount};
use crate::{Doing, ROOT, Result, filter, raw};

pub(crate) const SEALED: u8 = 1;

/// Enough for packages, accounts and daemons. None of them reaches past a namespace or an overlay.
const KEPT: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::FSETID)
    .union(CapabilitySet::KILL)
    .union(CapabilitySet::SETUID)
    .union(CapabilitySet::SETGID)
    .union(CapabilitySet::SETPCAP)
    .union(CapabilitySet::SETFCAP)
    .union(CapabilitySet::SYS_CHROOT)
    .union(CapabilitySet::NET_BIND_SERVICE);

const INERT: MountFlags = MountFlags::NOSUID.union(MountFlags::NODEV).union(MountFlags::NOEXEC);

/// Call it first in `main`. It returns in a second process, behind every guard, with the channel to the job.
pub fn enter() -> io::Result<UnixStream> {
    if std::process::id() != 1 {
        return Err(io::Error::other("only a rehearsal starts zester-call in this way"));
    }
    let inherited: Vec<_> = fs::read_dir("/proc/self/fd")?.flatten().map(|entry| entry.file_name()).collect();
    inherited.iter().filter_map(|name| name.to_str()?.parse().ok()).filter(|it| *it > 2).for_each(raw::close_inherited);
    let mut channel = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    // If the job went before this, the read fails.
    prctl::set_pdeathsig(Signal::SIGKILL)?;
    channel.read_exact(&mut [0])?;
    if let Err(cause) = shut_in() {
        write!(channel, "\0{cause}")?;
        std::process::exit(1);
    }
    let ForkResult::Parent { child } = raw::fork()? else {
        return channel.write_all(&[SEALED]).map(|()| channel);
    };
    drop(channel);
    reap_until(child)
}

fn reap_until(worker: Pid) -> ! {
    loop {
        match nix::sys::wait::wait() {
            Ok(status) if status.pid() == Some(worker) => std::process::exit(0),
            Err(Errno::ECHILD) => std::process::exit(0),
            _ => {}
        }
    }
}

fn shut_in() -> Result<()> {
    nix::unistd::setsid().to("leave the terminal")?;
    fs::write("/proc/self/oom_score_adj", "1000").to("offer itself to the OOM killer")?;
    mount_proc().to("mount /proc")?;
    mount("sysfs", in_view("/sys"), INERT | MountFlags::RDONLY, "").to("mount /sys")?;
    change_root().to("change the root")?;
    let null = File::options().read(true).write(true).open("/dev/null").to("open /dev/null")?;
    nix::unistd::dup2_stdin(&null).and_then(|()| nix::unistd::dup2_stdout(&null)).to("close the host's files")?;
    filter::install().to("filter system calls")?;
    drop_capabilities().to("drop capabilities")?;
    // That closes this process's entries in /proc, which lead to the host's copy of the program and to the job.
    prctl::set_dumpable(false).to("hide from the other processes")
}

/// Only the processes' own entries can be written.
fn mount_proc() -> io::Result<()> {
    let proc = in_view("/proc");
    mount("proc", &proc, INERT, "")?;
    for entry in fs::read_dir(&proc)? {
        let (path, kind) = entry.and_then(|entry| Ok((entry.path(), entry.file_type()?)))?;
        if !kind.is_symlink() && !path.ends_with("1") {
            bind(&path, &path, INERT | MountFlags::RDONLY)?;
        }
    }
    Ok(())
}

fn change_root() -> io::Result<()> {
    let directory = std::env::current_dir().unwrap_or_default();
    std::env::set_current_dir(ROOT)?;
    rustix::process::pivot_root(".", ".")?;
    rustix::mount::unmount(".", UnmountFlags::DETACH)?;
    std::env::set_current_dir(if directory.is_dir() { &directory } else { Path::new("/") })
}

fn drop_capabilities() -> io::Result<()> {
    for capability in
        (0..u64::BITS).map(|bit| CapabilitySet::from_bits_retain(1 << bit)).filter(|it| !KEPT.contains(*it))
    {
        match thread::remove_capability_from_bounding_set(capability) {
            // This kernel has no such capability.
            Err(rustix::io::Errno::INVAL) => {}
            removed => removed?,
        }
    }
    let held = thread::capabilities(None)?.permitted & KEPT;
    Ok(thread::set_capabilities(
        None,
        CapabilitySets { effective: held, permitted: held, inheritable: CapabilitySet::empty() },
    )?)
}
