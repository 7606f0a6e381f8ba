use std::path::PathBuf;

use zester_state::Mode;
use zester_state::prelude::*;

use super::install::{Invocation, Request, is_available, marked};

/// Installs Python packages with pip.
#[derive(Params)]
#[params(
    lenient,
    unsupported = "env log repo mirrors build target download download_cache source install_options global_options \
        no_install no_download use_wheel no_use_wheel allow_all_external allow_external allow_unverified \
        process_dependency_links no_binary cache_dir exists_action",
    no_effect = "use_vt no_chown"
)]
pub struct Installed {
    /// A requirement, such as `requests >= 2.31`. It is ignored if `pkgs` or `requirements` is given.
    name: String,
    /// Several requirements.
    #[param(default)]
    pkgs: Vec<String>,
    /// Requirements files, on the host or as `salt://` URLs.
    #[param(default)]
    requirements: Vec<String>,
    /// Projects to install in editable mode.
    #[param(default)]
    editable: Vec<String>,
    /// A virtual environment, a pip or a Python. The default is `python3`.
    #[param(alias = "pip_bin")]
    bin_env: Option<PathBuf>,
    /// Install the newest versions.
    #[param(default)]
    upgrade: bool,
    /// Install again what is there already.
    #[param(default)]
    force_reinstall: bool,
    /// Install over what is there already.
    #[param(default)]
    ignore_installed: bool,
    /// Leave out dependencies.
    #[param(default)]
    no_deps: bool,
    /// Allow pre-releases.
    #[param(default)]
    pre_releases: bool,
    /// Keep no cache.
    #[param(default)]
    no_cache_dir: bool,
    /// Seconds to wait for the network.
    timeout: Option<u32>,
    /// More arguments for `pip install`: words, or mappings from an option to its value.
    #[param(default)]
    extra_args: Vec<Value>,
    #[param(flatten)]
    invocation: Invocation,
}

impl Installed {
    fn request(&self, cx: &Context) -> Result<Request> {
        let names_one = self.pkgs.is_empty() && self.requirements.is_empty() && self.editable.is_empty();
        let packages = if names_one { std::slice::from_ref(&self.name) } else { &self.pkgs };
        let flags = [
            (self.upgrade, "--upgrade"),
            (self.force_reinstall, "--force-reinstall"),
            (self.ignore_installed, "--ignore-installed"),
            (self.no_deps, "--no-deps"),
            (self.pre_releases, "--pre"),
            (self.no_cache_dir, "--no-cache-dir"),
        ];
        let mut request = Request::new(cx, packages, &self.requirements, &flags)?;
        request.args.extend(self.editable.iter().map(|project| format!("--editable={project}")));
        request.args.extend(self.timeout.map(|seconds| format!("--timeout={seconds}")));
        for extra in &self.extra_args {
            match extra.as_dict() {
                Some(options) => request
                    .args
                    .extend(options.iter().flat_map(|(option, value)| [option.to_string(), value.to_string()])),
                None => request.args.push(extra.to_string()),
            }
        }
        Ok(request)
    }
}

impl State for Installed {
    /// The request, and the changes that pip foresees.
    type Change = (Request, Dict);

    fn check(&self, cx: &Context) -> Result<Check<Self::Change>> {
        let (pip, request) = (self.invocation.pip(self.bin_env.as_deref()), self.request(cx)?);
        let missing = match is_available(&pip) {
            true => request.missing(cx, &pip)?,
            false if cx.mode() == Mode::Apply => fail!("Could not find a `pip` binary: {}", pip.program.join(" ")),
            // An earlier state may be about to make the environment.
            false => None,
        };
        if missing.as_ref().is_some_and(|missing| missing.is_empty()) {
            return Ok(Check::holds("All specified packages are already installed"));
        }
        let changes = marked(&missing.unwrap_or_default(), "Installed");
        Ok(Check::differs(
            (request, changes.clone()),
            format!("Python package {} is set to be installed", self.name),
            changes,
        )
        .foreseeing([Effect::AnyPath]))
    }

    fn apply(&self, (request, foreseen): Self::Change, _: &Context, host: Writer) -> Result<Report> {
        let changes = marked(&request.install(host, &self.invocation.pip(self.bin_env.as_deref()))?, "Installed");
        // A package that was installed again keeps its version, so only pip's own forecast shows it.
        let reinstalls = self.force_reinstall || self.ignore_installed;
        Ok(Report::new(
            "All packages were successfully installed",
            if reinstalls && changes.is_empty() { foreseen } else { changes },
        ))
    }
}
