//! Passwords in a file: plain fields, or Apache's `htpasswd` or `htdigest`.

use base64::prelude::{BASE64_STANDARD, Engine};
use openssl::hash::{MessageDigest, hash};
use zester_config::MAX_FILE;
use zester_host::accounts::crypt;
use zester_value::{Dict, file, text};
use zester_wire::crypto::{hex, same_secret};

use crate::{Error, apr1};

pub fn digest(name: &str, text: impl AsRef<[u8]>) -> Result<Vec<u8>, Error> {
    let unknown = || Error::Setting(format!("the hash {name} is not available"));
    let digest = hash(MessageDigest::from_name(name).ok_or_else(unknown)?, text.as_ref());
    Ok(digest.map_err(|_| unknown())?.to_vec())
}

pub fn accepts(options: &Dict, user: &str, password: &str) -> Result<bool, Error> {
    let option =
        |name: &str, default: &str| options.get(&format!("^{name}")).map_or(default.into(), |it| it.to_string());
    let required = |name| {
        Some(option(name, "")).filter(|it| !it.is_empty()).ok_or(Error::Setting(format!("`^{name}` is not set")))
    };
    let path = required("filename")?;
    let faulty = |cause: String| Error::File { path: path.clone(), cause };
    let bytes = file::read(path.as_ref(), MAX_FILE).map_err(|error| faulty(error.to_string()))?;
    let content = text::decode(&bytes).map_err(|error| faulty(error.discreet()))?;
    let mut lines =
        content.lines().map(str::trim).zip(1..).filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
    let is = |stored: &str, given: &str| !password.is_empty() && same_secret(stored.as_bytes(), given.as_bytes());
    match option("filetype", "text").to_lowercase().as_str() {
        "text" => {
            let place = |name, default| option(name, default).parse::<usize>().ok().and_then(|it| it.checked_sub(1));
            let Some((name_at, password_at)) = place("username_field", "1").zip(place("password_field", "2")) else {
                return Err(Error::Setting("`^username_field` and `^password_field` count from 1".into()));
            };
            let separator = option("field_separator", ":");
            let Some((line, number)) = lines.find(|(line, _)| line.split(&separator).nth(name_at) == Some(user)) else {
                return Ok(false);
            };
            let stored = line.split(&separator).nth(password_at);
            let stored = stored.ok_or_else(|| faulty(format!("line {number} has no field {}", password_at + 1)))?;
            Ok(match option("hashtype", "plaintext").as_str() {
                "plaintext" => is(stored, password),
                name => is(stored, &hex(&digest(name, password)?)),
            })
        }
        "htdigest" => {
            let start = format!("{user}:{}:", required("realm")?);
            let wanted = hex(&digest("md5", format!("{start}{password}"))?);
            Ok(lines.find_map(|(line, _)| line.strip_prefix(&start)).is_some_and(|stored| is(stored, &wanted)))
        }
        "htpasswd" => {
            let own = lines
                .find_map(|(line, number)| line.split_once(':').filter(|it| it.0 == user).map(|it| (it.1, number)));
            match own {
                None => Ok(false),
                Some((stored, _)) if stored.starts_with("{SHA}") => {
                    Ok(is(stored, &format!("{{SHA}}{}", BASE64_STANDARD.encode(digest("sha1", password)?))))
                }
                Some((stored, _)) if stored.starts_with(apr1::PREFIX) => Ok(is(stored, &apr1::hash(password, stored)?)),
                Some((stored, _)) if stored.starts_with('$') => {
                    Ok(!password.is_empty() && crypt::verifies(password, stored))
                }
                Some((_, number)) => {
                    Err(faulty(format!("line {number}: the hash's kind is not supported; use `htpasswd -B`")))
                }
            }
        }
        other => Err(Error::Setting(format!("`^filetype` must be text, htpasswd or htdigest, and not {other}"))),
    }
}
