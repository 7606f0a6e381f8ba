use std::path::{Path, PathBuf};

use zester_host::Host;
use zester_host::process::{Command, own_uid, which};
use zester_kit::files::path::{expand_glob, expand_home};
use zester_state::prelude::*;

use super::added::Manager;
use super::tool::{Packages, Tool, require_name};

/// Where a gem has files below its home, with `{}` for its name and version.
const PLACES: [&str; 6] =
    ["gems/{}", "specifications/{}.gemspec", "cache/{}.gem", "doc/{}", "build_info/{}.info", "extensions/*/*/{}"];

/// Which Ruby.
#[derive(Params)]
pub struct Ruby {
    /// The version, and gemset, to ask RVM or rbenv for.
    ruby: Option<String>,
    /// The account that runs `gem`.
    #[param(alias = "runas")]
    user: Option<String>,
    /// Another `gem` program. RVM and rbenv are then passed over.
    gem_bin: Option<String>,
}

impl Ruby {
    fn home(&self, cx: &Context) -> Result<PathBuf> {
        expand_home(cx, &format!("~{}", self.user.as_deref().unwrap_or_default()))
    }

    pub fn tool(&self, cx: &Context) -> Result<Tool> {
        let (user, home) = (self.user.as_deref(), self.home(cx)?);
        let root = |name: &str| match user {
            None | Some("root") if own_uid() == 0 => Path::new("/usr/local").join(name),
            _ => home.join(format!(".{name}")),
        };
        let chosen = cx.query("config.option", vec!["rbenv.root".into()], &Dict::new())?;
        let rbenv = PathBuf::from_arg(&chosen).filter(|_| chosen.is_true()).unwrap_or_else(|| root("rbenv"));
        let [rvm_program, rbenv_program] =
            [root("rvm").join("bin/rvm"), rbenv.join("bin/rbenv")].map(|it| it.to_string_lossy().into_owned());
        Ok(if let Some(program) = &self.gem_bin {
            Tool::new(program, user)
        } else if which(&rvm_program).is_some() {
            let args = [self.ruby.as_deref().unwrap_or("default"), "do", "gem"].map(Into::into).into();
            Tool { args, ..Tool::new(rvm_program, user) }
        } else if which(&rbenv_program).is_some() {
            let version = self.ruby.clone().map(|version| ("RBENV_VERSION".into(), version));
            let env = version.into_iter().chain([("RBENV_ROOT".into(), rbenv.to_string_lossy().into())]).collect();
            Tool { args: vec!["exec".into(), "gem".into()], env, ..Tool::new(rbenv_program, user) }
        } else {
            self.ruby.iter().for_each(|_| cx.warn("'ruby' has no effect, since neither RVM nor rbenv is installed"));
            Tool::new("gem", user)
        })
    }

    pub fn sources(&self, cx: &Context) -> Result<Vec<String>> {
        let listed = self.tool(cx)?.ask(&cx.host, &["sources", "--list"])?;
        Ok(listed.lines().filter(|line| !line.is_empty() && !line.starts_with("***")).map(Into::into).collect())
    }

    pub fn change_sources(&self, cx: &Context, host: Writer, verb: &str, url: &str) -> Result<String> {
        let (home, command) = (self.home(cx)?, self.tool(cx)?.command(["sources", &format!("--{verb}={url}")]));
        let files = [home.join(".gemrc"), home.join(".config/gem/gemrc")];
        // For its own site over plain HTTP it asks whether that is meant.
        Ok(host.guarding(&files, || host.run(&command.stdin("y\n")))?.checked()?.stdout.text())
    }
}

/// From lines such as `rake (13.0.6, default: 12.3.3, 1.0 x86_64-linux)`.
fn parse_list(text: &str) -> impl Iterator<Item = (&str, Vec<&str>)> {
    let parts = text.lines().filter_map(|line| line.strip_suffix(')')?.split_once(" ("));
    parts.map(|(name, versions)| (name, versions.split(", ").collect()))
}

pub fn versions(host: &Host, tool: &Tool) -> zester_host::Result<Packages> {
    let (listed, mut all) = (tool.ask(host, &["list", "--local"])?, Packages::new());
    for (name, versions) in parse_list(&listed) {
        let numbers = versions.iter().filter_map(|it| it.trim_start_matches("default: ").split(' ').next());
        all.extend(numbers.map(|version| (name.into(), version.into())));
    }
    Ok(all)
}

/// RubyGems puts them in the order of their dependencies.
pub fn removal(tool: &Tool, gems: &Packages, force: bool) -> Command {
    let dependents = if force { "--ignore-dependencies" } else { "--abort-on-dependent" };
    let command = tool.command(["uninstall", "--executables", "--all", dependents]);
    command.args(gems.iter().map(|(name, version)| format!("{name}:{version}")))
}

fn files(cx: &Context, tool: &Tool, gems: &Packages) -> Result<Vec<PathBuf>> {
    let (environment, mut files) = (tool.ask(&cx.host, &["environment"])?, Vec::new());
    let programs = environment.lines().find_map(|line| line.trim().strip_prefix("- EXECUTABLE DIRECTORY: "));
    for home in tool.ask(&cx.host, &["environment", "gempath"])?.split(':').map(Path::new) {
        // One that is built for a platform has that after its version.
        for full in gems.iter().flat_map(|(name, version)| ["", "-*"].map(|end| format!("{name}-{version}{end}"))) {
            let found = |place: &str| expand_glob(cx, &home.join(place.replace("{}", &full)));
            files.extend(PLACES.into_iter().flat_map(found));
            for program in ["gems/{}/bin/*", "gems/{}/exe/*"].into_iter().flat_map(found) {
                let folders = programs.map(PathBuf::from).into_iter().chain([home.join("bin")]);
                let wrappers = folders.filter_map(|folder| Some(folder.join(program.file_name()?)));
                files.extend(wrappers.filter(|path| cx.host.lstat(path).is_ok_and(|found| found.is_some())));
            }
        }
    }
    Ok(files)
}

/// Removes every version.
pub fn remove(cx: &Context, host: Writer, tool: &Tool, names: &[String]) -> Result<String> {
    let installed =
        || versions(&host, tool).map(|all| all.into_iter().filter(|(name, _)| names.contains(name)).collect());
    let doomed: Packages = installed()?;
    if doomed.is_empty() {
        return Ok(String::new());
    }
    let output = host.guarding(&files(cx, tool, &doomed)?, || host.run(&removal(tool, &doomed, false)))?.checked()?;
    // It ends well even where it keeps a gem, such as a default one.
    match installed()?.first() {
        Some((name, version)) => {
            Err(Error::new(format_args!("gem left {name} {version}: {}", output.stdout.text())).at_verification())
        }
        None => Ok(output.stdout.text()),
    }
}

/// How a gem is installed.
#[derive(Params)]
pub struct Installing {
    /// A version, or a requirement such as `~> 1.2`.
    pub version: Option<String>,
    /// Make its RDoc pages.
    #[param(default)]
    rdoc: bool,
    /// Make its `ri` pages.
    #[param(default)]
    ri: bool,
    /// Take a pre-release too.
    #[param(default)]
    pre_releases: bool,
    /// An HTTP proxy.
    proxy: Option<String>,
    /// A further source to look in.
    source: Option<String>,
}

impl Installing {
    pub fn run(&self, host: Writer, tool: &Tool, names: Vec<String>) -> Result<String> {
        let pages: Vec<_> = [self.rdoc.then_some("rdoc"), self.ri.then_some("ri")].into_iter().flatten().collect();
        let options = [
            Some(if pages.is_empty() { "--no-document".into() } else { format!("--document={}", pages.join(",")) }),
            self.version.as_ref().map(|version| format!("--version={version}")),
            self.pre_releases.then(|| "--prerelease".into()),
            self.source.as_ref().map(|source| format!("--source={source}")),
        ];
        let mut command = tool.command(["install"]).args(&names).args(options.into_iter().flatten());
        // Its URL may hold a password.
        command
            .env
            .extend(self.proxy.iter().flat_map(|url| ["http_proxy", "https_proxy"].map(|it| (it.into(), url.into()))));
        Ok(Manager::Gem.install(host, tool, names, &command)?.stdout.text())
    }
}

/// Salt takes a list, or a string with spaces between them.
fn names(gems: &[String]) -> Result<Vec<String>> {
    let names: Vec<String> = gems.iter().flat_map(|gems| gems.split_whitespace()).map(Into::into).collect();
    require_name(&names.concat())?;
    names.iter().try_for_each(|name| require_name(name)).map(|()| names)
}

/// Installs gems.
#[function("gem.install")]
fn install(
    cx: &Scope,
    gems: Vec<String>,
    #[param(flatten)] ruby: Ruby,
    #[param(flatten)] how: Installing,
) -> Result<String> {
    how.run(cx.writer()?, &ruby.tool(cx)?, names(&gems)?)
}

/// Uninstalls every version of some gems.
#[function("gem.uninstall")]
fn uninstall(cx: &Scope, gems: Vec<String>, #[param(flatten)] ruby: Ruby) -> Result<String> {
    remove(cx, cx.writer()?, &ruby.tool(cx)?, &names(&gems)?)
}

/// Installs the latest version of some gems, beside those that are there.
#[function("gem.update")]
fn update(cx: &Scope, gems: Vec<String>, #[param(flatten)] ruby: Ruby) -> Result<String> {
    let (tool, names) = (ruby.tool(cx)?, names(&gems)?);
    let command = tool.command(["update", "--no-document"]).args(&names);
    Ok(Manager::Gem.install(cx.writer()?, &tool, names, &command)?.stdout.text())
}

/// Updates RubyGems itself, which is not revertible.
#[function("gem.update_system")]
fn update_system(cx: &Scope, #[param(default)] version: String, #[param(flatten)] ruby: Ruby) -> Result<String> {
    let (host, option) =
        (cx.writer()?, if version.is_empty() { "--system".into() } else { format!("--system={version}") });
    host.not_revertible("the update of RubyGems")?;
    Ok(host.run(&ruby.tool(cx)?.command(["update", &option]))?.checked()?.stdout.text())
}

/// The version of RubyGems.
#[function("gem.version")]
fn version(cx: &Context, #[param(flatten)] ruby: Ruby) -> Result<String> {
    Ok(ruby.tool(cx)?.ask(&cx.host, &["--version"])?)
}

/// The versions of each installed gem whose name starts so.
#[function("gem.list")]
fn list(cx: &Context, #[param(default)] prefix: String, #[param(flatten)] ruby: Ruby) -> Result<Dict> {
    Ok(parse_list(&ruby.tool(cx)?.ask(&cx.host, &["list", "--local"])?)
        .filter(|(name, _)| name.starts_with(&prefix))
        .collect())
}

/// The latest version of each gem that has a later one.
#[function("gem.list_upgrades")]
fn list_upgrades(cx: &Context, #[param(flatten)] ruby: Ruby) -> Result<Dict> {
    let outdated = ruby.tool(cx)?.ask(&cx.host, &["outdated"])?;
    Ok(parse_list(&outdated)
        .filter_map(|(name, versions)| Some((name, versions.last()?.split_once(" < ")?.1)))
        .collect())
}

/// Where gems come from.
#[function("gem.sources_list")]
fn sources_list(cx: &Context, #[param(flatten)] ruby: Ruby) -> Result<Vec<String>> {
    ruby.sources(cx)
}

/// Adds a source of gems.
#[function("gem.sources_add")]
fn sources_add(cx: &Scope, source_uri: String, #[param(flatten)] ruby: Ruby) -> Result<String> {
    ruby.change_sources(cx, cx.writer()?, "add", &source_uri)
}

/// Removes a source of gems.
#[function("gem.sources_remove")]
fn sources_remove(cx: &Scope, source_uri: String, #[param(flatten)] ruby: Ruby) -> Result<String> {
    ruby.change_sources(cx, cx.writer()?, "remove", &source_uri)
}
