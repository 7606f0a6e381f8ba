//! The execution functions that change packages.

use zester_host::packages::{Kind, Status, Transaction};
use zester_pattern::glob;
use zester_state::prelude::*;

use super::held::Hold;
use super::latest::Upgrade;
use super::packages::{Packages, Tuning, changes_in};
use super::removed::{Removal, targets_in, transaction};
use super::request::Request;
use super::wanted::{Selection, Version, Wanted};

/// Installs packages, or upgrades them if no version is given, and returns the old and new versions.
#[function("pkg.install", lenient)]
fn install(cx: &Scope, #[param(flatten)] request: Request) -> Result<Dict> {
    let packages = Packages::new(cx, &request.tuning)?;
    packages.refresh(false)?;
    let mut items = request.items(&packages)?;
    for item in items.iter_mut().filter(|item| !request.is_due(item) && !item.wanted.has_version()) {
        let offers = packages.offers(&[&item.wanted.name])?;
        if let Some(newer) =
            packages.upgrade_for(packages.database()?.get(&item.wanted.name), offers.get(&item.wanted.name))
        {
            (item.wanted.version, item.is_satisfied) = (Version::exactly(&newer)?, false);
        }
    }
    request.install(&packages, cx.writer()?, &items.iter().filter(|item| request.is_due(item)).collect::<Vec<_>>())
}

fn uninstall(cx: &Scope, removal: &Removal, purge: bool) -> Result<Dict> {
    let packages = Packages::new(cx, &removal.tuning)?;
    let (database, mut targets) = (packages.database()?, Vec::new());
    for Wanted { name: pattern, version } in removal.selection.wanted(&database)? {
        for name in database.packages.keys().filter(|name| glob::matches(&pattern, name)) {
            targets.extend(targets_in(&packages, &Wanted { name: name.clone(), version: version.clone() }, purge)?);
        }
    }
    if targets.is_empty() { Ok(Dict::new()) } else { packages.carry_out(cx.writer()?, &transaction(targets, purge)) }
}

/// Removes packages, and returns the old and new versions. A name may be a glob.
#[function("pkg.remove", lenient)]
fn remove(cx: &Scope, #[param(flatten)] removal: Removal) -> Result<Dict> {
    uninstall(cx, &removal, false)
}

/// Like `pkg.remove`, and on apt also deletes the packages' configuration.
#[function("pkg.purge", lenient)]
fn purge(cx: &Scope, #[param(flatten)] removal: Removal) -> Result<Dict> {
    uninstall(cx, &removal, true)
}

/// Upgrades every package, and returns the old and new versions.
#[function("pkg.upgrade", lenient)]
fn upgrade(cx: &Scope, #[param(flatten)] upgrade: Upgrade) -> Result<Dict> {
    let packages = upgrade.packages(cx)?;
    packages.refresh(true)?;
    upgrade.transaction(&packages)?.map_or(Ok(Dict::new()), |upgrade| packages.carry_out(cx.writer()?, &upgrade))
}

/// Removes the dependencies that nothing needs any more.
#[function("pkg.autoremove")]
fn autoremove(
    cx: &Scope,
    /// Only list them.
    #[param(default)]
    list_only: bool,
    /// Delete their configuration too.
    #[param(default)]
    purge: bool,
) -> Result<Value> {
    let (tuning, transaction) = (Tuning::default(), Transaction::Autoremove { purge });
    let packages = Packages::new(cx, &tuning)?;
    if list_only {
        return Ok(changes_in(&packages.simulate(&transaction)?, Status::Installed).keys().collect());
    }
    Ok(packages.carry_out(cx.writer()?, &transaction)?.into())
}

/// Refreshes the lists of packages. On apt each source is `True` if fetched, `None` if unchanged, `False` if not had.
#[function("pkg.refresh_db", lenient)]
fn refresh_db(
    cx: &Context,
    #[param(flatten)] tuning: Tuning,
    /// Fail if any source cannot be had.
    #[param(default)]
    failhard: bool,
) -> Result<Value> {
    let packages = Packages::new(cx, &tuning)?;
    let output = if packages.lists_are_young() { String::new() } else { packages.refresh_now()? };
    let is_rebuilt = |line: &str| {
        let name = line.split_once('\'')?.1.rsplit_once('\'')?.0.to_owned();
        (line.starts_with("Building") || line.ends_with("is up to date.")).then(|| (name, line.starts_with("Building")))
    };
    match packages.manager.kind() {
        Kind::Dnf => return Ok(true.into()),
        Kind::Zypper => return Ok(output.lines().filter_map(is_rebuilt).collect::<Dict>().into()),
        Kind::Apt => {}
    }
    let sources = Dict::new();
    for (status, source) in output.lines().filter_map(|line| line.split_once(' ')) {
        let source = source.rsplit_once(" [").filter(|_| source.ends_with("B]")).map_or(source, |(source, _)| source);
        let fetched = match status.split(':').next() {
            Some("Err") if failhard => fail!("Error getting repos: {source}"),
            Some("Err" | "Ign") => Some(false),
            Some("Get") => Some(true),
            Some("Hit") => None,
            _ => continue,
        };
        sources.insert(source, fetched);
    }
    Ok(sources.into())
}

fn set_holds(cx: &Scope, selection: &Selection, held: bool) -> Result<Dict> {
    let tuning = Tuning::default();
    let packages = Packages::new(cx, &tuning)?;
    let now = packages.manager.held(&cx.host)?;
    let entry = |Wanted { name, .. }| {
        let hold = Hold { name, held };
        let entry = if now.contains(&hold.name) == held {
            hold.entry(
                &format!("Package {} is already set {}to be held.", hold.name, if held { "" } else { "not " }),
                false,
            )
        } else {
            hold.entry(&hold.make(&packages, cx.writer()?)?, true)
        };
        Ok((hold.name, entry))
    };
    selection.wanted(&*packages.database()?)?.into_iter().map(entry).collect()
}

/// Holds packages at the versions they have.
#[function("pkg.hold", lenient)]
fn hold(cx: &Scope, #[param(flatten)] selection: Selection) -> Result<Dict> {
    set_holds(cx, &selection, true)
}

/// Lifts the holds on packages.
#[function("pkg.unhold", lenient)]
fn unhold(cx: &Scope, #[param(flatten)] selection: Selection) -> Result<Dict> {
    set_holds(cx, &selection, false)
}
