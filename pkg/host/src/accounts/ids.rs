//! Who holds a uid or a gid.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Host, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Id {
    Uid(u32),
    Gid(u32),
}

impl Id {
    pub(crate) fn number(self) -> u32 {
        let (Self::Uid(number) | Self::Gid(number)) = self;
        number
    }
}

impl fmt::Display for Id {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", if matches!(self, Self::Uid(_)) { "uid" } else { "gid" }, self.number())
    }
}

impl Host {
    pub(crate) fn holder_of(&self, id: Id) -> Result<Option<String>> {
        Ok(self.first_holder(id)?.map(|(name, _)| name))
    }

    /// With whether the account is local.
    pub(super) fn first_holder(&self, id: Id) -> Result<Option<(String, bool)>> {
        Ok(match id {
            Id::Uid(uid) => self.user_with_uid(uid)?.map(|user| (user.name, user.is_local)),
            Id::Gid(gid) => self.group_with_gid(gid)?.map(|group| (group.name, group.is_local)),
        })
    }
}
