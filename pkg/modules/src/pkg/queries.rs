//! The execution functions that ask about packages.

use zester_host::packages::{Kind, Package, Status, Transaction, check_name};
use zester_pattern::glob;
use zester_state::Function;
use zester_state::prelude::*;

use super::packages::{Packages, Tuning};

/// One name gets its answer alone, and several a mapping.
fn by_name(answers: Dict, is_one_name: bool) -> Value {
    match answers.values().next() {
        Some(answer) if is_one_name => answer,
        _ => answers.into(),
    }
}

fn versions(versions: &[String], as_list: bool) -> Value {
    if as_list { versions.iter().collect() } else { versions.join(",").into() }
}

fn checked(names: &[String]) -> Result<Vec<&str>> {
    names.iter().map(|name| Ok(check_name(name).map(|()| name.as_str())?)).collect()
}

/// The installed version of each package, or an empty string. A name may be a glob.
#[function("pkg.version", lenient, no_effect = "saltenv use_context")]
fn version(
    cx: &Context,
    /// The packages.
    #[param(variadic)]
    names: Vec<String>,
    /// Give a list of versions for each.
    #[param(default)]
    versions_as_list: bool,
) -> Result<Value> {
    let (database, answers) = (cx.host.package_manager()?.database(&cx.host)?, Dict::new());
    for name in &names {
        let is_match =
            |(known, package): &(&String, &Package)| glob::matches(name, known) && !package.installed().is_empty();
        let found = match name.contains('*') {
            true => database.packages.iter().filter(is_match).collect(),
            false => vec![(name, database.get(name))],
        };
        answers.extend(found.into_iter().map(|(name, it)| (name.into(), versions(it.installed(), versions_as_list))));
    }
    Ok(by_name(answers, matches!(&names[..], [name] if !name.contains('*'))))
}

/// Every installed package with its version.
#[function("pkg.list_pkgs", lenient, unsupported = "attr purge_desired", no_effect = "saltenv use_context")]
fn list_pkgs(
    cx: &Context,
    /// Give a list of versions for each.
    #[param(default)]
    versions_as_list: bool,
    /// List the packages that are removed but not purged.
    #[param(default)]
    removed: bool,
) -> Result<Dict> {
    let database = cx.host.package_manager()?.database(&cx.host)?;
    let status = if removed { Status::ConfigurationOnly } else { Status::Installed };
    let listed = database.packages.iter().filter(|(_, package)| package.status == status);
    Ok(listed.map(|(name, package)| (name, versions(&package.versions, versions_as_list))).collect())
}

/// The version that each package would be installed or upgraded to, or an empty string if there is none.
#[function("pkg.latest_version", lenient)]
fn latest_version(
    cx: &Context,
    /// The packages.
    #[param(variadic)]
    names: Vec<String>,
    /// Give the version even if it is the installed one.
    #[param(default)]
    show_installed: bool,
    #[param(flatten)] tuning: Tuning,
) -> Result<Value> {
    if names.is_empty() {
        return Ok("".into());
    }
    let packages = Packages::new(cx, &tuning)?;
    packages.refresh(true)?;
    let (database, offers, absent) = (packages.database()?, packages.offers(&checked(&names)?)?, Package::default());
    let latest = |name: &String| {
        let package = if show_installed { &absent } else { database.get(name) };
        (name.clone(), packages.upgrade_for(package, offers.get(database.normalize(name))).unwrap_or_default())
    };
    Ok(by_name(names.iter().map(latest).collect(), names.len() == 1))
}

pub const AVAILABLE_VERSION: Function = Function { name: "pkg.available_version", ..LATEST_VERSION };

/// Whether a repository has a later version of a package.
#[function("pkg.upgrade_available", lenient)]
fn upgrade_available(
    cx: &Context,
    /// The package.
    name: String,
    #[param(flatten)] tuning: Tuning,
) -> Result<bool> {
    Ok(latest_version(cx, vec![name], false, tuning)?.is_true())
}

/// The versions that the repositories have of each package, newest first.
#[function("pkg.list_repo_pkgs", lenient, unsupported = "byrepo")]
fn list_repo_pkgs(
    cx: &Context,
    /// The packages, or globs.
    #[param(variadic)]
    args: Vec<String>,
    #[param(flatten)] tuning: Tuning,
) -> Result<Dict> {
    let names = if args.is_empty() { vec!["*"] } else { checked(&args)? };
    let offers = Packages::new(cx, &tuning)?.offers(&names)?.into_iter();
    Ok(offers.filter(|(_, offer)| !offer.versions.is_empty()).map(|(name, offer)| (name, offer.versions)).collect())
}

/// The packages that an upgrade would install, each with its new version.
#[function("pkg.list_upgrades", lenient)]
fn list_upgrades(
    cx: &Context,
    #[param(flatten)] tuning: Tuning,
    /// apt: count upgrades that have to add or remove packages.
    #[param(default = true)]
    dist_upgrade: bool,
) -> Result<Dict> {
    let mut packages = Packages::new(cx, &tuning)?;
    packages.options.dist_upgrade = dist_upgrade && packages.manager.kind() == Kind::Apt;
    packages.refresh(true)?;
    let plan = packages.simulate(&Transaction::Upgrade(Vec::new()))?;
    Ok(plan.iter().filter_map(|change| Some((&change.name, change.new.installed().last()?))).collect())
}

/// The names of the held packages.
#[function("pkg.list_holds")]
fn list_holds(cx: &Context) -> Result<Value> {
    Ok(cx.host.package_manager()?.held(&cx.host)?.into_iter().collect())
}

/// Compares two versions as the package manager does: -1, 0 or 1.
#[function("pkg.version_cmp", lenient)]
fn version_cmp(
    cx: &Context,
    /// The first version.
    pkg1: String,
    /// The second version.
    pkg2: String,
    /// Compare them without their epochs.
    #[param(default)]
    ignore_epoch: bool,
) -> Result<i32> {
    let [left, right] =
        [&pkg1, &pkg2].map(|it| it.split_once(':').filter(|_| ignore_epoch).map_or(&**it, |(_, rest)| rest));
    Ok(cx.host.package_manager()?.compare(left, right) as i32)
}

/// A package's name without the host's own architecture.
#[function("pkg.normalize_name")]
fn normalize_name(
    cx: &Context,
    /// The package.
    name: String,
) -> Result<String> {
    Ok(cx.host.package_manager()?.database(&cx.host)?.normalize(&name).to_owned())
}

/// The package that each file belongs to, or an empty string.
#[function("pkg.owner", lenient)]
fn owner(
    cx: &Context,
    /// The files.
    #[param(variadic)]
    paths: Vec<String>,
) -> Result<Value> {
    let manager = cx.host.package_manager()?;
    let owners = paths.iter().map(|path| Ok((path, manager.owner(&cx.host, path)?.unwrap_or_default())));
    Ok(by_name(owners.collect::<Result<_>>()?, paths.len() == 1))
}
