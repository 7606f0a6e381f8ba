//! The `shadow` execution functions.

use zester_host::accounts::{Ageing, crypt};
use zester_state::prelude::*;

use super::functions::{change, setter};
use super::password::{NO_PASSWORD, SecretText, is_real_hash};
use crate::accounts::HIDDEN_HASH;
use crate::accounts::arguments::Day;

/// Salt's names for the fields, in the order of [`Ageing::ALL`].
pub const AGEING_KEYS: [&str; 6] = ["lstchg", "min", "max", "warn", "inact", "expire"];

/// A user's password ageing. The hash is hidden; a lock (`!`) and markers such as `*` show.
#[function("shadow.info", unsupported = "root")]
fn info(cx: &Context, name: String) -> Result<Dict> {
    let table = cx.host.local_shadow()?;
    let Some(shadow) = table.named(&name) else {
        return Ok(["name", "passwd"].into_iter().chain(AGEING_KEYS).map(|key| (key, "")).collect());
    };
    let lock = if shadow.hash.starts_with('!') { "!" } else { "" };
    let shown = if is_real_hash(&shadow.hash) { format!("{lock}{HIDDEN_HASH}") } else { shadow.hash.to_string() };
    let info = dict! { "name" => name, "passwd" => shown };
    info.extend(AGEING_KEYS.into_iter().zip(Ageing::ALL).map(|(key, field)| (key.into(), shadow.days(field).into())));
    Ok(info)
}

/// The names in `/etc/shadow`, sorted.
#[function("shadow.list_users", unsupported = "root")]
fn list_users(cx: &Context) -> Result<Vec<String>> {
    let mut names: Vec<_> = cx.host.local_shadow()?.iter().map(|shadow| shadow.name.clone()).collect();
    names.sort_unstable();
    Ok(names)
}

/// What the password field holds while no password is set.
#[function("shadow.default_hash")]
fn default_hash(_: &Context) -> Result<&'static str> {
    Ok(NO_PASSWORD)
}

choices!(
    pub enum Algorithm {
        Md5 = "md5",
        Sha256 = "sha256",
        Sha512 = "sha512",
    }
);

/// Hashes a password, with a random salt by default.
#[function("shadow.gen_password")]
fn gen_password(
    _: &Context,
    #[param(secret)] password: SecretText,
    crypt_salt: Option<String>,
    #[param(default = "sha512")] algorithm: Algorithm,
) -> Result<String> {
    let method = match algorithm {
        Algorithm::Md5 => "1",
        Algorithm::Sha256 => "5",
        Algorithm::Sha512 => "6",
    };
    Ok(crypt::hash(&password.0, method, crypt_salt.as_deref())?.to_string())
}

/// Stores a password hash.
#[function("shadow.set_password", unsupported = "root", no_effect = "use_usermod")]
fn set_password(cx: &Scope, name: String, #[param(secret)] password: String) -> Result<bool> {
    change(cx, &name, dict! { "empty_password" => password.is_empty(), "password" => password })
}

/// Removes a user's password, so that none is needed to log in.
#[function("shadow.del_password", unsupported = "root")]
fn del_password(cx: &Scope, name: String) -> Result<bool> {
    change(cx, &name, dict! { "empty_password" => true })
}

/// Locks a user's password.
#[function("shadow.lock_password", unsupported = "root")]
fn lock_password(cx: &Scope, name: String) -> Result<bool> {
    change(cx, &name, dict! { "password_lock" => true })
}

/// Unlocks a user's password. False if there is no password to unlock.
#[function("shadow.unlock_password", unsupported = "root")]
fn unlock_password(cx: &Scope, name: String) -> Result<bool> {
    change(cx, &name, dict! { "password_lock" => false })?;
    Ok(cx.host.local_shadow()?.named(&name).is_some_and(|shadow| !shadow.hash.starts_with('!')))
}

/// Sets the day on which the account expires, as a date or counted from 1970; -1 for never.
#[function("shadow.set_expire", unsupported = "root")]
fn set_expire(cx: &Scope, name: String, expire: Day) -> Result<bool> {
    if expire.0 == 0 {
        fail!("an expiry of 0 is ambiguous; use 1 to expire the account, or -1 for never");
    }
    change(cx, &name, dict! { "expire" => expire })
}

setter!("Sets the last password change, as a date or days since 1970.", "shadow.set_date", set_date, date: Day, "date");
setter!("Sets the days between password changes.", "shadow.set_mindays", set_mindays, mindays: i64, "mindays");
setter!("Sets the days that a password lasts.", "shadow.set_maxdays", set_maxdays, maxdays: i64, "maxdays");
setter!("Sets the days of warning.", "shadow.set_warndays", set_warndays, warndays: i64, "warndays");
setter!("Sets the days of grace.", "shadow.set_inactdays", set_inactdays, inactdays: i64, "inactdays");
