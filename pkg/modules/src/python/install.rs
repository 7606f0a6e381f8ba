//! What the pip and virtualenv states share.

use std::path::{Path, PathBuf};

use super::pip::{Pip, Versions};
use zester_host::process::which;
use zester_state::prelude::*;

use zester_kit::source::{Fetched, Fetching, Source};

/// How pip is run, and where it gets packages.
#[derive(Params)]
pub struct Invocation {
    /// The account that runs it.
    pub user: Option<String>,
    /// The folder it runs in.
    cwd: Option<PathBuf>,
    /// Variables for its environment.
    #[param(default)]
    env_vars: Dict,
    /// The package index.
    index_url: Option<String>,
    /// Further indexes.
    #[param(default)]
    extra_index_url: Vec<String>,
    /// Folders or pages with archives.
    #[param(default)]
    find_links: Vec<String>,
    /// Use no index, only `find_links`.
    #[param(default)]
    no_index: bool,
    /// Hosts to trust without TLS.
    #[param(default)]
    trusted_host: Vec<String>,
    /// An HTTP proxy.
    proxy: Option<String>,
    /// A bundle of CA certificates.
    cert: Option<String>,
}

impl Invocation {
    /// `bin_env` is a virtual environment, a pip or a Python.
    pub fn pip(&self, bin_env: Option<&Path>) -> Pip {
        let module = |python: &Path| vec![python.to_string_lossy().into_owned(), "-m".to_owned(), "pip".to_owned()];
        let program = match bin_env {
            None => module(Path::new("python3")),
            Some(path) if path.is_dir() => module(&path.join("bin/python")),
            Some(path) if path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("python")) => {
                module(path)
            }
            Some(path) => vec![path.to_string_lossy().into_owned()],
        };
        // These may hold credentials, which the environment keeps out of the process list.
        let settings = [
            ("PIP_INDEX_URL", self.index_url.clone().unwrap_or_default()),
            ("PIP_EXTRA_INDEX_URL", self.extra_index_url.join(" ")),
            ("PIP_PROXY", self.proxy.clone().unwrap_or_default()),
            ("PIP_CERT", self.cert.clone().unwrap_or_default()),
        ];
        let settings =
            settings.into_iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| (name.to_owned(), value));
        let env =
            settings.chain(self.env_vars.iter().map(|(name, value)| (name.to_string(), value.to_string()))).collect();
        let mut sources: Vec<_> = self.find_links.iter().map(|link| format!("--find-links={link}")).collect();
        sources.extend(self.trusted_host.iter().map(|host| format!("--trusted-host={host}")));
        sources.extend(self.no_index.then(|| "--no-index".to_owned()));
        Pip { program, user: self.user.clone(), cwd: self.cwd.clone(), env, sources }
    }
}

pub fn is_available(pip: &Pip) -> bool {
    pip.program.first().is_some_and(|program| which(program).is_some())
}

/// The arguments of one `pip install`, with the files that they name.
#[derive(Default)]
pub struct Request {
    pub args: Vec<String>,
    _files: Vec<Fetched>,
}

impl Request {
    pub fn new(cx: &Context, packages: &[String], requirements: &[String], flags: &[(bool, &str)]) -> Result<Self> {
        let mut request = Self::default();
        request.args.extend(flags.iter().filter(|(is_on, _)| *is_on).map(|(_, flag)| (*flag).to_owned()));
        for requirement in requirements {
            let mut path = requirement.clone();
            if requirement.starts_with("salt://") {
                let file = Source::new(requirement).fetch(cx, &Fetching::UNVERIFIED)?;
                path = file.path().to_string_lossy().into_owned();
                request._files.push(file);
            }
            request.args.push(format!("--requirement={path}"));
        }
        request.args.extend(packages.iter().cloned());
        Ok(request)
    }

    /// What pip would install, or `None` if it cannot say. Unless it is upgrading, that needs no network.
    pub fn missing(&self, cx: &Context, pip: &Pip) -> Result<Option<Versions>> {
        let missing = pip.would_install(&cx.host, &self.args)?;
        if let Some(missing) = &missing {
            cx.note("packages", !missing.is_empty(), || ("not installed".into(), labels(missing).into()));
        }
        Ok(missing)
    }

    /// The packages that are new, or have another version.
    pub fn install(&self, host: Writer, pip: &Pip) -> Result<Versions> {
        let (output, before, mut after) = pip.change(host, "install", &self.args)?;
        after.retain(|name, version| before.get(name) != Some(version));
        output.checked().map_err(|error| Error::from(error).with_changes(marked(&after, "Installed")))?;
        Ok(after)
    }
}

pub fn labels(versions: &Versions) -> Vec<String> {
    versions.iter().map(|(name, version)| format!("{name}=={version}")).collect()
}

pub fn marked(versions: &Versions, mark: &str) -> Dict {
    labels(versions).into_iter().map(|label| (label, mark)).collect()
}
