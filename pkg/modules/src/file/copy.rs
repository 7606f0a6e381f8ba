use std::path::Path;

use zester_host::files::{Attributes, Links, Stat};
use zester_state::prelude::*;

use super::rename;
use zester_kit::files::access::{Owners, Permissions};
use zester_kit::files::path;
use zester_kit::files::work::{Action, Body, Work};
use zester_kit::source::Fetched;

/// Copies a file or directory on the host, unless the copy exists.
#[derive(Params)]
#[params(lenient)]
pub struct Copy {
    /// The copy's absolute path.
    #[param(alias = "path")]
    name: String,
    /// The path to copy.
    source: String,
    /// Replace what is there, on every run.
    #[param(default)]
    force: bool,
    /// Make missing directories above the copy.
    #[param(default)]
    makedirs: bool,
    /// Keep the source's owner, group and mode, whatever the other arguments say.
    #[param(default)]
    preserve: bool,
    #[param(flatten)]
    owners: Owners,
    /// The copy's mode. By default it is the source's.
    mode: Option<Permissions>,
    /// The mode of the directories made. By default it follows from the copy's.
    dir_mode: Option<Permissions>,
    /// If `name` is a directory, put the copy inside it.
    #[param(default)]
    subdir: bool,
}

impl Copy {
    fn attributes(&self, cx: &Context, original: &Stat) -> Result<Attributes> {
        if self.preserve {
            return Ok(Attributes { uid: Some(original.uid), gid: Some(original.gid), mode: Some(original.mode) });
        }
        let attributes = self.owners.resolve(cx, self.mode)?.or_own(cx)?.attributes();
        // A program that runs as its owner must not come to run as another.
        let changes_hands = original.is_file() && attributes.uid != Some(original.uid);
        let inherited = if changes_hands { original.mode & 0o1777 } else { original.mode };
        Ok(Attributes { mode: attributes.mode.or(Some(inherited)), ..attributes })
    }

    fn copy_tree(&self, cx: &Context, from: &Path, to: &Path, attributes: Attributes, work: &mut Work) -> Result<()> {
        work.push(Action::Copy { from: from.to_owned(), to: to.to_owned(), preserve: self.preserve });
        if !self.preserve {
            for (path, _) in cx.host.walk(from)? {
                let copy = to.join(path.strip_prefix(from)?);
                work.push(Action::SetAttributes(copy, Links::NoFollow, Attributes { mode: None, ..attributes }));
            }
            work.push(Action::SetAttributes(to.to_owned(), Links::NoFollow, attributes));
        }
        Ok(())
    }
}

impl State for Copy {
    type Change = Work;

    fn check(&self, cx: &Context) -> Result<Check<Work>> {
        let (mut to, from) = (path::absolute(cx, &self.name)?, path::expand_home(cx, &self.source)?);
        let Some(original) = cx.host.stat(&from)? else {
            return path::lacking(cx, &from, format_args!("Source file \"{}\" is not present", from.display()));
        };
        let attributes = self.attributes(cx, &original)?;
        let names_new_directory = self.name.ends_with('/') && !original.is_dir() && cx.host.lstat(&to)?.is_none();
        if names_new_directory || (self.subdir && path::is_directory(cx, &to)?) {
            to.extend(from.file_name());
        }
        let (found, name, source, mut work) = (cx.host.lstat(&to)?, to.display(), from.display(), Work::default());
        cx.differs("exists", found.is_some(), true);
        match found {
            Some(_) if !self.force => {
                return Ok(Check::holds(format!("The target file \"{name}\" exists and will not be overwritten")));
            }
            Some(_) => rename::make_room(cx, &cx.host.real_path(&from)?, &to, &mut work)?,
            None => {
                let mode = self.dir_mode.or(attributes.mode.map(|mode| Permissions(mode).for_parents()));
                let made = self.makedirs.then_some(Attributes { mode: mode.map(|mode| mode.0), ..attributes });
                work.need_parent(cx, &to, made, |parent| format!("The target directory {parent} is not present"))?;
            }
        }
        if original.is_dir() {
            self.copy_tree(cx, &from, &to, attributes, &mut work)?;
        } else if original.is_file() {
            let body = Body::Fetched(Fetched::Kept(from.clone()));
            work.push(Action::Write { path: to.clone(), links: Links::NoFollow, body, attributes });
        } else {
            fail!("Source file \"{source}\" is a device, pipe or socket");
        }
        work.changes.insert(&to, &from);
        let preview = format!("File \"{source}\" is set to be copied to \"{name}\"");
        Ok(work.proposed(preview, format!("Copied \"{source}\" to \"{name}\"")))
    }

    fn apply(&self, work: Work, _: &Context, host: Writer) -> Result<Report> {
        work.perform(host)
    }
}
