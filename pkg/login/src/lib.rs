//! The backends of `external_auth`. They run in a child of the master, since PAM's modules can hang or crash.

mod apr1;
mod file;
mod pam;

use zester_config::MasterSettings;
use zester_wire::crypto::same_secret;
use zester_wire::operator::Password;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("PAM cannot be used: {0}")]
    Pam(String),
    #[error("{path}: {cause}")]
    File { path: String, cause: String },
    #[error("{0}")]
    Setting(String),
}

/// The user's groups, or `None` if the name or the password is wrong.
pub fn check(settings: &MasterSettings, login: &Password) -> Result<Option<Vec<String>>, Error> {
    let Password { eauth, username, password, .. } = login;
    let setting = |name| settings.raw.get(name).filter(|value| value.is_true()).map(|value| value.to_string());
    let options = settings.access.external_auth.get(eauth).and_then(|it| it.as_dict().cloned()).unwrap_or_default();
    let is_right = match eauth.as_str() {
        "auto" => true,
        "file" => file::accepts(&options, username, password)?,
        "pam" => pam::accepts(setting("auth.pam.service").as_deref().unwrap_or("login"), username, password)?,
        "sharedsecret" => {
            let secret = setting("sharedsecret").ok_or_else(|| Error::Setting("`sharedsecret` is not set".into()))?;
            same_secret(secret.as_bytes(), password.as_bytes())
        }
        other => return Err(Error::Setting(format!("the backend {other} is not supported"))),
    };
    Ok(is_right.then(|| if eauth == "pam" { groups_of(username) } else { Vec::new() }))
}

fn groups_of(name: &str) -> Vec<String> {
    let groups = uzers::get_user_by_name(name).and_then(|user| user.groups()).unwrap_or_default();
    groups.iter().map(|group| group.name().to_string_lossy().into_owned()).collect()
}
