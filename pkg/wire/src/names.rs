//! Names that a peer chooses and that end up in paths, logs and event tags.

use std::borrow::Borrow;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use serde::{Deserialize, Serialize};
use zester_value::Value;

use crate::{Error, Result, crypto};

macro_rules! name {
    ($(#[$doc:meta])* $name:ident, $what:literal, $is_valid:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(Arc<str>);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self> {
                if $is_valid(text) {
                    return Ok(Self(text.into()));
                }
                Err(Error::Name { what: $what, text: text.chars().take(80).collect() })
            }
        }

        impl TryFrom<String> for $name {
            type Error = Error;

            fn try_from(text: String) -> Result<Self> {
                text.parse()
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                out.pad(&self.0)
            }
        }

        impl From<&$name> for Value {
            fn from(name: &$name) -> Self {
                name.0.clone().into()
            }
        }
    };
}

name!(
    /// Safe as a file name and on a terminal.
    MinionId, "minion id", is_minion_id
);
name!(
    /// A job's id: the UTC time as `YYYYMMDDhhmmssffffff`, to which Salt's `unique_jid` adds `_PID`.
    Jid, "job id", is_jid
);

fn is_minion_id(text: &str) -> bool {
    (1..=255).contains(&text.len())
        && !text.starts_with('.')
        && !text.contains(|c: char| c.is_control() || matches!(c, '/' | '\\'))
}

fn is_jid(text: &str) -> bool {
    let (time, process) = text.split_once('_').unwrap_or((text, "0"));
    time.len() == 20
        && (1..=10).contains(&process.len())
        && time.chars().chain(process.chars()).all(|c| c.is_ascii_digit())
}

impl MinionId {
    /// The ZeroMQ topic for this minion alone.
    pub fn topic(&self) -> String {
        crypto::hex(&openssl::sha::sha1(self.0.as_bytes()))
    }
}

impl Jid {
    pub fn now() -> Self {
        Self::at(Timestamp::now())
    }

    pub fn at(time: Timestamp) -> Self {
        Self(time.strftime("%Y%m%d%H%M%S%6f").to_string().into())
    }

    /// `None` if the digits are no date.
    pub fn time(&self) -> Option<Timestamp> {
        let seconds = DateTime::strptime("%Y%m%d%H%M%S", self.0.get(..14)?).ok()?;
        let microseconds: i32 = self.0.get(14..20)?.parse().ok()?;
        Offset::UTC.to_timestamp(seconds.with().subsec_nanosecond(microseconds * 1000).build().ok()?).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_could_leave_a_folder_or_drive_a_terminal_are_refused() {
        for text in ["", "..", ".key_cache", "a/b", "a\\b", "a\0", "a\x1b[2J", &"x".repeat(256)] {
            assert!(text.parse::<MinionId>().is_err(), "{text:?}");
        }
        for text in ["req", "../20240131100000000001", "20240131100000000001_", "2024013110000000000é"] {
            assert!(text.parse::<Jid>().is_err(), "{text:?}");
        }
        assert!("wéb 1.example.test".parse::<MinionId>().is_ok());
    }

    #[test]
    fn a_jid_is_its_time() {
        let time = "2024-01-31T10:00:00.000012Z".parse().unwrap();
        assert_eq!(Jid::at(time).as_str(), "20240131100000000012");
        assert_eq!("20240131100000000012_77".parse::<Jid>().unwrap().time(), Some(time));
    }
}
