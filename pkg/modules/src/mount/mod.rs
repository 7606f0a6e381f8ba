//! Mounts, now and at the next boot.

mod fstab;
mod mounted;
mod options;
mod unmounted;

use std::path::PathBuf;

use zester_state::prelude::*;

pub const FAMILY: Family = Family {
    states: &[state::<mounted::Mounted>("mount.mounted"), state::<unmounted::Unmounted>("mount.unmounted")],
    functions: &[ACTIVE, FSTAB, IS_MOUNTED],
    undo: zester_host::mounts::UNDO,
    ..Family::EMPTY
};

/// What is mounted, by mount point.
#[function("mount.active", unsupported = "extended")]
fn active(cx: &Context) -> Result<Dict> {
    let mounts = cx.host.mounts()?.into_iter();
    Ok(mounts
        .map(|it| (it.point, dict! { "device" => it.device, "fstype" => it.fstype, "opts" => it.options }))
        .collect())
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

/// Whether something is mounted at a path.
#[function("mount.is_mounted")]
fn is_mounted(cx: &Context, name: PathBuf) -> Result<bool> {
    Ok(cx.host.mount_at(&name)?.is_some())
}
