//! One entry of the file system, as the journal describes it.

use serde::{Deserialize, Serialize};
use zester_journal::Piece;

use super::content::Hashing;
use super::name::Name;
use super::names::Inode;
use super::place::{Entry, Xattrs};
use super::{Kind, Time};
use crate::{IoContext, Result, Writer};

pub(super) const SET_ID: u32 = 0o6000;
pub(super) const CAPABILITY: &str = "security.capability";
/// The system assigns and corrects this label by itself, so it is carried over but never compared or removed.
pub(super) const SELINUX: &str = "security.selinux";
/// These vouch for one inode's content, and would be false on any other.
const INTEGRITY: [&str; 2] = ["security.ima", "security.evm"];

/// An owner and a mode. What is not given stays, or for a new entry is the system's default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Attributes {
    pub uid: Option<u32>,
    pub gid: Option<u32>,
    pub mode: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Node {
    pub kind: Kind,
    pub mode: u32,
    pub uid: u32,
    pub gid: u32,
    pub accessed: Time,
    pub modified: Time,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub xattrs: Xattrs,
    /// Of a file whose content matters to the change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<Digest>,
    /// Of a symbolic link.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<Name>,
    /// Of a device.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub represents: Option<u64>,
    /// An earlier path of the same tree that is a hard link to this file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub linked_to: Option<Name>,
    /// Of a file.
    #[serde(default, skip_serializing_if = "Inode::is_alone")]
    pub inode: Inode,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Digest {
    pub size: u64,
    pub sha256: String,
    /// Where the content is in the run's data, if it was saved in one piece.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    offset: Option<u64>,
    /// Where it is, if it was saved in several.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pieces: Vec<Piece>,
}

impl Digest {
    pub(super) fn at(self, pieces: Vec<Piece>) -> Self {
        match pieces[..] {
            [] => Self { offset: Some(0), ..self },
            [(offset, _)] => Self { offset: Some(offset), ..self },
            _ => Self { pieces, ..self },
        }
    }

    pub(super) fn saved(&self) -> Option<Vec<Piece>> {
        self.offset
            .map(|offset| vec![(offset, self.size)])
            .or_else(|| Some(self.pieces.clone()).filter(|it| !it.is_empty()))
    }
}

impl From<(u64, String)> for Digest {
    fn from((size, sha256): (u64, String)) -> Self {
        Self { size, sha256, offset: None, pieces: Vec::new() }
    }
}

/// How much of a file's content to take in.
#[derive(Clone, Copy)]
pub(super) enum Depth<'a> {
    Attributes,
    Digest,
    Save(Writer<'a>),
}

impl Node {
    /// An entry that is yet to be made.
    pub(super) fn planned(kind: Kind) -> Self {
        let (accessed, modified, xattrs, digest, target, represents, linked_to, inode) = Default::default();
        Self { kind, mode: 0, uid: 0, gid: 0, accessed, modified, xattrs, digest, target, represents, linked_to, inode }
    }

    pub(super) fn observe(entry: &Entry, depth: Depth) -> Result<Self> {
        let stat = entry.stat;
        let mut node = Self {
            mode: stat.mode,
            uid: stat.uid,
            gid: stat.gid,
            accessed: stat.accessed,
            modified: stat.modified,
            xattrs: entry.xattrs()?,
            target: stat.is_link().then(|| entry.link_target()).transpose()?,
            represents: matches!(stat.kind, Kind::CharacterDevice | Kind::BlockDevice).then_some(stat.represents),
            inode: if stat.is_file() { Inode { number: stat.inode, names: stat.links } } else { Inode::default() },
            ..Self::planned(stat.kind)
        };
        node.xattrs.retain(|(name, _)| !INTEGRITY.iter().any(|vouching| name.0 == *vouching));
        // A privilege is only ever given back to the content that had it.
        if stat.is_file() && (!matches!(depth, Depth::Attributes) || node.is_privileged()) {
            node.digest = Some(match depth {
                Depth::Save(writer) => writer.save_version(&entry.path, &mut entry.reader()?, stat.size)?,
                _ => Hashing::new(entry.reader()?).finish().on("read", &entry.path)?.into(),
            });
        }
        Ok(node)
    }

    pub(super) fn is_privileged(&self) -> bool {
        self.kind == Kind::File && (self.mode & SET_ID != 0 || self.xattr(&Name::new(CAPABILITY)).is_some())
    }

    pub(super) fn xattr(&self, name: &Name) -> Option<&Name> {
        self.xattrs.iter().find(|(known, _)| known == name).map(|(_, value)| value)
    }

    pub(super) fn set_xattr(&mut self, name: &Name, value: Option<&Name>) {
        self.xattrs.retain(|(known, _)| known != name);
        self.xattrs.extend(value.map(|value| (name.clone(), value.clone())));
        self.xattrs.sort();
    }

    /// Whether the two are the same but for their attributes. Content that was not read counts as the same.
    pub(super) fn has_body_of(&self, other: &Self) -> bool {
        let same_content = self.digest.as_ref().zip(other.digest.as_ref()).is_none_or(|(a, b)| a.sha256 == b.sha256);
        self.kind == other.kind && self.target == other.target && self.represents == other.represents && same_content
    }

    pub(super) fn has_attributes_of(&self, other: &Self) -> bool {
        let compared = |xattr: &&(Name, Name)| xattr.0.0 != SELINUX;
        (self.mode, self.uid, self.gid) == (other.mode, other.uid, other.gid)
            && self.xattrs.iter().filter(compared).eq(other.xattrs.iter().filter(compared))
    }

    pub(super) fn is_like(&self, other: &Self) -> bool {
        self.has_body_of(other) && self.has_attributes_of(other)
    }

    /// As with `chown`, a file that changes hands loses its privileges unless the new mode grants them.
    pub(super) fn with(mut self, attributes: Attributes) -> Self {
        let owner = (attributes.uid.unwrap_or(self.uid), attributes.gid.unwrap_or(self.gid));
        if owner != (self.uid, self.gid) && self.kind == Kind::File {
            self.mode &= !SET_ID;
            self.set_xattr(&Name::new(CAPABILITY), None);
        }
        (self.uid, self.gid) = owner;
        if let Some(mode) = attributes.mode.filter(|_| self.kind != Kind::Link) {
            self.mode = mode & 0o7777;
        }
        self
    }

    /// Gives an entry this owner, these extended attributes and this mode: an order in which none undoes another.
    pub(super) fn impose_on(&self, entry: &mut Entry) -> Result<()> {
        entry.refresh()?;
        if (self.uid, self.gid) != (entry.stat.uid, entry.stat.gid) {
            entry.chown(self.uid, self.gid)?;
        }
        let present = Self { xattrs: entry.xattrs()?, ..Self::planned(self.kind) };
        let is_ours = |name: &Name| name.0 != SELINUX && !INTEGRITY.iter().any(|vouching| name.0 == *vouching);
        for (name, _) in present.xattrs.iter().filter(|(name, _)| self.xattr(name).is_none() && is_ours(name)) {
            entry.set_xattr(name, None)?;
        }
        for (name, value) in self.xattrs.iter().filter(|(name, value)| present.xattr(name) != Some(value)) {
            entry.set_xattr(name, Some(value))?;
        }
        entry.refresh()?;
        if self.kind != Kind::Link && self.mode != entry.stat.mode {
            entry.chmod(self.mode)?;
        }
        entry.refresh()
    }
}
