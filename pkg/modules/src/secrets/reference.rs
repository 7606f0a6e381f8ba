use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use age::armor::ArmoredReader;
use age::{DecryptError, Decryptor};
use zeroize::Zeroizing;
use zester_fileserver::SaltUrl;
use zester_state::prelude::*;

use super::{MAX_SIZE, identity};

const MAX_PATH_LENGTH: usize = 1024;

/// The argument `{secret: PATH}`. A state that takes one declares itself sensitive.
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
        self.locate(cx).and_then(|path| decrypt(&path, &cx.settings.age_identity)).map_err(|cause| {
            let origin = cx.frame().and_then(|frame| frame.step.origin.clone());
            let place = origin.map(|origin| format!(" ({origin})")).unwrap_or_default();
            Error::public(format_args!("secret unavailable: {cause}{place}"))
        })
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

fn decrypt(path: &Path, identity: &Path) -> std::result::Result<Zeroizing<Vec<u8>>, String> {
    let opened = File::open(path).and_then(|file| Ok((file.metadata()?.len(), file)));
    let (size, file) = opened.map_err(|error| format!("its file cannot be read: {error}"))?;
    let decryptor = Decryptor::new_buffered(ArmoredReader::new(file)).map_err(|_| "it is not an age file")?;
    if decryptor.is_scrypt() {
        return Err("it is sealed with a passphrase, which is not supported; encrypt it to a key".into());
    }
    let keys = identity::load(identity)?;
    let reader = decryptor.decrypt(keys.iter().map(|key| key as &dyn age::Identity)).map_err(|error| match error {
        DecryptError::NoMatchingKeys => format!("it is not encrypted to the identity {}", identity.display()),
        _ => "it is damaged".to_owned(),
    })?;
    // The text is shorter than the file, so the buffer never moves and leaves no copy.
    let mut text = Zeroizing::new(Vec::with_capacity(size.min(MAX_SIZE + 64) as usize));
    reader.take(MAX_SIZE + 1).read_to_end(&mut text).map_err(|_| "it is damaged")?;
    if text.len() as u64 > MAX_SIZE { Err("it is larger than 16 MiB".into()) } else { Ok(text) }
}
