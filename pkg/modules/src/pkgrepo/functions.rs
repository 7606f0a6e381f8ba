use zester_kit::by_state;
use zester_state::prelude::*;

use super::absent::Absent;
use super::managed::Managed;
use super::{FileChange, apt_files, ppa, uses_apt, uses_zypper, yum_files};

/// As Salt gives it on zypper.
fn with_alias((alias, settings): (String, Dict)) -> (String, Dict) {
    let meaning = |value: Value| match value.as_str() {
        Some(flag @ ("0" | "1")) => (flag == "1").into(),
        Some("NONE") => Value::None,
        _ => value,
    };
    let described: Dict = settings.iter().map(|(key, value)| (key, meaning(value))).collect();
    described.insert("alias", &alias);
    (alias, described)
}

/// Every repository: by URI on apt, and by id on dnf and zypper.
#[function("pkg.list_repos", lenient, unsupported = "root basedir")]
fn list_repos(cx: &Context) -> Result<Dict> {
    if !uses_apt(cx)? {
        let files = yum_files::read_all(cx)?;
        let described = files.iter().flat_map(yum_files::RepoFile::described);
        return Ok(if uses_zypper(cx)? { described.map(with_alias).collect() } else { described.collect() });
    }
    let mut by_uri = std::collections::BTreeMap::<String, Vec<Dict>>::new();
    for file in apt_files::read_all(cx, None)? {
        for entry in file.entries() {
            by_uri.entry(entry.uri.clone()).or_default().push(entry.describe(file.path()));
        }
    }
    Ok(by_uri.into_iter().collect())
}

/// One repository, named as in `pkgrepo.managed`, or an empty mapping.
#[function("pkg.get_repo", lenient, unsupported = "root basedir")]
fn get_repo(
    cx: &Context,
    /// apt: the whole line. dnf and zypper: the repository's id.
    repo: String,
) -> Result<Value> {
    if !uses_apt(cx)? {
        return Ok(list_repos(cx)?.get(&repo).unwrap_or_else(|| Dict::new().into()));
    }
    let (wanted, files) = (ppa::entry_named(&repo)?, apt_files::read_all(cx, None)?);
    let found =
        files.iter().find_map(|file| Some(file.entries().find(|it| it.overlaps(&wanted))?.describe(file.path())));
    Ok(found.unwrap_or_default().into())
}

/// Adds a repository or changes it, and gives it as it then is.
#[function("pkg.mod_repo")]
fn mod_repo(
    cx: &Scope,
    /// apt: the whole line. dnf and zypper: the repository's id.
    repo: String,
    /// Those of `pkgrepo.managed`, with `name` for its `humanname`. An empty one removes a setting.
    #[param(rest)]
    arguments: Dict,
) -> Result<Value> {
    let is_apt = uses_apt(cx)?;
    arguments.remove("saltenv");
    let given_name = arguments.insert("name", &repo).or_else(|| arguments.get("humanname"));
    if !is_apt {
        // The state would put these two back to their defaults.
        let found = get_repo(cx, repo.clone())?;
        arguments.insert("humanname", given_name.or_else(|| found.get("name")));
        if !arguments.contains("enabled") && !arguments.contains("disabled") {
            arguments.insert("enabled", found.get("enabled"));
        }
    }
    by_state::run::<Managed>(cx, "pkg.mod_repo", &arguments)?;
    let left = get_repo(cx, repo.clone())?;
    Ok(match left.get("file") {
        _ if uses_zypper(cx)? => left,
        Some(file) if !is_apt => dict! { file => dict! { repo => left } }.into(),
        _ => dict! { repo => left }.into(),
    })
}

/// Removes a repository, and its file if nothing else is in it.
#[function("pkg.del_repo", lenient, unsupported = "root basedir ppa_auth")]
fn del_repo(
    cx: &Scope,
    /// apt: the whole line. dnf and zypper: the repository's id.
    repo: String,
) -> Result<Value> {
    let absent: Absent = by_state::declared(cx, "pkg.del_repo", &dict! { "name" => &repo })?;
    let Check::Differs(files, _) = absent.check(cx)? else { fail!("Repo {repo} doesn't exist") };
    let said = |file: &FileChange| match file {
        FileChange::Write { edit, .. } => format!("Repo '{repo}' has been removed from {}.", edit.path.display()),
        FileChange::Remove(path) => format!("File {} containing repo '{repo}' has been removed.", path.display()),
    };
    let message = files.iter().map(said).collect::<Vec<_>>().join("\n");
    absent.apply(files, cx, cx.writer()?)?;
    Ok(if uses_zypper(cx)? { dict! { repo => true, "message" => message }.into() } else { message.into() })
}
