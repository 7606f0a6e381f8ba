//! The map from tags to reactor files.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};

use serde::{Deserialize, Serialize};
use zester_config::{ReactorMap, ReactorSettings};
use zester_pattern::glob;

use crate::roster::Stamp;
use crate::{Error, Result, lock};

pub struct Rules {
    file: Option<PathBuf>,
    /// With the file's stamp when it was read.
    map: Mutex<(Option<Stamp>, ReactorMap)>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Matched {
    pub patterns: Vec<String>,
    pub files: Vec<String>,
}

impl Rules {
    pub fn new(settings: &ReactorSettings) -> Result<Self> {
        let loaded = settings.map_file.as_deref().map(ReactorMap::load).transpose();
        let map = loaded.map_err(|error| Error::Refused(error.to_string()))?.unwrap_or_else(|| settings.map.clone());
        Ok(Self { file: settings.map_file.clone(), map: (None, map).into() })
    }

    /// A map in a file of its own is read again when that changes. If it cannot be, the last good one stays.
    fn current(&self) -> MutexGuard<'_, (Option<Stamp>, ReactorMap)> {
        let mut map = lock(&self.map);
        if let Some((file, stamp)) = self.file.as_ref().and_then(|file| Some((file, Stamp::of(file)?)))
            && map.0 != Some(stamp)
        {
            map.0 = Some(stamp).filter(Stamp::is_settled);
            match ReactorMap::load(file) {
                Ok(loaded) => map.1 = loaded,
                Err(error) => tracing::error!("the reactor keeps its earlier map: {error}"),
            }
        }
        map
    }

    pub fn are_none(&self) -> bool {
        self.file.is_none() && lock(&self.map).1.0.is_empty()
    }

    pub fn all(&self) -> Vec<(String, Vec<String>)> {
        self.current().1.0.clone()
    }

    pub fn matching(&self, tag: &str) -> Option<Matched> {
        let mut matched = Matched::default();
        for (pattern, files) in self.current().1.0.iter().filter(|(pattern, _)| glob::matches(pattern, tag)) {
            matched.patterns.push(pattern.clone());
            matched.files.extend(files.iter().cloned());
        }
        Some(matched).filter(|matched| !matched.files.is_empty())
    }

    /// Whether that changed anything.
    pub fn set(&self, tag: &str, files: Option<Vec<String>>) -> Result<bool> {
        if let Some(file) = &self.file {
            return Err(Error::Refused(format!("the reactor's map is {}: edit that", file.display())));
        }
        let rules = &mut lock(&self.map).1.0;
        match (rules.iter().position(|(known, _)| known == tag), files) {
            (None, Some(files)) => rules.push((tag.into(), files)),
            (Some(at), None) => drop(rules.remove(at)),
            _ => return Ok(false),
        }
        Ok(true)
    }
}
