//! What an archive holds, checked so that nothing in it can reach outside the target.

use std::collections::BTreeMap;
use std::mem::discriminant;
use std::path::{Component, Path, PathBuf};

use super::{Archive, Format, Naming};
use crate::files::Attributes;
use crate::{Error, Host, Result};

const LONGEST_NAME: usize = 4096;
const DEEPEST: usize = 200;
const MOST_MEMBERS: usize = 1_000_000;
const MOST_NAME_BYTES: usize = 128 << 20;
const MOST_CONTENT: u64 = 1 << 40;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MemberKind {
    File,
    Directory,
    /// A directory that has no entry of its own, but that members are in.
    Implied,
    Link(PathBuf),
    /// Another name of an earlier file.
    HardLink(PathBuf),
    Fifo,
}

#[derive(Clone, Debug)]
pub struct Member {
    /// As the archive has it, after stripping: it may start with `./`.
    pub name: PathBuf,
    pub kind: MemberKind,
    pub attributes: Attributes,
    pub modified: Option<i64>,
    /// The bytes of its content, without holes.
    pub(super) stored: u64,
}

impl Member {
    pub(super) fn new(name: PathBuf, kind: MemberKind) -> Self {
        Self { name, kind, attributes: Attributes::default(), modified: None, stored: 0 }
    }

    pub fn is_directory(&self) -> bool {
        matches!(self.kind, MemberKind::Directory | MemberKind::Implied)
    }
}

#[derive(Default)]
pub struct Contents {
    /// By path below the target, each directory before what it holds. The target itself is the empty path.
    pub members: BTreeMap<PathBuf, Member>,
    /// Of all that was read, selected or not.
    seen: usize,
    name_bytes: usize,
    content_bytes: u64,
}

fn refusal(name: &Path, why: &str) -> Error {
    Error::Refused(format!("the archive's member {} {why}", name.display()))
}

fn excess(what: impl std::fmt::Display) -> Error {
    Error::Refused(format!("the archive is past the limit of {what}"))
}

fn check_length(name: &Path) -> Result<()> {
    if name.as_os_str().len() > LONGEST_NAME {
        return Err(excess(format_args!("{LONGEST_NAME} bytes in a name")));
    } else if name.components().count() > DEEPEST {
        return Err(excess(format_args!("{DEEPEST} levels in a name")));
    }
    Ok(())
}

impl Contents {
    fn count(&mut self, member: &Member, size: u64) -> Result<()> {
        let target = match &member.kind {
            MemberKind::Link(target) | MemberKind::HardLink(target) => target.as_path(),
            _ => Path::new(""),
        };
        check_length(&member.name).and(check_length(target))?;
        self.seen += 1;
        self.name_bytes += member.name.as_os_str().len() + target.as_os_str().len();
        self.content_bytes = self.content_bytes.saturating_add(size.max(member.stored));
        match () {
            () if self.seen > MOST_MEMBERS => Err(excess(format_args!("{MOST_MEMBERS} members"))),
            () if self.name_bytes > MOST_NAME_BYTES => {
                Err(excess(format_args!("{} MiB of names", MOST_NAME_BYTES >> 20)))
            }
            () if self.content_bytes > MOST_CONTENT => {
                Err(excess(format_args!("{} TiB of content", MOST_CONTENT >> 40)))
            }
            () => Ok(()),
        }
    }

    fn imply_directories(&mut self, path: &Path, name: &Path) -> Result<()> {
        for above in path.ancestors().skip(1).filter(|above| !above.as_os_str().is_empty()) {
            match self.members.get(above) {
                Some(known) if known.is_directory() => break,
                Some(_) => return Err(refusal(name, "is below a link or a file, and could leave the target")),
                None => {
                    let implied = Member::new(above.to_owned(), MemberKind::Implied);
                    self.count(&implied, 0)?;
                    self.members.insert(above.to_owned(), implied);
                }
            }
        }
        Ok(())
    }

    /// Takes in a member if it is selected and safe, and returns its path with the member as it is to be unpacked.
    pub(super) fn admit(
        &mut self,
        archive: &Archive,
        mut member: Member,
        size: u64,
    ) -> Result<Option<(PathBuf, Member)>> {
        self.count(&member, size)?;
        if !(archive.selects)(&member.name.to_string_lossy()) {
            return Ok(None);
        }
        let Some((name, path)) = archive.stripped(&member.name, Naming::Member)? else { return Ok(None) };
        member.name = name;
        member.modified = member.modified.filter(|_| archive.same_time);
        if path.as_os_str().is_empty() && !member.is_directory() {
            return Err(refusal(&member.name, "would replace the target itself"));
        }
        self.imply_directories(&path, &member.name)?;
        if let MemberKind::Link(target) = &mut member.kind
            && let Some(renamed) = (archive.renames)(target, Naming::LinkTarget)?
        {
            *target = renamed;
        }
        if let MemberKind::HardLink(original) = &mut member.kind {
            let is_file = |path: &PathBuf| {
                self.members.get(path).is_some_and(|it| matches!(it.kind, MemberKind::File | MemberKind::HardLink(_)))
            };
            let found = archive.stripped(original, Naming::HardLinkTarget)?.map(|(_, path)| path).filter(is_file);
            *original =
                found.ok_or_else(|| refusal(&member.name, "is a hard link to no earlier file of the archive"))?;
            if *original == path {
                return Ok(None);
            }
        }
        let earlier = self.members.insert(path.clone(), member.clone());
        let conflicts = |it: Member| {
            !(it.is_directory() && member.is_directory()) && discriminant(&it.kind) != discriminant(&member.kind)
        };
        if earlier.is_some_and(conflicts) {
            return Err(refusal(&member.name, "occurs twice, with different types"));
        }
        Ok(Some((path, member)))
    }
}

impl Archive<'_> {
    pub fn contents(&self, host: &Host) -> Result<Contents> {
        let mut contents = Contents::default();
        self.visit(host, &mut |member, payload| contents.admit(self, member, payload.size).map(drop))?;
        Ok(contents)
    }

    /// As [`Self::contents`], but a zip archive needs no password, and its links have no targets.
    pub fn listing(&self, host: &Host) -> Result<Contents> {
        if self.format != Format::Zip {
            return self.contents(host);
        }
        let (mut contents, file) = (Contents::default(), host.open(self.path)?);
        self.visit_zip(file, true, &mut |member, payload| contents.admit(self, member, payload.size).map(drop))?;
        Ok(contents)
    }

    /// What is left of a name, as it is and as a plain relative path.
    fn stripped(&self, name: &Path, naming: Naming) -> Result<Option<(PathBuf, PathBuf)>> {
        let renamed = (self.renames)(name, naming)?;
        let name = renamed.as_deref().unwrap_or(name);
        check_length(name)?;
        let mut parts = self.top.iter().flat_map(|top| top.components()).chain(name.components());
        if parts.any(|part| !matches!(part, Component::Normal(_) | Component::CurDir)) {
            return Err(refusal(name, "would leave the target"));
        }
        let rest: PathBuf = name.components().skip(self.strip_components).collect();
        if rest.as_os_str().is_empty() {
            return Ok(None);
        }
        let plain = |path: &Path| path.components().filter(|part| *part != Component::CurDir).collect::<PathBuf>();
        let path = plain(&rest);
        Ok(Some(match self.top.map(plain).filter(|top| !path.starts_with(top)) {
            Some(top) => (top.join(&path), plain(&top.join(path))),
            None => (rest, path),
        }))
    }
}
