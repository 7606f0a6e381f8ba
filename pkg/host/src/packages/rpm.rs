//! What dnf and zypper share: rpm's database, and its names and versions.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::{Change, Database, Manager, Offer, Options, Package, Status, Target, Transaction, version};
use crate::process::Command;
use crate::{Host, Result};

/// The epoch is there only if the package has one.
const FORMAT: &str = "%{NAME}.%{ARCH} %|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE}\n";

pub(super) fn is_architecture(word: &str) -> bool {
    ["noarch", "x86_64", "i686", "i586", "i386", "aarch64", "armv7hl", "ppc64le", "s390x", "riscv64"].contains(&word)
}

/// rpm's default epoch is not part of a version as people write it.
pub(super) fn plain(version: &str) -> &str {
    version.strip_prefix("0:").unwrap_or(version)
}

/// Reads lines of `name.arch version`. Each name's versions come oldest first.
pub(super) fn versions_by_name(database: &Database, listing: &str) -> BTreeMap<String, Vec<String>> {
    let mut found = BTreeMap::<_, Vec<_>>::new();
    for (name, version) in listing.lines().filter_map(|line| line.split_once(' ')) {
        found.entry(database.normalize(name).to_owned()).or_default().push(plain(version).to_owned());
    }
    for versions in found.values_mut() {
        versions.sort_by(|left, right| version::compare_rpm(left, right));
        versions.dedup();
    }
    found
}

pub(super) fn database(host: &Host) -> Result<Rc<Database>> {
    host.cached(|| {
        let machine = nix::sys::utsname::uname().map(|system| system.machine().to_string_lossy().into_owned());
        let native_suffixes = vec![format!(".{}", machine.unwrap_or_default()), ".noarch".into()];
        let mut database = Database { native_suffixes, ..Database::default() };
        let listing =
            host.ask(&Command::new("rpm").args(["-qa", "--queryformat", FORMAT]).only_reading())?.checked()?;
        // Signing keys are listed as packages without an architecture.
        let packages = versions_by_name(&database, &listing.stdout.text()).into_iter();
        let packages = packages.filter(|(name, _)| !name.ends_with(".(none)"));
        database.packages =
            packages.map(|(name, versions)| (name, Package { versions, status: Status::Installed })).collect();
        Ok(database)
    })
}

pub(super) fn edited_configuration(host: &Host, name: &str) -> Result<Vec<PathBuf>> {
    let report =
        host.ask(&Command::new("rpm").args(["--verify", "--nodeps", "--noscripts", "--", name]).only_reading())?;
    let edited =
        |line: &str| line.split_once("  c ").filter(|(tests, _)| tests.contains('5')).map(|(_, path)| path.into());
    Ok(report.stdout.text().lines().filter_map(edited).collect())
}

pub(super) fn provider(host: &Host, name: &str) -> Result<Option<String>> {
    let query = Command::new("rpm").args(["-q", "--whatprovides", "--queryformat", FORMAT, "--", name]);
    let found = host.ask(&query.only_reading())?;
    let listing = if found.succeeded() { found.stdout.text() } else { String::new() };
    Ok(versions_by_name(&*database(host)?, &listing).into_keys().next())
}

pub(super) fn inspect(host: &Host, file: &Path) -> Result<(String, String)> {
    let query = Command::new("rpm").args(["-qp", "--nosignature", "--queryformat", FORMAT, "--"]).arg(file);
    let (name, version) = super::name_and_version(&*database(host)?, host.ask(&query.only_reading())?)?;
    Ok((name, plain(&version).to_owned()))
}

pub(super) fn owner(host: &Host, file: &str) -> Result<Option<String>> {
    let found =
        host.ask(&Command::new("rpm").args(["-qf", "--queryformat", "%{NAME}\n", "--", file]).only_reading())?;
    Ok(found.stdout.text().lines().next().filter(|_| found.succeeded()).map(str::to_owned))
}

/// From each name's versions, oldest first. Only the solver knows the priorities of repositories, so it chooses where
/// there are several.
pub(super) fn offers(
    manager: &dyn Manager,
    host: &Host,
    listed: BTreeMap<String, Vec<String>>,
    options: &Options,
) -> Result<BTreeMap<String, Offer>> {
    let offer = |mut versions: Vec<String>| {
        versions.reverse();
        Offer { candidate: versions.first().cloned(), versions }
    };
    let mut offers: BTreeMap<_, _> = listed.into_iter().map(|(name, versions)| (name, offer(versions))).collect();
    let database = database(host)?;
    let present = |name: &str| database.get(name).installed().last();
    let open = offers.iter().filter(|(name, it)| it.versions.len() > 1 && present(name) != it.versions.first());
    let (installed, new): (Vec<_>, Vec<_>) = open.map(|(name, _)| name.clone()).partition(|it| present(it).is_some());
    for (names, transaction) in [(installed, Transaction::Upgrade as fn(_) -> _), (new, Transaction::Install)] {
        if names.is_empty() {
            continue;
        }
        let transaction = transaction(names.iter().cloned().map(Target::Name).collect());
        // What cannot be solved keeps the newest version, and fails with its cause when it is installed.
        let Ok(plan) = manager.simulate(host, &transaction, options) else { continue };
        for name in names {
            let planned = plan.iter().find(|change| change.name == name).and_then(|it| it.new.versions.last());
            if let Some((offer, chosen)) = offers.get_mut(&name).zip(planned.or(present(&name))) {
                offer.candidate = Some(chosen.clone());
            }
        }
    }
    Ok(offers)
}

/// What a transaction does with one version.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fate {
    /// Beside any others, as with kernels.
    Comes,
    Replaces,
    Goes,
}

/// Each step has a name with its architecture, and a version.
pub(super) fn changes<'a>(
    database: &Database,
    steps: impl IntoIterator<Item = (Fate, String, &'a str)>,
) -> Vec<Change> {
    let mut versions = BTreeMap::<String, Vec<String>>::new();
    for (fate, name, version) in steps {
        let kept = versions.entry(database.normalize(&name).to_owned());
        let kept = kept.or_insert_with(|| database.get(&name).versions.clone());
        kept.retain(|known| fate != Fate::Replaces && known != plain(version));
        kept.extend((fate != Fate::Goes).then(|| plain(version).to_owned()));
        kept.sort_by(|left, right| version::compare_rpm(left, right));
    }
    let change = |(name, versions): (String, Vec<String>)| {
        let status = if versions.is_empty() { Status::Absent } else { Status::Installed };
        database.change(&name, Package { versions, status })
    };
    versions.into_iter().map(change).collect()
}
