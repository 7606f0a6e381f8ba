//! The log: standard error, and a file or a syslog socket beside it. Neither gets a secret.

#![expect(clippy::disallowed_methods, reason = "the log is the program's own file")]

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::net::{ToSocketAddrs, UdpSocket};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::os::unix::net::UnixDatagram;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use tracing::level_filters::LevelFilter;
use tracing::{Level, Metadata};
use tracing_subscriber::fmt::MakeWriter;
use zester_config::LogSettings;
use zester_value::secret::Audience;

use crate::common::Failure;

/// In the order of their numbers.
const FACILITIES: &str = "KERN USER MAIL DAEMON AUTH SYSLOG LPR NEWS UUCP CRON AUTHPRIV FTP NTP SECURITY CONSOLE \
    SOLCRON LOCAL0 LOCAL1 LOCAL2 LOCAL3 LOCAL4 LOCAL5 LOCAL6 LOCAL7";
const SYSLOG_PORT: u16 = 514;

/// A file that cannot be used is no reason not to start, since a job may be what mends it.
pub fn start(settings: &LogSettings, as_json: bool) -> Result<(), Failure> {
    let (shown, kept) = (level(&settings.level)?, level(&settings.file_level)?);
    let place = settings.file.as_deref().filter(|_| kept != LevelFilter::OFF);
    let (store, fault) = match place.map(Store::open).transpose() {
        Ok(store) => (store, None),
        Err(fault) => (None, place.map(|place| (place.display(), fault))),
    };
    let most = if store.is_some() { shown.max(kept) } else { shown };
    // To report that standard error has closed, as when an SSH connection drops, it would write there and panic.
    let logger = tracing_subscriber::fmt().with_max_level(most).with_target(false).log_internal_errors(false);
    let logger = logger.with_writer(Log { shown, kept, store });
    if as_json { logger.json().try_init() } else { logger.try_init() }?;
    match fault {
        // An operator who is not the daemon's user would hear of it at each command.
        Some((place, cause)) if cause.kind() == ErrorKind::PermissionDenied => {
            tracing::info!("nothing is logged to {place}: {cause}");
        }
        Some((place, cause)) => tracing::warn!("nothing is logged to {place}: {cause}"),
        None => {}
    }
    Ok(())
}

/// For a process whose standard error another one logs, line by line.
pub fn start_relayed() -> Result<(), Failure> {
    let log = Log { shown: LevelFilter::WARN, kept: LevelFilter::OFF, store: None };
    let logger = tracing_subscriber::fmt().with_max_level(Level::WARN).with_writer(log);
    logger.without_time().with_level(false).with_target(false).try_init()
}

fn level(name: &str) -> Result<LevelFilter, String> {
    Ok(match name {
        "quiet" => LevelFilter::OFF,
        "critical" | "error" => LevelFilter::ERROR,
        "warn" | "warning" => LevelFilter::WARN,
        "info" | "profile" => LevelFilter::INFO,
        "debug" => LevelFilter::DEBUG,
        "trace" | "garbage" | "all" => LevelFilter::TRACE,
        other => {
            return Err(format!("the log level `{other}` is not one of quiet, error, warning, info, debug, trace"));
        }
    })
}

enum Store {
    File { path: PathBuf, open: Mutex<File> },
    LocalSyslog { path: PathBuf, socket: UnixDatagram, facility: usize },
    RemoteSyslog { socket: UdpSocket, facility: usize },
}

fn append_to(path: &Path) -> io::Result<File> {
    path.parent().map(fs::create_dir_all).transpose()?;
    OpenOptions::new().append(true).create(true).mode(0o640).open(path)
}

impl Store {
    fn open(place: &Path) -> io::Result<Self> {
        let text = place.to_string_lossy();
        let Some((scheme, rest)) = text.split_once("://") else {
            return Ok(Self::File { path: place.into(), open: append_to(place)?.into() });
        };
        let (address, facility) = rest.rsplit_once("/LOG_").unwrap_or((rest, "USER"));
        let facility = FACILITIES.split_whitespace().position(|name| name == facility);
        let facility = facility.ok_or_else(|| io::Error::other("syslog has no such facility"))?;
        match scheme {
            "file" => {
                let socket = UnixDatagram::unbound()?;
                socket.connect(address)?;
                socket.set_nonblocking(true)?;
                Ok(Self::LocalSyslog { path: address.into(), socket, facility })
            }
            "udp" => {
                let mut found = address.to_socket_addrs().or_else(|_| (address, SYSLOG_PORT).to_socket_addrs())?;
                let server = found.next().ok_or(ErrorKind::NotFound)?;
                let socket = UdpSocket::bind(if server.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" })?;
                socket.connect(server)?;
                Ok(Self::RemoteSyslog { socket, facility })
            }
            _ => Err(io::Error::other("a log can go to a path, a file:// socket or udp://")),
        }
    }

    fn keep(&self, level: Level, entry: &str) -> io::Result<()> {
        let for_syslog = |facility: usize| {
            let severities = [(Level::ERROR, 3), (Level::WARN, 4), (Level::INFO, 6)];
            let severity = severities.into_iter().find(|(known, _)| *known == level).map_or(7, |(_, number)| number);
            format!("<{}>zester[{}]: {}", facility * 8 + severity, std::process::id(), entry.trim_end())
        };
        match self {
            Self::File { path, open } => {
                let mut file = open.lock().unwrap_or_else(PoisonError::into_inner);
                let identity = |found: fs::Metadata| (found.dev(), found.ino());
                // A rotation needs no signal. While the new file cannot be opened, the old one goes on.
                if fs::metadata(path).map(identity).ok() != file.metadata().map(identity).ok()
                    && let Ok(new) = append_to(path)
                {
                    *file = new;
                }
                file.write_all(entry.as_bytes())
            }
            // By its path each time, so that the syslog daemon may restart.
            Self::LocalSyslog { path, socket, facility } => {
                socket.send_to(for_syslog(*facility).as_bytes(), path).map(drop)
            }
            Self::RemoteSyslog { socket, facility } => socket.send(for_syslog(*facility).as_bytes()).map(drop),
        }
    }
}

struct Log {
    shown: LevelFilter,
    kept: LevelFilter,
    store: Option<Store>,
}

/// Each write is one whole entry.
struct Entry<'a> {
    log: &'a Log,
    level: Level,
}

impl<'a> MakeWriter<'a> for Log {
    type Writer = Entry<'a>;

    fn make_writer(&'a self) -> Entry<'a> {
        Entry { log: self, level: Level::ERROR }
    }

    fn make_writer_for(&'a self, about: &Metadata<'_>) -> Entry<'a> {
        Entry { log: self, level: *about.level() }
    }
}

impl Write for Entry<'_> {
    fn write(&mut self, entry: &[u8]) -> io::Result<usize> {
        let (Self { log, level }, text) = (self, String::from_utf8_lossy(entry));
        let text = Audience::Record.mask(&text);
        let store = log.store.as_ref().filter(|_| *level <= log.kept);
        let is_lost = store.is_some_and(|store| store.keep(*level, &text).is_err());
        if *level <= log.shown || is_lost {
            io::stderr().write_all(text.as_bytes())?;
        }
        Ok(entry.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
