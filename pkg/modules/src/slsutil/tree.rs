use std::path::Path;

use zester_fileserver::SaltUrl;
use zester_state::prelude::*;

use zester_kit::source::{Fetching, Source};

/// Whether the state tree has this file.
#[function("slsutil.file_exists")]
fn file_exists(cx: &Context, path: String, #[param(default = "base")] saltenv: String) -> Result<bool> {
    Ok(cx.files().listing(&saltenv)?.files.contains(&path))
}

/// Whether the state tree has this folder.
#[function("slsutil.dir_exists")]
fn dir_exists(cx: &Context, path: String, #[param(default = "base")] saltenv: String) -> Result<bool> {
    Ok(cx.files().listing(&saltenv)?.dirs.contains(&path))
}

/// Whether the state tree has this file or folder.
#[function("slsutil.path_exists")]
fn path_exists(cx: &Context, path: String, #[param(default = "base")] saltenv: String) -> Result<bool> {
    Ok(file_exists(cx, path.clone(), saltenv.clone())? || dir_exists(cx, path, saltenv)?)
}

/// The nearest of some names in a folder of the state tree, or above it.
#[function("slsutil.findup")]
fn findup(
    cx: &Context,
    startpath: Option<String>,
    filenames: Vec<String>,
    #[param(default = "base")] saltenv: String,
) -> Result<String> {
    let start = startpath.as_deref().unwrap_or_default().trim_end_matches('/');
    let exists = |path: &str| path_exists(cx, path.to_owned(), saltenv.clone());
    if !start.is_empty() && !exists(start)? {
        fail!("Starting path not found in the state tree: {start}");
    }
    for folder in Path::new(start).ancestors() {
        for path in filenames.iter().map(|name| folder.join(name).to_string_lossy().into_owned()) {
            if exists(&path)? {
                return Ok(path);
            }
        }
    }
    fail!("File pattern(s) not found in path ancestry")
}

/// Passes a file or a string through a renderer pipe. Other named arguments become the template's variables.
#[function("slsutil.renderer")]
fn renderer(
    cx: &Scope,
    path: Option<String>,
    string: Option<String>,
    #[param(default = "jinja|yaml")] default_renderer: String,
    #[param(rest)] kwargs: Dict,
) -> Result<Value> {
    let (name, bytes) = match (&path, string) {
        (Some(path), None) => {
            let name = SaltUrl::parse(path).map_or(path.as_str(), |url| url.path);
            (name, Source::new(path).read(cx, &Fetching::UNVERIFIED, None)?)
        }
        (None, Some(text)) => ("<string>", text.into_bytes().into()),
        _ => fail!("slsutil.renderer takes either a path or a string"),
    };
    let variables = cx.template_variables()?;
    variables.extend(kwargs.iter());
    let source = zester_render::Source { name, saltenv: &cx.saltenv(), text: zester_value::text::decode(&bytes)? };
    Ok(cx.renderer()?.document(source, &default_renderer, &variables, cx).map_err(Error::new)?.value)
}
