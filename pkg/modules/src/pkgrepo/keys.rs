//! The keys that apt checks a repository's signature with. They are plain files, so `apt-key` is not needed.

use std::path::{Path, PathBuf};

use zester_host::process::Command;
use zester_state::prelude::*;

use super::apt_entry::Entry;
use super::ppa::Ppa;
use zester_kit::source::{Fetching, Source, fingerprint};

pub const TRUSTED: &str = "/etc/apt/trusted.gpg.d";
const ARMOUR: &str = "-----BEGIN PGP PUBLIC KEY BLOCK-----";

#[derive(Params)]
pub struct Key {
    /// apt: the path or URL of the signing key.
    key_url: Option<Source>,
    /// apt: the signing key itself.
    key_text: Option<String>,
    /// apt: the ids of signing keys to get from `keyserver`.
    #[param(default)]
    keyid: Vec<String>,
    /// apt: the server that has the keys.
    keyserver: Option<String>,
    /// apt: accept a `key_url` that starts with `http:`.
    #[param(default = true)]
    allow_insecure_key: bool,
}

/// Where a key is trusted for every repository.
pub fn trusted_file(name: &str) -> PathBuf {
    Path::new(TRUSTED).join(format!("zester-{}.gpg", name.trim_start_matches("0x").replace('/', "-")))
}

impl Key {
    /// Where the key belongs, if there is one: in the source's `signed-by` file, or else among the trusted keys.
    pub fn destination(&self, entry: &Entry, is_ppa: bool) -> Result<Option<PathBuf>> {
        match [self.key_url.is_some(), self.key_text.is_some(), !self.keyid.is_empty()].iter().filter(|it| **it).count()
        {
            0 if !is_ppa => return Ok(None),
            0 | 1 => {}
            _ => fail!("Give only one of \"key_url\", \"key_text\" and \"keyid\"."),
        }
        if !self.keyid.is_empty() && self.keyserver.is_none() && !is_ppa {
            fail!("both keyserver and keyid options required.");
        }
        if !self.allow_insecure_key && self.key_url.as_ref().is_some_and(|key| key.url.trim().starts_with("http:")) {
            fail!("Cannot have 'key_url' using http with 'allow_insecure_key' set to False");
        }
        let name = self.keyid.first().cloned().unwrap_or_else(|| fingerprint(&entry.uri).chars().take(16).collect());
        Ok(Some(
            entry.option("signed-by").filter(|it| it.starts_with('/')).map_or_else(|| trusted_file(&name), Into::into),
        ))
    }

    /// In the form that apt expects under that file's name.
    pub fn content(&self, cx: &Context, destination: &Path, ppa: Option<&Ppa>) -> Result<Vec<u8>> {
        let wants_armour = destination.extension().is_some_and(|ending| ending == "asc");
        let key = match (&self.key_url, &self.key_text, ppa) {
            (Some(source), ..) => source.fetch(cx, &Fetching::UNVERIFIED)?.read()?,
            (_, Some(text), _) => text.clone().into_bytes(),
            (.., Some(ppa)) if self.keyid.is_empty() => self.received(cx, &[ppa.fingerprint(cx)?])?,
            _ => self.received(cx, &self.keyid)?,
        };
        let armoured = str::from_utf8(&key).ok().filter(|text| text.contains(ARMOUR));
        let binary = armoured.map_or_else(|| Some(key.clone()), without_armour).unwrap_or_default();
        // The tag of a public key packet, in the old format and the new.
        if !matches!(binary.first(), Some(0x98..=0x9a | 0xc6)) {
            fail!("the key is not an OpenPGP public key");
        }
        if wants_armour && armoured.is_none() {
            fail!("the key is binary, so apt cannot read it as {}. End the name in .gpg", destination.display());
        }
        Ok(if wants_armour { key } else { binary })
    }

    /// gpg keeps only the keys that were asked for, whatever else the server sends.
    fn received(&self, cx: &Context, ids: &[String]) -> Result<Vec<u8>> {
        let home = cx.host.temporary_folder()?;
        let gpg = Command::new("gpg").args(["--batch", "--no-autostart", "--homedir"]).arg(home.path());
        let mut keys = Vec::new();
        for id in ids.iter().map(|id| id.trim_start_matches("0x").replace(' ', "")) {
            if id.len() < 8 || !id.bytes().all(|digit| digit.is_ascii_hexdigit()) {
                fail!("'{id}' is not the id of a key");
            }
            let server = web_address(self.keyserver.as_deref().unwrap_or("keyserver.ubuntu.com"));
            let answer = Source::new(format!("{server}/pks/lookup?op=get&options=mr&search=0x{id}"));
            cx.host.ask(
                &gpg.clone().arg("--import").stdin(answer.fetch(cx, &Fetching::UNVERIFIED)?.read()?).only_reading(),
            )?;
            let exported = cx
                .host
                .ask(&gpg.clone().args(["--armor", "--export", &format!("0x{id}")]).only_reading())?
                .stdout
                .bytes;
            if exported.is_empty() {
                fail!("{server} did not send the key {id}");
            }
            keys.extend(exported);
        }
        Ok(keys)
    }
}

fn web_address(keyserver: &str) -> String {
    let (scheme, place) = keyserver.trim_end_matches('/').split_once("://").unwrap_or(("", keyserver));
    match (scheme, place.contains(':')) {
        ("hkp", false) => format!("http://{place}:11371"),
        ("hkp" | "", true) | ("http", _) => format!("http://{place}"),
        _ => format!("https://{place}"),
    }
}

fn without_armour(text: &str) -> Option<Vec<u8>> {
    let decode = |block: &str| {
        let lines = block.lines().map(str::trim).filter(|line| !line.contains(':'));
        openssl::base64::decode_block(&lines.take_while(|line| !line.starts_with(['=', '-'])).collect::<String>()).ok()
    };
    text.split(ARMOUR).skip(1).map(decode).collect::<Option<Vec<_>>>().map(|keys| keys.concat())
}
