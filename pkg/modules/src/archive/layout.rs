//! An archive's members beside what is in the target.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use zester_host::archive::{Contents, Member, MemberKind};
use zester_host::files::Links;
use zester_state::prelude::*;

use super::options::{Existing, Options};
use crate::file::directory::enforce_below;
use zester_kit::files::access::Access;
use zester_kit::files::work::Work;

/// The members that the archive names itself.
pub fn named(contents: &Contents) -> impl Iterator<Item = &Member> {
    contents.members.values().filter(|member| member.kind != MemberKind::Implied)
}

/// As in Salt, a leading `./` counts as the directory, and links beside it do not count.
pub fn has_one_top(contents: &Contents) -> bool {
    let members = || named(contents).filter(|member| !matches!(member.kind, MemberKind::Link(_)));
    let tops: BTreeSet<_> = members().filter_map(|member| member.name.components().next()).collect();
    tops.len() <= 1 && members().all(|member| member.is_directory() || member.name.components().count() > 1)
}

pub fn tops(contents: &Contents, target: &Path) -> Vec<PathBuf> {
    contents.members.keys().filter(|path| path.components().count() == 1).map(|path| target.join(path)).collect()
}

/// Takes the members out that the options leave to what is in their place.
pub fn spare_existing(cx: &Context, contents: &mut Contents, target: &Path, options: &Options) -> Result<()> {
    if options.existing == Existing::Replaced && !options.no_overwrite_dir {
        return Ok(());
    }
    let mut spared = BTreeSet::new();
    for (path, member) in &mut contents.members {
        let Some(found) = cx.host.lstat(target.join(path))? else { continue };
        match options.existing {
            _ if member.is_directory() && found.is_dir() => member.kind = MemberKind::Implied,
            _ if member.is_directory() || found.is_dir() => {}
            Existing::Replaced => {}
            Existing::KeptUnlessOlder if member.modified.is_none_or(|time| found.modified.0 < time) => {}
            Existing::Kept | Existing::KeptUnlessOlder => _ = spared.insert(path.clone()),
            Existing::Refused => fail!("{} exists, and --keep-old-files is given", target.join(path).display()),
        }
    }
    contents.members.retain(|path, _| !spared.contains(path));
    Ok(())
}

/// The room that these trees take.
pub fn room_taken<'a>(cx: &Context, tops: impl Iterator<Item = &'a PathBuf>) -> Result<u64> {
    let mut total = 0;
    for top in tops {
        let Some(found) = cx.host.lstat(top)? else { continue };
        let below = if found.is_dir() { cx.host.walk(top)? } else { Vec::new() };
        total += found.allocated + below.iter().map(|(_, entry)| entry.allocated).sum::<u64>();
    }
    Ok(total)
}

#[derive(Default)]
pub struct Survey {
    pub missing: usize,
    /// Below the target: a file where a directory belongs, and the like.
    pub mistyped: Vec<PathBuf>,
}

impl Survey {
    pub fn of(cx: &Context, contents: &Contents, target: &Path) -> Result<Self> {
        let mut survey = Self::default();
        for (path, member) in contents.members.iter().filter(|(path, _)| !path.as_os_str().is_empty()) {
            if survey.mistyped.last().is_some_and(|above| path.starts_with(above)) {
                continue;
            }
            let Some(found) = cx.host.lstat(target.join(path))? else {
                survey.missing += 1;
                continue;
            };
            let fits = match member.kind {
                _ if member.is_directory() => found.is_dir() || member.finds_its_directory(&cx.host, target, path)?,
                MemberKind::Link(_) => found.is_link(),
                _ => !found.is_link() && !found.is_dir(),
            };
            survey.mistyped.extend((!fits).then(|| path.clone()));
        }
        Ok(survey)
    }
}

/// The work that gives whole trees to one owner.
pub fn ownership(cx: &Context, trees: &[PathBuf], access: &Access) -> Result<Work> {
    let mut work = Work::default();
    for top in trees.iter().filter(|_| access.user.is_some() || access.group.is_some()) {
        let Some(found) = cx.host.lstat(top)? else {
            fail!("While trying to enforce user/group ownership, {} was missing", top.display())
        };
        work.actions.extend(access.enforce(top, &found, Links::NoFollow).into_iter().flat_map(|own| own.actions));
        if found.is_dir() {
            work.actions.extend(enforce_below(cx, top, Links::NoFollow, |_, _| Some(access))?.actions);
        }
    }
    if !work.actions.is_empty() {
        work.changes.insert("updated ownership", true);
    }
    Ok(work)
}
