//! Where content comes from: `salt://` URLs, local paths, and HTTP or HTTPS.
//!
//! [`Source::fetch`] gives a local file. [`Template`] renders one.

mod asymmetric;
mod check;
mod digest;
mod download;
mod signature;
mod template;

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use zester_fileserver::SaltUrl;
use zester_host::files::LARGEST_READ;
use zester_host::{IoContext, http};
use zester_state::prelude::*;

pub use check::source_faults;
pub use digest::{Algorithm, Digest, fingerprint, hex};
pub use download::{proxying, request};
use signature::{Signature, Signers};
pub use template::{Language, Template};

/// How a source is downloaded and verified.
#[derive(Clone, Params)]
pub struct Fetching {
    /// The source's hash: the digits, `sha256=DIGITS`, or the path or URL of a checksum file.
    pub source_hash: Option<String>,
    /// The name to look for in the checksum file.
    pub source_hash_name: Option<String>,
    /// Accept a download without a hash.
    #[param(default)]
    pub skip_verify: bool,
    /// Check the server's certificate.
    #[param(default = true)]
    pub verify_ssl: bool,
    /// Accept a download without a hash, and repeat it only when its ETag changes.
    #[param(default)]
    pub use_etag: bool,
    /// Keep a download in the cache.
    #[param(default = true, alias = "keep")]
    pub keep_source: bool,
    /// The source's signature: `true` if it is inline, or else its path or URL.
    pub signature: Option<Signature>,
    /// The same, for the checksum file that `source_hash` names.
    pub source_hash_sig: Option<Signature>,
    #[param(flatten)]
    pub signers: Signers,
}

impl Fetching {
    /// For sources that need no hash, such as a script or a signing key.
    pub const UNVERIFIED: Self = Self {
        source_hash: None,
        source_hash_name: None,
        skip_verify: true,
        verify_ssl: true,
        use_etag: false,
        keep_source: true,
        signature: None,
        source_hash_sig: None,
        signers: Signers::ANYONE,
    };

    pub fn checks_signatures(&self) -> bool {
        [&self.signature, &self.source_hash_sig].iter().any(|it| !matches!(it, None | Some(Signature::None)))
    }

    /// Nothing that asks for a check may go unheeded.
    fn validate(&self, hash: Option<&String>) -> Result<()> {
        let is_listed = !self.skip_verify && hash.is_some_and(|hash| hash.starts_with('/') || hash.contains("://"));
        if !matches!(self.source_hash_sig, None | Some(Signature::None)) && !is_listed {
            fail!("'source_hash_sig' needs a checksum file in 'source_hash', and no 'skip_verify'");
        } else if self.signers.are_named() && !self.checks_signatures() {
            fail!("'signed_by_any' and 'signed_by_all' need 'signature' or 'source_hash_sig'");
        }
        Ok(())
    }
}

/// A local file with a source's content. Only read it.
pub enum Fetched {
    Kept(PathBuf),
    Temporary(zester_host::files::Temporary),
}

impl Fetched {
    pub fn path(&self) -> &Path {
        match self {
            Self::Kept(path) => path,
            Self::Temporary(file) => file.path(),
        }
    }

    pub fn read(&self) -> Result<Vec<u8>> {
        Ok(zester_value::file::read(self.path(), LARGEST_READ).on("read", self.path())?)
    }
}

enum Place<'a> {
    Roots(SaltUrl<'a>),
    Local(&'a Path),
    Web,
}

/// A URL or a local path. It displays without its credentials.
#[derive(Clone)]
pub struct Source {
    pub url: String,
    /// The hash that a source list gives beside this entry.
    pub hash: Option<String>,
}

impl fmt::Display for Source {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&http::redacted(&self.url))
    }
}

impl FromArg for Source {
    fn expected() -> String {
        "a salt://, http:// or https:// URL or a local path".to_owned()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        let Some(entry) = value.as_dict() else { return String::from_arg(value).map(Self::new) };
        let (url, hash) = entry.iter().next().filter(|_| entry.len() == 1)?;
        Some(Self { url: String::from_arg(&url)?, hash: String::from_arg(&hash) })
    }
}

/// Small files from the roots, by environment and path. A template often serves hundreds of states.
#[derive(Default)]
struct Remembered(RefCell<HashMap<Address, Arc<[u8]>>>);

type Address = (Arc<str>, String);

impl Source {
    pub fn new(url: impl Into<String>) -> Self {
        Self { url: url.into(), hash: None }
    }

    /// The only source, or the first of several that exists.
    pub fn first_of<'a>(cx: &Context, sources: &'a [Self], how: &Fetching) -> Result<&'a Self> {
        if let [only] = sources {
            return Ok(only);
        }
        for source in sources {
            let exists = match source.place() {
                Ok(Place::Roots(url)) => cx.files().fetch(url.path, &environment(cx, &url))?.is_some(),
                Ok(Place::Local(path)) => path.exists(),
                Ok(Place::Web) => download::request(cx, &source.url, how.verify_ssl).exists(),
                Err(unsupported) => return Err(unsupported),
            };
            if exists {
                return Ok(source);
            }
        }
        fail!("none of the specified sources were found")
    }

    fn place(&self) -> Result<Place<'_>> {
        if let Some(url) = SaltUrl::parse(&self.url) {
            return Ok(Place::Roots(url));
        }
        Ok(match self.url.split_once("://") {
            None => Place::Local(Path::new(&self.url)),
            Some(("file", path)) => Place::Local(Path::new(path)),
            Some(("http" | "https", _)) => Place::Web,
            Some((scheme, _)) => fail!("zester does not support {scheme}:// sources"),
        })
    }

    /// Whether it is a local path to this very file.
    pub fn is_file(&self, cx: &Context, file: &Path) -> Result<bool> {
        let Place::Local(path) = self.place()? else { return Ok(false) };
        Ok(cx.host.stat(path)?.zip(cx.host.stat(file)?).is_some_and(|(one, other)| one.is_same_inode(&other)))
    }

    pub fn is_download(&self) -> bool {
        matches!(self.place(), Ok(Place::Web))
    }

    /// The last part of the path, without a query.
    pub fn file_name(&self) -> &str {
        let path = if self.url.starts_with('/') { &self.url } else { self.url.split(['?', '#']).next().unwrap_or("") };
        path.trim_end_matches('/').rsplit('/').next().unwrap_or_default()
    }

    /// The hash that the content must have, if one is asked for. A checksum file may list it under `target`.
    pub fn digest(&self, cx: &Context, how: &Fetching, target: &str) -> Result<Option<Digest>> {
        let given = self.hash.as_ref().or(how.source_hash.as_ref()).filter(|hash| !hash.is_empty());
        how.validate(given)?;
        let Some(given) = given.filter(|_| !how.skip_verify) else {
            if self.is_download() && !how.skip_verify && !how.use_etag {
                fail!(
                    "Unable to verify upstream hash of source file {self}, please set source_hash or set skip_verify \
                     to True"
                );
            }
            return Ok(None);
        };
        let listing = Self::new(given);
        let digest = if given.starts_with('/') || given.contains("://") {
            let (signature, signers) = (how.source_hash_sig.clone(), how.signers.clone());
            let fetching = Fetching { verify_ssl: how.verify_ssl, signature, signers, ..Fetching::UNVERIFIED };
            let mut bytes = listing.fetch_whole(cx, &fetching, None)?;
            if matches!(how.source_hash_sig, Some(Signature::Inline)) {
                bytes = signature::signed_part(&bytes)?;
            }
            let names = [how.source_hash_name.as_deref().unwrap_or_default(), target, self.file_name()];
            Digest::listed(&String::from_utf8_lossy(&bytes), &names)
        } else {
            Digest::parse(given)
        };
        digest.map(Some).ok_or_else(|| {
            Error::new(format_args!(
                "Source hash {listing} format is invalid. Give an md5, sha1, sha224, sha256, sha384 or sha512 hash, \
                 as DIGITS or TYPE=DIGITS, or the path or URL of a file that lists one."
            ))
        })
    }

    /// A local file with the content, verified as `how` asks.
    pub fn fetch(&self, cx: &Context, how: &Fetching) -> Result<Fetched> {
        self.fetch_expecting(cx, how, self.digest(cx, how, "")?.as_ref())
    }

    /// As [`fetch`](Self::fetch), with the hash already looked up.
    pub fn fetch_expecting(&self, cx: &Context, how: &Fetching, expected: Option<&Digest>) -> Result<Fetched> {
        self.fetch_up_to(cx, how, expected, download::LARGEST)
    }

    /// The content itself. A download stops as soon as it is too large to read.
    pub fn fetch_whole(&self, cx: &Context, how: &Fetching, expected: Option<&Digest>) -> Result<Vec<u8>> {
        self.fetch_up_to(cx, how, expected, LARGEST_READ)?.read()
    }

    fn fetch_up_to(&self, cx: &Context, how: &Fetching, expected: Option<&Digest>, most: u64) -> Result<Fetched> {
        let path = match self.place()? {
            Place::Web => return download::fetch(cx, &self.url, expected, how, most),
            Place::Local(path) if path.is_file() => path.to_owned(),
            Place::Local(path) if path.exists() => fail!("Local file source {} is not a file", path.display()),
            Place::Local(path) => fail!("Local file source {} does not exist", path.display()),
            Place::Roots(url) => {
                let saltenv = environment(cx, &url);
                cx.files().fetch(url.path, &saltenv)?.ok_or_else(|| self.not_found(&saltenv))?
            }
        };
        verify(&self.url, &path, expected)?;
        how.signers.verify(cx, how, &path).map(|()| Fetched::Kept(path))
    }

    /// An earlier download, however old.
    pub fn cached(&self, cx: &Context) -> Option<Fetched> {
        download::cache_path(cx, &self.url).ok().filter(|path| path.is_file()).map(Fetched::Kept)
    }

    /// The whole of a small file, such as a template.
    pub fn read(&self, cx: &Context, how: &Fetching, expected: Option<&Digest>) -> Result<Arc<[u8]>> {
        let (Place::Roots(url), None, None) = (self.place()?, expected, &how.signature) else {
            return Ok(self.fetch_whole(cx, how, expected)?.into());
        };
        let remembered = cx.host.cached(|| Ok(Remembered::default()))?;
        let key = (environment(cx, &url), url.path.to_owned());
        if let Some(bytes) = remembered.0.borrow().get(&key) {
            return Ok(bytes.clone());
        }
        let bytes = cx.files().read(url.path, &key.0)?.ok_or_else(|| self.not_found(&key.0))?;
        remembered.0.borrow_mut().insert(key, bytes.clone());
        Ok(bytes)
    }

    /// The original's permission bits. A download has none.
    pub fn mode(&self, cx: &Context) -> Result<Option<u32>> {
        Ok(match self.place()? {
            Place::Roots(url) => cx.files().mode(url.path, &environment(cx, &url))?,
            Place::Local(path) => path.metadata().ok().map(|info| info.mode() & 0o7777),
            Place::Web => None,
        })
    }

    fn not_found(&self, saltenv: &str) -> Error {
        Error::new(format_args!("Source file {self} not found in saltenv '{saltenv}'"))
    }
}

/// The environment that a `salt://` URL names, or else the running state's.
pub fn environment(cx: &Context, url: &SaltUrl) -> Arc<str> {
    url.saltenv.map_or_else(|| cx.saltenv(), Into::into)
}

/// Says that these are about to be fetched in turn.
pub fn expect<'a>(cx: &Context, sources: impl IntoIterator<Item = &'a Source>) {
    let urls = sources.into_iter().filter_map(|source| SaltUrl::parse(&source.url));
    cx.files().expect(&mut urls.map(|url| (url.path.to_owned(), environment(cx, &url))));
}

fn verify(url: &str, path: &Path, expected: Option<&Digest>) -> Result<()> {
    let Some(Digest { algorithm, hex }) = expected else { return Ok(()) };
    let actual = algorithm.of_file(path)?;
    if actual != *hex {
        let url = http::redacted(url);
        fail!("Specified {algorithm} checksum for {url} ({hex}) does not match actual checksum ({actual})");
    }
    Ok(())
}
