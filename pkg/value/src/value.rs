use std::any::Any;
use std::fmt;
use std::sync::Arc;

use crate::{Dict, Items, List, MAX_DEPTH};

/// Any piece of data. Cheap to clone.
#[derive(Clone, Default)]
pub enum Value {
    #[default]
    None,
    Bool(bool),
    Int(i128),
    Float(f64),
    Str(Arc<str>),
    /// Text that a template has marked as safe HTML. Outside templates it is plain text.
    Markup(Arc<str>),
    Bytes(Arc<[u8]>),
    List(List),
    Tuple(Arc<[Value]>),
    Dict(Dict),
    /// A name that a template looked up in vain.
    Undefined(Undefined),
    /// Something only a template can hold: a macro, a module, a generator.
    Object(Arc<dyn Object>),
}

#[derive(Clone, Debug)]
pub enum Undefined {
    /// Using it is an error with this message.
    Strict(Arc<str>),
    /// Prints as nothing, as `'a' if false` does.
    Lenient,
}

/// A value with behaviour of its own. `Display` gives its Python `repr`.
pub trait Object: Any + Send + Sync + fmt::Display {
    fn type_name(&self) -> &'static str;
}

impl Value {
    pub fn is_none(&self) -> bool {
        matches!(self, Self::None)
    }

    /// Python's truth: zero, `None` and empty containers are false.
    pub fn is_true(&self) -> bool {
        match self {
            Self::None | Self::Undefined(_) => false,
            Self::Bool(flag) => *flag,
            Self::Int(number) => *number != 0,
            Self::Float(number) => *number != 0.0,
            Self::Str(text) | Self::Markup(text) => !text.is_empty(),
            Self::Bytes(bytes) => !bytes.is_empty(),
            Self::List(list) => !list.is_empty(),
            Self::Tuple(items) => !items.is_empty(),
            Self::Dict(dict) => !dict.is_empty(),
            Self::Object(_) => true,
        }
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(flag) = self { Some(*flag) } else { None }
    }

    pub fn as_i64(&self) -> Option<i64> {
        if let Self::Int(number) = self { i64::try_from(*number).ok() } else { None }
    }

    /// A float, or an integer as one.
    pub fn as_f64(&self) -> Option<f64> {
        match self {
            Self::Int(number) => Some(*number as f64),
            Self::Float(number) => Some(*number),
            _ => None,
        }
    }

    #[inline]
    pub fn as_str(&self) -> Option<&str> {
        if let Self::Str(text) | Self::Markup(text) = self { Some(text) } else { None }
    }

    /// Bytes, or text as bytes: Salt's wire format does not tell them apart.
    pub fn as_bytes(&self) -> Option<&[u8]> {
        if let Self::Bytes(bytes) = self { Some(bytes) } else { self.as_str().map(str::as_bytes) }
    }

    pub fn as_list(&self) -> Option<&List> {
        if let Self::List(list) = self { Some(list) } else { None }
    }

    pub fn as_dict(&self) -> Option<&Dict> {
        if let Self::Dict(dict) = self { Some(dict) } else { None }
    }

    pub fn as_object<T: Object>(&self) -> Option<&T> {
        if let Self::Object(object) = self { (&**object as &dyn Any).downcast_ref() } else { None }
    }

    /// The items of a list or a tuple.
    pub fn to_vec(&self) -> Option<Vec<Value>> {
        match self {
            Self::List(list) => Some(list.to_vec()),
            Self::Tuple(items) => Some(items.to_vec()),
            _ => None,
        }
    }

    /// As [`to_vec`](Self::to_vec), without a copy of a list's.
    pub fn items(&self) -> Option<Items> {
        self.as_list().map(List::items).or_else(|| self.to_vec().map(Items::new))
    }

    /// The entry `key`, if this is a dict that has it.
    pub fn get(&self, key: &str) -> Option<Value> {
        self.as_dict()?.get(key)
    }

    pub fn bytes(bytes: impl Into<Arc<[u8]>>) -> Self {
        Self::Bytes(bytes.into())
    }

    /// Python's name for the type.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::None => "NoneType",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Float(_) => "float",
            Self::Str(_) => "str",
            Self::Markup(_) => "Markup",
            Self::Bytes(_) => "bytes",
            Self::List(_) => "list",
            Self::Tuple(_) => "tuple",
            Self::Dict(_) => "dict",
            Self::Undefined(_) => "Undefined",
            Self::Object(object) => object.type_name(),
        }
    }

    /// The type as an error message names it to someone who writes YAML.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::None => "nothing",
            Self::Bool(_) => "a boolean",
            Self::Int(_) => "an integer",
            Self::Float(_) => "a decimal number",
            Self::Str(_) | Self::Markup(_) => "a string",
            Self::Bytes(_) => "binary data",
            Self::List(_) | Self::Tuple(_) => "a list",
            Self::Dict(_) => "a mapping",
            Self::Undefined(_) => "an undefined value",
            Self::Object(_) => "a template object",
        }
    }

    /// Whether it can be a dict's key. Containers that can change cannot.
    pub fn is_hashable(&self) -> bool {
        match self {
            Self::List(_) | Self::Dict(_) => false,
            Self::Tuple(items) => items.iter().all(Self::is_hashable),
            _ => true,
        }
    }

    /// A copy that shares no container with the original. What was shared within it stays shared.
    pub fn deep_copy(&self) -> Self {
        if !matches!(self, Self::List(_) | Self::Dict(_) | Self::Tuple(_)) {
            return self.clone();
        }
        self.copy_within(&mut foldhash::HashMap::default(), 0)
    }

    fn copy_within(&self, copies: &mut foldhash::HashMap<usize, Value>, depth: usize) -> Self {
        let identity = match self {
            Self::List(list) => list.identity(),
            Self::Dict(dict) => dict.identity(),
            _ => 0,
        };
        if let Some(copy) = copies.get(&identity) {
            return copy.clone();
        }
        match self {
            _ if depth > MAX_DEPTH => self.clone(),
            Self::List(list) => {
                let copy = List::new();
                copies.insert(identity, copy.clone().into());
                copy.extend(list.items().iter().map(|item| item.copy_within(copies, depth + 1)));
                copy.into()
            }
            Self::Dict(dict) => {
                let copy = if dict.is_ordered() { Dict::ordered() } else { Dict::new() };
                copies.insert(identity, copy.clone().into());
                copy.extend(dict.iter().map(|(key, value)| (key, value.copy_within(copies, depth + 1))));
                copy.into()
            }
            Self::Tuple(items) => Self::Tuple(items.iter().map(|item| item.copy_within(copies, depth + 1)).collect()),
            _ => self.clone(),
        }
    }
}
