//! Functions of a path's text alone.

use zester_state::prelude::*;

use zester_kit::files::path;

/// The part of a path after its last slash.
#[function("file.basename")]
fn basename(_: &Context, path: String) -> Result<String> {
    Ok(path.rsplit('/').next().unwrap_or_default().to_owned())
}

/// The part of a path before its last slash.
#[function("file.dirname")]
fn dirname(_: &Context, path: String) -> Result<String> {
    let head = &path[..path.rfind('/').map_or(0, |at| at + 1)];
    Ok(Some(head.trim_end_matches('/')).filter(|bare| !bare.is_empty()).unwrap_or(head).to_owned())
}

/// Joins the parts with slashes. An absolute part starts afresh.
#[function("file.join")]
fn join(_: &Context, #[param(variadic)] args: Vec<String>) -> Result<std::path::PathBuf> {
    Ok(args.iter().collect())
}

/// A path without doubled slashes, `.` and `..`.
#[function("file.normpath")]
fn normpath(_: &Context, path: String) -> Result<std::path::PathBuf> {
    Ok(Some(path::normalised(path.as_ref())).filter(|path| !path.as_os_str().is_empty()).unwrap_or_else(|| ".".into()))
}
