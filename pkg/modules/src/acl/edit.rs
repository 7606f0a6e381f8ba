//! The changes that `setfacl` makes to lists, worked out before any is made.

use std::fmt;
use std::path::{Path, PathBuf};

use zester_host::files::{Acl, Acls, Grantee, Links, Stat};
use zester_kit::files::access::{Account, Owners};
use zester_state::prelude::*;

/// Such as `user` or `default:group`.
#[derive(Clone)]
pub struct Sort {
    /// For an entry that has no name.
    unnamed: Grantee,
    pub is_default: bool,
    text: String,
}

impl FromArg for Sort {
    fn expected() -> String {
        "user, group, mask or other, perhaps after default:".to_owned()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        let text = value.as_str()?;
        let rest = text.strip_prefix("default:").or_else(|| text.strip_prefix("d:"));
        let unnamed = match rest.unwrap_or(text) {
            "user" | "u" => Grantee::Owner,
            "group" | "g" => Grantee::OwningGroup,
            "mask" | "m" => Grantee::Mask,
            "other" | "o" => Grantee::Other,
            _ => return None,
        };
        Some(Self { unnamed, is_default: rest.is_some(), text: text.to_owned() })
    }
}

impl fmt::Display for Sort {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text)
    }
}

impl Sort {
    pub fn grantee(&self, cx: &Context, name: &str) -> Result<Grantee> {
        let account = Some(Account(name.into()));
        let id = |owners: Owners| Ok::<_, Error>(owners.resolve(cx, None)?.attributes());
        Ok(match self.unnamed {
            unnamed if name.is_empty() => unnamed,
            Grantee::Owner => id(Owners { user: account, group: None })?.uid.map_or(Grantee::Owner, Grantee::User),
            Grantee::OwningGroup => id(Owners { user: None, group: account })?.gid.map_or(self.unnamed, Grantee::Group),
            _ => fail!("An entry of the type {self} has no name"),
        })
    }

    pub fn list<'a>(&self, acls: &'a Acls) -> &'a Acl {
        if self.is_default { &acls.default } else { &acls.access }
    }
}

#[derive(Clone, Default)]
pub struct Rights {
    bits: u16,
    /// `X`: execute, for a directory or a file that someone may execute.
    follows_execute: bool,
    pub text: String,
}

impl FromArg for Rights {
    fn expected() -> String {
        "letters out of rwxX-, or one octal digit".to_owned()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        let text = String::from_arg(value)?;
        let bit = |letter| [('r', 4), ('w', 2), ('x', 1), ('X', 0), ('-', 0)].into_iter().find(|it| it.0 == letter);
        let digit = text.parse().ok().filter(|digit| *digit < 8);
        let bits = digit.or_else(|| text.chars().try_fold(0, |bits, letter| Some(bits | bit(letter)?.1)))?;
        Some(Self { bits, follows_execute: text.contains('X'), text })
    }
}

pub fn letters(bits: u16) -> String {
    [(4, 'r'), (2, 'w'), (1, 'x')].map(|(bit, letter)| if bits & bit == 0 { '-' } else { letter }).iter().collect()
}

/// A file or a directory, with its lists.
pub struct Listed {
    pub path: PathBuf,
    pub stat: Stat,
    pub acls: Acls,
    links: Links,
}

impl Listed {
    /// With `recurse`, also the files and directories below it. Links there are not followed.
    pub fn at(cx: &Context, top: &Path, recurse: bool) -> Result<Vec<Self>> {
        let found = match cx.host.stat(top)? {
            Some(found) if found.is_file() || found.is_dir() => found,
            Some(_) => fail!("zester keeps lists only on files and directories, and {} is neither", top.display()),
            None => fail!("{} does not exist", top.display()),
        };
        let below = if recurse && found.is_dir() { cx.host.walk(top)? } else { Vec::new() };
        let below = below.into_iter().filter(|(_, it)| it.is_file() || it.is_dir()).map(|it| (it, Links::NoFollow));
        let listed = |((path, stat), links): ((PathBuf, Stat), _)| {
            Ok(Self { acls: cx.host.acls(&path, &stat)?, path, stat, links })
        };
        [((top.to_owned(), found), Links::Follow)].into_iter().chain(below).map(listed).collect()
    }

    fn bits(&self, rights: &Rights) -> u16 {
        let is_executable =
            self.stat.is_dir() || self.acls.access.0.iter().any(|(it, bits)| *it != Grantee::Mask && bits & 1 != 0);
        rights.bits | u16::from(rights.follows_execute && is_executable)
    }

    /// Only directories have a default list, so files need no entry of one.
    fn takes(&self, sort: &Sort) -> bool {
        self.stat.is_dir() || !sort.is_default
    }

    /// An entry that the mask cuts short does not grant what it says.
    pub fn grants(&self, sort: &Sort, grantee: Grantee, rights: &Rights) -> bool {
        let (list, bits) = (sort.list(&self.acls), self.bits(rights));
        !self.takes(sort) || (list.0.get(&grantee) == Some(&bits) && list.effective(grantee) == Some(bits))
    }

    fn list_mut(&mut self, sort: &Sort) -> &mut Acl {
        if sort.is_default { &mut self.acls.default } else { &mut self.acls.access }
    }

    pub fn grant(&mut self, sort: &Sort, grantee: Grantee, rights: &Rights) {
        let (bits, base) = (self.bits(rights), self.acls.access.base());
        if self.takes(sort) {
            let list = self.list_mut(sort);
            if list.0.is_empty() {
                *list = base;
            }
            list.0.insert(grantee, bits);
            if grantee != Grantee::Mask {
                list.fit_mask();
            }
        }
    }

    /// Tells whether it had the entry.
    pub fn revoke(&mut self, sort: &Sort, grantee: Grantee) -> Result<bool> {
        let list = self.list_mut(sort);
        if !list.0.contains_key(&grantee) {
            return Ok(false);
        } else if !grantee.is_named() && (grantee != Grantee::Mask || list.0.keys().any(|it| it.is_named())) {
            fail!("A list cannot do without its entry for {sort}. Give a name");
        }
        list.0.remove(&grantee);
        list.fit_mask();
        Ok(true)
    }

    /// The group keeps only what the mask let through.
    pub fn wipe(&mut self) {
        let mut access = self.acls.access.base();
        access.0.extend(self.acls.access.effective(Grantee::OwningGroup).map(|bits| (Grantee::OwningGroup, bits)));
        self.acls = Acls { access, default: Acl::default() };
    }

    pub fn write(&self, host: Writer) -> Result<()> {
        Ok(host.set_acls(&self.path, self.links, &self.acls)?)
    }
}

/// The entries below `top` that lack one of these rights, as they are to be. With `wipes`, all of them if any does.
pub fn granting(
    mut entries: Vec<Listed>,
    sort: &Sort,
    to: &[Grantee],
    rights: &Rights,
    wipes: bool,
) -> Result<Vec<Listed>> {
    if let [only] = &entries[..]
        && !only.takes(sort)
    {
        fail!("Only directories can have default ACLs, and {} is not one", only.path.display());
    }
    let lacks = |entry: &Listed| to.iter().any(|grantee| !entry.grants(sort, *grantee, rights));
    let wipes = wipes && entries.iter().any(lacks);
    entries.retain(|entry| wipes || lacks(entry));
    for entry in &mut entries {
        if wipes {
            entry.wipe();
        }
        to.iter().for_each(|grantee| entry.grant(sort, *grantee, rights));
    }
    Ok(entries)
}

/// The entries that have any of these, as they are without them.
pub fn revoking(entries: Vec<Listed>, sort: &Sort, from: &[Grantee]) -> Result<Vec<Listed>> {
    let revoked = |mut entry: Listed| {
        let had: Result<Vec<_>> = from.iter().map(|grantee| entry.revoke(sort, *grantee)).collect();
        had.map(|had| had.contains(&true).then_some(entry)).transpose()
    };
    entries.into_iter().filter_map(revoked).collect()
}
