//! What the package states and functions share: the options, the one refresh of a run, and Salt's `changes`.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use zester_host::packages::{Change, Database, Kind, Manager, Offer, Options, Package, Status, Transaction};
use zester_state::Mode;
use zester_state::prelude::*;

use zester_kit::arguments::{Several, Variables};

const APT_LISTS: &str = "/var/lib/apt/lists";

#[derive(Default, Params)]
#[params(
    unsupported = "pkg_verify downloadonly download_only debconf diff_attr advisory_ids branch root \
        novendorchange dryrun ignore_repo_failure includes",
    no_effect = "skip_suggestions normalize split_arch resolve_capabilities watch_flags report_reboot_exit_codes \
        allow_downgrades saltenv use_context bypass_file bypass_file_contains"
)]
pub struct Tuning {
    /// Whether to refresh the lists of packages first. A run does so once, and again after a repository changes.
    pub refresh: Option<bool>,
    /// apt: the release to prefer. dnf and zypper: the only repositories to use.
    #[param(alias = "repo")]
    fromrepo: Option<String>,
    /// Accept packages without a valid signature.
    #[param(default, alias = "force_yes")]
    skip_verify: bool,
    /// Install recommended packages too. The default is the package manager's.
    install_recommends: Option<bool>,
    /// zypper's word for `install_recommends: false`.
    #[param(default)]
    no_recommends: bool,
    /// apt: replace edited configuration files with the package's new ones.
    #[param(default)]
    force_conf_new: bool,
    /// apt: skip the refresh if the lists are younger than this.
    cache_valid_time: Option<Duration>,
    /// dnf and zypper: change a held package too. On apt a package that is named is always changed, and held again.
    #[param(default)]
    update_holds: bool,
    /// dnf: repositories to use although they are disabled.
    enablerepo: Option<Several<String>>,
    /// dnf: repositories to leave out.
    disablerepo: Option<Several<String>>,
    /// dnf: ignore the `exclude` settings of `main`, `all` or a repository.
    disableexcludes: Option<String>,
    /// dnf: settings, each as `name=value`.
    setopt: Option<Several<String>>,
    /// Variables for the package manager's environment.
    #[param(default)]
    env: Variables,
    /// How long to wait for another package manager to finish. The default is 300 seconds.
    lock_timeout: Option<Duration>,
}

impl Tuning {
    fn options(&self) -> Options {
        let flags = |flag: &str, values: &Option<Several<String>>| -> Vec<String> {
            values.iter().flat_map(|values| &values.0).map(|value| format!("--{flag}={value}")).collect()
        };
        let excludes = self.disableexcludes.iter().map(|which| format!("--disableexcludes={which}")).collect();
        let (disabled, enabled) = (flags("disablerepo", &self.disablerepo), flags("enablerepo", &self.enablerepo));
        let defaults = Options::default();
        Options {
            from_repo: self.fromrepo.clone().filter(|repo| !repo.is_empty()),
            skip_verify: self.skip_verify,
            recommends: self.install_recommends,
            new_configuration: self.force_conf_new,
            dnf_flags: [disabled, enabled, flags("setopt", &self.setopt), excludes].concat(),
            env: self.env.0.clone(),
            lock_timeout: self.lock_timeout.unwrap_or(defaults.lock_timeout),
            ..defaults
        }
    }
}

/// The repositories' fingerprint when this job last refreshed.
#[derive(Default)]
struct Refreshed(Cell<Option<u64>>);

/// The host's package manager, with one call's options.
pub struct Packages<'a> {
    pub cx: &'a Context,
    pub manager: &'static dyn Manager,
    pub options: Options,
    tuning: &'a Tuning,
}

impl<'a> Packages<'a> {
    pub fn new(cx: &'a Context, tuning: &'a Tuning) -> Result<Self> {
        let (manager, mut options) = (cx.host.package_manager()?, tuning.options());
        if tuning.no_recommends && manager.kind() == Kind::Zypper {
            options.recommends = Some(false);
        }
        Ok(Self { cx, manager, options, tuning })
    }

    pub fn database(&self) -> Result<Rc<Database>> {
        Ok(self.manager.database(&self.cx.host)?)
    }

    /// The lists are a cache, so a preview refreshes them as Salt's does. An audit never does.
    pub fn refresh(&self, by_default: bool) -> Result<()> {
        if !self.tuning.refresh.unwrap_or(by_default) || self.cx.mode() == Mode::Audit {
            return Ok(());
        }
        let last = self.cx.job_memory::<Refreshed>().0.get();
        if last == Some(self.cx.host.repositories_fingerprint()?) || (last.is_none() && self.lists_are_young()) {
            return Ok(());
        }
        self.refresh_now().map(drop)
    }

    pub fn lists_are_young(&self) -> bool {
        let age =
            std::fs::metadata(APT_LISTS).and_then(|lists| lists.modified()).ok().and_then(|time| time.elapsed().ok());
        self.manager.kind() == Kind::Apt
            && age.zip(self.tuning.cache_valid_time).is_some_and(|(age, limit)| age < limit)
    }

    pub fn refresh_now(&self) -> Result<String> {
        let output = self.cx.host.refresh_packages(&self.options).map_err(Error::new)?;
        self.cx.job_memory::<Refreshed>().0.set(Some(self.cx.host.repositories_fingerprint()?));
        Ok(output)
    }

    pub fn offers(&self, names: &[&str]) -> Result<BTreeMap<String, Offer>> {
        if names.is_empty() {
            return Ok(BTreeMap::new());
        }
        self.manager.available(&self.cx.host, names, &self.options).map_err(Error::new)
    }

    /// The installed package that a virtual name stands for. A real package of that name is never stood in for.
    pub fn standing_for(&self, name: &str) -> Result<Option<String>> {
        if !self.database()?.get(name).installed().is_empty() {
            return Ok(None);
        }
        let Some(provider) = self.manager.provider(&self.cx.host, name)? else { return Ok(None) };
        self.refresh(true)?;
        let is_real = self.offers(&[name])?.get(name).is_some_and(|offer| offer.candidate.is_some());
        Ok((!is_real).then_some(provider))
    }

    /// The offer's candidate, unless the package is installed at that version or a later one.
    pub fn upgrade_for(&self, package: &Package, offer: Option<&Offer>) -> Option<String> {
        let candidate = offer?.candidate.clone()?;
        package.installed().iter().all(|version| self.manager.compare(version, &candidate).is_lt()).then_some(candidate)
    }

    pub fn simulate(&self, transaction: &Transaction) -> Result<Vec<Change>> {
        Ok(self.manager.simulate(&self.cx.host, transaction, &self.options)?)
    }

    /// Whether an earlier state of a preview may add a repository.
    pub fn may_gain_offers(&self) -> bool {
        self.manager.repository_paths().iter().any(|path| self.cx.forecast().may_alter_tree(path.as_ref()))
    }

    /// The changes that a preview shows. As in Salt, a failure is only a warning.
    pub fn preview(&self, plan: impl FnOnce() -> Result<Transaction>, otherwise: Dict) -> Dict {
        if self.cx.mode() != Mode::Test {
            return otherwise;
        }
        match plan().and_then(|transaction| Ok(self.changes(&transaction, &self.simulate(&transaction)?))) {
            Ok(changes) if !changes.is_empty() => changes,
            Ok(_) => otherwise,
            Err(error) => {
                let hope = if self.may_gain_offers() { "\nAn earlier state may add what it needs." } else { "" };
                self.cx.warn(format!("As the host is now, this would fail: {error}{hope}"));
                otherwise
            }
        }
    }

    /// Returns Salt's `changes`. An error has those made before the failure.
    pub fn carry_out(&self, host: Writer, transaction: &Transaction) -> Result<Dict> {
        let doing = match transaction {
            Transaction::Install(_) | Transaction::Reinstall(_) => "installing package(s)",
            Transaction::Upgrade(_) => "upgrading packages",
            _ => "removing package(s)",
        };
        let problem = |error: zester_host::Error| Error::from(error).context(format!("Problem encountered {doing}"));
        let outcome = host.transact(transaction, &self.options).map_err(problem)?;
        let changes = self.changes(transaction, &outcome.changes);
        match outcome.failure {
            Some(failure) => Err(problem(failure).with_changes(changes)),
            None => Ok(changes),
        }
    }

    /// Lets go of any holds on these packages while `change` runs.
    pub fn without_holds<'n>(
        &self,
        host: Writer,
        names: impl Iterator<Item = &'n String>,
        change: impl FnOnce() -> Result<Dict>,
    ) -> Result<Dict> {
        if self.manager.kind() != Kind::Apt && !self.tuning.update_holds {
            return change();
        }
        let all_held = self.manager.held(&host)?;
        let held: Vec<_> = names.filter(|name| all_held.contains(*name)).collect();
        let set = |wanted| held.iter().try_for_each(|name| host.set_held(name, wanted, &self.options));
        set(false)?;
        let (changed, held_again) = (change(), set(true));
        let changes = changed?;
        held_again.map_err(|error| Error::from(error).with_changes(changes.clone()))?;
        Ok(changes)
    }

    fn changes(&self, transaction: &Transaction, changes: &[Change]) -> Dict {
        let installed = changes_in(changes, Status::Installed);
        if !matches!(transaction, Transaction::Purge(_)) || self.manager.kind() != Kind::Apt || changes.is_empty() {
            return installed;
        }
        dict! { "installed" => installed, "removed" => changes_in(changes, Status::ConfigurationOnly) }
    }
}

/// How the list of packages with this status has changed.
pub fn changes_in(changes: &[Change], status: Status) -> Dict {
    let listed = |package: &Package| if package.status == status { package.versions.join(",") } else { String::new() };
    let entries = changes.iter().map(|change| (&change.name, listed(&change.old), listed(&change.new)));
    entries.filter(|(_, old, new)| old != new).map(|(name, old, new)| (name, old_and_new(old, new))).collect()
}

pub fn old_and_new(old: impl Into<Value>, new: impl Into<Value>) -> Dict {
    dict! { "old" => old.into(), "new" => new.into() }
}

pub fn listed<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
