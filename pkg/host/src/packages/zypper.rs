use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use roxmltree::{Document, Node};

use super::rpm::{self, Fate};
use super::{Change, Database, Kind, Manager, Mark, Offer, Options, Target, Transaction, patiently, version};
use crate::process::{Command, Output};
use crate::{Error, Host, Result};

const AUTOMATIC: &str = "/var/lib/zypp/AutoInstalled";
const CACHE: &str = "/var/cache/zypp/packages";
const LOCKS: &str = "/etc/zypp/locks";
const PID_FILE: &str = "/run/zypp.pid";

const NO_REPOSITORIES: i32 = 6;
const LOCKED_OUT: i32 = 7;
/// It has succeeded, and advises an update, a reboot or a second run.
const ADVICE: std::ops::RangeInclusive<i32> = 100..=103;
const NOTHING_FOUND: i32 = 104;

pub(super) struct Zypper;

fn zypper(options: &Options) -> Command {
    options.with_env(
        Command::new("zypper").arg("--non-interactive").args(options.skip_verify.then_some("--no-gpg-checks")),
    )
}

fn repositories(flag: &str, options: &Options) -> Vec<String> {
    options.from_repo.iter().flat_map(|names| names.split(',')).map(|name| format!("--{flag}={name}")).collect()
}

/// The words after the global options. `more` is an option of the action's own.
fn words(transaction: &Transaction, options: &Options, more: Option<&str>) -> Vec<OsString> {
    let targets = transaction.targets();
    // A name alone must not bring an older version from a repository with a higher priority.
    let is_exact = targets.iter().any(|target| !matches!(target, Target::Name(_)));
    let (action, from): (&[&str], _) = match transaction {
        Transaction::Install(_) if options.exact => (&["install", "--oldpackage", "--force-resolution"], "from"),
        Transaction::Install(_) if is_exact => (&["install", "--oldpackage"], "from"),
        Transaction::Install(_) => (&["install"], "from"),
        Transaction::Reinstall(_) => (&["install", "--force"], "from"),
        Transaction::Upgrade(_) if options.dist_upgrade && targets.is_empty() => (&["dist-upgrade"], "from"),
        Transaction::Upgrade(_) => (&["update"], "repo"),
        _ => (&["remove", "--no-clean-deps"], ""),
    };
    let mut words: Vec<OsString> = ["--no-refresh"].iter().chain(action).copied().chain(more).map(Into::into).collect();
    if !from.is_empty() {
        words.push("--auto-agree-with-licenses".into());
        words.extend(options.recommends.map(|wanted| if wanted { "--recommends" } else { "--no-recommends" }.into()));
        words.extend(repositories(from, options).into_iter().map(Into::into));
    }
    let word = |target: &Target| match target {
        Target::Name(name) => name.into(),
        Target::Version(name, version) => format!("{name}={version}").into(),
        Target::File(path) => path.into(),
    };
    words.into_iter().chain(targets.iter().map(word)).collect()
}

/// Runs a query, and reads its XML. A status that `is_answer` turns down is an error, in zypper's own words.
fn ask<T>(
    host: &Host,
    options: &Options,
    words: Vec<OsString>,
    is_answer: fn(i32) -> bool,
    read: impl FnOnce(Node) -> T,
) -> Result<T> {
    let query = zypper(options).arg("--xmlout").args(words).only_reading();
    let output = patiently(&Zypper, options, || host.ask(&query))?;
    let text = output.stdout.text();
    let unreadable =
        |error| Error::Refused(format!("zypper's answer cannot be read: {error}. {}", output.stderr.text()));
    let document = Document::parse(&text).map_err(unreadable)?;
    if is_answer(output.retcode()) {
        return Ok(read(document.root()));
    }
    let is_cause = |node: &Node| {
        node.attribute("type") == Some("error")
            || (node.has_tag_name("description") && node.parent().is_some_and(|above| above.has_tag_name("prompt")))
    };
    let causes: Vec<_> =
        document.descendants().filter(is_cause).filter_map(|node| node.text()).map(str::trim).collect();
    Err(Error::Refused(format!("zypper {}: {}", output.exit, causes.join("\n"))))
}

/// Its name with its architecture, and its version.
fn package<'a>(node: Node<'a, '_>) -> Option<(String, &'a str)> {
    let is_package =
        node.has_tag_name("solvable") && node.attribute("type").or(node.attribute("kind")) == Some("package");
    Some((format!("{}.{}", node.attribute("name")?, node.attribute("arch")?), node.attribute("edition")?))
        .filter(|_| is_package)
}

fn lines_of(host: &Host, file: &str) -> Result<Vec<String>> {
    let bytes = host.read_if_present(file)?.unwrap_or_default();
    Ok(String::from_utf8_lossy(&bytes).lines().filter(|line| !line.starts_with('#')).map(str::to_owned).collect())
}

fn without_architecture(name: &str) -> (&str, Option<&str>) {
    name.rsplit_once('.')
        .filter(|(_, end)| rpm::is_architecture(end))
        .map_or((name, None), |(name, end)| (name, Some(end)))
}

/// The cached files of these names and versions.
fn cached(host: &Host, packages: &[(&str, &str)]) -> Vec<PathBuf> {
    let start = |(name, version): &(&str, &str)| {
        format!("{}-{}", without_architecture(name).0, version::without_epoch(version))
    };
    let wanted: BTreeSet<_> = packages.iter().map(start).collect();
    let is_wanted = |path: &PathBuf| {
        let name = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".rpm"));
        name.is_some_and(|name| wanted.contains(without_architecture(name).0))
    };
    host.walk(CACHE).unwrap_or_default().into_iter().map(|(path, _)| path).filter(is_wanted).collect()
}

/// Fetches a transaction's packages into the cache, where the transaction itself finds them.
pub(super) fn download(
    host: &Host,
    transaction: &Transaction,
    packages: &[(&str, &str)],
    options: &Options,
) -> Result<Vec<PathBuf>> {
    let query = zypper(options).args(words(transaction, options, Some("--download-only"))).only_reading();
    Zypper.checked(patiently(&Zypper, options, || host.ask(&query))?)?;
    let files = cached(host, packages);
    if files.len() < packages.len() {
        Err(Error::Refused(format!("not all packages are in {CACHE}")))
    } else {
        Ok(files)
    }
}

impl Manager for Zypper {
    fn kind(&self) -> Kind {
        Kind::Zypper
    }

    fn compare(&self, left: &str, right: &str) -> Ordering {
        version::compare_rpm(left, right)
    }

    fn database(&self, host: &Host) -> Result<Rc<Database>> {
        rpm::database(host)
    }

    fn held(&self, host: &Host) -> Result<BTreeSet<String>> {
        let name = |line: &String| Some(line.strip_prefix("solvable_name:")?.split_whitespace().next()?.to_owned());
        Ok(lines_of(host, LOCKS)?.iter().filter_map(name).collect())
    }

    fn automatic(&self, host: &Host) -> Result<BTreeSet<String>> {
        Ok(lines_of(host, AUTOMATIC)?.into_iter().collect())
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
        let is_glob = names.iter().any(|name| name.contains(['*', '?']));
        let search = ["--no-refresh", "search", "--details", "--type=package", "--case-sensitive"].into_iter();
        let words =
            search.chain((!is_glob).then_some("--match-exact")).map(String::from).chain(repositories("repo", options));
        let words = words.chain(names.iter().map(|name| without_architecture(name).0.to_owned())).map(Into::into);
        let database = self.database(host)?;
        // Among globs, a plain name matches any that it is part of.
        let is_asked = |found: &str| {
            let matches =
                |name: &&str| zester_pattern::glob::matches(name, without_architecture(found).0) || *name == found;
            names.iter().any(matches)
        };
        let listing = ask(
            host,
            options,
            words.collect(),
            |status| [0, NOTHING_FOUND].contains(&status),
            |root| {
                let offered =
                    root.descendants().filter(|node| node.attribute("repository") != Some("(System Packages)"));
                let offered = offered.filter_map(package).filter(|(name, _)| is_asked(name));
                offered.map(|(name, version)| format!("{name} {version}\n")).collect::<String>()
            },
        )?;
        rpm::offers(self, host, rpm::versions_by_name(&database, &listing), options)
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
        if matches!(transaction, Transaction::Autoremove { .. }) {
            return Err(Error::Refused("zypper has no autoremove".into()));
        }
        let (database, words) = (self.database(host)?, words(transaction, options, Some("--dry-run")));
        ask(
            host,
            options,
            words,
            |status| status == 0 || ADVICE.contains(&status),
            |root| {
                let steps = root.descendants().filter_map(|node| {
                    let fate = match node.parent()?.tag_name().name() {
                        "to-install" | "to-reinstall" | "to-change-arch" => Fate::Comes,
                        "to-remove" => Fate::Goes,
                        list if list.starts_with("to-upgrade") || list.starts_with("to-downgrade") => Fate::Replaces,
                        _ => return None,
                    };
                    package(node).map(|(name, version)| (fate, name, version))
                });
                rpm::changes(&database, steps)
            },
        )
    }

    fn repository_paths(&self) -> &'static [&'static str] {
        &["/etc/zypp/repos.d"]
    }

    fn is_busy(&self) -> bool {
        let holder = std::fs::read_to_string(PID_FILE).ok().and_then(|pid| pid.trim().parse::<u32>().ok());
        holder.is_some_and(|pid| Path::new("/proc").join(pid.to_string()).exists())
    }

    fn was_locked_out(&self, output: &Output) -> bool {
        output.retcode() == LOCKED_OUT
    }

    fn checked(&self, output: Output) -> Result<Output> {
        if output.retcode() == NO_REPOSITORIES || ADVICE.contains(&output.retcode()) {
            Ok(output)
        } else {
            output.checked()
        }
    }

    fn recovery_command(&self) -> Option<Command> {
        None
    }

    fn refresh_command(&self, options: &Options) -> Command {
        zypper(options).arg("refresh")
    }

    fn transaction_command(&self, transaction: &Transaction, options: &Options) -> Command {
        zypper(options).args(words(transaction, options, None))
    }

    fn mark_command(&self, mark: Mark, names: &[&str]) -> Command {
        match mark {
            Mark::Hold => zypper(&Options::default()).arg("addlock"),
            Mark::Unhold => zypper(&Options::default()).arg("removelock"),
            // zypper has no command for it.
            Mark::Automatic => Command::shell("/bin/sh", r#"printf '%s\n' "$@" >>"$0""#).arg(AUTOMATIC),
        }
        .args(names)
    }
}
