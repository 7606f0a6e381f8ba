use zester_state::Function;
use zester_state::prelude::*;

use super::boot::BootList;
use super::kernel::{self, plain};
use super::states::{Absent, Present, Selection};

pub const ALL: &[Function] = &[AVAILABLE, CHECK_AVAILABLE, IS_LOADED, LOAD, LSMOD, MOD_LIST, REMOVE];

/// The modules that the running kernel has or could load.
#[function("kmod.available")]
fn available(cx: &Context) -> Result<Value> {
    Ok(kernel::available(&cx.host)?.into_iter().collect())
}

/// Whether the running kernel has a module or could load it.
#[function("kmod.check_available")]
fn check_available(cx: &Context, #[param(name = "mod")] module: String) -> Result<bool> {
    Ok(kernel::available(&cx.host)?.contains(&plain(&module)))
}

/// The loaded modules, each with its size and those that use it.
#[function("kmod.lsmod")]
fn lsmod(cx: &Context) -> Result<Vec<Dict>> {
    let describe = |words: &Vec<String>| {
        let [module, size, count, users @ ..] = &words[..] else { return None };
        let users: Value = users.iter().take(1).flat_map(|users| users.split(',')).collect();
        Some(dict! { "size" => size, "module" => module, "depcount" => count, "deps" => users })
    };
    Ok(kernel::table(&cx.host)?.iter().filter_map(describe).collect())
}

/// The names of the loaded modules.
#[function("kmod.mod_list")]
fn mod_list(
    cx: &Context,
    /// Give those in the list for the next boot instead.
    #[param(default)]
    only_persist: bool,
) -> Result<Value> {
    Ok(if only_persist { BootList::read(cx)?.names() } else { kernel::loaded(&cx.host)? }.into_iter().collect())
}

/// Whether a module is loaded.
#[function("kmod.is_loaded")]
fn is_loaded(cx: &Context, #[param(name = "mod")] module: String) -> Result<bool> {
    Ok(kernel::loaded(&cx.host)?.contains(&plain(&module)))
}

fn changed_by(cx: &Scope, state: &impl State) -> Result<Value> {
    Ok(zester_kit::by_state::enforce(cx, state)?.iter().flat_map(|report| report.changes.keys()).collect())
}

/// Loads a module, and gives the names of those that came.
#[function("kmod.load")]
fn load(cx: &Scope, #[param(name = "mod")] name: String, #[param(default)] persist: bool) -> Result<Value> {
    changed_by(cx, &Present { selection: Selection { name, persist, mods: None } })
}

/// Removes a module, and gives the names of those that went.
#[function("kmod.remove")]
fn remove(
    cx: &Scope,
    #[param(name = "mod")] name: String,
    #[param(default)] persist: bool,
    #[param(default = true)] comment: bool,
) -> Result<Value> {
    changed_by(cx, &Absent { selection: Selection { name, persist, mods: None }, comment })
}
