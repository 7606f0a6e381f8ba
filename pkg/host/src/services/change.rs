//! The journalled changes to services, and their undoing.

use serde::{Deserialize, Serialize};

use super::systemd::systemctl;
use super::{Action, Activity, Enablement, Service, simulated};
use crate::undo::{Kind, Reverted, Reverting, Sort, Touched, Undo, kind};
use crate::{Host, Result, Writer};

/// What the changes to services record.
pub const UNDO: &[Kind] = &[kind::<Switched>(), kind::<Restarted>(), kind::<UnitsReloaded>()];

impl Writer<'_> {
    /// Observes a service, after having systemd read its files again if they have changed.
    pub fn current_service(&self, name: &str) -> Result<Service> {
        let service = self.service(name)?;
        if !service.is_stale {
            return Ok(service);
        }
        self.reload_units()?;
        self.service(name)
    }

    /// systemd's `daemon-reload`.
    pub fn reload_units(&self) -> Result<()> {
        // On its own it is no change that a revert could take back.
        if self.has_recorded() { self.journalled(UnitsReloaded {}, |_| reload_units(self)) } else { reload_units(self) }
    }

    /// Makes a unit that has failed count as stopped.
    pub fn forget_service_failure(&self, service: &Service) -> Result<()> {
        forget_failure(self, service)
    }

    /// With `no_block` the action is only queued.
    pub fn control_service(&self, service: &Service, action: Action, no_block: bool) -> Result<()> {
        let command = self.init(&service.name)?.command(action, service, no_block);
        let act = || {
            let simulated = self.rehearsal.get().and_then(|rehearsal| simulated::act(self, rehearsal, service, action));
            simulated.unwrap_or_else(|| self.run(&command)?.checked().map(drop))
        };
        // Disabling a unit takes its aliases away, and a mask is on the very name that was given.
        let name =
            if matches!(action, Action::Mask { .. } | Action::Unmask { .. }) { &service.name } else { &service.id };
        let name = name.strip_suffix(".service").filter(|stem| !stem.contains('.')).unwrap_or(name);
        let switched =
            |action| Switched { name: name.to_owned(), action, had_failed: service.activity == Activity::Failed };
        let restarted = Restarted {
            name: name.to_owned(),
            by_reloading: action == Action::Reload,
            is_stop: action == Action::Stop,
        };
        let runs = matches!(service.activity, Activity::Running | Activity::InBetween);
        match action {
            Action::Restart | Action::Reload | Action::ForceReload if runs => self.journalled(restarted, |_| act()),
            Action::Start | Action::Restart if !runs => self.journalled(switched(Action::Start), |_| act()),
            // It is started again while the earlier changes of the run are still there, so it needs a restart too.
            Action::Stop if runs => {
                self.journalled(restarted, |_| Ok(()))?;
                self.journalled(switched(action), |_| act())
            }
            Action::Start | Action::Stop | Action::Restart | Action::Reload | Action::ForceReload => act(),
            _ if holds(self, service, action)? => act(),
            _ => self.journalled(switched(action), |_| act()),
        }
    }
}

fn reload_units(host: &Host) -> Result<()> {
    if host.is_rehearsal() {
        return Ok(());
    }
    host.writer().run(&systemctl().arg("daemon-reload"))?.checked().map(drop)
}

/// Whether a service is as this action leaves it.
fn holds(host: &Host, service: &Service, action: Action) -> Result<bool> {
    Ok(match action {
        Action::Stop => matches!(service.activity, Activity::Stopped | Activity::Failed),
        Action::Enable => host.service_enablement(service)? != Enablement::Disabled,
        Action::Disable => host.service_enablement(service)? != Enablement::Enabled,
        Action::Mask { runtime } => host.service_is_masked(&service.name, runtime)?,
        Action::Unmask { runtime } => !host.service_is_masked(&service.name, runtime)?,
        Action::Start | Action::Restart | Action::Reload | Action::ForceReload => service.activity == Activity::Running,
    })
}

fn observe(reverting: &Reverting, name: &str) -> Result<Service> {
    if reverting.test { reverting.service(name) } else { reverting.writer()?.current_service(name) }
}

/// Also lifts systemd's limit on starts, which a bad configuration may have used up.
fn forget_failure(host: &Host, service: &Service) -> Result<()> {
    if host.systemd_is_running() && !host.is_rehearsal() {
        // A unit that systemd has unloaded has no failure to forget, and that is an error.
        host.writer().run(&systemctl().args(["reset-failed", "--", &service.id]))?;
    }
    Ok(())
}

/// An action that has an opposite.
#[derive(Serialize, Deserialize)]
struct Switched {
    name: String,
    action: Action,
    had_failed: bool,
}

impl Undo for Switched {
    const KIND: &'static str = "service";

    fn subject(&self) -> String {
        let aspect = match self.action {
            Action::Enable | Action::Disable => "the enablement of ",
            Action::Mask { .. } | Action::Unmask { .. } => "the mask of ",
            _ => "",
        };
        format!("{aspect}service {}", self.name)
    }

    fn touched(&self) -> Vec<Touched> {
        let (aspect, what) = match self.action {
            Action::Enable => ("enablement", "enabled"),
            Action::Disable => ("enablement", "disabled"),
            Action::Mask { .. } => ("mask", "masked"),
            Action::Unmask { .. } => ("mask", "unmasked"),
            Action::Stop => ("activity", "stopped"),
            Action::Start | Action::Restart | Action::Reload | Action::ForceReload => ("activity", "started"),
        };
        vec![Sort::Service.aspect(&self.name, aspect, what)]
    }

    fn revert(&self, reverting: &Reverting) -> Result<Reverted> {
        let (opposite, done) = match self.action {
            Action::Stop => (Action::Start, "Started"),
            Action::Enable => (Action::Disable, "Disabled"),
            Action::Disable => (Action::Enable, "Enabled"),
            Action::Mask { runtime } => (Action::Unmask { runtime }, "Unmasked"),
            Action::Unmask { runtime } => (Action::Mask { runtime }, "Masked"),
            Action::Start | Action::Restart | Action::Reload | Action::ForceReload => (Action::Stop, "Stopped"),
        };
        let service = observe(reverting, &self.name)?;
        let is_needed = !holds(reverting, &service, opposite)?;
        if !reverting.test {
            if is_needed && !service.exists && matches!(opposite, Action::Start | Action::Enable) {
                return Ok(Reverted::NotRevertible(format!("service {}, which no longer exists", self.name)));
            }
            if is_needed {
                reverting.writer()?.control_service(&service, opposite, false)?;
            }
            if opposite == Action::Stop && !self.had_failed {
                forget_failure(reverting, &service)?;
            }
        }
        Ok(if is_needed { Reverted::restored(format!("{done} service {}", self.name)) } else { Reverted::Already })
    }
}

/// A service that was running, and has read what the run changed.
#[derive(Serialize, Deserialize)]
struct Restarted {
    name: String,
    by_reloading: bool,
    /// The run only stopped it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_stop: bool,
}

impl Undo for Restarted {
    const KIND: &'static str = "service_restart";
    const LAST: bool = true;

    fn subject(&self) -> String {
        format!("the restart of service {}", self.name)
    }

    fn touched(&self) -> Vec<Touched> {
        let what = if self.by_reloading { "reloaded" } else { "restarted" };
        (!self.is_stop).then(|| Sort::Service.used(&self.name, what)).into_iter().collect()
    }

    fn revert(&self, reverting: &Reverting) -> Result<Reverted> {
        let service = observe(reverting, &self.name)?;
        // Someone, perhaps this revert, has stopped it. An init script cannot tell that from a failed restart.
        let is_stopped =
            service.activity == Activity::Stopped && (reverting.finished || reverting.systemd_is_running());
        if !service.exists || is_stopped {
            return Ok(Reverted::Already);
        }
        let reloads = self.by_reloading && service.activity == Activity::Running;
        if !reverting.test {
            forget_failure(reverting, &service)?;
            let action = if reloads { Action::Reload } else { Action::Restart };
            reverting.writer()?.control_service(&service, action, false)?;
        }
        Ok(Reverted::restored(format!("{} service {}", if reloads { "Reloaded" } else { "Restarted" }, self.name)))
    }
}

#[derive(Serialize, Deserialize)]
struct UnitsReloaded {}

impl Undo for UnitsReloaded {
    const KIND: &'static str = "daemon_reload";
    const LAST: bool = true;

    fn subject(&self) -> String {
        "the unit files that systemd has read".into()
    }

    fn touched(&self) -> Vec<Touched> {
        vec![Sort::Service.used("systemd", "read its unit files again")]
    }

    fn revert(&self, reverting: &Reverting) -> Result<Reverted> {
        if !reverting.test && reverting.systemd_is_running() {
            reload_units(reverting)?;
        }
        Ok(Reverted::restored("Had systemd read its unit files again"))
    }
}
