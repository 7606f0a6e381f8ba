//! Turning what the files say into typed values.

use std::path::PathBuf;
use std::time::Duration;

use zester_value::{Dict, Value};

use crate::Error;
use crate::files::{self, Files};

/// Each environment with its folders, in the order written.
pub type Roots = Vec<(String, Vec<PathBuf>)>;

/// A type that a setting can have.
pub trait Setting: Sized + Default {
    /// Completes "must be ...".
    const WANTED: &'static str;

    fn parse(value: &Value) -> Option<Self>;
}

macro_rules! settings {
    ($($($type:ty),+: $wanted:literal, |$value:ident| $parse:expr;)+) => {
        $($(impl Setting for $type {
            const WANTED: &'static str = $wanted;

            fn parse($value: &Value) -> Option<Self> {
                $parse
            }
        })+)+
    };
}

settings! {
    bool: "true or false", |value| value.as_bool().or(value.is_none().then_some(false));
    u16: "a whole number up to 65535", |value| value.to_string().parse().ok();
    u32, u64, usize: "a whole number, 0 or more", |value| value.to_string().parse().ok();
    i64: "a whole number", |value| value.to_string().parse().ok();
    Duration: "a number of seconds", |value| seconds(value);
    String: "text", |value| matches!(value, Value::Str(_) | Value::Int(_) | Value::Float(_)).then(|| value.to_string());
    PathBuf: "a path", |value| value.as_str().map(PathBuf::from);
    Dict: "a mapping", |value| if value.is_none() { Some(Dict::new()) } else { value.as_dict().cloned() };
    Vec<String>: "text or a list of texts", |value| list(value).iter().map(String::parse).collect();
    Roots: "a mapping of environments to lists of folders", |value| roots(value);
}

/// Bounded, so that adding one to the present time cannot overflow.
fn seconds(value: &Value) -> Option<Duration> {
    Duration::try_from_secs_f64(value.to_string().parse().ok().filter(|seconds| *seconds < 1e10)?).ok()
}

/// Nothing, `false` and empty text all mean "not set".
impl<T: Setting> Setting for Option<T> {
    const WANTED: &'static str = T::WANTED;

    fn parse(value: &Value) -> Option<Self> {
        let is_unset = value.is_none() || value.as_bool() == Some(false) || *value == "";
        if is_unset { Some(None) } else { T::parse(value).map(Some) }
    }
}

fn list(value: &Value) -> Vec<Value> {
    value.to_vec().unwrap_or_else(|| if value.is_true() { vec![value.clone()] } else { Vec::new() })
}

fn roots(value: &Value) -> Option<Roots> {
    let folders = |value: &Value| {
        let patterns = list(value).iter().map(PathBuf::parse).collect::<Option<Vec<_>>>()?;
        Some(
            patterns
                .into_iter()
                .flat_map(|pattern| files::expand(&pattern).unwrap_or_else(|_| vec![pattern]))
                .collect(),
        )
    };
    Dict::parse(value)?.iter().map(|(name, value)| Some((name.to_string(), folders(&value)?))).collect()
}

/// Reads settings one by one. The first fault is kept for [`finish`](Self::finish), so each read is infallible.
pub(crate) struct Reader {
    pub files: Files,
    warnings: Vec<String>,
    /// The names in the files, before any default was added.
    written: Vec<Value>,
    fault: Option<Error>,
}

impl Reader {
    pub fn new(files: Files) -> Self {
        Self { written: files.values.keys().collect(), files, warnings: Vec::new(), fault: None }
    }

    pub fn raw(&self) -> &Dict {
        &self.files.values
    }

    /// The default also goes into the raw settings, which templates see as `opts`.
    pub fn get<T: Setting>(&mut self, name: &str, default: impl Into<Value>) -> T {
        let value = self.raw().get(name).unwrap_or_else(|| {
            let default = default.into();
            self.raw().insert(name, default.clone());
            default
        });
        T::parse(&value).unwrap_or_else(|| {
            self.refuse(name, format!("must be {}", T::WANTED));
            T::default()
        })
    }

    /// A setting that has no default.
    pub fn given<T: Setting>(&mut self, name: &str) -> Option<T> {
        self.raw().get(name).filter(|value| !value.is_none()).map(|value| self.get(name, value))
    }

    /// Defaults for settings that other crates read from the raw settings.
    pub fn fill(&self, defaults: Dict) {
        self.raw().extend(defaults.iter().filter(|(name, _)| self.raw().lookup(name).is_none()));
    }

    pub fn refuse(&mut self, name: &str, problem: String) {
        let place = self.files.place_of(name);
        self.fail(Error::Setting { place, name: name.into(), problem });
    }

    pub fn fail(&mut self, fault: Error) {
        self.fault.get_or_insert(fault);
    }

    pub fn warn(&mut self, name: &str, problem: &str) {
        self.warnings.push(format!("{}: the setting `{name}` {problem}", self.files.place_of(name)));
    }

    /// Call it once every setting has been read.
    pub fn take_warnings(&mut self) -> Vec<String> {
        let written = std::mem::take(&mut self.written);
        crate::misspelt::warn(self, &written);
        std::mem::take(&mut self.warnings)
    }

    pub fn finish<T>(self, settings: T) -> Result<T, Error> {
        self.fault.map_or(Ok(settings), Err)
    }
}
