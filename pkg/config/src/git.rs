//! The git remotes of `gitfs_remotes` and of the `git` external pillar.

use std::path::PathBuf;
use std::time::Duration;

use zester_value::secret::Audience;
use zester_value::{Dict, Value, text};

use crate::Setting;
use crate::reader::Reader;

/// What a remote takes from `gitfs_NAME` or `git_pillar_NAME` unless it has its own.
const SHARED: &str = "base fallback root ssl_verify refspecs ref_types update_interval proxy depth \
    disable_saltenv_mapping user password pubkey privkey passphrase insecure_auth name all_saltenvs mountpoint";
const OF_GITFS: &str = "saltenv saltenv_whitelist saltenv_blacklist";
const OF_PILLAR: &str = "env";
const REFSPECS: [&str; 2] = ["+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefType {
    Branch,
    Tag,
    Sha,
}

/// How to fetch a repository. There is no `Debug`: it holds passwords.
#[derive(Clone, Default)]
pub struct GitOrigin {
    /// As written, so it may hold a password too.
    pub url: String,
    pub refspecs: Vec<String>,
    /// 0 for all of the history.
    pub depth: u32,
    pub update_interval: Duration,
    pub timeout: Duration,
    pub ssl_verify: bool,
    pub proxy: Option<String>,
    /// A user and a password, for HTTP.
    pub login: Option<(String, String)>,
    pub privkey: Option<PathBuf>,
    pub passphrase: Option<String>,
}

/// What differs for one environment of a gitfs remote.
#[derive(Clone, Default)]
pub struct SaltenvOverride {
    pub saltenv: String,
    pub reference: Option<String>,
    pub root: Option<String>,
    pub mountpoint: Option<String>,
}

#[derive(Clone, Default)]
pub struct GitRemote {
    /// As the settings name it, less any password.
    pub id: String,
    pub name: Option<String>,
    pub origin: GitOrigin,
    pub base: String,
    pub fallback: Option<String>,
    pub all_saltenvs: Option<String>,
    pub ref_types: Vec<RefType>,
    /// These two have no `/` at either end.
    pub root: String,
    pub mountpoint: String,

    /// For gitfs. The remote's own come before those of `gitfs_saltenv`.
    pub saltenvs: Vec<SaltenvOverride>,
    pub disable_saltenv_mapping: bool,
    pub whitelist: Vec<String>,
    pub blacklist: Vec<String>,

    /// For pillar. Either may be `__env__`.
    pub branch: String,
    pub env: Option<String>,
}

impl GitRemote {
    /// Whether this is its `name` or its URL.
    pub fn is_called(&self, name: &str) -> bool {
        self.name.as_deref() == Some(name) || self.origin.url == name
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Files,
    Pillar,
}

type Parsed<T> = Result<T, String>;

pub(crate) fn gitfs_remotes(reader: &mut Reader) -> Vec<GitRemote> {
    let listed = reader.raw().get("gitfs_remotes").unwrap_or_default();
    remotes(reader, "gitfs_remotes", &listed, Purpose::Files)
}

/// One list for each `git` in `ext_pillar`.
pub(crate) fn pillar_remotes(reader: &mut Reader) -> Vec<Vec<GitRemote>> {
    let entries = as_list(&reader.raw().get("ext_pillar").unwrap_or_default());
    let lists = entries.iter().filter_map(|entry| entry.get("git"));
    lists.map(|listed| remotes(reader, "ext_pillar", &listed, Purpose::Pillar)).collect()
}

/// The names of the settings that all remotes share.
pub(crate) fn setting_names() -> Vec<String> {
    let of = |prefix: &'static str, own: &'static str| {
        SHARED.split(' ').chain(own.split(' ')).map(move |name| format!("{prefix}_{name}"))
    };
    of("gitfs", OF_GITFS).chain(of("git_pillar", "env branch")).collect()
}

fn remotes(reader: &mut Reader, setting: &str, listed: &Value, purpose: Purpose) -> Vec<GitRemote> {
    let parsed: Parsed<Vec<_>> = as_list(listed).iter().map(|entry| remote(reader.raw(), entry, purpose)).collect();
    parsed.map_err(|problem| reader.refuse(setting, problem)).unwrap_or_default()
}

fn as_list(value: &Value) -> Vec<Value> {
    value.to_vec().unwrap_or_else(|| Vec::from_iter(value.is_true().then(|| value.clone())))
}

/// Salt writes a mapping as a list of mappings with one key each.
fn repacked(value: &Value) -> Option<Dict> {
    let parts = as_list(value).iter().map(|part| part.as_dict().cloned()).collect::<Option<Vec<_>>>()?;
    Some(parts.iter().flat_map(Dict::iter).collect())
}

fn remote(settings: &Dict, entry: &Value, purpose: Purpose) -> Parsed<GitRemote> {
    let (written, own) = match entry.as_dict().map(|entry| entry.iter().collect::<Vec<_>>()).as_deref() {
        Some([(written, own)]) => (written.clone(), repacked(own)),
        _ => (entry.clone(), Some(Dict::new())),
    };
    let written = written.as_str().ok_or("must list git remotes, each a URL with or without a list of options")?;
    let id = Audience::Record.mask(written).into_owned();
    let options = |own| Options { settings, own, purpose }.remote(written.trim(), &id);
    own.ok_or_else(|| "its options must be a list of `name: value`".to_owned())
        .and_then(options)
        .map_err(|problem| format!("has a fault at the remote '{id}': {problem}"))
}

struct Options<'a> {
    settings: &'a Dict,
    own: Dict,
    purpose: Purpose,
}

impl Options<'_> {
    fn remote(&self, written: &str, id: &str) -> Parsed<GitRemote> {
        self.check_names()?;
        let (branch, url) = match written.split_once(char::is_whitespace).filter(|_| self.purpose == Purpose::Pillar) {
            Some((branch, url)) => (branch.to_owned(), url.trim_start()),
            None => (self.text("branch")?.unwrap_or_else(|| "master".into()), written),
        };
        let mut saltenvs = overrides(&self.own.get("saltenv").unwrap_or_default())?;
        let own_base = saltenvs.iter().find(|it| it.saltenv == "base").and_then(|it| it.reference.clone());
        saltenvs.extend(overrides(&self.settings.get(&self.shared_name("saltenv")).unwrap_or_default())?);
        let folder = |name| self.text(name)?.map_or(Ok(String::new()), |path| folder(name, &path));
        Ok(GitRemote {
            id: id.to_owned(),
            name: self.text("name")?,
            origin: self.origin(url)?,
            base: own_base.or(self.text("base")?).unwrap_or_else(|| "master".into()),
            fallback: self.text("fallback")?,
            all_saltenvs: self.text("all_saltenvs")?,
            ref_types: self.ref_types()?,
            root: folder("root")?,
            mountpoint: folder("mountpoint")?,
            saltenvs,
            disable_saltenv_mapping: self.get("disable_saltenv_mapping")?.unwrap_or(false),
            whitelist: self.list("saltenv_whitelist")?.unwrap_or_default(),
            blacklist: self.list("saltenv_blacklist")?.unwrap_or_default(),
            branch,
            env: self.text("env")?,
        })
    }

    fn origin(&self, url: &str) -> Parsed<GitOrigin> {
        if url.is_empty() {
            return Err("it has no URL".into());
        }
        let timeout = self.settings.get("git_fetch_timeout").map(|given| typed("git_fetch_timeout", &given));
        Ok(GitOrigin {
            url: url.to_owned(),
            refspecs: self.list("refspecs")?.unwrap_or_else(|| REFSPECS.map(Into::into).into()),
            depth: self.get("depth")?.unwrap_or(0),
            update_interval: self.get("update_interval")?.unwrap_or(Duration::from_secs(60)),
            timeout: timeout.unwrap_or(Ok(Duration::from_secs(300)))?,
            ssl_verify: self.get("ssl_verify")?.unwrap_or(true),
            proxy: self.text("proxy")?,
            login: self.login(url)?,
            privkey: self.text("privkey")?.map(Into::into),
            passphrase: self.text("passphrase")?,
        })
    }

    fn login(&self, url: &str) -> Parsed<Option<(String, String)>> {
        let scheme = url.split_once("://").map(|(scheme, _)| scheme.to_lowercase()).unwrap_or_default();
        match (&*scheme, self.text("user")?, self.text("password")?) {
            ("http", Some(_), Some(_)) if self.get("insecure_auth")? != Some(true) => {
                Err("its password would be sent in the clear; use https, or set `insecure_auth`".into())
            }
            ("http" | "https", Some(user), Some(password)) => Ok(Some((user, password))),
            ("http" | "https", Some(_), None) | ("http" | "https", None, Some(_)) => {
                Err("it needs both `user` and `password`, or neither".into())
            }
            _ => Ok(None),
        }
    }

    fn ref_types(&self) -> Parsed<Vec<RefType>> {
        let parse = |name: &String| match &*name.to_lowercase() {
            "branch" => Ok(RefType::Branch),
            "tag" => Ok(RefType::Tag),
            "sha" => Ok(RefType::Sha),
            _ => Err(format!("`ref_types` may hold branch, tag and sha, not {name}")),
        };
        let all = || Ok(vec![RefType::Branch, RefType::Tag, RefType::Sha]);
        self.list("ref_types")?.map_or_else(all, |names| names.iter().map(parse).collect())
    }

    fn check_names(&self) -> Parsed<()> {
        let own = if self.purpose == Purpose::Files { OF_GITFS } else { OF_PILLAR };
        only_known(&self.own, &SHARED.split(' ').chain(own.split(' ')).collect::<Vec<_>>())
    }

    fn shared_name(&self, name: &str) -> String {
        format!("{}_{name}", if self.purpose == Purpose::Files { "gitfs" } else { "git_pillar" })
    }

    fn get<T: Setting>(&self, name: &str) -> Parsed<Option<T>> {
        let shared = self.shared_name(name);
        let given = self.own.get(name).map(|value| (name, value));
        let given = given.or_else(|| Some((&shared, self.settings.get(&shared)?)));
        given.filter(|(_, value)| !value.is_none()).map(|(name, value)| typed(name, &value)).transpose()
    }

    fn text(&self, name: &str) -> Parsed<Option<String>> {
        Ok(self.get::<Option<String>>(name)?.flatten())
    }

    /// A list, or one text with commas.
    fn list(&self, name: &str) -> Parsed<Option<Vec<String>>> {
        if let Ok(Some(text)) = self.get::<String>(name) {
            return Ok(Some(text.split(',').map(str::trim).filter(|it| !it.is_empty()).map(Into::into).collect()));
        }
        self.get(name)
    }
}

fn typed<T: Setting>(name: &str, value: &Value) -> Parsed<T> {
    T::parse(value).ok_or_else(|| format!("`{name}` must be {}", T::WANTED))
}

fn only_known(options: &Dict, known: &[&str]) -> Parsed<()> {
    let Some(name) = options.keys().map(|name| name.to_string()).find(|name| !known.contains(&&**name)) else {
        return Ok(());
    };
    Err(match text::nearest(&name, known) {
        Some(meant) => format!("there is no option `{name}`: did you mean `{meant}`?"),
        None => format!("there is no option `{name}`, only {}", known.join(", ")),
    })
}

fn folder(name: &str, path: &str) -> Parsed<String> {
    let parts: Vec<_> = path.trim_start_matches("salt://").split('/').filter(|it| !matches!(*it, "" | ".")).collect();
    if parts.contains(&"..") { Err(format!("`{name}` cannot hold `..`")) } else { Ok(parts.join("/")) }
}

fn overrides(listed: &Value) -> Parsed<Vec<SaltenvOverride>> {
    let malformed = "`saltenv` must list environments, each with a list of `ref`, `root` and `mountpoint`";
    let parse = |(saltenv, options): (Value, Value)| {
        let options = repacked(&options).ok_or(malformed)?;
        only_known(&options, &["ref", "root", "mountpoint"])?;
        let text = |name| options.get(name).map(|value| typed::<String>(name, &value)).transpose();
        let folder = |name| text(name)?.map(|path| folder(name, &path)).transpose();
        let (reference, root, mountpoint) = (text("ref")?, folder("root")?, folder("mountpoint")?);
        Ok(SaltenvOverride { saltenv: saltenv.to_string(), reference, root, mountpoint })
    };
    repacked(listed).ok_or(malformed)?.iter().map(parse).collect()
}
