//! The types of the account states' arguments.

use std::fmt;

use zester_state::prelude::*;
use zester_state::{Arguments, Signature};

/// A group, by gid or by name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GroupRef {
    Gid(u32),
    Name(String),
}

impl FromArg for GroupRef {
    fn expected() -> String {
        "a group's name or a non-negative gid".to_owned()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        let text = String::from_arg(value).filter(|_| matches!(value, Value::Int(_) | Value::Str(_)))?;
        let digits = text.strip_prefix('-').unwrap_or(&text);
        if !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return text.parse().ok().map(Self::Gid);
        }
        Some(Self::Name(text))
    }
}

impl fmt::Display for GroupRef {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Gid(gid) => gid.fmt(out),
            Self::Name(name) => name.fmt(out),
        }
    }
}

/// A day, counted from 1970.
#[derive(Clone, Copy)]
pub struct Day(pub i64);

impl FromArg for Day {
    fn expected() -> String {
        "a number of days, or a date after 1970-01-01 as YYYY-MM-DD".to_owned()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        let of_date = || {
            let date = jiff::civil::Date::strptime("%Y-%m-%d", value.as_str()?).ok()?;
            Some(date.duration_since(jiff::civil::date(1970, 1, 1)).as_hours() / 24).filter(|days| *days > 0)
        };
        i64::from_arg(value).or_else(of_date).map(Self)
    }
}

impl From<Day> for Value {
    fn from(day: Day) -> Self {
        day.0.into()
    }
}

/// An argument that templates leave unset by giving it an empty string or false.
pub struct Unsettable<T>(pub Option<T>);

impl<T> Default for Unsettable<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: FromArg> FromArg for Unsettable<T> {
    fn expected() -> String {
        T::expected()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        let is_unset = matches!(value, Value::None | Value::Bool(false)) || value.as_str() == Some("");
        if is_unset { Some(Self(None)) } else { T::from_arg(value).map(|given| Self(Some(given))) }
    }

    fn absent() -> Option<Self> {
        Some(Self(None))
    }
}

/// A boolean whose default depends on the mode. An explicit null is false, as in Salt.
#[derive(Clone, Copy, Default)]
pub struct Flag(pub Option<bool>);

impl FromArg for Flag {
    fn expected() -> String {
        bool::expected()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        bool::from_arg(value).map(|flag| Self(Some(flag)))
    }

    fn null() -> Option<Self> {
        Some(Self(Some(false)))
    }

    fn absent() -> Option<Self> {
        Some(Self(None))
    }
}

/// The names of the arguments that were given. As a struct's first field it sees them all.
#[derive(Default)]
pub struct Given(Vec<String>);

impl Params for Given {
    fn signature() -> Signature {
        Signature::new("", &[], &[], false)
    }

    fn parse(arguments: &mut Arguments) -> Result<Self> {
        Ok(Self(arguments.given().map(str::to_owned).collect()))
    }
}

impl Given {
    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|given| given == name)
    }

    /// Strict mode's check.
    pub fn keep_to(&self, allowed: &[&str]) -> Result<()> {
        match self.0.iter().find(|given| !allowed.contains(&given.as_str())) {
            Some(other) => Err(Error::public(format_args!(
                "'{other}' is refused in strict mode, which takes only: {}",
                allowed.join(", ")
            ))),
            None => Ok(()),
        }
    }
}
