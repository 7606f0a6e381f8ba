//! Debian's init scripts.

use std::collections::BTreeSet;

use super::{Action, Activity, Enablement, Init, Service};
use crate::process::Command;
use crate::{Host, Result};

/// The folders of links for starting up and for Debian's default run level.
const RUN_LEVELS: [&str; 2] = ["/etc/rcS.d", "/etc/rc2.d"];

pub(super) struct Scripts;

fn names_in(folder: &str) -> impl Iterator<Item = String> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|entry| entry.file_name().into_string().ok())
}

pub(super) fn installed() -> BTreeSet<String> {
    names_in("/etc/init.d").filter(|name| name != "README" && !name.starts_with('.')).collect()
}

/// Whether there is a link such as `S01name`, which starts it, or `K01name`, which stops it.
pub(super) fn has_link(letter: char, name: &str) -> bool {
    let mut links = RUN_LEVELS.into_iter().flat_map(names_in);
    links.any(|link| link.starts_with(letter) && link.get(3..) == Some(name))
}

impl Init for Scripts {
    fn service(&self, host: &Host, name: &str) -> Result<Service> {
        let exists = installed().contains(name);
        let runs = exists && host.ask(&Command::new("service").args([name, "status"]).only_reading())?.succeeded();
        let activity = if runs { Activity::Running } else { Activity::Stopped };
        Ok(Service { name: name.to_owned(), id: name.to_owned(), exists, activity, is_stale: false })
    }

    fn enablement(&self, _: &Host, service: &Service) -> Result<Enablement> {
        Ok(if has_link('S', &service.name) { Enablement::Enabled } else { Enablement::Disabled })
    }

    fn names(&self, _: &Host) -> Result<Vec<String>> {
        Ok(installed().into_iter().collect())
    }

    fn command(&self, action: Action, service: &Service, _: bool) -> Command {
        let name = &service.name;
        match action {
            Action::Mask { .. } | Action::Unmask { .. } => super::systemd::Systemd.command(action, service, false),
            Action::Enable if !has_link('K', name) => Command::new("update-rc.d").args([name, "defaults"]),
            Action::Enable | Action::Disable => Command::new("update-rc.d").args([name, action.verb()]),
            _ => Command::new("service").args([name, action.verb()]),
        }
    }
}
