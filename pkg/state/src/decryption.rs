//! Decrypting for a job, which notes each plain text as a secret.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::Instant;

use zester_host::secrets;
use zester_render::Cipher;
use zester_value::{Value, secret};

use crate::{Context, Error, Result, Scope, fail};

type Plain<T> = std::result::Result<T, String>;
type Remembered = HashMap<String, (Instant, Vec<u8>)>;

/// For `gpg_cache`: each message with when it was decrypted, and to what. It never reaches the disk.
static REMEMBERED: LazyLock<Mutex<Remembered>> = LazyLock::new(Mutex::default);
const MOST_REMEMBERED: usize = 10_000;

/// What came of the job's uses of the `age` and `gpg` renderers.
#[derive(Default)]
pub struct Decryptions {
    pub texts: RefCell<Vec<String>>,
    pub failures: RefCell<BTreeSet<String>>,
}

impl Context {
    /// A copy of `value` after the renderer called `renderer`, which is `gpg` or `age`.
    pub fn decrypted(&self, value: &Value, renderer: &str) -> Result<Value> {
        let cipher = match renderer {
            "gpg" => Cipher::Gpg,
            "age" => Cipher::Age,
            _ => fail!("'{renderer}' is not a decryption renderer: there are gpg and age"),
        };
        cipher.decrypt_within(&value.deep_copy(), &Scope::of(self.clone())).map_err(Error::public)
    }

    pub(crate) fn decrypt_age(&self, sealed: &[u8]) -> Plain<Vec<u8>> {
        self.noted(secrets::decrypt(sealed, &self.settings.age_identity).map(|plain| plain.to_vec()))
    }

    pub(crate) fn decrypt_pgp(&self, armoured: &str) -> Plain<Option<Vec<u8>>> {
        match self.remembered_or_decrypted(armoured) {
            Err(cause) if !self.settings.sources.gpg.must_succeed => {
                self.warn(format!("a secret stays encrypted, since {cause}"));
                Ok(None)
            }
            outcome => self.noted(outcome).map(Some),
        }
    }

    fn remembered_or_decrypted(&self, armoured: &str) -> Plain<Vec<u8>> {
        let settings = &self.settings.sources.gpg;
        let decrypt = || secrets::gpg::decrypt(&self.host, armoured, &settings.keydir);
        let Some(ttl) = settings.cache_ttl else { return decrypt() };
        let remembered = || REMEMBERED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, plain)) = remembered().get(armoured).filter(|(since, _)| since.elapsed() < ttl) {
            return Ok(plain.clone());
        }
        let (plain, mut remembered) = (decrypt()?, remembered());
        if remembered.len() >= MOST_REMEMBERED {
            remembered.clear();
        }
        remembered.insert(armoured.to_owned(), (Instant::now(), plain.clone()));
        Ok(plain)
    }

    fn noted(&self, outcome: Plain<Vec<u8>>) -> Plain<Vec<u8>> {
        match &outcome {
            Ok(plain) => self.note_decrypted(&String::from_utf8_lossy(plain)),
            Err(cause) => _ = self.job_memory::<Decryptions>().failures.borrow_mut().insert(cause.clone()),
        }
        outcome
    }

    pub(crate) fn note_decrypted(&self, text: &str) {
        secret::note_decrypted(text);
        self.job_memory::<Decryptions>().texts.borrow_mut().push(text.to_owned());
    }
}
