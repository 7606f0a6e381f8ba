use std::path::{Path, PathBuf};

use zester_host::files::Attributes;
use zester_state::prelude::*;

use super::fstab;
use super::mounted::is_device;
use zester_kit::edit::Edit;

/// Unmounts a file system.
#[derive(Params)]
#[params(lenient, unsupported = "user")]
pub struct Unmounted {
    /// The mount point.
    name: PathBuf,
    /// Only if it is this device.
    device: Option<String>,
    /// The fstab file.
    #[param(default = "/etc/fstab")]
    config: PathBuf,
    /// Remove it from fstab too.
    #[param(default)]
    persist: bool,
}

pub struct Change {
    unmounts: bool,
    edit: Option<Edit>,
}

impl Change {
    fn changes(&self) -> Dict {
        let unmounted = self.unmounts.then(|| ("umount", Value::from(true)));
        unmounted.into_iter().chain(self.edit.as_ref().map(|_| ("persist", "purged".into()))).collect()
    }
}

impl State for Unmounted {
    type Change = Change;

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        let is_mounted = match (cx.host.mount_at(&self.name)?, &self.device) {
            (Some(found), Some(device)) => is_device(cx, device, &found)?,
            (found, _) => found.is_some(),
        };
        let is_ours = |[device, point, ..]: &fstab::Entry| {
            Path::new(point) == self.name && self.device.as_ref().is_none_or(|ours| ours == device)
        };
        let edit = if self.persist { fstab::edit(cx, &self.config, is_ours, None)?.0 } else { None };
        let effects = Vec::from_iter(edit.iter().map(Edit::effect).chain([Effect::Tree(self.name.clone())]));
        let change = Change { unmounts: cx.differs("mounted", is_mounted, false), edit };
        Ok(match change.changes() {
            changes if changes.is_empty() => Check::holds("Target was already unmounted"),
            changes => Check::differs(
                change,
                format!("Mount point {} is mounted or listed but should not be", self.name.display()),
                changes,
            )
            .foreseeing(effects),
        })
    }

    fn apply(&self, change: Change, _: &Context, host: Writer) -> Result<Report> {
        if change.unmounts {
            host.set_mount(&self.name, None)?;
        }
        change.edit.iter().try_for_each(|edit| edit.write(host, Attributes::default()))?;
        Ok(Report::new(
            if change.unmounts { "Target was successfully unmounted" } else { "Removed target from fstab" },
            change.changes(),
        ))
    }
}
