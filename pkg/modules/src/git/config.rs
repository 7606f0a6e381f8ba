use std::path::PathBuf;

use zester_pattern::{Flags, Regex};
use zester_state::Mode;
use zester_state::prelude::*;

use super::tool::Git;

#[derive(Params)]
#[params(unsupported = "password output_encoding")]
struct Scope {
    /// The repository, unless `global` is set.
    repo: Option<PathBuf>,
    /// The account that runs git.
    user: Option<String>,
    /// The account's own settings, in place of a repository's.
    #[param(default)]
    global: bool,
}

impl Scope {
    fn git<'a>(&self, cx: &'a Context) -> Result<(Git<'a>, &'static str)> {
        let git = Git::new(cx, self.user.as_deref());
        match &self.repo {
            _ if self.global => Ok((git, "--global")),
            Some(repo) => Ok((git.inside(repo), "--local")),
            None => fail!("'repo' is required unless 'global' is set"),
        }
    }

    /// Every key and value.
    fn settings(&self, cx: &Context) -> Result<Vec<(String, String)>> {
        let lacks_account = self.user.as_ref().map(|user| cx.host.user_named(user)).transpose()? == Some(None);
        if lacks_account && cx.mode() != Mode::Apply {
            return Ok(Vec::new());
        }
        let (git, scope) = self.git(cx)?;
        let listing = git.query(&["config", scope, "--null", "--get-regexp", ""])?.unwrap_or_default();
        let entries = listing.split_terminator('\0').map(|entry| entry.split_once('\n').unwrap_or((entry, "")));
        Ok(entries.map(|(key, value)| (key.to_owned(), value.to_owned())).collect())
    }

    fn files(&self, cx: &Context) -> Result<Vec<PathBuf>> {
        if !self.global {
            return Ok(vec![PathBuf::from(self.git(cx)?.0.ask(&["rev-parse", "--absolute-git-dir"])?).join("config")]);
        }
        let home = match &self.user {
            Some(user) => cx.host.user_named(user)?.map(|user| user.home.into()),
            None => std::env::home_dir(),
        };
        let files = home.into_iter().flat_map(|home| [home.join(".gitconfig"), home.join(".config/git/config")]);
        Ok(files.filter(|file| file.parent().is_some_and(|folder| folder.is_dir())).collect())
    }

    /// Gives each key exactly these values.
    fn store(&self, cx: &Context, host: Writer, keys: &[(String, Vec<String>)]) -> Result<()> {
        let (git, scope) = self.git(cx)?;
        let files = self.files(cx)?.iter().map(|file| host.real_path(file)).collect::<zester_host::Result<Vec<_>>>()?;
        Ok(host.guarding(&files, || {
            keys.iter().try_for_each(|(key, values)| match values.split_first() {
                None => git.run(host, &["config", scope, "--unset-all", "--", key]),
                Some((first, more)) => {
                    git.run(host, &["config", scope, "--replace-all", "--", key, first])?;
                    more.iter().try_for_each(|value| git.run(host, &["config", scope, "--add", "--", key, value]))
                }
            })
        })?)
    }
}

/// Git lists the section and the variable in lower case, and keeps the case of what lies between.
fn canonical(key: &str) -> String {
    let last = key.split('.').count() - 1;
    let parts = key
        .split('.')
        .enumerate()
        .map(|(at, part)| if at == 0 || at == last { part.to_lowercase() } else { part.to_owned() });
    parts.collect::<Vec<_>>().join(".")
}

/// Gives a git setting a value, or several.
#[derive(Params)]
#[params(lenient)]
pub struct Set {
    /// The key, such as `user.email`.
    name: String,
    /// Its one value.
    value: Option<String>,
    /// Its values, in place of `value`.
    multivar: Option<Vec<String>>,
    #[param(flatten)]
    scope: Scope,
}

impl Set {
    fn values(&self) -> Result<Vec<String>> {
        match (&self.value, self.multivar.as_deref()) {
            (Some(value), None) => Ok(vec![value.clone()]),
            (None, Some([joined])) => Ok(joined.split(',').map(str::to_owned).collect()),
            (None, Some(values)) => Ok(values.to_vec()),
            _ => fail!("Exactly one of 'value' and 'multivar' is required"),
        }
    }
}

impl State for Set {
    type Change = Dict;

    fn check(&self, cx: &Context) -> Result<Check<Dict>> {
        let (key, wanted) = (canonical(&self.name), self.values()?);
        let found: Vec<_> =
            self.scope.settings(cx)?.into_iter().filter(|(it, _)| *it == key).map(|(_, value)| value).collect();
        if !cx.differs("value", found.clone(), wanted.clone()) {
            return Ok(Check::holds(format!("Key '{}' is already set", self.name)));
        }
        let changes =
            dict! { &self.name => dict! { "old" => Some(found).filter(|found| !found.is_empty()), "new" => wanted } };
        Ok(Check::differs(changes.clone(), format!("Key '{}' would be set", self.name), changes))
    }

    fn apply(&self, changes: Dict, cx: &Context, host: Writer) -> Result<Report> {
        self.scope.store(cx, host, &[(self.name.clone(), self.values()?)])?;
        Ok(Report::new(format!("Key '{}' was set", self.name), changes))
    }
}

/// Removes git settings.
#[derive(Params)]
#[params(lenient)]
pub struct Unset {
    /// A regular expression for the whole key.
    name: String,
    /// Remove only the values that match this.
    value_regex: Option<String>,
    /// Allow removing more than one value of a key.
    #[param(default)]
    all: bool,
    #[param(flatten)]
    scope: Scope,
}

impl State for Unset {
    /// The values that each key keeps, and the report's changes.
    type Change = (Vec<(String, Vec<String>)>, Dict);

    fn check(&self, cx: &Context) -> Result<Check<Self::Change>> {
        let key_pattern = Regex::new(&format!("(?i)^(?:{})$", self.name), Flags::default())?;
        let value_pattern = Regex::new(self.value_regex.as_deref().unwrap_or(""), Flags::default())?;
        let mut keys = std::collections::BTreeMap::<String, [Vec<String>; 2]>::new();
        for (key, value) in self.scope.settings(cx)? {
            if key_pattern.search(&key)?.is_some() {
                let goes = value_pattern.search(&value)?.is_some();
                keys.entry(key).or_default()[usize::from(goes)].push(value);
            }
        }
        keys.retain(|_, [_, going]| !going.is_empty());
        if !cx.differs("present", !keys.is_empty(), false) {
            return Ok(Check::holds("No matching keys are set"));
        }
        if let Some((key, _)) = keys.iter().find(|(_, [_, going])| going.len() > 1 && !self.all) {
            fail!("Multiple values of '{key}' match. Set 'all' to True to unset them.");
        }
        let changes: Dict = keys.iter().map(|(key, [_, going])| (key, dict! { "unset" => going.clone() })).collect();
        let comment = format!("{} key(s) would have value(s) unset", keys.len());
        Ok(Check::differs(
            (keys.into_iter().map(|(key, [kept, _])| (key, kept)).collect(), changes.clone()),
            comment,
            changes,
        ))
    }

    fn apply(&self, (keys, changes): Self::Change, cx: &Context, host: Writer) -> Result<Report> {
        self.scope.store(cx, host, &keys)?;
        Ok(Report::new(format!("{} key(s) had value(s) unset", keys.len()), changes))
    }
}
