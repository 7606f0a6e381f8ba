//! POSIX access control lists, which the kernel keeps in two extended attributes and the mode.

use std::collections::BTreeMap;
use std::path::Path;

use super::change::Extent;
use super::name::Name;
use super::{Links, Stat};
use crate::{Host, Result, Writer};

const ACCESS: &str = "system.posix_acl_access";
const DEFAULT: &str = "system.posix_acl_default";
const VERSION: u32 = 2;

/// Whom an entry is for, in the order that the kernel demands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Grantee {
    Owner,
    User(u32),
    OwningGroup,
    Group(u32),
    Mask,
    Other,
}

/// Each entry's permissions, as in a digit of a mode. An empty list is none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Acl(pub BTreeMap<Grantee, u16>);

/// A file's own list, and the one that a directory gives to what is made in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Acls {
    pub access: Acl,
    pub default: Acl,
}

impl Grantee {
    pub fn is_named(self) -> bool {
        matches!(self, Self::User(_) | Self::Group(_))
    }

    /// Whether the mask limits it.
    fn is_masked(self) -> bool {
        self.is_named() || self == Self::OwningGroup
    }

    fn tag_and_id(self) -> (u16, u32) {
        match self {
            Self::Owner => (1, u32::MAX),
            Self::User(uid) => (2, uid),
            Self::OwningGroup => (4, u32::MAX),
            Self::Group(gid) => (8, gid),
            Self::Mask => (16, u32::MAX),
            Self::Other => (32, u32::MAX),
        }
    }
}

impl Acl {
    fn decode(bytes: &[u8]) -> Self {
        let entry = |&[t0, t1, p0, p1, i0, i1, i2, i3]: &[u8; 8]| {
            let (tag, id) = (u16::from_le_bytes([t0, t1]), u32::from_le_bytes([i0, i1, i2, i3]));
            let all = [
                Grantee::Owner,
                Grantee::User(id),
                Grantee::OwningGroup,
                Grantee::Group(id),
                Grantee::Mask,
                Grantee::Other,
            ];
            Some((all.into_iter().find(|grantee| grantee.tag_and_id().0 == tag)?, u16::from_le_bytes([p0, p1])))
        };
        Self(bytes.get(4..).unwrap_or_default().as_chunks().0.iter().filter_map(entry).collect())
    }

    fn encoded(&self) -> Name {
        let entry = |(grantee, permissions): (&Grantee, &u16)| {
            let (tag, id) = grantee.tag_and_id();
            [&tag.to_le_bytes()[..], &permissions.to_le_bytes(), &id.to_le_bytes()].concat()
        };
        Name::from_bytes(&VERSION.to_le_bytes().into_iter().chain(self.0.iter().flat_map(entry)).collect::<Vec<_>>())
    }

    fn of_mode(mode: u32) -> Self {
        let classes = [(Grantee::Owner, 6), (Grantee::OwningGroup, 3), (Grantee::Other, 0)];
        Self(classes.into_iter().map(|(grantee, shift)| (grantee, (mode >> shift & 7) as u16)).collect())
    }

    /// The mask stands in the mode where the group otherwise does.
    pub fn mode(&self) -> u32 {
        let group = if self.0.contains_key(&Grantee::Mask) { Grantee::Mask } else { Grantee::OwningGroup };
        let digit = |grantee| u32::from(self.0.get(&grantee).copied().unwrap_or(0));
        digit(Grantee::Owner) << 6 | digit(group) << 3 | digit(Grantee::Other)
    }

    /// What an entry grants once the mask has had its say.
    pub fn effective(&self, grantee: Grantee) -> Option<u16> {
        let mask = self.0.get(&Grantee::Mask).filter(|_| grantee.is_masked());
        Some(self.0.get(&grantee)? & mask.unwrap_or(&7))
    }

    /// As `setfacl` does after a change: the mask lets through all that is granted.
    pub fn fit_mask(&mut self) {
        if self.0.keys().any(|grantee| grantee.is_named() || *grantee == Grantee::Mask) {
            let masked = self.0.iter().filter(|(grantee, _)| grantee.is_masked());
            self.0.insert(Grantee::Mask, masked.fold(0, |all, (_, permissions)| all | permissions));
        }
    }

    /// Its entries for the owner, the group and the others.
    pub fn base(&self) -> Self {
        let is_base = |grantee: &Grantee| !grantee.is_named() && *grantee != Grantee::Mask;
        Self(self.0.iter().filter(|(grantee, _)| is_base(grantee)).map(|(grantee, bits)| (*grantee, *bits)).collect())
    }
}

impl Host {
    /// Of a file or a directory that was `found` at this path.
    pub fn acls(&self, path: &Path, found: &Stat) -> Result<Acls> {
        let attributes = self.xattrs(path)?;
        let stored = |name| attributes.iter().find(|(known, _)| known == name).map(|(_, bytes)| Acl::decode(bytes));
        let access = stored(ACCESS).unwrap_or_else(|| Acl::of_mode(found.mode));
        Ok(Acls { access, default: stored(DEFAULT).unwrap_or_default() })
    }
}

impl Writer<'_> {
    pub fn set_acls(&self, path: &Path, links: Links, Acls { access, default }: &Acls) -> Result<()> {
        self.adjust(path, links, Extent::Entries, |mut node| {
            node.set_xattr(&Name::new(ACCESS), (*access != access.base()).then(|| access.encoded()).as_ref());
            node.set_xattr(&Name::new(DEFAULT), (!default.0.is_empty()).then(|| default.encoded()).as_ref());
            node.mode = node.mode & !0o777 | access.mode();
            node
        })
    }
}
