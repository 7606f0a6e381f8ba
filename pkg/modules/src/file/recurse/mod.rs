mod selection;

use std::path::{Path, PathBuf};

use zester_host::files::Links;
use zester_plan::Step;
use zester_state::Arguments;
use zester_state::prelude::*;

use super::clean::Kept;
use super::directory;
use super::managed::Sourcing;
use super::symlink::Link;
use selection::Selection;
use zester_kit::files::access::{Access, FileMode, Owners, Permissions};
use zester_kit::files::path;
use zester_kit::files::regular::{Regular, Replacing, review_extras};
use zester_kit::files::work::{Action, Work};
use zester_kit::source::{Fetching, Source, Template};

/// Keeps a copy of a directory from the file roots.
#[derive(Params)]
#[params(lenient, no_effect = "env keep_source makedirs win_owner win_perms win_deny_perms win_inheritance")]
pub struct Recurse {
    /// The directory's absolute path. It is made if it is missing, with those above it.
    #[param(alias = "path")]
    name: String,
    #[param(flatten)]
    selection: Selection,
    /// Remove what is neither in the source nor managed by a file state that this one requires.
    #[param(default)]
    clean: bool,
    #[param(flatten)]
    owners: Owners,
    /// The mode of directories.
    dir_mode: Option<Permissions>,
    /// The mode of files. `keep` takes each source's.
    file_mode: Option<FileMode>,
    /// The mode of directories made only for a link.
    sym_mode: Option<Permissions>,
    #[param(flatten)]
    template: Template,
    /// Replace the content of files that exist.
    #[param(default = true)]
    replace: bool,
    /// Remove a file or directory that is in the way of a link.
    #[param(default)]
    force_symlinks: bool,
    #[param(flatten)]
    replacing: Replacing,
    /// Further variables for the templates.
    #[param(rest)]
    variables: Dict,
}

/// The paths that another `file.recurse` deploys below `root`.
pub fn managed_by(cx: &Context, step: &Step, root: &Path) -> Result<impl Iterator<Item = PathBuf> + use<>> {
    let selection = Selection::parse(&mut Arguments::new("file.recurse", Vec::new(), step.args.iter()))?;
    Ok(selection.select(cx, root)?.paths().chain([root.to_owned()]))
}

/// Plans one path of the tree. An audit gets it as a single dimension, and only if it differs.
fn audited<'a>(
    cx: &Context,
    path: &'a Path,
    plan: impl FnOnce() -> Result<Option<Work>>,
) -> (&'a Path, Result<Option<Work>>) {
    let planned = cx.without_notes(plan);
    if let Ok(Some(_)) = planned {
        cx.differs(&path.to_string_lossy(), "differs", "as declared");
    }
    (path, planned)
}

impl Recurse {
    fn sourcing(&self) -> Sourcing<'_> {
        const FETCHING: &Fetching = &Fetching::UNVERIFIED;
        Sourcing { fetching: FETCHING, template: &self.template, extras: &self.variables, mode: self.file_mode }
    }

    fn directory(&self, cx: &Context, path: &Path, access: &Access) -> Result<Option<Work>> {
        let mut work = directory::creation(path, access);
        let present = path.ancestors().find_map(|above| Some((above, cx.host.lstat(above).ok()??)));
        match present {
            Some((above, _)) if !path::is_directory(cx, above)? => {
                if !self.clean {
                    fail!("Specified location {} exists and is a file", above.display());
                }
                work.actions.insert(0, Action::Remove(above.to_owned()));
            }
            Some((above, found)) if above == path => return Ok(access.enforce(path, &found, Links::NoFollow)),
            _ => {}
        }
        Ok(Some(work))
    }

    fn file(&self, cx: &Context, path: &Path, source: &Source, mut access: Access) -> Result<Option<Work>> {
        let mut file = Regular::look(cx, path, &self.replacing)?;
        let displaced = file.found.take_if(|found| found.is_dir() && self.clean && self.replace);
        file.refuse_other_kinds(cx)?;
        let keeps_content = file.found.is_some() && !self.replace;
        let body = if keeps_content { None } else { self.sourcing().body(cx, &file, source, &mut access)? };
        let mut work = file.plan(cx, body, &access, Some(self.dir_mode))?;
        if let Some(work) = work.as_mut().filter(|_| displaced.is_some()) {
            work.actions.insert(0, Action::Remove(path.to_owned()));
        }
        Ok(work)
    }

    fn link(&self, cx: &Context, path: &Path, target: &Path, access: &Access) -> Result<Option<Work>> {
        let link = Link { path, target, access: &access.with_mode(self.sym_mode).or_own(cx)?, makedirs: true };
        link.plan(cx, cx.host.lstat(path)?, |found, work| link.displace(found, self.force_symlinks, work))
    }

    /// A path that fails does not stop the others.
    fn plan(&self, cx: &Context, root: &Path, access: &Access) -> Result<Work> {
        let selected = self.selection.select(cx, root).map_err(|error| error.context("Recurse failed"))?;
        let (mut work, mut failures) = (Work::default(), Vec::new());
        let exists = cx.host.stat(root)?.is_some();
        if !exists && !selected.directories.contains(root) {
            work.include(root, directory::creation(root, access));
        }
        zester_kit::source::expect(cx, selected.files.values());
        let file_access = access.with_mode(self.sourcing().fixed_mode());
        let directories =
            selected.directories.iter().map(|path| audited(cx, path, || self.directory(cx, path, access)));
        let files = selected
            .files
            .iter()
            .map(|(path, source)| audited(cx, path, || self.file(cx, path, source, file_access.clone())));
        let links =
            selected.links.iter().map(|(path, target)| audited(cx, path, || self.link(cx, path, target, access)));
        let mut removed = std::collections::HashSet::new();
        for (path, planned) in directories.chain(files).chain(links) {
            match planned {
                Ok(None) => {}
                Ok(Some(mut more)) => {
                    // One file may be in the way of several directories, and has to go only before the first.
                    more.actions.retain(|action| !matches!(action, Action::Remove(it) if !removed.insert(it.clone())));
                    work.include(path, more);
                }
                Err(error) => failures.push(format!("#### {} ####\n{error}", path.display())),
            }
        }
        work.failure = (!failures.is_empty()).then(|| failures.join("\n\n"));
        if self.clean && exists {
            let mut kept = Kept::by_requisites(cx, root)?;
            kept.paths.extend(selected.paths().map(|path| path::normalised(&path)));
            let strays = kept.strays(cx, root, &self.selection.exclude_pat)?;
            if cx.differs("unmanaged entries", strays.len(), 0) {
                work.actions.splice(0..0, strays.iter().cloned().map(Action::Remove));
                work.changes.insert("removed", strays);
            }
        }
        Ok(work)
    }
}

impl State for Recurse {
    type Change = Work;

    fn review(&self, cx: &Context) -> Result<()> {
        review_extras::<Self>(cx, "file.recurse", &self.variables, self.template.language().is_some())
    }

    fn check(&self, cx: &Context) -> Result<Check<Work>> {
        if self.variables.contains("mode") {
            fail!("'mode' is not allowed in 'file.recurse'. Please use 'file_mode' and 'dir_mode'.");
        }
        self.review(cx)?;
        let root = path::absolute(cx, &self.name)?;
        let (access, name) = (self.owners.resolve(cx, self.dir_mode)?, root.display());
        if cx.host.stat(&root)?.is_some_and(|found| !found.is_dir()) {
            fail!("The path {name} exists and is not a directory");
        }
        let mut work = self.plan(cx, &root, &access)?;
        work.foresee_failure(cx)?;
        if work.actions.is_empty() {
            return Ok(Check::holds(format!("The directory {name} is in the correct state")));
        }
        let preview = format!("The directory {name} is set to be changed");
        // As in Salt, making only the empty directory is no change for other states to react to.
        if let [Action::MakeDirectories(made, _)] = &work.actions[..]
            && *made == root
        {
            let changes = std::mem::take(&mut work.changes);
            return Ok(work.previewed_as(preview, changes, format!("Created {name}. The source has nothing for it.")));
        }
        Ok(work.proposed(preview, format!("Recursively updated {name}")))
    }

    fn apply(&self, work: Work, _: &Context, host: Writer) -> Result<Report> {
        work.perform(host)
    }
}
