//! The contexts that files have.

use std::fmt;
use std::path::{Path, PathBuf};

use zester_host::files::Links;
use zester_host::process::Command;
use zester_state::prelude::*;

use super::contexts::Rule;
use super::store;

#[derive(Clone, Default, PartialEq)]
pub struct Label {
    pub user: String,
    pub role: String,
    pub kind: String,
    /// It may have colons of its own. A policy without MLS has none.
    pub range: String,
}

impl Label {
    pub fn parse(text: &str) -> Option<Self> {
        let mut parts = text.splitn(4, ':').map(str::to_owned);
        Some(Self {
            user: parts.next()?,
            role: parts.next()?,
            kind: parts.next()?,
            range: parts.next().unwrap_or_default(),
        })
    }

    fn parts(&self) -> [&str; 4] {
        [&self.user, &self.role, &self.kind, &self.range]
    }

    pub fn described(&self) -> Dict {
        ["sel_user", "sel_role", "sel_type", "sel_level"].into_iter().zip(self.parts()).collect()
    }
}

impl fmt::Display for Label {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.parts().join(":").trim_end_matches(':'))
    }
}

/// The parts of a context that are to be set. An empty one stays as it is.
#[derive(Clone)]
pub struct Wanted(Label);

impl FromArg for Wanted {
    fn expected() -> String {
        "a mapping with any of seuser, serole, setype and serange".to_owned()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        let given = value.as_dict()?.shallow_copy();
        let part =
            |key| given.remove(key).filter(|it| !it.is_none()).map_or(Some(String::new()), |it| String::from_arg(&it));
        let label =
            Label { user: part("seuser")?, role: part("serole")?, kind: part("setype")?, range: part("serange")? };
        given.is_empty().then_some(Self(label))
    }
}

impl Wanted {
    fn over(&self, found: &Label) -> Label {
        let [user, role, kind, range] = std::array::from_fn(|at| {
            Some(self.0.parts()[at]).filter(|part| !part.is_empty()).unwrap_or(found.parts()[at]).to_owned()
        });
        Label { user, role, kind, range }
    }

    /// In Salt's shape. `None` if the file has all of it.
    pub fn changes(&self, cx: &Context, path: &Path, links: Links) -> Result<Option<Dict>> {
        let found = cx.host.label(path, links)?.as_deref().and_then(Label::parse).unwrap_or_default();
        let wanted = self.over(&found);
        let side = |label: &Label| {
            let differing = (0..4).filter(|at| found.parts()[*at] != wanted.parts()[*at]);
            differing
                .map(|at| format!("{}: {}", ["User", "Role", "Type", "Range"][at], label.parts()[at]))
                .collect::<Vec<_>>()
                .join(" ")
        };
        let differs = cx.differs("selinux", found.to_string(), wanted.to_string());
        Ok(differs.then(|| dict! { "Old" => side(&found), "New" => side(&wanted) }))
    }

    /// If it `persists`, the policy gets a rule for the path, so that a relabelling keeps the context.
    pub fn set(&self, cx: &Context, host: Writer, (path, links): (&Path, Links), persists: bool) -> Result<Label> {
        let found = host.label(path, links)?.as_deref().and_then(Label::parse);
        let wanted = self.over(&found.clone().unwrap_or_default());
        if wanted.parts()[..3].contains(&"") {
            fail!("Failed to get selinux attributes: {} has no context. Is SELinux enabled?", path.display());
        } else if found.as_ref() == Some(&wanted) {
            return Ok(wanted);
        } else if persists {
            let given = |part: &String| Some(part.clone()).filter(|part| !part.is_empty());
            let (sel_type, sel_user, sel_level) = (given(&wanted.kind), given(&self.0.user), given(&self.0.range));
            let rule = Rule { name: pattern_for(path), filetype: None, sel_type, sel_user, sel_level };
            store::change(host, &rule.setting(cx)?)?;
        }
        host.relabel([(path.to_owned(), wanted.to_string())], links)?;
        Ok(wanted)
    }
}

/// A dot stays as it is, as in the rule that Salt would have added.
fn pattern_for(path: &Path) -> String {
    let written = |byte: &u8| match *byte {
        byte if byte.is_ascii_alphanumeric() || b"/._-".contains(&byte) => char::from(byte).to_string(),
        byte => format!("\\x{byte:02x}"),
    };
    path.as_os_str().as_encoded_bytes().iter().map(written).collect()
}

/// A file whose context is not the policy's.
pub struct Mislabelled {
    path: PathBuf,
    found: Option<Label>,
    wanted: Label,
}

#[derive(Params)]
struct Tree {
    /// The path.
    #[param(alias = "path")]
    name: PathBuf,
    /// Also all that is below it.
    #[param(default)]
    recursive: bool,
}

impl Tree {
    /// What restorecon says that it would do. Only `wholly` does it look beyond the type.
    fn report(&self, cx: &Context, wholly: bool) -> Result<String> {
        let flags = ["-n", "-v"].into_iter().chain(wholly.then_some("-F")).chain(self.recursive.then_some("-R"));
        let output =
            cx.host.ask(&Command::new("restorecon").args(flags).arg("--").arg(&self.name).only_reading())?.checked()?;
        if output.stdout.dropped > 0 {
            fail!("{} has too many files to relabel at once", self.name.display());
        }
        Ok(output.stdout.text())
    }

    fn mislabelled(&self, cx: &Context, wholly: bool) -> Result<Vec<Mislabelled>> {
        let (report, top) = (self.report(cx, wholly)?, cx.host.real_path(self.name.parent().unwrap_or(&self.name))?);
        let parse = |line: &str| {
            let (rest, wanted) = line.strip_prefix("Would relabel ")?.rsplit_once(" to ")?;
            let (path, found) = rest.rsplit_once(" from ")?;
            Some(Mislabelled { path: path.into(), found: Label::parse(found), wanted: Label::parse(wanted)? })
        };
        // A name with a line break in it must not pass for a report on another file.
        let parsed = |line: &str| parse(line).filter(|it| it.path.starts_with(&top) || it.path.starts_with(&self.name));
        let lines = report
            .lines()
            .filter(|line| !line.contains(" not reset as customized by admin") && !line.starts_with("Warning"));
        lines.map(|line| parsed(line).ok_or_else(|| Error::new(format_args!("restorecon said: {line}")))).collect()
    }
}

fn changes(files: &[Mislabelled]) -> Dict {
    let change = |Mislabelled { path, found, wanted }: &Mislabelled| {
        let [old, new] = [&found.clone().unwrap_or_default(), wanted].map(Label::described);
        let differing =
            |side: &Dict| side.iter().filter(|(key, _)| old.lookup(key) != new.lookup(key)).collect::<Dict>();
        (path.clone(), dict! { "old" => differing(&old), "new" => differing(&new) })
    };
    files.iter().map(change).collect()
}

fn relabel(host: Writer, files: Vec<Mislabelled>) -> Result<Dict> {
    let changes = changes(&files);
    host.relabel(files.into_iter().map(|file| (file.path, file.wanted.to_string())), Links::NoFollow)?;
    Ok(changes)
}

/// Gives files the contexts that the policy has for them.
#[derive(Params)]
pub struct Applied {
    #[param(flatten)]
    tree: Tree,
}

impl State for Applied {
    type Change = Vec<Mislabelled>;

    fn check(&self, cx: &Context) -> Result<Check<Vec<Mislabelled>>> {
        let (tree @ Tree { name: path, .. }, name) = (&self.tree, self.tree.name.display());
        let preview = format!("SElinux policies are to be applied for filespec \"{name}\"");
        if (!path.exists() && cx.forecast().may_create(path)) || store::is_yet_to_come(cx, "restorecon") {
            return Ok(Check::differs(Vec::new(), preview, dict! { "awaiting" => path }));
        } else if !cx.differs("applied", tree.mislabelled(cx, false)?.is_empty(), true) {
            return Ok(Check::holds(format!("SElinux policies are already applied for filespec \"{name}\"")));
        }
        let files = tree.mislabelled(cx, true)?;
        let changes = changes(&files);
        Ok(Check::differs(files, preview, changes))
    }

    fn apply(&self, files: Vec<Mislabelled>, _: &Context, host: Writer) -> Result<Report> {
        Ok(Report::new(
            format!("SElinux policies applied for filespec \"{}\"", self.tree.name.display()),
            relabel(host, files)?,
        ))
    }
}

/// What restorecon would relabel. It is empty if the files have the policy's types.
#[function("selinux.fcontext_policy_is_applied")]
fn fcontext_policy_is_applied(cx: &Context, #[param(flatten)] tree: Tree) -> Result<String> {
    tree.report(cx, false)
}

/// Gives files the contexts that the policy has for them, and gives the `changes`.
#[function("selinux.fcontext_apply_policy")]
fn fcontext_apply_policy(cx: &Scope, #[param(flatten)] tree: Tree) -> Result<Dict> {
    Ok(dict! { "retcode" => 0, "changes" => relabel(cx.writer()?, tree.mislabelled(cx, true)?)? })
}

/// Gives files the contexts that the policy has for them.
#[function("file.restorecon")]
fn restorecon(cx: &Scope, #[param(flatten)] tree: Tree) -> Result<bool> {
    fcontext_apply_policy(cx, tree).map(|_| true)
}

/// A file's SELinux context.
#[function("file.get_selinux_context")]
fn get_selinux_context(cx: &Context, path: PathBuf) -> Result<String> {
    let lacking = || format!("No selinux context information is available for {}", path.display());
    Ok(cx.host.label(&path, Links::NoFollow)?.unwrap_or_else(lacking))
}

/// Sets parts of a file's SELinux context, and gives the whole.
#[function("file.set_selinux_context")]
fn set_selinux_context(
    cx: &Scope,
    path: PathBuf,
    #[param(default)] user: String,
    #[param(default)] role: String,
    #[param(default, name = "type")] kind: String,
    #[param(default)] range: String,
    /// Also add a rule for the path to the policy.
    #[param(default)]
    persist: bool,
) -> Result<Value> {
    let wanted = Label { user, role, kind, range };
    if wanted == Label::default() {
        return Ok(false.into());
    }
    Ok(Wanted(wanted).set(cx, cx.writer()?, (&path, Links::Follow), persist)?.to_string().into())
}
