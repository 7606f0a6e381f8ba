use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {action} {}: {source}", path.display())]
    Io { action: &'static str, path: PathBuf, source: io::Error },
    #[error("{} is damaged at line {line}: {cause}", path.display())]
    Damaged { path: PathBuf, line: usize, cause: String },
    #[error("{} is in journal format {found}, and this release reads format 1", path.display())]
    Format { path: PathBuf, found: String },
    #[error("saving {needed} bytes would nearly fill the disk of {}, which has {free} free", path.display())]
    NoRoom { path: PathBuf, needed: u64, free: u64 },
    #[error("the journal {} belongs to uid {owner}, who could forge its records", path.display())]
    Foreign { path: PathBuf, owner: u32 },
    #[error("`{0}` is not a run id, which is up to 64 letters, digits, `_` and `-`")]
    BadId(String),
}

pub type Result<T> = std::result::Result<T, Error>;

pub(crate) trait IoContext<T> {
    fn on(self, action: &'static str, path: &Path) -> Result<T>;
}

impl<T, E: Into<io::Error>> IoContext<T> for std::result::Result<T, E> {
    fn on(self, action: &'static str, path: &Path) -> Result<T> {
        self.map_err(|source| Error::Io { action, path: path.to_owned(), source: source.into() })
    }
}
