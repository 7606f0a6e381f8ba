//! Where decrypted values are in the files that runs wrote, for later jobs that cannot decrypt them.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::ops::Range;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use crate::error::IoContext;
use crate::{Journal, Result};

const HEADER: &str = "zester secret-places 1\n";

/// One content of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SecretPlaces {
    pub size: u64,
    pub sha256: String,
    pub places: Vec<Range<usize>>,
}

impl SecretPlaces {
    fn parse(line: &str) -> Option<Self> {
        let mut words = line.split(' ');
        let (size, sha256) = (words.next()?.parse().ok()?, words.next()?.to_owned());
        let place =
            |word: &str| word.split_once('-').and_then(|(start, end)| Some(start.parse().ok()?..end.parse().ok()?));
        Some(Self { size, sha256, places: words.filter_map(place).collect() })
    }
}

impl Journal {
    fn secret_places_path(&self) -> PathBuf {
        self.folder().join("secret-places")
    }

    pub fn secret_places(&self) -> Vec<SecretPlaces> {
        let text = fs::read_to_string(self.secret_places_path()).unwrap_or_default();
        text.strip_prefix(HEADER).unwrap_or_default().lines().filter_map(SecretPlaces::parse).collect()
    }

    pub fn add_secret_places(&self, SecretPlaces { size, sha256, places }: &SecretPlaces) -> Result<()> {
        let path = self.secret_places_path();
        let mut file = OpenOptions::new().append(true).create(true).mode(0o600).open(&path).on("open", &path)?;
        let header = if file.metadata().on("read", &path)?.len() == 0 { HEADER } else { "" };
        let places: String = places.iter().map(|place| format!(" {}-{}", place.start, place.end)).collect();
        file.write_all(format!("{header}{size} {sha256}{places}\n").as_bytes()).on("write", &path)
    }
}
