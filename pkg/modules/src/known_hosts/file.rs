use std::path::{Path, PathBuf};

use openssl::base64::{decode_block, encode_block};
use openssl::hash::MessageDigest;
use openssl::pkey::PKey;
use openssl::sign::Signer;
use zester_host::files::{Attributes, Content, Links};
use zester_state::Mode;
use zester_state::prelude::*;

use super::key::Key;
use zester_kit::edit::{Edit, Limit, TextFile};

/// One host in one known_hosts file.
#[derive(Params)]
pub struct Listing {
    /// The host's name.
    pub name: String,
    /// Whose file. Without one it is the system's.
    user: Option<String>,
    /// The file, relative to the user's home.
    config: Option<PathBuf>,
    /// The SSH port.
    pub port: Option<u16>,
}

fn hashed(host: &str, salt: &[u8]) -> Result<String> {
    let mac = Signer::new(MessageDigest::sha1(), &*PKey::hmac(salt)?)?.sign_oneshot_to_vec(host.as_bytes())?;
    Ok(format!("|1|{}|{}", encode_block(salt), encode_block(&mac)))
}

fn hashed_afresh(host: &str) -> Result<String> {
    let mut salt = [0; 20];
    openssl::rand::rand_bytes(&mut salt)?;
    hashed(host, &salt)
}

/// A line for each name, hashed, as `ssh-keygen -H` leaves a file. Patterns cannot be hashed, and stay.
pub fn with_names_hashed(text: &str) -> Result<String> {
    let mut out = String::new();
    for line in text.split_inclusive('\n') {
        match Key::parse(line).filter(|(hosts, _)| !hosts.contains(['|', '*', '?', '!'])) {
            None => out.push_str(line),
            Some((hosts, _)) => {
                let key = line.trim_start().trim_start_matches(hosts).trim_start();
                for host in hosts.split(',').filter(|host| !host.is_empty()) {
                    out += &format!("{} {key}", hashed_afresh(&host.to_lowercase())?);
                }
            }
        }
    }
    Ok(out)
}

impl Listing {
    fn host(&self) -> String {
        self.port.filter(|port| *port != 22).map_or(self.name.clone(), |port| format!("[{}]:{port}", self.name))
    }

    pub fn shown_file(&self) -> PathBuf {
        let default = if self.user.is_some() { ".ssh/known_hosts" } else { "/etc/ssh/ssh_known_hosts" };
        self.config.clone().unwrap_or_else(|| default.into())
    }

    pub fn read(&self, cx: &Context) -> Result<TextFile> {
        if self.name.is_empty() || self.name.contains(char::is_whitespace) || self.name.starts_with(['#', '@']) {
            fail!("'{}' is not the name of a host", self.name);
        }
        let home = match (&self.user, self.user.as_ref().map(|user| cx.host.user_named(user)).transpose()?.flatten()) {
            (_, Some(user)) => user.home,
            // An earlier state may be about to make the account.
            (Some(_), None) if cx.mode() != Mode::Apply => "/nonexistent".to_owned(),
            (Some(user), None) => fail!("User {user} does not exist"),
            (None, None) if self.shown_file().is_absolute() => String::new(),
            (None, None) => fail!("If not specifying a \"user\", specify an absolute \"config\"."),
        };
        TextFile::read_within(&cx.host, &PathBuf::from(home).join(self.shown_file()), None, Limit::KEYS)
    }

    /// The line's key, if the line is about this host.
    pub fn key_in(&self, line: &str) -> Option<Key> {
        let ((hosts, key), host) = (Key::parse(line)?, self.host());
        let salt = hosts.strip_prefix("|1|").and_then(|rest| decode_block(rest.split('|').next()?).ok());
        let is_ours = salt.map_or_else(
            || hosts == host || hosts.split(',').any(|it| it == host),
            |salt| [&host, &host.to_lowercase()].iter().any(|host| hashed(host, &salt).is_ok_and(|it| it == hosts)),
        );
        is_ours.then_some(key)
    }

    pub fn line_for(&self, key: &Key, hides_host: bool) -> Result<String> {
        let host = if hides_host { hashed_afresh(&self.host())? } else { self.host() };
        Ok(format!("{host} {} {}\n", key.enc, key.base64))
    }

    pub fn described(&self, keys: &[Key]) -> Option<Vec<Dict>> {
        (!keys.is_empty()).then(|| keys.iter().map(|key| key.described(&self.name)).collect())
    }

    /// Writes `known_hosts.old` with the file's own owner and mode, as `ssh-keygen` does.
    pub fn back_up(&self, host: Writer, path: &Path, content: Content) -> Result<()> {
        let Some(found) = host.stat(path)? else { return Ok(()) };
        let attributes = Attributes { uid: Some(found.uid), gid: Some(found.gid), mode: Some(found.mode) };
        Ok(host.write_with(path.with_added_extension("old"), Links::NoFollow, content, attributes)?)
    }

    pub fn write(&self, host: Writer, edit: &Edit) -> Result<()> {
        let user = self.user.as_ref().map(|user| host.user_named(user)).transpose()?.flatten();
        let (uid, gid) = user.map(|user| (user.uid, user.gid)).unzip();
        host.make_parents(&edit.path, Attributes { uid, gid, mode: uid.and(Some(0o700)) })?;
        // Every user's ssh has to read the system's file.
        let mode = host.stat(&edit.path)?.is_none().then_some(if uid.is_some() { 0o600 } else { 0o644 });
        edit.write(host, Attributes { uid, gid, mode })
    }
}
