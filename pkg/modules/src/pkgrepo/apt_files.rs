//! apt's lists of sources. An edit leaves every other line as it is.

use std::path::{Path, PathBuf};

use zester_state::prelude::*;

use super::FileChange;
use super::apt_entry::Entry;
use zester_kit::edit::{TextFile, close_last_line};

pub const MAIN_LIST: &str = "/etc/apt/sources.list";
pub const FOLDER: &str = "/etc/apt/sources.list.d";

pub struct SourcesFile {
    file: TextFile,
    is_deb822: bool,
    /// Each line or stanza as it is written, with its sources.
    blocks: Vec<(String, Vec<Entry>)>,
}

/// `also` is read even if it is missing or elsewhere, and comes first.
pub fn read_all(cx: &Context, also: Option<&Path>) -> Result<Vec<SourcesFile>> {
    let usual = [PathBuf::from(MAIN_LIST)].into_iter().chain(super::files_in(cx, FOLDER, &["list", "sources"])?);
    let paths = also.map(Path::to_owned).into_iter().chain(usual.filter(|path| Some(&**path) != also));
    paths.map(|path| TextFile::read(&cx.host, path).map(SourcesFile::new)).collect()
}

impl SourcesFile {
    fn new(file: TextFile) -> Self {
        let is_deb822 = file.path.extension().is_some_and(|ending| ending == "sources");
        let mut blocks = Vec::<(String, Vec<Entry>)>::new();
        let mut is_in_stanza = false;
        for line in file.text.split_inclusive('\n') {
            match blocks.last_mut() {
                Some((text, _)) if is_deb822 && (is_in_stanza || line.trim().is_empty()) => *text += line,
                _ => blocks.push((line.to_owned(), Vec::new())),
            }
            is_in_stanza = !line.trim().is_empty();
        }
        for (text, entries) in &mut blocks {
            *entries = if is_deb822 { Entry::from_stanza(text) } else { Vec::from_iter(Entry::from_line(text)) };
        }
        Self { file, is_deb822, blocks }
    }

    pub fn path(&self) -> &Path {
        &self.file.path
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.blocks.iter().flat_map(|(_, entries)| entries)
    }

    /// A stanza's comments belong to no one source.
    pub fn has(&self, entry: &Entry, wanted: &Entry) -> bool {
        if self.is_deb822 {
            entry.fulfils(&Entry { comment: String::new(), ..wanted.clone() })
        } else {
            entry.fulfils(wanted)
        }
    }

    fn written(&self, entries: &[Entry]) -> String {
        match self.is_deb822 {
            true => entries.iter().map(Entry::stanza).collect::<Vec<_>>().join("\n"),
            false => entries.iter().map(|entry| entry.line() + "\n").collect(),
        }
    }

    /// Passes every source through `edit`, and puts `added` at the end.
    pub fn change(
        &self,
        mut edit: impl FnMut(&Entry) -> Option<Entry>,
        added: Option<&Entry>,
    ) -> Result<Option<FileChange>> {
        let mut text = String::new();
        for (block, entries) in &self.blocks {
            let edited: Vec<_> = entries.iter().filter_map(&mut edit).collect();
            if edited == *entries {
                text += block;
            } else if !edited.is_empty() {
                text.extend(block.split_inclusive('\n').filter(|line| self.is_deb822 && line.starts_with('#')));
                text += &self.written(&edited);
                text.extend(block.split_inclusive('\n').filter(|line| line.trim().is_empty()));
            }
        }
        if let Some(added) = added {
            close_last_line(&mut text);
            if self.is_deb822 && !text.is_empty() && !text.ends_with("\n\n") {
                text.push('\n');
            }
            text += &self.written(std::slice::from_ref(added));
        }
        FileChange::of(&self.file, &text)
    }

    /// Leaves only this source in the file.
    pub fn replace_all(&self, only: Option<&Entry>) -> Result<Option<FileChange>> {
        FileChange::of(&self.file, &self.written(&Vec::from_iter(only.cloned())))
    }
}
