//! What to watch below one path.

use std::path::{Path, PathBuf};

use rustix::fs::inotify::{ReadFlags, WatchFlags};
use zester_pattern::{Flags, Regex, glob};
use zester_state::prelude::*;

use crate::definition::option;

pub struct Rule {
    pub path: PathBuf,
    pub mask: WatchFlags,
    pub recurses: bool,
    pub adds_new_folders: bool,
    exclusions: Vec<Exclusion>,
}

enum Exclusion {
    Start(String),
    Glob(String),
    Regex(Box<Regex>),
}

fn flag(name: &str) -> Result<WatchFlags> {
    match name {
        // The kernel sends these unasked.
        "ignored" | "unmount" => Ok(WatchFlags::empty()),
        _ => WatchFlags::from_name(&name.to_uppercase())
            .filter(|flag| !flag.intersects(WatchFlags::MASK_ADD | WatchFlags::MASK_CREATE))
            .ok_or_else(|| Error::new(format_args!("Configuration for inotify beacon invalid mask option {name}."))),
    }
}

fn exclusion(given: &Value) -> Result<Exclusion> {
    let (pattern, options) = given.as_dict().and_then(|one| one.iter().next()).unwrap_or((given.clone(), Value::None));
    Ok(match pattern.to_string() {
        pattern if options.get("regex").is_some_and(|it| it.is_true()) => {
            Exclusion::Regex(Regex::new(&pattern, Flags::default())?.into())
        }
        pattern if pattern.contains('*') => Exclusion::Glob(pattern),
        pattern => Exclusion::Start(pattern),
    })
}

impl Rule {
    pub fn parse(path: &Value, options: &Value) -> Result<Self> {
        let Some(path) = PathBuf::from_arg(path).filter(|path| path.is_absolute()) else {
            fail!("Configuration for inotify beacon invalid, {path} is not an absolute path.")
        };
        let options = zester_state::convert::<Option<Dict>>(&path.to_string_lossy(), options)?.unwrap_or_default();
        let mask = match option::<Vec<String>>(&options, "mask")? {
            Some(names) => names.iter().map(|name| flag(name)).collect::<Result<_>>()?,
            None => WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MODIFY,
        };
        let exclusions = option::<Vec<Value>>(&options, "exclude")?.unwrap_or_default();
        Ok(Self {
            path: path.components().collect(),
            mask,
            recurses: option(&options, "recurse")?.unwrap_or(false),
            adds_new_folders: option(&options, "auto_add")?.unwrap_or(false),
            exclusions: exclusions.iter().map(exclusion).collect::<Result<_>>()?,
        })
    }

    pub fn excludes(&self, path: &Path) -> bool {
        let path = path.to_string_lossy();
        self.exclusions.iter().any(|exclusion| match exclusion {
            Exclusion::Start(start) => path.starts_with(start),
            Exclusion::Glob(pattern) => glob::matches(pattern, &path),
            Exclusion::Regex(pattern) => pattern.search(&path).is_ok_and(|found| found.is_some()),
        })
    }

    pub fn wants(&self, change: ReadFlags, path: &Path) -> bool {
        let asked = ReadFlags::from_bits_retain((self.mask & WatchFlags::ALL_EVENTS).bits());
        change.intersects(asked | ReadFlags::IGNORED | ReadFlags::UNMOUNT) && !self.excludes(path)
    }
}
