use std::str::FromStr;

use crate::Error;

/// How a target expression is read: Salt's `tgt_type`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Glob,
    Pcre,
    List,
    Grain,
    GrainPcre,
    Pillar,
    PillarPcre,
    PillarExact,
    Ipcidr,
    Nodegroup,
    Compound,
    /// Compound, with pillar compared exactly, so that the asker cannot guess a value letter by letter.
    CompoundPillarExact,
}

/// Each kind's name, and its letter in a compound target.
const KINDS: [(Kind, &str, Option<char>); 12] = [
    (Kind::Glob, "glob", None),
    (Kind::Pcre, "pcre", Some('E')),
    (Kind::List, "list", Some('L')),
    (Kind::Grain, "grain", Some('G')),
    (Kind::GrainPcre, "grain_pcre", Some('P')),
    (Kind::Pillar, "pillar", Some('I')),
    (Kind::PillarPcre, "pillar_pcre", Some('J')),
    (Kind::PillarExact, "pillar_exact", None),
    (Kind::Ipcidr, "ipcidr", Some('S')),
    (Kind::Nodegroup, "nodegroup", Some('N')),
    (Kind::Compound, "compound", None),
    (Kind::CompoundPillarExact, "compound_pillar_exact", None),
];

impl Kind {
    pub fn name(self) -> &'static str {
        KINDS.iter().find(|(kind, ..)| *kind == self).map_or("glob", |(_, name, _)| name)
    }

    pub(crate) fn from_letter(letter: char) -> Option<Self> {
        KINDS.iter().find(|(.., known)| *known == Some(letter)).map(|(kind, ..)| *kind)
    }

    pub(crate) fn is_compound(self) -> bool {
        matches!(self, Self::Compound | Self::CompoundPillarExact)
    }
}

impl FromStr for Kind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match KINDS.iter().find(|(_, known, _)| *known == name) {
            Some((kind, ..)) => Ok(*kind),
            None if ["range", "data", "resource", "managing_minion"].contains(&name) => {
                Err(Error::Unsupported(name.into()))
            }
            None => Err(Error::UnknownKind(name.into())),
        }
    }
}
