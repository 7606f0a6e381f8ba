//! Mounts, now and at the next boot.

mod fstab;
mod mounted;
mod unmounted;

use std::path::PathBuf;

use zester_state::prelude::*;

pub const FAMILY: Family = Family {
    states: &[state::<mounted::Mounted>("mount.mounted"), state::<unmounted::Unmounted>("mount.unmounted")],
    functions: &[ACTIVE, IS_MOUNTED],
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

/// Whether something is mounted at a path.
#[function("mount.is_mounted")]
fn is_mounted(cx: &Context, name: PathBuf) -> Result<bool> {
    Ok(cx.host.mount_at(&name)?.is_some())
}
