//! Turns a thread's system calls into events for the job.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::calls::{LastLink, Meaning, OpenFlags, Operand};
use crate::paths::{Found, Named, Thread};
use crate::protocol::Channel;
use crate::{Answer, Event, Reach, Touch};

const RESOLVE_IN_ROOT: u64 = 0x10;
const IN_KERNEL: &str = "what the command changed in the running kernel";

/// Part of a socket's path, and the service that changes things for those who connect to it.
const SERVICES: [(&str, &str); 8] = [
    ("systemd/private", "systemd"),
    ("dbus/system_bus_socket", "a service on D-Bus"),
    ("docker.sock", "Docker"),
    ("containerd.sock", "containerd"),
    ("podman.sock", "Podman"),
    ("snapd.socket", "snapd"),
    (".s.PGSQL.", "PostgreSQL"),
    ("mysql", "MySQL"),
];

/// Why the tracer stops following a call.
pub enum Halt {
    /// The thread could not be read.
    Unreadable(io::Error),
    /// Tracing has to end, and the job knows.
    LetGo,
    JobGone,
}

impl From<io::Error> for Halt {
    fn from(error: io::Error) -> Self {
        Self::Unreadable(error)
    }
}

/// What is left to do at a call's exit.
#[derive(Clone, Copy)]
pub enum AtExit {
    Nothing,
    Restart,
    /// If it succeeds, this is a gap.
    Gap(&'static str),
    /// As `Gap`, and paths no longer mean to us what they do to the command.
    LetGo(&'static str),
    /// If it succeeds, this is not undone with the files.
    Beyond(&'static str),
}

pub struct Watch {
    channel: Channel,
    /// The paths of which the job needs to hear no more.
    settled: HashMap<OsString, Reach>,
    said: HashSet<String>,
    pub marker: Option<OsString>,
}

impl Watch {
    pub fn new(mut channel: Channel) -> io::Result<Self> {
        let ignored: Vec<OsString> = channel.receive()?;
        let settled = ignored.into_iter().map(|path| (path, Reach::Tree)).collect();
        Ok(Self { channel, settled, said: HashSet::new(), marker: None })
    }

    pub fn tell(&mut self, event: &Event) -> Result<Option<Reach>, Halt> {
        let answer = self.channel.send(event).and_then(|()| self.channel.receive());
        let Answer { settled, stop, marker } = answer.map_err(|_| Halt::JobGone)?;
        self.marker = marker.or(self.marker.take());
        if stop { Err(Halt::LetGo) } else { Ok(settled) }
    }

    pub fn tell_once(&mut self, event: fn(String) -> Event, text: &str) -> Result<(), Halt> {
        if self.said.insert(text.to_owned()) { self.tell(&event(text.to_owned())).map(drop) } else { Ok(()) }
    }

    pub fn let_go<T>(&mut self, why: &str) -> Result<T, Halt> {
        self.tell_once(Event::Gap, why).and_then(|()| self.tell(&Event::End)).and(Err(Halt::LetGo))
    }

    pub fn enter(&mut self, thread: Thread, meaning: Meaning, args: &[u64; 6]) -> Result<AtExit, Halt> {
        const MOUNTS: &str = "it changed its mounts";
        let has = |flags: u64, flag: i32| flags & flag as u64 != 0;
        let find = |operand| match thread.find(&named(thread, operand, args)?) {
            Err(error) if crate::paths::is_moot(&error) => Ok(None),
            found => found,
        };
        let existing = |operand| find(operand).map(|found| found.filter(|found| found.kind.is_some()));
        let missing = |operand| find(operand).map(|found| found.filter(|found| found.kind.is_none()));
        match meaning {
            Meaning::Open(operand, flags) => self.open(thread, operand, flags, args)?,
            Meaning::Create(operand) => self.touch(missing(operand)?, Reach::Entry, false)?,
            Meaning::Remove(operand) => self.touch(existing(operand)?, Reach::Entry, true)?,
            Meaning::Attributes(operand) => self.touch(existing(operand)?, Reach::Attributes, false)?,
            // The file can be written under its new name from now on.
            Meaning::Link(old, new) => {
                self.touch(existing(old)?, Reach::Entry, false)?;
                self.touch(missing(new)?, Reach::Entry, false)?;
            }
            Meaning::Rename(old, new) => {
                self.touch(existing(old)?, Reach::Tree, false)?;
                self.touch(find(new)?, Reach::Tree, false)?;
            }
            Meaning::Bind => self.touch(socket(thread, args)?.filter(|it| it.kind.is_none()), Reach::Entry, false)?,
            Meaning::Connect => self.connect(socket(thread, args)?.filter(|it| it.kind.is_some()))?,
            Meaning::Clone if has(args[0], libc::CLONE_UNTRACED) => self.let_go("it started an untraced process")?,
            Meaning::Clone3 if has(thread.word(args[0])?, libc::CLONE_UNTRACED) => {
                self.let_go("it started an untraced process")?;
            }
            Meaning::Ptrace => self.let_go("it traced a program itself")?,
            Meaning::OpenByHandle if is_writing(args[2]) => return Ok(AtExit::Gap("it opened a file by its handle")),
            Meaning::JoinNamespace if args[1] == 0 || has(args[1], libc::CLONE_NEWNS) => {
                return Ok(AtExit::LetGo(MOUNTS));
            }
            Meaning::Mount => return Ok(AtExit::LetGo(MOUNTS)),
            Meaning::Ring => return Ok(AtExit::Gap("it used io_uring")),
            Meaning::Unknown => return Ok(AtExit::Gap("it made a system call that zester does not know")),
            Meaning::Kernel => return Ok(AtExit::Beyond(IN_KERNEL)),
            Meaning::Socket
                if [args[0], args[2]].map(|arg| arg as i32) == [libc::AF_NETLINK, libc::NETLINK_NETFILTER] =>
            {
                return Ok(AtExit::Beyond("any change that the command made to the firewall"));
            }
            Meaning::Wait => return Ok(AtExit::Restart),
            Meaning::Harmless
            | Meaning::Socket
            | Meaning::Clone
            | Meaning::Clone3
            | Meaning::OpenByHandle
            | Meaning::JoinNamespace => {}
        }
        Ok(AtExit::Nothing)
    }

    fn open(&mut self, thread: Thread, operand: Operand, flags: OpenFlags, args: &[u64; 6]) -> Result<(), Halt> {
        let (flags, resolve) = match flags {
            OpenFlags::Argument(at) => (args[at], 0),
            OpenFlags::Structure(at) => (thread.word(args[at])?, thread.word(args[at].wrapping_add(16))?),
            OpenFlags::Fixed(flags) => (flags as u64, 0),
        };
        if !is_writing(flags) {
            return Ok(());
        }
        let has = |wanted: i32| flags & wanted as u64 == wanted as u64;
        let is_exclusive = has(libc::O_CREAT | libc::O_EXCL);
        let (follows, is_confined) = (!has(libc::O_NOFOLLOW) && !is_exclusive, resolve & RESOLVE_IN_ROOT != 0);
        let found = thread.find(&Named { follows, is_confined, ..named(thread, operand, args)? })?;
        let may_change = |found: &Found| found.kind.map_or(has(libc::O_CREAT), |kind| kind.is_file() && !is_exclusive);
        let found = found.filter(may_change);
        if found
            .as_ref()
            .is_some_and(|found| ["/proc/sys", "/sys"].iter().any(|settings| found.path.starts_with(settings)))
        {
            self.tell_once(Event::Beyond, IN_KERNEL)?;
        }
        self.touch(found, Reach::Entry, false)
    }

    fn connect(&mut self, socket: Option<Found>) -> Result<(), Halt> {
        let Some(Found { path, .. }) = socket else { return Ok(()) };
        let service = SERVICES.iter().find(|(part, _)| path.to_string_lossy().contains(part));
        service.map_or(Ok(()), |(_, name)| self.tell_once(Event::Asked, name))
    }

    fn touch(&mut self, found: Option<Found>, reach: Reach, is_removal: bool) -> Result<(), Halt> {
        let Some(Found { path, .. }) = found else { return Ok(()) };
        let settled = |path: &Path| self.settled.get(path.as_os_str()).copied();
        if settled(&path) >= Some(reach) || path.ancestors().any(|above| settled(above) == Some(Reach::Tree)) {
            return Ok(());
        }
        let path = path.into_os_string();
        let settled = self.tell(&Event::Touch(Touch { path: path.clone(), reach, is_removal }))?;
        self.settled.extend(settled.map(|reach| (path, reach)));
        Ok(())
    }
}

fn is_writing(flags: u64) -> bool {
    flags & (libc::O_ACCMODE | libc::O_CREAT | libc::O_TRUNC) as u64 != 0
}

fn named(thread: Thread, Operand { descriptor, path, last_link }: Operand, args: &[u64; 6]) -> io::Result<Named> {
    Ok(Named {
        start: descriptor.map_or(libc::AT_FDCWD, |at| args[at] as i32),
        path: path.map_or(Ok(PathBuf::new()), |at| thread.text(args[at]))?,
        follows: match last_link {
            LastLink::Followed => true,
            LastLink::Kept => false,
            LastLink::FollowedUnless(at) => args[at] as i32 & libc::AT_SYMLINK_NOFOLLOW == 0,
            LastLink::FollowedIf(at) => args[at] as i32 & libc::AT_SYMLINK_FOLLOW != 0,
        },
        is_confined: false,
    })
}

/// The file that the address of a `bind` or a `connect` names, if it names one.
fn socket(thread: Thread, args: &[u64; 6]) -> io::Result<Option<Found>> {
    let mut address = vec![0; size_of::<libc::sockaddr_un>().min(args[2] as u32 as usize)];
    thread.read(args[1], &mut address)?;
    let name =
        address.strip_prefix(&(libc::AF_UNIX as u16).to_ne_bytes()).and_then(|rest| rest.split(|it| *it == 0).next());
    let Some(name) = name.filter(|name| !name.is_empty()) else { return Ok(None) };
    thread.find(&Named {
        start: libc::AT_FDCWD,
        path: OsStr::from_bytes(name).into(),
        follows: true,
        is_confined: false,
    })
}
