//! The several names of one device: its path, and tags such as `UUID=...`.

use std::path::{Path, PathBuf};

use zester_host::process::Command;
use zester_state::prelude::*;

choices!(
    pub enum Naming {
        Device = "device",
        Label = "label",
        Uuid = "uuid",
        PartLabel = "partlabel",
        PartUuid = "partuuid",
    }
);

/// What udev calls a tagged device. Any other name stays as it is.
pub fn link_of(device: &str) -> PathBuf {
    match device.split_once('=') {
        Some((tag, value)) if tag.chars().all(|c| c.is_ascii_uppercase()) => {
            format!("/dev/disk/by-{}/{}", tag.to_lowercase(), value.trim_matches('"')).into()
        }
        _ => device.into(),
    }
}

/// Without links, as the kernel lists it.
pub fn real_path(device: &str) -> PathBuf {
    link_of(device).canonicalize().unwrap_or_else(|_| device.into())
}

/// The one line that `blkid` answers with, if there is just one.
fn blkid(cx: &Context, arguments: &[&str]) -> Result<Option<String>> {
    let found = cx.host.ask(&Command::new("blkid").args(arguments).only_reading())?.stdout.text();
    Ok(Some(found).filter(|found| found.lines().count() == 1))
}

pub fn tag_of(cx: &Context, path: &str, tag: &str) -> Result<Option<String>> {
    if Path::new(path).is_absolute() { blkid(cx, &["-o", "value", "-s", tag, path]) } else { Ok(None) }
}

/// `None` if the device is not there, or has no such name.
pub fn named_by(cx: &Context, device: &str, naming: Option<Naming>) -> Result<Option<String>> {
    let tag = naming.map(|naming| naming.to_string().to_uppercase());
    let Some(tag) = tag.filter(|tag| !device.starts_with(&format!("{tag}="))) else { return Ok(Some(device.into())) };
    let path = if device.starts_with('/') { Some(device.into()) } else { blkid(cx, &["-o", "device", "-t", device])? };
    match path {
        Some(path) if naming != Some(Naming::Device) => {
            Ok(tag_of(cx, &path, &tag)?.map(|value| format!("{tag}={value}")))
        }
        path => Ok(path),
    }
}
