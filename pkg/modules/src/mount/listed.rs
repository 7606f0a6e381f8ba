//! The states that are about a line of fstab alone.

use std::path::{Path, PathBuf};

use zester_host::files::Attributes;
use zester_host::mounts::Mount;
use zester_kit::edit::{Edit, Rewrite};
use zester_state::Mode;
use zester_state::prelude::*;

use super::devices::{self, Naming};
use super::fstab::{self, Entry, Field};

#[derive(Params)]
pub struct Matching {
    /// The fields that identify its line. `auto` is the device, or for the likes of tmpfs and NFS the mount point.
    #[param(default = "auto")]
    match_on: Vec<Field>,
    /// Leave a line that is there as it is.
    #[param(default)]
    not_change: bool,
}

impl Matching {
    /// The edit, if one is needed, and whether there was a line.
    pub fn edit(&self, cx: &Context, config: &Path, wanted: &Entry) -> Result<(Option<Edit>, bool)> {
        if self.match_on.is_empty() {
            fail!("'match_on' needs a field");
        }
        let is_ours = |found: &Entry| fstab::matches(&self.match_on, Field::telling(&wanted[2]), found, wanted);
        if self.not_change && fstab::entries(cx, config)?.iter().any(is_ours) {
            return Ok((None, true));
        }
        fstab::edit(cx, config, is_ours, Some(wanted))
    }
}

/// The edit that removes a device's lines for a mount point.
pub fn removal(cx: &Context, config: &Path, point: &Path, device: &str) -> Result<Option<Edit>> {
    Ok(fstab::edit(cx, config, |[found, at, ..]| found == device && Path::new(at) == point, None)?.0)
}

/// Keeps a line in fstab, and mounts a new one.
#[derive(Params)]
#[params(no_effect = "fs_mount")]
pub struct Present {
    /// The device, or a `UUID=`, `LABEL=`, `PARTUUID=` or `PARTLABEL=`.
    name: String,
    /// The mount point.
    fs_file: PathBuf,
    /// The file system's type.
    fs_vfstype: String,
    /// The mount options, as a list or with commas.
    #[param(default = "defaults")]
    fs_mntops: Vec<String>,
    /// The fifth field.
    #[param(default)]
    fs_freq: u32,
    /// The sixth field.
    #[param(default)]
    fs_passno: u32,
    /// How the line names the device. The default is as `name` does.
    mount_by: Option<Naming>,
    /// The fstab file.
    #[param(default = "/etc/fstab")]
    config: PathBuf,
    /// Mount it when its line is added.
    #[param(default = true)]
    mount: bool,
    #[param(flatten)]
    matching: Matching,
}

pub struct Change {
    edit: Option<Edit>,
    mount: Option<Mount>,
    done: Report,
}

impl State for Present {
    type Change = Change;

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        let (name, point) = (&self.name, self.fs_file.components().as_path());
        let (start, config) = (format!("{} entry", point.display()), self.config.display());
        let Some(device) = devices::named_by(cx, name, self.mount_by)? else {
            let naming = self.mount_by.map(|naming| naming.to_string()).unwrap_or_default();
            let lack = format!("Device {name} cannot be converted to {naming}");
            if cx.mode() != Mode::Test || !cx.forecast().may_alter(name.as_ref()) {
                fail!("{lack}");
            }
            let change = Change { edit: None, mount: None, done: Report::default() };
            let preview = format!("{lack} yet. An earlier state may format it.");
            return Ok(Check::differs(change, preview, dict! { "awaiting" => name }));
        };
        let (fstype, options) = (self.fs_vfstype.clone(), fstab::options(&self.fs_mntops));
        let wanted = Mount { point: point.to_owned(), device, fstype, options };
        let entry = fstab::entry(&wanted, self.fs_freq, self.fs_passno);
        let (Some(edit), was_listed) = self.matching.edit(cx, &self.config, &entry)? else {
            let verb = if cx.mode() == Mode::Apply { "was" } else { "is" };
            return Ok(Check::holds(format!("{start} {verb} already in {config}.")));
        };
        let mounts = self.mount && !was_listed && self.fs_vfstype != "swap" && cx.host.mount_at(point)?.is_none();
        let [will, did, word] = if was_listed { ["updated", "updated", "change"] } else { ["written", "added", "new"] };
        let (mut preview, changes) = (format!("{start} will be {will} in {config}."), dict! { "persist" => word });
        preview.extend(mounts.then(|| format!("\nWill mount {name} on {}", point.display())));
        let effects = [edit.effect()].into_iter().chain(mounts.then(|| Effect::Tree(point.to_owned())));
        let done = Report::new(format!("{start} {did} in {config}."), changes.clone());
        let change = Change { edit: Some(edit), mount: mounts.then_some(wanted), done };
        Ok(Check::differs(change, preview, changes).foreseeing(effects))
    }

    fn apply(&self, Change { edit, mount, mut done }: Change, _: &Context, host: Writer) -> Result<Report> {
        edit.iter().try_for_each(|edit| edit.write(host, Attributes::default()))?;
        if let Some(mount) = mount {
            let failed = |error| Error::from(error).context(format_args!("{}\nError while mounting", done.comment));
            host.set_mount(&mount.point, Some(&mount)).map_err(|it| failed(it).with_changes(done.changes.clone()))?;
            done.comment += &format!("\nMounted {} on {}", self.name, mount.point.display());
        }
        Ok(done)
    }
}

/// Removes a line from fstab. What is mounted stays so.
#[derive(Params)]
pub struct Absent {
    /// The device, or a `UUID=`, `LABEL=`, `PARTUUID=` or `PARTLABEL=`.
    name: String,
    /// The mount point.
    fs_file: PathBuf,
    /// How the line names the device. The default is as `name` does.
    mount_by: Option<Naming>,
    /// The fstab file.
    #[param(default = "/etc/fstab")]
    config: PathBuf,
}

impl State for Absent {
    type Change = Rewrite;

    fn check(&self, cx: &Context) -> Result<Check<Rewrite>> {
        let (point, config) = (self.fs_file.components().as_path(), self.config.display());
        let device = devices::named_by(cx, &self.name, self.mount_by)?;
        if device.is_none() && fstab::entries(cx, &self.config)?.iter().any(|[_, at, ..]| Path::new(at) == point) {
            fail!("Device {} cannot be found, so its line cannot be told. Name it as {config} does", self.name);
        }
        let start = format!("{} entry", point.display());
        let Some(edit) = removal(cx, &self.config, point, device.as_ref().unwrap_or(&self.name))? else {
            return Ok(Check::holds(format!("{start} is already missing in {config}.")));
        };
        let done = Report::new(format!("{start} removed from {config}."), dict! { "persist" => "removed" });
        Ok(Rewrite::proposed(Some(edit), format!("{start} will be removed from {config}."), done))
    }

    fn apply(&self, rewrite: Rewrite, _: &Context, host: Writer) -> Result<Report> {
        rewrite.perform(host)
    }
}
