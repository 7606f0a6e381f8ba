use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::dpkg::{self, Dpkg};
use super::{Change, Database, Kind, Manager, Mark, Offer, Options, Package, Status, Target, Transaction, version};
use crate::process::{Command, Output};
use crate::{Error, Host, Result, Writer};

const NEVER_PROMPT: [(&str, &str); 4] = [
    ("DEBIAN_FRONTEND", "noninteractive"),
    ("APT_LISTBUGS_FRONTEND", "none"),
    ("APT_LISTCHANGES_FRONTEND", "none"),
    ("UCF_FORCE_CONFFOLD", "1"),
];

/// The last lets a package go whose unpacking was cut short.
const EXACT: [&str; 3] =
    ["-oAPT::Get::AutomaticRemove=false", "-oAPT::Get::Purge=false", "-oDPkg::Options::=--force-remove-reinstreq"];

const ARCHIVES: &str = "/var/cache/apt/archives";

pub(super) struct Apt;

fn apt(program: &str, options: &Options) -> Command {
    // Without the setting, apt takes an unknown name with a dot or a plus for a regular expression.
    let command = options.with_env(Command::new(program).args(["-q", "-o", "APT::Cmd::Pattern-Only=true"]));
    let command = NEVER_PROMPT.into_iter().fold(command, |command, (name, value)| command.env(name, value));
    command.args(super::sources::apt_options()).args(options.from_repo.iter().flat_map(|release| ["-t", release]))
}

fn apt_get(transaction: &Transaction, options: &Options, mode: &str) -> Command {
    let action: &[&str] = match transaction {
        Transaction::Install(_) => &["install", "--allow-downgrades"],
        Transaction::Reinstall(_) => &["install", "--allow-downgrades", "--reinstall"],
        Transaction::Upgrade(targets) if !targets.is_empty() => &["install"],
        Transaction::Upgrade(_) if options.dist_upgrade => &["dist-upgrade"],
        Transaction::Upgrade(_) => &["upgrade"],
        Transaction::Remove(_) => &["remove"],
        Transaction::Purge(_) => &["purge"],
        Transaction::Autoremove { purge: false } => &["autoremove"],
        Transaction::Autoremove { purge: true } => &["autoremove", "--purge"],
    };
    let configuration: &[&str] = if options.new_configuration { &["confnew"] } else { &["confold", "confdef"] };
    let word = |target: &Target| -> OsString {
        match target {
            Target::Name(name) => name.into(),
            Target::Version(name, version) => format!("{name}={version}").into(),
            Target::File(path) => path.into(),
        }
    };
    apt("apt-get", options)
        .arg(mode)
        .args(configuration.iter().map(|choice| format!("-oDPkg::Options::=--force-{choice}")))
        .args(options.recommends.map(|wanted| format!("-oAPT::Install-Recommends={wanted}")))
        .args(options.skip_verify.then_some("--allow-unauthenticated"))
        .args(options.exact.then_some(EXACT).into_iter().flatten())
        .args(action)
        .arg("--")
        .args(transaction.targets().iter().map(word))
}

impl Manager for Apt {
    fn kind(&self) -> Kind {
        Kind::Apt
    }

    fn compare(&self, left: &str, right: &str) -> Ordering {
        version::compare_debian(left, right)
    }

    fn database(&self, _: &Host) -> Result<Rc<Database>> {
        Ok(Dpkg::read()?.database.clone())
    }

    fn held(&self, _: &Host) -> Result<BTreeSet<String>> {
        Ok(Dpkg::read()?.held.clone())
    }

    fn automatic(&self, _: &Host) -> Result<BTreeSet<String>> {
        Ok(Dpkg::read()?.automatic())
    }

    fn edited_configuration(&self, _: &Host, name: &str) -> Result<Vec<PathBuf>> {
        Ok(Dpkg::read()?.edited_configuration(name))
    }

    fn purge_runs_script(&self, name: &str) -> Result<bool> {
        Ok(Dpkg::read()?.removal_script(name).is_some_and(|script| script.contains("purge")))
    }

    fn cached_file(&self, name: &str, version: &str) -> Option<PathBuf> {
        file_names(name, version).into_iter().map(|file| Path::new(ARCHIVES).join(file)).find(|path| path.is_file())
    }

    fn available(&self, host: &Host, names: &[&str], options: &Options) -> Result<BTreeMap<String, Offer>> {
        let policy =
            host.ask(&apt("apt-cache", options).args(["policy", "--"]).args(names).only_reading())?.checked()?;
        Ok(offers(&policy.stdout.text()))
    }

    fn provider(&self, _: &Host, name: &str) -> Result<Option<String>> {
        let dpkg = Dpkg::read()?;
        let mut providers = dpkg.providers.get(name).into_iter().flatten();
        Ok(providers.find(|provider| dpkg.database.get(provider).status == Status::Installed).cloned())
    }

    fn inspect(&self, host: &Host, file: &Path) -> Result<(String, String)> {
        let show =
            Command::new("dpkg-deb").args(["--show", "--showformat=${Package}:${Architecture} ${Version}", "--"]);
        super::name_and_version(&*self.database(host)?, host.ask(&show.arg(file).only_reading())?)
    }

    fn owner(&self, host: &Host, file: &str) -> Result<Option<String>> {
        let found = host.ask(&Command::new("dpkg-query").args(["--search", "--", file]).only_reading())?.stdout.text();
        let line = found.lines().find(|line| !line.contains("diversion "));
        Ok(line.and_then(|line| line.split([':', ',']).next()).map(str::to_owned))
    }

    fn simulate(&self, host: &Host, transaction: &Transaction, options: &Options) -> Result<Vec<Change>> {
        let output = host.ask(&apt_get(transaction, options, "--simulate").only_reading())?;
        if !output.succeeded() {
            // Unmet dependencies are explained on standard output.
            let text = output.stdout.text();
            let unmet = text.lines().skip_while(|line| !line.contains("unmet dependencies"));
            return Err(Error::Refused(unmet.chain([&*output.stderr.text()]).collect::<Vec<_>>().join("\n")));
        }
        let dpkg = Dpkg::read()?;
        let plan = output.stdout.text();
        let changes = plan.lines().filter_map(|line| planned(&dpkg, line)).map(|change| (change.name.clone(), change));
        Ok(changes.collect::<BTreeMap<_, _>>().into_values().collect())
    }

    fn repository_paths(&self) -> &'static [&'static str] {
        &["/etc/apt/sources.list", "/etc/apt/sources.list.d", "/etc/apt/trusted.gpg.d", "/etc/apt/keyrings"]
    }

    fn is_busy(&self) -> bool {
        super::is_locked(&dpkg::LOCKS)
    }

    fn was_locked_out(&self, output: &Output) -> bool {
        let said = output.stderr.text();
        !output.succeeded() && (said.contains("Could not get lock") || said.contains("locked by another process"))
    }

    fn recovery_command(&self) -> Option<Command> {
        // With no input this only folds dpkg's own journal into its status file, which apt insists on.
        Some(Command::new("dpkg").arg("--set-selections"))
    }

    fn refresh_command(&self, options: &Options) -> Command {
        // The target release may be known only after this.
        apt("apt-get", &Options { from_repo: None, ..options.clone() }).arg("update")
    }

    fn transaction_command(&self, transaction: &Transaction, options: &Options) -> Command {
        apt_get(transaction, options, "--yes")
    }

    fn mark_command(&self, mark: Mark, names: &[&str]) -> Command {
        let action = match mark {
            Mark::Hold => "hold",
            Mark::Unhold => "unhold",
            Mark::Automatic => "auto",
        };
        apt("apt-mark", &Options::default()).args([action, "--"]).args(names)
    }
}

/// What apt may call a package's file in its cache.
fn file_names(name: &str, version: &str) -> [String; 2] {
    let native = Dpkg::read().map(|dpkg| dpkg.architecture.clone()).unwrap_or_default();
    let (name, architecture) = name.split_once(':').unwrap_or((name, &native));
    [architecture, "all"].map(|architecture| format!("{name}_{}_{architecture}.deb", version.replace(':', "%3a")))
}

/// Fetches what a transaction needs, and gives the files of these names and versions.
pub(super) fn download(
    host: Writer,
    transaction: &Transaction,
    packages: &[(&str, &str)],
    options: &Options,
) -> Result<Vec<PathBuf>> {
    let ask = |command: Command| Ok::<_, Error>(host.ask(&command.only_reading())?.checked()?.stdout.text());
    let uris = ask(apt_get(transaction, options, "-oAPT::Get::Print-URIs=true").env("LC_ALL", "C"))?;
    // apt uses the files of a local repository where they are.
    let in_place = |wanted: &str| {
        let (path, _) = uris
            .lines()
            .filter_map(|line| line.strip_prefix("'file:")?.split_once("' "))
            .find(|it| it.1.split(' ').next() == Some(wanted))?;
        Some(PathBuf::from(std::ffi::OsStr::from_bytes(&crate::http::percent_decoded(path))))
    };
    if uris.lines().any(|line| line.starts_with('\'') && !line.starts_with("'file:")) {
        super::change::carry_out(&host, &Apt, apt_get(transaction, options, "-yd"), options)?;
    }
    let setting = ask(options.with_env(Command::new("apt-config").args(["shell", "A", "Dir::Cache::Archives/d"])))?;
    let cache = Path::new(setting.trim_start_matches("A=").trim_matches('\''));
    let file = |(name, version): &(&str, &str)| {
        let places = file_names(name, version).map(|file| in_place(&file).unwrap_or_else(|| cache.join(file)));
        places.into_iter().find(|path| path.is_file()).ok_or_else(|| Error::Refused(format!("no file of {name}")))
    };
    packages.iter().map(file).collect()
}

/// Reads `Inst name [old] (new ...)`, `Conf name (new ...)`, `Remv name [old]` or `Purg name`.
fn planned(dpkg: &Dpkg, line: &str) -> Option<Change> {
    let mut words = line.split(' ');
    let (action, name) = (words.next()?, words.next()?);
    let leaves_something = || dpkg.configuration.contains_key(name) || dpkg.removal_script(name).is_some();
    let new = match action {
        "Inst" | "Conf" => Package::at(words.find_map(|word| word.strip_prefix('('))?, Status::Installed),
        "Remv" if leaves_something() => {
            Package { status: Status::ConfigurationOnly, ..dpkg.database.get(name).clone() }
        }
        "Remv" | "Purg" => Package::default(),
        _ => return None,
    };
    Some(dpkg.database.change(name, new))
}

/// Reads `apt-cache policy`. A version that only dpkg's status file lists cannot be had again, and is left out.
fn offers(policy: &str) -> BTreeMap<String, Offer> {
    let (mut offers, mut version) = (Vec::<(String, Offer)>::new(), None);
    for line in policy.lines() {
        if let Some(name) = line.strip_suffix(':').filter(|name| !name.starts_with(' ')) {
            offers.push((name.to_owned(), Offer::default()));
        }
        let Some((_, offer)) = offers.last_mut() else { continue };
        let is_source = line.starts_with("      ");
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["Candidate:", candidate] if candidate != "(none)" => offer.candidate = Some(candidate.to_owned()),
            [_, source, ..] if is_source && !source.starts_with('/') => offer.versions.extend(version.take()),
            ["***", listed, ..] | [listed, ..] if !is_source => version = Some(listed.to_owned()),
            _ => {}
        }
    }
    offers.into_iter().collect()
}
