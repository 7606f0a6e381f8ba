//! The host's own keys, and its users'.

use std::path::{Path, PathBuf};

use zester_kit::edit::Limit;
use zester_state::convert;
use zester_state::prelude::*;

const USUAL_KEYS: [&str; 4] = ["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];

/// Those given, or else all.
pub fn users(cx: &Context, given: &Value) -> Result<Vec<String>> {
    convert(
        "user",
        &if given.is_true() { given.clone() } else { cx.query("user.list_users", Vec::new(), &Dict::new())? },
    )
}

/// A private key is kept out of logs and the history.
fn key_in(cx: &Context, path: &Path) -> Result<Value> {
    let key = Value::from(String::from_utf8_lossy(&Limit::KEYS.read(&cx.host, path)?).trim());
    if path.extension().is_none_or(|ending| ending != "pub") {
        zester_value::secret::note_declared(&key);
    }
    Ok(key)
}

/// The host's keys, by their type: `rsa`, `rsa.pub` and so on.
#[function("ssh.host_keys")]
fn host_keys(
    cx: &Context,
    #[param(default = "/etc/ssh")] keydir: PathBuf,
    /// The private keys too.
    #[param(default = true)]
    private: bool,
    /// The certificates too.
    #[param(default = true)]
    certs: bool,
) -> Result<Dict> {
    let keys = Dict::new();
    for file in cx.host.list(&keydir)? {
        let parts = file.to_str().and_then(|name| name.strip_prefix("ssh_host_")?.rsplit_once("_key"));
        let Some((kind, ending)) = parts else { continue };
        if ending == ".pub" || (ending.is_empty() && private) || (ending == "-cert.pub" && certs) {
            keys.insert(format!("{kind}{ending}"), key_in(cx, &keydir.join(&file))?);
        }
    }
    Ok(keys)
}

/// The keys in each user's `~/.ssh`. The default is every user.
#[function("ssh.user_keys")]
fn user_keys(
    cx: &Context,
    #[param(default)] user: Value,
    /// One file of a public key, or `False` for none.
    #[param(default)]
    pubfile: Value,
    /// One file of a private key, or `False` for none.
    #[param(default)]
    prvfile: Value,
) -> Result<Dict> {
    let files = |given: &Value, ending| match given {
        Value::Bool(false) => Vec::new(),
        Value::None | Value::Bool(true) => USUAL_KEYS.map(|name| format!("{name}{ending}")).to_vec(),
        _ => vec![given.to_string()],
    };
    let (files, by_user) = ([files(&pubfile, ".pub"), files(&prvfile, "")].concat(), Dict::new());
    for name in users(cx, &user)? {
        let Some(account) = cx.host.user_named(&name)? else { continue };
        let paths = files.iter().map(|file| Path::new(&account.home).join(".ssh").join(file)).filter(|it| it.is_file());
        let keys = paths
            .map(|path| Ok((path.file_name().map(PathBuf::from), key_in(cx, &path)?)))
            .collect::<Result<Dict>>()?;
        by_user.extend((!keys.is_empty()).then(|| (name.into(), keys.into())));
    }
    Ok(by_user)
}
