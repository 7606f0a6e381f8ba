//! Knowing a decrypted value again in a file that an earlier job wrote, after the pillar or the tree has lost it.

use std::collections::HashMap;

use zester_journal::SecretPlaces;
use zester_value::secret::{self, Audience};

use super::content::Hashing;
use super::node::Digest;
use crate::{Host, Writer};

/// No diff shows more.
pub(super) const LARGEST_MARKED: u64 = 4 << 20;

/// By the content's size, so that other files are not hashed.
#[derive(Default)]
pub(crate) struct Marked(HashMap<u64, Vec<SecretPlaces>>);

impl Host {
    fn marked_of_size(&self, size: u64) -> &[SecretPlaces] {
        let marked = self.marked.get_or_init(|| {
            let mut marked = Marked::default();
            for content in self.journal().map(|journal| journal.secret_places()).unwrap_or_default() {
                marked.0.entry(content.size).or_default().push(content);
            }
            marked
        });
        marked.0.get(&size).map_or(&[], Vec::as_slice)
    }

    fn marked(&self, size: u64, sha256: &str) -> Option<&SecretPlaces> {
        self.marked_of_size(size).iter().find(|marked| marked.sha256 == sha256)
    }

    pub(super) fn is_marked_secret(&self, content: &Digest) -> bool {
        self.marked(content.size, &content.sha256).is_some()
    }

    /// From here on, this job masks the secrets that were written as part of this content.
    pub(super) fn recognise_secrets(&self, content: &[u8]) {
        let is_candidate = !self.marked_of_size(content.len() as u64).is_empty();
        let digest = is_candidate.then(|| Hashing::new(content).finish().ok()).flatten();
        if let Some(marked) = digest.and_then(|(size, sha256)| self.marked(size, &sha256)) {
            let text = String::from_utf8_lossy(content);
            marked.places.iter().filter_map(|place| text.get(place.clone())).for_each(secret::note_decrypted);
        }
    }
}

impl Writer<'_> {
    pub(super) fn mark_secrets(&self, content: &[u8], digest: &Digest) {
        let places = Audience::Caller.places_in(&String::from_utf8_lossy(content));
        let journal = self.journal().filter(|_| !places.is_empty() && !self.is_marked_secret(digest));
        // The journal's folder is made with its first run.
        let Some(journal) = journal.filter(|_| self.current_run().is_ok()) else { return };
        let marked = SecretPlaces { size: digest.size, sha256: digest.sha256.clone(), places };
        if let Err(error) = journal.add_secret_places(&marked) {
            tracing::warn!("a later job may not know that a file holds a secret: {error}");
        }
    }
}
