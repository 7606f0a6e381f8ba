//! How a master and a new minion come to trust each other with no operator at hand.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::files::expand;
use crate::paths::{Paths, below};
use crate::reader::Reader;

const SIGNATURE_ENDING: &str = "_pubkey_signature";

#[derive(Clone)]
pub struct Admission {
    pub autosign_file: Option<PathBuf>,
    pub autoreject_file: Option<PathBuf>,
    pub autosign_grains_dir: Option<PathBuf>,
    /// How long a file in `minions_autosign` counts. Zero for ever.
    pub autosign_timeout: Duration,
    /// Whether a list that its group can write is trusted.
    pub permissive_pki_access: bool,
    /// Whether sign-in replies vouch for the master's key.
    pub signs_key: bool,
    /// Whether they do so with a signature made in advance, so that the signing key can stay elsewhere.
    pub uses_signature_file: bool,
    pub signing_key_name: String,
    signature_name: Option<String>,
}

impl Admission {
    pub(crate) fn read(reader: &mut Reader, paths: &Paths) -> Self {
        let mut path = |name| reader.get::<Option<PathBuf>>(name, ()).map(|path| below(&paths.root, &path));
        Self {
            autosign_file: path("autosign_file"),
            autoreject_file: path("autoreject_file"),
            autosign_grains_dir: path("autosign_grains_dir"),
            autosign_timeout: reader.get::<Duration>("autosign_timeout", 120) * 60,
            permissive_pki_access: reader.get("permissive_pki_access", false),
            signs_key: reader.get("master_sign_pubkey", false),
            uses_signature_file: reader.get("master_use_pubkey_signature", false),
            signing_key_name: reader.get("master_sign_key_name", "master_sign"),
            signature_name: reader.get("master_pubkey_signature", ()),
        }
    }

    /// The signature's file in `folder`. Salt 3008 names it after the master's id, and earlier releases do not.
    pub fn signature_file(&self, folder: &Path) -> PathBuf {
        match (&self.signature_name, expand(&folder.join(format!("*{SIGNATURE_ENDING}"))).as_deref()) {
            (Some(name), _) => folder.join(name),
            (None, Ok([only])) => only.clone(),
            (None, _) => folder.join(format!("master{SIGNATURE_ENDING}")),
        }
    }
}

/// The minion's side: it takes a master's key that this one has signed.
#[derive(Clone)]
pub struct SignedMasters {
    pub signing_key: PathBuf,
    /// Also check the key that is pinned already.
    pub always: bool,
}

impl SignedMasters {
    pub(crate) fn read(reader: &mut Reader, paths: &Paths) -> Option<Self> {
        let name: String = reader.get("master_sign_key_name", "master_sign");
        let always = reader.get("always_verify_signature", false);
        (reader.get("verify_master_pubkey_sign", false) || always)
            .then(|| Self { signing_key: paths.pki.join(format!("{name}.pub")), always })
    }
}
