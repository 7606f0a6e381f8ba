use std::cmp::Ordering::{self, Equal, Greater, Less};

use super::Manager;
use super::version::without_epoch;
use crate::{Error, Result};

/// Longest first, since one is the start of another.
const OPERATORS: [(&str, &[Ordering]); 9] = [
    (">=", &[Greater, Equal]),
    ("<=", &[Less, Equal]),
    ("!=", &[Less, Greater]),
    ("==", &[Equal]),
    (">>", &[Greater]),
    ("<<", &[Less]),
    (">", &[Greater]),
    ("<", &[Less]),
    ("=", &[Equal]),
];

/// The versions that will do: `1.2-3`, `1.2*`, or conditions such as `>=1.2, <2`.
#[derive(Clone, Debug)]
pub struct Requirement {
    conditions: Vec<(&'static [Ordering], String)>,
    /// By default the epoch counts only in an inequality, or where the wanted version has one.
    pub ignore_epoch: Option<bool>,
}

impl Requirement {
    pub fn parse(text: &str) -> Result<Self> {
        let condition = |text: &str| {
            let mut operators = OPERATORS.into_iter();
            let found =
                operators.find_map(|(operator, accepted)| Some((accepted, text.strip_prefix(operator)?.trim())));
            let (accepted, version) = found.unwrap_or((&[Equal], text));
            if version.is_empty() || version.contains(['<', '>', '=', ' ']) {
                return Err(Error::Refused(format!("Invalid version specification '{text}'.")));
            }
            Ok((accepted, version.to_owned()))
        };
        Ok(Self {
            conditions: text.split(',').map(str::trim).map(condition).collect::<Result<_>>()?,
            ignore_epoch: None,
        })
    }

    /// Makes one exact version a minimum.
    pub fn or_newer(mut self) -> Self {
        if let [(accepted @ [Equal], _)] = &mut self.conditions[..] {
            *accepted = &[Greater, Equal];
        }
        self
    }

    pub fn accepts(&self, manager: &dyn Manager, version: &str) -> bool {
        self.conditions.iter().all(|(accepted, wanted)| {
            let is_inequality = accepted.contains(&Less) != accepted.contains(&Greater);
            let (version, wanted) = if self.ignore_epoch.unwrap_or(!is_inequality && !wanted.contains(':')) {
                (without_epoch(version), without_epoch(wanted))
            } else {
                (version, wanted.as_str())
            };
            let fits_pattern = zester_pattern::glob::matches(wanted, version);
            accepted.contains(&if fits_pattern { Equal } else { manager.compare(version, wanted) })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::super::apt::Apt;
    use super::*;

    #[test]
    fn operators_wildcards_and_epochs_follow_salt() {
        let accepts = |text, version| Requirement::parse(text).unwrap().accepts(&Apt, version);
        assert!(accepts("1.2-3", "2:1.2-3") && !accepts("1:1.2-3", "2:1.2-3") && !accepts("1.2", "1.2-3"));
        assert!(accepts("1.2*", "1.2.9-1") && !accepts("1.2*", "1.3"));
        assert!(accepts(">= 1.2, <2, !=1.5", "1.10") && !accepts(">=1.2,<2,!=1.5", "1.5") && !accepts("<2", "1:1.0"));
        assert!(Requirement::parse("1.2").unwrap().or_newer().accepts(&Apt, "1.3"));
        assert!(Requirement::parse("=>1").is_err() && Requirement::parse(">=").is_err());
    }
}
