//! The arguments that the `ssh_auth` states share, and the keys that they name.

use std::collections::HashMap;

use zester_state::prelude::*;

use super::key::{Key, split_word};
use super::keyring::{Keyring, NO_HOME};
use crate::accounts::arguments::Unsettable;
use zester_kit::edit::Limit;
use zester_kit::pending;

#[derive(Params)]
#[params(no_effect = "fingerprint_hash_type")]
pub struct Declaration {
    /// The user whose file it is.
    pub user: String,
    /// The key's type, unless the key is given as a whole line.
    #[param(default = "ssh-rsa")]
    enc: String,
    /// The key's comment, unless the key is given with one.
    #[param(default)]
    comment: String,
    /// A file of keys to use in place of the given one: a `salt://` URL or a path.
    pub source: Unsettable<String>,
    /// The key's options, such as `no-pty`, unless the key is given with some.
    #[param(default)]
    options: Vec<String>,
    /// The file, relative to the user's home or absolute. `%u`, `%U` and `%h` are filled in as sshd does.
    #[param(default = ".ssh/authorized_keys")]
    config: String,
}

impl Declaration {
    pub fn keyring(&self, cx: &Context) -> Result<Keyring> {
        Keyring::read(cx, &self.user, &self.config)
    }

    /// The file of a user that has to exist.
    pub fn keyring_to_fill(&self, cx: &Context) -> Result<Keyring> {
        let keyring = self.keyring(cx)?;
        if !keyring.has_user() && !pending::user(cx, &self.user) {
            fail!("{NO_HOME} User '{}' does not exist.", self.user);
        }
        Ok(keyring)
    }

    fn options(&self) -> String {
        self.options
            .iter()
            .map(|option| option.trim())
            .filter(|option| !option.is_empty())
            .collect::<Vec<_>>()
            .join(",")
    }

    /// `given` is a bare key, a key and a comment, or a whole line.
    pub fn key(&self, given: &str) -> Key {
        let mut key = Key::parse(given).unwrap_or_else(|| {
            let (blob, comment) = split_word(given.trim());
            Key { options: String::new(), kind: self.enc.clone(), blob: blob.into(), comment: comment.into() }
        });
        if key.options.is_empty() {
            key.options = self.options();
        }
        if key.comment.is_empty() {
            key.comment.clone_from(&self.comment);
        }
        key
    }

    /// Those in `source` if there is one, and otherwise the given one.
    pub fn keys(&self, cx: &Context, given: &str) -> Result<Vec<Key>> {
        let Some(source) = &self.source.0 else { return Ok(vec![self.key(given)]) };
        let cached = cx.query("cp.cache_file", vec![source.into()], &Dict::new())?;
        let Some(path) = cached.as_str() else {
            fail!("Failed to add the ssh key. Source file {source} is missing");
        };
        let (mut keys, mut places) = (Vec::<Key>::new(), HashMap::<String, usize>::new());
        for key in String::from_utf8_lossy(&Limit::KEYS.read(&cx.host, path.as_ref())?).lines().filter_map(Key::parse) {
            let options = if self.options.is_empty() { key.options.clone() } else { self.options() };
            // Of two lines with one key the last counts, or the file would never settle.
            match places.get(&key.blob).and_then(|at| keys.get_mut(*at)) {
                Some(earlier) => *earlier = Key { options, ..key },
                None if key.has_valid_blob() => {
                    places.insert(key.blob.clone(), keys.len());
                    keys.push(Key { options, ..key });
                }
                None => cx.warn(format!("A key in {source} is not valid base64, and is skipped.")),
            }
        }
        if keys.is_empty() {
            fail!("No keys detected in {source}. Is file properly formatted?");
        }
        Ok(keys)
    }

    /// What results call the key: its base64 text, or the state's name if the keys come from a file.
    pub fn label(&self, given: &str) -> String {
        if self.source.0.is_some() { given.to_owned() } else { self.key(given).blob }
    }
}
