//! Whose a name is. A built-in name starts no worker, unless a file is named after its module.

use zester_state::{Context, Loading, Provider, Scope};
use zester_value::dict;

use crate::session::Session;
use crate::values::Sets;
use crate::{Fault, Kind, interpreter, sync};

/// Starts the reason for a module that imports, and says that it cannot work on this host.
pub const DECLINED: &str = "The __virtual__ of";

pub fn provider(cx: &Context, loading: Loading, kind: Kind, name: &str, is_built_in: bool) -> Provider {
    let session = Session::of(cx);
    let Some((module, _)) = name.split_once('.') else { return Provider::Nobody(None) };
    if is_built_in && session.files(cx, kind).file_of(module).is_none() {
        return Provider::BuiltIn;
    }
    let key = (kind, name.to_owned());
    if let Some(known) = session.providers.borrow().get(&key) {
        return known.clone();
    }
    let cx = &loading();
    if let Err(error) = sync::fetch_from_git(cx, &session) {
        cx.warn(error.message);
    }
    let mut found = look_up(cx, &session, kind, name, is_built_in);
    if matches!(found, Ok(Provider::Nobody(None))) && sync::fetch_missing(cx, &session) {
        found = look_up(cx, &session, kind, name, is_built_in);
    }
    // A file that is still being imported may yet define what its own imports ask for.
    let is_settled = |found: &&Provider| !matches!(found, Provider::Nobody(_)) || !session.is_busy();
    session.providers.borrow_mut().extend(found.as_ref().ok().filter(is_settled).map(|found| (key, found.clone())));
    found.unwrap_or_else(|fault| Provider::Nobody(Some(fault.to_string())))
}

/// Whether a file, or an installed extension, may have something of this kind.
pub fn may_have(cx: &Context, session: &Session, kind: Kind) -> bool {
    let has_extensions = || {
        let has_extensions = session.has_extensions.get().unwrap_or_else(|| interpreter::has_extensions(cx));
        session.has_extensions.set(Some(has_extensions));
        has_extensions
    };
    !session.files(cx, kind).modules.is_empty() || has_extensions()
}

fn look_up(cx: &Scope, session: &Session, kind: Kind, name: &str, is_built_in: bool) -> Result<Provider, Fault> {
    let module = name.split('.').next().unwrap_or(name);
    let is_opted_in = cx.settings.python.salt_modules.iter().any(|named| named == module);
    let from_salt = is_opted_in && !is_built_in && matches!(kind, Kind::Modules | Kind::States);
    if !(from_salt || may_have(cx, session, kind)) {
        return Ok(Provider::Nobody(None));
    }
    let details =
        dict! { "kind" => kind.name(), "name" => name, "only_namesake" => is_built_in, "from_salt" => from_salt };
    let answer = session.ask(cx, "find", details, Sets::AsLists)?;
    let says = |key| answer.get(key).is_some_and(|flag| flag.is_true());
    let files = session.files(cx, kind);
    let replacement = files.file_of(module).filter(|_| is_built_in && says("module"));
    let replaces = replacement.map(|file| format!("{} replaces the built-in module '{module}'", file.display()));
    if let Some(replaces) = replaces.as_ref().filter(|_| session.replaced.borrow_mut().insert((kind, module.into()))) {
        cx.warn(replaces);
    }
    Ok(if says("found") {
        Provider::Extension
    } else if is_built_in && replaces.is_none() {
        Provider::BuiltIn
    } else {
        Provider::Nobody(answer.get("reason").and_then(|reason| reason.as_str().map(str::to_owned)).or(replaces))
    })
}

/// Whether the tree or the settings have a file for this module, which then replaces a built-in one.
pub fn has_file(cx: &Context, kind: Kind, module: &str) -> bool {
    Session::of(cx).files(cx, kind).file_of(module).is_some()
}

/// The names and files of a kind's modules.
pub fn plugin_files(cx: &Context, kind: Kind) -> Vec<(String, std::path::PathBuf)> {
    Session::of(cx).files(cx, kind).modules.clone()
}

/// As [`has_plugin`], but it first fetches the files that the minion lacks.
pub fn find_plugin(cx: &Scope, kind: Kind, name: &str) -> Provider {
    match has_plugin(cx, kind, name) {
        Provider::Nobody(None) if sync::fetch_missing(cx, &Session::of(cx)) => has_plugin(cx, kind, name),
        found => found,
    }
}

/// Whether Python has this function, of a kind that the registry does not know.
pub fn has_plugin(cx: &Scope, kind: Kind, name: &str) -> Provider {
    look_up(cx, &Session::of(cx), kind, name, false).unwrap_or_else(|fault| Provider::Nobody(Some(fault.to_string())))
}
