use std::path::{Path, PathBuf};

use zester_host::files::Attributes;
use zester_host::mounts::{Mount, unescaped};
use zester_host::process::{Command, which};
use zester_host::undo::Setting;
use zester_state::prelude::*;
use zester_state::{Function, Mode};

use super::listed::{Matching, removal};
use super::mounted::is_device;
use super::swap::{self, Area, Use};
use super::{devices, fstab};

pub const ALL: &[Function] = &[
    ACTIVE,
    FSTAB,
    GET_DEVICE_FROM_PATH,
    GET_MOUNT_FROM_PATH,
    IS_FUSE_EXEC,
    IS_MOUNTED,
    MOUNT,
    REMOUNT,
    RM_FSTAB,
    SET_FSTAB,
    SWAPOFF,
    SWAPON,
    SWAPS,
    UMOUNT,
];

/// What is mounted, by mount point.
#[function("mount.active")]
fn active(
    cx: &Context,
    /// With all that the kernel says of each, and the device's UUID and label.
    #[param(default)]
    extended: bool,
) -> Result<Dict> {
    if extended {
        let table = String::from_utf8_lossy(&cx.host.read("/proc/self/mountinfo")?).into_owned();
        return table.lines().filter_map(|line| in_full(cx, line).transpose()).collect();
    }
    let mounts = cx.host.mounts()?.into_iter();
    Ok(mounts
        .map(|it| (it.point, dict! { "device" => it.device, "fstype" => it.fstype, "opts" => it.options }))
        .collect())
}

fn in_full(cx: &Context, line: &str) -> Result<Option<(String, Dict)>> {
    let fields: Vec<_> = line.split(' ').map(unescaped).collect();
    let [id, parent, number, root, point, options, .., fstype, device, more] = &fields[..] else { return Ok(None) };
    let (major, minor) = number.split_once(':').unwrap_or_default();
    let described = dict! {
        "mountid" => id, "parentid" => parent, "major" => major, "minor" => minor, "root" => root,
        "opts" => options.split(',').collect::<Value>(), "superopts" => more.split(',').collect::<Value>(),
        "fstype" => fstype, "device" => device, "alt_device" => device,
        "device_uuid" => devices::tag_of(cx, device, "UUID")?.map(|uuid| uuid.to_lowercase()),
        "device_label" => devices::tag_of(cx, device, "LABEL")?,
    };
    Ok(Some((point.clone(), described)))
}

/// Whether something is mounted at a path.
#[function("mount.is_mounted")]
fn is_mounted(cx: &Context, name: PathBuf) -> Result<bool> {
    Ok(cx.host.mount_at(&name)?.is_some())
}

fn mount_holding(cx: &Context, path: &Path) -> Result<Option<Mount>> {
    let path = std::path::absolute(path)?;
    let real = path.ancestors().find_map(|above| above.canonicalize().ok()).unwrap_or_default();
    let mounts = cx.host.mounts()?.into_iter().filter(|mount| real.starts_with(&mount.point));
    Ok(mounts.max_by_key(|mount| mount.point.components().count()))
}

/// The mount point of the file system that a path is on.
#[function("mount.get_mount_from_path")]
fn get_mount_from_path(cx: &Context, path: PathBuf) -> Result<PathBuf> {
    Ok(mount_holding(cx, &path)?.map_or_else(|| "/".into(), |mount| mount.point))
}

/// The device that a path is on.
#[function("mount.get_device_from_path")]
fn get_device_from_path(cx: &Context, path: PathBuf) -> Result<Option<String>> {
    Ok(mount_holding(cx, &path)?.map(|mount| mount.device))
}

/// Whether a program is linked with libfuse.
#[function("mount.is_fuse_exec")]
fn is_fuse_exec(cx: &Context, cmd: String) -> Result<bool> {
    let Some(program) = which(&cmd) else { return Ok(false) };
    Ok(cx.host.ask(&Command::new("ldd").arg(program).only_reading())?.stdout.text().contains("libfuse"))
}

#[derive(Params)]
#[params(unsupported = "user util")]
struct Mounting {
    /// The mount point.
    name: PathBuf,
    /// The device. Without one, all comes from the mount point's line in `/etc/fstab`.
    device: Option<String>,
    /// Make the mount point if it is missing.
    #[param(default)]
    mkmnt: bool,
    /// The file system's type. The default is to detect it.
    #[param(default)]
    fstype: String,
    /// The mount options, as a list or with commas.
    #[param(default = "defaults")]
    opts: Vec<String>,
}

impl Mounting {
    fn wanted(&self, cx: &Context) -> Result<Mount> {
        let (point, mut options) = (self.name.clone(), fstab::options(&self.opts));
        options.retain(|option| option != "remount");
        if let Some(device) = self.device.clone().filter(|device| !device.is_empty() && device != "False") {
            let fstype = if self.fstype.is_empty() { "auto" } else { &self.fstype }.to_owned();
            return Ok(Mount { point, device, fstype, options });
        }
        let listed = fstab::entries(cx, "/etc/fstab".as_ref())?.into_iter().find(|[_, at, ..]| Path::new(at) == point);
        let Some([device, _, fstype, listed, ..]) = listed else { fail!("{} is not in /etc/fstab", point.display()) };
        options.retain(|option| option != "defaults");
        Ok(Mount { point, device, fstype, options: [fstab::options(&[listed]), options].concat() })
    }

    fn perform(&self, cx: &Scope, wanted: &Mount) -> Result<bool> {
        if self.mkmnt {
            cx.writer()?.make_directories(&self.name, Attributes::default())?;
        }
        Ok(cx.writer()?.set_mount(&self.name, Some(wanted)).map(|()| true)?)
    }
}

/// Mounts a file system where nothing is mounted.
#[function("mount.mount")]
fn mount(cx: &Scope, #[param(flatten)] mounting: Mounting) -> Result<bool> {
    if let Some(found) = cx.host.mount_at(&mounting.name)? {
        fail!("{} is already mounted on {}", found.device, found.point.display());
    }
    mounting.perform(cx, &mounting.wanted(cx)?)
}

/// Gives a mount other options, or mounts it.
#[function("mount.remount")]
fn remount(cx: &Scope, #[param(flatten)] mounting: Mounting) -> Result<bool> {
    let mut wanted = mounting.wanted(cx)?;
    // As with mount(8), a restriction that is not named stays.
    let found = cx.host.mount_at(&mounting.name)?.map(|found| found.options).unwrap_or_default();
    wanted.options.splice(..0, found.into_iter().filter(|it| ["nosuid", "nodev", "noexec"].contains(&it.as_str())));
    mounting.perform(cx, &wanted)
}

/// Unmounts a file system.
#[function("mount.umount", unsupported = "user util")]
fn umount(
    cx: &Scope,
    name: PathBuf,
    /// Only if it is this device.
    device: Option<String>,
    /// Detach it even if it is in use.
    #[param(default)]
    lazy: bool,
) -> Result<Value> {
    match (cx.host.mount_at(&name)?, device) {
        (None, _) => return Ok(format!("{} does not have anything mounted", name.display()).into()),
        (Some(found), Some(device)) if !is_device(cx, &device, &found)? => {
            fail!("{} has {} mounted, and not {device}", name.display(), found.device)
        }
        _ if lazy => cx.writer()?.detach_mount(&name)?,
        _ => cx.writer()?.set_mount(&name, None)?,
    }
    Ok(true.into())
}

/// The entries of fstab, by mount point. One that is listed again gets a `_` at its end.
#[function("mount.fstab")]
fn fstab(cx: &Context, #[param(default = "/etc/fstab")] config: PathBuf) -> Result<Dict> {
    let listed = Dict::new();
    for [device, mut point, fstype, options, dump, pass] in fstab::entries(cx, &config)? {
        while listed.contains(&point) {
            point.push('_');
        }
        let options: Value = options.split(',').collect();
        let entry = dict! { "device" => device, "fstype" => fstype, "opts" => options, "dump" => dump, "pass" => pass };
        listed.insert(point, entry);
    }
    Ok(listed)
}

#[derive(Params)]
struct Line {
    /// The mount point.
    name: PathBuf,
    /// The device.
    device: String,
    /// The file system's type.
    fstype: String,
    /// The mount options, as a list or with commas.
    #[param(default = "defaults")]
    opts: Vec<String>,
    /// The fifth field.
    #[param(default)]
    dump: u32,
    /// The sixth field.
    #[param(default)]
    pass_num: u32,
}

/// Keeps a line in fstab. It gives `new`, `change` or `present`.
#[function("mount.set_fstab", lenient)]
fn set_fstab(
    cx: &Scope,
    #[param(flatten)] line: Line,
    #[param(default = "/etc/fstab")] config: PathBuf,
    /// Only give the answer.
    #[param(default)]
    test: bool,
    #[param(flatten)] matching: Matching,
) -> Result<String> {
    let Line { name: point, device, fstype, opts, dump, pass_num } = line;
    if !config.is_file() {
        fail!("Bad config file \"{}\"", config.display());
    }
    let entry = fstab::entry(&Mount { point, device, fstype, options: fstab::options(&opts) }, dump, pass_num);
    let (Some(edit), was_listed) = matching.edit(cx, &config, &entry)? else { return Ok("present".into()) };
    if !test && cx.mode() == Mode::Apply {
        edit.write(cx.writer()?, Attributes::default())?;
    }
    Ok(if was_listed { "change" } else { "new" }.into())
}

/// Removes a device's line for a mount point from fstab.
#[function("mount.rm_fstab")]
fn rm_fstab(
    cx: &Scope,
    name: PathBuf,
    device: String,
    #[param(default = "/etc/fstab")] config: PathBuf,
) -> Result<bool> {
    if let Some(edit) = removal(cx, &config, &name, &device)? {
        edit.write(cx.writer()?, Attributes::default())?;
    }
    Ok(true)
}

/// The swap areas in use.
#[function("mount.swaps")]
fn swaps(cx: &Context) -> Result<Dict> {
    Ok(swap::active(&cx.host)?)
}

/// Switches a swap area on, and gives its `stats` and whether it is `new`.
#[function("mount.swapon")]
fn swapon(cx: &Scope, name: String, priority: Option<u16>) -> Result<Dict> {
    let area = Area::named(&name);
    Ok(match area.statistics(&cx.host)? {
        Some(found) => dict! { "stats" => found, "new" => false },
        None => dict! { "stats" => area.activate(cx.writer()?, priority)?, "new" => true },
    })
}

/// Switches a swap area off. It gives nothing if the area was not in use.
#[function("mount.swapoff")]
fn swapoff(cx: &Scope, name: String) -> Result<Option<bool>> {
    let area = Area::named(&name);
    if area.read(&cx.host)? == Use::Off {
        return Ok(None);
    }
    Ok(Some(cx.writer()?.set(&area, Use::Off)? == Use::Off))
}
