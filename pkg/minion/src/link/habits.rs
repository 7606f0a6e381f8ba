//! What jobs that began alike went on to ask. It is only ever a guess at the questions, so losing it costs time alone.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;
use zester_value::{Value, file, msgpack};
use zester_wire::crypto::hex;

use super::questions::Question;

const MOST_LISTS: usize = 200;
const LARGEST_LIST: u64 = 16 << 20;

/// Saves what it has noted when it is dropped.
pub(super) struct Habits {
    folder: PathBuf,
    /// The last takes the notes.
    lists: Vec<List>,
}

struct List {
    path: PathBuf,
    before: Vec<Question>,
    now: Vec<Question>,
}

fn packed(questions: &[Question]) -> Vec<u8> {
    msgpack::pack(&questions.iter().map(Question::to_value).collect::<Value>())
}

fn read(path: &Path) -> Option<Vec<Question>> {
    msgpack::unpack(&file::read(path, LARGEST_LIST).ok()?).ok()?.to_vec()?.iter().map(Question::from_value).collect()
}

impl Habits {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, lists: Vec::new() }
    }

    /// What followed this beginning the last time. The next notes take its place.
    pub fn recall(&mut self, beginning: &[Question]) -> Vec<Question> {
        let earlier = self.lists.last().map_or(&[][..], |list| list.path.as_os_str().as_encoded_bytes());
        let path = self.folder.join(hex(&openssl::sha::sha256(&[earlier, &packed(beginning)].concat())));
        let before = read(&path).unwrap_or_default();
        self.lists.push(List { path, before: before.clone(), now: Vec::new() });
        before
    }

    pub fn note(&mut self, question: &Question) {
        self.lists.last_mut().into_iter().for_each(|list| list.now.push(question.clone()));
    }

    fn save(&self, list: &List) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        let mut others: Vec<_> = fs::read_dir(&self.folder)?.flatten().map(|entry| entry.path()).collect();
        if others.len() >= MOST_LISTS {
            others.sort_by_cached_key(|path| path.metadata().and_then(|info| info.accessed()).ok());
            others.iter().take(MOST_LISTS / 2).try_for_each(fs::remove_file)?;
        }
        let mut draft = NamedTempFile::new_in(&self.folder)?;
        draft.write_all(&packed(&list.now))?;
        draft.persist(&list.path).map(drop).map_err(|failure| failure.error)
    }
}

impl Drop for Habits {
    fn drop(&mut self) {
        for list in self.lists.iter().filter(|list| list.now.len() > 1 && list.now != list.before) {
            if let Err(error) = self.save(list) {
                tracing::info!("cannot write to {}: {error}", self.folder.display());
            }
        }
    }
}
