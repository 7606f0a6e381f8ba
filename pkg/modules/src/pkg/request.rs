//! From the packages that are wanted to the transactions that install them.

use zester_host::files::{Content, Staged};
use zester_host::packages::{Kind, Target, Transaction, check_name};
use zester_state::Mode;
use zester_state::prelude::*;

use super::packages::{Packages, Tuning, listed, old_and_new};
use super::wanted::{Entries, Selection, Version, Wanted};
use zester_kit::source::{Fetching, Source};

/// The arguments that `pkg.installed` and `pkg.install` share.
#[derive(Params)]
pub struct Request {
    #[param(flatten)]
    pub selection: Selection,
    #[param(flatten)]
    pub tuning: Tuning,
    /// Package files, each as `name: source`, where the source is a path or a URL.
    pub sources: Option<Entries>,
    /// Check the certificate of a server in `sources`.
    #[param(default = true)]
    verify_ssl: bool,
    /// Accept a later version than the one given.
    #[param(default)]
    allow_updates: bool,
    /// Install again what is already there.
    #[param(default)]
    reinstall: bool,
    /// Leave out packages that are not installed yet.
    #[param(default)]
    pub only_upgrade: bool,
}

pub struct Item {
    pub wanted: Wanted,
    pub is_satisfied: bool,
    source: Option<Source>,
}

impl Item {
    /// Makes a virtual name that of the installed package which provides it.
    pub fn resolve(&mut self, packages: &Packages) -> Result<()> {
        if self.source.is_none()
            && !self.wanted.has_version()
            && let Some(provider) = packages.standing_for(&self.wanted.name)?
        {
            self.wanted.name = provider;
        }
        Ok(())
    }
}

impl Request {
    /// Starts no process and fetches nothing, unless a name is virtual, or a version is `latest` or in a file.
    pub fn items(&self, packages: &Packages) -> Result<Vec<Item>> {
        let database = packages.database()?;
        let is_given = |entries: &&Entries| !entries.0.is_empty();
        let mut items = match (self.sources.as_ref().filter(is_given), self.selection.pkgs.as_ref().filter(is_given)) {
            (Some(_), Some(_)) => fail!("Only one of \"pkgs\" and \"sources\" is permitted."),
            (Some(sources), None) => self.items_in_files(packages, sources)?,
            (None, _) => self.items_by_name(packages)?,
        };
        items.iter_mut().try_for_each(|item| item.resolve(packages))?;
        items.retain(|item| !self.only_upgrade || !database.get(&item.wanted.name).installed().is_empty());
        for item in &mut items {
            item.is_satisfied = item.wanted.accepts_one_of(packages, database.get(&item.wanted.name).installed());
        }
        Ok(items)
    }

    fn items_by_name(&self, packages: &Packages) -> Result<Vec<Item>> {
        let database = packages.database()?;
        let mut wanted = self.selection.wanted(&database)?;
        let latest = wanted.iter().filter(|wanted| matches!(wanted.version, Version::Latest));
        let latest: Vec<_> = latest.map(|wanted| wanted.name.as_str()).collect();
        if !latest.is_empty() {
            packages.refresh(true)?;
        }
        let offers = packages.offers(&latest)?;
        for Wanted { name, version } in &mut wanted {
            *version = match std::mem::replace(version, Version::Any) {
                Version::Latest => match packages.upgrade_for(database.get(name), offers.get(name)) {
                    Some(newer) => Version::exactly(&newer)?,
                    None => Version::Any,
                },
                Version::Matching(requirement, text) if self.allow_updates => {
                    Version::Matching(requirement.or_newer(), text)
                }
                other => other,
            };
        }
        Ok(wanted.into_iter().map(|wanted| Item { wanted, is_satisfied: false, source: None }).collect())
    }

    fn items_in_files(&self, packages: &Packages, sources: &Entries) -> Result<Vec<Item>> {
        let database = packages.database()?;
        let item = |(name, url): &(String, Option<String>)| {
            check_name(name)?;
            let Some(source) = url.as_ref().map(Source::new) else { fail!("'{name}' in 'sources' has no source") };
            let mut wanted = Wanted { name: database.normalize(name).to_owned(), version: Version::Any };
            if !database.get(name).installed().is_empty() {
                wanted.version = Version::exactly(&self.fetch(packages, name, &source)?.1)?;
            }
            Ok(Item { wanted, is_satisfied: false, source: Some(source) })
        };
        sources.0.iter().map(item).collect()
    }

    /// A copy whose name tells the package manager that it is a file, and the version in it.
    fn fetch(&self, packages: &Packages, name: &str, source: &Source) -> Result<(Staged, String)> {
        let Packages { cx, manager, .. } = packages;
        let fetched = source.fetch(cx, &Fetching { verify_ssl: self.verify_ssl, ..Fetching::UNVERIFIED })?;
        let ending = if manager.kind() == Kind::Apt { ".deb" } else { ".rpm" };
        let copy = cx.host.stage(Content::File(fetched.path()), None, ending)?;
        let (found, version) =
            manager.inspect(&cx.host, copy.path()).map_err(|error| Error::from(error).context(source))?;
        if found != packages.database()?.normalize(name) {
            fail!("{source} holds the package '{found}', not '{name}'");
        }
        Ok((copy, version))
    }

    pub fn is_due(&self, item: &Item) -> bool {
        self.reinstall || !item.is_satisfied
    }

    /// `files` keeps the package files for as long as the targets are in use.
    fn targets(&self, packages: &Packages, items: &[&Item], files: &mut Vec<Staged>) -> Result<Vec<Target>> {
        let versioned = items.iter().filter(|item| item.source.is_none() && item.wanted.has_version());
        let offers = packages.offers(&versioned.map(|item| item.wanted.name.as_str()).collect::<Vec<_>>())?;
        let database = packages.database()?;
        let mut targets = Vec::new();
        for Item { wanted, source, is_satisfied } in items {
            let name = wanted.name.clone();
            targets.push(if let Some(source) = source {
                let file = self.fetch(packages, &name, source)?.0;
                let target = Target::File(file.path().to_owned());
                files.push(file);
                target
            } else if let Some(present) = database.get(&name).installed().last().filter(|_| *is_satisfied) {
                Target::Version(name, present.clone())
            } else if wanted.has_version() {
                let offer = offers.get(&name).cloned().unwrap_or_default();
                let mut choices = offer.candidate.iter().chain(&offer.versions);
                match choices.find(|version| wanted.accepts_one_of(packages, std::slice::from_ref(version))) {
                    Some(version) => Target::Version(name, version.clone()),
                    None if offer.versions.is_empty() => {
                        fail!("No version matching '{wanted}' could be found (available: None)")
                    }
                    None => {
                        fail!("No version matching '{wanted}' could be found (available: {})", listed(&offer.versions))
                    }
                }
            } else {
                Target::Name(name)
            });
        }
        Ok(targets)
    }

    pub fn preview(&self, packages: &Packages, due: &[&Item]) -> Result<Dict> {
        let database = packages.database()?;
        let vaguely = |item: &&Item| {
            (item.wanted.name.clone(), old_and_new(database.get(&item.wanted.name).installed().join(","), "installed"))
        };
        let changes: Dict = due.iter().map(vaguely).collect();
        let missing: Vec<_> = due.iter().copied().filter(|item| !item.is_satisfied).collect();
        if packages.cx.mode() == Mode::Test && !missing.is_empty() {
            let mut files = Vec::new();
            let plan = || {
                packages.refresh(true)?;
                self.targets(packages, &missing, &mut files).map(Transaction::Install)
            };
            changes.extend(packages.preview(plan, Dict::new()).iter());
        }
        Ok(changes)
    }

    /// Returns Salt's `changes`.
    pub fn install(&self, packages: &Packages, host: Writer, due: &[&Item]) -> Result<Dict> {
        let (present, missing): (Vec<_>, Vec<_>) = due.iter().partition(|item| item.is_satisfied);
        let mut files = Vec::new();
        let (new, again) =
            (self.targets(packages, &missing, &mut files)?, self.targets(packages, &present, &mut files)?);
        let changes = packages.without_holds(host, due.iter().map(|item| &item.wanted.name), || {
            let changes =
                if new.is_empty() { Dict::new() } else { packages.carry_out(host, &Transaction::Install(new))? };
            if !again.is_empty() {
                packages
                    .carry_out(host, &Transaction::Reinstall(again))
                    .map_err(|error| error.with_changes(changes.clone()))?;
            }
            Ok(changes)
        })?;
        let database = packages.database()?;
        for Item { wanted: Wanted { name, .. }, .. } in present {
            let version = database.get(name).installed().join(",");
            changes.insert(name, old_and_new(&version, &version));
        }
        Ok(changes)
    }
}
