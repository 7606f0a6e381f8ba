//! A folder of zester's own that holds copies of a tree's files. Like the cache, it is no part of the host's state.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Component, Path};
use std::sync::Arc;

use crate::files::{Content, Kind, Staged};
use crate::{Error, Host, IoContext, Result};

/// What a [`Host::mirror`] did, by path below the folder.
#[derive(Default)]
pub struct Mirrored {
    pub copied: Vec<String>,
    pub removed: usize,
}

impl Host {
    /// Makes `folder` hold `files`, and with `clean` no others. A job that reads meanwhile sees whole files.
    pub fn mirror(&self, folder: &Path, files: &BTreeMap<String, Arc<[u8]>>, clean: bool) -> Result<Mirrored> {
        let mut done = Mirrored::default();
        for (name, content) in files {
            if !Path::new(name).components().all(|part| matches!(part, Component::Normal(_))) {
                return Err(Error::Refused(format!("'{name}' is not a path below {}", folder.display())));
            }
            let path = folder.join(name);
            if path.is_file() && self.holds(&path, Content::Bytes(content))? {
                continue;
            }
            let parent = path.parent().unwrap_or(folder);
            DirBuilder::new().recursive(true).mode(0o700).create(parent).on("create", parent)?;
            let mut draft = Staged::empty(parent, DRAFT)?;
            draft.write_all(content).on("write", &path)?;
            draft.persist(&path)?;
            done.copied.push(name.clone());
        }
        for (name, found) in if clean && folder.is_dir() { self.walk(folder)? } else { Vec::new() } {
            let name = name.strip_prefix(folder).unwrap_or(&name).to_string_lossy();
            if found.kind != Kind::Directory && !files.contains_key(&*name) && !name.ends_with(DRAFT) {
                // Another job may have been quicker.
                let path = folder.join(&*name);
                fs::remove_file(&path)
                    .or_else(|error| if path.exists() { Err(error) } else { Ok(()) })
                    .on("remove", &path)?;
                done.removed += 1;
            }
        }
        Ok(done)
    }
}

/// Ends the name of a file that a job is still writing.
const DRAFT: &str = ".zester-draft";
