use std::collections::BTreeMap;

use zester_host::packages::{Kind, Status, Target, Transaction};
use zester_state::prelude::*;

use super::packages::{Packages, Tuning, changes_in, listed, old_and_new};
use super::wanted::{Selection, Wanted};

/// In place of the version, where no repository has a package of that very name.
const ANY_VERSION: &str = "installed";

/// Installs packages, and upgrades them whenever a repository has a later version.
#[derive(Params)]
#[params(lenient, unsupported = "sources")]
pub struct Latest {
    #[param(flatten)]
    selection: Selection,
    #[param(flatten)]
    tuning: Tuning,
    /// Leave out packages that are not installed yet.
    #[param(default)]
    only_upgrade: bool,
}

#[derive(Default)]
pub struct Upgrades {
    /// Each with the version that it gets.
    due: BTreeMap<String, String>,
    current: Vec<String>,
}

impl Upgrades {
    /// On apt a name alone leaves the choice of dependencies to the pins and the target release.
    fn transaction(&self, packages: &Packages) -> Transaction {
        let target = |(name, version): (&String, &String)| match packages.manager.kind() {
            Kind::Dnf | Kind::Zypper if version != ANY_VERSION => Target::Version(name.clone(), version.clone()),
            _ => Target::Name(name.clone()),
        };
        Transaction::Install(self.due.iter().map(target).collect())
    }

    fn of_the_rest(&self, separator: &str, verb: &str) -> String {
        let names = listed(&self.current);
        if names.is_empty() {
            names
        } else {
            format!("{separator}The following packages {verb} already up-to-date: {names}")
        }
    }
}

impl Latest {
    fn upgrades(&self, packages: &Packages) -> Result<Upgrades> {
        let (cx, database) = (packages.cx, packages.database()?);
        let real = |wanted: Wanted| Ok(packages.standing_for(&wanted.name)?.unwrap_or(wanted.name));
        let mut names = self.selection.wanted(&database)?.into_iter().map(real).collect::<Result<Vec<_>>>()?;
        names.retain(|name| !self.only_upgrade || !database.get(name).installed().is_empty());
        names.sort();
        let mut upgrades = Upgrades::default();
        if names.is_empty() {
            return Ok(upgrades);
        }
        let failure = "An error was encountered while checking the newest available version of package(s)";
        packages.refresh(true).map_err(|error| error.context(failure))?;
        let offers = packages.offers(&names.iter().map(String::as_str).collect::<Vec<_>>())?;
        let is_provided =
            |name: &String| packages.simulate(&Transaction::Install(vec![Target::Name(name.clone())])).is_ok();
        for name in names {
            let package = database.get(&name);
            let (present, newer) = (package.installed().join(","), packages.upgrade_for(package, offers.get(&name)));
            cx.differs(&format!("package {name}"), present.as_str(), newer.as_deref().unwrap_or(&present));
            match newer {
                Some(version) => drop(upgrades.due.insert(name, version)),
                None if !present.is_empty() => upgrades.current.push(name),
                None if packages.may_gain_offers() || is_provided(&name) => {
                    drop(upgrades.due.insert(name, ANY_VERSION.into()))
                }
                None => fail!("No information found for '{name}'."),
            }
        }
        Ok(upgrades)
    }
}

impl State for Latest {
    type Change = Upgrades;

    fn check(&self, cx: &Context) -> Result<Check<Upgrades>> {
        let packages = Packages::new(cx, &self.tuning)?;
        let (upgrades, database) = (self.upgrades(&packages)?, packages.database()?);
        if upgrades.due.is_empty() {
            return Ok(Check::holds(match &upgrades.current[..] {
                [] => "No packages to install provided".to_owned(),
                [name] => format!("Package {name} is already up-to-date"),
                names if names.len() <= 10 => format!("All packages are up-to-date ({}).", listed(names)),
                names => format!("All {} packages are up-to-date.", names.len()),
            }));
        }
        let alone =
            upgrades.due.iter().map(|(name, new)| (name, old_and_new(database.get(name).installed().join(","), new)));
        let changes = packages.preview(|| Ok(upgrades.transaction(&packages)), alone.collect());
        let (names, rest) = (listed(upgrades.due.keys()), upgrades.of_the_rest("\n", "are"));
        Ok(Check::differs(
            upgrades,
            format!("The following packages would be installed/upgraded: {names}{rest}"),
            changes,
        )
        .foreseeing(Effect::UNKNOWN))
    }

    fn apply(&self, upgrades: Upgrades, cx: &Context, host: Writer) -> Result<Report> {
        let packages = Packages::new(cx, &self.tuning)?;
        let install = || packages.carry_out(host, &upgrades.transaction(&packages));
        let changes = packages.without_holds(host, upgrades.due.keys(), install)?;
        let database = packages.database()?;
        let has_arrived = |name: &str, version: &String| match version.as_str() {
            ANY_VERSION => packages.manager.provider(&host, name).is_ok_and(|provider| provider.is_some()),
            _ => database.get(name).installed().contains(version),
        };
        let failed = upgrades.due.iter().filter(|(name, version)| !has_arrived(name, version));
        let failed = listed(failed.map(|(name, _)| name));
        if !failed.is_empty() {
            return Err(Error::new(format!("The following packages failed to update: {failed}")).with_changes(changes));
        }
        let (names, rest) = (listed(upgrades.due.keys()), upgrades.of_the_rest(" ", "were"));
        Ok(Report::new(format!("The following packages were successfully installed/upgraded: {names}{rest}"), changes))
    }

    fn react(&self, cx: &Context) -> Result<Option<Check<Upgrades>>> {
        self.check(cx).map(Some)
    }
}

/// The arguments that `pkg.uptodate` and `pkg.upgrade` share.
#[derive(Params)]
pub struct Upgrade {
    #[param(flatten)]
    pub tuning: Tuning,
    /// apt and zypper: let the upgrade add and remove packages.
    #[param(default)]
    dist_upgrade: bool,
    /// Upgrade only these packages.
    #[param(default)]
    pkgs: Vec<String>,
}

impl Upgrade {
    pub fn packages<'a>(&'a self, cx: &'a Context) -> Result<Packages<'a>> {
        let mut packages = Packages::new(cx, &self.tuning)?;
        packages.options.dist_upgrade = self.dist_upgrade;
        Ok(packages)
    }

    /// `None` if none of the named packages is installed and free to change.
    pub fn transaction(&self, packages: &Packages) -> Result<Option<Transaction>> {
        if self.pkgs.is_empty() {
            return Ok(Some(Transaction::Upgrade(Vec::new())));
        }
        let (database, held) = (packages.database()?, packages.manager.held(&packages.cx.host)?);
        let free = self.pkgs.iter().filter(|name| !database.get(name).installed().is_empty() && !held.contains(*name));
        let targets: Vec<_> = free.cloned().map(Target::Name).collect();
        Ok((!targets.is_empty()).then_some(Transaction::Upgrade(targets)))
    }
}

/// Upgrades every package. It refreshes the lists only with `refresh: true`.
#[derive(Params)]
#[params(lenient)]
pub struct UpToDate {
    /// Any label.
    #[param(name = "name")]
    _name: Value,
    #[param(flatten)]
    upgrade: Upgrade,
}

impl State for UpToDate {
    type Change = Transaction;

    fn check(&self, cx: &Context) -> Result<Check<Transaction>> {
        let packages = self.upgrade.packages(cx)?;
        packages.refresh(false)?;
        let transaction = self.upgrade.transaction(&packages)?;
        let plan = transaction.as_ref().map(|transaction| packages.simulate(transaction)).transpose()?;
        let changes = changes_in(&plan.unwrap_or_default(), Status::Installed);
        cx.differs("pending upgrades", changes.len(), 0);
        Ok(match transaction.filter(|_| !changes.is_empty()) {
            Some(transaction) => {
                Check::differs(transaction, "System update will be performed", changes).foreseeing(Effect::UNKNOWN)
            }
            None => Check::holds("System is already up-to-date"),
        })
    }

    fn apply(&self, transaction: Transaction, cx: &Context, host: Writer) -> Result<Report> {
        Ok(Report::new("Upgrade ran successfully", self.upgrade.packages(cx)?.carry_out(host, &transaction)?))
    }
}
