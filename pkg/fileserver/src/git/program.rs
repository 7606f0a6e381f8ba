//! Running `git`. Credentials reach it through its environment alone.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use zester_config::GitOrigin;
use zester_host::Host;
use zester_host::process::{Command, Output};
use zester_value::secret::{Audience, MASK};

/// A git hook that calls for an update has these set for its own repository.
const OF_ANOTHER_REPOSITORY: &str = "GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_OBJECT_DIRECTORY GIT_COMMON_DIR \
    GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_QUARANTINE_PATH GIT_NAMESPACE GIT_SHALLOW_FILE GIT_GRAFT_FILE GIT_PREFIX";
const SETTINGS: [&str; 7] = [
    "core.hooksPath=/dev/null",
    "core.symlinks=true",
    "core.fsmonitor=",
    "core.sparseCheckout=false",
    "gc.autoDetach=false",
    "maintenance.autoDetach=false",
    // Git syncs a pack, and not single objects.
    "fetch.unpackLimit=1",
];
const CREDENTIAL_HELPER: &str =
    r#"!f() { test "$1" != get || printf 'username=%s\npassword=%s\n' "$ZESTER_GIT_USER" "$ZESTER_GIT_PASSWORD"; }; f"#;
/// It answers no other question, such as whether to trust a host.
pub(super) const ASKPASS: &str =
    "#!/bin/sh\ncase $1 in 'Enter passphrase'*) printf '%s\\n' \"$ZESTER_GIT_PASSPHRASE\" ;; *) exit 1 ;; esac\n";
const LONGEST_COMPLAINT: usize = 500;

/// A URL without the credentials that were written into it.
pub(super) struct Address {
    pub url: String,
    /// The scheme and the host, for a web URL.
    site: Option<String>,
    login: Option<(String, String)>,
}

impl Address {
    pub fn of(origin: &GitOrigin) -> Self {
        let is_web = |scheme: &str| matches!(&*scheme.to_lowercase(), "http" | "https");
        let Some((scheme, rest)) = origin.url.split_once("://").filter(|(scheme, _)| is_web(scheme)) else {
            return Self { url: origin.url.clone(), site: None, login: None };
        };
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let (written, host) = authority.rsplit_once('@').map_or((None, authority), |(who, host)| (Some(who), host));
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let site = format!("{scheme}://{host}");
        let login = written.map(|who| who.split_once(':').unwrap_or((who, "")));
        let login = login.map(|(user, password)| (decoded(user), decoded(password)));
        Self { url: format!("{site}{path}"), site: Some(site), login: origin.login.clone().or(login) }
    }
}

pub(super) fn git(repository: &Path, timeout: Duration) -> Command {
    let is_kept = |(name, _): &(OsString, _)| OF_ANOTHER_REPOSITORY.split_whitespace().all(|other| name != other);
    let command =
        Command { clean_env: true, env: std::env::vars_os().filter(is_kept).collect(), ..Command::new("git") };
    let command = command.env("LC_ALL", "C").env("GIT_DIR", repository).timeout(timeout);
    command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]))
}

/// `askpass` is a file that holds [`ASKPASS`].
pub(super) fn fetch(repository: &Path, origin: &GitOrigin, askpass: &Path) -> Command {
    let Address { url, site, login } = Address::of(origin);
    let mut command = git(repository, origin.timeout).env("GIT_TERMINAL_PROMPT", "0");
    command = command.env("SSH_ASKPASS", askpass).env("SSH_ASKPASS_REQUIRE", "force");
    if let (Some(site), Some((user, password))) = (site, login) {
        // A name alone, as in Bitbucket's URLs, leaves the password to the site's own helpers.
        let helpers = if password.is_empty() { [].as_slice() } else { &["-c", "credential.helper="] };
        command = command.args(helpers).args(["-c", &format!("credential.{site}.helper={CREDENTIAL_HELPER}")]);
        command = command.env("ZESTER_GIT_USER", user).env("ZESTER_GIT_PASSWORD", password);
    }
    if let Some(key) = &origin.privkey {
        let ssh = r#"ssh -o IdentitiesOnly=yes -i "$ZESTER_GIT_KEY""#;
        command = command.env("GIT_SSH_COMMAND", ssh).env("GIT_SSH_VARIANT", "ssh").env("ZESTER_GIT_KEY", key);
    }
    let optional = [
        ("ZESTER_GIT_PASSPHRASE", origin.passphrase.as_deref()),
        ("http_proxy", origin.proxy.as_deref()),
        ("https_proxy", origin.proxy.as_deref()),
        ("GIT_SSL_NO_VERIFY", (!origin.ssl_verify).then_some("true")),
    ];
    command.env.extend(optional.into_iter().filter_map(|(name, value)| Some((name.into(), value?.into()))));
    let command = command.args(["fetch", "--quiet", "--prune", "--no-recurse-submodules"]);
    let command = command.args((origin.depth > 0).then(|| format!("--depth={}", origin.depth)));
    command.args(["--", &url]).args(&origin.refspecs)
}

/// It changes nothing but our cache.
pub(super) fn run(command: Command) -> Result<Output, String> {
    Host::default().ask(&command.only_reading()).map_err(|error| error.to_string())
}

/// What it printed, or else its complaint on one line and without secrets.
pub(super) fn output(command: Command, origin: &GitOrigin) -> Result<String, String> {
    let output = run(command)?;
    if output.succeeded() && output.stdout.dropped == 0 {
        return Ok(output.stdout.text());
    }
    let secrets = [Address::of(origin).login.map(|(_, password)| password), origin.passphrase.clone()];
    let secrets = secrets.into_iter().flatten().filter(|secret| !secret.is_empty());
    let said = secrets.fold(output.stderr.text(), |said, secret| said.replace(&secret, MASK));
    let said = Audience::Record.mask(&said).split_whitespace().collect::<Vec<_>>().join(" ");
    let said: String = said.chars().filter(|letter| !letter.is_control()).take(LONGEST_COMPLAINT).collect();
    Err(format!("git {}{}{said}", output.exit, if said.is_empty() { "" } else { ": " }))
}
