use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use zester_host::files::Attributes;
use zester_host::mounts::Mount;
use zester_state::Mode;
use zester_state::prelude::*;

use super::fstab;
use zester_kit::edit::Edit;

/// The options that the kernel shows for every file system, so that their absence is drift.
const FLAGS: [&str; 9] = ["ro", "rw", "nosuid", "nodev", "noexec", "noatime", "nodiratime", "sync", "dirsync"];

/// Mounts a file system, and lists it in fstab.
#[derive(Params)]
#[params(
    lenient,
    unsupported = "user device_name_regex extra_mount_translate_options extra_mount_ignore_fs_keys",
    no_effect = "bind_mount_copy_active_opts"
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
    /// The fields that identify its line in fstab. `auto` is the mount point.
    #[param(default = "auto")]
    match_on: Vec<Field>,
    /// Options, or their names, that the kernel does not show as they are given.
    #[param(default, alias = "extra_mount_invisible_options", alias = "extra_mount_invisible_keys")]
    hidden_opts: Vec<String>,
}

choices!(
    enum Field {
        Device = "device",
        Name = "name",
        Fstype = "fstype",
        Auto = "auto",
    }
);

pub struct Change {
    /// Another device is in the way.
    replaces: bool,
    mounts: bool,
    edit: Option<Edit>,
    changes: Dict,
}

/// `512m` and `524288k` are one size, and `0755` and `755` one mode.
fn comparable(value: &str) -> String {
    let digits = value.trim_end_matches(char::is_alphabetic);
    let unit = ["", "k", "m", "g", "t"].iter().position(|unit| value[digits.len()..].eq_ignore_ascii_case(unit));
    digits
        .parse::<u64>()
        .ok()
        .zip(unit)
        .map_or(value.to_owned(), |(number, unit)| (u128::from(number) << (10 * unit)).to_string())
}

pub fn is_device(device: &str, mount: &Mount) -> bool {
    let link = match device.split_once('=') {
        Some((tag, value)) if tag.chars().all(|c| c.is_ascii_uppercase()) => {
            format!("/dev/disk/by-{}/{value}", tag.to_lowercase())
        }
        _ => device.to_owned(),
    };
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
        let options =
            self.opts.iter().flat_map(|options| options.split(',')).map(|option| option.trim().to_owned()).collect();
        Mount { point: self.name.clone(), device: self.device.clone(), fstype: self.fstype.clone(), options }
    }

    /// A file system rewrites or hides its own options as it likes, so only flags and tmpfs's sizes are compared.
    fn missing_options(&self, wanted: &Mount, found: &Mount) -> Vec<String> {
        let value_of = |name: &str| found.options.iter().find_map(|it| it.strip_prefix(name)?.strip_prefix('='));
        let is_hidden =
            |option: &str| self.hidden_opts.iter().flat_map(|it| it.split(',')).any(|hidden| hidden == option);
        let is_missing = |option: &&String| match option.split_once('=') {
            _ if is_hidden(option) => false,
            None => FLAGS.contains(&option.as_str()) && !found.options.contains(option),
            Some((name @ ("size" | "nr_inodes"), value)) if !is_hidden(name) && !value.ends_with('%') => {
                value_of(name).is_none_or(|found| comparable(found) != comparable(value))
            }
            Some(_) => false,
        };
        wanted.options.iter().filter(is_missing).cloned().collect()
    }

    fn fstab_edit(&self, cx: &Context, wanted: &Mount) -> Result<(Option<Edit>, bool)> {
        let point = self.name.to_string_lossy().into_owned();
        let entry = [
            self.device.clone(),
            point,
            self.fstype.clone(),
            wanted.options.join(","),
            self.dump.to_string(),
            self.pass_num.to_string(),
        ];
        let agrees = |found: &fstab::Entry, field: &Field| match field {
            Field::Device => found[0] == self.device,
            Field::Name | Field::Auto => Path::new(&found[1]) == self.name,
            Field::Fstype => found[2] == self.fstype,
        };
        fstab::edit(cx, &self.config, |found| self.match_on.iter().all(|field| agrees(found, field)), Some(&entry))
    }
}

impl State for Mounted {
    type Change = Change;

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        if !self.name.is_absolute() || self.match_on.is_empty() {
            fail!("mount.mounted needs an absolute mount point, and a field in match_on");
        }
        let (wanted, changes) = (self.wanted(), Dict::new());
        let mut change = Change { replaces: false, mounts: false, edit: None, changes: changes.clone() };
        match cx.host.mount_at(&self.name)? {
            _ if !self.mount => {}
            None if !self.mkmnt && cx.mode() == Mode::Apply && !self.name.exists() => {
                fail!("Mount directory is not present")
            }
            None => change.mounts = cx.differs("mounted", false, true),
            Some(found) if !is_device(&self.device, &found) => {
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
                let missing = self.missing_options(&wanted, &found);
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
            && let (Some(edit), was_listed) = self.fstab_edit(cx, &wanted)?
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
        Ok(Check::differs(change, format!("{} would be mounted as declared", self.name.display()), changes)
            .foreseeing([Effect::Tree(self.name.clone())]))
    }

    fn apply(&self, change: Change, _: &Context, host: Writer) -> Result<Report> {
        if change.replaces {
            host.set_mount(&self.name, None)?;
        }
        if self.mkmnt {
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
