//! Ubuntu's personal package archives.

use std::path::{Path, PathBuf};

use zester_state::prelude::*;
use zester_value::json;

use super::apt_entry::Entry;
use zester_kit::source::{Fetching, Source};

pub struct Ppa {
    owner: String,
    name: String,
    codename: String,
}

pub fn are_usable() -> bool {
    zester_host::facts::os::release().contains_key("UBUNTU_CODENAME")
}

impl Ppa {
    /// `None` unless `repo` is `ppa:owner/name`.
    pub fn named(repo: &str) -> Result<Option<Self>> {
        let Some(archive) = repo.strip_prefix("ppa:") else { return Ok(None) };
        let is_word =
            |word: &str| !word.is_empty() && word.chars().all(|it| it.is_ascii_alphanumeric() || "+-.".contains(it));
        let Some((owner, name)) = archive.split_once('/').filter(|(owner, name)| is_word(owner) && is_word(name))
        else {
            fail!("a PPA is written owner/name, and '{archive}' is not")
        };
        let Some(codename) = zester_host::facts::os::release().remove("UBUNTU_CODENAME") else {
            fail!("cannot parse \"ppa:\" style repo definitions: {repo}. PPAs are for Ubuntu and its derivatives")
        };
        Ok(Some(Self { owner: owner.to_owned(), name: name.to_owned(), codename }))
    }

    pub fn file(&self) -> PathBuf {
        Path::new(super::apt_files::FOLDER).join(format!("{}-{}-{}.list", self.owner, self.name, self.codename))
    }

    /// Asks Launchpad.
    pub fn fingerprint(&self, cx: &Context) -> Result<String> {
        let url = format!("https://api.launchpad.net/1.0/~{}/+archive/ubuntu/{}", self.owner, self.name);
        let archive = json::load(&String::from_utf8_lossy(&Source::new(url).read(cx, &Fetching::UNVERIFIED, None)?))?;
        match archive.get("signing_key_fingerprint").filter(Value::is_true) {
            Some(fingerprint) => Ok(fingerprint.to_string()),
            None => fail!("Launchpad names no signing key for {}/{}. Give a keyid", self.owner, self.name),
        }
    }
}

/// `name` as it is, or `ppa:owner/name` if there is a PPA.
pub fn repo_name(name: &str, ppa: Option<&str>) -> String {
    ppa.map_or_else(|| name.to_owned(), |ppa| format!("ppa:{}", ppa.trim_start_matches("ppa:")))
}

/// The source that a line, or `ppa:owner/name`, stands for.
pub fn entry_named(repo: &str) -> Result<Entry> {
    let line = Ppa::named(repo)?
        .map(|it| format!("deb http://ppa.launchpad.net/{}/{}/ubuntu {} main", it.owner, it.name, it.codename));
    Entry::from_line(line.as_deref().unwrap_or(repo)).ok_or_else(|| {
        Error::new(format_args!(
            "Name {repo} is not valid. This must be the complete repo entry as seen in the sources file"
        ))
    })
}
