use std::path::{Path, PathBuf};

use zester_host::files::{Links, Stat};
use zester_state::prelude::*;

use super::clean::{Kept, Pattern};
use zester_kit::files::access::{Access, Owners, Permissions};
use zester_kit::files::path;
use zester_kit::files::work::{Action, Work};

choices!(
    enum Recursion {
        User = "user",
        Group = "group",
        Mode = "mode",
        IgnoreFiles = "ignore_files",
        IgnoreDirs = "ignore_dirs",
        Silent = "silent",
    }
);

/// Keeps a directory, its owner and mode, and optionally those of all that it holds.
#[derive(Params)]
#[params(lenient, no_effect = "win_owner win_perms win_deny_perms win_inheritance win_perms_reset")]
pub struct Directory {
    /// The directory's absolute path.
    #[param(alias = "path")]
    name: String,
    #[param(flatten)]
    owners: Owners,
    /// The mode of directories.
    dir_mode: Option<Permissions>,
    /// The same, where `dir_mode` is not given.
    mode: Option<Permissions>,
    /// The mode of files under `recurse`. By default it is that of directories.
    file_mode: Option<Permissions>,
    /// What to enforce below the directory, and whether to leave out files, directories or the list of changes.
    recurse: Option<Recursions>,
    /// How many levels down `recurse` goes.
    max_depth: Option<usize>,
    /// Make missing directories above it.
    #[param(default)]
    makedirs: bool,
    /// Remove what the file states that this one requires do not manage.
    #[param(default)]
    clean: bool,
    /// What `clean` spares, by its path below the directory.
    #[param(default)]
    exclude_pat: Vec<Pattern>,
    /// Give the owner and mode to what a link leads to, and not to the link.
    #[param(default)]
    follow_symlinks: bool,
    /// Remove a file or link that is in the way.
    #[param(default)]
    force: bool,
    /// Move a file or link that is in the way to this path.
    backupname: Option<PathBuf>,
    /// Accept a link to a directory.
    #[param(default = true)]
    allow_symlink: bool,
    /// Leave the directory's own owner and mode alone.
    #[param(default)]
    children_only: bool,
}

struct Recursions(Vec<Recursion>);

impl FromArg for Recursions {
    fn expected() -> String {
        "a list of user, group, mode, silent, and one of ignore_files and ignore_dirs".to_owned()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        let all = if value.is_true() { Vec::from_arg(value)? } else { Vec::new() };
        (!all.contains(&Recursion::IgnoreFiles) || !all.contains(&Recursion::IgnoreDirs)).then_some(Self(all))
    }
}

/// The work that makes a directory and any that are missing above it.
pub fn creation(path: &Path, access: &Access) -> Work {
    let mut work = Work::default();
    work.push(Action::MakeDirectories(path.to_owned(), access.attributes()));
    work.changes.insert("directory", "new");
    work
}

/// Gives everything below `root` the access that `wanted` returns for it.
pub fn enforce_below<'a>(
    cx: &Context,
    root: &Path,
    links: Links,
    wanted: impl Fn(&Path, &Stat) -> Option<&'a Access>,
) -> Result<Work> {
    let mut work = Work::default();
    for (path, own) in cx.host.walk(root)? {
        let is_followed = own.is_link() && links == Links::Follow;
        let Some(found) = (if is_followed { cx.host.stat(&path)? } else { Some(own) }) else { continue };
        let links = if is_followed { Links::Follow } else { Links::NoFollow };
        if let Some(more) = wanted(&path, &found).and_then(|access| access.enforce(&path, &found, links)) {
            work.include(&path, more);
        }
    }
    let count = work.actions.len();
    cx.note("entries with another owner or mode", count > 0, || (count.into(), 0.into()));
    Ok(work)
}

/// The comment of a preview, with a line for each change to each path.
fn listed(changes: &Dict) -> String {
    let lines = changes.iter().flat_map(|(path, change)| match change {
        Value::Dict(aspects) => aspects.iter().map(|(aspect, value)| format!("{path}: {aspect} - {value}\n")).collect(),
        Value::List(strays) => {
            strays.to_vec().iter().map(|it| format!("{it}: removed - Removed due to clean\n")).collect()
        }
        _ => vec![format!("{path}: {change}\n")],
    });
    format!("The following files will be changed:\n{}", lines.collect::<String>())
}

impl Directory {
    fn recurses(&self, over: Recursion) -> bool {
        self.recurse.as_ref().is_some_and(|all| all.0.contains(&over))
    }

    fn links(&self) -> Links {
        if self.follow_symlinks { Links::Follow } else { Links::NoFollow }
    }

    fn clear_the_way(&self, cx: &Context, path: &Path, found: &Stat, work: &mut Work) -> Result<()> {
        let (subject, object) = if found.is_link() { ("Symlink", "symlink") } else { ("File", "file") };
        let is_preview = cx.mode() != zester_state::Mode::Apply;
        let tense = if is_preview { "would be" } else { "was" };
        cx.differs("type", object, "directory");
        match &self.backupname {
            Some(backup) => {
                let backup = path::parent(path).join(backup);
                if cx.host.lstat(&backup)?.is_some() {
                    if !self.force || path.starts_with(&backup) {
                        fail!("File exists where the backup target {} should go", backup.display());
                    }
                    work.push(Action::Remove(backup.clone()));
                    let removal = format!("Existing file at backup path {} {tense} removed", backup.display());
                    work.changes.insert("forced", removal);
                }
                let renaming = format!("{} would be renamed to {}", path.display(), backup.display());
                work.changes.insert("backup", if is_preview { renaming.into() } else { Value::from(&backup) });
                work.push(Action::Rename { from: path.to_owned(), to: backup });
            }
            None if self.force => {
                work.push(Action::Remove(path.to_owned()));
                work.changes.insert("forced", format!("{subject} {tense} forcibly replaced"));
            }
            None => fail!("Specified location {} exists and is a {object}", path.display()),
        }
        Ok(())
    }

    fn maintain(&self, cx: &Context, path: &Path, found: &Stat, access: &Access, work: &mut Work) -> Result<()> {
        let strays =
            if self.clean { Kept::by_requisites(cx, path)?.strays(cx, path, &self.exclude_pat)? } else { Vec::new() };
        if self.recurse.as_ref().is_some_and(|all| !all.0.is_empty()) {
            *work = self.descend(cx, path, access)?;
        }
        if !self.children_only {
            access.note(cx, found);
            if let Some(own) = access.enforce(path, found, self.links()) {
                work.include(path, own);
            }
        }
        if self.recurses(Recursion::Silent) && !work.actions.is_empty() {
            work.changes = dict! { "recursion" => "Changes silenced" };
        }
        if self.clean && cx.differs("unmanaged entries", strays.len(), 0) {
            work.actions.extend(strays.iter().cloned().map(Action::Remove));
            work.changes.insert("removed", strays);
        }
        Ok(())
    }

    fn descend(&self, cx: &Context, root: &Path, access: &Access) -> Result<Work> {
        let directories = Access {
            user: access.user.clone().filter(|_| self.recurses(Recursion::User)),
            group: access.group.clone().filter(|_| self.recurses(Recursion::Group)),
            mode: access.mode.filter(|_| self.recurses(Recursion::Mode)),
        };
        let files = directories.with_mode(self.file_mode.or(access.mode).filter(|_| self.recurses(Recursion::Mode)));
        let deepest = self.max_depth.map(|depth| depth.saturating_add(root.components().count()));
        let mut work = enforce_below(cx, root, self.links(), |path, found| {
            let leads_to_directory = found.is_dir() || (found.is_link() && path.is_dir());
            let (ignored, access) = if leads_to_directory {
                (Recursion::IgnoreDirs, &directories)
            } else {
                (Recursion::IgnoreFiles, &files)
            };
            let is_reached = deepest.is_none_or(|deepest| path.components().count() <= deepest);
            (is_reached && !self.recurses(ignored)).then_some(access)
        })?;
        let unnamed = [(Recursion::User, &access.user), (Recursion::Group, &access.group)];
        if let Some((role, _)) = unnamed.iter().find(|(role, given)| self.recurses(*role) && given.is_none()) {
            work.failure =
                Some(format!("{role} not specified, but configured as a target for recursive ownership management"));
        }
        Ok(work)
    }
}

impl State for Directory {
    type Change = Work;

    const WRITES_ITS_NAME: bool = true;

    fn check(&self, cx: &Context) -> Result<Check<Work>> {
        if self.max_depth.is_some() && self.clean {
            fail!("Cannot specify both max_depth and clean");
        }
        let path = path::absolute(cx, &self.name)?;
        let access = self.owners.resolve(cx, self.dir_mode.or(self.mode))?;
        let own = cx.host.lstat(&path)?;
        cx.differs("exists", own.is_some(), true);
        let accepts_link = own.is_some_and(|own| own.is_link()) && self.allow_symlink && !self.force;
        let found = if accepts_link { cx.host.stat(&path)? } else { own };
        let (mut work, name) = (Work::default(), path.display());
        match (own, found.filter(Stat::is_dir)) {
            (Some(own), Some(found)) => {
                self.maintain(cx, &path, if self.follow_symlinks { &found } else { &own }, &access, &mut work)?;
            }
            (Some(own), None) => {
                self.clear_the_way(cx, &path, &own, &mut work)?;
                work.include(&path, creation(&path, &access));
            }
            (None, _) => {
                let made = self.makedirs.then(|| access.attributes());
                // Salt's failure has changes too.
                let unmet = || dict! { &path => dict! { "directory" => "not created" } };
                work.need_parent(cx, &path, made, |_| format!("No directory to create {name} in"))
                    .map_err(|error| error.with_changes(unmet()))?;
                work.include(&path, creation(&path, &access));
            }
        }
        if work.actions.is_empty() {
            return Ok(Check::holds(format!("The directory {name} is in the correct state")));
        }
        work.foresee_failure(cx)?;
        let done = if work.changes.contains("removed") {
            format!("Files cleaned from directory {name}")
        } else {
            format!("Directory {name} updated")
        };
        let preview = match work.changes.contains("backup") {
            true => format!("{name} would be backed up and replaced with a new directory"),
            false => listed(&work.changes),
        };
        Ok(work.proposed(preview, done))
    }

    fn apply(&self, work: Work, _: &Context, host: Writer) -> Result<Report> {
        work.perform(host)
    }
}
