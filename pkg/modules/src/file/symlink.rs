use std::path::{Path, PathBuf};

use zester_host::files::{Links, Stat};
use zester_state::prelude::*;

use zester_kit::files::access::{Access, Owners, Permissions, Role};
use zester_kit::files::path;
use zester_kit::files::work::{Action, Work};

/// Keeps a symbolic link.
#[derive(Params)]
#[params(
    lenient,
    no_effect = "follow_symlinks disallow_copy_and_unlink win_owner win_perms win_deny_perms win_inheritance"
)]
pub struct Symlink {
    /// The link's absolute path.
    #[param(alias = "path")]
    name: String,
    /// What the link leads to.
    target: PathBuf,
    /// Remove a file or directory that is in the way, or that is at `backupname`.
    #[param(default)]
    force: bool,
    /// Move a file or directory that is in the way to this absolute path, or to this name beside it.
    backupname: Option<PathBuf>,
    /// Make missing directories above the link.
    #[param(default)]
    makedirs: bool,
    #[param(flatten)]
    owners: Owners,
    /// The mode of the directories made.
    mode: Option<Permissions>,
    /// Replace a file that is in the way. Links and files are always replaced in one step.
    #[param(default)]
    atomic: bool,
    /// Keep an existing link's owner and group where none is given. By default zester's own account owns the link.
    #[param(default)]
    inherit_user_and_group: bool,
}

/// A wanted link.
pub struct Link<'a> {
    pub path: &'a Path,
    pub target: &'a Path,
    /// Its mode is that of the directories made.
    pub access: &'a Access,
    pub makedirs: bool,
}

impl Link<'_> {
    /// `make_way` deals with an entry that is not a link.
    pub fn plan(
        &self,
        cx: &Context,
        found: Option<Stat>,
        make_way: impl FnOnce(&Stat, &mut Work) -> Result<()>,
    ) -> Result<Option<Work>> {
        let (mut work, attributes) = (Work::default(), self.access.with_mode(None).attributes());
        match found {
            Some(found) if found.is_link() => {
                let present = cx.host.read_link(self.path)?;
                let differs = path::normalised(&present) != path::normalised(self.target);
                cx.note("target", differs, || (present.into(), self.target.into()));
                self.access.note(cx, &found);
                if !differs {
                    return Ok(self.access.enforce(self.path, &found, Links::NoFollow).map(|mut work| {
                        work.changes = dict! { "ownership" => ownership(self.access) };
                        work
                    }));
                }
            }
            Some(found) => make_way(&found, &mut work)?,
            None => {
                let made = self.makedirs.then(|| self.access.attributes());
                work.need_parent(cx, self.path, made, |parent| {
                    format!("Directory {parent} for symlink is not present")
                })?;
            }
        }
        work.push(Action::Symlink { path: self.path.to_owned(), target: self.target.to_owned(), attributes });
        work.changes.insert("new", self.path);
        Ok(Some(work))
    }

    /// Without `force` it is an error. A file needs no removal, since the link replaces it.
    pub fn displace(&self, found: &Stat, force: bool, work: &mut Work) -> Result<()> {
        match (force, found.is_file()) {
            (true, true) => {}
            (true, false) => work.push(Action::Remove(self.path.to_owned())),
            (false, _) => {
                let kind = if found.is_dir() { "Directory" } else { "File" };
                fail!("{kind} exists where the symlink {} should be", self.path.display())
            }
        }
        Ok(())
    }
}

fn ownership(access: &Access) -> String {
    let names = [&access.user, &access.group].into_iter().flatten();
    names.map(|(_, name)| name.to_string()).collect::<Vec<_>>().join(":")
}

impl Symlink {
    fn back_up(&self, cx: &Context, path: &Path, backup: &Path, work: &mut Work) -> Result<()> {
        if !backup.is_absolute() && backup.components().count() != 1 {
            fail!("Backupname must be an absolute path or a file name: {}", backup.display());
        }
        let backup = path::parent(path).join(backup);
        if cx.host.lstat(&backup)?.is_some() {
            if !self.force || path.starts_with(&backup) {
                let [name, target, backup] = [path, &self.target, &backup].map(Path::display);
                fail!("Symlink & backup dest exists and Force not set. {name} -> {target} - backup: {backup}");
            }
            work.push(Action::Remove(backup.clone()));
        }
        work.push(Action::Rename { from: path.to_owned(), to: backup });
        Ok(())
    }
}

impl State for Symlink {
    type Change = Work;

    fn check(&self, cx: &Context) -> Result<Check<Work>> {
        let path = path::absolute(cx, &self.name)?;
        let (found, mut access) = (cx.host.lstat(&path)?, self.owners.resolve(cx, self.mode)?);
        cx.differs("exists", found.is_some_and(|found| found.is_link()), true);
        if let Some(found) = found.filter(|found| found.is_link() && self.inherit_user_and_group) {
            access.user.get_or_insert_with(|| (found.uid, Role::User.name_of(cx, found.uid)));
            access.group.get_or_insert_with(|| (found.gid, Role::Group.name_of(cx, found.gid)));
        }
        let access = access.or_own(cx)?;
        let link = Link { path: &path, target: &self.target, access: &access, makedirs: self.makedirs };
        let work = link.plan(cx, found, |found, work| match &self.backupname {
            Some(backup) => self.back_up(cx, &path, backup, work),
            None => link.displace(found, self.force || (self.atomic && found.is_file()), work),
        })?;
        let (name, target, owner) = (path.display(), self.target.display(), ownership(&access));
        Ok(match work {
            None => Check::holds(format!("Symlink {name} is present and owned by {owner}")),
            Some(work) if work.changes.contains("ownership") => work.proposed(
                format!("The ownership of symlink {name} is set to be changed to {owner}"),
                format!("Set ownership of symlink {name} to {owner}"),
            ),
            Some(work) => work.proposed(
                format!("Symlink {name} to {target} is set for creation"),
                format!("Created new symlink {name} -> {target}"),
            ),
        })
    }

    fn apply(&self, work: Work, _: &Context, host: Writer) -> Result<Report> {
        work.perform(host)
    }
}
