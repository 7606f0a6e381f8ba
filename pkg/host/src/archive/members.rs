//! What an archive holds, checked so that nothing in it can reach outside the target.

use std::collections::BTreeMap;
use std::mem::discriminant;
use std::path::{Component, Path, PathBuf};

use super::Archive;
use crate::files::Attributes;
use crate::{Error, Host, Result};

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
    pub(super) modified: Option<i64>,
}

impl Member {
    pub(super) fn new(name: PathBuf, kind: MemberKind) -> Self {
        Self { name, kind, attributes: Attributes::default(), modified: None }
    }

    pub fn is_directory(&self) -> bool {
        matches!(self.kind, MemberKind::Directory | MemberKind::Implied)
    }
}

/// By path below the target, each directory before what it holds. The target itself is the empty path.
#[derive(Default)]
pub struct Contents(pub BTreeMap<PathBuf, Member>);

fn refusal(name: &Path, why: &str) -> Error {
    Error::Refused(format!("the archive's member {} {why}", name.display()))
}

impl Contents {
    /// Takes in a member if it is selected and safe, and returns its path with the member as it is to be unpacked.
    pub(super) fn admit(&mut self, archive: &Archive, mut member: Member) -> Result<Option<(PathBuf, Member)>> {
        let is_selected = (archive.selects)(&member.name.to_string_lossy());
        let Some((name, path)) = archive.stripped(&member.name)?.filter(|_| is_selected) else { return Ok(None) };
        member.name = name;
        if path.as_os_str().is_empty() && !member.is_directory() {
            return Err(refusal(&member.name, "would replace the target itself"));
        }
        for above in path.ancestors().skip(1).filter(|above| !above.as_os_str().is_empty()) {
            let implied = || Member::new(above.to_owned(), MemberKind::Implied);
            if !self.0.entry(above.to_owned()).or_insert_with(implied).is_directory() {
                return Err(refusal(&member.name, "is below a link or a file, and could leave the target"));
            }
        }
        if let MemberKind::HardLink(original) = &mut member.kind {
            let is_file = |path: &PathBuf| {
                self.0.get(path).is_some_and(|it| matches!(it.kind, MemberKind::File | MemberKind::HardLink(_)))
            };
            let found = archive.stripped(original)?.map(|(_, path)| path).filter(is_file);
            *original =
                found.ok_or_else(|| refusal(&member.name, "is a hard link to no earlier file of the archive"))?;
            if *original == path {
                return Ok(None);
            }
        }
        let earlier = self.0.insert(path.clone(), member.clone());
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
        self.visit(host, &mut |member, _| contents.admit(self, member).map(drop))?;
        Ok(contents)
    }

    /// What is left of a name, as it is and as a plain relative path.
    fn stripped(&self, name: &Path) -> Result<Option<(PathBuf, PathBuf)>> {
        if name.components().any(|part| !matches!(part, Component::Normal(_) | Component::CurDir)) {
            return Err(refusal(name, "would leave the target"));
        }
        let rest: PathBuf = name.components().skip(self.strip_components).collect();
        let plain = rest.components().filter(|part| *part != Component::CurDir).collect();
        Ok((!rest.as_os_str().is_empty()).then_some((rest, plain)))
    }
}
