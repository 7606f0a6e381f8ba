use zester_state::prelude::*;

use super::held::{self, Hold};
use super::packages::{Packages, listed, old_and_new};
use super::request::{Item, Request};

/// Installs packages, from the repositories or from files.
#[derive(Params)]
#[params(lenient)]
pub struct Installed {
    #[param(flatten)]
    request: Request,
    /// Whether the packages are held at their versions.
    hold: Option<bool>,
}

impl Installed {
    fn holds_to_change(&self, packages: &Packages, items: &[Item]) -> Result<Vec<Hold>> {
        let Some(hold) = self.hold else { return Ok(Vec::new()) };
        held::differing(packages, items.iter().map(|item| (item.wanted.name.clone(), hold)))
    }

    fn due<'a>(&self, items: &'a [Item]) -> Vec<&'a Item> {
        items.iter().filter(|item| self.request.is_due(item)).collect()
    }

    fn note_dimensions(&self, packages: &Packages, items: &[Item]) -> Result<()> {
        let database = packages.database()?;
        for Item { wanted, is_satisfied, .. } in items {
            packages.cx.note(&format!("package {}", wanted.name), !is_satisfied, || {
                let observed = Some(database.get(&wanted.name).installed().join(",")).filter(|it| !it.is_empty());
                let desired = if wanted.has_version() { wanted.to_string() } else { "installed".into() };
                (observed.unwrap_or_else(|| "absent".into()).into(), desired.into())
            });
        }
        Ok(())
    }
}

impl State for Installed {
    type Change = Vec<Item>;

    fn check(&self, cx: &Context) -> Result<Check<Vec<Item>>> {
        let packages = Packages::new(cx, &self.request.tuning)?;
        let items = self.request.items(&packages)?;
        if items.is_empty() {
            return Ok(Check::holds("No packages to install provided"));
        }
        self.note_dimensions(&packages, &items)?;
        let (due, holds) = (self.due(&items), self.holds_to_change(&packages, &items)?);
        if due.is_empty() && holds.is_empty() {
            let versioned = self.request.sources.is_none() && items.iter().any(|item| item.wanted.has_version());
            let ending = if versioned { " and are at the desired version" } else { "" };
            return Ok(Check::holds(format!("All specified packages are already installed{ending}")));
        }
        let changes = self.request.preview(&packages, &due)?;
        let mut comments = Vec::new();
        for (is_satisfied, verb) in [(false, "installed/updated"), (true, "reinstalled")] {
            let names =
                listed(due.iter().filter(|item| item.is_satisfied == is_satisfied).map(|item| &item.wanted.name));
            comments.extend((!names.is_empty()).then(|| format!("The following packages would be {verb}: {names}")));
        }
        for hold in holds {
            comments.push(hold.preview());
            add_hold(&changes, &hold);
        }
        Ok(Check::differs(items, comments.join("\n"), changes).foreseeing(Effect::UNKNOWN))
    }

    fn apply(&self, mut items: Vec<Item>, cx: &Context, host: Writer) -> Result<Report> {
        let packages = Packages::new(cx, &self.request.tuning)?;
        let (due, mut changes) = (self.due(&items), Dict::new());
        if !due.is_empty() {
            packages
                .refresh(true)
                .map_err(|error| error.context("An error was encountered while installing package(s)"))?;
            changes = self.request.install(&packages, host, &due)?;
        }
        let resolved = items.iter_mut().try_for_each(|item| item.resolve(&packages));
        resolved.map_err(|error| error.with_changes(changes.clone()))?;
        let (database, due) = (packages.database()?, self.due(&items));
        let is_missing =
            |item: &&Item| !item.wanted.accepts_one_of(&packages, database.get(&item.wanted.name).installed());
        let failed = listed(items.iter().filter(is_missing).map(|item| &item.wanted));
        if !failed.is_empty() {
            let comment = format!("The following packages failed to install/update: {failed}");
            return Err(Error::new(comment).with_changes(changes));
        }
        let mut comments = summary(&items, &due);
        for hold in self.holds_to_change(&packages, &items)? {
            comments.push(hold.make(&packages, host).map_err(|error| error.with_changes(changes.clone()))?);
            add_hold(&changes, &hold);
        }
        Ok(Report::new(comments.join("\n"), changes))
    }

    fn react(&self, cx: &Context) -> Result<Option<Check<Vec<Item>>>> {
        self.check(cx).map(Some)
    }
}

/// Salt puts a hold on a line of its own below the version.
fn add_hold(changes: &Dict, hold: &Hold) {
    let side = |name: &str, selection: &str| match changes.get(&hold.name).and_then(|sides| sides.get(name)) {
        Some(version) if version.is_true() => format!("{version}\n{selection}"),
        _ => selection.to_owned(),
    };
    let (old, new) = hold.selections();
    changes.insert(&hold.name, old_and_new(side("old", old), side("new", new)));
}

fn summary(items: &[Item], due: &[&Item]) -> Vec<String> {
    let (again, new): (Vec<&Item>, Vec<_>) = due.iter().partition(|item| item.is_satisfied);
    let names = listed(new.iter().map(|item| &item.wanted));
    let mut comments = Vec::from_iter(match new.len() {
        0 => None,
        _ if names.len() < 20 => Some(format!("The following packages were installed/updated: {names}")),
        1 => Some("1 targeted package was installed/updated.".into()),
        count => Some(format!("{count} targeted packages were installed/updated.")),
    });
    comments.extend(again.iter().map(|item| format!("Package {} was reinstalled.", item.wanted)));
    if due.len() < items.len() {
        let untouched = listed(items.iter().filter(|item| item.is_satisfied).map(|item| &item.wanted));
        comments.push(format!("The following packages were already installed: {untouched}"));
    }
    comments
}
