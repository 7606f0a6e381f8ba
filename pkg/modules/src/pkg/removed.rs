use zester_host::packages::{Kind, Status, Target, Transaction};
use zester_state::prelude::*;

use super::packages::{Packages, Tuning, listed, old_and_new};
use super::wanted::{Selection, Wanted};

/// The arguments that the states and the functions for removing share.
#[derive(Params)]
pub struct Removal {
    #[param(flatten)]
    pub selection: Selection,
    #[param(flatten)]
    pub tuning: Tuning,
}

/// What there is to remove of a package.
pub fn targets_in(packages: &Packages, wanted: &Wanted, purge: bool) -> Result<Vec<Target>> {
    let database = packages.database()?;
    let package = database.get(&wanted.name);
    if package.status == Status::ConfigurationOnly && !purge {
        return Ok(Vec::new());
    }
    let versions =
        package.versions.iter().filter(|version| wanted.accepts_one_of(packages, std::slice::from_ref(version)));
    let target = |version: &String| match packages.manager.kind() {
        Kind::Apt => Target::Name(wanted.name.clone()),
        Kind::Dnf | Kind::Zypper => Target::Version(wanted.name.clone(), version.clone()),
    };
    Ok(versions.map(target).collect())
}

pub fn transaction(targets: Vec<Target>, purge: bool) -> Transaction {
    if purge { Transaction::Purge(targets) } else { Transaction::Remove(targets) }
}

pub struct Removing {
    transaction: Transaction,
    present: Vec<Wanted>,
    absent: Vec<Wanted>,
}

impl Removal {
    fn check(&self, cx: &Context, purge: bool) -> Result<Check<Removing>> {
        let packages = Packages::new(cx, &self.tuning)?;
        let database = packages.database()?;
        let (mut targets, mut present, mut absent) = (Vec::new(), Vec::new(), Vec::new());
        for wanted in self.selection.wanted(&database)? {
            if wanted.name.contains(['*', '?', '[']) {
                cx.warn(format!("'{}' is taken as a name, not as a pattern.", wanted.name));
            }
            let found = targets_in(&packages, &wanted, purge)?;
            let observed =
                if found.is_empty() { "absent".into() } else { database.get(&wanted.name).versions.join(",") };
            cx.differs(&format!("package {}", wanted.name), observed.as_str(), "absent");
            if found.is_empty() { &mut absent } else { &mut present }.push(wanted);
            targets.extend(found);
        }
        if present.is_empty() {
            let other_version = |wanted: &Wanted| !database.get(&wanted.name).installed().is_empty();
            return Ok(Check::holds(match (purge, absent.iter().any(other_version)) {
                (true, _) => "None of the targeted packages are installed or partially installed",
                (false, true) => "All specified packages (matching specified versions) are already absent",
                (false, false) => "All specified packages are already absent",
            }));
        }
        let transaction = transaction(targets, purge);
        let alone =
            present.iter().map(|Wanted { name, .. }| (name, old_and_new(database.get(name).versions.join(","), "")));
        let changes = packages.preview(|| Ok(transaction.clone()), alone.collect());
        let comment = format!("The following packages will be {}d: {}.", verb(purge), names(&present));
        Ok(Check::differs(Removing { transaction, present, absent }, comment, changes).foreseeing(Effect::UNKNOWN))
    }

    fn apply(&self, Removing { transaction, present, absent }: Removing, cx: &Context, host: Writer) -> Result<Report> {
        let packages = Packages::new(cx, &self.tuning)?;
        let changes = packages.carry_out(host, &transaction)?;
        let purge = matches!(transaction, Transaction::Purge(_));
        let (verb, removed) = (verb(purge), names(&present));
        for wanted in &present {
            if !targets_in(&packages, wanted, purge)?.is_empty() {
                let comment = format!("The following packages failed to {verb}: {}.", wanted.name);
                return Err(Error::new(comment).with_changes(changes));
            }
        }
        let comment = match names(&absent) {
            none if none.is_empty() => format!("All targeted packages were {verb}d."),
            absent => format!(
                "The following packages were not installed: {absent} The following packages were {verb}d: {removed}."
            ),
        };
        Ok(Report::new(comment, changes))
    }
}

fn verb(purge: bool) -> &'static str {
    if purge { "purge" } else { "remove" }
}

fn names(wanted: &[Wanted]) -> String {
    listed(wanted.iter().map(|wanted| &wanted.name).collect::<std::collections::BTreeSet<_>>())
}

macro_rules! removing_state {
    ($(#[doc = $doc:literal])* $name:ident, purge: $purge:literal) => {
        $(#[doc = $doc])*
        #[derive(Params)]
        #[params(lenient)]
        pub struct $name {
            #[param(flatten)]
            removal: Removal,
        }

        impl State for $name {
            type Change = Removing;

            fn check(&self, cx: &Context) -> Result<Check<Removing>> {
                self.removal.check(cx, $purge)
            }

            fn apply(&self, removing: Removing, cx: &Context, host: Writer) -> Result<Report> {
                self.removal.apply(removing, cx, host)
            }

            fn react(&self, cx: &Context) -> Result<Option<Check<Removing>>> {
                self.check(cx).map(Some)
            }
        }
    };
}

removing_state! {
    /// Removes packages, and those that need them. With a `version`, only if that one is installed.
    Removed, purge: false
}

removing_state! {
    /// Like `pkg.removed`, and on apt also deletes the packages' configuration.
    Purged, purge: true
}
