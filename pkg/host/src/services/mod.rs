//! Services: through systemd, or through Debian's init scripts where systemd is not running.

mod change;
mod listing;
mod scripts;
mod simulated;
mod systemd;

use std::path::Path;

use serde::{Deserialize, Serialize};

pub use change::UNDO;
pub use listing::Listed;
pub(crate) use systemd::outside_our_unit;

use crate::process::{Command, which};
use crate::{Error, Host, Result};

/// A service as it is now.
#[derive(Clone, Debug)]
pub struct Service {
    /// As it was asked for.
    pub name: String,
    /// Its own name, where `name` is an alias.
    pub id: String,
    pub exists: bool,
    pub activity: Activity,
    /// Its unit's files have changed since systemd read them.
    pub is_stale: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    Running,
    /// Starting, stopping, or waiting to be started again after a crash.
    InBetween,
    Stopped,
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Enablement {
    Enabled,
    Disabled,
    /// It cannot be enabled or disabled. Salt counts it as enabled.
    Static,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Action {
    Start,
    Stop,
    Restart,
    Reload,
    /// Reloads if the service can, and else restarts.
    ForceReload,
    Enable,
    Disable,
    /// With `runtime`, only until the next boot.
    Mask {
        runtime: bool,
    },
    Unmask {
        runtime: bool,
    },
}

impl Action {
    pub fn verb(self) -> &'static str {
        match self {
            Self::Start => "start",
            Self::Stop => "stop",
            Self::Restart => "restart",
            Self::Reload => "reload",
            Self::ForceReload => "force-reload",
            Self::Enable => "enable",
            Self::Disable => "disable",
            Self::Mask { .. } => "mask",
            Self::Unmask { .. } => "unmask",
        }
    }
}

/// What runs the host's services. It reads, and says which command would write.
pub trait Init {
    fn service(&self, host: &Host, name: &str) -> Result<Service>;

    fn enablement(&self, host: &Host, service: &Service) -> Result<Enablement>;

    /// Sorted.
    fn names(&self, host: &Host) -> Result<Vec<String>>;

    /// With `no_block` the command only queues the action.
    fn command(&self, action: Action, service: &Service, no_block: bool) -> Command;
}

impl Host {
    /// In a rehearsal, on the real host.
    pub fn systemd_is_running(&self) -> bool {
        self.rehearsal.get().map_or_else(systemd::is_running, |rehearsal| rehearsal.real.has_systemd)
    }

    /// systemd is installed but not running, as in a container or while an image is built.
    pub fn systemd_is_offline(&self) -> bool {
        !self.systemd_is_running() && which("systemctl").is_some()
    }

    /// `name` only goes into the error.
    pub fn init(&self, name: &str) -> Result<&'static dyn Init> {
        if self.systemd_is_running() {
            Ok(&systemd::Systemd)
        } else if Path::new("/usr/sbin/update-rc.d").exists() {
            Ok(&scripts::Scripts)
        } else {
            Err(Error::Refused(format!("Cannot run in offline mode. Failed to get information on unit '{name}'")))
        }
    }

    pub fn service(&self, name: &str) -> Result<Service> {
        // systemctl would take a pattern for every unit that it matches.
        if name.is_empty() || name.starts_with('-') || name.contains(['/', '*', '?', '[', '\0', '\n']) {
            return Err(Error::Refused(format!("'{name}' is not the name of a service")));
        }
        match self.rehearsal.get() {
            Some(rehearsal) => simulated::service(rehearsal, name),
            None => self.init(name)?.service(self, name),
        }
    }

    pub fn service_enablement(&self, service: &Service) -> Result<Enablement> {
        self.init(&service.name)?.enablement(self, service)
    }

    /// A mask is a link, so systemd need not be running.
    pub fn service_is_masked(&self, name: &str, runtime: bool) -> Result<bool> {
        if which("systemctl").is_none() {
            return Err(Error::Refused("Service masking not available on this minion".into()));
        }
        Ok(systemd::is_masked(name, runtime))
    }

    /// The last lines that systemd has logged for a service in the past minutes.
    pub fn service_log(&self, service: &Service) -> Option<String> {
        let recent = ["--no-pager", "--quiet", "--output=cat", "--lines=12", "--since=-5min", "--unit", &service.id];
        let log = systemd::is_running().then(|| self.ask(&Command::new("journalctl").args(recent).only_reading()))?;
        Some(log.ok()?.stdout.text()).filter(|log| !log.is_empty())
    }

    /// Whether the command line of any process but ours has this text.
    pub fn has_process_with(&self, text: &str) -> bool {
        let mut others = self.processes().into_iter().flatten().filter(|process| process.pid != std::process::id());
        others.any(|process| process.command_line().join(" ").contains(text))
    }
}
