//! Which files react to which events.

use std::path::{Path, PathBuf};

use zester_value::{Value, file, text, yaml};

use crate::reader::Reader;
use crate::{Error, MAX_FILE, Setting};

/// Each glob on tags with its files, in the order written.
#[derive(Clone, Default)]
pub struct ReactorMap(pub Vec<(String, Vec<String>)>);

impl Setting for ReactorMap {
    const WANTED: &'static str = "a list in which each entry maps a tag to its SLS files";

    fn parse(value: &Value) -> Option<Self> {
        let entries = if value.is_none() { Vec::new() } else { value.to_vec()? };
        let rules = entries.iter().map(|entry| entry.as_dict().cloned()).collect::<Option<Vec<_>>>()?;
        let rule = |(tag, files): (Value, Value)| Some((String::parse(&tag)?, Vec::<String>::parse(&files)?));
        rules.iter().flat_map(|rule| rule.iter()).map(rule).collect::<Option<_>>().map(Self)
    }
}

impl ReactorMap {
    pub fn load(path: &Path) -> Result<Self, Error> {
        let invalid = |cause: String| Error::File { path: path.into(), cause };
        let bytes = file::read(path, MAX_FILE).map_err(|cause| Error::Read { path: path.into(), cause })?;
        let text = text::decode(&bytes).map_err(|error| invalid(error.to_string()))?;
        let value = yaml::load(text).map_err(|error| invalid(error.to_string()))?;
        Self::parse(&value).ok_or_else(|| invalid(format!("it must be {}", Self::WANTED)))
    }
}

#[derive(Clone)]
pub struct ReactorSettings {
    pub map: ReactorMap,
    /// Where the setting names a file that holds the map.
    pub map_file: Option<PathBuf>,
    /// How many runners the reactions may have running.
    pub runners: usize,
    /// How many events may wait.
    pub queue: usize,
}

impl ReactorSettings {
    pub(crate) fn read(reader: &mut Reader) -> Self {
        let map_file = reader.raw().get("reactor").as_ref().and_then(PathBuf::parse);
        Self {
            map: if map_file.is_some() { ReactorMap::default() } else { reader.get("reactor", Vec::<Value>::new()) },
            map_file,
            runners: reader.get::<u16>("reactor_worker_threads", 10).max(1).into(),
            queue: reader.get::<u32>("reactor_worker_hwm", 10_000).max(1) as usize,
        }
    }
}
