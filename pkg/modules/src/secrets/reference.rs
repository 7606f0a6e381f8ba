use std::path::{Path, PathBuf};

use zeroize::Zeroizing;
use zester_fileserver::SaltUrl;
use zester_state::prelude::*;

use zester_host::secrets::{self, MAX_SIZE};

const MAX_PATH_LENGTH: usize = 1024;

/// The argument `{secret: PATH}`.
///
/// The path is a `salt://` URL, or is relative to the file that declares the state.
#[derive(Clone, Debug)]
pub struct SecretRef(String);

impl FromArg for SecretRef {
    fn expected() -> String {
        "{secret: PATH}, with a salt:// URL or a relative path that has no empty, '.' or '..' part".to_owned()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        let given = value.as_dict().filter(|given| given.len() == 1)?.get("secret")?;
        let given = given.as_str()?;
        let path = SaltUrl::parse(given).map_or(given, |url| url.path);
        let is_plain = !path.contains(|letter: char| letter == '\\' || letter.is_control())
            && !["{{", "}}"].iter().any(|braces| path.contains(braces))
            && path.split('/').all(|part| !matches!(part, "" | "." | ".."));
        (is_plain && path.len() <= MAX_PATH_LENGTH).then(|| Self(given.to_owned()))
    }
}

impl SecretRef {
    /// The plain text. No error names the secret, whose path often names an account.
    pub fn open(&self, cx: &Context) -> Result<Zeroizing<Vec<u8>>> {
        self.locate(cx).and_then(|path| decrypt(cx, &path)).map_err(|cause| {
            let origin = cx.frame().and_then(|frame| frame.step.origin.clone());
            let place = origin.map(|origin| format!(" ({origin})")).unwrap_or_default();
            Error::public(format_args!("secret unavailable: {cause}{place}"))
        })
    }

    /// As [`Self::open`], and from now on the text is masked wherever it shows.
    pub fn open_masked(&self, cx: &Context) -> Result<Zeroizing<Vec<u8>>> {
        self.open(cx).inspect(|text| zester_value::secret::note_decrypted(&String::from_utf8_lossy(text)))
    }

    /// Whether a value is meant as one, even if it is not valid.
    pub fn is_meant(value: &Value) -> bool {
        value.as_dict().is_some_and(|given| given.len() == 1 && given.contains("secret"))
    }

    fn locate(&self, cx: &Context) -> std::result::Result<PathBuf, String> {
        let origin = cx.frame().and_then(|frame| Some(frame.step.origin.as_ref()?.file.clone())).unwrap_or_default();
        let folder = Path::new(&*origin).parent().unwrap_or(Path::new(""));
        let fetched = match SaltUrl::parse(&self.0) {
            Some(url) => cx.files().fetch(url.path, url.saltenv.unwrap_or(&cx.saltenv())),
            None if folder.is_absolute() => return beside(folder, &self.0),
            None => cx.files().fetch(&folder.join(&self.0).to_string_lossy(), &cx.saltenv()),
        };
        fetched.map_err(|_| "its file cannot be fetched")?.ok_or_else(|| "its file does not exist".into())
    }
}

/// A file below a folder on this host, with no link on the way.
fn beside(folder: &Path, relative: &str) -> std::result::Result<PathBuf, String> {
    let real = |path: &Path| path.canonicalize().map_err(|error| format!("its file cannot be read: {error}"));
    let path = real(folder)?.join(relative);
    if real(&path)? == path && path.is_file() { Ok(path) } else { Err("it is a link, or not a file".into()) }
}

fn decrypt(cx: &Context, path: &Path) -> std::result::Result<Zeroizing<Vec<u8>>, String> {
    // Armour takes a third more.
    let sealed =
        zester_value::file::read(path, 2 * MAX_SIZE).map_err(|error| format!("its file cannot be read: {error}"))?;
    match cx.sources.master.as_ref().and_then(|master| master.unseal(&sealed)) {
        Some(text) => Ok(text.into()),
        None => secrets::decrypt(&sealed, &cx.settings.age_identity),
    }
}
