use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use zester_host::files::Attributes;
use zester_host::mounts::Mount;
use zester_pattern::{Flags, Regex};
use zester_state::Mode;
use zester_state::prelude::*;

use super::fstab::{self, Field};
use super::{devices, options};
use zester_kit::edit::Edit;

/// Mounts a file system, and lists it in fstab.
#[derive(Params)]
#[params(
    lenient,
    unsupported = "user",
    no_effect = "bind_mount_copy_active_opts extra_mount_translate_options extra_mount_ignore_fs_keys"
)]
pub struct Mounted {
    /// The mount point.
    name: PathBuf,
    /// The device, a `UUID=` or `LABEL=`, or for a bind mount the folder.
    device: String,
    /// The file system's type.
    fstype: String,
    /// Make the mount point if it is missing.
    #[param(default)]
    mkmnt: bool,
    /// The mount options, as a list or with commas.
    #[param(default = "defaults")]
    opts: Vec<String>,
    /// The fifth field in fstab.
    #[param(default)]
    dump: u32,
    /// The sixth field in fstab.
    #[param(default, alias = "pass")]
    pass_num: u32,
    /// The fstab file.
    #[param(default = "/etc/fstab")]
    config: PathBuf,
    /// List it in fstab.
    #[param(default = true)]
    persist: bool,
    /// Mount it now.
    #[param(default = true)]
    mount: bool,
    /// The fields that identify its line in fstab. `auto` is the mount point, or for swap the device.
    #[param(default = "auto")]
    match_on: Vec<Field>,
    /// Options, or their names, that the kernel does not show as they are given.
    #[param(default, alias = "extra_mount_invisible_options", alias = "extra_mount_invisible_keys")]
    hidden_opts: Vec<String>,
    /// Patterns for other names under which the kernel may list the device.
    #[param(default)]
    device_name_regex: Vec<String>,
}

pub struct Change {
    /// Another device is in the way.
    replaces: bool,
    mounts: bool,
    edit: Option<Edit>,
    changes: Dict,
}

/// The kernel lists a file system's second mount just as it does a bind of the first, so either reading will do.
pub fn is_device(cx: &Context, device: &str, mount: &Mount) -> Result<bool> {
    if shows(device, mount) {
        return Ok(true);
    }
    let first = if mount.is_bind() { cx.host.mounts()? } else { Vec::new() };
    Ok(first.iter().any(|first| first.point == Path::new(&mount.device) && shows(device, first)))
}

fn shows(device: &str, mount: &Mount) -> bool {
    let link = devices::link_of(device).to_string_lossy().into_owned();
    let real = |path: &str| Path::new(path).canonicalize().ok().filter(|_| path.starts_with('/'));
    let inode = |path: &Path| path.metadata().ok().map(|it| (it.dev(), it.ino()));
    let backing_file = mount
        .device
        .strip_prefix("/dev/")
        .and_then(|name| std::fs::read_to_string(format!("/sys/block/{name}/loop/backing_file")).ok());
    device.trim_end_matches('/') == mount.device.trim_end_matches('/')
        || real(&link).is_some_and(|path| {
            Some(&path) == real(backing_file.as_deref().map_or(&mount.device, |file| file.trim())).as_ref()
                || inode(&path) == inode(&mount.point)
        })
}

impl Mounted {
    fn wanted(&self) -> Mount {
        let options = fstab::options(&self.opts);
        Mount { point: self.name.clone(), device: self.device.clone(), fstype: self.fstype.clone(), options }
    }

    fn validate(&self) -> Result<()> {
        if self.device.trim().is_empty() {
            fail!("'device' cannot be empty");
        } else if self.is_swap() && self.mount {
            fail!("mount.swap switches swap on. With 'mount: False' this state keeps the line in fstab");
        } else if !(self.name.is_absolute() || self.is_swap()) || self.match_on.is_empty() {
            fail!("mount.mounted needs an absolute mount point, and a field in match_on");
        }
        Ok(())
    }

    fn is_swap(&self) -> bool {
        self.fstype == "swap"
    }

    fn changed_options(&self, cx: &Context, wanted: &Mount, found: &Mount) -> Result<Vec<String>> {
        let mut changed = options::unmet(&wanted.options, found);
        if self.persist
            && let Some(listed) = fstab::entries(cx, &self.config)?.iter().find(|entry| self.is_ours(entry))
        {
            changed.extend(options::dropped(&listed[3], &wanted.options, found));
        }
        let hidden: Vec<_> = self.hidden_opts.iter().flat_map(|it| it.split(',')).collect();
        changed.retain(|option| !hidden.iter().any(|it| it == option || option.split('=').next() == Some(it)));
        Ok(changed)
    }

    fn entry(&self) -> fstab::Entry {
        fstab::entry(&self.wanted(), self.dump, self.pass_num)
    }

    fn is_ours(&self, found: &fstab::Entry) -> bool {
        // Every swap area has the same word in place of a mount point.
        let auto = if self.is_swap() { Field::Device } else { Field::Name };
        fstab::matches(&self.match_on, auto, found, &self.entry())
    }

    fn has_device(&self, cx: &Context, found: &Mount) -> Result<bool> {
        for pattern in &self.device_name_regex {
            if Regex::new(pattern, Flags::default())?.match_start(&found.device)?.is_some() {
                return Ok(true);
            }
        }
        is_device(cx, &self.device, found)
    }
}

impl State for Mounted {
    type Change = Change;

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        self.validate()?;
        let (wanted, changes) = (self.wanted(), Dict::new());
        let mut change = Change { replaces: false, mounts: false, edit: None, changes: changes.clone() };
        match cx.host.mount_at(&self.name)? {
            _ if !self.mount => {}
            None if !self.mkmnt && cx.mode() == Mode::Apply && !self.name.exists() => {
                fail!("Mount directory is not present")
            }
            None => change.mounts = cx.differs("mounted", false, true),
            Some(found) if !self.has_device(cx, &found)? => {
                change.mounts = cx.differs("device", &found.device, &self.device);
                changes.insert(
                    "umount",
                    format!(
                        "Forced unmount because devices don't match. Wanted: {}, current: {}",
                        self.device, found.device
                    ),
                );
                change.replaces = true;
            }
            Some(found) => {
                let missing = self.changed_options(cx, &wanted, &found)?;
                change.mounts = !missing.is_empty();
                cx.note("opts", change.mounts, || (found.options.into(), wanted.options.clone().into()));
                if change.mounts {
                    changes.insert("umount", format!("Forced remount because options ({}) changed", missing.join(",")));
                }
            }
        }
        if change.mounts && (changes.is_empty() || change.replaces) {
            changes.insert("mount", true);
        }
        if self.persist
            && let (Some(edit), was_listed) = fstab::edit(cx, &self.config, |it| self.is_ours(it), Some(&self.entry()))?
        {
            changes.insert("persist", if was_listed { "update" } else { "new" });
            change.edit = Some(edit);
        }
        if changes.is_empty() {
            return Ok(Check::holds(if self.mount {
                "Target was already mounted"
            } else {
                "Entry already exists in the fstab."
            }));
        }
        let effects = Vec::from_iter(change.edit.iter().map(Edit::effect).chain([Effect::Tree(self.name.clone())]));
        Ok(Check::differs(change, format!("{} would be mounted as declared", self.name.display()), changes)
            .foreseeing(effects))
    }

    fn apply(&self, change: Change, _: &Context, host: Writer) -> Result<Report> {
        if change.replaces {
            host.set_mount(&self.name, None)?;
        }
        if self.mkmnt && !self.is_swap() {
            host.make_directories(&self.name, Attributes::default())?;
        }
        if change.mounts {
            host.set_mount(&self.name, Some(&self.wanted()))?;
        }
        change.edit.iter().try_for_each(|edit| edit.write(host, Attributes::default()))?;
        Ok(Report::new(
            if change.mounts { "Target was successfully mounted" } else { "Updated the fstab." },
            change.changes,
        ))
    }
}
