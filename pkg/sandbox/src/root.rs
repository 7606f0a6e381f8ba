//! Builds the view's file tree. The calling thread has a mount namespace of its own.
//!
//! No part of the host is ever bound into it, not even read-only: sockets, pipes, locks and devices work through that.

use std::ffi::CString;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, FileType, Mode, OFlags, makedev, mknodat};
use rustix::mount::{MountFlags, MountPropagationFlags, mount_bind, mount_change, mount_remount};

use crate::mounts::{self, Mount};
use crate::{Doing, ROOT, Result, STAGE};

/// The view has its own.
const REPLACED: [&str; 3] = ["/proc", "/sys", "/dev"];
/// Even a look at one of these may block, or act on another machine.
const REMOTE: &str = "9p afs autofs ceph cifs glusterfs gpfs lustre nfs nfs4 smb3 virtiofs";
/// These hold no files.
const OF_THE_KERNEL: &str = "binfmt_misc bpf cgroup cgroup2 configfs debugfs devpts devtmpfs efivarfs hugetlbfs mqueue \
    nfsd nsfs proc pstore rpc_pipefs securityfs selinuxfs sysfs tracefs";
/// Each with what differs from the host without it. The kernel refuses or drops the later ones first.
const FEATURES: [(&str, &str); 3] = [
    ("redirect_dir=on", "renaming a directory fails with EXDEV"),
    ("metacopy=on", "a change of mode or owner copies the file"),
    ("index=on", "a write to a file with several names shows under one"),
];
const DEVICES: [(&str, u32, u32); 6] =
    [("null", 1, 3), ("zero", 1, 5), ("full", 1, 7), ("random", 1, 8), ("urandom", 1, 9), ("tty", 5, 0)];

#[derive(Default)]
pub struct Built {
    /// Each mount point, and where below the stage its changes go.
    pub uppers: Vec<(PathBuf, PathBuf)>,
    /// How the view differs from the host.
    pub warnings: Vec<String>,
}

pub fn mount(fstype: &str, target: impl AsRef<Path>, flags: MountFlags, options: &str) -> io::Result<()> {
    Ok(rustix::mount::mount("rehearsal", target.as_ref(), fstype, flags, Some(&*CString::new(options)?))?)
}

pub fn in_view(path: impl AsRef<Path>) -> PathBuf {
    Path::new(ROOT).join(path.as_ref().strip_prefix("/").unwrap_or(path.as_ref()))
}

pub fn build(most_bytes: u64) -> Result<Built> {
    mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC).to("make the mounts private")?;
    let (mut all, defaults) = (mounts::visible()?, default_features());
    all.retain(|mount| !REPLACED.iter().any(|own| mount.point.starts_with(own)));
    let room = format!("mode=700,size={most_bytes}");
    mount("tmpfs", STAGE, MountFlags::NODEV, &room)
        .and_then(|()| fs::create_dir(ROOT))
        .to("make room for the changes")?;

    let (mut built, mut emptied) = (Built::default(), Vec::<&Path>::new());
    for (number, mount) in all.iter().enumerate() {
        let is = |types: &str| types.split_whitespace().any(|fstype| fstype == mount.fstype);
        if emptied.iter().any(|above| mount.point.starts_with(above)) {
            continue;
        }
        let shown = match () {
            () if is(OF_THE_KERNEL) => continue,
            () if is(REMOTE) || mount.fstype.starts_with("fuse") => {
                Err(io::Error::other(format!("it is on {}", mount.fstype)))
            }
            () => show(mount, number),
        };
        let point = mount.point.display();
        match shown {
            Ok(upper) => built.uppers.extend(upper.map(|upper| (mount.point.clone(), upper))),
            Err(cause) if mount.point.parent().is_none() => return Err(cause).to("overlay /"),
            Err(cause) => {
                empty(&mount.point, number).to(format_args!("cover {point}"))?;
                built.warnings.push(format!("{point} is empty and read-only in the rehearsal: {cause}."));
                emptied.push(&mount.point);
            }
        }
    }
    if built.uppers.first().is_none_or(|(point, _)| point.parent().is_some()) {
        return Err(io::Error::other("it is not a mount point")).to("overlay /");
    }
    built.warnings.extend(missing_features(&defaults)?);
    devices().to("make /dev")?;
    // Packages' scripts would call the systemd that this announces.
    match fs::remove_dir_all(in_view("/run/systemd/system")) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error).to("hide systemd"),
        _ => Ok(built),
    }
}

fn imitate(original: &Metadata, copy: &Path) -> io::Result<()> {
    chown(copy, Some(original.uid()), Some(original.gid()))?;
    fs::set_permissions(copy, original.permissions())?;
    File::open(copy)?.set_modified(original.modified()?)
}

/// Gives its upper layer. A socket or a device that is mounted on a file is left out.
fn show(mount: &Mount, number: usize) -> io::Result<Option<PathBuf>> {
    let lower = File::from(rustix::fs::open(&mount.point, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?);
    let (found, name) = (lower.metadata()?, PathBuf::from(format!("upper{number}")));
    let (upper, target, flags) = (Path::new(STAGE).join(&name), in_view(&mount.point), mount.flags | MountFlags::NODEV);
    if found.is_file() {
        fs::copy(&mount.point, &upper).inspect_err(|_| drop(fs::remove_file(&upper)))?;
        imitate(&found, &upper)?;
        bind(&upper, &target, flags)?;
    } else if found.is_dir() {
        fs::create_dir(&upper).and_then(|()| imitate(&found, &upper))?;
        let attempt = |features: usize| {
            let work = format!("{STAGE}/work{number}.{features}");
            // The descriptor's name needs no escaping.
            let mut options = format!(
                "lowerdir=/proc/thread-self/fd/{},upperdir={},workdir={work}",
                lower.as_raw_fd(),
                upper.display()
            );
            options.extend(FEATURES.iter().take(features).flat_map(|(option, _)| [",", option]));
            fs::create_dir(&work).and_then(|()| self::mount("overlay", &target, flags, &options))
        };
        (0..FEATURES.len())
            .rev()
            .fold(attempt(FEATURES.len()), |outcome, fewer| outcome.or_else(|_| attempt(fewer)))?;
    }
    Ok((found.is_file() || found.is_dir()).then_some(name))
}

pub fn bind(source: &Path, target: &Path, flags: MountFlags) -> io::Result<()> {
    mount_bind(source, target)?;
    Ok(mount_remount(target, MountFlags::BIND | flags, "")?)
}

fn empty(point: &Path, number: usize) -> io::Result<()> {
    let (nothing, target) = (PathBuf::from(format!("{STAGE}/empty{number}")), in_view(point));
    if target.is_dir() { fs::create_dir(&nothing) } else { fs::write(&nothing, "") }?;
    bind(&nothing, &target, MountFlags::RDONLY | MountFlags::NODEV)
}

/// The features that an overlay has without saying so. It works only before the stage covers `/sys`.
fn default_features() -> Vec<&'static str> {
    let is_on =
        |name: &str| fs::read(format!("/sys/module/overlay/parameters/{name}")).is_ok_and(|it| it.starts_with(b"Y"));
    FEATURES.iter().map(|(option, _)| *option).filter(|option| is_on(option.trim_end_matches("=on"))).collect()
}

fn missing_features(defaults: &[&str]) -> Result<Vec<String>> {
    let mut overlays = mounts::visible()?;
    overlays
        .retain(|it| it.fstype == "overlay" && it.point.starts_with(ROOT) && !it.flags.contains(MountFlags::RDONLY));
    let missing = |(option, effect): &(&str, &str)| {
        let lacks = |overlay: &&Mount| {
            let listed = overlay.options.split(',').find(|it| it.starts_with(option.trim_end_matches("on")));
            listed.map_or(!defaults.contains(option), |listed| listed != *option)
        };
        let point = |overlay: &Mount| Some(format!("/{}", overlay.point.strip_prefix(ROOT).ok()?.display()));
        let points: Vec<_> = overlays.iter().filter(lacks).filter_map(point).collect();
        (!points.is_empty()).then(|| format!("The overlay lacks {option} on {}, so {effect}.", points.join(", ")))
    };
    Ok(FEATURES.iter().filter_map(missing).collect())
}

fn devices() -> io::Result<()> {
    let dev = in_view("/dev");
    mount("tmpfs", &dev, MountFlags::NOSUID | MountFlags::NOEXEC, "mode=755,size=1m")?;
    for (name, major, minor) in DEVICES {
        mknodat(CWD, dev.join(name), FileType::CharacterDevice, Mode::empty(), makedev(major, minor))?;
        fs::set_permissions(dev.join(name), Permissions::from_mode(0o666))?;
    }
    let links =
        [("fd", "/proc/self/fd"), ("stdin", "fd/0"), ("stdout", "fd/1"), ("stderr", "fd/2"), ("ptmx", "pts/ptmx")];
    links.into_iter().try_for_each(|(name, target)| symlink(target, dev.join(name)))?;
    let shared = Path::new(STAGE).join("shm");
    [&dev.join("pts"), &dev.join("shm"), &shared].into_iter().try_for_each(fs::create_dir)?;
    fs::set_permissions(&shared, Permissions::from_mode(0o1777))?;
    bind(&shared, &dev.join("shm"), MountFlags::NOSUID | MountFlags::NODEV)?;
    mount("devpts", dev.join("pts"), MountFlags::NOSUID | MountFlags::NOEXEC, "newinstance,ptmxmode=666,mode=620")
}
