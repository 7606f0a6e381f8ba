//! The settings from which shadow-utils fill in what they are not told.

use std::path::{Path, PathBuf};

const LOGIN_DEFS: [&str; 2] = ["/etc/login.defs", "/usr/etc/login.defs"];
const USERADD: [&str; 2] = ["/etc/default/useradd", "/usr/etc/default/useradd"];

fn setting(files: [&str; 2], key: &str) -> Option<String> {
    files.into_iter().find_map(|file| {
        let bytes = std::fs::read(file).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        let mut settings = text.lines().filter_map(|line| line.trim().split_once(['=', ' ', '\t']));
        settings.rfind(|(name, _)| *name == key).map(|(_, value)| value.trim().trim_matches('"').to_owned())
    })
}

fn is_on(files: [&str; 2], key: &str) -> bool {
    setting(files, key).is_some_and(|value| value.eq_ignore_ascii_case("yes"))
}

/// Whether a new user gets a group of its own name by default.
pub fn makes_private_groups() -> bool {
    is_on(LOGIN_DEFS, "USERGROUPS_ENAB")
}

pub(super) fn makes_mail_spools() -> bool {
    is_on(USERADD, "CREATE_MAIL_SPOOL")
}

pub fn home_of(user: &str) -> PathBuf {
    Path::new(setting(USERADD, "HOME").as_deref().unwrap_or("/home")).join(user)
}

pub(super) fn mail_spool_of(user: &str) -> PathBuf {
    Path::new(setting(LOGIN_DEFS, "MAIL_DIR").as_deref().unwrap_or("/var/mail")).join(user)
}
