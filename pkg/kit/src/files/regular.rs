//! Bringing one regular file to its wanted content and access: the heart of `managed`, `serialize` and `recurse`.

use std::path::{Path, PathBuf};

use zester_host::files::{Links, Stat};
use zester_state::prelude::*;
use zester_state::{Arguments, did_you_mean};

use super::access::{Access, Permissions};
use super::work::{Action, Body, Vetting, Work};
use crate::edit::diff;

/// Anything larger is never held in memory for a diff.
const LARGEST_DIFFED: u64 = 4 << 20;

/// How a file is replaced.
#[derive(Params)]
pub struct Replacing {
    /// `minion` keeps a copy of replaced content under `file_backup` in the cache directory.
    backup: Option<String>,
    /// Show the diff.
    #[param(default = true, alias = "show_diff")]
    pub show_changes: bool,
    /// Show a new file's content as a diff.
    #[param(default)]
    new_file_diff: bool,
    /// Manage the file that a link leads to. If false, a file takes the link's place.
    #[param(default = true)]
    follow_symlinks: bool,
}

/// How new content is checked.
#[derive(Params)]
pub struct Checking {
    /// A command that gets a temporary file with the new content as its last argument, and has to succeed.
    check_cmd: Option<Vec<String>>,
    /// The directory for that temporary file.
    tmp_dir: Option<PathBuf>,
    /// The end of that temporary file's name.
    #[param(default)]
    tmp_ext: String,
}

impl Checking {
    pub fn vetting(&self) -> Option<Vetting> {
        let commands = self.check_cmd.iter().flatten().filter(|command| !command.is_empty());
        let command = commands.map(|command| command.trim_end()).collect::<Vec<_>>().join(" \"$1\" && ");
        let folder = self.tmp_dir.clone().filter(|folder| !folder.as_os_str().is_empty());
        (!command.is_empty()).then(|| Vetting { command, folder, suffix: self.tmp_ext.clone() })
    }
}

pub struct Regular<'a> {
    pub path: &'a Path,
    /// A link only if links are not followed.
    pub found: Option<Stat>,
    how: &'a Replacing,
}

impl<'a> Regular<'a> {
    pub fn look(cx: &Context, path: &'a Path, how: &'a Replacing) -> Result<Self> {
        let found = if how.follow_symlinks { cx.host.stat(path)? } else { cx.host.lstat(path)? };
        cx.note("exists", found.is_none(), || (found.is_some().into(), true.into()));
        Ok(Self { path, found, how })
    }

    pub fn refuse_other_kinds(&self, cx: &Context) -> Result<()> {
        match self.found {
            Some(found) if found.is_dir() => {
                cx.differs("type", "directory", "file");
                fail!("Specified target {} is a directory", self.path.display())
            }
            _ => Ok(()),
        }
    }

    pub fn links(&self) -> Links {
        if self.how.follow_symlinks { Links::Follow } else { Links::NoFollow }
    }

    /// The work to do, if any. Without a `body` the content is not managed.
    /// `parents` is the mode, if any, of missing directories, and `None` if they are not to be made.
    pub fn plan(
        &self,
        cx: &Context,
        body: Option<Body>,
        access: &Access,
        parents: Option<Option<Permissions>>,
    ) -> Result<Option<Work>> {
        let Some(found) = &self.found else { return self.create(cx, body, access, parents).map(Some) };
        access.note(cx, found);
        // A change of owner alone does not take away the set-id bits that the file has.
        let keeps_mode = found.is_file() && access.mode.is_none() && found.mode & 0o6000 != 0;
        let kept = keeps_mode.then(|| access.with_mode(Some(Permissions(found.mode))));
        let access = kept.as_ref().unwrap_or(access);
        let Some(body) = body else { return Ok(access.enforce(self.path, found, self.links())) };
        let differs = !found.is_file() || !cx.host.found_holds(self.path, found, body.content())?;
        cx.note("content", differs, || (if differs { "differs" } else { "as declared" }.into(), "as declared".into()));
        if !differs {
            return Ok(access.enforce(self.path, found, self.links()));
        }
        let mut work = Work::default();
        work.changes.insert("diff", self.diff(cx, Some(found), &body)?);
        work.changes.extend(access.differences(found));
        work.actions.extend(backup(cx, self.path, self.how.backup.as_deref()).filter(|_| found.is_file()));
        Ok(Some(self.writing(work, body, access)))
    }

    fn create(
        &self,
        cx: &Context,
        body: Option<Body>,
        access: &Access,
        parents: Option<Option<Permissions>>,
    ) -> Result<Work> {
        let mut work = Work::default();
        let made =
            parents.map(|mode| access.with_mode(mode.or(access.mode.map(Permissions::for_parents))).attributes());
        work.need_parent(cx, self.path, made, |_| "Parent directory not present".to_owned())?;
        match &body {
            Some(body) if self.how.new_file_diff => work.changes.insert("diff", self.diff(cx, None, body)?),
            Some(_) => work.changes.insert("diff", "New file"),
            None => work.changes.insert("new", format!("file {} created", self.path.display())),
        };
        let others = [("user", &access.user), ("group", &access.group)].into_iter();
        work.changes.extend(others.filter_map(|(key, account)| {
            account.as_ref().filter(|(id, _)| *id != 0).map(|(_, name)| (key.into(), name.clone()))
        }));
        work.changes.extend(access.mode.map(|mode| ("mode".into(), mode.into())));
        Ok(self.writing(work, body.unwrap_or(Vec::new().into()), access))
    }

    fn writing(&self, mut work: Work, body: Body, access: &Access) -> Work {
        work.hide_diffs = !self.how.show_changes || matches!(body, Body::Secret(_));
        work.push(Action::Write {
            path: self.path.to_owned(),
            links: self.links(),
            body,
            attributes: access.attributes(),
        });
        work
    }

    fn diff(&self, cx: &Context, found: Option<&Stat>, body: &Body) -> Result<String> {
        let size = match body {
            Body::Secret(_) => 0,
            Body::Bytes(bytes) => bytes.len() as u64,
            Body::Fetched(fetched) => cx.host.stat(fetched.path())?.map_or(0, |stat| stat.size),
        };
        let old = match found {
            _ if !self.how.show_changes => return Ok(diff::HIDDEN.to_owned()),
            Some(found) if found.is_link() => return Ok("Replace symbolic link with regular file".to_owned()),
            Some(found) if !found.is_file() => fail!("{} is a device, pipe or socket", self.path.display()),
            _ if size.max(found.map_or(0, |found| found.size)) > LARGEST_DIFFED => {
                return Ok("Replace large file".to_owned());
            }
            Some(_) => cx.host.read(self.path)?,
            None => Vec::new(),
        };
        Ok(match body {
            Body::Secret(_) => diff::HIDDEN.to_owned(),
            Body::Bytes(bytes) => diff::describe(&old, bytes),
            Body::Fetched(fetched) => diff::describe(&old, &cx.host.read(fetched.path())?),
        })
    }

    /// The outcome in the words of `file.managed`.
    pub fn conclude(&self, work: Option<Work>, checking: &Checking) -> Check<Work> {
        let name = self.path.display();
        let Some(mut work) = work else { return Check::holds(format!("File {name} is in the correct state")) };
        work.vetting = checking.vetting();
        let is_new = self.found.is_none() && !self.how.new_file_diff;
        let changes = if is_new {
            dict! { "newfile" => self.path }
        } else {
            work.changes.clone()
        };
        let done = if work.changes.contains("new") { "Empty file".to_owned() } else { format!("File {name} updated") };
        work.previewed_as(format!("The file {name} is set to be changed"), changes, done)
    }
}

/// The copy that a state's `backup` argument, or else the setting `backup_mode`, asks for.
pub fn backup(cx: &Context, path: &Path, given: Option<&str>) -> Option<Action> {
    let given = given.filter(|mode| !mode.is_empty() && *mode != "False").map(str::to_owned);
    let mode = given.or_else(|| String::from_arg(&cx.opts.get("backup_mode").filter(Value::is_true)?))?;
    if mode != "minion" && mode != "both" {
        cx.warn(format!("'backup: {mode}' makes no backup. Use 'backup: minion'."));
        return None;
    }
    let stamp = jiff::Zoned::now().strftime("%a_%b_%d_%H:%M:%S_%6f_%Y");
    let (cache, original) = (cx.settings.cache_dir.display(), super::path::normalised(path));
    let to = format!("{cache}/file_backup{}_{stamp}", original.display()).into();
    Some(Action::Backup { from: path.to_owned(), to })
}

/// Arguments that a state does not know become variables of its template. Without one, or if they look like a slip,
/// they get the usual warning.
pub fn review_extras<S: Params>(cx: &Context, function: &'static str, extras: &Dict, templated: bool) -> Result<()> {
    if extras.is_empty() {
        return Ok(());
    }
    let signature = S::signature();
    let suspects = extras.iter().filter(|(key, _)| {
        let name = key.to_string();
        !templated || signature.unsupported.contains(&&*name) || !did_you_mean(&name, signature.names()).is_empty()
    });
    Arguments::new(function, Vec::new(), suspects).finish(S::signature, cx)
}
