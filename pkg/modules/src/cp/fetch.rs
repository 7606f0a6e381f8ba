use std::path::{Path, PathBuf};

use zester_fileserver::SaltUrl;
use zester_host::files::{Attributes, Content};
use zester_state::prelude::*;

use zester_kit::source::{Algorithm, Fetching, Source, Template, environment};

fn source(path: &str, saltenv: Option<&str>) -> Source {
    match (SaltUrl::parse(path), saltenv) {
        (Some(SaltUrl { saltenv: None, .. }), Some(saltenv)) => Source::new(format!("{path}?saltenv={saltenv}")),
        _ => Source::new(path),
    }
}

/// A local file with the content, or `None` if there is no such `salt://` or local file.
fn located(cx: &Context, path: &str, saltenv: Option<&str>, how: &Fetching) -> Result<Option<PathBuf>> {
    match SaltUrl::parse(path) {
        Some(url) => Ok(cx.files().fetch(url.path, url.saltenv.or(saltenv).unwrap_or(&environment(cx, &url)))?),
        None if path.starts_with('/') => Ok(Some(PathBuf::from(path)).filter(|path| path.is_file())),
        None => Ok(Some(Source::new(path).fetch(cx, how)?.path().to_owned())),
    }
}

fn deliver(cx: &Scope, content: Content, dest: &Path, makedirs: bool) -> Result<()> {
    if makedirs {
        cx.writer()?.make_parents(dest, Attributes::default())?;
    }
    Ok(cx.writer()?.write(dest, content, Attributes::default())?)
}

/// The path of a local copy of a file, or `False`. The copy is only for reading.
#[function("cp.cache_file")]
fn cache_file(
    cx: &Context,
    path: String,
    saltenv: Option<String>,
    source_hash: Option<String>,
    #[param(default = true)] verify_ssl: bool,
) -> Result<Value> {
    let how = Fetching { skip_verify: source_hash.is_none(), source_hash, verify_ssl, ..Fetching::UNVERIFIED };
    Ok(located(cx, &path, saltenv.as_deref(), &how)?.map_or(false.into(), Into::into))
}

/// The paths of local copies of several files.
#[function("cp.cache_files")]
fn cache_files(cx: &Context, paths: Vec<String>, saltenv: Option<String>) -> Result<Value> {
    paths
        .iter()
        .flat_map(|paths| paths.split(','))
        .map(|path| cache_file(cx, path.to_owned(), saltenv.clone(), None, true))
        .collect()
}

/// The paths of local copies of the files in a `salt://` folder.
#[function("cp.cache_dir", unsupported = "include_empty include_pat exclude_pat")]
fn cache_dir(cx: &Context, path: String, saltenv: Option<String>) -> Result<Value> {
    let Some(url) = SaltUrl::parse(&path) else { fail!("cp.cache_dir takes a salt:// URL") };
    let saltenv = saltenv.unwrap_or_else(|| environment(cx, &url).to_string());
    let listing = cx.files().listing(&saltenv)?;
    let files = listing.files.iter().filter(|file| Path::new(file).starts_with(url.path));
    files.map(|file| cache_file(cx, format!("salt://{file}"), Some(saltenv.clone()), None, true)).collect()
}

/// The path of an earlier download, or of a local copy of a `salt://` file, or else an empty string.
#[function("cp.is_cached")]
fn is_cached(cx: &Context, path: String, saltenv: Option<String>) -> Result<PathBuf> {
    let copy = match SaltUrl::parse(&path) {
        Some(_) => located(cx, &path, saltenv.as_deref(), &Fetching::UNVERIFIED)?,
        None => Source::new(path).cached(cx).map(|copy| copy.path().to_owned()),
    };
    Ok(copy.unwrap_or_default())
}

/// A file's text, or `False`.
#[function("cp.get_file_str")]
fn get_file_str(cx: &Context, path: String, saltenv: Option<String>) -> Result<Value> {
    let Some(file) = located(cx, &path, saltenv.as_deref(), &Fetching::UNVERIFIED)? else { return Ok(false.into()) };
    Ok(String::from_utf8_lossy(&cx.host.read(file)?).into())
}

/// A file's SHA-256, or an empty string.
#[function("cp.hash_file")]
fn hash_file(cx: &Context, path: String, saltenv: Option<String>) -> Result<Value> {
    let Some(file) = located(cx, &path, saltenv.as_deref(), &Fetching::UNVERIFIED)? else { return Ok("".into()) };
    Ok(dict! { "hash_type" => "sha256", "hsum" => Algorithm::Sha256.of_file(&file)? }.into())
}

/// A file's mode, or nothing.
#[function("cp.stat_file", unsupported = "octal")]
fn stat_file(cx: &Context, path: String, saltenv: Option<String>) -> Result<Option<String>> {
    Ok(source(&path, saltenv.as_deref()).mode(cx)?.map(|mode| format!("{mode:04o}")))
}

/// Copies a file to the host, and returns where.
#[function("cp.get_file", unsupported = "template", no_effect = "gzip")]
fn get_file(
    cx: &Scope,
    path: String,
    dest: PathBuf,
    saltenv: Option<String>,
    #[param(default)] makedirs: bool,
) -> Result<PathBuf> {
    let source = source(&path, saltenv.as_deref());
    let dest = if dest.is_dir() { dest.join(source.file_name()) } else { dest };
    deliver(cx, Content::File(source.fetch(cx, &Fetching::UNVERIFIED)?.path()), &dest, makedirs)?;
    Ok(dest)
}

/// Copies any source to the host. With no `dest` it returns a cached copy's path, and with `None` the text.
#[function("cp.get_url")]
fn get_url(
    cx: &Scope,
    path: String,
    #[param(default = "")] dest: Option<PathBuf>,
    saltenv: Option<String>,
    #[param(default)] makedirs: bool,
    source_hash: Option<String>,
) -> Result<Value> {
    let Value::Str(copy) = cache_file(cx, path, saltenv, source_hash, true)? else { return Ok(false.into()) };
    match dest {
        None => get_file_str(cx, copy.to_string(), None),
        Some(dest) if dest.as_os_str().is_empty() => Ok(copy.into()),
        Some(dest) => deliver(cx, Content::File(Path::new(&*copy)), &dest, makedirs).map(|()| dest.into()),
    }
}

/// Renders a template to a file on the host, and returns where.
#[function("cp.get_template")]
fn get_template(
    cx: &Scope,
    path: String,
    dest: PathBuf,
    #[param(default = "jinja")] template: String,
    saltenv: Option<String>,
    #[param(default)] makedirs: bool,
    #[param(rest)] kwargs: Dict,
) -> Result<PathBuf> {
    let plain = Template { template: None, defaults: None, context: None };
    let text =
        plain.render(cx, &template, &source(&path, saltenv.as_deref()), (&Fetching::UNVERIFIED, None), kwargs)?;
    deliver(cx, Content::Bytes(&text), &dest, makedirs).map(|()| dest)
}

/// Copies a `salt://` folder into a folder on the host, and returns the files.
#[function("cp.get_dir", unsupported = "template", no_effect = "gzip")]
fn get_dir(cx: &Scope, path: String, dest: PathBuf, saltenv: Option<String>) -> Result<Vec<PathBuf>> {
    let Some(url) = SaltUrl::parse(&path) else { fail!("cp.get_dir takes a salt:// URL") };
    let (folder, saltenv) = (Path::new(url.path), saltenv.unwrap_or_else(|| environment(cx, &url).to_string()));
    let listing = cx.files().listing(&saltenv)?;
    let copy = |file: &String| {
        let below = Path::new(file).strip_prefix(folder.parent().unwrap_or(folder))?;
        get_file(cx, format!("salt://{file}"), dest.join(below), Some(saltenv.clone()), true)
    };
    listing.files.iter().filter(|file| Path::new(file).starts_with(folder)).map(copy).collect()
}
