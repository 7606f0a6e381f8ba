use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::{Dict, List, Value};

macro_rules! conversions {
    ($($($source:ty),+ => |$it:ident| $value:expr;)+) => {
        $($(impl From<$source> for Value {
            fn from($it: $source) -> Self {
                $value
            }
        })+)+
    };
}

conversions! {
    () => |_unit| Value::None;
    bool => |flag| Value::Bool(flag);
    u8, u16, u32, u64, i32, i64 => |number| Value::Int(number.into());
    usize => |number| Value::Int(number as i128);
    i128 => |number| Value::Int(number);
    f64 => |number| Value::Float(number);
    &str, String, Cow<'_, str> => |text| Value::Str(text.into());
    &String => |text| text.as_str().into();
    Arc<str> => |text| Value::Str(text);
    &Path, PathBuf, &PathBuf => |path| path.to_string_lossy().into();
    List => |list| Value::List(list);
    Dict => |dict| Value::Dict(dict);
    &Value => |value| value.clone();
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(option: Option<T>) -> Self {
        option.map_or(Self::None, Into::into)
    }
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        items.into_iter().collect()
    }
}

/// Collects into a list.
impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(items.into_iter().collect())
    }
}
