//! The records of `/etc/passwd`, `/etc/group` and `/etc/shadow`.

use std::rc::Rc;

use zeroize::Zeroizing;

/// A line of an account file.
pub trait Record: Sized + 'static {
    const FILE: &'static str;

    /// `None` for a line that the C library would skip too.
    fn parse(fields: &[&str]) -> Option<Self>;

    /// Whether shadow-utils can read the line. They pass over any other, and may add a second of its name.
    fn is_well_formed(fields: &[&str]) -> bool;

    fn name(&self) -> &str;

    fn id(&self) -> Option<u32>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct User {
    pub name: String,
    pub uid: u32,
    pub gid: u32,
    pub gecos: String,
    pub home: String,
    pub shell: String,
    /// False if only another identity source, such as LDAP, knows it.
    pub is_local: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    pub name: String,
    pub gid: u32,
    /// Shared, since a group is looked up once for each of its members.
    pub members: Rc<[String]>,
    /// False if only another identity source, such as LDAP, knows it.
    pub is_local: bool,
}

/// It has no `Debug`, so that a hash cannot reach a log.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Shadow {
    pub name: String,
    pub hash: Zeroizing<String>,
    /// In days, in the order of [`Ageing::ALL`]. An empty field is -1.
    pub ageing: [i64; 6],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ageing {
    LastChange,
    Minimum,
    Maximum,
    Warning,
    Inactive,
    Expiry,
}

impl Ageing {
    pub const ALL: [Self; 6] =
        [Self::LastChange, Self::Minimum, Self::Maximum, Self::Warning, Self::Inactive, Self::Expiry];
}

impl Shadow {
    pub fn days(&self, field: Ageing) -> i64 {
        self.ageing[field as usize]
    }
}

impl Record for User {
    const FILE: &'static str = "/etc/passwd";

    fn parse(fields: &[&str]) -> Option<Self> {
        let text = |index: usize| fields.get(index).copied().unwrap_or_default().to_owned();
        let (uid, gid) = (fields.get(2)?.parse().ok()?, fields.get(3)?.parse().ok()?);
        Some(Self { name: text(0), uid, gid, gecos: text(4), home: text(5), shell: text(6), is_local: true })
    }

    fn is_well_formed(fields: &[&str]) -> bool {
        matches!(fields, [_, _, uid, gid, _, _, _] if uid.parse::<u32>().is_ok() && gid.parse::<u32>().is_ok())
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn id(&self) -> Option<u32> {
        Some(self.uid)
    }
}

impl Record for Group {
    const FILE: &'static str = "/etc/group";

    fn parse(fields: &[&str]) -> Option<Self> {
        let members = fields.get(3).copied().unwrap_or_default().split(',').map(str::trim);
        Some(Self {
            name: (*fields.first()?).to_owned(),
            gid: fields.get(2)?.parse().ok()?,
            members: members.filter(|member| !member.is_empty()).map(str::to_owned).collect(),
            is_local: true,
        })
    }

    fn is_well_formed(fields: &[&str]) -> bool {
        matches!(fields, [_, _, gid] | [_, _, gid, _] if gid.parse::<u32>().is_ok())
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn id(&self) -> Option<u32> {
        Some(self.gid)
    }
}

impl Record for Shadow {
    const FILE: &'static str = "/etc/shadow";

    fn parse(fields: &[&str]) -> Option<Self> {
        let days = |field: Ageing| fields.get(2 + field as usize).and_then(|days| days.parse().ok()).unwrap_or(-1);
        Some(Self {
            name: (*fields.first()?).to_owned(),
            hash: Zeroizing::new((*fields.get(1)?).to_owned()),
            ageing: Ageing::ALL.map(days),
        })
    }

    /// The format's first version had five fields.
    fn is_well_formed(fields: &[&str]) -> bool {
        matches!(fields.len(), 5 | 9)
            && fields.iter().skip(2).all(|days| days.is_empty() || days.parse::<i64>().is_ok())
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn id(&self) -> Option<u32> {
        None
    }
}
