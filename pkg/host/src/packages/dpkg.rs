//! dpkg's own files, read directly so that a run with nothing to do starts no process.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use openssl::hash::{MessageDigest, hash};

use super::{Database, Package, Status};
use crate::files::Time;
use crate::{IoContext, Result};

const STATUS: &str = "/var/lib/dpkg/status";
/// What an interrupted dpkg has not yet folded into its status file.
pub(super) const UPDATES: &str = "/var/lib/dpkg/updates";
const INFO: &str = "/var/lib/dpkg/info";
pub(super) const LOCKS: [&str; 2] = ["/var/lib/dpkg/lock-frontend", "/var/lib/dpkg/lock"];
const APT_MARKS: &str = "/var/lib/apt/extended_states";

#[derive(Default)]
pub(super) struct Dpkg {
    pub database: Rc<Database>,
    pub held: BTreeSet<String>,
    /// Each package's configuration files, with their MD5 sums as shipped.
    pub configuration: BTreeMap<String, Vec<(PathBuf, String)>>,
    /// The packages that have a name in their `Provides`.
    pub providers: BTreeMap<String, Vec<String>>,
    pub architecture: String,
}

/// Tells whether a file may have changed.
pub(super) type Stamp = Option<(u64, u64, i64, i64)>;

pub(super) fn stamp(path: impl AsRef<Path>) -> Stamp {
    fs::metadata(path).ok().map(|info| (info.ino(), info.size(), info.ctime(), info.ctime_nsec()))
}

thread_local! {
    /// Outlives the host's own cache, which every write to any file drops.
    static LAST_READ: RefCell<Option<([Stamp; 2], Rc<Dpkg>)>> = const { RefCell::new(None) };
}

impl Dpkg {
    pub fn read() -> Result<Rc<Self>> {
        let stamps = [STATUS, UPDATES].map(stamp);
        if let Some((_, kept)) = LAST_READ.with_borrow(Clone::clone).filter(|(read_at, _)| *read_at == stamps) {
            return Ok(kept);
        }
        let mut bytes = fs::read(STATUS).on("read", STATUS)?;
        let is_update = |path: &PathBuf| path.file_name().is_some_and(|name| name != "tmp.i");
        let updates = fs::read_dir(UPDATES).into_iter().flatten().flatten().map(|entry| entry.path());
        for update in updates.filter(is_update).collect::<BTreeSet<_>>() {
            bytes.extend(b"\n\n");
            // A running dpkg removes these as it goes.
            bytes.extend(fs::read(update).unwrap_or_default());
        }
        let read = Rc::new(Self::parse(&String::from_utf8_lossy(&bytes)));
        LAST_READ.set(Some((stamps, read.clone())));
        Ok(read)
    }

    fn parse(text: &str) -> Self {
        let entries = entries(text);
        let own = entries.iter().find(|entry| entry.name == "dpkg" && entry.status.ends_with(" installed"));
        let mut dpkg = Self { architecture: own.map_or("", |dpkg| dpkg.architecture).to_owned(), ..Self::default() };
        let native_suffixes = [&dpkg.architecture, "all", "any"].map(|name| format!(":{name}")).into();
        let mut database = Database { native_suffixes, ..Database::default() };
        for entry in entries {
            let name = dpkg.name_of(&entry);
            if entry.status.starts_with("hold ") {
                dpkg.held.insert(name.clone());
            } else {
                dpkg.held.remove(&name);
            }
            let status = match entry.status.rsplit(' ').next() {
                Some("installed" | "triggers-awaited" | "triggers-pending") => Status::Installed,
                Some("config-files") => Status::ConfigurationOnly,
                Some("not-installed") => {
                    database.packages.remove(&name);
                    continue;
                }
                _ => Status::Broken,
            };
            for provided in
                entry.provides.split(',').filter_map(|it| it.trim().split([' ', '(']).find(|it| !it.is_empty()))
            {
                dpkg.providers.entry(provided.to_owned()).or_default().push(name.clone());
            }
            if !entry.configuration.is_empty() {
                dpkg.configuration.insert(name.clone(), entry.configuration);
            }
            database.packages.insert(name, Package::at(entry.version, status));
        }
        Self { database: Rc::new(database), ..dpkg }
    }

    fn name_of(&self, entry: &Entry) -> String {
        let is_native = [&self.architecture, "all", ""].contains(&entry.architecture);
        if is_native { entry.name.to_owned() } else { format!("{}:{}", entry.name, entry.architecture) }
    }

    /// The packages that apt installed only because others need them.
    pub fn automatic(&self) -> BTreeSet<String> {
        let text = fs::read_to_string(APT_MARKS).unwrap_or_default();
        entries(&text).iter().filter(|entry| entry.is_automatic).map(|entry| self.name_of(entry)).collect()
    }

    pub fn info(&self, name: &str, part: &str) -> Option<PathBuf> {
        let names = [format!("{name}.{part}"), format!("{name}:{}.{part}", self.architecture)];
        names.into_iter().map(|name| Path::new(INFO).join(name)).find(|path| path.exists())
    }

    /// The script that runs after the package is removed, and again when it is purged.
    pub fn removal_script(&self, name: &str) -> Option<String> {
        Some(String::from_utf8_lossy(&fs::read(self.info(name, "postrm")?).ok()?).into_owned())
    }

    pub fn paths_of(&self, name: &str) -> Vec<PathBuf> {
        let list = self.info(name, "list").and_then(|list| fs::read(list).ok()).unwrap_or_default();
        let lines = list.split(|byte| *byte == b'\n').filter(|line| line.starts_with(b"/") && *line != b"/.");
        lines.map(|line| std::ffi::OsStr::from_bytes(line).into()).collect()
    }

    /// dpkg writes the list of a package's files once it has unpacked them.
    pub fn unpacked_at(&self, name: &str) -> Option<Time> {
        let list = self.info(name, "list")?.metadata().ok()?;
        Some(Time(list.ctime(), list.ctime_nsec().try_into().ok()?))
    }

    pub fn edited_configuration(&self, name: &str) -> Vec<PathBuf> {
        let is_edited = |path: &Path, shipped: &str| {
            let Ok(content) = fs::read(path) else { return false };
            let hex = |sum: &[u8]| sum.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
            !hash(MessageDigest::md5(), &content).is_ok_and(|sum| hex(&sum) == shipped)
        };
        let files = self.configuration.get(name).into_iter().flatten();
        files.filter(|(path, shipped)| is_edited(path, shipped)).map(|(path, _)| path.clone()).collect()
    }
}

#[derive(Default)]
struct Entry<'a> {
    name: &'a str,
    status: &'a str,
    version: &'a str,
    architecture: &'a str,
    provides: &'a str,
    configuration: Vec<(PathBuf, String)>,
    is_automatic: bool,
}

fn entries(text: &str) -> Vec<Entry<'_>> {
    let (mut entries, mut entry, mut field) = (Vec::new(), Entry::default(), "");
    for line in text.lines().chain([""]) {
        if line.is_empty() {
            entries.extend(Some(std::mem::take(&mut entry)).filter(|entry| !entry.name.is_empty()));
        } else if let Some(continued) = line.strip_prefix(' ') {
            if field == "Conffiles"
                && let Some((path, sum)) =
                    continued.trim_end_matches(" remove-on-upgrade").trim_end_matches(" obsolete").rsplit_once(' ')
            {
                entry.configuration.push((path.into(), sum.to_owned()));
            }
        } else if let Some((name, value)) = line.split_once(':') {
            field = name;
            match field {
                "Package" => entry.name = value.trim(),
                "Status" => entry.status = value.trim(),
                "Version" => entry.version = value.trim(),
                "Architecture" => entry.architecture = value.trim(),
                "Provides" => entry.provides = value,
                "Auto-Installed" => entry.is_automatic = value.trim() == "1",
                _ => {}
            }
        }
    }
    entries
}
