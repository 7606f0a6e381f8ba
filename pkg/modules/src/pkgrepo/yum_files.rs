//! The repo files of dnf and zypper. An edit leaves every other line as it is.

use std::path::Path;

use zester_state::prelude::*;

use super::FileChange;
use zester_kit::edit::{TextFile, close_last_line, require_one_line};

fn folder(cx: &Context) -> Result<&'static str> {
    Ok(cx.host.package_manager()?.repository_paths().first().copied().unwrap_or_default())
}

pub struct RepoFile {
    file: TextFile,
    items: Vec<Item>,
}

/// A heading, a setting with its continuation lines, or any other line.
#[derive(Clone)]
struct Item {
    section: Option<String>,
    key: Option<String>,
    text: String,
}

impl Item {
    fn value(&self) -> String {
        let value = self.text.split_once('=').map_or("", |(_, value)| value);
        value.trim().lines().map(str::trim).collect::<Vec<_>>().join("\n")
    }

    fn is_in(&self, id: &str) -> bool {
        self.section.as_deref() == Some(id)
    }
}

pub fn read_all(cx: &Context) -> Result<Vec<RepoFile>> {
    super::files_in(cx, folder(cx)?, &["repo"])?.iter().map(|path| RepoFile::read(cx, path)).collect()
}

/// The file that has this repository, or else the one that it would go in.
pub fn file_of(cx: &Context, id: &str) -> Result<RepoFile> {
    match read_all(cx)?.into_iter().find(|file| file.has(id)) {
        Some(found) => Ok(found),
        None if id.is_empty()
            || !id.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.:".contains(letter)) =>
        {
            fail!("'{id}' is not the id of a repository")
        }
        None => RepoFile::read(cx, &Path::new(folder(cx)?).join(format!("{id}.repo"))),
    }
}

impl RepoFile {
    fn read(cx: &Context, path: &Path) -> Result<Self> {
        let file = TextFile::read(&cx.host, path)?;
        let (mut items, mut section) = (Vec::<Item>::new(), None);
        for line in file.text.split_inclusive('\n') {
            let is_indented = line.starts_with([' ', '\t']) && !line.trim().is_empty();
            if let Some(setting) = items.last_mut().filter(|item| item.key.is_some() && is_indented) {
                setting.text += line;
                continue;
            }
            let heading = line.trim().strip_prefix('[').and_then(|rest| rest.split_once(']'));
            section = heading.map(|(id, _)| id.to_owned()).or(section);
            let setting =
                line.split_once('=').filter(|_| heading.is_none() && !line.trim_start().starts_with(['#', ';']));
            items.push(Item {
                section: section.clone(),
                key: setting.map(|(key, _)| key.trim().to_owned()),
                text: line.to_owned(),
            });
        }
        Ok(Self { file, items })
    }

    pub fn has(&self, id: &str) -> bool {
        self.items.iter().any(|item| item.is_in(id))
    }

    pub fn setting(&self, id: &str, key: &str) -> Option<String> {
        self.items.iter().rfind(|item| item.is_in(id) && item.key.as_deref() == Some(key)).map(Item::value)
    }

    /// Each repository's id and settings.
    pub fn described(&self) -> Vec<(String, Dict)> {
        let sections = self.items.chunk_by(|left, right| left.section == right.section);
        let describe = |items: &[Item]| {
            let settings: Dict = items.iter().filter_map(|item| Some((item.key.clone()?, item.value()))).collect();
            settings.insert("file", &self.file.path);
            Some((items.first()?.section.clone()?, settings))
        };
        sections.filter_map(describe).collect()
    }

    /// A setting without a value is removed. Comments that are missing go below the settings.
    pub fn set(
        &self,
        id: &str,
        settings: &[(String, Option<String>)],
        comments: &[String],
    ) -> Result<Option<FileChange>> {
        let mut items = self.items.clone();
        let item = |key: Option<&String>, text| Item { section: Some(id.to_owned()), key: key.cloned(), text };
        if !self.has(id) {
            items.push(item(None, format!("[{id}]\n")));
        }
        let end = |items: &[Item]| {
            let is_part = |item: &Item| item.is_in(id) && (item.key.is_some() || item.text.starts_with('['));
            items.iter().rposition(is_part).map_or(items.len(), |last| last + 1)
        };
        for (key, value) in settings {
            if key.is_empty() || !key.chars().all(|letter| letter.is_alphanumeric() || "_-.".contains(letter)) {
                fail!("'{key}' is not the name of a repository's setting");
            }
            // Further lines are indented, and so stay part of the value.
            value.iter().flat_map(|value| value.split('\n')).try_for_each(|line| {
                require_one_line(format_args!("A line of '{key}'"), line.trim_end_matches('\r'))
            })?;
            let is_this = |item: &Item| item.is_in(id) && item.key.as_ref() == Some(key);
            let at = items.iter().position(is_this).unwrap_or_else(|| end(&items));
            items.retain(|item| !is_this(item));
            let line = value.as_ref().map(|value| item(Some(key), format!("{key}={}\n", value.replace('\n', "\n "))));
            items.splice(at..at, line);
        }
        let comments = comments.iter().flat_map(|comment| comment.trim().split(['\n', '\r']));
        for comment in comments.rev().map(|comment| comment.trim_start_matches('#').trim()) {
            if !items.iter().any(|item| item.is_in(id) && item.text.trim_start_matches('#').trim() == comment) {
                items.insert(end(&items), item(None, format!("# {comment}\n")));
            }
        }
        self.with(items.iter())
    }

    pub fn remove(&self, id: &str) -> Result<Option<FileChange>> {
        let has_others = self.items.iter().any(|item| item.section.is_some() && !item.is_in(id));
        self.with(self.items.iter().filter(|item| has_others && !item.is_in(id)))
    }

    fn with<'a>(&self, items: impl Iterator<Item = &'a Item>) -> Result<Option<FileChange>> {
        let mut text = String::new();
        for item in items {
            close_last_line(&mut text);
            text += &item.text;
        }
        FileChange::of(&self.file, &text)
    }
}
