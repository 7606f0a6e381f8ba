use std::path::PathBuf;
use std::time::Duration;

use zester_value::{Dict, Value};

use crate::{Error, Result};

/// A type that an argument can have.
pub trait FromArg: Sized {
    /// Completes "must be ...", in errors and in the documentation.
    fn expected() -> String;

    /// `None` if the value does not fit.
    fn from_arg(value: &Value) -> Option<Self>;

    /// What an explicit null means, if not the same as leaving the argument out.
    fn null() -> Option<Self> {
        None
    }

    /// The value of an argument that was left out and has no default. `None` makes it required.
    fn absent() -> Option<Self> {
        None
    }
}

/// The error never quotes the value, which may be secret.
pub fn convert<T: FromArg>(name: &str, value: &Value) -> Result<T> {
    T::from_arg(value).ok_or_else(|| misfit(name, T::expected, value))
}

fn misfit(name: &str, expected: fn() -> String, value: &Value) -> Error {
    Error::public(format_args!("'{name}' must be {}, and the value given ({}) is not", expected(), value.kind()))
}

macro_rules! arguments {
    ($($($type:ty),+: $expected:literal, |$value:ident| $conversion:expr;)+) => {
        $($(impl FromArg for $type {
            fn expected() -> String {
                $expected.to_owned()
            }

            fn from_arg($value: &Value) -> Option<Self> {
                $conversion
            }
        })+)+
    };
}

arguments! {
    String: "a string", |value| match value {
        Value::Str(_) | Value::Markup(_) | Value::Int(_) | Value::Float(_) | Value::Bool(_) => Some(value.to_text().into()),
        Value::Bytes(bytes) => String::from_utf8(bytes.to_vec()).ok(),
        _ => None,
    };
    PathBuf: "a path", |value| String::from_arg(value).filter(|path| !path.contains('\0')).map(Into::into);
    i32, i64: "an integer", |value| whole_number(value)?.try_into().ok();
    u16, u32, u64, usize: "a non-negative integer", |value| whole_number(value)?.try_into().ok();
    f64: "a number", |value| value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
    Duration: "a number of seconds", |value| Duration::try_from_secs_f64(f64::from_arg(value)?).ok();
    Dict: "a mapping", |value| value.as_dict().cloned();
}

fn whole_number(value: &Value) -> Option<i128> {
    if let Value::Int(number) = value { Some(*number) } else { value.as_str()?.trim().parse().ok() }
}

impl FromArg for bool {
    fn expected() -> String {
        "true or false".to_owned()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        value.as_bool().or_else(|| match String::from_arg(value)?.to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Some(true),
            "false" | "no" | "off" | "0" | "" => Some(false),
            _ => None,
        })
    }

    fn null() -> Option<Self> {
        Some(false)
    }
}

impl FromArg for Value {
    fn expected() -> String {
        "any value".to_owned()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        Some(value.clone())
    }

    fn null() -> Option<Self> {
        Some(Self::None)
    }
}

impl<T: FromArg> FromArg for Option<T> {
    fn expected() -> String {
        T::expected()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        if value.is_none() { Some(None) } else { T::from_arg(value).map(Some) }
    }

    fn null() -> Option<Self> {
        Some(None)
    }

    fn absent() -> Option<Self> {
        Some(None)
    }
}

/// One value counts as a list of one.
impl<T: FromArg> FromArg for Vec<T> {
    fn expected() -> String {
        format!("{}, or a list of such", T::expected())
    }

    fn from_arg(value: &Value) -> Option<Self> {
        value.to_vec().unwrap_or_else(|| vec![value.clone()]).iter().map(T::from_arg).collect()
    }
}

/// Declares an argument that is one of a few words: `choices!(pub enum Side { Left = "left", Right = "right" })`.
#[macro_export]
macro_rules! choices {
    ($(#[$meta:meta])* $visibility:vis enum $name:ident { $($(#[$doc:meta])* $variant:ident = $word:literal),+ $(,)? }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        $visibility enum $name { $($(#[$doc])* $variant),+ }

        impl ::std::fmt::Display for $name {
            fn fmt(&self, out: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                out.write_str(match self { $(Self::$variant => $word),+ })
            }
        }

        impl $crate::FromArg for $name {
            fn expected() -> String {
                format!("one of {}", [$($word),+].join(", "))
            }

            fn from_arg(value: &$crate::prelude::Value) -> Option<Self> {
                let given = value.as_str()?;
                [$(($word, Self::$variant)),+].into_iter().find(|(word, _)| given.eq_ignore_ascii_case(word)).map(|(_, choice)| choice)
            }
        }
    };
}
