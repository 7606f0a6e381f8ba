//! Reaching a remote repository.

use std::path::{Path, PathBuf};

use zester_host::files::Attributes;
use zester_state::prelude::*;

use super::tool::{Git, without_credentials};

#[derive(Params)]
pub struct Remote {
    /// The repository's URL.
    pub name: String,
    /// Where the checkout goes.
    pub target: PathBuf,
    /// The account that runs git.
    user: Option<String>,
    /// Private SSH keys on the host.
    #[param(default)]
    identity: Vec<String>,
    /// The user name for HTTPS.
    https_user: Option<String>,
    /// The password for HTTPS. It reaches git through the environment and is not stored.
    #[param(secret)]
    https_pass: Option<String>,
}

impl Remote {
    pub fn shown(&self) -> String {
        without_credentials(&self.name)
    }

    pub fn has_account(&self, cx: &Context) -> Result<bool> {
        Ok(self.user.as_ref().map_or(Ok(true), |user| cx.host.user_named(user).map(|found| found.is_some()))?)
    }

    pub fn git<'a>(&self, cx: &'a Context) -> Result<Git<'a>> {
        if !self.target.is_absolute() {
            fail!("target '{}' is not an absolute path", self.target.display());
        }
        let mut git = Git::new(cx, self.user.as_deref());
        if let Some(key) = self.identity.iter().find(|key| !key.starts_with('/') || key.contains('\'')) {
            fail!("the identity '{key}' must be an absolute path on the host");
        }
        let keys: String = self.identity.iter().map(|key| format!(" -i '{key}'")).collect();
        if !keys.is_empty() {
            git = git.env("GIT_SSH_COMMAND", &format!("ssh -o BatchMode=yes -o IdentitiesOnly=yes{keys}"));
        }
        if let Some(user) = &self.https_user {
            if !self.name.starts_with("https://") {
                fail!("Basic Auth only supported for HTTPS");
            }
            let token = openssl::base64::encode_block(
                format!("{user}:{}", self.https_pass.as_deref().unwrap_or("")).as_bytes(),
            );
            git = git.env("GIT_CONFIG_COUNT", "1").env("GIT_CONFIG_KEY_0", &format!("http.{}.extraHeader", self.name));
            git = git.env("GIT_CONFIG_VALUE_0", &format!("Authorization: Basic {token}"));
        }
        Ok(git)
    }

    pub fn is_cloned(&self, cx: &Context) -> Result<bool> {
        Ok(cx.host.stat(self.target.join(".git"))?.is_some())
    }

    pub fn target_is_occupied(&self, cx: &Context) -> Result<bool> {
        Ok(match cx.host.stat(&self.target)? {
            Some(found) if found.is_dir() => !cx.host.list(&self.target)?.is_empty(),
            found => found.is_some(),
        })
    }

    /// Journals the whole checkout around `work`.
    pub fn changing<T>(&self, host: Writer, work: impl FnOnce() -> zester_host::Result<T>) -> Result<T> {
        if self.user.is_none() {
            host.make_parents(&self.target, Attributes::default())?;
        }
        Ok(host.guarding(&[first_missing(&self.target)], work)?)
    }

    pub fn clone_with(&self, host: Writer, git: &Git, options: &[&str]) -> zester_host::Result<()> {
        git.run(host, &[&["clone"], options, &["--", &self.name, &self.target.to_string_lossy()]].concat())
    }
}

/// The topmost folder that git would make for `target`, or `target` if it is there.
fn first_missing(target: &Path) -> &Path {
    target.ancestors().take_while(|folder| !folder.exists()).last().unwrap_or(target)
}

/// A name that git cannot take for an option.
pub struct Ref(pub String);

impl FromArg for Ref {
    fn expected() -> String {
        "a branch, a tag or a commit".to_owned()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        String::from_arg(value).filter(|name| !name.is_empty() && !name.starts_with('-')).map(Self)
    }
}
