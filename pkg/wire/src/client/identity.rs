//! Who a minion is, which master it trusts, and how it signs in.

use std::path::PathBuf;
use std::sync::{Mutex, OnceLock, PoisonError};

use zester_value::{Dict, Value, dict, msgpack};

use super::Session;
use crate::crypto::{self, Algorithms, Nonce, PrivateKey, PublicKey, SymmetricKey};
use crate::fields::pack;
use crate::zmtp::Bytes;
use crate::{Error, Fields, MinionId, PROOF_TEXT, PROTOCOL_VERSION, Result};

const NOT_TAKEN: &str = "the master did not take the sign-in, and its log has the cause; it may lack protocol \
    version 3, or not allow this minion's `signing_algorithm`";

#[derive(Clone)]
pub struct IdentityOptions {
    pub id: MinionId,
    /// Holds `minion.pem`, `minion.pub` and `minion_master.pub`.
    pub pki_dir: PathBuf,
    pub key_size: u32,
    pub master_finger: Option<String>,
    /// The hash that `master_finger` was made with.
    pub hash_type: String,
    pub algorithms: Algorithms,
    /// The file of a public key. With one, a master must show its signature, and may then replace the pinned key.
    pub signing_key: Option<PathBuf>,
    /// Check that signature for the pinned key too.
    pub always_verifies: bool,
}

impl IdentityOptions {
    pub fn new(id: MinionId, pki_dir: PathBuf) -> Self {
        Self {
            id,
            pki_dir,
            key_size: 2048,
            master_finger: None,
            hash_type: "sha256".into(),
            algorithms: Algorithms::default(),
            signing_key: None,
            always_verifies: false,
        }
    }
}

/// Reads its keys when it first needs them: a request in a [`Session`] needs none.
pub struct Identity {
    pub options: IdentityOptions,
    key: OnceLock<PrivateKey>,
    master: Mutex<Option<PublicKey>>,
    autosign_grains: OnceLock<Dict>,
    proof: OnceLock<Vec<u8>>,
}

/// A sign-in that waits for its reply.
pub struct SignIn {
    pub message: Bytes,
    nonce: Nonce,
    token: Option<Nonce>,
}

fn once<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(made) => Ok(made),
        None => make().map(|made| cell.get_or_init(|| made)),
    }
}

impl Identity {
    pub fn new(options: IdentityOptions) -> Self {
        let (key, master, autosign_grains, proof) = Default::default();
        Self { options, key, master, autosign_grains, proof }
    }

    /// The grains, with their values, that a master may accept the key by. The first call counts.
    pub fn offer_grains(&self, grains: Dict) {
        self.autosign_grains.get_or_init(|| grains);
    }

    /// With a key that is not in `pki_dir`.
    pub fn with_key(options: IdentityOptions, key: PrivateKey) -> Self {
        Self { key: key.into(), ..Self::new(options) }
    }

    /// Makes the key files if there are none.
    pub fn key(&self) -> Result<&PrivateKey> {
        once(&self.key, || crypto::load_or_create_keys(&self.options.pki_dir, "minion", self.options.key_size))
    }

    fn pin_path(&self) -> PathBuf {
        self.options.pki_dir.join("minion_master.pub")
    }

    pub(super) fn master_key(&self) -> Result<PublicKey> {
        self.pinned_key()?.ok_or_else(|| Error::file(&self.pin_path(), "this minion has not signed in yet"))
    }

    fn pinned_key(&self) -> Result<Option<PublicKey>> {
        let mut known = self.master.lock().unwrap_or_else(PoisonError::into_inner);
        if known.is_none() {
            *known = crypto::read_public_key(&self.pin_path())?;
        }
        Ok(known.clone())
    }

    fn pin(&self, key: PublicKey) -> Result<()> {
        crypto::write_atomically(&self.pin_path(), key.to_pem()?.trim_end().as_bytes(), 0o644)?;
        *self.master.lock().unwrap_or_else(PoisonError::into_inner) = Some(key);
        Ok(())
    }

    pub fn sign_in(&self) -> Result<SignIn> {
        let IdentityOptions { id, algorithms, .. } = &self.options;
        let nonce = Nonce::random()?;
        let load = dict! {
            "cmd" => "_auth", "id" => id, "nonce" => nonce.as_str(), "pub" => self.key()?.public()?.to_pem()?.trim_end(),
            "enc_algo" => algorithms.encryption.name(), "sig_algo" => algorithms.signing.name(),
        };
        if let Some(grains) = self.autosign_grains.get() {
            load.insert("autosign_grains", grains.clone());
        }
        let mut token = None;
        if let Some(master) = self.pinned_key()? {
            let token = token.insert(Nonce::random()?);
            load.insert("token", Value::bytes(master.encrypt(token.as_str().as_bytes(), algorithms.encryption)?));
        }
        let message = pack(dict! { "enc" => "clear", "version" => PROTOCOL_VERSION, "load" => load }).into();
        Ok(SignIn { message, nonce, token })
    }

    /// Pins the master's key at the first acceptance. Until then a refusal cannot be verified, so it is a reason to
    /// try again later and never one to stop.
    pub fn finish_sign_in(&self, sign_in: &SignIn, reply: &[u8]) -> Result<Session> {
        let unusable = |_| Error::Protocol(NOT_TAKEN.into());
        let outer = Fields::untrusted(reply).map_err(unusable)?;
        let (signed, signature) = (outer.bytes("load").map_err(unusable)?, outer.bytes("sig")?);
        let load = Fields::untrusted(&signed)?;
        let pinned = self.pinned_key()?;
        let offered =
            load.optional_text("pub_key").map(|pem| self.trusted(&pem, &load, pinned.as_ref())).transpose()?;
        if let Some(key) = offered.as_ref().or(pinned.as_ref())
            && !key.verifies(&signed, &signature, self.options.algorithms.signing)?
        {
            return Err(self.other_master("the reply is not signed with the pinned key"));
        }
        if load.value("nonce") != sign_in.nonce.as_str() {
            return Err(Error::Forged("the sign-in reply's nonce"));
        }
        let Some(master) = offered else {
            return Err(match load.value("ret") {
                Value::Bool(true) => Error::Pending,
                full if full == "full" => Error::Full,
                _ => Error::Rejected,
            });
        };
        // The token was sealed for the pinned key, so no other master can show it.
        let is_pinned = pinned.as_ref() == Some(&master);
        let session = self.session(sign_in.token.as_ref().filter(|_| is_pinned), &load, &master)?;
        if !is_pinned {
            self.pin(master)?;
        }
        Ok(session)
    }

    fn trusted(&self, pem: &str, load: &Fields, pinned: Option<&PublicKey>) -> Result<PublicKey> {
        let key = PublicKey::from_pem(pem)?;
        let is_pinned = pinned == Some(&key);
        match (&self.options.signing_key, load.optional_text("pub_sig")) {
            (None, _) if pinned.is_some() && !is_pinned => {
                return Err(self.other_master("it differs from the pinned key"));
            }
            (None, _) => {}
            (Some(_), None) => {
                return Err(Error::UnknownMaster("it is not signed; set `master_sign_pubkey` on the master".into()));
            }
            (Some(_), Some(_)) if is_pinned && !self.options.always_verifies => {}
            (Some(path), Some(signature)) => {
                let missing = || Error::file(path, "there is no such file; copy it from the master");
                let signer = crypto::read_public_key(path)?.ok_or_else(missing)?;
                if !signer.has_vouched_for(pem, &signature, self.options.algorithms.signing)? {
                    return Err(Error::UnknownMaster(format!("it is not signed with {}", path.display())));
                }
            }
        }
        if let Some(expected) = &self.options.master_finger {
            let finger = crypto::fingerprint(&key.to_pem()?, &self.options.hash_type)?;
            if !finger.eq_ignore_ascii_case(expected) {
                return Err(Error::UnknownMaster(format!(
                    "its fingerprint is {finger}, and `master_finger` is {expected}"
                )));
            }
        }
        Ok(key)
    }

    fn other_master(&self, cause: &str) -> Error {
        let path = self.pin_path();
        Error::UnknownMaster(format!("{cause}; if the master has a new key, remove {} and restart", path.display()))
    }

    fn session(&self, token: Option<&Nonce>, load: &Fields, master: &PublicKey) -> Result<Session> {
        let key = self.key()?;
        let decrypt = |name| key.decrypt(&load.bytes(name)?, self.options.algorithms.encryption);
        let publish_key = SymmetricKey::from_text(&decrypt("aes")?)?;
        if !master.has_sealed(publish_key.digest().as_bytes(), &load.bytes("sig")?) {
            return Err(Error::Forged("the publish key"));
        }
        if let Some(token) = token
            && !crypto::same_secret(token.as_str().as_bytes(), &decrypt("token")?)
        {
            return Err(Error::Forged("the sign-in reply's token"));
        }
        Ok(Session {
            publish_port: load
                .number("publish_port")
                .or_else(|error| load.text("publish_port")?.parse().or(Err(error)))?,
            publish_key,
            key: SymmetricKey::from_text(&decrypt("session")?)?,
            proof: once(&self.proof, || key.seal(PROOF_TEXT))?.clone(),
        })
    }

    /// Pillar comes under a key of its own, signed together with that key and the request's nonce.
    pub(super) fn open_pillar(&self, reply: &Fields, nonce: &Nonce) -> Result<Value> {
        let Algorithms { encryption, signing } = self.options.algorithms;
        let sealed_key = reply.bytes("key")?;
        let key = SymmetricKey::from_text(&self.key()?.decrypt(&sealed_key, encryption)?)?;
        let signed = Fields::of(key.open(&reply.bytes("pillar")?, None)?)?;
        let data = signed.bytes("data")?;
        if !self.master_key()?.verifies(&data, &signed.bytes("sig")?, signing)? {
            return Err(Error::Forged("the pillar's signature"));
        }
        let content = Fields::of(msgpack::unpack(&data)?)?;
        if content.bytes("key")? != sealed_key || content.value("nonce") != nonce.as_str() {
            return Err(Error::Forged("the pillar's nonce"));
        }
        Ok(content.value("pillar"))
    }
}
