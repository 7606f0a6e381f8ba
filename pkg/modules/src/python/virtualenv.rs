use std::path::PathBuf;

use zester_host::files::Attributes;
use zester_host::process::{Command, which};
use zester_state::prelude::*;

use super::install::{Invocation, Request, labels};

/// Makes a Python virtual environment, and installs packages in it.
#[derive(Params)]
#[params(
    lenient,
    unsupported = "extra_search_dir never_download use_wheel no_use_wheel pip_download pip_download_cache \
        pip_exists_action pip_cache_dir process_dependency_links no_binary",
    no_effect = "use_vt distribute no_chown"
)]
pub struct Managed {
    /// The environment's folder.
    name: PathBuf,
    /// The program that makes it. The default is `virtualenv` if that is installed, else Python's `venv`.
    venv_bin: Option<String>,
    /// The Python that it is for.
    python: Option<String>,
    /// Let it see the system's packages.
    #[param(default)]
    system_site_packages: bool,
    /// Empty it and make it again, on every run.
    #[param(default)]
    clear: bool,
    /// Its name in a shell's prompt.
    prompt: Option<String>,
    /// Requirements files, on the host or as `salt://` URLs.
    #[param(default)]
    requirements: Vec<String>,
    /// Packages to install.
    #[param(default)]
    pip_pkgs: Vec<String>,
    /// Install the newest versions.
    #[param(default)]
    pip_upgrade: bool,
    /// Install over what is there already.
    #[param(default)]
    pip_ignore_installed: bool,
    /// Keep no cache.
    #[param(default)]
    pip_no_cache_dir: bool,
    /// Leave out dependencies.
    #[param(default)]
    no_deps: bool,
    /// Allow pre-releases.
    #[param(default)]
    pre_releases: bool,
    #[param(flatten)]
    invocation: Invocation,
}

pub struct Change {
    creates: bool,
    request: Option<Request>,
}

impl Managed {
    fn request(&self, cx: &Context) -> Result<Option<Request>> {
        let flags = [
            (self.pip_upgrade, "--upgrade"),
            (self.pip_ignore_installed, "--ignore-installed"),
            (self.pip_no_cache_dir, "--no-cache-dir"),
            (self.no_deps, "--no-deps"),
            (self.pre_releases, "--pre"),
        ];
        let wants_packages = !self.pip_pkgs.is_empty() || !self.requirements.is_empty();
        wants_packages.then(|| Request::new(cx, &self.pip_pkgs, &self.requirements, &flags)).transpose()
    }

    fn creation(&self) -> Command {
        let installed = || which("virtualenv").map(|_| "virtualenv");
        let command = match self.venv_bin.as_deref().or_else(installed) {
            Some(python) if python.rsplit('/').next().is_some_and(|name| name.starts_with("python")) => {
                Command::new(python).args(["-m", "venv"])
            }
            None | Some("venv") => Command::new(self.python.as_deref().unwrap_or("python3")).args(["-m", "venv"]),
            Some(program) => Command::new(program).args(self.python.iter().map(|python| format!("--python={python}"))),
        };
        command
            .args(self.system_site_packages.then_some("--system-site-packages"))
            .args(self.clear.then_some("--clear"))
            .args(self.prompt.iter().map(|prompt| format!("--prompt={prompt}")))
            .arg(&self.name)
            .user(self.invocation.user.as_deref())
            .cwd("/")
    }
}

impl State for Managed {
    type Change = Change;

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        let name = self.name.display();
        if !self.name.is_absolute() {
            fail!("'{name}' is not an absolute path");
        }
        let request = self.request(cx)?;
        if cx.differs("exists", self.name.join("bin/python").exists(), true) || self.clear {
            let comment = format!("Virtualenv {name} is set to be {}", if self.clear { "cleared" } else { "created" });
            return Ok(Check::differs(Change { creates: true, request }, comment, dict! { "new" => &self.name })
                .foreseeing([Effect::Tree(self.name.clone())]));
        }
        let missing =
            request.as_ref().map(|request| request.missing(cx, &self.invocation.pip(Some(&self.name)))).transpose()?;
        let Some(missing) = missing.filter(|missing| missing.as_ref().is_none_or(|missing| !missing.is_empty())) else {
            return Ok(Check::holds("virtualenv exists"));
        };
        let changes = dict! { "packages" => dict! { "new" => labels(&missing.unwrap_or_default()) } };
        Ok(Check::differs(
            Change { creates: false, request },
            format!("Packages would be installed in {name}"),
            changes,
        )
        .foreseeing([Effect::Tree(self.name.clone())]))
    }

    fn apply(&self, change: Change, _: &Context, host: Writer) -> Result<Report> {
        let changes = Dict::new();
        if change.creates {
            if self.invocation.user.is_none() {
                host.make_parents(&self.name, Attributes::default())?;
            }
            let create = || host.run(&self.creation())?.checked();
            if self.name.exists() {
                host.guarding(&[&self.name], create)?
            } else {
                host.creating_tree(&self.name, create)?
            };
            let python = Command::new(self.name.join("bin/python").to_string_lossy())
                .arg("-V")
                .user(self.invocation.user.as_deref());
            changes.insert("new", host.ask(&python.only_reading())?.stdout.text());
        }
        if let Some(request) = change.request {
            let installed = request.install(host, &self.invocation.pip(Some(&self.name))).map_err(|error| {
                changes.extend(error.changes.iter().flat_map(Dict::iter));
                error.with_changes(changes.clone())
            })?;
            if !installed.is_empty() {
                changes.insert("packages", dict! { "new" => labels(&installed) });
            }
        }
        Ok(Report::new(if change.creates { "Created new virtualenv" } else { "virtualenv exists" }, changes))
    }
}
