use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::{Change, Database, Kind, Manager, Mark, Offer, Options, Package, Status, Target, Transaction, version};
use crate::process::{Command, Output};
use crate::{Error, Host, Result};

/// The epoch is there only if the package has one.
const RPM_FORMAT: &str = "%{NAME}.%{ARCH} %|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE}\n";
const LOCKED_OUT: i32 = 200;
/// dnf5 has no `exit_on_lock`. It fails on the first of these, and waits without end for the second.
const DNF5_LOCKS: [&str; 2] = ["/run/dnf/rpmtransaction.lock", "/var/lib/dnf/system-repo.lock"];

pub(super) struct Dnf;

/// A host may have both generations, with `dnf` as a link to either.
fn is_dnf5() -> bool {
    crate::process::which("dnf").and_then(|path| path.canonicalize().ok()).is_some_and(|path| path.ends_with("dnf5"))
}

/// A flag of dnf 4, as the host's dnf spells it.
fn spelled(flag: &str) -> String {
    match flag.strip_prefix("--disableexcludes=").filter(|_| is_dnf5()) {
        Some("all") => "--setopt=disable_excludes=*".to_owned(),
        Some(which) => format!("--setopt=disable_excludes={which}"),
        None => flag.to_owned(),
    }
}

fn dnf(options: &Options) -> Command {
    let only = options.from_repo.iter().flat_map(|repos| ["--disablerepo=*".into(), format!("--enablerepo={repos}")]);
    let command = Command::new("dnf")
        .arg("--setopt=exit_on_lock=True")
        .args(only)
        .args(options.dnf_flags.iter().map(|flag| spelled(flag)))
        .args(options.skip_verify.then_some("--nogpgcheck"))
        .args(options.recommends.map(|wanted| format!("--setopt=install_weak_deps={wanted}")))
        .args(options.exact.then_some("--setopt=clean_requirements_on_remove=False"));
    options.with_env(command)
}

fn dnf_transaction(transaction: &Transaction, options: &Options, answer: &str) -> Command {
    let action: &[&str] = match transaction {
        Transaction::Install(_) if options.exact => &["install", "--allowerasing"],
        Transaction::Install(_) => &["install"],
        Transaction::Reinstall(_) => &["reinstall"],
        Transaction::Upgrade(_) => &["upgrade"],
        Transaction::Remove(_) | Transaction::Purge(_) => &["remove"],
        Transaction::Autoremove { .. } => &["autoremove"],
    };
    let word = |target: &Target| -> OsString {
        match target {
            Target::Name(name) => name.into(),
            Target::Version(name, version) => full_name(name, version).into(),
            Target::File(path) => path.into(),
        }
    };
    dnf(options).arg(answer).args(action).args(transaction.targets().iter().map(word))
}

fn full_name(name: &str, version: &str) -> String {
    match name.rsplit_once('.').filter(|(_, end)| is_architecture(end)) {
        Some((name, architecture)) => format!("{name}-{version}.{architecture}"),
        None => format!("{name}-{version}"),
    }
}

/// The lines that list the files of these names and versions, as the repositories have them.
pub(super) fn file_lists(host: &Host, packages: &[(&str, &str)], options: &Options) -> Result<Vec<String>> {
    let names = packages.iter().map(|(name, version)| full_name(name, version));
    let query = dnf(options).args(["-q", "-y", "repoquery", "-l"]).args(names).only_reading();
    let listing = super::patiently(&Dnf, options, || host.ask(&query))?.checked()?.stdout;
    if listing.dropped > 0 {
        return Err(Error::Refused("the packages have too many files to list".into()));
    }
    Ok(listing.text().lines().map(str::to_owned).collect())
}

fn is_architecture(word: &str) -> bool {
    ["noarch", "x86_64", "i686", "i386", "aarch64", "armv7hl", "ppc64le", "s390x", "riscv64"].contains(&word)
}

/// rpm's default epoch is not part of a version as people write it.
fn plain(version: &str) -> &str {
    version.strip_prefix("0:").unwrap_or(version)
}

/// Reads lines of `name.arch version`. Each name's versions come oldest first.
fn versions_by_name(database: &Database, listing: &str) -> BTreeMap<String, Vec<String>> {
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

impl Dnf {
    fn query(&self, host: &Host, what: &[&str], options: &Options) -> Result<BTreeMap<String, Vec<String>>> {
        let query =
            dnf(options).args(["-q", "-y", "repoquery", "--queryformat", "%{name}.%{arch} %{evr}\n"]).args(what);
        let listing = self.ask(host, query, options)?.checked()?.stdout.text();
        Ok(versions_by_name(&*self.database(host)?, &listing))
    }

    fn ask(&self, host: &Host, command: Command, options: &Options) -> Result<Output> {
        let command = command.only_reading();
        super::despite_locks(options, || {
            let output = if self.is_busy() { None } else { Some(host.ask(&command)?) };
            Ok(output.filter(|output| !self.was_locked_out(output)))
        })
    }

    /// Only dnf's solver knows the priorities of repositories, so it chooses where there are several versions.
    fn choose_candidates(&self, host: &Host, offers: &mut BTreeMap<String, Offer>, options: &Options) -> Result<()> {
        let database = self.database(host)?;
        let present = |name: &str| database.get(name).installed().last();
        let open = offers.iter().filter(|(name, it)| it.versions.len() > 1 && present(name) != it.versions.first());
        let (installed, new): (Vec<_>, Vec<_>) =
            open.map(|(name, _)| name.clone()).partition(|it| present(it).is_some());
        for (names, transaction) in [(installed, Transaction::Upgrade as fn(_) -> _), (new, Transaction::Install)] {
            if names.is_empty() {
                continue;
            }
            let transaction = transaction(names.iter().cloned().map(Target::Name).collect());
            // What cannot be solved keeps the newest version, and fails with its cause when it is installed.
            let Ok(plan) = self.simulate(host, &transaction, options) else { continue };
            for name in names {
                let planned = plan.iter().find(|change| change.name == name).and_then(|it| it.new.versions.last());
                if let Some((offer, chosen)) = offers.get_mut(&name).zip(planned.or(present(&name))) {
                    offer.candidate = Some(chosen.clone());
                }
            }
        }
        Ok(())
    }
}

impl Manager for Dnf {
    fn kind(&self) -> Kind {
        Kind::Dnf
    }

    fn compare(&self, left: &str, right: &str) -> Ordering {
        version::compare_rpm(left, right)
    }

    fn database(&self, host: &Host) -> Result<Rc<Database>> {
        host.cached(|| {
            let machine = nix::sys::utsname::uname().map(|system| system.machine().to_string_lossy().into_owned());
            let native_suffixes = vec![format!(".{}", machine.unwrap_or_default()), ".noarch".into()];
            let mut database = Database { native_suffixes, ..Database::default() };
            let listing =
                host.ask(&Command::new("rpm").args(["-qa", "--queryformat", RPM_FORMAT]).only_reading())?.checked()?;
            // Signing keys are listed as packages without an architecture.
            let packages = versions_by_name(&database, &listing.stdout.text()).into_iter();
            let packages = packages.filter(|(name, _)| !name.ends_with(".(none)"));
            database.packages =
                packages.map(|(name, versions)| (name, Package { versions, status: Status::Installed })).collect();
            Ok(database)
        })
    }

    fn held(&self, host: &Host) -> Result<BTreeSet<String>> {
        // Where the versionlock plugin is missing this prints nothing, and nothing is held.
        let locks =
            host.ask(&dnf(&Options::default()).args(["-q", "versionlock", "list"]).only_reading())?.stdout.text();
        let name = |line: &str| {
            let before_epoch = || Some(line.split_once(':')?.0.rsplit_once('-')?.0);
            line.strip_prefix("Package name: ").or_else(before_epoch).map(str::to_owned)
        };
        Ok(locks.lines().filter(|line| !line.starts_with(['#', '!'])).filter_map(name).collect())
    }

    fn automatic(&self, host: &Host) -> Result<BTreeSet<String>> {
        let chosen = self.query(host, &["--userinstalled", "--disablerepo=*"], &Options::default())?;
        Ok(self.database(host)?.packages.keys().filter(|name| !chosen.contains_key(*name)).cloned().collect())
    }

    fn edited_configuration(&self, host: &Host, name: &str) -> Result<Vec<PathBuf>> {
        let report =
            host.ask(&Command::new("rpm").args(["--verify", "--nodeps", "--noscripts", "--", name]).only_reading())?;
        let edited =
            |line: &str| line.split_once("  c ").filter(|(tests, _)| tests.contains('5')).map(|(_, path)| path.into());
        Ok(report.stdout.text().lines().filter_map(edited).collect())
    }

    fn purge_runs_script(&self, _: &str) -> Result<bool> {
        Ok(false)
    }

    fn cached_file(&self, _: &str, _: &str) -> Option<PathBuf> {
        None
    }

    fn available(&self, host: &Host, names: &[&str], options: &Options) -> Result<BTreeMap<String, Offer>> {
        let offer = |mut versions: Vec<String>| {
            versions.reverse();
            Offer { candidate: versions.first().cloned(), versions }
        };
        let listed = self.query(host, names, options)?;
        let mut offers = listed.into_iter().map(|(name, versions)| (name, offer(versions))).collect();
        self.choose_candidates(host, &mut offers, options)?;
        Ok(offers)
    }

    fn provider(&self, host: &Host, name: &str) -> Result<Option<String>> {
        let query = Command::new("rpm").args(["-q", "--whatprovides", "--queryformat", RPM_FORMAT, "--", name]);
        let found = host.ask(&query.only_reading())?;
        let listing = if found.succeeded() { found.stdout.text() } else { String::new() };
        Ok(versions_by_name(&*self.database(host)?, &listing).into_keys().next())
    }

    fn inspect(&self, host: &Host, file: &Path) -> Result<(String, String)> {
        let query = Command::new("rpm").args(["-qp", "--nosignature", "--queryformat", RPM_FORMAT, "--"]).arg(file);
        let (name, version) = super::name_and_version(&*self.database(host)?, host.ask(&query.only_reading())?)?;
        Ok((name, plain(&version).to_owned()))
    }

    fn owner(&self, host: &Host, file: &str) -> Result<Option<String>> {
        let found =
            host.ask(&Command::new("rpm").args(["-qf", "--queryformat", "%{NAME}\n", "--", file]).only_reading())?;
        Ok(found.stdout.text().lines().next().filter(|_| found.succeeded()).map(str::to_owned))
    }

    fn simulate(&self, host: &Host, transaction: &Transaction, options: &Options) -> Result<Vec<Change>> {
        let output = self.ask(host, dnf_transaction(transaction, options, "--assumeno"), options)?;
        let changes = planned(&*self.database(host)?, &output.stdout.text());
        // Declining a transaction is a failure to dnf.
        if changes.is_empty() && !output.succeeded() {
            return Err(Error::Refused(output.stderr.text()));
        }
        Ok(changes)
    }

    fn repository_paths(&self) -> &'static [&'static str] {
        &["/etc/yum.repos.d"]
    }

    fn is_busy(&self) -> bool {
        super::is_locked(&DNF5_LOCKS)
    }

    fn was_locked_out(&self, output: &Output) -> bool {
        let has_said_so =
            || [&output.stderr, &output.stdout].iter().any(|it| it.text().contains("obtain rpm transaction lock"));
        output.retcode() == LOCKED_OUT || (!output.succeeded() && has_said_so())
    }

    fn recovery_command(&self) -> Option<Command> {
        None
    }

    fn refresh_command(&self, options: &Options) -> Command {
        dnf(options).args(["-q", "-y", "makecache", "--refresh"])
    }

    fn transaction_command(&self, transaction: &Transaction, options: &Options) -> Command {
        dnf_transaction(transaction, options, "--assumeyes")
    }

    fn mark_command(&self, mark: Mark, names: &[&str]) -> Command {
        let action = match mark {
            Mark::Hold => ["versionlock", "add"],
            Mark::Unhold => ["versionlock", "delete"],
            Mark::Automatic if is_dnf5() => ["mark", "dependency"],
            Mark::Automatic => ["mark", "remove"],
        };
        dnf(&Options::default()).args(["-q", "-y"]).args(action).args(names)
    }
}

/// Reads the table of a transaction: headings, and under each the rows `name arch version repository size`.
fn planned(database: &Database, table: &str) -> Vec<Change> {
    let mut versions = BTreeMap::<String, Vec<String>>::new();
    let mut heading = "";
    // A row that is too long goes on, further indented, on the next line.
    let table = table.replace("\n     replacing ", "\n replacing ").replace("\n   replacing ", "\n replacing ");
    let table = table.replace("\n  ", " ");
    for line in table.lines().take_while(|line| !line.starts_with("Transaction Summary")) {
        let (action, name, version) = match line.split_whitespace().collect::<Vec<_>>()[..] {
            [first, ..] if !line.starts_with(' ') => {
                heading = first;
                continue;
            }
            ["replacing", name, version] => ("Removing", name.to_owned(), version),
            ["replacing", name, architecture, version, ..] => ("Removing", format!("{name}.{architecture}"), version),
            [name, architecture, version, ..] if is_architecture(architecture) => {
                (heading.trim_end_matches(':'), format!("{name}.{architecture}"), version)
            }
            _ => continue,
        };
        if !["Installing", "Upgrading", "Downgrading", "Reinstalling", "Removing"].contains(&action) {
            continue;
        }
        let kept = versions.entry(database.normalize(&name).to_owned());
        let kept = kept.or_insert_with(|| database.get(&name).versions.clone());
        let is_replacement = matches!(action, "Upgrading" | "Downgrading");
        kept.retain(|known| !is_replacement && known != plain(version));
        kept.extend((action != "Removing").then(|| plain(version).to_owned()));
        kept.sort_by(|left, right| version::compare_rpm(left, right));
    }
    let change = |(name, versions): (String, Vec<String>)| {
        let status = if versions.is_empty() { Status::Absent } else { Status::Installed };
        database.change(&name, Package { versions, status })
    };
    versions.into_iter().map(change).collect()
}
