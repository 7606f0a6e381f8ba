//! PEM as text: writing it, finding it, and mending what pillars and templates do to it.

use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use zester_host::files::{Attributes, Content};
use zester_kit::files::path::{self, expand_glob};
use zester_kit::files::work::{Body, Work};
use zester_state::forecast::Foreseen;
use zester_state::prelude::*;

use super::material::{self, Material};
use super::placement::Placement;

const DASHES: &str = "-----";
const LINE: usize = 64;

choices!(
    pub enum Encoding {
        Pem = "pem",
        Der = "der",
    }
);

impl Encoding {
    pub fn apply(self, label: &str, der: &[u8]) -> Vec<u8> {
        if self == Self::Pem { armour(label, der).into_bytes() } else { der.to_vec() }
    }
}

struct Entry {
    label: String,
    /// Those of a key that is encrypted in the old way, with the empty line after them.
    headers: String,
    base64: String,
}

impl Entry {
    fn text(&self) -> String {
        let lines = self.base64.as_bytes().chunks(LINE).map(|line| String::from_utf8_lossy(line) + "\n");
        let (label, body) = (&self.label, lines.collect::<String>());
        format!("{DASHES}BEGIN {label}{DASHES}\n{}{body}{DASHES}END {label}{DASHES}\n", self.headers)
    }

    fn parse(after_begin: &str) -> Option<Self> {
        let (label, rest) = after_begin.split_once(DASHES)?;
        let (body, _) = rest.split_once(&format!("{DASHES}END {label}{DASHES}"))?;
        let (mut words, mut headers) = (body.split_whitespace().peekable(), String::new());
        while let Some(name) = words.next_if(|word| word.ends_with(':')) {
            headers += &format!("{name} {}\n", words.next()?);
        }
        headers += if headers.is_empty() { "" } else { "\n" };
        let base64: String = words.collect();
        let is_sound = !label.contains('\n') && BASE64_STANDARD.decode(&base64).is_ok_and(|der| !der.is_empty());
        is_sound.then(|| Self { label: label.to_owned(), headers, base64 })
    }
}

/// Line breaks may be missing, or written as `\n`.
fn entries(bytes: &[u8]) -> Vec<Entry> {
    let text = String::from_utf8_lossy(bytes).replace("\\n", "\n");
    text.split("-----BEGIN ").skip(1).filter_map(Entry::parse).collect()
}

pub fn armour(label: &str, der: &[u8]) -> String {
    Entry { label: label.to_owned(), headers: String::new(), base64: BASE64_STANDARD.encode(der) }.text()
}

/// The DER of each entry whose label ends so.
pub fn contents(bytes: &[u8], label: &str) -> Vec<Vec<u8>> {
    let fitting = entries(bytes).into_iter().filter(|entry| entry.label.ends_with(label));
    fitting.filter_map(|entry| BASE64_STANDARD.decode(entry.base64).ok()).collect()
}

/// The first entry whose label ends so, in the layout that OpenSSL insists on.
pub fn tidied(bytes: &[u8], label: &str) -> Option<String> {
    entries(bytes).iter().find(|entry| entry.label.ends_with(label)).map(Entry::text)
}

/// The DER of what may be either.
pub fn unwrapped(bytes: &[u8], label: &str) -> Option<(Vec<u8>, Encoding)> {
    if !material::is_pem(bytes) {
        return Some((bytes.to_vec(), Encoding::Der));
    }
    contents(bytes, label).into_iter().next().map(|der| (der, Encoding::Pem))
}

/// The first entry of a PEM text or file, with its lines mended.
#[function("x509.get_pem_entry")]
fn get_pem_entry(
    cx: &Context,
    text: Material,
    /// A regular expression for its label, such as `CERTIFICATE`.
    pem_type: Option<String>,
) -> Result<String> {
    let wanted = pem_type.as_deref().unwrap_or(".+");
    let pattern = zester_pattern::Regex::new(&format!("(?:{wanted})$"), Default::default())?;
    text.load(cx, "text", |bytes| {
        let fits = |entry: &&Entry| pattern.match_start(&entry.label).is_ok_and(|found| found.is_some());
        entries(bytes).iter().find(fits).map(Entry::text).ok_or_else(|| match &pem_type {
            Some(label) => Error::new(format_args!("PEM does not contain a single entry of type {label}")),
            None => Error::new("PEM text not valid"),
        })
    })
}

/// What `read` makes of each file that a glob names. One that it cannot read is left out, with a warning.
pub fn of_each_file<T: Into<Value>>(cx: &Context, glob: &Path, read: impl Fn(Material) -> Result<T>) -> Dict {
    let files = expand_glob(cx, glob).into_iter().filter(|path| material::is_file(cx, path));
    let entry = |path: PathBuf| {
        let found = read(Material::Text(path.to_string_lossy().into()));
        found.inspect_err(|error| cx.warn(&error.message)).ok().map(|found| (path, found))
    };
    files.filter_map(entry).collect()
}

/// The first PEM entry of each file that a glob names, by its path.
#[function("x509.get_pem_entries")]
fn get_pem_entries(cx: &Context, glob_path: PathBuf) -> Result<Dict> {
    Ok(of_each_file(cx, &glob_path, |file| get_pem_entry(cx, file, None)))
}

/// A new file is for its owner alone.
pub fn write_private(cx: &Scope, path: &Path, bytes: &[u8]) -> Result<()> {
    let (host, mode) = (cx.writer()?, cx.host.stat(path)?.is_none().then_some(0o600));
    host.hide_diffs();
    Ok(host.write(path, Content::Bytes(bytes), Attributes { mode, ..Attributes::default() })?)
}

/// Writes the first entry of a PEM text to a file.
#[function("x509.write_pem")]
fn write_pem(
    cx: &Scope,
    text: Material,
    path: PathBuf,
    /// If false, and `pem_type` is `CERTIFICATE`, the file keeps its private key and its DH parameters.
    #[param(default = true)]
    overwrite: bool,
    /// A regular expression for the entry's label.
    pem_type: Option<String>,
) -> Result<String> {
    let keeps = !overwrite && pem_type.as_deref() == Some("CERTIFICATE") && material::is_file(cx, &path);
    let old = if keeps { material::read_file(cx, &path)? } else { Default::default() };
    let [key, parameters] = ["PRIVATE KEY", "DH PARAMETERS"].map(|label| tidied(&old, label).unwrap_or_default());
    write_private(cx, &path, [key, get_pem_entry(cx, text, pem_type)?, parameters].concat().as_bytes())?;
    Ok(format!("PEM written to {}", path.display()))
}

/// Where the result of a function goes.
#[derive(Params)]
pub struct Delivery {
    /// Write it to this file, and do not return it.
    pub path: Option<PathBuf>,
    /// Return bytes. Otherwise what is not PEM comes in base64.
    #[param(default)]
    raw: bool,
}

pub fn returned(bytes: &[u8], raw: bool) -> Value {
    match str::from_utf8(bytes) {
        _ if raw => Value::bytes(bytes),
        Ok(text) if text.starts_with(DASHES) => text.into(),
        _ => BASE64_STANDARD.encode(bytes).into(),
    }
}

impl Delivery {
    /// `what` names it in the answer.
    pub fn deliver(&self, cx: &Scope, what: &str, bytes: &[u8], has_key: bool) -> Result<Value> {
        let Some(path) = &self.path else { return Ok(returned(bytes, self.raw)) };
        let is_pem = bytes.starts_with(DASHES.as_bytes());
        if is_pem || has_key {
            write_private(cx, path, bytes)?;
        } else {
            cx.writer()?.write(path, Content::Bytes(bytes), Attributes::default())?;
        }
        Ok(format!("{} written to {}", if is_pem { "PEM" } else { what }, path.display()).into())
    }
}

/// Keeps a file that holds one PEM entry, with its lines mended.
#[derive(Params)]
pub struct Managed {
    /// The file's absolute path.
    name: String,
    /// The PEM text, or a file that has it.
    text: Material,
    #[param(flatten)]
    placement: Placement,
}

impl State for Managed {
    type Change = Work;

    const TAKES_CHECK_CMD: bool = true;

    fn check(&self, cx: &Context) -> Result<Check<Work>> {
        let target = path::absolute(cx, &self.name)?;
        let Some(file) = self.placement.look(cx, &target)? else { return Ok(Placement::not_created(&target)) };
        let text = match self.text.awaited(cx) {
            Some(_) => material::YET_TO_BE_MADE.to_vec(),
            None => get_pem_entry(cx, self.text.clone(), None)?.into_bytes(),
        };
        let foreseen = Effect::Content(target.clone(), Foreseen::Bytes(text.clone().into()));
        let work = self.placement.plan(cx, &file, Some(Body::Secret(text.into())), None)?;
        Ok(file.conclude(work, &self.placement.checking).foreseeing([foreseen]))
    }

    fn apply(&self, work: Work, _: &Context, host: Writer) -> Result<Report> {
        work.perform(host)
    }
}
