use std::path::{Path, PathBuf};

use zester_host::Host;
use zester_host::process::{Command, Output};
use zester_kit::arguments::Variables;
use zester_state::prelude::*;
use zester_value::json;

use super::added::Manager;
use super::tool::{Packages, Tool, require_name};

/// What npm changes in a project's folder.
const PROJECT_FILES: [&str; 4] = ["node_modules", "package.json", "package-lock.json", "npm-shrinkwrap.json"];
/// Each would ask the registry for something that nobody reads here.
const QUIET: [(&str, &str); 3] =
    [("npm_config_update_notifier", "false"), ("npm_config_audit", "false"), ("npm_config_fund", "false")];

pub struct Npm {
    pub tool: Tool,
    is_global: bool,
}

/// The packages at the top, by name. `npm ls` also fails where it only finds fault with them.
fn listing(host: &Host, command: Command) -> zester_host::Result<Dict> {
    let output = host.ask(&command.only_reading())?;
    let tree = json::load(&output.stdout.text()).unwrap_or_default();
    match tree.get("dependencies") {
        Some(Value::Dict(packages)) => Ok(packages),
        // A prefix has no `lib` before its first package.
        _ if tree.as_dict().is_some()
            && tree.get("error").is_none_or(|it| it.get("code").is_some_and(|it| it == "ENOENT")) =>
        {
            Ok(Dict::new())
        }
        _ => output.checked().map(|_| Dict::new()),
    }
}

pub fn versions(host: &Host, tool: &Tool, is_global: bool) -> zester_host::Result<Packages> {
    let listed = listing(host, tool.command(["ls", "--json", "--depth=0", &format!("--global={is_global}")]))?;
    Ok(listed.iter().filter_map(|(name, facts)| Some((name.to_string(), facts.get("version")?.to_string()))).collect())
}

/// What a user asks npm for.
pub enum Spec<'a> {
    /// A name, and a version, a range or a tag.
    Registry(&'a str, Option<&'a str>),
    Git,
    /// A folder, or an archive at a path or a URL.
    Packed,
}

impl<'a> Spec<'a> {
    pub fn of(given: &'a str) -> Self {
        let at = given.char_indices().skip(1).find(|(_, letter)| *letter == '@').map(|(at, _)| at);
        let (name, version) = at.map_or((given, None), |at| (&given[..at], Some(&given[at + 1..])));
        let is_packed = given.starts_with(['/', '.', '~']) || given.starts_with("file:") || given.ends_with(".tgz");
        if given.starts_with("git") && name.contains(':')
            || given.split('#').next().is_some_and(|it| it.ends_with(".git"))
        {
            Self::Git
        } else if is_packed || name.contains("://") {
            Self::Packed
        } else if name.contains(':') || (name.contains('/') && !name.starts_with('@')) {
            Self::Git
        } else {
            Self::Registry(name.trim(), version.map(str::trim))
        }
    }
}

impl Npm {
    /// Without a folder, the packages are the global ones.
    pub fn new(folder: Option<&str>, user: Option<&str>, env: &Variables, registry: Option<&str>) -> Self {
        let (folder, mut tool) = (folder.filter(|folder| !folder.is_empty()), Tool::new("npm", user));
        tool.env.extend(QUIET.map(|(name, value)| (name.into(), value.into())).into_iter().chain(env.0.clone()));
        // Its URL may hold a token.
        tool.env.extend(registry.map(|url| ("npm_config_registry".into(), url.into())));
        tool.folder = folder.unwrap_or("/").into();
        Self { tool, is_global: folder.is_none() }
    }

    fn command(&self, args: &[&str]) -> Command {
        self.tool.command(args).arg(format!("--global={}", self.is_global))
    }

    pub fn versions(&self, host: &Host) -> Result<Packages> {
        Ok(versions(host, &self.tool, self.is_global)?)
    }

    /// The name and version of what a spec stands for now.
    fn resolve(&self, host: &Host, spec: &str) -> Result<(String, String)> {
        let packed =
            json::load(&self.tool.ask(host, &["pack", "--dry-run", "--json", "--ignore-scripts", "--", spec])?)?;
        // Later releases give a mapping by name.
        let first = packed
            .to_vec()
            .unwrap_or_else(|| packed.as_dict().into_iter().flat_map(Dict::values).collect())
            .into_iter()
            .next();
        let field = |key| first.as_ref()?.get(key).map(|it| it.to_string());
        field("name").zip(field("version")).ok_or_else(|| Error::new(format_args!("npm cannot tell what {spec} is")))
    }

    pub fn is_satisfied(&self, host: &Host, installed: &Packages, spec: &str) -> Result<bool> {
        let top = |more: &[&str]| listing(host, self.command(&["ls", "--json", "--depth=0"]).arg("--").args(more));
        let is_tag = |wanted: &str| wanted.trim_start_matches(['v', 'x']).starts_with(char::is_alphabetic);
        Ok(match Spec::of(spec) {
            Spec::Registry(name, _) if !installed.iter().any(|(own, _)| own.eq_ignore_ascii_case(name)) => false,
            Spec::Registry(_, None) => true,
            Spec::Registry(name, Some(wanted)) if installed.contains(&(name.into(), wanted.into())) => true,
            Spec::Registry(name, Some(wanted)) if !is_tag(wanted) => top(&[spec])?.contains(name),
            // Resolving it would run its scripts.
            Spec::Git => {
                let repository = spec.trim_start_matches("git+").rsplit([':', '@']).next().unwrap_or(spec);
                let (repository, commit) = repository.split_once('#').unwrap_or((repository, ""));
                let is_from = |source: String| source.contains(repository) && source.contains(&format!("#{commit}"));
                top(&[])?.values().filter_map(|facts| facts.get("resolved")).any(|source| is_from(source.to_string()))
            }
            _ => installed.contains(&self.resolve(host, spec)?),
        })
    }

    /// What would change of a project, or of those of some global packages that are there.
    fn files(&self, host: &Host, names: &[String]) -> Result<Vec<PathBuf>> {
        let prefix = PathBuf::from(host.ask(&self.command(&["prefix"]).only_reading())?.checked()?.stdout.text());
        if !self.is_global {
            return Ok(PROJECT_FILES.map(|name| prefix.join(name)).into());
        }
        let mut files = Vec::new();
        for (name, folder) in names.iter().map(|name| (name, prefix.join("lib/node_modules").join(name))) {
            let Some(manifest) = host.read_if_present(folder.join("package.json"))? else { continue };
            let manifest = json::load(String::from_utf8_lossy(&manifest).trim_start_matches('\u{feff}'))?;
            let programs = match manifest.get("bin") {
                Some(Value::Dict(programs)) => programs.keys().map(|name| name.to_string()).collect(),
                only => Vec::from_iter(only.map(|_| name.clone())),
            };
            files.extend(programs.iter().filter_map(|it| Some(prefix.join("bin").join(Path::new(it).file_name()?))));
            files.push(folder);
        }
        Ok(files)
    }

    pub fn plan_installation(&self, host: &Host, specs: &[String]) -> Result<Output> {
        let command = self.command(&["install", "--json", "--dry-run", "--ignore-scripts"]).arg("--").args(specs);
        Ok(host.ask(&command.only_reading())?.checked()?)
    }

    /// Without specs it installs what the project needs.
    pub fn install(&self, host: Writer, specs: &[String]) -> Result<Output> {
        specs.iter().try_for_each(|spec| require_name(spec))?;
        let command = self.command(&["install", "--json"]).arg("--").args(specs);
        if !self.is_global {
            return Ok(host.guarding(&self.files(&host, &[])?, || host.run(&command))?.checked()?);
        } else if specs.is_empty() {
            fail!("npm.install needs a package, or the dir of a project");
        }
        let name = |spec: &String| match Spec::of(spec) {
            Spec::Registry(name, _) => Ok(name.to_owned()),
            _ => self.resolve(&host, spec).map(|(name, _)| name),
        };
        let names = specs.iter().map(name).collect::<Result<Vec<_>>>()?;
        Ok(host.guarding(&self.files(&host, &names)?, || Manager::Npm.install(host, &self.tool, names, &command))?)
    }

    pub fn uninstall(&self, host: Writer, name: &str) -> Result<()> {
        require_name(name)?;
        let Spec::Registry(name, _) = Spec::of(name) else { fail!("'{name}' is not the name of a package") };
        let command = self.command(&["uninstall"]).args(["--", name]);
        Ok(host.guarding(&self.files(&host, &[name.into()])?, || host.run(&command))?.checked().map(drop)?)
    }

    pub fn cached(&self, host: &Host, path: Option<&str>) -> Result<String> {
        Ok(self.tool.ask(host, &[&["cache", "ls", "--"], path.as_slice()].concat())?)
    }

    pub fn clean_cache(&self, host: Writer, keys: &[&str], force: bool) -> Result<()> {
        host.not_revertible("the cleaning of npm's cache")?;
        host.run(&self.tool.command(["cache", "clean", &format!("--force={force}"), "--"]).args(keys))?.checked()?;
        Ok(())
    }
}

/// Installs packages, or what a project needs, and gives npm's report.
#[function("npm.install", no_effect = "silent")]
#[expect(clippy::too_many_arguments, reason = "they are Salt's, in its order")]
fn install(
    cx: &Scope,
    pkg: Option<String>,
    #[param(default)] pkgs: Vec<String>,
    /// A project's folder. Without it, the packages are global.
    dir: Option<String>,
    runas: Option<String>,
    registry: Option<String>,
    #[param(default)] env: Variables,
    #[param(default)] dry_run: bool,
) -> Result<Value> {
    let (npm, specs) =
        (Npm::new(dir.as_deref(), runas.as_deref(), &env, registry.as_deref()), pkg.map_or(pkgs, |it| vec![it]));
    let output = if dry_run { npm.plan_installation(&cx.host, &specs)? } else { npm.install(cx.writer()?, &specs)? };
    Ok(report(&output))
}

/// Lines of npm or of a package's scripts may come before it.
pub fn report(output: &Output) -> Value {
    let text = output.stdout.text();
    let start = text.rfind("\n{").unwrap_or(0);
    json::load(&text[start..]).unwrap_or_else(|_| text.into())
}

/// Uninstalls a package.
#[function("npm.uninstall")]
fn uninstall(
    cx: &Scope,
    pkg: String,
    dir: Option<String>,
    runas: Option<String>,
    #[param(default)] env: Variables,
) -> Result<bool> {
    Npm::new(dir.as_deref(), runas.as_deref(), &env, None).uninstall(cx.writer()?, &pkg).map(|()| true)
}

/// The installed packages, by name.
#[function("npm.list")]
fn list(
    cx: &Context,
    pkg: Option<String>,
    dir: Option<String>,
    runas: Option<String>,
    #[param(default)] env: Variables,
    depth: Option<u32>,
) -> Result<Dict> {
    let command = Npm::new(dir.as_deref(), runas.as_deref(), &env, None).command(&["ls", "--json"]);
    Ok(listing(&cx.host, command.args(depth.map(|depth| format!("--depth={depth}"))).arg("--").args(pkg))?)
}

/// Removes one key from npm's cache, or with `force` all of it.
#[function("npm.cache_clean")]
fn cache_clean(
    cx: &Scope,
    path: Option<String>,
    runas: Option<String>,
    #[param(default)] env: Variables,
    #[param(default)] force: bool,
) -> Result<bool> {
    Npm::new(None, runas.as_deref(), &env, None)
        .clean_cache(cx.writer()?, path.as_deref().as_slice(), force)
        .map(|()| true)
}

/// The keys in npm's cache, one a line.
#[function("npm.cache_list")]
fn cache_list(
    cx: &Context,
    path: Option<String>,
    runas: Option<String>,
    #[param(default)] env: Variables,
) -> Result<String> {
    Npm::new(None, runas.as_deref(), &env, None).cached(&cx.host, path.as_deref())
}

/// Where npm's cache is.
#[function("npm.cache_path")]
fn cache_path(cx: &Context, runas: Option<String>, #[param(default)] env: Variables) -> Result<String> {
    Ok(Npm::new(None, runas.as_deref(), &env, None).tool.ask(&cx.host, &["config", "get", "cache"])?)
}
