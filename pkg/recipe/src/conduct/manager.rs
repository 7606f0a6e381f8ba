//! systemd's `daemon-reload`, which a recipe never has to ask for.

use std::path::Path;

use zester_state::run::Outcome;
use zester_state::{Context, Error, Result, Scope};
use zester_value::{Dict, dict};

use crate::model::Resource;
use crate::schema::Type;

const SYSTEMD_FOLDERS: [&str; 5] =
    ["/etc/systemd", "/run/systemd", "/usr/local/lib/systemd", "/usr/lib/systemd", "/lib/systemd"];

const READ_BY_MANAGER: [&str; 5] = ["system", "system.control", "system.attached", "system.conf", "system.conf.d"];

#[derive(Default)]
pub struct Manager {
    /// The resources that changed a unit since the last reload.
    causes: Vec<String>,
    /// One of the causes is.
    is_sensitive: bool,
    pub reloads: Vec<Dict>,
}

/// The resource or handler that is about to use a service.
#[derive(Clone, Copy)]
pub struct Consumer<'a> {
    pub id: &'a str,
    pub service: &'a str,
    pub is_sensitive: bool,
}

impl Manager {
    /// Notes a change to a unit, a drop-in, a link among them, or the manager's own settings. Owner and mode do not count.
    pub fn notice(&mut self, resource: &Resource, outcome: &Outcome) {
        let below = SYSTEMD_FOLDERS.iter().find_map(|folder| Path::new(&resource.name).strip_prefix(folder).ok());
        let is_read = below.is_some_and(|path| READ_BY_MANAGER.iter().any(|top| path.starts_with(top)));
        let is_metadata = outcome.report.changes.keys().all(|key| key == "user" || key == "group" || key == "mode");
        if is_read && !is_metadata && resource.kind != Type::Directory {
            self.causes.push(resource.id.clone());
            self.is_sensitive |= resource.is_sensitive;
        }
    }

    pub fn is_owed(&self) -> bool {
        !self.causes.is_empty()
    }

    /// Reloads if that is owed, if the consumer's unit is stale, or if a package `may_be_new` and the unit is unknown.
    pub fn refresh(&mut self, cx: &Scope, phase: &str, consumer: Option<Consumer>, may_be_new: bool) -> Result<()> {
        if !cx.host.systemd_is_running() {
            return Ok(());
        }
        let observe = || consumer.map(|consumer| cx.host.service(consumer.service)).transpose();
        let trigger = match observe()? {
            _ if self.is_owed() => "unit_files_changed",
            Some(service) if service.is_stale => "need_daemon_reload",
            Some(service) if !service.exists && may_be_new => "unit_not_found",
            _ => return Ok(()),
        };
        let outcome = cx.writer()?.reload_units().map_err(Error::from).and_then(|()| match observe()? {
            Some(service) if service.is_stale => Err(Error::new("the unit is still stale after a daemon-reload")),
            _ => Ok(()),
        });
        let dimensions =
            if outcome.is_ok() { ["succeeded", "changed", "verified"] } else { ["failed", "possible", "unknown"] };
        self.note(phase, trigger, consumer, dimensions, outcome.as_ref().err().map(Error::to_string));
        outcome
    }

    /// Notes in a plan the reload that an apply would owe.
    pub fn foresee(&mut self, cx: &Context) {
        if self.is_owed() && cx.host.systemd_is_running() {
            self.note("end", "unit_files_changed", None, ["not_run", "changed", "not_performed"], None);
        }
    }

    fn note(
        &mut self,
        phase: &str,
        trigger: &str,
        consumer: Option<Consumer>,
        dimensions: [&str; 3],
        reason: Option<String>,
    ) {
        let [execution, change, verification] = dimensions;
        let is_sensitive = std::mem::take(&mut self.is_sensitive) || consumer.is_some_and(|it| it.is_sensitive);
        self.reloads.push(dict! {
            "phase" => phase,
            "trigger" => trigger,
            "causes" => std::mem::take(&mut self.causes),
            "consumer" => consumer.map(|consumer| consumer.id),
            "execution" => execution,
            "change" => change,
            "verification" => verification,
            "unknown" => false,
            "sensitive" => is_sensitive,
            "reason" => reason.map(|reason| if is_sensitive { super::report::HIDDEN.to_owned() } else { reason }),
        });
    }
}
