use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::rpm::{self, Fate, is_architecture, versions_by_name};
use super::{Change, Database, Kind, Manager, Mark, Offer, Options, Target, Transaction, version};
use crate::process::{Command, Output};
use crate::{Error, Host, Result};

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
}

impl Manager for Dnf {
    fn kind(&self) -> Kind {
        Kind::Dnf
    }

    fn compare(&self, left: &str, right: &str) -> Ordering {
        version::compare_rpm(left, right)
    }

    fn database(&self, host: &Host) -> Result<Rc<Database>> {
        rpm::database(host)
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
        rpm::edited_configuration(host, name)
    }

    fn purge_runs_script(&self, _: &str) -> Result<bool> {
        Ok(false)
    }

    fn cached_file(&self, _: &str, _: &str) -> Option<PathBuf> {
        None
    }

    fn available(&self, host: &Host, names: &[&str], options: &Options) -> Result<BTreeMap<String, Offer>> {
        rpm::offers(self, host, self.query(host, names, options)?, options)
    }

    fn provider(&self, host: &Host, name: &str) -> Result<Option<String>> {
        rpm::provider(host, name)
    }

    fn inspect(&self, host: &Host, file: &Path) -> Result<(String, String)> {
        rpm::inspect(host, file)
    }

    fn owner(&self, host: &Host, file: &str) -> Result<Option<String>> {
        rpm::owner(host, file)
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
    let (mut steps, mut heading) = (Vec::new(), "");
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
        let fate = match action {
            "Installing" | "Reinstalling" => Fate::Comes,
            "Upgrading" | "Downgrading" => Fate::Replaces,
            "Removing" => Fate::Goes,
            _ => continue,
        };
        steps.push((fate, name, version));
    }
    rpm::changes(database, steps)
}
