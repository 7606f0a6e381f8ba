//! apt's signing keys, which are files. With `aptkey`, they are those that apt trusts for every repository.

use std::path::{Path, PathBuf};

use zester_host::files::Content;
use zester_host::process::Command;
use zester_kit::by_state;
use zester_kit::source::{Source, fingerprint};
use zester_state::prelude::*;

use super::keys::{Key, TRUSTED, trusted_file};
use super::{files_in, mode, uses_apt};

const OLD_KEYRING: &str = "/etc/apt/trusted.gpg";

#[derive(Params)]
struct Keyrings {
    /// The keys that are trusted for every repository, and not those in `keydir`.
    #[param(default = true)]
    aptkey: bool,
    /// The folder of the keys that sources name with `signed-by`.
    #[param(default = "/etc/apt/keyrings")]
    keydir: String,
}

impl Keyrings {
    fn files(&self, cx: &Context) -> Result<Vec<PathBuf>> {
        if !uses_apt(cx)? {
            fail!("The functions for a repository's keys are apt's");
        }
        let old = Some(PathBuf::from(OLD_KEYRING)).filter(|path| self.aptkey && path.is_file());
        Ok(files_in(cx, if self.aptkey { TRUSTED } else { &self.keydir }, &["gpg", "asc"])?
            .into_iter()
            .chain(old)
            .collect())
    }
}

fn keys_in(cx: &Context, file: &Path) -> Result<Vec<Dict>> {
    let home = cx.host.temporary_folder()?;
    let gpg = Command::new("gpg").args(["--batch", "--no-autostart", "--with-colons", "--homedir"]).arg(home.path());
    let (listing, mut keys) =
        (cx.host.ask(&gpg.arg("--show-keys").arg(file).only_reading())?.stdout.text(), Vec::new());
    for line in listing.lines() {
        let fields: Vec<_> = line.split(':').collect();
        let field = |at: usize| fields.get(at).copied().filter(|it| !it.is_empty());
        let number = |at| field(at).and_then(|it| it.parse::<i64>().ok());
        match (field(0), keys.last()) {
            (Some("pub"), _) => keys.push(dict! {
                "algorithm" => number(3), "bits" => number(2), "capability" => field(11), "date_creation" => number(5),
                "date_expiration" => number(6), "keyid" => field(4), "validity" => field(1),
            }),
            (Some("fpr"), Some(key)) if !key.contains("fingerprint") => _ = key.insert("fingerprint", field(9)),
            (Some("uid"), Some(key)) => _ = (key.insert("uid", field(9)), key.insert("uid_hash", field(7))),
            _ => {}
        }
    }
    Ok(keys)
}

/// The signing keys, by id.
#[function("pkg.get_repo_keys")]
fn get_repo_keys(cx: &Context, #[param(flatten)] keyrings: Keyrings) -> Result<Dict> {
    let keys = keyrings.files(cx)?.iter().map(|file| keys_in(cx, file)).collect::<Result<Vec<_>>>()?;
    Ok(keys.into_iter().flatten().map(|key| (key.get("keyid"), key)).collect())
}

#[derive(Params)]
struct Origin {
    /// The path or URL of the key.
    path: Option<Source>,
    /// The key itself.
    text: Option<String>,
    /// The server that has the key.
    keyserver: Option<String>,
    /// The key's id on that server.
    keyid: Option<String>,
}

/// Adds a signing key.
#[function("pkg.add_repo_key", no_effect = "saltenv")]
fn add_repo_key(
    cx: &Scope,
    #[param(flatten)] origin: Origin,
    #[param(flatten)] keyrings: Keyrings,
    /// The name of its file in `keydir`. The default is that of `path`.
    keyfile: Option<String>,
) -> Result<bool> {
    keyrings.files(cx)?;
    let Origin { path, text, keyserver, keyid } = origin;
    let name = match (&path, &text, &keyid) {
        (Some(Source { url: whole, .. }), ..) | (_, Some(whole), _) => fingerprint(whole).chars().take(16).collect(),
        (.., Some(keyid)) if keyserver.is_some() => keyid.clone(),
        _ => fail!("Give 'path', 'text', or 'keyserver' with 'keyid'"),
    };
    let destination = match keyfile.or_else(|| path.as_ref().map(|path| path.file_name().to_owned())) {
        _ if keyrings.aptkey => trusted_file(&name),
        Some(file) => Path::new(&keyrings.keydir).join(file),
        None => fail!("Without 'aptkey' the key needs a 'keyfile'"),
    };
    let given =
        dict! { "key_url" => path.map(|it| it.url), "key_text" => text, "keyserver" => keyserver, "keyid" => keyid };
    let key = by_state::declared::<Key>(cx, "pkg.add_repo_key", &given)?.content(cx, &destination, None)?;
    if cx.host.read_if_present(&destination)?.as_ref() != Some(&key) {
        cx.writer()?.make_parents(&destination, mode(0o755))?;
        cx.writer()?.write(&destination, Content::Bytes(&key), mode(0o644))?;
    }
    Ok(true)
}

/// Removes a signing key that has a file to itself, and gives its id.
#[function("pkg.del_repo_key", unsupported = "keyid_ppa")]
fn del_repo_key(
    cx: &Scope,
    #[param(name = "name")] _name: Option<String>,
    #[param(flatten)] keyrings: Keyrings,
    /// The key's id or fingerprint.
    keyid: String,
) -> Result<String> {
    let ending = keyid.trim_start_matches("0x").to_uppercase();
    let is_meant =
        |key: &Dict| ending.len() >= 8 && key.get("fingerprint").is_some_and(|it| it.to_string().ends_with(&ending));
    let mut files = Vec::new();
    for file in keyrings.files(cx)? {
        match keys_in(cx, &file)? {
            keys if !keys.iter().any(is_meant) => {}
            keys if keys.iter().all(is_meant) => files.push(file),
            _ => fail!("{} has other keys beside {keyid}", file.display()),
        }
    }
    if files.is_empty() {
        fail!("Failed to remove keyid {keyid}: there is no such key");
    }
    files.iter().try_for_each(|file| Ok::<_, Error>(cx.writer()?.remove(file)?)).map(|()| keyid.clone())
}
