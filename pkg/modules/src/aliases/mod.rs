//! Mail aliases, in the file that the setting `aliases.file` names.

mod table;

use zester_host::process::{Command, which};
use zester_state::prelude::*;

use table::Aliases;
use zester_kit::by_state::enforce;
use zester_kit::edit::Rewrite;

pub const FAMILY: Family = Family {
    states: &[state::<Absent>("alias.absent"), state::<Present>("alias.present")],
    functions: &[GET_TARGET, HAS_TARGET, LIST_ALIASES, RM_ALIAS, SET_TARGET],
    rehearsed: Rehearsed::Yes,
    ..Family::EMPTY
};

/// Keeps a mail alias, and runs `newaliases` after a change.
#[derive(Params)]
struct Present {
    /// The alias.
    name: String,
    /// Where its mail goes.
    target: Vec<String>,
}

/// Removes a mail alias, and runs `newaliases` after a change.
#[derive(Params)]
struct Absent {
    /// The alias.
    name: String,
}

/// The databases that mail servers build from the file are journalled with it, so that a revert covers both.
fn rewrite_and_rebuild(rewrite: Rewrite, cx: &Context, host: Writer) -> Result<Report> {
    let file = host.real_path(rewrite.path()).unwrap_or_else(|_| rewrite.path().to_owned());
    let report = rewrite.perform(host)?;
    if which("newaliases").is_some() {
        let databases = ["db", "lmdb", "cdb"].map(|ending| file.with_added_extension(ending));
        if let Err(error) = host.guarding(&databases, || host.run(&Command::new("newaliases"))?.checked()) {
            cx.warn(error.to_string());
        }
    }
    Ok(report)
}

impl State for Present {
    type Change = Rewrite;

    fn check(&self, cx: &Context) -> Result<Check<Rewrite>> {
        let (aliases, name, target) = (Aliases::read(cx)?, &self.name, self.target.join(", "));
        let target = target.trim();
        if name.is_empty() || name.contains([':', '#', '\n', '\r', '\0']) || name.trim() != name {
            fail!("An alias cannot be empty, start or end with a space, or hold a ':', a '#' or a line break");
        } else if target.is_empty() || target.contains(['\n', '\r', '\0']) {
            fail!("target can not be an empty string, or hold a line break");
        } else if table::comment_start(&format!(" {target}")).is_some() {
            fail!("A '#' after a space would start a comment. Put that part of the target in double quotes");
        } else if !cx.differs("target", aliases.target(name).as_deref(), Some(target)) {
            return Ok(Check::holds(format!("Alias {name} already present")));
        }
        let done = Report::new(format!("Set email alias {name} -> {target}"), dict! { "alias" => name });
        Ok(Rewrite::proposed(
            aliases.with(name, Some(target))?,
            format!("Alias {name} -> {target} is set to be added"),
            done,
        ))
    }

    fn apply(&self, rewrite: Rewrite, cx: &Context, host: Writer) -> Result<Report> {
        rewrite_and_rebuild(rewrite, cx, host)
    }
}

impl State for Absent {
    type Change = Rewrite;

    fn check(&self, cx: &Context) -> Result<Check<Rewrite>> {
        let (aliases, name) = (Aliases::read(cx)?, &self.name);
        if !cx.differs("exists", aliases.target(name).is_some(), false) {
            return Ok(Check::holds(format!("Alias {name} already absent")));
        }
        let done = Report::new(format!("Removed alias {name}"), dict! { "alias" => name });
        Ok(Rewrite::proposed(aliases.with(name, None)?, format!("Alias {name} is set to be removed"), done))
    }

    fn apply(&self, rewrite: Rewrite, cx: &Context, host: Writer) -> Result<Report> {
        rewrite_and_rebuild(rewrite, cx, host)
    }
}

/// Where a mail alias leads, or an empty string.
#[function("aliases.get_target")]
fn get_target(cx: &Context, alias: String) -> Result<String> {
    Ok(Aliases::read(cx)?.target(&alias).unwrap_or_default())
}

/// Whether a mail alias leads to exactly this.
#[function("aliases.has_target")]
fn has_target(cx: &Context, alias: String, target: Vec<String>) -> Result<bool> {
    Ok(Aliases::read(cx)?.target(&alias) == Some(target.join(", ")))
}

/// Every mail alias with where it leads.
#[function("aliases.list_aliases")]
fn list_aliases(cx: &Context) -> Result<Dict> {
    Ok(Aliases::read(cx)?.all())
}

/// Sets where a mail alias leads.
#[function("aliases.set_target")]
fn set_target(cx: &Scope, alias: String, target: Vec<String>) -> Result<bool> {
    enforce(cx, &Present { name: alias, target }).map(|_| true)
}

/// Removes a mail alias.
#[function("aliases.rm_alias")]
fn rm_alias(cx: &Scope, alias: String) -> Result<bool> {
    enforce(cx, &Absent { name: alias }).map(|_| true)
}
