//! The `ssh.*` functions for `authorized_keys`, which answer in Salt's words.

use openssl::base64::decode_block;
use zester_kit::by_state;
use zester_kit::source::Algorithm;
use zester_state::prelude::*;

use super::absent::Absent;
use super::declaration::Declaration;
use super::key::Key;
use super::keyring::Keyring;
use super::present::Present;
use crate::known_hosts::fingerprint;

#[derive(Params)]
struct File {
    /// The file, relative to the user's home or absolute.
    #[param(default = ".ssh/authorized_keys")]
    config: String,
    /// The hash of the fingerprints.
    #[param(default = "sha256")]
    fingerprint_hash_type: Algorithm,
}

/// Commas inside quotes separate nothing.
fn options_of(key: &Key) -> Value {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let separates = |letter: char| {
        is_quoted ^= letter == '"' && !is_escaped;
        is_escaped = letter == '\\';
        letter == ',' && !is_quoted
    };
    key.options.split(separates).filter(|option| !option.is_empty()).collect()
}

fn listed(cx: &Context, user: &str, file: &File) -> Result<Dict> {
    let describe = |key: &Key| {
        let fingerprint = fingerprint(&key.blob, file.fingerprint_hash_type.digest());
        let entry = dict! { "enc" => &key.kind, "comment" => &key.comment, "options" => options_of(key), "fingerprint" => fingerprint };
        (key.blob.clone(), entry)
    };
    Ok(Keyring::read(cx, user, &file.config)?.keys().filter(|key| key.has_valid_blob()).map(describe).collect())
}

/// The keys that may log in as a user. For a list of users, or for all, those of each who has any.
#[function("ssh.auth_keys")]
fn auth_keys(cx: &Context, #[param(default)] user: Value, #[param(flatten)] file: File) -> Result<Dict> {
    if user.is_true() && user.to_vec().is_none() {
        return listed(cx, &user.to_string(), &file);
    }
    let by_user = super::identities::users(cx, &user)?.into_iter().map(|user| Ok((listed(cx, &user, &file)?, user)));
    let by_user = by_user.collect::<Result<Vec<_>>>()?;
    Ok(by_user.into_iter().filter(|(keys, _)| !keys.is_empty()).map(|(keys, user)| (user, keys)).collect())
}

/// The arguments of the states. A `source` takes its environment in its URL.
fn arguments(user: &str, name: &str, config: &str, source: Option<(&str, Option<String>)>) -> Dict {
    let source = source.map(|(url, saltenv)| match saltenv {
        Some(saltenv) if url.starts_with("salt://") && !url.contains('?') => format!("{url}?saltenv={saltenv}"),
        _ => url.to_owned(),
    });
    dict! { "user" => user, "name" => name, "config" => config, "source" => source }
}

#[derive(Params)]
struct Line {
    #[param(default = "ssh-rsa")]
    enc: String,
    #[param(default)]
    comment: String,
    #[param(default)]
    options: Vec<String>,
}

impl Line {
    fn added_to(self, arguments: Dict) -> Dict {
        arguments.extend(dict! { "enc" => self.enc, "comment" => self.comment, "options" => self.options }.iter());
        arguments
    }
}

/// What each key that the arguments name would need.
fn needs(cx: &Context, function: &'static str, arguments: &Dict) -> Result<Dict> {
    let name = arguments.remove("name").unwrap_or_default().to_string();
    let declared: Declaration = by_state::declared(cx, function, arguments)?;
    let keyring = declared.keyring(cx)?;
    let need = |key: Key| {
        let key = key.checked()?;
        let listings: Vec<_> = keyring.keys().filter(|listed| listed.blob == key.blob).collect();
        let word = if listings.contains(&&key) {
            "exists"
        } else if listings.is_empty() {
            "add"
        } else {
            "update"
        };
        Ok((key.blob, word))
    };
    declared.keys(cx, &name)?.into_iter().map(need).collect()
}

/// Whether a user has this key as it is given: `exists`, `update` or `add`.
#[function("ssh.check_key", no_effect = "cache_keys fingerprint_hash_type")]
fn check_key(
    cx: &Context,
    user: String,
    key: String,
    #[param(flatten)] line: Line,
    #[param(default = ".ssh/authorized_keys")] config: String,
) -> Result<Option<Value>> {
    Ok(needs(cx, "ssh.check_key", &line.added_to(arguments(&user, &key, &config, None)))?.values().next())
}

#[derive(Params)]
#[params(no_effect = "fingerprint_hash_type")]
struct FromFile {
    user: String,
    /// A file of keys: a `salt://` URL or a path.
    source: String,
    #[param(default = ".ssh/authorized_keys")]
    config: String,
    saltenv: Option<String>,
}

impl FromFile {
    fn arguments(self) -> Dict {
        arguments(&self.user, &self.source, &self.config, Some((&self.source, self.saltenv)))
    }
}

/// `ssh.check_key` for each key in a file.
#[function("ssh.check_key_file")]
fn check_key_file(cx: &Context, #[param(flatten)] file: FromFile) -> Result<Dict> {
    needs(cx, "ssh.check_key_file", &file.arguments())
}

fn set(cx: &Scope, function: &'static str, arguments: &Dict) -> Result<&'static str> {
    let Some(report) = by_state::run::<Present>(cx, function, arguments)? else { return Ok("no change") };
    Ok(if report.changes.values().any(|word| word == "Updated") { "replace" } else { "new" })
}

/// Lets a key log in as a user: `new`, `replace` or `no change`.
#[function("ssh.set_auth_key", no_effect = "cache_keys fingerprint_hash_type")]
fn set_auth_key(
    cx: &Scope,
    user: String,
    key: String,
    #[param(flatten)] line: Line,
    #[param(default = ".ssh/authorized_keys")] config: String,
) -> Result<&'static str> {
    if decode_block(&key).is_err() || key.contains(char::is_whitespace) {
        cx.set_retcode(1);
        return Ok(if key.contains(char::is_whitespace) { "invalid" } else { "Invalid public key" });
    }
    set(cx, "ssh.set_auth_key", &line.added_to(arguments(&user, &key, &config, None)))
}

/// `ssh.set_auth_key` for each key in a file.
#[function("ssh.set_auth_key_from_file")]
fn set_auth_key_from_file(
    cx: &Scope,
    #[param(flatten)] file: FromFile,
    #[param(default)] options: Vec<String>,
) -> Result<&'static str> {
    let arguments = file.arguments();
    arguments.insert("options", options);
    set(cx, "ssh.set_auth_key_from_file", &arguments)
}

fn remove(cx: &Scope, function: &'static str, arguments: &Dict) -> Result<&'static str> {
    Ok(by_state::run::<Absent>(cx, function, arguments)?.map_or("Key not present", |_| "Key removed"))
}

/// Keeps a key from logging in as a user: `Key removed` or `Key not present`.
#[function("ssh.rm_auth_key")]
fn rm_auth_key(cx: &Scope, user: String, key: String, #[param(flatten)] file: File) -> Result<&'static str> {
    remove(cx, "ssh.rm_auth_key", &arguments(&user, &key, &file.config, None))
}

/// `ssh.rm_auth_key` for each key in a file.
#[function("ssh.rm_auth_key_from_file")]
fn rm_auth_key_from_file(cx: &Scope, #[param(flatten)] file: FromFile) -> Result<&'static str> {
    remove(cx, "ssh.rm_auth_key_from_file", &file.arguments())
}
