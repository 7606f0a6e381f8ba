use std::path::{Path, PathBuf};

use zester_host::Host;
use zester_host::process::{Command, which};
use zester_state::Mode;
use zester_state::prelude::*;

/// blkid's status for a device with no signature that it knows.
const NOTHING_FOUND: i32 = 2;

/// What a device holds, read from the device and not from a cache.
#[derive(Default)]
pub struct Contents {
    /// A file system, or the like of a volume of LVM.
    kind: String,
    partition_table: String,
}

impl Contents {
    fn of(host: &Host, device: &Path) -> Result<Self> {
        let output =
            host.ask(&Command::new("blkid").args(["--probe", "-o", "export", "--"]).arg(device).only_reading())?;
        // It gives the same status for a device that it cannot read, but says so.
        if output.retcode() == NOTHING_FOUND && output.stderr.bytes.is_empty() {
            return Ok(Self::default());
        }
        let listed = output.checked()?.stdout.text();
        let field = |name| listed.lines().find_map(|line| line.strip_prefix(name)).unwrap_or_default().to_owned();
        Ok(Self { kind: field("TYPE="), partition_table: field("PTTYPE=") })
    }

    fn described(&self) -> Option<String> {
        let table =
            || (!self.partition_table.is_empty()).then(|| format!("a {} partition table", self.partition_table));
        Some(self.kind.clone()).filter(|kind| !kind.is_empty()).or_else(table)
    }
}

#[derive(Params)]
pub struct Making {
    /// The file system's type.
    #[param(default = "ext4")]
    fs_type: String,
    /// For ext, the bytes of space for each inode. For XFS, the size of one.
    inode_size: Option<u32>,
    /// For ext, 1 leaves the tables of inodes for the kernel to fill.
    lazy_itable_init: Option<bool>,
    /// For FAT, the bits of an entry: 12, 16 or 32.
    fat: Option<u32>,
    /// Format a device that holds something else, which is then lost.
    #[param(default)]
    force: bool,
}

impl Making {
    fn program(&self) -> String {
        format!("mkfs.{}", self.fs_type)
    }

    /// As blkid calls it.
    fn kind(&self) -> &str {
        if ["fat", "msdos"].contains(&&*self.fs_type) { "vfat" } else { &self.fs_type }
    }

    fn command(&self, device: &Path) -> Result<Command> {
        let (is_ext, kind) = (self.fs_type.starts_with("ext"), self.kind());
        let mut flags = Vec::new();
        match self.inode_size {
            Some(size) if is_ext => flags.extend(["-i".to_owned(), size.to_string()]),
            Some(size) if kind == "xfs" => flags.extend(["-i".to_owned(), format!("size={size}")]),
            Some(_) => fail!("'inode_size' is for ext and XFS"),
            None => {}
        }
        match (self.lazy_itable_init, self.fat) {
            (None, None) => {}
            (Some(lazy), None) if is_ext => {
                flags.extend(["-E".to_owned(), format!("lazy_itable_init={}", u8::from(lazy))])
            }
            (None, Some(bits @ (12 | 16 | 32))) if kind == "vfat" => flags.extend(["-F".to_owned(), bits.to_string()]),
            _ => fail!("'lazy_itable_init' is for ext, and 'fat' for FAT, as 12, 16 or 32"),
        }
        let forcing = if is_ext { Some("-F") } else { ["xfs", "btrfs"].contains(&kind).then_some("-f") };
        Ok(Command::new(self.program())
            .args(flags)
            .args(forcing.filter(|_| self.force))
            .arg(std::path::absolute(device)?))
    }

    fn validate(&self, cx: &Context, device: &Path, found: &Contents) -> Result<()> {
        let may_come =
            cx.mode() == Mode::Test && cx.forecast().may_create(&Path::new("/usr/sbin").join(self.program()));
        if self.fs_type.contains('/') || (which(&self.program()).is_none() && !may_come) {
            fail!("Invalid fs_type: {}", self.fs_type);
        } else if let Some(found) = found.described().filter(|_| !self.force) {
            fail!("{} holds {found}. With 'force' it is formatted, and all that it holds is lost", device.display());
        }
        self.command(device).map(drop)
    }

    fn perform(&self, host: Writer, device: &Path) -> Result<()> {
        host.not_revertible(format!("the formatting of {} as {}", device.display(), self.fs_type))?;
        let failed = |error: Error| error.context(format_args!("Failed to format {}", device.display()));
        host.run(&self.command(device)?).and_then(|output| output.checked()).map_err(|error| failed(error.into()))?;
        match Contents::of(&host, device)?.kind {
            left if left == self.kind() => Ok(()),
            left => Err(failed(Error::new(format_args!("blkid finds '{left}' on it"))).at_verification()),
        }
    }
}

/// Gives a device a file system, unless it has one of that type.
#[derive(Params)]
#[params(lenient)]
pub struct Formatted {
    /// The device, or an image file.
    name: PathBuf,
    #[param(flatten)]
    making: Making,
}

impl State for Formatted {
    type Change = Dict;

    fn check(&self, cx: &Context) -> Result<Check<Dict>> {
        let (name, kind) = (self.name.display(), &self.making.fs_type);
        let found = match cx.host.stat(&self.name)? {
            Some(_) => Contents::of(&cx.host, &self.name)?,
            None if cx.forecast().may_create(&self.name) => Contents::default(),
            None => fail!("{name} does not exist"),
        };
        if !cx.differs("fs_type", &*found.kind, self.making.kind()) {
            return Ok(Check::holds(format!("{name} already formatted with {kind}")));
        }
        self.making.validate(cx, &self.name, &found)?;
        let changes = dict! { "new" => kind, "old" => found.kind };
        Ok(Check::differs(changes.clone(), format!("Changes to {name} will be applied "), changes)
            .foreseeing([Effect::Entry(self.name.clone())]))
    }

    fn apply(&self, changes: Dict, _: &Context, host: Writer) -> Result<Report> {
        self.making.perform(host, &self.name)?;
        Ok(Report::new(format!("{} has been formatted with {}", self.name.display(), self.making.fs_type), changes))
    }
}

/// Gives a device a new file system.
#[function("disk.format")]
fn format(cx: &Scope, device: PathBuf, #[param(flatten)] making: Making) -> Result<bool> {
    making.validate(cx, &device, &Contents::of(&cx.host, &device)?)?;
    making.perform(cx.writer()?, &device).map(|()| true)
}

/// The type of a device's file system, or an empty text.
#[function("disk.fstype")]
fn fstype(cx: &Context, device: PathBuf) -> Result<String> {
    Ok(Contents::of(&cx.host, &device)?.kind)
}
